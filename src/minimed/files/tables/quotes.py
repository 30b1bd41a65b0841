"""Detect two stray quotes in a CSV file. They make valid CSV, in which one cell swallows the rows between them."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from minimed.errors import InputError
from minimed.files.tables.rows import Grid
from minimed.formatting import join_truncated, pluralize

MAX_VALUE_LENGTH, MAX_VALUES = 300, 1000  # limits on the values that are remembered from each column
CHANCE_RATE = 0.1  # among many notes of several lines, up to this share may look like rows by chance


@dataclass(frozen=True)
class _HiddenRows:
    """What a cell holds, if its lines are rows."""

    values: list[tuple[int, str]]  # the index and value of each other column
    fits_exactly: bool  # whether each line has just as many cells as a row needs


def refuse_swallowed_rows(grid: Grid, delimiter: str, source: object) -> Grid:
    """Yield the grid unchanged, and then raise InputError if some cells contain other rows.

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
    after = [
        (width - offset, row[-offset]) for row in (first, *between) for offset in range(1, width - column)
    ]  # any extra delimiters belong to the cell's own column
    before = [(index, row[index]) for row in (*between, last) for index in range(column)]
    values = [(index, value) for index, value in (*after, *before) if value.strip()]
    # In prose, a space follows each comma or semicolon.
    if not values or (column and last[column].startswith(" ")) or all(value[0] == " " for _, value in values):
        return None
    return _HiddenRows(values, not any(extra) and not any(value[0] == " " for _, value in values))
