"""Write the tables of some leaderboards for a paper: as Markdown, LaTeX, CSV or an SVG figure."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.cells import cell_len

from minimed.formatting import make_printable
from minimed.render.csv import flatten_tables, format_csv
from minimed.render.latex import format_latex
from minimed.render.markdown import format_markdown
from minimed.report.plain_words import get_plain_title
from minimed.report.plots import Axis, make_axis
from minimed.report.rendering import render_template
from minimed.results.compare.leaderboards import Leaderboard, list_notes, list_warnings
from minimed.results.compare.tables import describe_metric, make_breakdown_table, make_ranking_table
from minimed.tables import MEAN, Column, Medium, Table, stack_tables

CSV_COLUMNS = (
    *("scenario", "metric", "n", "rank", "model", "mean", "ci_low", "ci_high"),
    *("gap", "gap_ci_low", "gap_ci_high", "p_holm", "cost_per_1000"),
)
LATEX_MODELS_ACROSS = 3  # which fit the width of a page, whatever their names
LETTER_WIDTH = 7.5  # pixels, a generous estimate for a 12-pixel sans-serif font
NOTE_WIDTH = 85  # characters, which fit the narrowest figure


def _make_tables(board: Leaderboard, medium: Medium) -> list[Table]:
    """Return a leaderboard's ranking, and then its other tables."""
    return [make_ranking_table(board), make_breakdown_table(board, medium), *board.make_task_tables(medium)]


def _list_paper_tables(boards: Sequence[Leaderboard], across: int | None = None) -> list[Table]:
    """Return any grid of benchmarks by models, one table of all the rankings, and each leaderboard's other tables."""
    by_board = [_make_tables(board, "paper") for board in boards]
    rankings = [ranking for ranking, *_ in by_board]
    title = f"Models {'ranked by' if all(board.is_ranked for board in boards) else 'with'} their mean score"
    notes = [f"{board.title}: {note}" for board, one in zip(boards, rankings, strict=True) for note in one.notes]
    if len(boards) == 1:
        notes += _list_caveats(boards[0])
    stacked = replace(stack_tables(title, [(one.title, one) for one in rankings], "paper"), notes=notes)
    grid = _make_grid(boards, across) if len(boards) > 1 else ()
    return [*grid, stacked, *(table for _, *others in by_board for table in others)]


def _list_caveats(board: Leaderboard) -> list[str]:
    return [*list_notes([board]), *list_warnings([board], [])]


def _make_grid(boards: Sequence[Leaderboard], across: int | None) -> Iterator[Table]:
    """Yield a table of benchmarks by models, split after every `across` models, and then its numbered caveats."""
    numbers: dict[str, int] = {}
    rows = []
    for board in boards:
        marks = "".join(f" [{numbers.setdefault(text, len(numbers) + 1)}]" for text in _list_caveats(board))
        name = f"{board.qualify_name(get_plain_title(board))}: {describe_metric(board)}{marks}"
        rows.append((name, {row.run: row for row in board.ranking.rows}))
    labels = list(dict.fromkeys(entry.label for board in boards for entry in board.entries))
    across = across or len(labels)
    for start in range(0, len(labels), across):
        some = labels[start : start + across]
        yield Table(
            "Mean scores by benchmark, with 95% intervals",
            [Column("Benchmark"), *(Column(label, "score", is_name=True) for label in some)],
            [[name, *(scores.get(label, "") for label in some)] for name, scores in rows],
        )
    yield Table("", notes=[f"[{number}] {text}" for text, number in numbers.items()])


def list_omissions(boards: Sequence[Leaderboard]) -> list[str]:
    return [f"{one.title}: {text}" for one in boards for table in _make_tables(one, "csv") for text in table.omissions]


def _format_csv(boards: Sequence[Leaderboard]) -> Iterator[str]:
    rows = [
        {"scenario": make_printable(board.title), "metric": make_printable(board.score.name)} | row
        for board in boards
        for row in flatten_tables(_make_tables(board, "csv"))
    ]
    return format_csv(rows, CSV_COLUMNS)


@dataclass(frozen=True)
class Panel:
    """One plot of the SVG figure. A row is a name with its estimate, and `baseline` is drawn as a dashed line."""

    title: str
    scale: tuple[float, float] | None
    rows: list[tuple[str, Any]]
    baseline: float | None

    @property
    def axis(self) -> Axis:
        return make_axis((estimate for _, estimate in self.rows if estimate), self.scale, [self.baseline])


def format_svg(boards: Sequence[Leaderboard]) -> Iterable[str]:
    """Return the pieces of an SVG figure, with a plot of means and 95% intervals for each plotted column."""
    tables = [table.select("svg") for board in boards for table in _make_tables(board, "svg")]
    panels = [panel for table in tables for panel in _make_panels(table)]
    names, titles = [name for panel in panels for name, _ in panel.rows], [panel.title for panel in panels]
    name_width, title_width = (round(LETTER_WIDTH * max(map(cell_len, texts))) for texts in (names, titles))
    baselines = dict.fromkeys(one.baseline_description for one in boards if one.ranking.trivial_score is not None)
    notes = ["Means with 95% intervals. Each axis is fitted to its intervals."]
    if baselines:
        notes.append(f"A dashed line is the score of {', or of '.join(baselines)}.")
    lines = [line for note in (*notes, *list_omissions(boards)) for line in textwrap.wrap(note, NOTE_WIDTH)]
    return render_template("figure.svg", panels=panels, notes=lines, name_width=name_width, title_width=title_width)


def _make_panels(table: Table) -> Iterator[Panel]:
    for index, column in enumerate(table.columns):
        cells = [
            (table.name_row(row), row[index]) for row in table.rows if column.is_plotted and row[index].value != ""
        ]
        if any(cell.mean is not None for _, cell in cells):
            title = table.title if column.title == MEAN.title else f"{table.title}: {column.title}"
            rows = [(name, None if cell.mean is None else cell) for name, cell in cells]
            yield Panel(title, column.scale, list(rows), table.baseline)


PAPER_FORMATS: dict[str, Callable[[Sequence[Leaderboard]], Iterable[str]]] = {
    ".md": lambda boards: format_markdown(_list_paper_tables(boards)),
    ".tex": lambda boards: format_latex(_list_paper_tables(boards, LATEX_MODELS_ACROSS)),
    ".csv": _format_csv,
    ".svg": format_svg,
}
