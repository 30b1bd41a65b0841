"""Write rows, or several tables at once, as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from minimed.data.tables.csv import escape_formula
from minimed.formatting import make_printable
from minimed.tables import Cell, Column, Table


def format_csv(rows: Sequence[Mapping[str, Any]], first_columns: Sequence[str] = ()) -> Iterator[str]:
    """Yield a byte order mark, a header and the rows as CSV. The columns are all the keys that any row has."""
    columns = list(dict.fromkeys([*first_columns, *(name for row in rows for name in row)]))
    text = io.StringIO()
    for cells in (columns, *(map(row.get, columns) for row in rows)):
        csv.writer(text).writerow(escape_formula(cell) if isinstance(cell, str) else cell for cell in cells)
    yield "\ufeff" + text.getvalue()  # without the mark, Excel reads UTF-8 as Windows-1252


def flatten_tables(tables: Iterable[Table]) -> list[dict[str, Any]]:
    """Return the tables' rows as unrounded values by key. Rows that name the same thing, and agree, become one."""
    lines: list[dict[str, Any]] = []
    by_names: dict[frozenset[tuple[str, str]], dict[str, Any]] = {}
    for table in (table.select("csv") for table in tables):
        for row in table.rows:
            cells = list(zip(table.columns, row, strict=False))
            line = {key: value for column, cell in cells for key, value in _flatten_cell(column, cell).items()}
            names = frozenset((one.title, cell.value) for one, cell in cells if one.kind in ("label", "model"))
            earlier = by_names.setdefault(names, line)
            if earlier is not line and all(earlier.get(key, value) == value for key, value in line.items()):
                earlier |= line
            else:
                lines.append(line)
    return lines


def _flatten_cell(column: Column, cell: Cell) -> dict[str, Any]:
    """Return a cell's value under its column's key, and the ends of its interval if the column has any."""
    key = column.key or re.sub(r"\W+", "_", column.title.lower()).strip("_")
    values = {key: make_printable(cell.mean) if isinstance(cell.mean, str) else cell.mean}
    if cell.ci or column.interval != "inline":
        prefix = "" if key == "mean" else f"{key}_"
        values |= zip((f"{prefix}ci_low", f"{prefix}ci_high"), cell.ci or (None, None), strict=True)
    return values
