"""Make the sheet on which a clinician marks statements as supported or not, and read it back.

A row is matched to its statement by a key alone, since a spreadsheet rewrites ids such as 007 and texts such as 3/7.
The key is a hash of the texts. It tells the clinician nothing, and still holds if another judge checks the responses.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row, is_missing_marker, normalize_label
from minimed.errors import InputError
from minimed.facts.statements import is_heading, list_claims
from minimed.formatting import pluralize
from minimed.judge_checks.ratings import Source, reject_bad_rows
from minimed.store.results import Record, Result
from minimed.store.run import Run
from minimed.types import NO, YES, Finding, digest

log = logging.getLogger("minimed")

Marks = Mapping[str, bool | None]  # by key, whether the statement is supported. None means that it claims nothing.
SPELLINGS: Marks = dict.fromkeys((*YES, "1"), True) | dict.fromkeys((*NO, "0"), False) | {"skip": None}
CELL_LENGTH = 30_000  # Excel breaks a row at a cell of over 32,767 characters


def has_statements(run: Run) -> bool:
    """Return whether `facts` checked any statement of a run."""
    return any(found.kind == "statement" for record in run.instances for found in record.findings)


def list_checked_records(run: Run) -> list[tuple[Result, list[Record]]]:
    """Return each result in which `facts` checked statements, with its first trial. Raise InputError if none is."""
    scenarios = {one.scenario for one in run.instances if any(found.kind == "statement" for found in one.findings)}
    if not scenarios:
        raise InputError(f"{run.folder}: has no checked statements. Check it with: minimed score RUN --metrics facts")
    return [
        (result, [one for one in run.instances if one.scenario == result.scenario and not one.trial])
        for result in run.results
        if result.scenario in scenarios
    ]


def list_keyed_statements(record: Record) -> dict[str, Finding]:
    """Return a response's statements by key. Neither their choice nor their order depends on the verdicts."""
    positions = {claim.text: claim.start for claim in reversed(list_claims(record.response))}
    statements = [one for one in record.findings if one.kind == "statement" and not is_heading(one.text)]
    statements.sort(key=lambda one: positions.get(one.text, 0))
    response = digest([record.scenario, record.id, record.prompt, record.response])
    return {f"s-{digest([response, n, one.text])[:12]}": one for n, one in enumerate(statements)}


def make_sheet(runs: Sequence[Run], size: int, include_private_text: bool) -> list[dict[str, object]]:
    """Return a row for each statement of `size` random responses of each run and scenario, in a random order."""
    sampled = {}
    for result, records in (part for run in runs for part in list_checked_records(run)):
        if result.about.private and not include_private_text:
            raise InputError(
                "The sheet would hold private notes. If its raters may read them, pass --include-private-text."
            )
        with_claims = [record for record in records if list_claims(record.response)]
        for record in sorted(with_claims, key=lambda one: digest(["sample", one.id]))[:size]:
            statements = list_keyed_statements(record)
            sampled[tuple(statements)] = statements, record.instance.get_judge_input(result.about.judge_trim)
    return [
        {"key": key, "response": number, "statement": finding.text, "supported": "", **_split_source(source)}
        for number, (statements, source) in enumerate((sampled[keys] for keys in sorted(sampled)), 1)
        for key, finding in statements.items()
    ]


def _split_source(source: str) -> dict[str, str]:
    starts = enumerate(range(0, len(source), CELL_LENGTH), 1)
    return {f"source_{n}" if start else "source": source[start : start + CELL_LENGTH] for n, start in starts}


def _read_rows(source: Source) -> Iterator[Row]:
    table = Table(source if isinstance(source, Path) else "DataFrame", ["key", "supported"])
    return iter(table) if isinstance(source, Path) else table.read_records(source)


def is_sheet(source: Source) -> bool:
    """Return whether a table has the columns of a sheet of statements."""
    try:
        return bool(next(_read_rows(source)))
    except InputError:
        return False


def read_marks(sources: Sequence[Source], known: set[str]) -> Marks:
    """Return the marks in these tables on the `known` keys. Raise InputError with every bad row of a table."""
    marks: dict[str, bool | None] = {}
    for source in sources:
        name, problems, others = source if isinstance(source, Path) else "DataFrame", defaultdict(list), []
        for row in _read_rows(source):
            key, mark = (normalize_label(row.cells.get(column, "")) for column in ("key", "supported"))
            if row.fault:
                problems[row.fault].append(str(row))
            elif not mark or is_missing_marker(mark):
                continue
            elif mark not in SPELLINGS:  # it is not quoted, since it may be a comment on the patient
                problems["something other than yes, no or skip under `supported`"].append(str(row))
            elif key not in known:
                others.append(str(row))
            elif marks.setdefault(key, SPELLINGS[mark]) != SPELLINGS[mark]:
                problems["a second, different mark (give each clinician's sheet by itself)"].append(str(row))
        if others and not marks and not problems:
            problems["a key of another run, or of this one before its responses changed"] = others
        reject_bad_rows(name, problems)
        if others:
            log.warning("%s: left out %s whose key is in none of these runs.", name, pluralize(len(others), "mark"))
    return marks
