"""Compute confidence intervals for means, and paired tests of the difference between two runs.

In the formulas here, t(q, df) is the quantile q of Student's t distribution with df degrees of freedom.

SciPy and NumPy are imported where they are used. A run needs only `scipy.special`, which loads far faster than
`scipy.stats`.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

from minimed.stats.sampling import SampleDesign, SampleMean
from minimed.store.figures import Estimate
from minimed.types import Score

ALPHA, POWER = 0.05, 0.8
RESAMPLES = 9999
BATCH = 50  # it is even, since a random word gives two signs, and so few draws stay in the processor's cache
EPSILON = 1e-13  # anything smaller is rounding error, and counts as 0


def is_proportion(score: Score, values: Sequence[float]) -> bool:
    """Return whether a score is always 0 or 1. If neither it nor its scale says, the values decide."""
    if score.proportion is None:
        return tuple(score.scale or (0, 1)) == (0, 1) and set(values) <= {0.0, 1.0}
    return score.proportion


def estimate_ci(score: Score, values: Sequence[float], design: SampleDesign) -> Estimate:
    """Return the mean and its 95% confidence interval, which is clipped to the score's scale.

    A proportion gets Wilson's interval, or Price and Bonett's if there are several strata. Any other score gets a t
    interval, or its whole scale if there is only one cluster. docs/statistics.md describes each method.
    """
    mean = design.mean(values)
    if is_proportion(score, values):
        if len(design.members) == 1:
            return Estimate(mean, compute_wilson_interval(mean, _compute_effective_size(values, design)))
        # Price and Bonett's interval for a mean of proportions adds two failures and two successes.
        sample_mean = design.estimate_mean(values, extras=(0, 1), extra_weight=2)
        return Estimate(mean, _compute_t_interval(sample_mean, mean, (0.0, 1.0)))
    floor = -math.inf if score.floor is None else score.floor
    if design.n_clusters < 2:
        return Estimate(max(floor, mean), score.scale and (max(floor, score.scale[0]), score.scale[1]))
    # Jury scores, for example, are mostly high, with a few at the bottom of the scale that a small sample may miss. So
    # one pseudo-observation is added at each end of the scale.
    extras = score.scale if score.scale and (score.has_rare_extremes or score.kind == "jury") else ()
    sample_mean = design.estimate_mean(values, extras, extra_weight=1)
    low, high = _compute_t_interval(sample_mean, mean, score.scale or (-math.inf, math.inf))
    return Estimate(max(floor, mean), (max(floor, low), max(floor, high)))


def compute_half_width(sample_mean: SampleMean, alpha: float = ALPHA) -> float:
    """Return half the width of the t interval: t(1 - alpha / 2, df) * standard_error."""
    return _compute_t_quantile(1 - alpha / 2, sample_mean.degrees_of_freedom) * sample_mean.standard_error


def _compute_t_interval(sample_mean: SampleMean, mean: float, limits: tuple[float, float]) -> tuple[float, float]:
    """Return the t interval around `sample_mean`, widened to include `mean` and then clipped to `limits`.

    `mean` is the observed mean. It differs from `sample_mean.mean` if pseudo-observations were added.
    """
    half_width = compute_half_width(sample_mean)
    low, high = min(mean, sample_mean.mean - half_width), max(mean, sample_mean.mean + half_width)
    return max(limits[0], low), min(limits[1], high)


def _compute_effective_size(values: Sequence[float], design: SampleDesign) -> float:
    """Return how many independent instances would give this proportion the same precision (Korn and Graubard).

        size = p * (1 - p) / standard_error^2 * (t(0.975, n - 1) / t(0.975, df))^2

    Here n is the number of instances. p, its standard error and df are estimated with half a cluster of 0s and half a
    cluster of 1s added. The size is kept between the effective number of clusters and n. It is n if no instances share
    a cluster, and the effective number of clusters if the sample's own standard error is 0.
    """
    if design.n_clusters == len(values):
        return len(values)
    if design.estimate_mean(values).standard_error < EPSILON:
        return design.effective_clusters
    # A few wrong answers cannot show how strongly they cluster, so half a cluster of each outcome is added.
    sample_mean = design.estimate_mean(values, extras=(0, 1), extra_weight=0.5)
    ideal, actual = (_compute_t_quantile(1 - ALPHA / 2, df) for df in (len(values) - 1, sample_mean.degrees_of_freedom))
    size = sample_mean.mean * (1 - sample_mean.mean) / sample_mean.standard_error**2 * (ideal / actual) ** 2
    return min(len(values), max(design.effective_clusters, size))


def estimate_exact_ci(values: Sequence[float], design: SampleDesign) -> Estimate:
    """Return a proportion with Clopper and Pearson's interval for its effective size (Korn and Graubard).

    It is wider than Wilson's interval, but keeps its coverage where only one or two of the values are 1.
    """
    from scipy.special import betaincinv

    mean, size = design.mean(values), _compute_effective_size(values, design)
    ones, zeros = mean * size, (1 - mean) * size
    low = float(betaincinv(ones, zeros + 1, ALPHA / 2)) if ones > EPSILON else 0.0
    high = float(betaincinv(ones + 1, zeros, 1 - ALPHA / 2)) if zeros > EPSILON else 1.0
    return Estimate(mean, (low, high))


def compute_wilson_interval(proportion: float, size: float) -> tuple[float, float]:
    """Return Wilson's 95% score interval for a proportion. The sample size need not be a whole number."""
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    middle = (size * proportion + z**2 / 2) / (size + z**2)
    half_width = z * math.sqrt(size * proportion * (1 - proportion) + z**2 / 4) / (size + z**2)
    # At 0 and 1, rounding could put the proportion just outside its own interval.
    return 0.0 if proportion == 0 else middle - half_width, 1.0 if proportion == 1 else middle + half_width


