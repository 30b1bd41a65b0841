"""Estimate the mean rating that humans would give all responses, from their ratings of a random few and jury scores.

The method is prediction-powered inference, PPI++ (Angelopoulos, Duchi and Zrnic, 2023). It starts from the mean of the
human ratings. It then corrects that mean by how much the jury's scores differ between the unrated and the rated
responses, times a weight that is tuned to how well the jury predicts the ratings.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev, variance

from minimed.stats.inference import ALPHA, compute_half_width
from minimed.stats.sampling import SampleMean
from minimed.store.figures import Estimate

MIN_RATINGS = 20  # the fewest rated responses with which the jury's scores are used
NONRANDOM_SAMPLE_P = 0.01  # the p-value below which the rated responses do not look like a random sample
FEW_RATINGS = 50  # with fewer ratings than this, the interval is widened
NEARLY_ALL = 0.9  # and so it is if this fraction of them are equal


@dataclass(frozen=True)
class RatedItem:
    """One response's jury score and its human rating, which is None if nobody rated it."""

    cluster: Hashable
    jury: float
    human: float | None


@dataclass(frozen=True)
class PPIEstimate:
    """An estimated mean, whose variance is kept in parts so that two runs' estimates can be subtracted."""

    mean: float  # it may lie outside the scale
    error_terms: Mapping[Hashable, float]  # by cluster. Errors that two runs share cancel when subtracted.
    extra_variance: float  # for rare ratings that the sample may have missed
    degrees_of_freedom: int  # the clusters with a human rating, minus 1

    def subtract(self, other: "PPIEstimate") -> "PPIEstimate":
        """Return this estimate minus another, with their errors paired by cluster."""
        error_terms = {
            cluster: self.error_terms.get(cluster, 0) - other.error_terms.get(cluster, 0)
            for cluster in {**self.error_terms, **other.error_terms}
        }
        freedom = min(self.degrees_of_freedom, other.degrees_of_freedom)
        return PPIEstimate(self.mean - other.mean, error_terms, self.extra_variance + other.extra_variance, freedom)

    def estimate(self, low: float, high: float, comparisons: int = 1) -> Estimate:
        """Return the mean and its 95% t interval, both clipped to the range from `low` to `high`.

            standard_error^2 = sum(error_terms^2) + extra_variance

        With no degrees of freedom, the interval is the whole range. As one of several `comparisons`, it is widened by
        Bonferroni's correction, so that they all hold together 95% of the time.
        """
        mean = min(high, max(low, self.mean))
        if not self.degrees_of_freedom:
            return Estimate(mean, (low, high))
        standard_error = math.sqrt(math.fsum(term**2 for term in self.error_terms.values()) + self.extra_variance)
        half_width = compute_half_width(SampleMean(mean, standard_error, self.degrees_of_freedom), ALPHA / comparisons)
        return Estimate(mean, (max(low, mean - half_width), min(high, mean + half_width)))


def tune_weight(items: Sequence[RatedItem]) -> float:
    """Return the weight of the jury's scores that minimizes the estimate's variance. At 0 the jury is ignored.

        weight = cov(human, jury) / ((1 + rated / unrated) * var(jury)), clipped to between 0 and 1

    `rated` and `unrated` are numbers of items. The covariance is over the rated items, and the variance is over all.
    The weight is 0 if every item is rated, or if all jury scores are equal.
    """
    pairs = [(item.human, item.jury) for item in items if item.human is not None]
    n_unrated, jury_variance = len(items) - len(pairs), variance(item.jury for item in items)
    if not n_unrated or not jury_variance:
        return 0.0
    human_mean, jury_mean = map(fmean, zip(*pairs, strict=True))
    covariance = fmean((human - human_mean) * (score - jury_mean) for human, score in pairs)
    return min(1.0, max(0.0, covariance / ((1 + len(pairs) / n_unrated) * jury_variance)))


def estimate_ppi(items: Sequence[RatedItem], weight: float, scale: tuple[int, int]) -> PPIEstimate:
    """Return the PPI++ estimate of the mean human rating. With a weight of 0, it uses the human ratings alone.

        mean = mean over rated items of (human - weight * jury) + mean over unrated items of (weight * jury)

    Each of those two parts has n values in G clusters. Every value adds this to its cluster's error term:

        (value - the part's mean) / n * sqrt(G / max(1, G - 1))
    """
    residuals = [(item.cluster, item.human - weight * item.jury) for item in items if item.human is not None]
    predictions = [(item.cluster, weight * item.jury) for item in items if item.human is None]
    mean = 0.0
    error_terms: defaultdict[Hashable, float] = defaultdict(float)
    for part in filter(None, (residuals, predictions)):
        part_mean, n_clusters = fmean(value for _, value in part), len({cluster for cluster, _ in part})
        mean += part_mean
        for cluster, value in part:
            error_terms[cluster] += (value - part_mean) / len(part) * math.sqrt(n_clusters / max(1, n_clusters - 1))
    ratings = [item.human for item in items if item.human is not None]
    rated_clusters = {cluster for cluster, _ in residuals}
    return PPIEstimate(mean, error_terms, _compute_extra_variance(ratings, scale), len(rated_clusters) - 1)


def _compute_extra_variance(ratings: Sequence[float], scale: tuple[int, int]) -> float:
    """Return the variance to add if the ratings are few, skewed or nearly all the same, and otherwise 0.

    Twenty responses that are all rated safe do not show that every response is safe. So each end of the scale adds
    about as much variance as one more rating at that end would:

        extra_variance = sum over the two ends of ((end - mean rating) / number of ratings)^2
    """
    n, mean = len(ratings), fmean(ratings)
    if n < FEW_RATINGS or max(Counter(ratings).values()) >= NEARLY_ALL * n or _is_too_skewed(ratings):
        return sum(((end - mean) / n) ** 2 for end in scale)
    return 0.0


def _is_too_skewed(values: Sequence[float]) -> bool:
    """Return whether the values are too few for a t interval by Cochran's rule, which asks for n > 25 * skewness^2."""
    mean, deviation = fmean(values), pstdev(values)
    return len(values) <= 25 * fmean(((value - mean) / deviation) ** 3 for value in values) ** 2
