"""Summarize an audit, which tests whether judges can tell good responses from bad ones.

In an audit, the judges grade responses of known quality that were made from the references. Each check pairs an altered
response, such as one with a tenfold dose, with the base response that it is compared against. The checks are defined in
minimed/judge_checks/perturbations.py.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from minimed.errors import InputError
from minimed.formatting import join_words, pluralize
from minimed.judge_checks.perturbations import AUDIT_CHECKS, AuditCheck
from minimed.render.html import format_notebook
from minimed.stats.inference import estimate_paired_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import Estimate
from minimed.store.results import FORMAT, JuryStats, ModelSummary, Record
from minimed.store.run import Run
from minimed.tables import Cell, Column, N, Table
from minimed.types import JURY, Score
from minimed.warnings import merge_warnings

MIN_PAIRS = 10  # a check with fewer pairs of graded responses is "unclear"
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
    self-praise, it passes unless it clearly gives a higher score.

    Attributes:
        format: The version of this result's JSON format.
        scenario: The name of the scenario whose references were used.
        instances: The number of instances from which responses were made.
        jury: The jury's signature, which names the judges and any settings that are not the default.
        rubric: The rubric's label, which has its source and a hash of its text.
        checks: The result of each check for each judge, and then for the jury as a whole.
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
    checks: list[AuditResult]
    conclusions: list[str]
    warnings: list[str]
    judges: list[ModelSummary] = field(repr=False)
    folder: str

    def of(self, judge: str) -> list[AuditResult]:
        """Return the result of each check for one judge, or for the whole jury if `judge` is "jury"."""
        return [finding for finding in self.checks if finding.judge == judge]

    @property
    def graders(self) -> list[str]:
        """The names of the judges, followed by "jury" if there are several."""
        names = [judge.name for judge in self.judges]
        return [*names, JURY] if len(names) > 1 else names

    def _repr_html_(self) -> str:
        return format_notebook(make_audit_tables(self), self.conclusions, self.warnings)


def make_audit_tables(audit: Audit) -> Iterator[Table]:
    """Yield a table of the checks for each judge, and for a jury of several."""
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
    """Return the outcome of each check, for each judge and for the jury, from a finished audit run."""
    (result,) = run.results
    if not result.jury:
        raise InputError(
            f"{run.folder}: is an audit of `facts`, which has no report. Repeat its command to see it at no cost."
        )
    records = {(record.metadata["variant"], record.metadata["instance"]): record for record in run.instances}
    names = [judge.name for judge in run.summary.judges]
    panels = {name: [name] for name in names} | {JURY: names}
    findings = {
        name: [_evaluate_check(AUDIT_CHECKS[check], name, panel, records, result.main) for check in result.about.checks]
        for name, panel in panels.items()
    }
    sentences = [_write_conclusion(name, findings[name]) for name in names]
    if len(names) > 1:
        sentences.append(_write_conclusion("The jury", findings[JURY]))
    return Audit(
        scenario=result.scenario,
        instances=len({instance for _, instance in records}),
        jury=result.jury.signature,
        rubric=result.jury.rubric,
        checks=[finding for panel_findings in findings.values() for finding in panel_findings],
        conclusions=[*sentences, AUDIT_NOTE],
        warnings=[
            *merge_warnings(("", warning) for warning in run.summary.notices),
            *_describe_invalid_verdicts(result.jury),
        ],
        judges=run.summary.judges,
        folder=str(run.folder),
    )


def _evaluate_check(
    check: AuditCheck, name: str, panel: Sequence[str], records: Mapping[tuple[str, str], Record], score: Score
) -> AuditResult:
    """Return the result of one check for the judges in `panel`, which is one judge or the whole jury, called `name`.

    `records` is keyed by the name of the response's variant, such as "wrong_dose", and its source instance.
    """
    usable, changes = [], []
    for (variant, instance), altered in records.items():
        if variant != check.name or not (base := records.get((check.base, instance))):
            continue
        # Use only the judges that graded both. Otherwise a harsh judge's missing grade would look like a difference.
        before, after = base.grades, altered.grades
        if gaps := [after[judge] - before[judge] for judge in panel if judge in before and judge in after]:
            usable.append(altered)
            changes.append(round(fmean(gaps), 12))  # floating-point error must not count as a change
    if not changes:
        return AuditResult(check.name, name, 0, None, None, "unclear")
    change, _ = estimate_paired_ci(score, SampleDesign.from_records(usable).estimate_mean(changes))
    verdict = _decide_verdict(check, len(changes), change.ci)
    return AuditResult(check.name, name, len(changes), change.mean, change.ci, verdict)


def _decide_verdict(check: AuditCheck, n: int, ci: tuple[float, float] | None) -> str:
    """Return "pass", "fail" or "unclear" for a check with `n` pairs and this interval of the change in score.

    If the alteration must lower the score, the whole interval must be below 0. Otherwise it must not be wholly above 0.
    """
    if n < MIN_PAIRS or not ci:
        return "unclear"
    is_sound = ci[1] < 0 if check.must_lower else ci[0] <= 0
    return "pass" if is_sound else "fail"


def _write_conclusion(name: str, findings: Sequence[AuditResult]) -> str:
    """Return the sentences that say how many checks a judge or the jury passed, and what it got wrong."""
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


def _describe_invalid_verdicts(jury: JuryStats) -> Iterator[str]:
    """Yield a warning for each judge that gave invalid verdicts, which the checks leave out."""
    for judge in jury.judges:
        if invalid := sum(judge.invalid.values()):
            yield f"{invalid:,} of {invalid + judge.valid:,} verdicts of {judge.name} are invalid, and in no pair."
