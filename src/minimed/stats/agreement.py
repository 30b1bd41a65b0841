"""Measure how well two sets of grades agree, such as those of two judges."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from statistics import correlation, fmean, pvariance

Pairs = Sequence[tuple[float, float]]


def compute_kappa(by_axis: Iterable[Pairs]) -> float | None:
    """Return Cohen's kappa with quadratic weights, pooled over the axes, or None if it is undefined.

    `by_axis` has, for each axis, the grades (a, b) that the two raters gave each response.

        kappa = 1 - observed / expected
        observed = sum over axes of mean((a - b)^2)
        expected = sum over axes of [var(a) + var(b) + (mean(a) - mean(b))^2]

    `expected` is what `observed` would be if grades were paired at random, so var is the population variance. That
    pairing stays within each axis. Otherwise, two judges who always give 3, 2 and 5 on the three axes would agree
    perfectly.
    """
    observed = expected = 0.0
    for pairs in filter(None, by_axis):
        first, second = zip(*pairs, strict=True)
        observed += fmean((a - b) ** 2 for a, b in pairs)
        expected += pvariance(first) + pvariance(second) + (fmean(first) - fmean(second)) ** 2
    return 1 - observed / expected if expected else None


def compute_spearman(pairs: Pairs) -> float | None:
    """Return Spearman's rank correlation, or None if there are under three pairs or either side is constant."""
    first, second = [a for a, _ in pairs], [b for _, b in pairs]
    if len(pairs) < 3 or len(set(first)) < 2 or len(set(second)) < 2:
        return None
    return correlation(_compute_ranks(first), _compute_ranks(second))


def _compute_ranks(values: Sequence[float]) -> list[float]:
    """Return each value's rank, counting from 0.5. Equal values share the mean of their ranks."""
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value)) / 2 for value in values]
