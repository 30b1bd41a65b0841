"""Estimate macro F1 and the screening statistics: sensitivity, specificity, predictive values and balanced accuracy.

A screening sets one class, the positive one, against all the others. A record's `truth` is its correct class, and its
`answer` is the predicted class. A response with no readable answer counts as wrong in sensitivity and in specificity.
It is in the denominator of neither predictive value (PPV and NPV).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from minimed.metrics.metric import declare_score
from minimed.stats.estimator import Estimator, Records
from minimed.stats.inference import EPSILON, RESAMPLES, compute_wilson_interval, estimate_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.results import Estimate, Record, Screening

RESAMPLES_PER_BATCH = 500


class RatioEstimator(Estimator):
    """Estimates a statistic that is the mean of several ratios of counts, such as one F1 score for each class.

    In the formulas here, instance i adds y_ik to the numerator of ratio k, and x_ik to its denominator. The ratio is
    R_k = sum_i(y_ik) / sum_i(x_ik), and the statistic is the mean of the R_k.
    """

    def count(self, records: Records) -> Any:
        """Return an array of shape (instances, ratios, 2), whose last axis holds numerator y and denominator x."""
        raise NotImplementedError

    def select_positions(self, *runs: Records) -> Sequence[int]:
        return range(len(runs[0]))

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

    def estimate(self, records: Records) -> Estimate | None:
        """Return the statistic p, with Wilson's interval for an effective sample size.

        That size is min(number of instances, p * (1 - p) / standard_error^2). If the standard error is 0, it is the
        effective number of clusters.
        """
        design = self.make_sample_design(records)
        sample_mean = design.estimate_mean(self.list_values(records))
        mean, size = min(1.0, max(0.0, round(sample_mean.mean, 12))), design.effective_clusters
        if sample_mean.standard_error > EPSILON:
            size = min(len(records), mean * (1 - mean) / sample_mean.standard_error**2)
        return Estimate(mean, compute_wilson_interval(mean, size))

    def compute_plausible_change(self, records: Records) -> float:
        """Return about how much an instance's value changes when a numerator gains 1: 1 / mean_i(sum_k(x_ik))."""
        return float(1 / self.count(records)[..., 1].sum(1).mean())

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


class _MacroF1Estimator(RatioEstimator):
    """Estimates the mean F1 over the classes that occur as a correct class.

    For each class, F1 = 2 * true positives / (actual members + predicted members).
    """

    def count(self, records: Records) -> Any:
        import numpy as np

        classes = sorted({record.truth for record in records})
        is_actual = np.array([[record.truth == name for name in classes] for record in records], float)
        is_predicted = np.array([[record.answer == name for name in classes] for record in records], float)
        return np.stack([2 * is_actual * is_predicted, is_actual + is_predicted], -1)

    def list_outcomes(self, records: Records) -> list[float]:
        return [float(record.answer == record.truth) for record in records]


MACRO_F1 = _MacroF1Estimator(declare_score("macro_f1"))


RecordPredicate = Callable[[Record], bool]


def is_positive(record: Record) -> bool:
    """Return whether the instance's correct class is the one that the screening looks for."""
    return record.truth == record.positive


def _is_negative(record: Record) -> bool:
    return record.truth != record.positive


def _predicts_positive(record: Record) -> bool:
    return record.answer == record.positive


def _predicts_negative(record: Record) -> bool:
    return record.answer not in (None, record.positive)


def _list_correctness(records: Records) -> list[float]:
    """Return 1 for each record that is correctly predicted as positive or as negative, and 0 for the others."""
    return [
        float(_predicts_positive(record) if is_positive(record) else _predicts_negative(record)) for record in records
    ]


def _find_scenarios_with(predicate: RecordPredicate, records: Records) -> set[str]:
    return {record.scenario for record in records if predicate(record)}


@dataclass(frozen=True)
class _RecallEstimator(Estimator):
    """Estimates sensitivity or specificity: the proportion correct among the actual positives or negatives."""

    is_counted: RecordPredicate  # whether a record is in the denominator

    def select_positions(self, *runs: Records) -> Sequence[int]:
        return [index for index, record in enumerate(runs[0]) if self.is_counted(record)]

    def list_values(self, records: Records) -> list[float]:
        return _list_correctness(records)


class _BalancedAccuracyEstimator(Estimator):
    """Estimates (sensitivity + specificity) / 2, over the scenarios that have both positives and negatives.

    A scenario's positives and its negatives are separate strata, which gives them equal weight.
    """

    def select_positions(self, *runs: Records) -> Sequence[int]:
        mixed = _find_scenarios_with(is_positive, runs[0]) & _find_scenarios_with(_is_negative, runs[0])
        return [index for index, record in enumerate(runs[0]) if record.scenario in mixed]

    def make_sample_design(self, records: Records) -> SampleDesign:
        return SampleDesign(
            [f"{record.scenario} {is_positive(record)}" for record in records],
            SampleDesign.from_records(records).clusters,
        )

    def list_values(self, records: Records) -> list[float]:
        return _list_correctness(records)


@dataclass(frozen=True)
class _PredictiveValueEstimator(RatioEstimator):
    """Estimates PPV or NPV: the proportion correct among the predicted positives or negatives.

    There is one ratio for each scenario. Two runs predict different instances as positive, so comparing them needs the
    ratio form. One run's interval is that of a plain proportion.
    """

    is_counted: RecordPredicate  # whether a record is in the denominator

    def select_positions(self, *runs: Records) -> Sequence[int]:
        defined = set.intersection(*(_find_scenarios_with(self.is_counted, records) for records in runs))
        return [index for index, record in enumerate(runs[0]) if record.scenario in defined]

    def count(self, records: Records) -> Any:
        import numpy as np

        scenarios = sorted({record.scenario for record in records})
        is_predicted = np.array(
            [[self.is_counted(r) and r.scenario == name for name in scenarios] for r in records], float
        )
        return np.stack([is_predicted * np.array(_list_correctness(records))[:, None], is_predicted], -1)

    def estimate(self, records: Records) -> Estimate | None:
        predicted = list(filter(self.is_counted, records))
        return estimate_ci(self.score, _list_correctness(predicted), SampleDesign.from_records(predicted))

    def list_outcomes(self, records: Records) -> list[float]:
        return _list_correctness(records)


SCREENING_ESTIMATORS = (
    _RecallEstimator(declare_score("sensitivity", proportion=True), is_positive),
    _RecallEstimator(declare_score("specificity", proportion=True), _is_negative),
    _PredictiveValueEstimator(declare_score("ppv", proportion=True), _predicts_positive),
    _PredictiveValueEstimator(declare_score("npv", proportion=True), _predicts_negative),
    _BalancedAccuracyEstimator(declare_score("balanced_accuracy", proportion=True)),
)


def summarize_screening(records: Records) -> Screening | None:
    """Return the screening statistics, or None if the task has no positive class.

    For several scenarios, such as CLEAR's conditions, each statistic is the mean over those where it is defined.
    """
    if not records[0].positive:
        return None
    return Screening(
        records[0].positive,
        **{estimator.score.name: estimator.estimate_where_defined(records) for estimator in SCREENING_ESTIMATORS},
    )
