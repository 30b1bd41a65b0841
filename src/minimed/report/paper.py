"""The ranked table as Markdown or CSV, and its plot as SVG."""

import re
from collections.abc import Callable, Iterable, Iterator

from rich.cells import cell_len

from minimed.report.export import format_csv
from minimed.report.latex import format_latex
from minimed.report.ranking_table import RankingTable
from minimed.report.rendering import make_printable, render_template

# An underscore inside a word is plain text. The last three would become links.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")
LETTER_WIDTH = 7.5  # pixels, on the generous side for a sans-serif font of 12


def format_markdown(table: RankingTable) -> Iterator[str]:
    def row(cells: Iterable[object]) -> str:
        return "| " + " | ".join(_plain(str(cell)) for cell in cells) + " |\n"

    yield row(["Scenario", "Metric", "n", "Rank", "Model", *table.columns])
    yield "|---|---|--:|--:|---|" + "--:|" * len(table.columns) + "\n"
    for block in table.blocks:
        board = block.board
        for line in block.lines:
            figures = (line.cells[column] for column in table.columns)
            yield row([board.title, board.score.name, board.n, line.rank, line.standing.run, *figures])
    for text in (" ".join(f"{term}: {meaning}" for term, meaning in table.terms.items()), *table.notes):
        yield f"\n{_plain(text)}\n"


def _plain(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", make_printable(text))


def format_csv_table(table: RankingTable) -> Iterator[str]:
    """Unrounded, and blank where a figure is unknown."""
    rows = []
    for block in table.blocks:
        for line in block.lines:
            standing, gap = line.standing, line.gap
            low, high = standing.ci or (None, None)
            gap_low, gap_high = gap.ci if gap and gap.ci else (None, None)
            row = {
                "scenario": block.board.title,
                "metric": standing.metric,
                "n": standing.n,
                "rank": line.rank,
                "model": standing.run,
                "mean": standing.mean,
                "ci_low": low,
                "ci_high": high,
                "gap": gap and gap.difference,
                "gap_ci_low": gap_low,
                "gap_ci_high": gap_high,
                "p_holm": gap and gap.p_holm,
                "cost_per_1000": standing.cost_per_1000,
            }
            rows.append(row)
    return format_csv(rows)


def format_svg(table: RankingTable) -> Iterable[str]:
    names = [line.standing.run for block in table.blocks for line in block.lines]
    titles = [f"{block.board.title}: {block.basis}" for block in table.blocks]
    name_width, title_width = (round(LETTER_WIDTH * max(map(cell_len, texts))) for texts in (names, titles))
    return render_template(
        "figure.svg", blocks=table.blocks, titles=titles, name_width=name_width, title_width=title_width
    )


PAPER_FORMATS: dict[str, Callable[[RankingTable], Iterable[str]]] = {
    ".md": format_markdown,
    ".tex": format_latex,
    ".csv": format_csv_table,
    ".svg": format_svg,
}
