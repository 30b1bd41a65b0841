"""List the built-in metrics for free text."""

from minimed.metrics.bertscore import BERTScore
from minimed.metrics.exact_match import ExactMatch
from minimed.metrics.metric import RunMetric
from minimed.metrics.rouge import Rouge

TEXT_METRICS: tuple[type[RunMetric], ...] = (ExactMatch, Rouge, BERTScore)
