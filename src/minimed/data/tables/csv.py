"""Read the rows of a CSV or TSV file, and keep the text that is written to one from being run as a formula."""

import csv
import gzip
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import TextIO

from minimed.data.tables.rows import (
    HEADER_SEARCH_ROWS,
    MAX_CELL,
    MAX_COLUMNS,
    MAX_ROWS,
    Columns,
    Grid,
    Row,
    make_size_error,
    read_grid,
)
from minimed.errors import InputError
from minimed.formatting import join_truncated, pluralize

DELIMITERS = ",;\t|"
UNQUOTED_DELIMITERS = "\t|"  # databases write these without any quoting, since text seldom holds them
MARKDOWN_FENCE = re.compile(r" *``` *\w* *")
# Text that a spreadsheet would run as a formula. It matches after apostrophes too, so that escaping can be undone.
FORMULA = re.compile(r"'*(\s*[=+@-]|[\t\r])")
MAX_VALUE_LENGTH, MAX_VALUES = 300, 1000  # limits on the values that are remembered from each column
CHANCE_RATE = 0.1  # among many notes of several lines, up to this share may look like rows by chance


class ShortRow(Row):
    """A row that ends before a required column. It may be a piece of a note whose line breaks were not quoted."""


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` adds."""
    return text.removeprefix("'") if FORMULA.match(text) else text


def read_csv(file: TextIO, columns: Columns) -> Iterator[Row]:
    """Yield the data rows of the file.

    The delimiter is the one under which the header has the most required columns. A first line such as `sep=;`, which
    Excel understands, overrides that.
    """
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    sep_line = re.fullmatch(r'"?sep=(.)"?\W*', file.readline(100), re.IGNORECASE)
    delimiters = sep_line[1] if sep_line else DELIMITERS
    headers = {delimiter: _guess_header(delimiter, file, columns) for delimiter in delimiters}
    delimiter = columns.choose_best_header(headers)
    if headers[delimiter]:
        columns.require(headers[delimiter])
    grid = _parse_strictly(file, delimiter, columns.source, is_quoted=not _is_unquoted_export(file, delimiter, columns))
    grid = _refuse_swallowed_rows(grid, delimiter, columns.source)
    for row in read_grid(grid, columns, reject_extra_cells=True):
        is_whole = all(name in row.cells for name in columns.required)
        yield row if is_whole else ShortRow(row.number, row.cells, row.place, row.fault)


def stream_csv(path: Path) -> Iterator[dict[str, str]]:
    """Yield the rows of a published CSV file, which may be compressed and have gigabytes. Nothing is detected."""
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
        rows = filter(None, csv.reader(file, strict=True))
        header = next(rows, [])
        yield from (dict(zip(header, cells, strict=True)) for cells in rows)


def read_lines(file: TextIO, source: object) -> Iterator[str]:
    """Yield the lines of a file. Raise InputError if a line is too long or there are too many."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_CELL + 1), ""), 1):
        if len(line) > MAX_CELL or number > 50 * MAX_ROWS:
            raise make_size_error(source, f"line {number}")
        yield line


def _guess_header(delimiter: str, file: TextIO, columns: Columns) -> list[str]:
    """Return the likeliest header among the first rows, when the file is split at this delimiter."""
    file.seek(0)
    top_rows: list[list[str]] = []
    with suppress(csv.Error, ValueError):  # a wrong delimiter, or a problem that `_parse_strictly` will report
        for cells in islice(csv.reader(read_lines(file, columns.source), delimiter=delimiter), HEADER_SEARCH_ROWS):
            if len(cells) > MAX_COLUMNS and not top_rows:
                raise make_size_error(columns.source, "line 1")
            top_rows.append([cell[:200] for cell in cells[:MAX_COLUMNS]])
            if columns.matches(top_rows[-1]):
                break
    return columns.guess_header(top_rows)


def _is_unquoted_export(file: TextIO, delimiter: str, columns: Columns) -> bool:
    """Return whether the file's quotes are plain text: they are not valid quoting, and every line is a whole row."""
    if delimiter not in UNQUOTED_DELIMITERS:
        return False
    with suppress(InputError):
        deque(_parse_strictly(file, delimiter, columns.source), maxlen=0)
        return False
    rows = (cells for _, cells in _parse_strictly(file, delimiter, columns.source, is_quoted=False))
    from_header = dropwhile(lambda cells: not columns.matches(cells), rows)
    return len({len(cells) for cells in from_header if any(map(str.strip, cells))}) == 1


def _parse_strictly(file: TextIO, delimiter: str, source: object, is_quoted: bool = True) -> Grid:
    """Yield each row's location and cells. Raise InputError for a misplaced quote or a row that is too large."""
    file.seek(0)
    lines, line = read_lines(file, source), 1
    reader = csv.reader(lines, delimiter=delimiter, strict=True, quotechar='"' if is_quoted else None)
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise make_size_error(source, f"line {line}")
            if len(cells) == 1 and MARKDOWN_FENCE.fullmatch(cells[0]):
                raise InputError(f"{source}: line {line} is a Markdown fence. Delete all but the table's own lines.")
            yield f"line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise make_size_error(source, f"line {line}") from None
        raise InputError(
            f"{source}: the row that starts on line {line} has an unclosed or stray quote. "
            'Close it, and write a quote inside a quoted cell as "".'
        ) from None


@dataclass(frozen=True)
class _HiddenRows:
    """What a cell holds, if its lines are rows."""

    values: list[tuple[int, str]]  # the index and value of each other column
    fits_exactly: bool  # whether each line has just as many cells as a row needs


def _refuse_swallowed_rows(grid: Grid, delimiter: str, source: object) -> Grid:
    """Yield the grid unchanged, and then raise InputError if some cells contain other rows.

    Two stray quotes make valid CSV, in which one cell swallows the rows between them.
    Every line of such a cell has the delimiters of a row, and one of the values between them occurs elsewhere in its
    column. If no column repeats a value, it is enough that the lines fit exactly and no other cell has several lines.
    """
    seen: defaultdict[int, Counter[str]] = defaultdict(Counter)
    suspects: dict[str, _HiddenRows] = {}
    ordinary = 0  # the cells with several lines that cannot be rows
    for location, cells in grid:
        for index, cell in enumerate(cells):
            if "\n" not in cell:
                if cell.strip() and len(cell) <= MAX_VALUE_LENGTH and len(seen[index]) < MAX_VALUES:
                    seen[index][cell] += 1
            elif hidden := _split_into_rows(cell, index, len(cells), delimiter):
                suspects[location] = hidden
            else:
                ordinary += 1
        yield location, cells
    repeating = {index for index, counts in seen.items() if max(counts.values(), default=0) > 1}

    def is_swallowed(hidden: _HiddenRows) -> bool:
        if any(value in seen[index] for index, value in hidden.values):
            return True
        is_refuted = any(index in repeating for index, _ in hidden.values)
        return hidden.fits_exactly and len(hidden.values) > 1 and not ordinary and not is_refuted

    locations = [location for location, hidden in suspects.items() if is_swallowed(hidden)]
    if locations and len(locations) >= CHANCE_RATE * ordinary:
        raise InputError(
            f"{source}: a stray quote has swallowed other rows in {pluralize(len(locations), 'row')}: "
            f'{join_truncated(locations)}. Write a quote inside a cell as "", with quotes around the cell. '
            "If those lines really are one cell, save the table as .xlsx or JSONL."
        )


def _split_into_rows(cell: str, column: int, width: int, delimiter: str) -> _HiddenRows | None:
    """Read a cell's lines as rows, or return None if they cannot be.

    The first line would hold the rest of this row, and the last line the start of another. `column` is the cell's
    index, and `width` is the row's length.
    """
    lines = cell.split("\n")
    first, last = lines[0].split(delimiter), lines[-1].split(delimiter)
    between = [line.split(delimiter) for line in lines[1:-1] if line.strip()]
    extra = [len(first) - (width - column), len(last) - (column + 1), *(len(row) - width for row in between)]
    if min(extra) < 0:
        return None
    # Any extra delimiters belong to the cell's own column.
    after = [(width - offset, row[-offset]) for row in (first, *between) for offset in range(1, width - column)]
    before = [(index, row[index]) for row in (*between, last) for index in range(column)]
    values = [(index, value) for index, value in (*after, *before) if value.strip()]
    # In prose, a space follows each comma or semicolon.
    if not values or (column and last[column].startswith(" ")) or all(value[0] == " " for _, value in values):
        return None
    return _HiddenRows(values, not any(extra) and not any(value[0] == " " for _, value in values))