def _compute_t_quantile(probability: float, degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, probability))


def estimate_paired_ci(score: Score, sample_mean: SampleMean) -> tuple[Estimate, float | None]:
    """Return a mean difference with its 95% t interval, and the minimum detectable effect at 80% power.

        minimum detectable effect = (t(0.975, df) + t(0.8, df)) * standard_error

    The effect is None if the standard error is 0 or cannot be estimated.
    """
    max_difference = score.scale[1] - score.scale[0] if score.scale else math.inf
    if not sample_mean.degrees_of_freedom:
        return Estimate(sample_mean.mean, (-max_difference, max_difference) if score.scale else None), None
    quantiles = (_compute_t_quantile(share, sample_mean.degrees_of_freedom) for share in (1 - ALPHA / 2, POWER))
    detectable = sum(quantiles) * sample_mean.standard_error
    ci = _compute_t_interval(sample_mean, sample_mean.mean, (-max_difference, max_difference))
    return Estimate(sample_mean.mean, ci), detectable if detectable > EPSILON else None


def run_paired_test(differences: Sequence[float], design: SampleDesign, binary: bool) -> tuple[float, str]:
    """Return the two-sided p-value for a mean difference of 0, and the name of the test.

    The test uses each cluster's total difference. It is McNemar's exact test if the score is binary, there is one
    stratum, and all the nonzero totals have the same size. Otherwise it is a Monte Carlo sign-flip test.
    """
    import numpy as np

    changed = np.array([total for total in design.compute_cluster_totals(differences) if abs(total) > EPSILON])
    if binary and len(design.members) == 1 and np.allclose(abs(changed), abs(changed[:1]), atol=0):
        from scipy.stats import binomtest

        p = binomtest(int((changed > 0).sum()), len(changed)).pvalue if len(changed) else 1.0
        return float(p), "mcnemar_exact"
    if len(changed) < 2:
        return 1.0, "sign_flip"
    # If the runs are equal, each cluster's difference could as well have had the other sign.
    # The sizes are sorted, so that the draws depend on the order of neither the rows nor the runs.
    rng, sizes = np.random.default_rng(0), np.sort(abs(changed))
    # This is scipy.stats.monte_carlo_test, whose import would take a third of a small comparison's time.
    words = (rng.bit_generator.random_raw(BATCH // 2 * len(sizes)).view(np.int32) for _ in range(0, RESAMPLES, BATCH))
    totals = np.concatenate([(sizes * np.sign(batch | 1).reshape(BATCH, -1)).sum(axis=1) for batch in words])
    threshold = abs(changed.sum()) * (1 - 100 * np.finfo(float).eps)  # a tie counts, despite rounding
    return (int((abs(totals[:RESAMPLES]) >= threshold).sum()) + 1) / (RESAMPLES + 1), "sign_flip"


def run_t_test(sample_mean: SampleMean) -> float:
    """Return the two-sided p-value for a true mean of 0. It is 1 if the standard error is 0 or unknown."""
    from scipy.special import stdtr

    if not sample_mean.degrees_of_freedom or sample_mean.standard_error < EPSILON:
        return 1.0
    return float(2 * stdtr(sample_mean.degrees_of_freedom, -abs(sample_mean.mean) / sample_mean.standard_error))


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values, in their original order, adjusted for multiple comparisons by Holm's method."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, p_values[index] * (len(p_values) - rank)))
    return adjusted
