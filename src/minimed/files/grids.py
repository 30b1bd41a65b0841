"""Rows from a grid of cells, as CSV and workbooks have."""

from collections.abc import Iterator

from minimed.errors import SPREADSHEET_ERROR
from minimed.files.rows import Columns, Row

Grid = Iterator[tuple[str, list[str]]]  # each row's place and cells

UNCALCULATED = "\0formula"  # stands in a workbook's cell for a formula that has no value yet
SPILL = "more cells than the header has names (put quotes around text that holds the separator, or name the column)"


def read_grid(grid: Grid, columns: Columns, may_spill: bool) -> Iterator[Row]:
    """With `may_spill`, a cell past the last named column is taken for the rest of a note that had no quotes."""
    header = next((cells for _, cells in grid if columns.matches(cells)), [])
    positions = columns.locate(header)
    width = max((at + 1 for at, name in enumerate(header) if name.strip()), default=0)
    number = 0
    for place, cells in grid:
        wanted = {name: cells[at] for name, at in positions.items() if at < len(cells)}
        # A helper column's formula is often dragged far below the data.
        if not any(map(str.strip, wanted.values())) and all(map(_holds_nothing, cells)):
            continue
        number += 1
        spills = may_spill and any(cell.strip() for cell in cells[width:])
        yield Row(number, wanted, place, SPILL if spills else "")


def _holds_nothing(cell: str) -> bool:
    return not cell.strip() or cell == UNCALCULATED or bool(SPREADSHEET_ERROR.fullmatch(cell.strip()))
