"""Leave out of a comparison what would favour a run for the wrong reason: a leaked reference, or a judge's failure."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from minimed.graders.exact_match import EXACT_MATCH
from minimed.results.compare.checks import PairedRecords
from minimed.store.results import Record, Result
from minimed.types import JURY, Score

# What was left out, and why. {} stands for a number of instances, such as "3 instances".
LEAKED = "{} whose prompt holds the reference"
UNGRADED = "{} that no judge graded in every run"
PARTLY_GRADED = "a judge's grades on {}, where it failed in some run"


def narrow_rows(
    rows: Sequence[PairedRecords], results: Sequence[Result], score: Score
) -> tuple[list[PairedRecords], dict[str, list[PairedRecords]]]:
    """Return one scenario's rows that compare the runs fairly, and the rows for each reason to omit one.

    `results` has that scenario's result in each run. HELM's protocol leaves nothing out.
    """
    if len(results) < 2 or all(result.about.is_helm_subset for result in results):
        return list(rows), {}
    kept: list[PairedRecords] = []
    omitted: dict[str, list[PairedRecords]] = {LEAKED: [], UNGRADED: [], PARTLY_GRADED: []}
    for row, is_leaked in zip(rows, _mark_leaks(rows, results, score), strict=True):
        fair_row = _keep_common_judges(row, results) if score.kind == "jury" else row
        if is_leaked or not fair_row:
            omitted[LEAKED if is_leaked else UNGRADED].append(row)
            continue
        kept.append(fair_row)
        if fair_row is not row:
            omitted[PARTLY_GRADED].append(row)
    return kept, omitted


def is_graded(record: Record, result: Result) -> bool:
    """Return whether some judge gave a valid verdict on the response."""
    return record.status == "ok" and bool(_keep_common_judges([record], [result]))


def _mark_leaks(rows: Sequence[PairedRecords], results: Sequence[Result], score: Score) -> list[bool]:
    """Return whether each row's reference is in any run's prompt. A baseline file has no text, so the others decide.

    Some tasks are to find or rewrite text in the note. That shows in a score by exact match, or in every reference
    being there. Nothing has leaked then, unless the references are sections that were taken out of the notes.
    """
    task = results[0].task
    if not task.is_free_text:
        return [False] * len(rows)
    # Most runs share their prompts, and each needs searching only once.
    distinct = ({(record.prompt, record.reference): record for record in row}.values() for row in rows)
    leaks = [any(task.is_leaked(record.instance) for record in row) for row in distinct]
    is_everywhere = all(
        is_leaked or any(map(_starts_reference, row)) for is_leaked, row in zip(leaks, rows, strict=True)
    )
    has_sections = any(record.section for row in rows for record in row)
    return [False] * len(rows) if not has_sections and (score.name == EXACT_MATCH.name or is_everywhere) else leaks


def _starts_reference(record: Record) -> bool:
    """Return whether the note is the start of its reference, as when the two were equal before `--truncate`."""
    note = record.instance.input.strip()
    return bool(note) and record.reference.lstrip().startswith(note)


def _keep_common_judges(row: PairedRecords, results: Sequence[Result]) -> PairedRecords | None:
    """Return the row with jury scores from the judges whose verdict is valid in every run, or None if there are none.

    A run that gave no response keeps the lowest score, since that is its own failure. The row itself is returned if no
    judge failed.
    """
    answered = [record for record in row if record.status == "ok"]
    if any(_may_be_fallback(record, result) for record, result in zip(row, results, strict=True)):
        return None
    failed = {judge for record in answered for judge, verdict in record.verdicts.items() if not verdict.scores}
    if not failed:
        return row
    if not all(record.verdicts.keys() - failed for record in answered):  # or a baseline file has only the jury's mean
        return None

    def regrade(record: Record) -> Record:
        grades = [
            n for judge, verdict in record.verdicts.items() if judge not in failed for n in verdict.scores.values()
        ]
        return replace(record, scores=record.scores | {JURY: fmean(grades)})

    return [regrade(record) if record.status == "ok" else record for record in row]


def _may_be_fallback(record: Record, result: Result) -> bool:
    """Return whether a baseline file that holds no verdicts may have this score only because every judge failed."""
    has_fallbacks = result.jury and result.jury.fallbacks.get("no_valid_verdict")
    if not has_fallbacks or record.verdicts or record.status != "ok":
        return False
    return record.scores[JURY] == min(result.declared[JURY].scale or (1,))
