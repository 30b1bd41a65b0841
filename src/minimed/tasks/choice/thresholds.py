"""Find the threshold on the probability of the positive class that reaches a wanted sensitivity."""

from bisect import bisect_left
from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context, Decimal

from minimed.stats.estimator import estimate_figures
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import TARGET, Figure, make_figures
from minimed.store.results import Record
from minimed.tasks.choice.probabilities import apply_threshold, get_positive_probability
from minimed.tasks.choice.screening import SCREENING_ESTIMATORS, is_positive

TARGET_SENSITIVITIES = (0.8, 0.9, 0.95)


def choose_thresholds(records: Sequence[Record]) -> list[Figure]:
    """Return a threshold, with its sensitivity and specificity, for each target sensitivity that can be reached."""
    positives = list(filter(is_positive, records))
    if not 0 < len(positives) < len(records):
        return []
    design, found = SampleDesign.from_records(positives), list(map(get_positive_probability, positives))
    cutoffs = sorted({probability for probability in found if probability is not None}, reverse=True)

    def compute_sensitivity(cutoff: float) -> float:
        return round(design.mean([float(one is not None and one >= cutoff) for one in found]), 12)

    figures: list[Figure] = []
    for target in TARGET_SENSITIVITIES:
        if (index := bisect_left(cutoffs, target, key=compute_sensitivity)) == len(cutoffs):
            continue
        threshold = _shorten(cutoffs[index], [one for one in map(get_positive_probability, records) if one is not None])
        rates = estimate_figures(SCREENING_ESTIMATORS[:2], apply_threshold(records, threshold))
        values = {"threshold": threshold, **{rate.name: rate.mean for rate in rates}}
        figures += make_figures(values, f"{TARGET}{target}", rates[0].n)
    return figures


def _shorten(cutoff: float, probabilities: Sequence[float]) -> float:
    """Round a cutoff down to as few digits, from three, as still flag exactly the same notes."""
    next_lower = max((one for one in probabilities if one < cutoff), default=-1.0)
    rounded = (float(Context(digits, ROUND_FLOOR).plus(Decimal(repr(cutoff)))) for digits in range(3, 18))
    return next((one for one in rounded if one > next_lower), cutoff)
