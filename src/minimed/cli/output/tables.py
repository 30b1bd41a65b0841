"""Text and tables on standard output, within 80 columns."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from minimed.cli.output.terminal import escape_controls

WIDTH = 80
COLUMN_GAP = 2
MIN_NAME_WIDTH = 12


def _make_console() -> Console:
    return Console(width=min(WIDTH, Console().width), highlight=False)


def print_text(text: str = "") -> None:
    _make_console().print(Text(escape_controls(text)))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" is right-aligned. No row wraps: the names in the first column give way."""
    console = _make_console()
    titles = [escape_controls(header).lstrip(">") for header in headers]
    cells = [[escape_controls(cell) for cell in row] for row in rows]
    other_widths = [
        max(cell_len(row[index]) for row in (titles, *cells) if index < len(row)) for index in range(1, len(titles))
    ]
    max_width = max(MIN_NAME_WIDTH, console.width - sum(other_widths) - COLUMN_GAP * len(other_widths))
    names = shorten_names([row[0] for row in cells], max_width)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for header, title in zip(headers, [_elide_middle(titles[0], max_width), *titles[1:]], strict=True):
        table.add_column(Text(title), justify="right" if header.startswith(">") else "left", overflow="fold")
    for name, row in zip(names, cells, strict=True):
        table.add_row(*map(Text, [name, *row[1:]]))
    console.print(table)


def shorten_names(names: Sequence[str], max_width: int) -> list[str]:
    """Long names lose their middle or, if two would then read alike, the start that they share."""
    from rapidfuzz.distance import Prefix

    long_names = {name for name in names if cell_len(name) > max_width}
    short = {name: _elide_middle(name, max_width) for name in names}
    for name in long_names:
        if lookalikes := [
            other for other in long_names - {name} if _elide_middle(other, max_width) == _elide_middle(name, max_width)
        ]:
            prefix_lengths = [Prefix.similarity(name, twin) for twin in lookalikes]
            # From a little before the first difference, but so that the last one shows.
            rest = "…" + name[max(0, min(prefix_lengths) - max_width // 3, max(prefix_lengths) - max_width + 4) :]
            short[name] = rest if len(rest) <= max_width else rest[: max_width - 1] + "…"
    return [short[name] for name in names]


def _elide_middle(name: str, max_width: int) -> str:
    kept = max_width - 1
    short = name
    while cell_len(short) > max_width:
        short = name[: kept // 3] + "…" + name[len(name) - (kept - kept // 3) :]
        kept -= 1
    return short


def humanize(part: str) -> str:
    return part.replace("_", " ")
