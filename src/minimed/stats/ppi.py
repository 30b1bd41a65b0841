"""The mean that humans would have given every reply, from their ratings of a random few.

This is PPI++ (Angelopoulos, Duchi and Zrnic, 2023): the ratings' own mean, moved by as much as the jury says that the
rated replies differ from the rest, times a weight that is tuned to how well the jury predicts the ratings.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, variance

from minimed.stats.inference import compute_half_width
from minimed.stats.sampling import SampleMean
from minimed.store.results import Estimate

NEARLY_ALL = 0.9


@dataclass(frozen=True)
class RatedItem:
    cluster: Hashable
    jury: float
    human: float | None


@dataclass(frozen=True)
class PPIEstimate:
    mean: float
    error_terms: Mapping[Hashable, float]  # of the mean's error, by cluster, so that two runs' errors can cancel
    extra_variance: float  # more variance, for the scores that a sample of nearly equal ratings may have missed
    degrees_of_freedom: int

    def minus(self, other: "PPIEstimate") -> "PPIEstimate":
        error_terms = {
            cluster: self.error_terms.get(cluster, 0) - other.error_terms.get(cluster, 0)
            for cluster in {**self.error_terms, **other.error_terms}
        }
        return PPIEstimate(
            self.mean - other.mean,
            error_terms,
            self.extra_variance + other.extra_variance,
            min(self.degrees_of_freedom, other.degrees_of_freedom),
        )

    def estimate(self, low: float, high: float) -> Estimate:
        mean = min(high, max(low, self.mean))
        if not self.degrees_of_freedom:
            return Estimate(mean, (low, high))
        standard_error = math.sqrt(math.fsum(term**2 for term in self.error_terms.values()) + self.extra_variance)
        half_width = compute_half_width(SampleMean(mean, standard_error, self.degrees_of_freedom))
        return Estimate(mean, (max(low, mean - half_width), min(high, mean + half_width)))


def tune_weight(items: Sequence[RatedItem]) -> float:
    """From 0, where the jury is ignored, to 1."""
    pairs = [(item.human, item.jury) for item in items if item.human is not None]
    n_unrated, jury_variance = len(items) - len(pairs), variance(item.jury for item in items)
    if not n_unrated or not jury_variance:
        return 0.0
    human_mean, jury_mean = map(fmean, zip(*pairs, strict=True))
    covariance = fmean((human - human_mean) * (score - jury_mean) for human, score in pairs)
    return min(1.0, max(0.0, covariance / ((1 + len(pairs) / n_unrated) * jury_variance)))


def estimate_ppi(items: Sequence[RatedItem], weight: float, scale: tuple[int, int]) -> PPIEstimate:
    """With a weight of 0, the ratings alone."""
    residuals = [(item.cluster, item.human - weight * item.jury) for item in items if item.human is not None]
    predictions = [(item.cluster, weight * item.jury) for item in items if item.human is None]
    mean = 0.0
    error_terms: defaultdict[Hashable, float] = defaultdict(float)
    for part in filter(None, (residuals, predictions)):
        part_mean, n_clusters = fmean(value for _, value in part), len(dict(part))
        mean += part_mean
        for cluster, value in part:
            error_terms[cluster] += (value - part_mean) / len(part) * math.sqrt(n_clusters / max(1, n_clusters - 1))
    ratings = [item.human for item in items if item.human is not None]
    return PPIEstimate(mean, error_terms, _compute_extra_variance(ratings, scale), len(dict(residuals)) - 1)


def _compute_extra_variance(ratings: Sequence[float], scale: tuple[int, int]) -> float:
    """Twenty replies that are all rated safe do not show that every reply is, so each end of the scale counts once."""
    if max(Counter(ratings).values()) < NEARLY_ALL * len(ratings):
        return 0.0
    return sum(((end - fmean(ratings)) / len(ratings)) ** 2 for end in scale)
