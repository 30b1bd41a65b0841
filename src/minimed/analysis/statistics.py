"""Intervals and paired tests.

SciPy and NumPy are imported on use. A run takes only `scipy.special`, as `scipy.stats` is far slower to load.
"""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

from minimed.store.results import Estimate
from minimed.types import Score

ALPHA, POWER = 0.05, 0.8
RESAMPLES = 9999


def is_proportion(score: Score, values: Sequence[float]) -> bool:
    if score.proportion is None:
        return set(values) <= {0.0, 1.0}
    return score.proportion


def weights_of(groups: Sequence[str]) -> list[float]:
    """Weights under which each group counts the same, whatever its size."""
    sizes = Counter(groups)
    return [1 / (len(sizes) * sizes[group]) for group in groups]


def estimate(score: Score, values: Sequence[float], groups: Sequence[str] = ()) -> Estimate:
    """The mean and its 95% interval: Wilson's for a proportion, else Student's t within the metric's scale."""
    if is_proportion(score, values) and (len(set(groups)) < 2 or len(set(values)) < 2):
        share = sum(values) / len(values)
        return Estimate(share, _wilson(share, len(values)))
    mean, error, freedom = _standard_error(values, groups)
    if freedom <= 0:
        return Estimate(mean, score.scale)
    half = _t(1 - ALPHA / 2, freedom) * error
    low, high = score.scale or (-math.inf, math.inf)
    return Estimate(mean, (max(low, mean - half), min(high, mean + half)))


def _wilson(share: float, size: float) -> tuple[float, float]:
    z = NormalDist().inv_cdf(1 - ALPHA / 2)
    middle = (size * share + z**2 / 2) / (size + z**2)
    half = z * math.sqrt(size * share * (1 - share) + z**2 / 4) / (size + z**2)
    # At the ends, rounding could put the share a hair outside its own interval.
    return 0.0 if share == 0 else middle - half, 1.0 if share == 1 else middle + half


def _t(probability: float, freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, probability))


def _standard_error(values: Sequence[float], groups: Sequence[str]) -> tuple[float, float, float]:
    """The mean, its standard error and the degrees of freedom. Weights shrink n to Kish's effective size."""
    import numpy as np

    if len(set(values)) == 1:
        return values[0], 0.0, len(values) - 1
    if len(set(groups)) < 2:
        return math.fsum(values) / len(values), float(np.std(values, ddof=1)) / len(values) ** 0.5, len(values) - 1
    weights = np.array(weights_of(groups))
    mean, size = float(weights @ values), 1 / float(weights @ weights)
    return mean, math.sqrt(float(weights @ (np.array(values) - mean) ** 2) / (size - 1)), size - 1


def paired_interval(score: Score, differences: Sequence[float], groups: Sequence[str]) -> tuple[Estimate, float | None]:
    """The mean difference with its t interval, and the smallest one that this n finds four times in five."""
    mean, error, freedom = _standard_error(differences, groups)
    widest = score.scale[1] - score.scale[0] if score.scale else math.inf
    if freedom <= 0:
        return Estimate(mean, (-widest, widest) if score.scale else None), None
    critical, power = _t(1 - ALPHA / 2, freedom), _t(POWER, freedom)
    interval = max(-widest, mean - critical * error), min(widest, mean + critical * error)
    return Estimate(mean, interval), (critical + power) * error or None


def paired_p(differences: Sequence[float], groups: Sequence[str], binary: bool) -> tuple[float, str]:
    """The two-sided p-value and the test's name."""
    import numpy as np
    from scipy import stats

    changed = (np.array(differences) * weights_of(groups))[np.array(differences) != 0]
    if binary and len(set(groups)) < 2:
        p = stats.binomtest(int((changed > 0).sum()), len(changed)).pvalue if len(changed) else 1.0
        return float(p), "mcnemar_exact"
    if len(changed) < 2:
        return 1.0, "sign_flip"
    # If the runs are equal, each difference could as well have had the other sign.
    rng = np.random.default_rng(0)
    test = stats.monte_carlo_test(
        changed, lambda size: changed * rng.choice([-1, 1], size), np.sum, n_resamples=RESAMPLES, batch=500
    )
    return float(test.pvalue), "sign_flip"


def holm(ps: Sequence[float]) -> list[float]:
    import numpy as np

    order = np.argsort(ps)
    adjusted = np.empty(len(ps))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(np.array(ps)[order] * np.arange(len(ps), 0, -1)))
    return [float(p) for p in adjusted]
