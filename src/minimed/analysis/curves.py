"""What a threshold on the positive option's probability would do."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from minimed.analysis.screening import is_positive
from minimed.metrics.probabilities import default_to_uniform
from minimed.store.results import Record

SENSITIVITIES = (0.8, 0.9, 0.95)
BINS = 10


@dataclass(frozen=True)
class Threshold:
    wanted: float
    probability: float  # a note is flagged at this or above
    sensitivity: float
    specificity: float


@dataclass(frozen=True)
class Bin:
    probability: float
    observed: float
    n: int


@dataclass(frozen=True)
class Curves:
    roc: list[tuple[float, float]]  # false and true positive rates
    thresholds: list[Threshold]
    calibration: list[Bin]


def compute_curves(records: Sequence[Record]) -> Curves | None:
    """For one scenario, if it has probabilities, and both positive and negative instances."""
    truths = [is_positive(record) for record in records]
    if records[0].off_options is None or len(set(truths)) < 2:
        return None
    from sklearn.metrics import roc_curve

    shares = [default_to_uniform(record.probabilities, record.options).get(record.positive, 0.0) for record in records]
    false, true, cuts = (values.tolist() for values in roc_curve(truths, shares, drop_intermediate=False))
    thresholds = []
    for wanted in SENSITIVITIES:
        at = next(at for at, rate in enumerate(true) if rate >= wanted)
        thresholds.append(Threshold(wanted, cuts[at], true[at], 1 - false[at]))
    return Curves(list(zip(false, true, strict=True)), thresholds, _bin_probabilities(shares, truths))


def _bin_probabilities(shares: Sequence[float], truths: Sequence[bool]) -> list[Bin]:
    bins: list[list[int]] = [[] for _ in range(BINS)]
    for at, share in enumerate(shares):
        bins[min(BINS - 1, int(share * BINS))].append(at)
    return [Bin(fmean(shares[at] for at in b), fmean(truths[at] for at in b), len(b)) for b in bins if b]
