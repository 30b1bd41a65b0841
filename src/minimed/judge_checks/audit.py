"""Summarize an audit, which tests whether judges can tell good responses from bad ones.

A jury's checks are defined in perturbations.py, and those of the judges of `facts` in planting.py.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from minimed.formatting import join_words, pluralize
from minimed.judge_checks.fact_audit import PlantedResult, evaluate_planted_errors, make_planted_table
from minimed.judge_checks.perturbations import AUDIT_CHECKS, MIN_PAIRS, AuditCheck, list_pairs
from minimed.render.html import format_notebook
from minimed.stats.inference import estimate_paired_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import Estimate
from minimed.store.results import FORMAT, JuryStats, ModelSummary
from minimed.store.run import Run
from minimed.tables import Cell, Column, N, Table
from minimed.types import JURY
from minimed.warnings import merge_warnings

AUDIT_NOTE = "Passing is a floor and no proof: it does not show that a judge agrees with clinicians."


@dataclass(frozen=True)
class AuditResult:
    """How one judge, or the jury, did on one check. A check compares altered responses with unaltered ones.

    Attributes:
        check: The name of the check, such as "wrong_dose".
        judge: The name of the judge, or "jury" for the mean of all the judges.
        n: The number of pairs of an altered and an unaltered response in which a judge graded both.
        difference: The mean of the altered response's score minus the unaltered one's, or None if there is no pair.
        ci: The 95% interval of the difference, or None if there is no pair.
        verdict: "pass" or "fail", or "unclear" if there are fewer than 10 pairs.
    """

    check: str
    judge: str
    n: int
    difference: float | None
    ci: tuple[float, float] | None
    verdict: str


@dataclass(frozen=True, kw_only=True)
class Audit:
    """The result of testing judges on responses of known quality, which were made from a scenario's references.

    A judge passes a check if it clearly marks down a damaged response, such as one with a tenfold dose. For padding and
    self-praise, it passes unless it clearly gives a higher score. An audit of `facts` counts planted errors instead.

    Attributes:
        format: The version of this result's JSON format.
        scenario: The name of the scenario whose references were used.
        instances: The number of instances from which responses were made.
        jury: The jury's signature, which names the judges and any settings that are not the default.
            It is "" for `facts`.
        rubric: The rubric's label, which has its source and a hash of its text. It is "" for `facts`.
        checks: The result of each check for each judge, and then for the jury as a whole. For `facts`, it is a
            `PlantedResult` for each kind of error.
        conclusions: A summary for each judge and for a jury of several, and then a note on what passing means.
        warnings: Sentences on problems with the judges, such as invalid verdicts.
        judges: Each judge's settings, token usage and cost.
        folder: The path of the folder in which the audit's run is stored.
    """

    format: int = FORMAT
    scenario: str
    instances: int
    jury: str
    rubric: str
    checks: list[AuditResult] | list[PlantedResult]
    conclusions: list[str]
    warnings: list[str]
    judges: list[ModelSummary] = field(repr=False)
    folder: str

    def of(self, judge: str) -> list[AuditResult]:
        """Return the result of each check for one judge of a jury, or for the whole jury if `judge` is "jury"."""
        return [one for one in self.checks if isinstance(one, AuditResult) and one.judge == judge]

    @property
    def graders(self) -> list[str]:
        """The names of the judges, followed by "jury" if there are several."""
        names = [judge.name for judge in self.judges]
        return [*names, JURY] if len(names) > 1 else names

    def _repr_html_(self) -> str:
        return format_notebook(make_audit_tables(self), self.conclusions, self.warnings)


def make_audit_tables(audit: Audit) -> Iterator[Table]:
    """Yield a table of the checks for each judge, and for a jury of several. An audit of `facts` has one table."""
    if planted := [one for one in audit.checks if isinstance(one, PlantedResult)]:
        responses = pluralize(audit.instances, "response")
        yield make_planted_table(f"{audit.scenario}: errors planted in {responses}, with 95% intervals", planted)
        return
    difference = Column("Difference", "difference", interval="apart")
    columns = [Column("Check"), Column("Should get"), N, difference, Column("Verdict")]
    for judge in audit.graders:
        rows = [
            [
                Cell(one.check, AUDIT_CHECKS[one.check].description),
                "less" if AUDIT_CHECKS[one.check].must_lower else "no more",
                one.n,
                "" if one.difference is None else Estimate(one.difference, one.ci),
                Cell(one.verdict, style=one.verdict),
            ]
            for one in audit.of(judge)
        ]
        yield Table(judge, columns, rows)


def summarize_audit(run: Run) -> Audit:
    """Return the outcome of a finished audit run, of a jury or of the judges of `facts`."""
    (result,) = run.results
    checks, conclusions, warnings = _evaluate_jury(run, result.jury) if result.jury else evaluate_planted_errors(run)
    return Audit(
        scenario=result.scenario,
        instances=len({record.metadata["instance"] for record in run.instances}),
        jury=result.jury.signature if result.jury else "",
        rubric=result.jury.rubric if result.jury else "",
        checks=checks,
        conclusions=conclusions,
        warnings=[*merge_warnings(("", warning) for warning in run.summary.notices), *warnings],
        judges=run.summary.judges,
        folder=str(run.folder),
    )


def _evaluate_jury(run: Run, jury: JuryStats) -> tuple[list[AuditResult], list[str], list[str]]:
    """Return the result of each check for each judge and for the jury, the conclusions and the warnings."""
    names = [judge.name for judge in run.summary.judges]
    checks, conclusions = [], []
    for name, panel in ({name: [name] for name in names} | {JURY: names}).items():
        results = [_evaluate_check(run, AUDIT_CHECKS[check], name, panel) for check in run.results[0].about.checks]
        checks += results
        if name != JURY or len(names) > 1:
            conclusions.append(_write_conclusion("The jury" if name == JURY else name, results))
    warnings = [
        f"{invalid:,} of {invalid + judge.valid:,} verdicts of {judge.name} are invalid, and in no pair."
        for judge in jury.judges
        if (invalid := sum(judge.invalid.values()))
    ]
    return checks, [*conclusions, AUDIT_NOTE], warnings


def _evaluate_check(run: Run, check: AuditCheck, name: str, panel: Sequence[str]) -> AuditResult:
    """Return the result of one check for the judges in `panel`, which is one judge or the whole jury, called `name`."""
    usable, changes = [], []
    for base, altered in list_pairs(run, check.base, check.name):
        # Use only the judges that graded both. Otherwise a harsh judge's missing grade would look like a difference.
        before, after = base.grades, altered.grades
        if gaps := [after[judge] - before[judge] for judge in panel if judge in before and judge in after]:
            usable.append(altered)
            changes.append(round(fmean(gaps), 12))  # floating-point error must not count as a change
    if not changes:
        return AuditResult(check.name, name, 0, None, None, "unclear")
    change, _ = estimate_paired_ci(run.results[0].main, SampleDesign.from_records(usable).estimate_mean(changes))
    verdict = "unclear"
    if len(changes) >= MIN_PAIRS and change.ci:
        is_sound = change.ci[1] < 0 if check.must_lower else change.ci[0] <= 0
        verdict = "pass" if is_sound else "fail"
    return AuditResult(check.name, name, len(changes), change.mean, change.ci, verdict)


def _write_conclusion(name: str, findings: Sequence[AuditResult]) -> str:
    failed = [AUDIT_CHECKS[finding.check] for finding in findings if finding.verdict == "fail"]
    unclear = [finding.check for finding in findings if finding.verdict == "unclear"]
    if len(unclear) == len(findings):
        return f"{name} has under {MIN_PAIRS} usable pairs in every check, so nothing can be said."
    problems = []
    if missed := [check.description for check in failed if check.must_lower]:
        problems.append(f"does not clearly mark down {join_words(missed, 'or')}")
    if rewarded := [check.description for check in failed if not check.must_lower]:
        problems.append(f"rewards {join_words(rewarded)}")
    text = f"{name} passes {len(findings) - len(unclear)} of {pluralize(len(findings), 'check')}."
    if failed:
        text = f"{name} fails {len(failed)} of {pluralize(len(findings), 'check')}: it {', and it '.join(problems)}."
    return f"{text} Too few pairs to tell: {join_words(unclear)}." if unclear else text
