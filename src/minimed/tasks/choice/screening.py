"""Estimate macro F1 and the screening statistics: sensitivity, specificity, predictive values and balanced accuracy.

A screening sets one class, the positive one, against all the others. A record's `truth` is its correct class, and its
`answer` is the predicted class. A response with no readable answer counts as wrong in sensitivity and in specificity.
It is in the denominator of neither predictive value (PPV and NPV). Under a threshold, `flagged` replaces `answer`.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from minimed.graders.grader import declare_score
from minimed.stats.bounds import BoundedSample, Interval
from minimed.stats.estimator import Estimator, RatioEstimator, Records
from minimed.stats.inference import ALPHA, EPSILON, compute_wilson_interval, estimate_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import Estimate
from minimed.store.results import Record

GRID_POINTS = 33  # along each rate, in the search for the largest change that the bounds allow

RecordPredicate = Callable[[Record], bool]


@dataclass(frozen=True)
class ClassMarks:
    """How the instances stand to the classes of a statistic. Each array has the shape (instances, classes)."""

    is_member: Any
    is_other: Any  # it belongs to another class. An instance of another scenario is neither.
    is_predicted: Any


class _ClassRatioEstimator(RatioEstimator):
    """Estimates a statistic that has one ratio for each class, made from its true and false positives."""

    def mark_classes(self, records: Records) -> ClassMarks:
        """Return the actual and predicted members of each class, which has one ratio."""
        raise NotImplementedError

    def make_fraction(self, hits: Any, false_alarms: Any, members: Any) -> tuple[Any, Any]:
        """Return a ratio's numerator and denominator from a class's true positives, false positives and size."""
        raise NotImplementedError

    def count(self, records: Records) -> Any:
        import numpy as np

        marks = self.mark_classes(records)
        hits, false_alarms = marks.is_member & marks.is_predicted, marks.is_other & marks.is_predicted
        counts = (one.astype(float) for one in (hits, false_alarms, marks.is_member))
        return np.stack(self.make_fraction(*counts), -1)

    def select_positions(self, *runs: Records) -> Sequence[int]:
        return range(len(runs[0]))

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

    def bound_change(self, old: Records, new: Records, copies: float = 1) -> Interval:
        """Bound the change in each class's ratio, by way of the two rates on which that ratio depends.

        These are the hit rate among the class's members and the false-alarm rate among the other instances. Each is a
        plain mean. A ratio's bound is its largest change over all the rates that `_list_plausible_rates` allows. That
        takes six one-sided bounds for each class, which share the error rate equally (Bonferroni's correction).
        """
        import numpy as np

        before, after = self.mark_classes(old), self.mark_classes(new)
        clusters, n_classes = self.make_sample_design(old).clusters, before.is_member.shape[1]
        tail, bounds = ALPHA / 2 / (6 * n_classes), []
        for index in range(n_classes):
            members, others = (np.flatnonzero(marks[:, index]) for marks in (before.is_member, before.is_other))
            if not (len(members) and len(others)):  # one of the rates is unknown, so any change is possible
                bounds.append((-1.0, 1.0))
                continue
            predicted = np.stack([before.is_predicted[:, index], after.is_predicted[:, index]]).astype(float)
            hit_rates, false_alarm_rates = (
                _list_plausible_rates(predicted[:, rows], [clusters[row] for row in rows.tolist()], copies, tail)
                for rows in (members, others)
            )
            numerators, denominators = self.make_fraction(
                len(members) * hit_rates[:, :, None], len(others) * false_alarm_rates[:, None, :], len(members)
            )
            old_ratios, new_ratios = numerators / np.maximum(denominators, EPSILON)
            changes = new_ratios - old_ratios
            bounds.append((changes.min(), changes.max()))
        low, high = np.mean(bounds, axis=0).tolist()
        return low, high


def _list_plausible_rates(predicted: Any, clusters: Sequence[Hashable], copies: float, tail: float) -> Any:
    """Return a grid of the rates at which the old and the new run may truly predict a class. It has two rows.

    `predicted` has a row of 0s and 1s for each run. The old rate and its change are each bounded. The grid covers the
    old rate's range, and pairs each of its points with the lowest and the highest change.
    """
    import numpy as np

    old, new = predicted
    design = SampleDesign([""] * len(clusters), clusters)
    low, high = BoundedSample.from_design(old.tolist(), design, (0, 1)).bound_mean(copies, tail)
    old_rates = np.linspace(low, high, GRID_POINTS)
    changes = BoundedSample.from_design((new - old).tolist(), design, (-1, 1)).bound_mean(copies, tail)
    return np.hstack([[old_rates, np.clip(old_rates + change, 0, 1)] for change in changes])


class _MacroF1Estimator(_ClassRatioEstimator):
    """Estimates the mean F1 over the classes that occur as a correct class.

    For each class, F1 = 2 * true positives / (actual members + predicted members).
    """

    def mark_classes(self, records: Records) -> ClassMarks:
        import numpy as np

        classes = sorted({record.truth for record in records})
        is_member = np.array([[record.truth == name for name in classes] for record in records])
        return ClassMarks(is_member, ~is_member, np.array([[r.answer == name for name in classes] for r in records]))

    def make_fraction(self, hits: Any, false_alarms: Any, members: Any) -> tuple[Any, Any]:
        return 2 * hits, members + hits + false_alarms

    def list_outcomes(self, records: Records) -> list[float]:
        return [float(record.answer == record.truth) for record in records]


MACRO_F1 = _MacroF1Estimator(declare_score("macro_f1"))


def is_positive(record: Record) -> bool:
    """Return whether the instance's correct class is the one that the screening looks for."""
    return record.truth == record.positive


def _is_negative(record: Record) -> bool:
    return record.truth != record.positive


def predicts_positive(record: Record) -> bool:
    return record.flagged == "yes" if record.flagged else record.answer == record.positive


def predicts_negative(record: Record) -> bool:
    return record.flagged == "no" if record.flagged else record.answer not in (None, record.positive)


def _list_correctness(records: Records) -> list[float]:
    """Return 1 for each record that is correctly predicted as positive or as negative, and 0 for the others."""
    if records and not records[0].positive:  # each label is a class of its own
        return [float(record.answer == record.truth) for record in records]
    return [float(predicts_positive(one) if is_positive(one) else predicts_negative(one)) for one in records]


@dataclass(frozen=True)
class _RecallEstimator(Estimator):
    """Estimates sensitivity or specificity: the proportion correct among the actual positives or negatives."""

    is_counted: RecordPredicate  # whether a record is in the denominator

    def select_positions(self, *runs: Records) -> Sequence[int]:
        return [index for index, record in enumerate(runs[0]) if self.is_counted(record)]

    def list_values(self, records: Records) -> list[float]:
        return _list_correctness(records)


def _get_stratum(record: Record) -> tuple[str, str]:
    return record.scenario, str(is_positive(record)) if record.positive else record.truth


class _BalancedAccuracyEstimator(Estimator):
    """Estimates (sensitivity + specificity) / 2, over the scenarios that have both positives and negatives.

    Without a positive class, it is the mean of each label's accuracy. A scenario's classes are separate strata, which
    gives them equal weight.
    """

    def select_positions(self, *runs: Records) -> Sequence[int]:
        classes = Counter(scenario for scenario, _ in set(map(_get_stratum, runs[0])))
        return [index for index, record in enumerate(runs[0]) if classes[record.scenario] > 1]

    def make_sample_design(self, records: Records) -> SampleDesign:
        strata = [" ".join(_get_stratum(record)) for record in records]
        return SampleDesign(strata, SampleDesign.from_records(records).clusters)

    def list_values(self, records: Records) -> list[float]:
        return _list_correctness(records)


@dataclass(frozen=True)
class _PredictiveValueEstimator(_ClassRatioEstimator):
    """Estimates PPV or NPV: the proportion correct among the predicted positives or negatives.

    There is one ratio for each scenario. Two runs predict different instances as positive, so comparing them needs the
    ratio form. One run's interval is that of a plain proportion.
    """

    is_counted: RecordPredicate  # whether a record is in the denominator
    is_member: RecordPredicate  # whether a record that is counted is also correct

    def select_positions(self, *runs: Records) -> Sequence[int]:
        defined = set.intersection(*({one.scenario for one in records if self.is_counted(one)} for records in runs))
        return [index for index, record in enumerate(runs[0]) if record.scenario in defined]

    def mark_classes(self, records: Records) -> ClassMarks:
        import numpy as np

        scenarios = sorted({record.scenario for record in records})
        in_scenario = np.array([[record.scenario == name for name in scenarios] for record in records])
        is_member = np.array([[self.is_member(record)] for record in records])
        is_predicted = np.array([[self.is_counted(record)] for record in records])
        return ClassMarks(in_scenario & is_member, in_scenario & ~is_member, in_scenario & is_predicted)

    def make_fraction(self, hits: Any, false_alarms: Any, members: Any) -> tuple[Any, Any]:
        return hits, hits + false_alarms

    def estimate(self, records: Records) -> Estimate | None:
        predicted = list(filter(self.is_counted, records))
        return estimate_ci(self.score, _list_correctness(predicted), SampleDesign.from_records(predicted))

    def list_outcomes(self, records: Records) -> list[float]:
        return _list_correctness(records)


METHOD = "balanced_accuracy gives each class the same weight, however rare it is."
BALANCED_ACCURACY = _BalancedAccuracyEstimator(
    declare_score("balanced_accuracy", proportion=True, method=METHOD, is_aggregate=True)
)
SCREENING_ESTIMATORS = (
    _RecallEstimator(declare_score("sensitivity", proportion=True), is_positive),
    _RecallEstimator(declare_score("specificity", proportion=True), _is_negative),
    _PredictiveValueEstimator(declare_score("ppv", proportion=True), predicts_positive, is_positive),
    _PredictiveValueEstimator(declare_score("npv", proportion=True), predicts_negative, _is_negative),
    BALANCED_ACCURACY,
)
