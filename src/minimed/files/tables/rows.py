"""Rows from a grid of cells, as CSV and workbooks have."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from minimed.errors import SPREADSHEET_ERROR, InputError
from minimed.formatting import join_truncated

MAX_ROWS = 200_000
MAX_COLUMNS = 16_384
MAX_CELL = 10_000_000
HEADER_SEARCH_ROWS = 50
MAX_NAME_LENGTH = 60


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # among the data rows that are not empty, from 1
    cells: Mapping[str, str]  # a null or absent cell has no key
    place: str = ""
    fault: str = ""

    def __str__(self) -> str:
        return f"row {self.number} ({self.place})" if self.place else f"row {self.number}"


def normalize_column(header: str) -> str:
    return re.sub(r"[\s_]+", "_", header.replace("\ufeff", "").replace("\u200b", "").strip().casefold())


def normalize_label(label: str) -> str:
    """` Yes ` is `yes`, and `1.0` (or `1,0`, from a European Excel) is `1`."""
    return re.sub(r"^(\d+)(\.0+|,00?)$", r"\1", label.strip().casefold())


def make_size_error(source: object, location: str) -> InputError:
    limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELL:,} characters in a row"
    return InputError(f"{source}: {location} is past the limits of {limits}. Split the file.")


@dataclass(frozen=True)
class Columns:
    """The columns that are wanted from a source, and how to find them in its header."""

    source: object
    required: Sequence[str]
    optional: Sequence[str] = ()

    def count_found(self, header: Sequence[str]) -> int:
        keys = {normalize_column(cell) for cell in header if len(cell) < 200}
        return sum(normalize_column(name) in keys for name in self.required)

    def matches(self, header: Sequence[str]) -> bool:
        return self.count_found(header) == len(self.required)

    def guess_header(self, top_rows: Sequence[Sequence[str]]) -> list[str]:
        non_empty = ([cell for cell in cells if cell.strip()] for cells in top_rows)
        return max(non_empty, key=lambda cells: (self.count_found(cells), min(len(cells), 2)), default=[])

    def choose_best_header(self, headers: Mapping[str, Sequence[str]]) -> str:
        return max(headers, key=lambda name: (self.count_found(headers[name]), len(headers[name])))

    def require(self, header: Sequence[str]) -> None:
        keys = set(map(normalize_column, header))
        missing = [name for name in self.required if normalize_column(name) not in keys]
        if not missing:
            return
        hint = f"Name the columns {', '.join(self.required)}"
        # A row that has few of the names may be a patient's.
        if 2 * self.count_found(header) < len(self.required):
            raise InputError(
                f"{self.source}: no header has a column named {' or '.join(missing)}. "
                f"{hint}, within the limit of the first {HEADER_SEARCH_ROWS} rows."
            )
        raise InputError(
            f"{self.source}: no column named {' or '.join(missing)}. Found: {_describe_header(header)}. {hint}."
        )

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        keys = list(map(normalize_column, header))
        requested = {name: normalize_column(name) for name in (*self.required, *self.optional)}
        if repeated := [name for name, key in requested.items() if keys.count(key) > 1]:
            raise InputError(
                f"{self.source}: more than one column is named {' or '.join(repeated)}. "
                f"Found: {_describe_header(header)}. Rename or delete the extra one."
            )
        return {name: keys.index(key) for name, key in requested.items() if key in keys}


def _describe_header(header: Sequence[str]) -> str:
    if any(
        len(cell) > MAX_NAME_LENGTH or not cell.isprintable() or re.search(r"\d{3}|\w\.(\s|$)", cell) for cell in header
    ):
        return f"{len(header):,} cells that may not be a header"
    return join_truncated([f'"{cell}"' for cell in header], 20)


Grid = Iterator[tuple[str, list[str]]]  # each row's place and cells

UNCALCULATED = "\0formula"  # stands in a workbook's cell for a formula that has no value yet
SPILL = "more cells than the header has names (put quotes around text that holds the separator, or name the column)"


def read_grid(grid: Grid, columns: Columns, may_spill: bool) -> Iterator[Row]:
    """With `may_spill`, a cell past the last named column is taken for the rest of a note that had no quotes."""
    header = next((cells for _, cells in grid if columns.matches(cells)), [])
    positions = columns.locate(header)
    width = max((index + 1 for index, name in enumerate(header) if name.strip()), default=0)
    number = 0
    for location, cells in grid:
        requested = {name: cells[index] for name, index in positions.items() if index < len(cells)}
        # A helper column's formula is often dragged far below the data.
        if not any(map(str.strip, requested.values())) and all(map(_is_empty_cell, cells)):
            continue
        number += 1
        spills = may_spill and any(cell.strip() for cell in cells[width:])
        yield Row(number, requested, location, SPILL if spills else "")


def _is_empty_cell(cell: str) -> bool:
    return not cell.strip() or cell == UNCALCULATED or bool(SPREADSHEET_ERROR.fullmatch(cell.strip()))
