"""Bound the mean of a score that has known limits, whatever its distribution and however small the sample.

A t interval sees only the values in the sample, so it misses a rare, large loss that the sample happens to lack. This
bound allows for every value within the limits. It is wider than a t interval, and the regression gate relies on it.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from minimed.stats.inference import ALPHA
from minimed.stats.sampling import SampleDesign

BETS = 16  # the number of betting fractions whose wealth is averaged
MIN_CLUSTERS_WITHOUT_SCALE = 30  # in a smaller sample, the observed range says too little about the possible one
LARGEST_BET = 0.99  # a bet of 1 would lose everything on a single cluster

Interval = tuple[float, float]


@dataclass(frozen=True)
class BoundedSample:
    """Values that lie within `limits`, each with its cluster and its weight in the mean. The weights sum to 1."""

    values: Sequence[float]
    weights: Sequence[float]
    clusters: Sequence[Hashable]
    limits: Interval

    @classmethod
    def from_design(cls, values: Sequence[float], design: SampleDesign, limits: Interval) -> "BoundedSample":
        """Return the sample with the weights and clusters of a design."""
        return cls(values, design.weights, design.clusters, limits)

    def bound_mean(self, copies: float = 1, tail: float = ALPHA / 2) -> Interval:
        """Return a lower and an upper bound on the true mean. Each is wrong with a probability of at most `tail`.

        With `copies`, they are the bounds that a sample like this one, but that many times as large, would give.
        """
        low, high = self.limits
        return (
            low + self._bound_below([value - low for value in self.values], copies, tail),
            high - self._bound_below([high - value for value in self.values], copies, tail),
        )

    def _bound_below(self, values: Sequence[float], copies: float, tail: float) -> float:
        """Return a lower bound on the weighted mean of values that cannot be negative.

        This is the betting bound of Waudby-Smith and Ramdas (2023), "Estimating means of bounded random variables by
        betting", arXiv:2010.09686, with a cluster as one draw. To test a mean m, bet a fraction f of one's wealth on
        each cluster being above m. Cluster c has the weight W_c, and X_c is its sum of weight * value:

            wealth(m) = mean over f of the product over c of [1 + f * (X_c / m - W_c) / max(W)]

        If the true mean is at most m, the expected wealth is at most 1, so the wealth reaches 1 / tail with a
        probability of at most `tail`. The bound is the m at which it does. The fractions are fixed in advance, so the
        order of the clusters does not matter. For G clusters, they run from sqrt(2 * ln(1 / tail) / G), which suits the
        largest possible variance, up to nearly 1, which suits values that hardly vary.
        """
        import numpy as np
        from scipy.optimize import brentq

        members: defaultdict[Hashable, list[int]] = defaultdict(list)
        for position, cluster in enumerate(self.clusters):
            members[cluster].append(position)
        clusters = [
            (math.fsum(self.weights[i] * values[i] for i in positions), math.fsum(self.weights[i] for i in positions))
            for positions in members.values()
        ]
        distinct, counts = np.unique(clusters, axis=0, return_counts=True)
        (totals, weights), threshold = distinct.T, math.log(1 / tail)
        bets = np.geomspace(min(0.5, math.sqrt(2 * threshold / (copies * len(clusters)))), LARGEST_BET, BETS)

        def compute_excess_log_wealth(mean: float) -> float:
            log_wealth = np.log1p(np.outer(bets, (totals / mean - weights) / weights.max())) @ (copies * counts)
            return float(np.logaddexp.reduce(log_wealth)) - math.log(BETS) - threshold

        observed = float(totals @ counts)
        nearly_zero = observed * 1e-9
        if not observed or compute_excess_log_wealth(nearly_zero) <= 0:
            return 0.0
        return float(brentq(compute_excess_log_wealth, nearly_zero, observed, xtol=nearly_zero))
