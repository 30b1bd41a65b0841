"""Print text and tables on standard output, within 80 columns."""

import re
from collections.abc import Iterator, Sequence

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from minimed.formatting import escape_controls
from minimed.tables import Table

WIDTH = 80
COLUMN_GAP = 2
MIN_NAME_WIDTH, MIN_TITLE_WIDTH = 14, 11
NAME_TITLES_WIDTH = 40  # shared by the titles that are names, such as those of models
HASH, PROVIDER = r"@[0-9a-f]{8}\b", r"\b(openai|azure|anthropic|hf|python)/"


def _make_console() -> Console:
    return Console(width=min(WIDTH, Console().width), highlight=False)


def print_text(*lines: str) -> None:
    """Print each line wrapped, with control characters escaped and no markup interpreted."""
    for line in lines:
        _make_console().print(Text(escape_controls(line)))


def print_tables(*tables: Table) -> None:
    """Print each table with its title and notes, and with a blank line between two."""
    for number, table in enumerate(table for table in tables if table.rows or table.notes):
        if number:
            print_text("")
        if table.title:
            print_text(table.title)
        if table.rows:
            _print_rows(table.select("terminal"))
        print_text(*table.notes)


def _print_rows(table: Table) -> None:
    """Print a table's rows. Their names are shortened so that they do not wrap, and a wide table is split."""
    console, columns = _make_console(), table.columns[table.name_count :]
    names = [escape_controls(table.name_row(row)) for row in table.rows]
    rows = [list(map(escape_controls, table.format_row(row)[table.name_count :])) for row in table.rows]
    titles = [escape_controls(column.short or column.title) for column in columns]
    if named := [index for index, column in enumerate(columns) if column.is_name]:
        others = sum(width for index, width in enumerate(_measure_columns(titles, rows)) if index not in named)
        spare = WIDTH - others - min(max(map(cell_len, names)), WIDTH - NAME_TITLES_WIDTH)
        short = _shorten_names([titles[i] for i in named], max(MIN_TITLE_WIDTH, spare // len(named) - COLUMN_GAP))
        for index, title in zip(named, short, strict=True):
            titles[index] = title
    widths = _measure_columns(titles, rows)
    # A single name may lose much to keep a table whole. Two, such as a group and a model, need more room.
    needed = WIDTH - NAME_TITLES_WIDTH if named or table.name_count > 1 else MIN_NAME_WIDTH
    room = WIDTH - min(max(map(cell_len, names)), needed)
    can_wrap = all(column.kind == "text" and not column.is_name for column in columns)
    for part in [range(len(columns))] if can_wrap else _split_columns(widths, room):
        name_width = max(MIN_NAME_WIDTH, console.width - sum(widths[index] for index in part))
        printed = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        printed.add_column(Text(_elide_middle(escape_controls(table.name_title), name_width)), overflow="fold")
        for index in part:
            is_text = columns[index].kind == "text"
            printed.add_column(Text(titles[index]), justify="left" if is_text else "right", overflow="fold")
        for name, row in zip(_shorten_names(names, name_width), rows, strict=True):
            printed.add_row(Text(name), *(Text(row[index]) for index in part))
        console.print(printed)


def _measure_columns(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> list[int]:
    return [COLUMN_GAP + max(map(cell_len, texts)) for texts in zip(titles, *rows, strict=True)]


def _split_columns(widths: Sequence[int], room: int) -> Iterator[range]:
    """Yield the indexes of as many columns at a time as fit the room."""
    start = 0
    for index in range(1, len(widths)):
        if sum(widths[start : index + 1]) > room:
            yield range(start, index)
            start = index
    yield range(start, len(widths))


def _shorten_names(names: Sequence[str], max_width: int) -> list[str]:
    """Return the names, each shortened to at most `max_width` columns.

    They first lose a hash, a provider and the words that they all start with, as far as needed and while they stay
    distinct. A name that is still long loses its middle. If two names would then look the same, they lose
    the start that they share instead.
    """
    from rapidfuzz.distance import Prefix

    shared = names[0][: Prefix.similarity(min(names), max(names))] if len(set(names)) > 1 else ""
    shared_words = re.sub(r"[^-_ /]*[-_ /]?[^-_ /]*$", "", shared)  # the last shared word stays, for context
    for spare in (HASH, PROVIDER, "^" + re.escape(re.sub(PROVIDER, "", shared_words))):
        shorter = [re.sub(spare, "", name) for name in names]
        if max(map(cell_len, names)) > max_width and len(set(shorter) - {""}) == len(set(names) - {""}):
            names = shorter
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
