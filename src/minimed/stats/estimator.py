"""Define the base classes of estimators, which estimate one score and test its difference between two runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from minimed.graders.grader import get_limits, get_worst
from minimed.stats.bounds import BoundedSample, Interval
from minimed.stats.inference import EPSILON, RESAMPLES, estimate_ci, is_proportion, run_paired_test
from minimed.stats.sampling import SampleDesign, SampleMean
from minimed.store.figures import Estimate, Figure, make_figures
from minimed.store.results import Record, count_instances, get_score
from minimed.types import CUSTOM, Score

RESAMPLES_PER_BATCH = 500

Records = Sequence[Record]


@dataclass(frozen=True)
class Estimator:
    """Estimates the mean of a score that each instance has.

    Subclasses estimate statistics that exist only for a whole set of instances, such as sensitivity or AUROC.
    """

    score: Score

    def select_positions(self, *runs: Records) -> Sequence[int]:
        """Return the positions of the instances that the statistic uses, given each run's records in the same order.

        By default these are the instances to which the score applies in every run. The other methods expect only these
        records, except `estimate_where_defined`, which selects them itself.
        """
        rows = enumerate(zip(*runs, strict=True))
        return [index for index, row in rows if all(record.scores[self.score.name] is not None for record in row)]

    def make_sample_design(self, records: Records) -> SampleDesign:
        """Return the strata and clusters with which the records' values are averaged."""
        return SampleDesign.from_records(records)

    def estimate(self, records: Records) -> Estimate | None:
        """Return the statistic and its 95% confidence interval."""
        return estimate_ci(self.score, self.list_values(records), self.make_sample_design(records))

    def list_values(self, records: Records) -> list[float]:
        """Return each instance's value. Their mean is the statistic, and their variance gives its standard error."""
        return [get_score(record, self.score.name) for record in records]

    def list_outcomes(self, records: Records) -> list[float]:
        """Return the number for each instance that decides which of two runs wins on that instance."""
        return self.list_values(records)

    def estimate_change(self, records: Records, changes: Sequence[float]) -> SampleMean:
        """Return the mean of the changes in these records' values, with its standard error."""
        return self.make_sample_design(records).estimate_mean(changes)

    def run_test(self, a: Records, b: Records, changes: Sequence[float]) -> tuple[float, str]:
        """Return the two-sided p-value for a difference between runs `a` and `b`, and the name of the test.

        `changes` has the difference between the two runs' `list_values`, for each instance.
        """
        is_binary = is_proportion(self.score, self.list_values([*a, *b]))
        return run_paired_test(changes, self.make_sample_design(a), is_binary)

    def bound_change(self, old: Records, new: Records, copies: float = 1) -> Interval:
        """Return bounds on the new run's statistic minus the old one's, which allow for losses that the sample lacks.

        They hold at least 95% of the time. `copies` is as in `BoundedSample.bound_mean`. The score must have limits.
        """
        limits = get_limits(self.score)
        assert limits
        width = limits[1] - limits[0]
        changes = subtract_pairwise(self.list_values(old), self.list_values(new))
        return BoundedSample.from_design(changes, self.make_sample_design(old), (-width, width)).bound_mean(copies)

    def estimate_where_defined(self, records: Records) -> Estimate | None:
        """Return the estimate over the records for which the statistic is defined, or None if there are none."""
        chosen = [records[index] for index in self.select_positions(records)]
        return self.estimate(chosen) if chosen else None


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


def estimate_figures(estimators: Iterable[Estimator], records: Records) -> list[Figure]:
    """Return the figure of each statistic that is defined on these records."""
    estimates = {one.score.name: one.estimate_where_defined(records) for one in estimators}
    return list(make_figures(estimates, "", count_instances(records)))


def subtract_pairwise(before: Sequence[float], after: Sequence[float]) -> list[float]:
    """Return `after` minus `before`, element by element."""
    # Rounded, so that the last bits of a float do not turn a tie into a win.
    return [round(new - old, 12) for old, new in zip(before, after, strict=True)]


def find_estimator(estimators: Sequence[Estimator], name: str) -> Estimator | None:
    """Return the first estimator of this name, or else of a spelling such as "ppv" for "PPV", or None."""
    spellings = (name, name.lower().replace("-", "_"))
    return next((one for spelling in spellings for one in estimators if one.score.name == spelling), None)


def assume_observed_range(estimator: Estimator, records: Iterable[Record]) -> Estimator:
    """Return the estimator with limits. If its score declares none, they are its lowest and highest value here."""
    if get_limits(estimator.score):
        return estimator
    values = [value for record in records if (value := record.scores[estimator.score.name]) is not None]
    return replace(estimator, score=replace(estimator.score, scale=(min(values, default=0), max(values, default=0))))


def penalize_missing_response(score: Score, record: Record) -> Record:
    """Return the record with the worst value of a custom score if its response is missing or empty.

    A gate needs this, because a custom metric may find no fault with an empty text. The score must have limits.
    """
    if score.kind != CUSTOM or record.status == "ok":
        return record
    return replace(record, scores=record.scores | {score.name: get_worst(score)})


def loses_scenarios(estimator: Estimator, reference: Records, records: Records) -> bool:
    """Return whether a statistic is undefined on some instances of `records` for which `reference` has it.

    That happens to PPV in a benchmark where a model never answers yes. A mean over the others would hide it.
    """
    defined = estimator.select_positions(reference)
    return estimator.score.kind != CUSTOM and len(estimator.select_positions(reference, records)) < len(defined)
