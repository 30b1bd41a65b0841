"""What human ratings showed of a run's jury, kept in its folder for the report. It holds no id and no rater's name."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from minimed.errors import InputError
from minimed.files.storage import write_whole
from minimed.store.folder import to_json
from minimed.store.results import Estimate
from minimed.store.run import Run
from minimed.types import digest

FORMAT = 1
CALIBRATION = "calibration.json"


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
class Calibrated:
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
class Kept:
    """Each run is named by its fingerprint, since a folder may move, or be graded again."""

    format: int = FORMAT
    results: list[Calibrated] = field(default_factory=list)
    comparisons: list[CorrectedDifference] = field(default_factory=list)


def token_of(run: Run) -> str:
    """Stands for a run's replies, whoever judged them, and tells a rater nothing."""
    return (
        "run-" + digest([record.scenario, record.id, record.prompt, record.response] for record in run.instances)[:10]
    )


def fingerprint_of(run: Run) -> str:
    """Stands for the replies and their verdicts."""
    juries = [
        [result.jury.signature, result.jury.rubric, result.about.cluster] for result in run.results if result.jury
    ]
    return digest([token_of(run), juries, *(sorted(record.grades.items()) for record in run.instances)])[:16]


def read_calibration(run: Run) -> Kept:
    """Empty if there is none, or if the run has changed since."""
    path = run.folder / CALIBRATION
    if not path.is_file():
        return Kept()
    try:
        kept = TypeAdapter(Kept).validate_json(path.read_bytes())
    except ValueError:
        raise InputError(
            f"{path}: damaged, or written by a newer minimed. Run calibrate again, or delete it."
        ) from None
    if kept.format > FORMAT:
        raise InputError(f"{path}: written by a newer minimed. Upgrade to open it.")
    return kept if {result.run for result in kept.results} == {fingerprint_of(run)} else Kept()


def write_calibration(run: Run, results: Sequence[Calibrated], comparisons: Sequence[CorrectedDifference]) -> None:
    write_whole(run.folder / CALIBRATION, [to_json(Kept(results=[*results], comparisons=[*comparisons]), 2), "\n"])
