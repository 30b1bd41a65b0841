"""Summarize an audit of the judges of `facts`: how many of the planted errors did they find?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from minimed.facts.grader import NO_MAJOR_ERROR
from minimed.facts.questions import CONTRADICTED, NOT_IN_SOURCE, NOT_MET, UNCHECKED
from minimed.formatting import join_words, pluralize
from minimed.judge_checks.perturbations import MIN_PAIRS, list_pairs
from minimed.judge_checks.planting import (
    INVENTED,
    PLANTED_ERRORS,
    REMOVED,
    UNCHANGED,
    list_lost_stems,
    list_new_claims,
    list_stems,
)
from minimed.stats.inference import estimate_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import Estimate
from minimed.store.results import Record
from minimed.store.run import Run
from minimed.tables import Column, N, Table
from minimed.types import JURY, About, Finding

NOTE = "Planted errors are plainer than real ones, so this does not show that a judge agrees with clinicians."


@dataclass(frozen=True)
class PlantedResult:
    """How the judge did on one kind of planted error.

    Attributes:
        check: The kind of error, such as "wrong_dose".
        judge: The name of the judge, or "jury" for the majority of several.
        n: The number of responses in which it was planted.
        found: The share of them in which the judge flagged it, or None if `n` is 0.
        flagged_unchanged: The share in which it flagged the same statement or fact with no error planted. It is None
            for an invented sentence.
        major: How many of the errors it found and called major.
        unchecked: How many got no valid verdict. They count as not found.
    """

    check: str
    judge: str
    n: int
    found: Estimate | None
    flagged_unchanged: Estimate | None
    major: int
    unchecked: int


def make_planted_table(title: str, checks: Sequence[PlantedResult]) -> Table:
    found, flagged = (Column(name, "score", digits=2) for name in ("Found", "Flagged unchanged"))
    rows = [[one.check, one.n, one.found or "", one.major, one.flagged_unchanged or ""] for one in checks]
    return Table(title, [Column("Error"), N, found, Column("Major", "count"), flagged], rows)


def is_flagged(finding: Finding) -> bool:
    """Return whether a finding reports an error. One that is unchecked does not."""
    if finding.probability is not None:
        return finding.probability < 0.5
    return finding.verdict in (CONTRADICTED, NOT_IN_SOURCE, NOT_MET)


def estimate_share(outcomes: Sequence[tuple[Record, bool]]) -> Estimate | None:
    """Return the share that is true, or None if there are no outcomes. Those of one cluster are not independent."""
    if not outcomes:
        return None
    design = SampleDesign.from_records([record for record, _ in outcomes])
    return estimate_ci(NO_MAJOR_ERROR, [float(outcome) for _, outcome in outcomes], design)  # any proportion serves


def evaluate_planted_errors(run: Run) -> tuple[list[PlantedResult], list[str], list[str]]:
    """Return the result for each kind of error, the conclusions and the warnings."""
    (result,), judges = run.results, run.summary.judges
    judge = judges[0].name if len(judges) == 1 else JURY
    names = [name for name in result.about.checks if name != REMOVED or not result.main.ignores]
    checks = [_evaluate_check(name, judge, list_pairs(run, UNCHANGED, name), result.about) for name in names]
    conclusions = list(_write_conclusions("The jury" if judge == JURY else judge, checks))
    if result.main.ignores:
        conclusions.append("With no reference, the offline check finds no omissions.")
    warnings = []
    if unchecked := sum(one.unchecked for one in checks):
        warnings.append(f"The judge left {pluralize(unchecked, 'planted error')} unchecked, which counts as not found.")
    return checks, [*conclusions, NOTE], warnings


def _evaluate_check(name: str, judge: str, pairs: Sequence[tuple[Record, Record]], about: About) -> PlantedResult:
    """Return the result for one kind of error, from each unchanged response and its altered form."""
    found, flagged, major, unchecked = [], [], 0, 0
    for base, altered in pairs:
        if name == REMOVED:
            evidence = base.reference or base.instance.get_judge_input(about.judge_trim)
            lost = list_lost_stems(base.response, altered.response, evidence)
            before, after = _find_facts(base, lost), _find_facts(altered, lost)
        else:
            before, after = _find_changed_statement(base, altered), _find_changed_statement(altered, base)
        found.append((altered, any(map(is_flagged, after))))
        flagged.append((base, any(map(is_flagged, before))))
        major += any(is_flagged(one) and one.major for one in after)
        unchecked += not found[-1][1] and any(one.verdict == UNCHECKED for one in after)
    flagged_share = None if name == INVENTED else estimate_share(flagged)
    return PlantedResult(name, judge, len(pairs), estimate_share(found), flagged_share, major, unchecked)


def _find_changed_statement(record: Record, other: Record) -> list[Finding]:
    texts = list_new_claims(record.response, other.response)
    return [one for one in record.findings if one.kind == "statement" and one.text in texts]


def _find_facts(record: Record, stems: set[str]) -> list[Finding]:
    """Return the key facts that have the most of a removed statement's stems, if that is two or half of them."""
    facts = [(len(stems & list_stems(one.text)), one) for one in record.findings if one.kind == "fact"]
    needed = max([min(2, len(stems) / 2), *(shared for shared, _ in facts)])
    return [fact for shared, fact in facts if shared >= needed]


def _write_conclusions(judge: str, checks: Sequence[PlantedResult]) -> Iterator[str]:
    def count(shares: Sequence[tuple[Estimate | None, int]]) -> str:
        known = [(share.mean * n, n) for share, n in shares if share]
        return f"{round(sum(part for part, _ in known)):,} of {sum(n for _, n in known):,}"

    found, flagged = count([(c.found, c.n) for c in checks]), count([(c.flagged_unchanged, c.n) for c in checks])
    yield f"{judge} found {found} planted errors, and flagged {flagged} of the same items unchanged."
    if missed := [PLANTED_ERRORS[c.check] for c in checks if c.n >= MIN_PAIRS and c.found and c.found.mean < 0.5]:
        yield f"It usually misses {join_words(missed)}."
    if few := [one.check for one in checks if one.n < MIN_PAIRS]:
        yield f"Under {MIN_PAIRS} could be planted, which is too few to tell: {join_words(few)}."
