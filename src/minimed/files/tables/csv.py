"""Read the rows of a CSV or TSV file, and keep the text that is written to one from being run as a formula.

The delimiter may be a comma, a semicolon, a tab or a vertical bar.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TextIO

from minimed.errors import InputError
from minimed.files.tables.rows import (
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
from minimed.formatting import join_truncated, pluralize

DELIMITERS = ",;\t|"
# Limits on the values that `_warn_of_swallowed_rows` remembers from each column.
MAX_VALUE_LENGTH, MAX_VALUES = 300, 1000
# Text that a spreadsheet would run as a formula. It matches after apostrophes too, so that escaping can be undone.
FORMULA = re.compile(r"'*(\s*[=+@-]|[\t\r])")


def escape_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` adds."""
    return text.removeprefix("'") if FORMULA.match(text) else text


def read_csv(file: TextIO, columns: Columns, warnings: list[str]) -> Iterator[Row]:
    """Yield the data rows of the file, and append any warnings to `warnings`.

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
    file.seek(0)
    grid = _warn_of_swallowed_rows(_parse_strictly(file, delimiter, columns.source), delimiter, warnings)
    yield from read_grid(grid, columns, reject_extra_cells=True)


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


def _parse_strictly(file: TextIO, delimiter: str, source: object) -> Grid:
    """Yield each row's location and cells. Raise InputError for a misplaced quote or a row that is too large."""
    reader, line = csv.reader(read_lines(file, source), delimiter=delimiter, strict=True), 1
    try:
        for cells in reader:
            if len(cells) > MAX_COLUMNS:
                raise make_size_error(source, f"line {line}")
            yield f"line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise make_size_error(source, f"line {line}") from None
        raise InputError(
            f"{source}: the row that starts on line {line} has an unclosed or stray quote. "
            'Close it, and write a quote inside a quoted cell as "".'
        ) from None


def _warn_of_swallowed_rows(grid: Grid, delimiter: str, warnings: list[str]) -> Grid:
    """Yield the grid unchanged, and then append a warning if some cells seem to contain other rows.

    Two stray quotes make valid CSV, in which the rows between them are swallowed by one cell. A cell is reported if it
    looks like such rows, and one of the values in it also occurs elsewhere in the column where it would belong.
    """
    seen: defaultdict[int, set[str]] = defaultdict(set)
    suspects: dict[str, list[tuple[int, str]]] = {}
    for location, cells in grid:
        for index, cell in enumerate(cells):
            if "\n" in cell and (swallowed := _find_swallowed_values(cell, index, len(cells), delimiter)):
                suspects[location] = swallowed
            elif len(cell) <= MAX_VALUE_LENGTH and len(seen[index]) < MAX_VALUES:
                seen[index].add(cell.strip())
        yield location, cells
    locations = [
        location for location, swallowed in suspects.items() if any(value in seen[index] for index, value in swallowed)
    ]
    if locations:
        warnings.append(
            f"A stray quote has probably swallowed other rows in {pluralize(len(locations), 'row')}: "
            f"{join_truncated(locations)}. "
            'Write a quote inside a cell as "", with quotes around the cell.'
        )


def _find_swallowed_values(cell: str, column: int, width: int, delimiter: str) -> list[tuple[int, str]]:
    """Return the (column index, value) pairs that a multi-line cell would hide if it had swallowed other rows.

    Its first line would then hold the rest of this row, and its last line the start of another. The list is empty if
    those lines have too few delimiters for that. `column` is the cell's index, and `width` is the row's length.
    """
    first, last = cell.partition("\n")[0].split(delimiter), cell.rpartition("\n")[2].split(delimiter)
    if len(first) < width - column or len(last) <= column:
        return []
    after = zip(range(width - 1, column, -1), reversed(first), strict=False)
    before = zip(range(column), last, strict=False)
    return [(index, value.strip()) for index, value in (*after, *before) if value.strip()]
