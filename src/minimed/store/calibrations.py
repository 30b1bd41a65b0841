"""What human ratings showed of a run's jury, kept in its folder for the report. It holds no id and no rater's name."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from minimed.errors import InputError
from minimed.files.storage import write_atomically
from minimed.store.folder import to_json
from minimed.store.migrations import reject_newer_format
from minimed.store.results import Estimate
from minimed.store.run import Run
from minimed.types import digest

FORMAT = 1
CALIBRATION_FILE = "calibration.json"


@dataclass(frozen=True)
class AxisAgreement:
    """On the rated replies that the jury graded."""

    axis: str
    n: int
    jury: float
    humans: float
    bias: Estimate  # the jury minus the humans
    kappa: float | None  # of the jury with one rater
    human_kappa: float | None  # of one rater with another


@dataclass(frozen=True)
class CalibrationResult:
    scenario: str
    run: str
    n: int
    rated: int
    raters: int
    jury: Estimate  # over all n
    humans: Estimate  # over the rated ones
    corrected: Estimate  # what the humans would have given all n
    weight: float  # of the jury in that, from 0 to 1
    axes: list[AxisAgreement]
    warnings: list[str]


@dataclass(frozen=True)
class CorrectedDifference:
    """`b` minus `a`, as the humans would have scored the instances that both have."""

    scenario: str
    a: str
    b: str
    n: int
    difference: float
    ci: tuple[float, float] | None
    jury: float  # the same difference by the juries


@dataclass(frozen=True, kw_only=True)
class StoredCalibration:
    """Each run is named by its fingerprint, since a folder may move, or be graded again."""

    format: int = FORMAT
    results: list[CalibrationResult] = field(default_factory=list)
    comparisons: list[CorrectedDifference] = field(default_factory=list)


def make_run_token(run: Run) -> str:
    """Stands for a run's replies, whoever judged them, and tells a rater nothing."""
    return (
        "run-" + digest([record.scenario, record.id, record.prompt, record.response] for record in run.instances)[:10]
    )


def make_run_fingerprint(run: Run) -> str:
    """Stands for the replies and their verdicts."""
    juries = [
        [result.jury.signature, result.jury.rubric, result.about.cluster] for result in run.results if result.jury
    ]
    return digest([make_run_token(run), juries, *(sorted(record.grades.items()) for record in run.instances)])[:16]


def read_calibration(run: Run) -> StoredCalibration:
    """Empty if there is none, or if the run has changed since."""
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
    write_atomically(
        run.folder / CALIBRATION_FILE,
        [to_json(StoredCalibration(results=[*results], comparisons=[*comparisons]), 2), "\n"],
    )
