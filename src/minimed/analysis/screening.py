"""One class against the rest: how many are missed, and how many alarms are false.

An unparsed reply is a miss in sensitivity and in specificity, and is in the denominator of neither predictive value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from minimed.analysis.measure import Estimator, Records
from minimed.analysis.ratios import RatioEstimator
from minimed.analysis.sampling import SampleDesign
from minimed.analysis.statistics import estimate_ci
from minimed.metrics.metric import declare_score
from minimed.store.results import Estimate, Record, Screening

Test = Callable[[Record], bool]


def is_positive(record: Record) -> bool:
    return record.truth == record.positive


def _is_negative(record: Record) -> bool:
    return record.truth != record.positive


def _says_positive(record: Record) -> bool:
    return record.answer == record.positive


def _says_negative(record: Record) -> bool:
    return record.answer not in (None, record.positive)


def _rightness(records: Records) -> list[float]:
    return [float(_says_positive(record) if is_positive(record) else _says_negative(record)) for record in records]


def _scenarios_with(test: Test, records: Records) -> set[str]:
    return {record.scenario for record in records if test(record)}


@dataclass(frozen=True)
class _Recall(Estimator):
    among: Test

    def select_positions(self, *runs: Records) -> Sequence[int]:
        return [at for at, record in enumerate(runs[0]) if self.among(record)]

    def list_values(self, records: Records) -> list[float]:
        return _rightness(records)


class _Balanced(Estimator):
    def select_positions(self, *runs: Records) -> Sequence[int]:
        mixed = _scenarios_with(is_positive, runs[0]) & _scenarios_with(_is_negative, runs[0])
        return [at for at, record in enumerate(runs[0]) if record.scenario in mixed]

    def make_design(self, records: Records) -> SampleDesign:
        return SampleDesign(
            [f"{record.scenario} {is_positive(record)}" for record in records],
            SampleDesign.from_records(records).clusters,
        )

    def list_values(self, records: Records) -> list[float]:
        return _rightness(records)


@dataclass(frozen=True)
class _Predictive(RatioEstimator):
    among: Test

    def select_positions(self, *runs: Records) -> Sequence[int]:
        defined = set.intersection(*(_scenarios_with(self.among, records) for records in runs))
        return [at for at, record in enumerate(runs[0]) if record.scenario in defined]

    def count(self, records: Records) -> Any:
        import numpy as np

        scenarios = sorted({record.scenario for record in records})
        said = np.array([[self.among(r) and r.scenario == name for name in scenarios] for r in records], float)
        return np.stack([said * np.array(_rightness(records))[:, None], said], -1)

    def estimate(self, records: Records) -> Estimate | None:
        said = list(filter(self.among, records))
        return estimate_ci(self.score, _rightness(said), SampleDesign.from_records(said))

    def list_outcomes(self, records: Records) -> list[float]:
        return _rightness(records)


SCREENING_ESTIMATORS = (
    _Recall(declare_score("sensitivity", proportion=True), is_positive),
    _Recall(declare_score("specificity", proportion=True), _is_negative),
    _Predictive(declare_score("ppv", proportion=True), _says_positive),
    _Predictive(declare_score("npv", proportion=True), _says_negative),
    _Balanced(declare_score("balanced_accuracy", proportion=True)),
)


def summarize_screening(records: Records) -> Screening | None:
    """For several conditions, each figure is the mean of those that have it."""
    if not records[0].positive:
        return None
    return Screening(
        records[0].positive,
        **{estimator.score.name: estimator.estimate_defined(records) for estimator in SCREENING_ESTIMATORS},
    )
