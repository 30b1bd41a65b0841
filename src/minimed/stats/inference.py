"""Intervals and paired tests.

SciPy and NumPy are imported on use. A run takes only `scipy.special`, as `scipy.stats` is far slower to load.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

from minimed.stats.sampling import SampleDesign, SampleMean
from minimed.store.results import Estimate
from minimed.types import Score

ALPHA, POWER = 0.05, 0.8
RESAMPLES = 9999
EPSILON = 1e-13  # what rounding leaves of 0


def is_proportion(score: Score, values: Sequence[float]) -> bool:
    if score.proportion is None:
        return set(values) <= {0.0, 1.0}
    return score.proportion


def estimate_ci(score: Score, values: Sequence[float], design: SampleDesign) -> Estimate:
    """The mean and its 95% interval. docs/results.md gives each method."""
    mean = design.mean(values)
    if is_proportion(score, values):
        if len(design.members) == 1:
            return Estimate(mean, compute_wilson_interval(mean, _compute_effective_size(values, design)))
        # Price and Bonett's interval for a mean of proportions.
        sample_mean = design.estimate_mean(values, extras=(0, 1), extra_weight=2)
        return Estimate(mean, _compute_t_interval(sample_mean, mean, (0.0, 1.0)))
    if design.units < 2:
        return Estimate(mean, score.scale)
    # A jury's scores are mostly high and a few at the floor, and a small sample may hold none of those.
    extras = score.scale if score.scale and score.kind == "jury" else ()
    sample_mean = design.estimate_mean(values, extras, extra_weight=1)
    return Estimate(mean, _compute_t_interval(sample_mean, mean, score.scale or (-math.inf, math.inf)))


def compute_half_width(sample_mean: SampleMean) -> float:
    return _compute_t_quantile(1 - ALPHA / 2, sample_mean.degrees_of_freedom) * sample_mean.standard_error


def _compute_t_interval(sample_mean: SampleMean, mean: float, limits: tuple[float, float]) -> tuple[float, float]:
    half_width = compute_half_width(sample_mean)
    low, high = min(mean, sample_mean.mean - half_width), max(mean, sample_mean.mean + half_width)
    return max(limits[0], low), min(limits[1], high)


def _compute_effective_size(values: Sequence[float], design: SampleDesign) -> float:
    """As many independent instances would give this proportion the same precision (Korn and Graubard)."""
    if design.units == len(values):
        return len(values)
    if design.estimate_mean(values).standard_error < EPSILON:
        return design.effective_units
    # A few errors cannot show how much they bunch, so half a cluster of each outcome joins the sample.
    sample_mean = design.estimate_mean(values, extras=(0, 1), extra_weight=0.5)
    df_correction = (
        _compute_t_quantile(1 - ALPHA / 2, len(values) - 1)
        / _compute_t_quantile(1 - ALPHA / 2, sample_mean.degrees_of_freedom)
    ) ** 2
    size = sample_mean.mean * (1 - sample_mean.mean) / sample_mean.standard_error**2 * df_correction
    return min(len(values), max(design.effective_units, size))


def compute_wilson_interval(proportion: float, size: float) -> tuple[float, float]:
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    middle = (size * proportion + z**2 / 2) / (size + z**2)
    half_width = z * math.sqrt(size * proportion * (1 - proportion) + z**2 / 4) / (size + z**2)
    # At the ends, rounding could put the share a hair outside its own interval.
    return 0.0 if proportion == 0 else middle - half_width, 1.0 if proportion == 1 else middle + half_width


def _compute_t_quantile(probability: float, degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, probability))


def estimate_paired_ci(
    score: Score, differences: Sequence[float], design: SampleDesign
) -> tuple[Estimate, float | None]:
    """The mean difference with its t interval, and the smallest one that this n finds four times in five."""
    sample_mean = design.estimate_mean(differences)
    max_difference = score.scale[1] - score.scale[0] if score.scale else math.inf
    if not sample_mean.degrees_of_freedom:
        return Estimate(sample_mean.mean, (-max_difference, max_difference) if score.scale else None), None
    detectable = (
        _compute_t_quantile(1 - ALPHA / 2, sample_mean.degrees_of_freedom)
        + _compute_t_quantile(POWER, sample_mean.degrees_of_freedom)
    ) * sample_mean.standard_error
    change = Estimate(
        sample_mean.mean, _compute_t_interval(sample_mean, sample_mean.mean, (-max_difference, max_difference))
    )
    return change, detectable if detectable > EPSILON else None


def run_paired_test(differences: Sequence[float], design: SampleDesign, binary: bool) -> tuple[float, str]:
    """The two-sided p-value and the test's name."""
    import numpy as np
    from scipy import stats

    changed = np.array([total for total in design.totals(differences) if abs(total) > EPSILON])
    if binary and len(design.members) == 1 and np.allclose(abs(changed), abs(changed[:1]), atol=0):
        p = stats.binomtest(int((changed > 0).sum()), len(changed)).pvalue if len(changed) else 1.0
        return float(p), "mcnemar_exact"
    if len(changed) < 2:
        return 1.0, "sign_flip"
    # If the runs are equal, each cluster's difference could as well have had the other sign.
    rng = np.random.default_rng(0)
    test = stats.monte_carlo_test(
        changed, lambda size: changed * rng.choice([-1, 1], size), np.sum, n_resamples=RESAMPLES, batch=500
    )
    return float(test.pvalue), "sign_flip"


def run_t_test(sample_mean: SampleMean) -> float:
    """The two-sided p-value of a mean of 0."""
    from scipy.special import stdtr

    if not sample_mean.degrees_of_freedom or sample_mean.standard_error < EPSILON:
        return 1.0
    return float(2 * stdtr(sample_mean.degrees_of_freedom, -abs(sample_mean.mean) / sample_mean.standard_error))


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    import numpy as np

    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(p_values), 0, -1)))
    return [float(p) for p in adjusted]
