"""Read the rows of an XLSX workbook with openpyxl, from the one sheet that has the required columns."""

import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from minimed.data.tables.rows import HEADER_SEARCH_ROWS, UNCALCULATED, Columns, Grid, Row, format_cell, read_grid
from minimed.data.text import MB
from minimed.errors import SPREADSHEET_ERROR, InputError
from minimed.formatting import join_truncated, pluralize

MAX_UNPACKED = 200 * MB
MAX_CELLS = 5_000_000
# In a sheet's XML, a range for each of whose cells openpyxl makes an object.
FILLED_RANGE = re.compile(rb"""[<:](?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([\w$]+:[\w$]+)""")
# Programs that write formulas without calculating them store 0, and ask Excel to calculate on opening. openpyxl
# reports that request even where there is none.
NEEDS_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")
FORMAT_LITERAL = re.compile(r'"[^"]*"|\\.|_.|\[[^\]]*\]')  # the parts of a number format that do not affect the number

Position = tuple[int, int]  # a row and a column, counted from 1


def read_workbook(path: Path, columns: Columns, exact_columns: Sequence[str], warnings: list[str]) -> Iterator[Row]:
    """Yield the data rows of the sheet that has the required columns. Hidden rows are included, with a warning."""
    try:
        with catch_warnings(action="ignore"):  # openpyxl's warnings may quote a cell
            sheets = _load_sheets(path)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception:  # openpyxl lets through whatever a damaged file causes
        raise InputError(f"{path}: the workbook is damaged. Open it in Excel and save it again as .xlsx.") from None
    sheet, rows = sheets[_choose_sheet(path, {name: rows for name, (_, rows) in sheets.items()}, columns)]
    hidden_places = {f"sheet row {number}" for number, row in sheet.row_dimensions.items() if row.hidden}
    hidden = []
    for row in read_grid(_make_grid(sheet, rows, columns, exact_columns, warnings), columns, reject_extra_cells=False):
        if row.place in hidden_places:
            hidden.append(str(row))
        yield row
    if hidden:
        warnings.append(
            f"The sheet has {pluralize(len(hidden), 'hidden or filtered row')}, read like any other: "
            f"{join_truncated(hidden)}. To leave rows out, delete them."
        )


def _load_sheets(path: Path) -> dict[str, tuple[Any, list[list[str]]]]:
    """Return each worksheet with the text of its cells, by its name."""
    from openpyxl import load_workbook
    from openpyxl.worksheet.cell_range import CellRange

    with zipfile.ZipFile(path) as archive:
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise InputError(f"{path}: not an .xlsx workbook. Save it as .xlsx or CSV.")
        _check_size(path, 0, sum(member.file_size for member in archive.infolist()))
        xml = b"".join(archive.read(name) for name in archive.namelist() if "sharedStrings" not in name)
    _check_size(path, sum(math.prod(CellRange(ref.decode()).size.values()) for ref in FILLED_RANGE.findall(xml)), 0)
    stale_values = (None, 0) if NEEDS_CALCULATION.search(xml) else (None,)
    with path.open("rb") as file:
        extents, formulas = _scan_cells(path, load_workbook(file, read_only=True, keep_links=False))
        book = load_workbook(file, data_only=True, keep_links=False)
    if not book.worksheets:
        raise InputError(f"{path}: has no sheet that can be read. Save it as an ordinary .xlsx workbook, or as CSV.")
    sheets = {}
    for name, (height, width) in extents.items():
        rows = [list(map(_read_cell, row)) for row in book[name].iter_rows(max_row=height, max_col=width)]
        for row, column in formulas[name]:
            if (cell := book[name].cell(row, column)).data_type == "n" and cell.value in stale_values:
                rows[row - 1][column - 1] = UNCALCULATED
        sheets[name] = book[name], rows
    return sheets


