"""Format the ranking table for a paper, as Markdown, CSV or an SVG plot.

PAPER_FORMATS maps each file suffix to its formatter, including the one for LaTeX in latex.py.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from minimed.analysis.compare.paired_tests import Difference
from minimed.report.export import format_csv
from minimed.report.latex import format_latex
from minimed.report.plots import Axis, make_axis
from minimed.report.ranking_table import FIELD_TERMS, FieldRow, RankingTable, TableRow, TableSection
from minimed.report.rendering import make_printable, render_template
from minimed.store.results import Estimate

# What Markdown would interpret. An underscore inside a word is plain text. The last three patterns would make links.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")
LETTER_WIDTH = 7.5  # pixels, a generous estimate for a 12-pixel sans-serif font


def format_markdown(table: RankingTable) -> Iterator[str]:
    """Yield the lines of a Markdown table with its terms and notes, and then a table of any extraction's fields."""

    def format_row(cells: Iterable[object]) -> str:
        return "| " + " | ".join(_escape_markdown(str(cell)) for cell in cells) + " |\n"

    yield format_row(["Scenario", "Metric", "n", "Rank", "Model", *table.columns])
    yield "|---|---|--:|--:|---|" + "--:|" * len(table.columns) + "\n"
    for section in table.sections:
        leaderboard = section.leaderboard
        for line in section.rows:
            figures = (line.cells[column] for column in table.columns)
            yield format_row(
                [
                    leaderboard.title,
                    leaderboard.score.name,
                    leaderboard.n,
                    line.rank,
                    line.leaderboard_row.run,
                    *figures,
                ]
            )
    for text in (" ".join(f"{term}: {meaning}" for term, meaning in table.terms.items()), *table.notes):
        yield f"\n{_escape_markdown(text)}\n"
    for section in (section for section in table.sections if section.field_rows):
        yield "\n" + format_row([f"Field of {section.leaderboard.title}", "Model", "n", *FIELD_TERMS])
        yield "|---|---|" + "--:|" * (1 + len(FIELD_TERMS)) + "\n"
        yield from (
            format_row([row.field, row.run, row.statistics.n, *row.cells.values()]) for row in section.field_rows
        )
        yield f"\n{_escape_markdown(section.field_notes)}\n"


def _escape_markdown(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", make_printable(text))


def format_csv_table(table: RankingTable) -> Iterator[str]:
    """Return the table as lines of CSV. Numbers are not rounded, and an unknown one is left blank.

    An extraction also has a row with each field's F1, for each run. Only those rows fill the last columns.
    """
    rows = []
    for section in table.sections:
        rows += [_make_csv_row(section, row) for row in section.rows]
        rows += [_make_csv_row(section, row.table_row) | _make_field_cells(row) for row in section.field_rows]
    return format_csv(rows)


def _make_csv_row(section: TableSection, row: TableRow) -> dict[str, Any]:
    ranked = row.leaderboard_row
    return {
        "scenario": make_printable(section.leaderboard.title),
        "metric": make_printable(ranked.metric),
        "n": ranked.n,
        "rank": row.rank,
        "model": make_printable(ranked.run),
        **_make_estimate_cells("mean", "", Estimate(ranked.mean, ranked.ci)),
        **_make_gap_cells(row.gap),
        "cost_per_1000": ranked.cost_per_1000,
    }


def _make_field_cells(row: FieldRow) -> dict[str, Any]:
    """Return the cells in which a field's row differs from that of its run. The rank stays the run's overall one."""
    statistics, metric = row.statistics, f"{row.field}.f1"
    return {
        "metric": make_printable(metric),
        "n": statistics.n,
        **_make_estimate_cells("mean", "", statistics.f1),
        **_make_gap_cells(row.gap if row.gap and row.gap.metric == metric else None),
        "field": make_printable(row.field),
        **statistics.counts,
        **_make_estimate_cells("precision", "precision_", statistics.precision),
        **_make_estimate_cells("recall", "recall_", statistics.recall),
    }


def _make_estimate_cells(column: str, prefix: str, estimate: Estimate | None) -> dict[str, float | None]:
    """Return a value under `column`, and the ends of its interval under names that start with `prefix`."""
    low, high = estimate.ci if estimate and estimate.ci else (None, None)
    return {column: estimate.mean if estimate else None, f"{prefix}ci_low": low, f"{prefix}ci_high": high}


def _make_gap_cells(gap: Difference | None) -> dict[str, float | None]:
    """Return the cells of a run's score minus the best run's."""
    estimate = Estimate(gap.difference, gap.ci) if gap else None
    return _make_estimate_cells("gap", "gap_", estimate) | {"p_holm": gap.p_holm if gap else None}


@dataclass(frozen=True)
class Panel:
    """One plot of the SVG figure. A row is a name with its estimate, and `baseline` is drawn as a dashed line."""

    title: str
    scale: tuple[float, float] | None
    rows: list[tuple[str, Estimate | None]]
    baseline: float | None = None

    @property
    def axis(self) -> Axis:
        return make_axis((estimate for _, estimate in self.rows if estimate), self.scale, [self.baseline])


def format_svg(table: RankingTable) -> Iterable[str]:
    """Return the pieces of an SVG figure that plots each run's mean and 95% interval, and any field's F1."""
    panels = [panel for section in table.sections for panel in _make_panels(section)]
    names, titles = [name for panel in panels for name, _ in panel.rows], [panel.title for panel in panels]
    name_width, title_width = (round(LETTER_WIDTH * max(map(cell_len, texts))) for texts in (names, titles))
    boards = [section.leaderboard for section in table.sections]
    baselines = dict.fromkeys(one.baseline_description for one in boards if one.ranking.trivial_score is not None)
    return render_template(
        "figure.svg", panels=panels, baselines=list(baselines), name_width=name_width, title_width=title_width
    )


def _make_panels(section: TableSection) -> Iterator[Panel]:
    leaderboard = section.leaderboard
    means = [(row.run, Estimate(row.mean, row.ci)) for row in leaderboard.ranking.rows]
    title = f"{leaderboard.title}: {section.metric_description}"
    yield Panel(title, leaderboard.score.scale, list(means), leaderboard.ranking.trivial_score)
    if section.field_rows:
        names_run = len(section.rows) > 1
        rows = [
            (f"{row.field}: {row.run}" if names_run else row.field, row.statistics.f1) for row in section.field_rows
        ]
        yield Panel(f"{leaderboard.title}: F1 of each field", (0, 1), rows)


PAPER_FORMATS: dict[str, Callable[[RankingTable], Iterable[str]]] = {
    ".md": format_markdown,
    ".tex": format_latex,
    ".csv": format_csv_table,
    ".svg": format_svg,
}
