"""The sheet of an XLSX workbook that has the wanted columns."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from minimed.errors import InputError
from minimed.files.grids import Grid, read_grid
from minimed.files.rows import HEADER_SEARCH_ROWS, MAX_ROWS, Columns, Row
from minimed.files.text import normalize_newlines
from minimed.files.xlsx import Unseen, check_size, unseen_in
from minimed.formatting import join_truncated, pluralize

Sheet = Sequence[Sequence[object]]


def read_workbook(path: Path, columns: Columns, warnings: list[str]) -> Iterator[Row]:
    from python_calamine import CalamineWorkbook

    with _damage(path):
        check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
        name = _choose(path, sheets, columns)
        unseen = unseen_in(path, name)
    hidden, places = [], set(map(_place, unseen.hidden_rows))
    for row in read_grid(_grid(sheets[name], unseen), columns, may_spill=False):
        if row.place in places:
            hidden.append(str(row))
        yield row
    if hidden:
        warnings.append(
            f"The sheet has {pluralize(len(hidden), 'hidden or filtered row')}, read like any other: "
            f"{join_truncated(hidden)}. "
            "To leave rows out, delete them."
        )


def format_cell(cell: object) -> str:
    # Workbooks keep every number as a float, and every date with a time.
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return normalize_newlines(str(cell))


def _choose(path: Path, sheets: Mapping[str, Sheet], columns: Columns) -> str:
    tops = {name: [list(map(format_cell, row)) for row in rows[:HEADER_SEARCH_ROWS]] for name, rows in sheets.items()}
    headers = {name: columns.guess_header(top) for name, top in tops.items()}
    if len(fitting := [f'"{name}"' for name, header in headers.items() if columns.matches(header)]) > 1:
        raise InputError(
            f"{path}: more than one sheet has the columns: {join_truncated(fitting)}. Keep one, or save it as CSV."
        )
    if not any(sheets.values()):
        raise InputError(f"{path}: the workbook is empty. Export it again.")
    name = columns.choose_best_header(headers)
    columns.require(headers[name])
    return name


def _grid(sheet: Sheet, unseen: Unseen) -> Grid:
    # calamine ends the sheet at its last value, and a row of formulas may lie below that.
    height = min(MAX_ROWS + HEADER_SEARCH_ROWS, max((row for row, _ in unseen.cells), default=0))
    for number in range(1, max(height, len(sheet)) + 1):
        cells = sheet[number - 1] if number <= len(sheet) else [""] * len(sheet[0])
        yield _place(number), [unseen.cells.get((number, at)) or format_cell(cell) for at, cell in enumerate(cells, 1)]


def _place(number: int) -> str:
    return f"sheet row {number}"


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    from python_calamine import CalamineError

    in_archive = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
    in_xml = (CalamineError, SyntaxError, LookupError, ValueError, OverflowError)
    try:
        yield
    except (*in_archive, *in_xml):
        raise InputError(f"{path}: the workbook is damaged. Open it in Excel and save it again as .xlsx.") from None
