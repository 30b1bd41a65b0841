"""A run as tables see it, and the table of its scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from minimed.formatting import format_mean, humanize
from minimed.store.figures import BASELINE, Figure
from minimed.store.results import Record, Result, Summary
from minimed.tables import MEAN, Cell, Column, Medium, Table
from minimed.types import CUSTOM, UNANSWERED

SCORE_MEANINGS = {
    "exact_match": "the response is the bare answer",
    "answer_match": "the answer as a careful reader takes it",
    "likeliest_match": "judged by its probabilities alone",
    "brier": "error of the probabilities; lower is better",
    "auroc": "how well its probabilities rank; 0.5 is chance",
    "field_accuracy": "the share of a note's fields that are right",
    "all_fields": "notes with every field right",
    "jury": "the judges' mean grade",
    "rouge_l": "words shared with the reference, in order",
    "bertscore_f": "likeness of meaning to the reference",
    "no_major_error": "nothing invented or omitted could change care",
    "unsupported": "statements in a response that its source does not support",
    "omitted": "key facts that a response leaves out",
    "supported": "how much of a response its source supports",
    "covered": "how much of what matters a response has",
    "unchecked": "statements and facts with no valid verdict",
    "facts_f1": "supported and covered together",
    "checklist": "the share of the checklist's points",
}


class Gap(NamedTuple):
    """A run's statistic minus that of the best run, with its corrected p-value."""

    mean: float
    ci: tuple[float, float] | None
    p: float
    verdict: str


@dataclass(frozen=True)
class ShownRun:
    """One run's part in the tables on a scenario."""

    label: str
    result: Result  # on all its own instances. For a group of benchmarks, it is their mean.
    conditions: Sequence[Result]  # for a group, its result on each member
    read_records: Callable[[], Sequence[Record]]
    shared: Sequence[Figure]  # its figures on the instances that all the shown runs have
    gaps: Mapping[str, Gap] = field(default_factory=dict)  # to the best run, by the statistic's name
    qualifier: str = ""  # follows a scenario's name in the report, if that ranks the scenario's runs apart

    @cached_property
    def records(self) -> list[Record]:
        """The records behind `result`. They are read only if a table needs them."""
        names = {result.scenario for result in self.conditions or [self.result]}
        return [record for record in self.read_records() if record.scenario in names]

    def get_shared(self, name: str) -> Figure | None:
        """Return a statistic on the shared instances, or None if it is undefined."""
        return next((one for one in self.shared if one.name == name and not one.slice), None)

    def make_link(self, result: Result, **filters: str) -> str:
        """Return the address of this run's instances of a result, in the report's list with these filters."""
        query = {"model": self.label, "scenario": result.scenario + self.qualifier, **filters}
        return f"#instances?{urlencode(query, quote_via=quote)}"


def show_alone(summary: Summary, read_records: Callable[[], Sequence[Record]]) -> list[ShownRun]:
    """Return a complete run's part in each of its scenarios, where it is compared with no other run."""
    return [
        ShownRun(summary.model.title, result, summary.conditions_of(result), read_records, result.all_figures)
        for result in summary.headlines
    ]


def make_scores_table(title: str, runs: Sequence[ShownRun], medium: Medium, main_only: bool = False) -> Table:
    """Return the table of one run's scores on one or more scenarios, beside those of the trivial baseline."""
    results = [run.result for run in runs]
    headings = {r.task.baseline_heading for r in results if r.baseline_score is not None or r.baseline_scores}
    columns = [
        Column("Scenario", media=["terminal"]),
        Column("n", "count", media=["terminal"]),
        Column("Metric"),
        MEAN,
        Column(headings.pop().capitalize() if len(headings) == 1 else "Baseline", "score", is_optional=True),
    ]
    if main_only:
        return Table(title, columns, [_make_row(one.scenario, one, one.main.name) for one in results])
    rows = [row for run in runs for row in _list_rows(run, medium)]
    notes = [text for result in results if (text := describe_trials(result, result.scenario * (len(runs) > 1)))]
    return Table(title, columns, rows, notes)


def _list_rows(run: ShownRun, medium: Medium) -> Iterator[list[Any]]:
    result, main = run.result, run.result.main.name
    parts = f", mean of {result.conditions} {result.about.part_kind}s" if result.conditions else ""
    yield _make_row(result.title + parts, result, main)
    scores = [name for name in result.metrics if medium == "page" or result.declared[name].prominence != "detail"]
    # On the page, the task's own tables have the statistics that stand beside a score.
    elsewhere = [column.key for column in result.task.list_columns(result)] if medium == "page" else []
    for name in dict.fromkeys(
        [*scores, *(one for one in result.task.list_short_figures(result) if one not in elsewhere)]
    ):
        if name != main:
            row = _make_row("", result, name)
            yield ["", "" if row[1] == result.n else row[1], *row[2:]]
    if medium == "terminal":
        yield from ([f"  {status}", n] for status in UNANSWERED if (n := result.statuses.get(status)))
        if answered := result.get(main, "answered"):
            yield ["  without them", answered.n, main, answered]
        for part in run.conditions:
            yield _make_row(f"- {humanize(part.about.part or part.scenario)}", part, part.main.name)


def _make_row(title: str, result: Result, name: str) -> list[Any]:
    estimate = result.metrics.get(name) or result.get(name)
    n = getattr(result.metrics.get(name), "n", None)  # it is set if the score does not apply to every instance
    is_custom = name in result.task.custom_names or (name in result.declared and result.declared[name].kind == CUSTOM)
    notes = [
        "" if is_custom else SCORE_MEANINGS.get(name, ""),
        "" if n is None else f"applies to {n:,} of {result.n:,}",
    ]
    baseline = result.baseline_score if name == result.main.name else None
    return [
        title,
        result.n if n is None else n,
        Cell(name, "; ".join(filter(None, notes))),
        estimate,
        (result.get(name, BASELINE) or "") if baseline is None else baseline,
    ]


def describe_trials(result: Result, subject: str = "") -> str:
    """Return sentences on how the trials differed, or "" if there was only one."""
    if not (stability := result.stability):
        return ""
    means, outcome = ", ".join(map(format_mean, stability.means)), "score" if result.task.is_free_text else "answer"
    text = f"The trials scored {means}. The {outcome} changed on {stability.changed:.0%} of the instances."
    return f"{subject}: {text}" if subject else text
