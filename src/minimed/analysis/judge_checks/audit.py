"""Whether judges tell replies of known quality apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from minimed.formatting import format_html_table, format_interval, format_signed, join_words, pluralize
from minimed.judges.perturbations import AUDIT_CHECKS, AuditCheck
from minimed.stats.inference import estimate_paired_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.results import FORMAT, JuryStats, ModelSummary, Record
from minimed.store.run import Run
from minimed.types import JURY, Score
from minimed.warnings import merge_warnings

MIN_PAIRS = 10
AUDIT_NOTE = "Passing is a floor and no proof: it does not show that a judge agrees with clinicians."


@dataclass(frozen=True)
class AuditResult:
    """The altered reply's score minus its base's."""

    check: str
    judge: str
    n: int
    difference: float | None
    ci: tuple[float, float] | None
    verdict: str  # "pass", "fail" or "unclear"


@dataclass(frozen=True, kw_only=True)
class Audit:
    format: int = FORMAT
    scenario: str
    instances: int
    jury: str  # its signature
    rubric: str
    checks: list[AuditResult]
    conclusions: list[str]
    warnings: list[str]
    judges: list[ModelSummary] = field(repr=False)
    folder: str

    def of(self, judge: str) -> list[AuditResult]:
        return [finding for finding in self.checks if finding.judge == judge]

    @property
    def graders(self) -> list[str]:
        """The judges and, if they are several, their jury."""
        names = [judge.name for judge in self.judges]
        return [*names, JURY] if len(names) > 1 else names

    def _repr_html_(self) -> str:
        rows = [
            [f.judge, f.check, f.n, format_signed(f.difference), format_interval(f.ci, "+"), f.verdict]
            for f in self.checks
        ]
        sentences = [*self.conclusions, *(f"Warning: {text}" for text in self.warnings)]
        return format_html_table(["judge", "check", "n", "difference", "95% interval", "verdict"], rows, sentences)


def summarize_audit(run: Run) -> Audit:
    (result,) = run.results
    assert result.jury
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
    usable, changes = [], []
    for (variant, instance), altered in records.items():
        if variant != check.name or not (base := records.get((check.base, instance))):
            continue
        # Only the judges who graded both, or a harsh one's invalid verdict would pass for a difference.
        before, after = base.grades, altered.grades
        if gaps := [after[judge] - before[judge] for judge in panel if judge in before and judge in after]:
            usable.append(altered)
            changes.append(round(fmean(gaps), 12))
    if not changes:
        return AuditResult(check.name, name, 0, None, None, "unclear")
    change, _ = estimate_paired_ci(score, changes, SampleDesign.from_records(usable))
    verdict = _decide_verdict(check, len(changes), change.ci)
    return AuditResult(check.name, name, len(changes), change.mean, change.ci, verdict)


def _decide_verdict(check: AuditCheck, n: int, ci: tuple[float, float] | None) -> str:
    if n < MIN_PAIRS or not ci:
        return "unclear"
    is_sound = ci[1] < 0 if check.must_lower else ci[0] <= 0
    return "pass" if is_sound else "fail"


def _write_conclusion(name: str, findings: Sequence[AuditResult]) -> str:
    failed = [AUDIT_CHECKS[finding.check] for finding in findings if finding.verdict == "fail"]
    unclear = [finding.check for finding in findings if finding.verdict == "unclear"]
    if len(unclear) == len(findings):
        return f"{name} has under {MIN_PAIRS} usable pairs in every check, so nothing can be said."
    problems = []
    if missed := [check.reply for check in failed if check.must_lower]:
        problems.append(f"does not clearly mark down {join_words(missed, 'or')}")
    if rewarded := [check.reply for check in failed if not check.must_lower]:
        problems.append(f"rewards {join_words(rewarded)}")
    text = f"{name} passes {len(findings) - len(unclear)} of {pluralize(len(findings), 'check')}."
    if failed:
        text = f"{name} fails {len(failed)} of {pluralize(len(findings), 'check')}: it {', and it '.join(problems)}."
    return f"{text} Too few pairs to tell: {join_words(unclear)}." if unclear else text


def _describe_invalid_verdicts(jury: JuryStats) -> Iterator[str]:
    for judge in jury.judges:
        if invalid := sum(judge.invalid.values()):
            yield f"{invalid:,} of {invalid + judge.valid:,} verdicts of {judge.name} are invalid, and in no pair."
