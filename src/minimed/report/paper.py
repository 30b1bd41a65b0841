"""Format the ranking table for a paper, as Markdown, CSV or an SVG plot.

PAPER_FORMATS maps each file suffix to its formatter, including the one for LaTeX in latex.py.
"""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rich.cells import cell_len

from minimed.analysis.compare.paired_tests import Difference
from minimed.report.breakdown import SCREENING_FIGURES, BreakdownRow, get_figures_at_prevalence
from minimed.report.export import format_csv
from minimed.report.latex import format_latex
from minimed.report.plots import Axis, make_axis
from minimed.report.ranking_table import FIELD_TERMS, FieldRow, RankingTable, TableRow, TableSection
from minimed.report.rendering import make_printable, render_template
from minimed.store.figures import Estimate

# What Markdown would interpret. An underscore inside a word is plain text. The last three patterns would make links.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")
LETTER_WIDTH = 7.5  # pixels, a generous estimate for a 12-pixel sans-serif font
NOTE_WIDTH = 85  # characters, which fit the narrowest figure


def format_markdown(table: RankingTable) -> Iterator[str]:
    """Yield the lines of a Markdown table with its terms and notes, then tables of its parts and of any fields."""

    def format_row(cells: Iterable[object]) -> str:
        return "| " + " | ".join(_escape_markdown(str(cell)) for cell in cells) + " |\n"

    yield format_row(["Scenario", "Metric", "n", "Rank", "Model", *table.columns])
    yield "|---|---|--:|--:|---|" + "--:|" * len(table.columns) + "\n"
    for section in table.sections:
        leaderboard = section.leaderboard
        parts = len(leaderboard.conditions)
        metric = leaderboard.score.name + (f", mean of {parts} {leaderboard.part_kind}s" if parts else "")
        for line in section.rows:
            figures = (line.cells[column] for column in table.columns)
            yield format_row(
                [
                    leaderboard.title,
                    metric,
                    leaderboard.n,
                    line.rank,
                    line.leaderboard_row.run,
                    *figures,
                ]
            )
    for text in (" ".join(f"{term}: {meaning}" for term, meaning in table.terms.items()), *table.notes):
        yield f"\n{_escape_markdown(text)}\n"
    for section in table.sections:
        breakdown = section.breakdown
        if breakdown.is_informative:
            yield "\n" + format_row([section.leaderboard.title, "Model", "n", *breakdown.columns.values()])
            yield "|---|---|" + "--:|" * (1 + len(breakdown.columns)) + "\n"
            for part in breakdown.rows:
                yield format_row([part.title, part.run, part.n, *map(part.format_figure, breakdown.columns)])
            yield f"\n{_escape_markdown(breakdown.notes)}\n"
        elif breakdown.omissions:
            yield f"\n{_escape_markdown(' '.join(breakdown.omissions))}\n"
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

    An extraction also has a row with each field's F1, for each run. Conditions and subgroups have rows without a rank.
    Further columns follow the released ones only where some row fills them.
    """
    rows = []
    for section in table.sections:
        overall = {part.run: part for part in section.breakdown.rows if not (part.condition or part.group)}
        rows += [
            _make_csv_row(section, row)
            | _make_screening_cells(overall[row.leaderboard_row.run])
            | _make_prevalence_cells(section, row)
            for row in section.rows
        ]
        rows += [_make_part_row(section, part) for part in section.breakdown.rows if part.condition or part.group]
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


def _make_part_row(section: TableSection, part: BreakdownRow) -> dict[str, Any]:
    """Return the row of one run on a condition or a subgroup."""
    metric = section.leaderboard.score.name
    return {
        "scenario": make_printable(section.leaderboard.title),
        "metric": make_printable(metric),
        "n": part.n,
        "model": make_printable(part.run),
        **_make_estimate_cells("mean", "", part.figures[metric]),
        "condition": make_printable(part.condition),
        "group": make_printable(part.group),
        **_make_screening_cells(part),
    }


def _make_screening_cells(part: BreakdownRow) -> dict[str, float | None]:
    cells: dict[str, float | None] = {}
    for name in SCREENING_FIGURES:
        if name in part.figures:
            cells |= _make_estimate_cells(name, f"{name}_", part.figures[name])
    return cells


def _make_prevalence_cells(section: TableSection, row: TableRow) -> dict[str, float | None]:
    figures = get_figures_at_prevalence(section.leaderboard.get_entry(row.leaderboard_row.run))
    if not figures:
        return {}
    cells: dict[str, float | None] = {"prevalence": figures.prevalence}
    for name, estimate in (("ppv_at_prevalence", figures.ppv), ("npv_at_prevalence", figures.npv)):
        cells |= _make_estimate_cells(name, f"{name}_", estimate)
    return cells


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
    """Return the pieces of an SVG figure that plots each run's mean and 95% interval, then its parts and fields."""
    panels = [panel for section in table.sections for panel in _make_panels(section)]
    names, titles = [name for panel in panels for name, _ in panel.rows], [panel.title for panel in panels]
    name_width, title_width = (round(LETTER_WIDTH * max(map(cell_len, texts))) for texts in (names, titles))
    boards = [section.leaderboard for section in table.sections]
    baselines = dict.fromkeys(one.baseline_description for one in boards if one.ranking.trivial_score is not None)
    notes = ["Means with 95% intervals. Each axis is fitted to its intervals."]
    if baselines:
        notes.append(f"A dashed line is the score of {', or of '.join(baselines)}.")
    if any(one.conditions and one.ranking.rows[0].screening for one in boards):
        notes.append(
            "The screening figures of single conditions are left out. The .md, .tex and .csv tables have them."
        )
    lines = [line for note in (*notes, *table.omissions) for line in textwrap.wrap(note, NOTE_WIDTH)]
    return render_template("figure.svg", panels=panels, notes=lines, name_width=name_width, title_width=title_width)


def _make_panels(section: TableSection) -> Iterator[Panel]:
    leaderboard = section.leaderboard
    means = [(row.run, Estimate(row.mean, row.ci)) for row in leaderboard.ranking.rows]
    title = f"{leaderboard.title}: {section.metric_description}"
    yield Panel(title, leaderboard.score.scale, list(means), leaderboard.ranking.trivial_score)
    breakdown, metric, names_run = section.breakdown, leaderboard.score.name, len(section.rows) > 1

    def plot(title: str, name: str, parts: list[BreakdownRow]) -> Panel:
        rows = [(f"{part.title}: {part.run}" if names_run else part.title, part.figures.get(name)) for part in parts]
        return Panel(f"{leaderboard.title}: {title}", leaderboard.score.scale if name == metric else (0, 1), rows)

    if conditions := [part for part in breakdown.rows if part.condition]:
        yield plot(f"{metric} by {leaderboard.part_kind}", metric, conditions)
    if groups := [part for part in breakdown.rows if part.group and part.figures[metric]]:
        yield plot(f"{metric} by group", metric, groups)
    averaged = f", mean of {leaderboard.part_kind}s" if conditions else ""
    for name, column in breakdown.columns.items():
        if name != metric:
            yield plot(column + averaged, name, [part for part in breakdown.rows if not part.condition])
    if section.field_rows:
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
