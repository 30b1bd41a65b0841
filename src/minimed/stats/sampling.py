"""How instances were sampled, and the standard error that follows.

Each stratum, such as a condition of CLEAR, counts the same. The instances of a cluster count as one draw.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from minimed.store.results import Record


@dataclass(frozen=True)
class SampleMean:
    mean: float
    standard_error: float
    degrees_of_freedom: float  # 0 when there are too few clusters to tell


@dataclass(frozen=True)
class SampleDesign:
    strata: Sequence[str]
    clusters: Sequence[Hashable]

    @classmethod
    def from_records(cls, records: Sequence[Record]) -> "SampleDesign":
        return cls([record.scenario for record in records], [record.cluster or record.prompt for record in records])

    @classmethod
    def simple(cls, n: int) -> "SampleDesign":
        return cls([""] * n, range(n))

    @cached_property
    def members(self) -> dict[str, dict[Hashable, list[int]]]:
        """The positions of each cluster's instances, by stratum."""
        members: dict[str, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
        for position, (stratum, cluster) in enumerate(zip(self.strata, self.clusters, strict=True)):
            members[stratum][cluster].append(position)
        return members

    @cached_property
    def weights(self) -> list[float]:
        sizes = Counter(self.strata)
        return [1 / (len(sizes) * sizes[stratum]) for stratum in self.strata]

    @cached_property
    def units(self) -> int:
        return len(set(self.clusters))

    @cached_property
    def effective_units(self) -> float:
        """Kish's: as many clusters of equal weight would give the same precision."""
        return 1 / math.fsum(weight**2 for weight in self.totals([1.0] * len(self.strata)))

    def mean(self, values: Sequence[float]) -> float:
        means = []
        for clusters in self.members.values():
            stratum_values = [values[position] for positions in clusters.values() for position in positions]
            means.append(math.fsum(stratum_values) / len(stratum_values))
        return math.fsum(means) / len(means)

    def totals(self, values: Sequence[float]) -> list[float]:
        """Each cluster's part of the mean."""
        totals: defaultdict[Hashable, float] = defaultdict(float)
        for cluster, weight, value in zip(self.clusters, self.weights, values, strict=True):
            totals[cluster] += weight * value
        return list(totals.values())

    def estimate_mean(
        self, values: Sequence[float], extras: Sequence[float] = (), extra_weight: float = 0.0
    ) -> SampleMean:
        """Each of `extras` joins the sample as `extra_weight` of a cluster, shared among the strata."""
        n_strata = len(self.members)
        if not extras and any(len(clusters) < 2 for clusters in self.members.values()):
            return self._estimate_unstratified(values)
        error_terms: defaultdict[Hashable, float] = defaultdict(float)  # of the mean's error, by cluster
        means, relative_variances, stratum_dfs, extra_variance = [], [], [], 0.0
        for clusters in self.members.values():
            size = sum(map(len, clusters.values()))
            extra_size = extra_weight / n_strata * size / len(clusters)  # in instances
            padded_size = size + extra_size * len(extras)
            sums = {cluster: math.fsum(values[index] for index in positions) for cluster, positions in clusters.items()}
            mean = (math.fsum(sums.values()) + extra_size * sum(extras)) / padded_size
            effective_clusters = (
                size**2 / sum(len(positions) ** 2 for positions in clusters.values()) * padded_size / size
            )
            scale = math.sqrt(effective_clusters / (effective_clusters - 1)) / (padded_size * n_strata)
            for cluster, positions in clusters.items():
                error_terms[cluster] += (sums[cluster] - mean * len(positions)) * scale
            extra_variance += sum(extra_size * size / len(clusters) * ((value - mean) * scale) ** 2 for value in extras)
            means.append(mean)
            relative_variances.append(1 / effective_clusters)
            stratum_dfs.append(effective_clusters - 1)
        standard_error = math.sqrt(math.fsum(term**2 for term in error_terms.values()) + extra_variance)
        # Satterthwaite's degrees of freedom, as if the strata varied alike.
        degrees_of_freedom = sum(relative_variances) ** 2 / sum(
            v**2 / df for v, df in zip(relative_variances, stratum_dfs, strict=True)
        )
        return SampleMean(
            math.fsum(means) / n_strata,
            standard_error,
            min(degrees_of_freedom, self.units - 1 + extra_weight * len(extras)),
        )

    def _estimate_unstratified(self, values: Sequence[float]) -> SampleMean:
        """A stratum of one cluster has no spread of its own, so all are measured from the common mean."""
        mean, units = self.mean(values), self.effective_units
        if self.units < 2:
            return SampleMean(mean, 0.0, 0)
        squares = math.fsum(total**2 for total in self.totals([value - mean for value in values]))
        return SampleMean(mean, math.sqrt(squares * units / (units - 1)), units - 1)
