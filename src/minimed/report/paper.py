"""Format the ranking table for a paper, as Markdown, CSV or an SVG plot.

PAPER_FORMATS maps each file suffix to its formatter, including the one for LaTeX in latex.py.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from rich.cells import cell_len

from minimed.report.export import format_csv
from minimed.report.latex import format_latex
from minimed.report.ranking_table import RankingTable
from minimed.report.rendering import make_printable, render_template

# What Markdown would interpret. An underscore inside a word is plain text. The last three patterns would make links.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")
LETTER_WIDTH = 7.5  # pixels, a generous estimate for a 12-pixel sans-serif font


def format_markdown(table: RankingTable) -> Iterator[str]:
    """Yield the lines of a Markdown table, followed by the definitions of its columns and its notes."""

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


def _escape_markdown(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", make_printable(text))


def format_csv_table(table: RankingTable) -> Iterator[str]:
    """Return the table as lines of CSV. Numbers are not rounded, and an unknown one is left blank."""
    rows = []
    for section in table.sections:
        for line in section.rows:
            ranked, gap = line.leaderboard_row, line.gap  # the gap is this run's score minus the best run's
            low, high = ranked.ci or (None, None)
            gap_low, gap_high = gap.ci if gap and gap.ci else (None, None)
            row = {
                "scenario": make_printable(section.leaderboard.title),
                "metric": make_printable(ranked.metric),
                "n": ranked.n,
                "rank": line.rank,
                "model": make_printable(ranked.run),
                "mean": ranked.mean,
                "ci_low": low,
                "ci_high": high,
                "gap": gap and gap.difference,
                "gap_ci_low": gap_low,
                "gap_ci_high": gap_high,
                "p_holm": gap and gap.p_holm,
                "cost_per_1000": ranked.cost_per_1000,
            }
            rows.append(row)
    return format_csv(rows)


def format_svg(table: RankingTable) -> Iterable[str]:
    """Return the pieces of an SVG figure that plots each run's mean and 95% interval."""
    names = [line.leaderboard_row.run for section in table.sections for line in section.rows]
    titles = [f"{section.leaderboard.title}: {section.metric_description}" for section in table.sections]
    name_width, title_width = (round(LETTER_WIDTH * max(map(cell_len, texts))) for texts in (names, titles))
    return render_template(
        "figure.svg", sections=table.sections, titles=titles, name_width=name_width, title_width=title_width
    )


PAPER_FORMATS: dict[str, Callable[[RankingTable], Iterable[str]]] = {
    ".md": format_markdown,
    ".tex": format_latex,
    ".csv": format_csv_table,
    ".svg": format_svg,
}
