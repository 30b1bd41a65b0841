"""How far two sets of grades agree."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from statistics import correlation, fmean, pvariance

Pairs = Sequence[tuple[float, float]]


def compute_kappa(by_axis: Iterable[Pairs]) -> float | None:
    """Cohen's kappa with quadratic weights: the squared gap within pairs, against that of grades paired at random.

    The pairing is within each axis, or two judges who always give 3, 2 and 5 would agree perfectly.
    """
    observed = expected = 0.0
    for pairs in filter(None, by_axis):
        first, second = zip(*pairs, strict=True)
        observed += fmean((a - b) ** 2 for a, b in pairs)
        expected += pvariance(first) + pvariance(second) + (fmean(first) - fmean(second)) ** 2
    return 1 - observed / expected if expected else None


def compute_spearman(pairs: Pairs) -> float | None:
    first, second = [a for a, _ in pairs], [b for _, b in pairs]
    if len(pairs) < 3 or len(set(first)) < 2 or len(set(second)) < 2:
        return None
    return correlation(_compute_ranks(first), _compute_ranks(second))


def _compute_ranks(values: Sequence[float]) -> list[float]:
    """Equal values share the mean of their ranks."""
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value)) / 2 for value in values]
