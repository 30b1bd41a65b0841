"""Describe how instances were sampled, and compute a mean with the standard error that follows from that.

A stratum is a part of the sample, such as one medical condition of the CLEAR benchmark. Every stratum has the same
weight, whatever its size. A cluster is a set of instances that are not independent, such as those with the same prompt.
It counts as one draw.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from minimed.store.results import Record


@dataclass(frozen=True)
class SampleMean:
    """An estimated mean, with what is needed for its t interval or t test."""

    mean: float
    standard_error: float
    degrees_of_freedom: float  # 0 when there are too few clusters to estimate the standard error


@dataclass(frozen=True)
class SampleDesign:
    """The stratum and the cluster of each instance. Its methods take one value for each instance, in the same order."""

    strata: Sequence[str]
    clusters: Sequence[Hashable]

    @classmethod
    def from_records(cls, records: Sequence[Record]) -> "SampleDesign":
        """Return a design with a stratum for each scenario. Records that name no cluster are clustered by prompt."""
        return cls([record.scenario for record in records], [record.cluster or record.prompt for record in records])

    @cached_property
    def members(self) -> dict[str, dict[Hashable, list[int]]]:
        """The positions of the instances, by stratum and then by cluster."""
        members: dict[str, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
        for position, (stratum, cluster) in enumerate(zip(self.strata, self.clusters, strict=True)):
            members[stratum][cluster].append(position)
        return members

    @cached_property
    def weights(self) -> list[float]:
        """Each instance's weight in the mean: 1 / (number of strata * size of its stratum). The weights sum to 1."""
        sizes = Counter(self.strata)
        return [1 / (len(sizes) * sizes[stratum]) for stratum in self.strata]

    @cached_property
    def n_clusters(self) -> int:
        """The number of clusters, which are the independent units of the sample."""
        return len(set(self.clusters))

    @cached_property
    def effective_clusters(self) -> float:
        """Kish's effective number of clusters: 1 / sum(W^2), where W is a cluster's total weight.

        That many clusters of equal weight would give the same precision.
        """
        return 1 / math.fsum(weight**2 for weight in self.compute_cluster_totals([1.0] * len(self.strata)))

    def mean(self, values: Sequence[float]) -> float:
        """Return the unweighted mean of the strata's means."""
        means = []
        for clusters in self.members.values():
            stratum_values = [values[position] for positions in clusters.values() for position in positions]
            means.append(math.fsum(stratum_values) / len(stratum_values))
        return math.fsum(means) / len(means)

    def compute_cluster_totals(self, values: Sequence[float]) -> list[float]:
        """Return each cluster's sum of weight * value. These totals add up to the mean."""
        totals: defaultdict[Hashable, float] = defaultdict(float)
        for cluster, weight, value in zip(self.clusters, self.weights, values, strict=True):
            totals[cluster] += weight * value
        return list(totals.values())

    def estimate_mean(
        self, values: Sequence[float], extras: Sequence[float] = (), extra_weight: float = 0.0
    ) -> SampleMean:
        """Return the stratified mean, with its cluster-robust standard error and degrees of freedom.

        `extras` are pseudo-observations, which keep a small sample, or one of equal values, from getting too narrow an
        interval. Each counts as `extra_weight` clusters of average size, divided equally among the strata. They also
        shift the mean that is returned.

        Let there be H strata, G clusters and k extras x, and let w be `extra_weight`. In one stratum, there are n
        instances, the average cluster has m of them, and cluster c has n_c, whose values sum to S_c. Then:

            e = w * m / H                           the size of each extra, in instances
            N = n + k * e                           the stratum's size with the extras
            M = (sum(S_c) + e * sum(x)) / N         its mean
            U = n^2 / sum(n_c^2) * N / n            its effective number of clusters
            a = sqrt(U / (U - 1)) / (H * N)         its scale factor

        Over the whole sample, where a cluster may span several strata:

            mean = sum over strata of M / H
            standard_error^2 = sum over clusters of (sum over strata of a * (S_c - n_c * M))^2
                               + sum over strata and extras of e * m * (a * (x - M))^2
            degrees_of_freedom = min(sum(1 / U)^2 / sum(1 / (U^2 * (U - 1))), G - 1 + k * w)

        If there are no extras and a stratum has only one cluster, `_estimate_unstratified` is used instead.
        """
        n_strata = len(self.members)
        if not extras and any(len(clusters) < 2 for clusters in self.members.values()):
            return self._estimate_unstratified(values)
        error_terms: defaultdict[Hashable, float] = defaultdict(float)  # each cluster's part of the error
        means, relative_variances, stratum_dfs, extra_variance = [], [], [], 0.0
        for clusters in self.members.values():
            size = sum(map(len, clusters.values()))
            extra_size = extra_weight / n_strata * size / len(clusters)  # in instances
            padded_size = size + extra_size * len(extras)
            sums = {cluster: math.fsum(values[i] for i in positions) for cluster, positions in clusters.items()}
            mean = (math.fsum(sums.values()) + extra_size * sum(extras)) / padded_size
            effective_clusters = size**2 / sum(len(its) ** 2 for its in clusters.values()) * padded_size / size
            scale = math.sqrt(effective_clusters / (effective_clusters - 1)) / (padded_size * n_strata)
            for cluster, positions in clusters.items():
                error_terms[cluster] += (sums[cluster] - mean * len(positions)) * scale
            extra_variance += sum(extra_size * size / len(clusters) * ((value - mean) * scale) ** 2 for value in extras)
            means.append(mean)
            relative_variances.append(1 / effective_clusters)
            stratum_dfs.append(effective_clusters - 1)
        standard_error = math.sqrt(math.fsum(term**2 for term in error_terms.values()) + extra_variance)
        # Satterthwaite's degrees of freedom, assuming that all strata have the same variance.
        spread = sum(v**2 / df for v, df in zip(relative_variances, stratum_dfs, strict=True))
        most = self.n_clusters - 1 + extra_weight * len(extras)
        return SampleMean(math.fsum(means) / n_strata, standard_error, min(sum(relative_variances) ** 2 / spread, most))

    def _estimate_unstratified(self, values: Sequence[float]) -> SampleMean:
        """Return the same mean, with a standard error from deviations about the overall mean.

        A stratum with only one cluster has no variance of its own to estimate. With U as `effective_clusters`:

            T_c = sum over cluster c's instances of weight * (value - mean)
            standard_error^2 = U / (U - 1) * sum(T_c^2)
            degrees_of_freedom = U - 1
        """
        mean, units = self.mean(values), self.effective_clusters
        if self.n_clusters < 2:
            return SampleMean(mean, 0.0, 0)
        squares = math.fsum(total**2 for total in self.compute_cluster_totals([value - mean for value in values]))
        return SampleMean(mean, math.sqrt(squares * units / (units - 1)), units - 1)
