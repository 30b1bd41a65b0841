"""Define the base class of statistics that are ratios of counts, such as F1, with their paired test."""

from collections.abc import Sequence
from typing import Any

from minimed.stats.estimator import Estimator, Records
from minimed.stats.inference import EPSILON, RESAMPLES
from minimed.stats.sampling import SampleDesign

RESAMPLES_PER_BATCH = 500


class RatioEstimator(Estimator):
    """Estimates a statistic that is the mean of several ratios of counts, such as one F1 score for each class.

    In the formulas here, instance i adds y_ik to the numerator of ratio k, and x_ik to its denominator. The ratio is
    R_k = sum_i(y_ik) / sum_i(x_ik), and the statistic is the mean of the R_k.
    """

    def count(self, records: Records) -> Any:
        """Return an array of shape (instances, ratios, 2), whose last axis holds numerator y and denominator x."""
        raise NotImplementedError

    def make_sample_design(self, records: Records) -> SampleDesign:
        """Return a design with the usual clusters but only one stratum, since each ratio sums over all instances."""
        return SampleDesign([""] * len(records), SampleDesign.from_records(records).clusters)

    def list_values(self, records: Records) -> list[float]:
        """Return the statistic plus each instance's influence on it, by the delta method.

        For instance i, that is:

            value_i = mean over k of [R_k + (y_ik - R_k * x_ik) / mean_i(x_ik)]
        """
        counts = self.count(records)
        numerators, denominators = counts[..., 0], counts[..., 1]
        ratios = numerators.sum(0) / denominators.sum(0)
        values: list[float] = (ratios + (numerators - ratios * denominators) / denominators.mean(0)).mean(1).tolist()
        return values

    def run_test(self, a: Records, b: Records, changes: Sequence[float]) -> tuple[float, str]:
        """Return the two-sided p-value of a paired permutation test, and the test's name.

        If the runs are equally good, each cluster's answers could as well have come from the other run. So each
        resample swaps the answers of a random set of clusters between the runs.

            p = (1 + resamples whose absolute difference is at least the observed one) / (1 + RESAMPLES)
        """
        import numpy as np

        counts_a, counts_b = self.count(a), self.count(b)
        clusters = self.make_sample_design(a).members[""].values()
        cluster_changes = np.array([(counts_b[positions] - counts_a[positions]).sum(0) for positions in clusters])
        cluster_changes = cluster_changes[cluster_changes.any(axis=(1, 2))]
        # Sorted, so that the draws depend on the order of neither the rows nor the runs.
        keys = cluster_changes.reshape(len(cluster_changes), counts_a[0].size)
        sign = next((np.sign(total) for total in keys.sum(0) if total), 1)
        cluster_changes = cluster_changes[np.lexsort(sign * keys.T)]

        def compute_difference(swapped: Any) -> Any:
            moved = np.tensordot(swapped, cluster_changes, 1)
            return abs(_compute_mean_ratio(counts_b.sum(0) - moved) - _compute_mean_ratio(counts_a.sum(0) + moved))

        rng, observed, n_smaller = np.random.default_rng(0), compute_difference(np.zeros(len(cluster_changes))), 0
        for start in range(0, RESAMPLES, RESAMPLES_PER_BATCH):
            swapped = rng.integers(2, size=(min(RESAMPLES_PER_BATCH, RESAMPLES - start), len(cluster_changes)))
            # A resample with an undefined ratio does not count as smaller, which can only raise the p-value.
            n_smaller += int((compute_difference(swapped) < observed - EPSILON).sum())
        return 1 - n_smaller / (RESAMPLES + 1), "permutation"


def _compute_mean_ratio(totals: Any) -> Any:
    """Return the mean of the ratios, from totals of shape (..., ratios, 2). It is NaN if a ratio is 0 / 0."""
    import numpy as np

    with np.errstate(invalid="ignore"):
        return (totals[..., 0] / totals[..., 1]).mean(-1)
