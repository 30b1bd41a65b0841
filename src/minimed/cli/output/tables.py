"""Text and tables on standard output, within 80 columns."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from minimed.cli.output.terminal import escape_controls

WIDTH = 80
GAP = 2
SHORTEST_NAME = 12


def _console() -> Console:
    return Console(width=min(WIDTH, Console().width), highlight=False)


def print_text(text: str = "") -> None:
    _console().print(Text(escape_controls(text)))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with ">" is right-aligned. No row wraps: the names in the first column give way."""
    console = _console()
    titles = [escape_controls(header).lstrip(">") for header in headers]
    cells = [[escape_controls(cell) for cell in row] for row in rows]
    others = [max(cell_len(row[at]) for row in (titles, *cells) if at < len(row)) for at in range(1, len(titles))]
    room = max(SHORTEST_NAME, console.width - sum(others) - GAP * len(others))
    names = shorten_names([row[0] for row in cells], room)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for header, title in zip(headers, [_cut(titles[0], room), *titles[1:]], strict=True):
        table.add_column(Text(title), justify="right" if header.startswith(">") else "left", overflow="fold")
    for name, row in zip(names, cells, strict=True):
        table.add_row(*map(Text, [name, *row[1:]]))
    console.print(table)


def shorten_names(names: Sequence[str], room: int) -> list[str]:
    """Long names lose their middle or, if two would then read alike, the start that they share."""
    from rapidfuzz.distance import Prefix

    long = {name for name in names if cell_len(name) > room}
    short = {name: _cut(name, room) for name in names}
    for name in long:
        if twins := [other for other in long - {name} if _cut(other, room) == _cut(name, room)]:
            shared = [Prefix.similarity(name, twin) for twin in twins]
            # From a little before the first difference, but so that the last one shows.
            rest = "…" + name[max(0, min(shared) - room // 3, max(shared) - room + 4) :]
            short[name] = rest if len(rest) <= room else rest[: room - 1] + "…"
    return [short[name] for name in names]


def _cut(name: str, room: int) -> str:
    kept = room - 1
    short = name
    while cell_len(short) > room:
        short = name[: kept // 3] + "…" + name[len(name) - (kept - kept // 3) :]
        kept -= 1
    return short


def humanize(part: str) -> str:
    return part.replace("_", " ")
