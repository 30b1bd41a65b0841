"""Read and write calibration.json, which keeps a run's calibration in its folder for the report.

A calibration compares the jury's grades with human ratings of a sample of the responses. The file holds no instance's
id and no rater's name.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from minimed.data.storage import write_atomically
from minimed.errors import InputError
from minimed.store.figures import Estimate
from minimed.store.folder import to_json
from minimed.store.migrations import reject_newer_format
from minimed.store.run import Run
from minimed.types import digest

FORMAT = 1
CALIBRATION_FILE = "calibration.json"


@dataclass(frozen=True)
class AxisAgreement:
    """How well the jury agrees with the human raters on one axis, over the responses that both graded.

    Attributes:
        axis: The name of the rubric's axis, such as "accuracy".
        n: The number of responses that both graded.
        jury: The jury's mean grade.
        humans: The raters' mean grade.
        bias: The jury's grade minus the raters', with its 95% interval.
        kappa: Quadratic-weighted kappa between the jury and a single rater, or None if it is undefined.
        human_kappa: The same between one rater and another, or None if it is undefined, as with a single rater.
    """

    axis: str
    n: int
    jury: float
    humans: float
    bias: Estimate
    kappa: float | None
    human_kappa: float | None


@dataclass(frozen=True)
class CalibrationResult:
    """One run's jury score on one scenario, corrected by human ratings.

    Attributes:
        scenario: The benchmark's name.
        run: The run's label. In calibration.json, it is the run's fingerprint instead.
        n: The number of instances in the run's result.
        rated: How many of them have a human rating.
        raters: The number of different raters.
        jury: The jury's score over all `n` instances.
        humans: The raters' score over the rated instances alone.
        corrected: An estimate, by PPI++, of the score that the raters would have given all `n` instances.
        weight: How much `corrected` relies on the jury's scores, from 0 (the ratings alone) to 1.
        axes: The agreement between the jury and the raters on each axis.
        warnings: Sentences that say why the correction may not hold.
    """

    scenario: str
    run: str
    n: int
    rated: int
    raters: int
    jury: Estimate
    humans: Estimate
    corrected: Estimate
    weight: float
    axes: list[AxisAgreement]
    warnings: list[str]


@dataclass(frozen=True)
class CorrectedDifference:
    """Run `b` minus run `a`, as the human raters would have scored the instances that both have.

    Attributes:
        scenario: The benchmark's name.
        a: The first run's label. In calibration.json, it is the run's fingerprint instead.
        b: The same for the second run.
        n: The number of instances that both runs have.
        difference: The corrected score of `b` minus that of `a`.
        ci: The interval of `difference`, or None if there is none. The intervals of all the pairs that were
            calibrated together on this scenario hold at once 95% of the time.
        jury: The same difference in the juries' uncorrected scores.
    """

    scenario: str
    a: str
    b: str
    n: int
    difference: float
    ci: tuple[float, float] | None
    jury: float


@dataclass(frozen=True, kw_only=True)
class StoredCalibration:
    """The content of calibration.json. Runs are named by fingerprint, since a folder may be moved or graded again."""

    format: int = FORMAT
    results: list[CalibrationResult] = field(default_factory=list)
    comparisons: list[CorrectedDifference] = field(default_factory=list)  # those in which this run is `b`


def make_blind_run_name(run: Run) -> str:
    """Return a name for a run that does not reveal its model to a rater.

    It is a hash of the prompts and responses, so it stays the same if other judges grade them.
    """
    return "run-" + digest([one.scenario, one.id, one.prompt, one.response] for one in run.instances)[:10]


def make_run_fingerprint(run: Run) -> str:
    """Return a hash of a run's responses, jury and grades. A calibration holds only while this stays the same."""
    juries = [
        [result.jury.signature, result.jury.rubric, result.about.cluster] for result in run.results if result.jury
    ]
    return digest([make_blind_run_name(run), juries, *(sorted(record.grades.items()) for record in run.instances)])[:16]


def read_calibration(run: Run) -> StoredCalibration:
    """Return a run's stored calibration. It is empty if there is none, or if the run has changed since."""
    path = run.folder / CALIBRATION_FILE
    if not path.is_file():
        return StoredCalibration()
    try:
        stored = TypeAdapter(StoredCalibration).validate_json(path.read_bytes())
    except ValueError:
        raise InputError(
            f"{path}: damaged, or written by a newer minimed. Run calibrate again, or delete it."
        ) from None
    reject_newer_format(path, stored.format, FORMAT)
    return stored if {result.run for result in stored.results} == {make_run_fingerprint(run)} else StoredCalibration()


def write_calibration(
    run: Run, results: Sequence[CalibrationResult], comparisons: Sequence[CorrectedDifference]
) -> None:
    """Write calibration.json in a run's folder, replacing any earlier one."""
    stored = StoredCalibration(results=[*results], comparisons=[*comparisons])
    write_atomically(run.folder / CALIBRATION_FILE, [to_json(stored, 2), "\n"])
