"""List the built-in metrics for free text."""

from minimed.metrics.bertscore import BERTScore
from minimed.metrics.exact_match import ExactMatch
from minimed.metrics.metric import TextMetric
from minimed.metrics.rouge import Rouge

TEXT_METRICS: tuple[type[TextMetric], ...] = (ExactMatch, Rouge, BERTScore)