def _scan_cells(path: Path, book: Any) -> tuple[dict[str, Position], dict[str, list[Position]]]:
    """Stream a workbook, and return the last filled row and column of each sheet, and the places of its formulas.

    This refuses a workbook that would exhaust memory, as even a tiny file can. It is needed for the formulas too, since
    openpyxl gives either those or their values.
    """
    from openpyxl.cell.read_only import EMPTY_CELL

    extents, formulas, area, work, characters = {}, defaultdict(list), 0, 0, 0
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # the stored ones may be wrong
        height = width = 1
        for row in sheet.iter_rows():
            stored = [cell for cell in row if cell is not EMPTY_CELL]
            work += max(1, len(stored), len(row) // 100)  # empty rows and the gaps in a row take time too
            for cell in (cell for cell in stored if cell.value is not None):
                height, width, characters = cell.row, max(width, cell.column), characters + len(str(cell.value))
                if cell.data_type == "f":
                    formulas[sheet.title].append((cell.row, cell.column))
            _check_size(path, max(work, area + height * width), characters)
        extents[sheet.title], area = (height, width), area + height * width
    return extents, formulas


def _check_size(path: Path, cells: int, unpacked: int) -> None:
    if unpacked > MAX_UNPACKED:
        raise InputError(f"{path}: unpacks to more than the limit of {MAX_UNPACKED // MB} MB. Save it as CSV.")
    if cells > MAX_CELLS:
        raise InputError(
            f"{path}: its sheets span more than the limit of {MAX_CELLS:,} cells. "
            "Delete stray cells far from the table, or save it as CSV."
        )


def _read_cell(cell: Any) -> str:
    """Return a cell's text. A percentage is given as Excel shows it, such as "0.9%" for 0.009."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if cell.data_type == "e":
        return str(value) if SPREADSHEET_ERROR.fullmatch(str(value)) else "#ERROR!"
    if isinstance(value, str):  # a workbook spells a carriage return as _x000D_
        value = unescape(value)
    elif isinstance(value, datetime) and value.time() == time():
        value = value.date()
    elif type(value) in (int, float) and "%" in (shown := FORMAT_LITERAL.sub("", cell.number_format).partition(";")[0]):
        return _format_percentage(value, shown)
    return "" if value is None else format_cell(value)


def _format_percentage(value: float, number_format: str) -> str:
    """Return a number as a percentage, with as many decimals as its format shows."""
    decimals = number_format.partition(".")[2]
    with localcontext(rounding=ROUND_HALF_UP):  # as Excel rounds, from the 15 digits that it shows at most
        text = f"{Decimal(f'{value:.15g}') * 100:.{decimals.count('0') + decimals.count('#')}f}"
    if "#" in decimals:  # it marks a digit that is shown only if it is not 0
        text = text.rstrip("0").rstrip(".")
    return f"{text}%"


def _choose_sheet(path: Path, sheets: dict[str, list[list[str]]], columns: Columns) -> str:
    """Return the name of the sheet that has the required columns. Raise InputError unless exactly one has them."""
    headers = {name: columns.guess_header(rows[:HEADER_SEARCH_ROWS]) for name, rows in sheets.items()}
    if len(matching := [f'"{name}"' for name, header in headers.items() if columns.matches(header)]) > 1:
        raise InputError(
            f"{path}: more than one sheet has the columns: {join_truncated(matching)}. Keep one, or save it as CSV."
        )
    if not any(any(row) for rows in sheets.values() for row in rows):
        raise InputError(f"{path}: the workbook is empty. Export it again.")
    name = columns.choose_best_header(headers)
    columns.require(headers[name])
    return name


def _make_grid(
    sheet: Any, rows: list[list[str]], columns: Columns, exact_columns: Sequence[str], warnings: list[str]
) -> Grid:
    """Yield each row's location and cells, and then report any percentages that were rounded.

    Below the header, a cell that is merged over several rows gives its text to each of them that has a requested cell
    of its own. Any other such row only continues the one above it, and is left out.
    """
    merged_until = {(cells.min_row, cells.min_col): cells.max_row for cells in sheet.merged_cells.ranges}
    merged: dict[int, tuple[int, str]] = {}  # by column, the last row and the text of its latest merged cell
    requested: dict[int, str] = {}  # the requested columns by their numbers, once the header has been seen
    rounded = []
    for number, texts in enumerate(rows, 1):
        place = f"sheet row {number}"
        hiding = [
            name for column, name in requested.items() if _is_rounded(sheet.cell(number, column), texts[column - 1])
        ]
        if unclear := [name for name in hiding if name in exact_columns]:
            raise InputError(
                f"{columns.source}: Excel shows {unclear[0]} rounded in {place}, so the right value is unclear. "
                "Show all of that column's decimals, or round its values."
            )
        if hiding:
            rounded.append(place)
        if requested and merged_until:
            continued = {column: text for column, (last_row, text) in merged.items() if number <= last_row}
            for column, text in enumerate(texts, 1):
                if last_row := merged_until.get((number, column)):
                    merged[column] = last_row, text
            own = requested.keys() - continued.keys()
            if continued.keys() & requested and not any(texts[column - 1] for column in own):
                continue
            if any(texts):
                texts = [continued.get(column, text) for column, text in enumerate(texts, 1)]
        if not requested and columns.matches(texts):
            requested = {index + 1: name for name, index in columns.locate(texts).items()}
        yield place, texts
    if rounded:
        warnings.append(
            f"Percentages are read as Excel shows them, which rounds some in {pluralize(len(rounded), 'row')}: "
            f"{join_truncated(rounded)}. If their digits matter, show more decimals."
        )


def _is_rounded(cell: Any, text: str) -> bool:
    """Return whether a cell is a percentage whose text hides some of its digits."""
    return cell.data_type == "n" and text.endswith("%") and not math.isclose(float(text[:-1]), 100 * cell.value)
