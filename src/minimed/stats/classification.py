"""One class against the rest: how many are missed, and how many alarms are false.

An unparsed reply is a miss in sensitivity and in specificity, and is in the denominator of neither predictive value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from minimed.metrics.metric import declare_score
from minimed.stats.estimator import Estimator, Records
from minimed.stats.inference import EPSILON, RESAMPLES, compute_wilson_interval, estimate_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.results import Estimate, Record, Screening

BATCH = 500


class RatioEstimator(Estimator):
    """The mean of a few ratios of counts."""

    def count(self, records: Records) -> Any:
        """An array by instance, then ratio, then numerator and denominator."""
        raise NotImplementedError

    def select_positions(self, *runs: Records) -> Sequence[int]:
        return range(len(runs[0]))

    def make_design(self, records: Records) -> SampleDesign:
        return SampleDesign([""] * len(records), SampleDesign.from_records(records).clusters)

    def list_values(self, records: Records) -> list[float]:
        """Each instance's influence on the figure, by the delta method."""
        counts = self.count(records)
        above, below = counts[..., 0], counts[..., 1]
        ratios = above.sum(0) / below.sum(0)
        values: list[float] = (ratios + (above - ratios * below) / below.mean(0)).mean(1).tolist()
        return values

    def estimate(self, records: Records) -> Estimate | None:
        design = self.make_design(records)
        spread = design.estimate_mean(self.list_values(records))
        mean, size = min(1.0, max(0.0, round(spread.mean, 12))), design.effective_units
        if spread.standard_error > EPSILON:
            size = min(len(records), mean * (1 - mean) / spread.standard_error**2)
        return Estimate(mean, compute_wilson_interval(mean, size))

    def compute_step(self, records: Records) -> float:
        return float(1 / self.count(records)[..., 1].sum(1).mean())

    def run_test(self, a: Records, b: Records, changes: Sequence[float]) -> tuple[float, str]:
        """If the runs are equal, each cluster's answers could as well have come from the other run."""
        import numpy as np

        first, second = self.count(a), self.count(b)
        clusters = self.make_design(a).members[""].values()
        moves = np.array([(second[at] - first[at]).sum(0) for at in clusters])
        moves = moves[moves.any(axis=(1, 2))]

        def gap(swapped: Any) -> Any:
            moved = np.tensordot(swapped, moves, 1)
            return abs(_mean_ratio(second.sum(0) - moved) - _mean_ratio(first.sum(0) + moved))

        rng, observed, smaller = np.random.default_rng(0), gap(np.zeros(len(moves))), 0
        for start in range(0, RESAMPLES, BATCH):
            swapped = rng.integers(2, size=(min(BATCH, RESAMPLES - start), len(moves)))
            # A draw that leaves a ratio undefined is not smaller, which is the cautious reading.
            smaller += int((gap(swapped) < observed - EPSILON).sum())
        return 1 - smaller / (RESAMPLES + 1), "permutation"


def _mean_ratio(totals: Any) -> Any:
    import numpy as np

    with np.errstate(invalid="ignore"):
        return (totals[..., 0] / totals[..., 1]).mean(-1)


class _MacroF1(RatioEstimator):
    def count(self, records: Records) -> Any:
        import numpy as np

        classes = sorted({record.truth for record in records})
        is_it = np.array([[record.truth == name for name in classes] for record in records], float)
        said = np.array([[record.answer == name for name in classes] for record in records], float)
        return np.stack([2 * is_it * said, is_it + said], -1)

    def list_outcomes(self, records: Records) -> list[float]:
        return [float(record.answer == record.truth) for record in records]


MACRO_F1 = _MacroF1(declare_score("macro_f1"))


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
