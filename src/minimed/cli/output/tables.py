"""Print text and tables on standard output, within 80 columns."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from minimed.formatting import escape_controls

WIDTH = 80
COLUMN_GAP = 2
MIN_NAME_WIDTH = 12


def _make_console() -> Console:
    return Console(width=min(WIDTH, Console().width), highlight=False)


def print_text(text: str = "") -> None:
    """Print wrapped text, with control characters escaped and no markup interpreted."""
    _make_console().print(Text(escape_controls(text)))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. A header that starts with ">" makes its column right-aligned.

    The names in the first column are shortened as needed, so that rows do not wrap.
    """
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
    """Return the names, each shortened to at most `max_width` columns.

    A long name loses its middle. If two names would then look the same, they lose the start that they share instead.
    """
    from rapidfuzz.distance import Prefix

    long_names = {name for name in names if cell_len(name) > max_width}
    short = {name: _elide_middle(name, max_width) for name in names}
    for name in long_names:
        if lookalikes := [
            other for other in long_names - {name} if _elide_middle(other, max_width) == _elide_middle(name, max_width)
        ]:
            prefix_lengths = [Prefix.similarity(name, twin) for twin in lookalikes]
            # Start a little before the earliest difference, or later if the latest one would not fit.
            rest = "…" + name[max(0, min(prefix_lengths) - max_width // 3, max(prefix_lengths) - max_width + 4) :]
            short[name] = rest if len(rest) <= max_width else rest[: max_width - 1] + "…"
    return [short[name] for name in names]


def _elide_middle(name: str, max_width: int) -> str:
    """Replace the middle of a name with "…" if it is too wide. A third of what is kept comes from its start."""
    kept = max_width - 1
    short = name
    while cell_len(short) > max_width:
        short = name[: kept // 3] + "…" + name[len(name) - (kept - kept // 3) :]
        kept -= 1
    return short


def humanize(part: str) -> str:
    """Return a name with spaces in place of its underscores."""
    return part.replace("_", " ")
