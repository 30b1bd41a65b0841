"""List the built-in metrics for free text."""

from minimed.graders.bertscore import BERTScore
from minimed.graders.exact_match import ExactMatch
from minimed.graders.grader import TextMetric
from minimed.graders.rouge import Rouge

TEXT_METRICS: tuple[type[TextMetric], ...] = (ExactMatch, Rouge, BERTScore)
