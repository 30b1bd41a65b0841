"""Show findings: as tables, and as data for the report's instance browser, which findings.js draws."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from minimed.facts import checklist
from minimed.facts.questions import CONTRADICTED, MET, NO_CLAIM, NOT_IN_SOURCE, NOT_MET, SUPPORTED, UNCHECKED
from minimed.facts.statements import SourceIndex, split_statements
from minimed.store.results import Record, Result
from minimed.store.shown import ShownRun
from minimed.tables import MODEL, Column, Medium, N, Table
from minimed.types import CUSTOM, About, Finding

SCRIPT = Path(__file__).with_name("findings.js")
SCORES = ("unsupported", "omitted", "supported", "covered")
MAIN_SCORES = {
    "no_major_error": "the share of responses in which judges found no invention or omission that could change care",
    "supported": "a local model's mean probability that the source supports a statement",
    "covered": "a local model's mean probability that the response has a statement of the reference",
    "facts_f1": "the harmonic mean of a local model's estimates of supported and covered",
    "checklist": "the share of the checklist's points that the judges gave",
}
ERRORS = {CONTRADICTED: "contradicted", NOT_IN_SOURCE: "not in the source", NOT_MET: "omitted"}
MAJOR, UNKNOWN, MINOR, NONE = range(4)  # the ranks of findings, the worst first
MAX_ROWS, MAX_CHARACTERS = 5, 150  # of the terminal's table

_index_source = lru_cache(maxsize=4)(SourceIndex)  # the runs' responses to one source come together


class Ranked(NamedTuple):
    """A finding, with how bad it is and a few words that say so. After an offline check its rank is a probability."""

    rank: float
    label: str
    finding: Finding


def rank_findings(record: Record) -> list[Ranked]:
    """Return a response's findings, the worst first. What a judge found supported or present is left out."""
    ranked, criteria = [], iter(record.metadata.get(checklist.NAME, ()))
    for one in record.findings:
        if one.probability is not None:
            word = "supported" if one.kind == "statement" else "covered"
            ranked.append(Ranked(one.probability, f"{one.probability:.0%} {word}", one))
        elif one.kind == "criterion":
            points = next(criteria)["points"]
            is_fault = one.verdict != (MET if points > 0 else NOT_MET)
            label = f"{str(one.verdict).replace('_', ' ')} ({points:+g})"
            ranked.append(Ranked(MINOR if is_fault else NONE, label, one))
        elif one.verdict == UNCHECKED:
            ranked.append(Ranked(UNKNOWN, UNCHECKED, one))
        elif one.verdict not in (SUPPORTED, MET, NO_CLAIM):
            error = ERRORS[str(one.verdict)]
            ranked.append(Ranked(MAJOR, f"major: {error}", one) if one.major else Ranked(MINOR, error, one))
    return sorted(ranked, key=lambda one: one.rank)


def make_browser_findings(record: Record, about: About, add_text: Callable[[str], int | None]) -> dict[str, Any]:
    """Return the findings as findings.js reads them. Nothing is returned if the response is private."""
    if not record.findings or add_text(record.response) is None:
        return {}
    spans = defaultdict(list)  # by the statement, which a response may repeat
    for statement in split_statements(record.response):
        spans[statement.text].append((statement.start, statement.end))
    source, findings = record.instance.get_judge_input(about.judge_trim), []
    for rank, label, one in rank_findings(record):
        data = {"kind": one.kind, "rank": round(rank, 3), "label": label, "text": add_text(one.text)}
        if one.quote:
            data["quote"] = add_text(one.quote)
        if one.kind == "statement" or one.probability is not None:
            text = source if one.kind == "statement" else record.response
            data["passage"] = add_text(text[slice(*_index_source(text).find_nearest_passage(one.text))])
        if one.kind == "statement" and spans[one.text]:
            data["span"] = spans[one.text].pop(0)
        findings.append(data)
    return {"findings": findings, "isOffline": record.findings[0].probability is not None}


def make_findings_tables(runs: Sequence[ShownRun], medium: Medium) -> Iterator[Table]:
    """Yield the tables of the metric `facts`. Only the terminal's quotes a response, and only if that is public."""
    main = runs[0].result.main.name
    if medium == "terminal" and main in MAIN_SCORES and _has_score(runs[0].result, main):
        yield Table("", notes=[f"{main} is {MAIN_SCORES[main]}."])
    if not (names := [name for name in SCORES if all(_has_score(run.result, name) for run in runs)]):
        return
    others = [name for name in names if name != main]
    if others and (len(runs) > 1 or medium in ("paper", "csv")):  # elsewhere, one run has a table of all its scores
        columns = [Column(name.capitalize(), "score", key=name, interval="if_room") for name in others]
        rows = [[run.label, run.result.n, *(run.result.metrics[name] for name in others)] for run in runs]
        yield Table("Facts in an average response", [MODEL, N, *columns], rows)
    if medium == "page" and "omitted" in names:
        for run in runs:
            sentence = _describe_errors(run)
            yield Table("", notes=[sentence], model=run.label, finding=sentence)
    if medium == "terminal" and not any(run.result.about.private for run in runs):
        yield _make_worst_table(runs)


def _has_score(result: Result, name: str) -> bool:
    return name in result.metrics and result.declared[name].kind != CUSTOM


def _describe_errors(run: ShownRun) -> str:
    phrases = {"unsupported": "{:.2f} unsupported statements", "omitted": "{:.2f} omitted key facts"}
    parts = [text.format(one.mean) for name, text in phrases.items() if (one := run.result.metrics.get(name))]
    return (
        f"In an average response of {run.label}, model judges found {' and '.join(parts)}. Judges miss many omissions."
    )


def _make_worst_table(runs: Sequence[ShownRun]) -> Table:
    # The runs take turns, and a finding that several trials share is listed once.
    found = {
        (run.label, record.id, one.label, one.finding.text): (one.rank, position)
        for run in runs
        for position, record in enumerate(run.records)
        for one in rank_findings(record)
        if one.rank != NONE
    }
    rows = [[*names, _shorten(text)] for *names, text in sorted(found, key=found.__getitem__)[:MAX_ROWS]]
    notes = ["The report has the others, and their sources."] if len(found) > MAX_ROWS else []
    return Table("The worst findings", [MODEL, Column("Id"), Column("Finding"), Column("Text")], rows, notes)


def _shorten(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else f"{text[: MAX_CHARACTERS - 1]}…"
