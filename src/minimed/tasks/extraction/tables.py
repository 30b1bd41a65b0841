"""The tables of an extraction: each field's counts, precision, recall and F1, and each field's share right by group."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from minimed.store.figures import RATIOS
from minimed.store.shown import ShownRun
from minimed.tables import MODEL, Cell, Column, Medium, Table

COUNT_MEANINGS = {
    "correct": "The table has a value, and the model gave it. A list is counted item by item.",
    "incorrect": "The model gave another value.",
    "missing": "Only the table has a value.",
    "spurious": "Only the model gave one.",
}
SHORT_TITLES = {"correct": "Right", "incorrect": "Wrong", "missing": "Missed", "spurious": "Extra"}
PRECISION = "The share of the model's values that are correct."
RECALL = "The share of the table's values that the model found."
F1 = "The harmonic mean of the two. All three have 95% intervals."
COLUMNS = [
    Column("Field", "label"),
    MODEL,
    Column("Metric", media=["csv"]),
    Column("Notes", "count", key="n", media=["page", "paper", "csv"]),
    *(Column(name.title(), "count", short=SHORT_TITLES[name], meaning=text) for name, text in COUNT_MEANINGS.items()),
    Column("Precision", "score", short="Prec", meaning=PRECISION, digits=2, interval="if_room"),
    Column("Recall", "score", meaning=RECALL, digits=2, interval="if_room"),
    Column("F1", "score", key="mean", meaning=F1, digits=2, is_plotted=True),
    Column("Gap", "difference", media=["csv"]),
    Column("p_holm", "p_value", media=["csv"]),
    Column("Against the first", media=["page"], is_optional=True),
]
VERDICTS = {
    "better": Cell("better", style="pass"),
    "worse": Cell("worse", style="fail"),
    "too_close": Cell("too close to call", style="quiet"),
    "no_difference": Cell("the same here", style="quiet"),
}


def make_field_tables(fields: Sequence[str], runs: Sequence[ShownRun], medium: Medium) -> Iterator[Table]:
    """Yield the table of fields, and for the page each run's table of fields by group."""
    notes = {
        "terminal": "A missed value is only in your table, and an extra one only in the response.",
        "page": "A count opens its notes, with the expected and extracted values side by side.",
    }
    rows = [_make_row(field, run, medium) for field in fields for run in runs]
    baseline = 'Answering "absent" to everything has an F1 of 0.'
    title = f"Fields of {runs[0].result.title}"
    # Beside the models' names, a terminal has no room for the two ratios that the counts give.
    crowded = ("Precision", "Recall") if medium == "terminal" and len(runs) > 1 else ()
    columns = [replace(column, media=()) if column.title in crowded else column for column in COLUMNS]
    yield Table(title, columns, rows, [notes.get(medium, baseline)], style="fields")
    for run in runs if medium == "page" else ():
        if groups := [name for column in run.result.about.by for name in run.result.groups_by(column)]:
            yield Table(
                "Share of notes in which a field is right, by group",
                [Column("Field"), *(Column(group, "score", digits=2, is_name=True) for group in groups)],
                [[field, *(run.result.get(field, group) for group in groups)] for field in fields],
                model=run.label,
                style="fields",
            )


def _make_row(field: str, run: ShownRun, medium: Medium) -> list[Any]:
    # On the page, the figures cover all of a run's own instances, as the list that a count opens does.
    get = run.result.get if medium == "page" else run.get_shared
    counts = {outcome: figure for outcome in COUNT_MEANINGS if (figure := get(f"{field}.{outcome}"))}
    gap = run.gaps.get(f"{field}.f1")
    compared = gap or run.gaps.get(field)  # a field that never has a value is compared by its share right
    return [
        field,
        run.label,
        f"{field}.f1",
        counts["correct"].n,
        *(Cell(one.mean, link=run.make_link(run.result, field=field, outcome=name)) for name, one in counts.items()),
        *(get(f"{field}.{name}") for name in RATIOS),
        gap or "",
        gap.p if gap else "",
        VERDICTS[compared.verdict] if compared else "",
    ]
