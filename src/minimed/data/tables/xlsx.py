"""Read the rows of an XLSX workbook with openpyxl, from the one sheet that has the required columns.

The values are streamed. A stream shows no merged cells, hidden rows or uncalculated formulas, so a workbook that may
have any is also loaded whole, which doubles the time.
"""

import math
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path
from typing import Any, BinaryIO
from warnings import catch_warnings

from openpyxl import load_workbook
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange

from minimed.data.tables.rows import HEADER_SEARCH_ROWS, UNCALCULATED, Columns, Grid, Row, format_cell, read_grid
from minimed.data.text import MB
from minimed.errors import SPREADSHEET_ERROR, InputError
from minimed.formatting import join_truncated, pluralize

MAX_UNPACKED = 200 * MB
MAX_CELLS = 5_000_000
# In a sheet's XML, a merged cell, a hidden row, or the end of a formula whose value may be missing or 0.
NEEDS_WHOLE_LOAD = re.compile(
    rb"""mergeCell\s|row\s[^<>]*\bhidden=["'](?:1|true)|(?:</(?:\w+:)?f>|<(?:\w+:)?f\b[^<>]*/>)(?!<v>[^<0])"""
)
# In a sheet's XML, a range for each of whose cells openpyxl makes an object.
FILLED_RANGE = re.compile(rb"""[<:](?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([\w$]+:[\w$]+)""")
# Programs that write formulas without calculating them store 0, and ask Excel to calculate on opening. openpyxl
# reports that request even where there is none.
NEEDS_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](?:1|true)""")
FORMAT_LITERAL = re.compile(r'"[^"]*"|\\.|_.|\[[^\]]*\]')  # the parts of a number format that do not affect the number


@dataclass
class _Sheet:
    """What is read from one worksheet. Rows and columns count from 1."""

    texts: dict[int, dict[int, str]] = field(default_factory=dict)  # of the cells that have a value, by row and column
    width: int = 0
    rounded: set[tuple[int, int]] = field(default_factory=set)  # the percentages whose text hides some digits
    months: list[tuple[int, int]] = field(default_factory=list)  # the dates that are shown without their day, the 1st
    blank_or_zero: list[Any] = field(default_factory=list)  # the cells that may be uncalculated formulas
    hidden_rows: set[int] = field(default_factory=set)
    merged: list[Any] = field(default_factory=list)  # each range of merged cells

    def list_cells(self, texts: dict[int, str]) -> list[str]:
        """Return one row's texts for every column."""
        return [texts.get(column, "") for column in range(1, self.width + 1)]


def read_workbook(path: Path, columns: Columns, exact_columns: Sequence[str], warnings: list[str]) -> Iterator[Row]:
    """Yield the data rows of the sheet that has the required columns. Hidden rows are included, with a warning."""
    try:
        with catch_warnings(action="ignore"), path.open("rb") as file:  # openpyxl's warnings may quote a cell
            sheet = _load_sheet(path, file, columns)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception:  # openpyxl lets through whatever a damaged file causes
        raise InputError(f"{path}: the workbook is damaged. Open it in Excel and save it again as .xlsx.") from None
    header_row = next((n for n, texts in sheet.texts.items() if columns.matches(list(texts.values()))), 0)
    positions = columns.locate(sheet.list_cells(sheet.texts.get(header_row, {})))
    requested = {index + 1: name for name, index in positions.items()}
    below_header = (position for position in sorted(sheet.rounded) if position[0] > header_row)
    rounded = [(row, requested[column]) for row, column in below_header if column in requested]
    if unclear := [f"{name} rounded in sheet row {row}" for row, name in rounded if name in exact_columns]:
        raise InputError(
            f"{path}: Excel shows {unclear[0]}, so the right value is unclear. "
            "Show all of that column's decimals, or round its values."
        )
    if places := list(dict.fromkeys(f"sheet row {row}" for row, _ in rounded)):
        warnings.append(
            f"Percentages are read as Excel shows them, which rounds some in {pluralize(len(places), 'row')}: "
            f"{join_truncated(places)}. If their digits matter, show more decimals."
        )
    for number, column in sheet.months:  # Excel stores a typed "March 2024" as the first of that month
        if requested.get(column) in exact_columns and column in sheet.texts[number]:
            sheet.texts[number][column] = sheet.texts[number][column].removesuffix("-01")
    rows = list(read_grid(_make_grid(sheet, header_row, set(requested)), columns, reject_extra_cells=False))
    hidden_places = {f"sheet row {number}" for number in sheet.hidden_rows}
    if hidden := [str(row) for row in rows if row.place in hidden_places]:
        warnings.append(
            f"The sheet has {pluralize(len(hidden), 'hidden or filtered row')}, read like any other: "
            f"{join_truncated(hidden)}. To leave rows out, delete them."
        )
    # A banner, such as a ward's name between the rows, would pass as a note whose fields are absent.
    fields = [column for column, name in requested.items() if name in exact_columns]
    banners = {
        f"sheet row {one.min_row}" for one in sheet.merged if any(one.min_col < n <= one.max_col for n in fields)
    }
    for row in rows:
        yield replace(row, fault="a field that a merged cell covers") if row.place in banners else row


def _load_sheet(path: Path, file: BinaryIO, columns: Columns) -> _Sheet:
    """Return the sheet that has the required columns."""
    with zipfile.ZipFile(file) as archive:
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise InputError(f"{path}: not an .xlsx workbook. Save it as .xlsx or CSV.")
        _check_size(path, 0, sum(member.file_size for member in archive.infolist()))
        xml = b"".join(archive.read(name) for name in archive.namelist() if "sharedStrings" not in name)
    sheets = _stream_sheets(path, load_workbook(file, read_only=True, data_only=True, keep_links=False))
    name = _choose_sheet(path, sheets, columns)
    sheet = sheets[name]
    if NEEDS_WHOLE_LOAD.search(xml):
        ranges = (CellRange(ref.decode()) for ref in FILLED_RANGE.findall(xml))
        _check_size(path, sum(math.prod(cells.size.values()) for cells in ranges), 0)
        _add_details(sheet, load_workbook(file, keep_links=False)[name], xml)
        _check_size(path, len(sheet.texts) * sheet.width, 0)
    return sheet


def _stream_sheets(path: Path, book: Any) -> dict[str, _Sheet]:
    """Return each worksheet's values by its name. Refuse a workbook that would exhaust memory, as a tiny one can."""
    if not book.worksheets:
        raise InputError(f"{path}: has no sheet that can be read. Save it as an ordinary .xlsx workbook, or as CSV.")
    sheets, area, work, characters = {}, 0, 0, 0
    for worksheet in book.worksheets:
        worksheet.reset_dimensions()  # the stored ones may be wrong
        sheet = sheets[worksheet.title] = _Sheet()
        height = 0
        for number, row in enumerate(worksheet.iter_rows(), 1):
            stored = [cell for cell in row if cell is not EMPTY_CELL]
            sheet.blank_or_zero += [cell for cell in stored if cell.data_type in ("n", "str") and not cell.value]
            if texts := {cell.column: _read_cell(cell, sheet) for cell in stored if cell.value is not None}:
                sheet.texts[number], sheet.width, height = texts, max(sheet.width, *texts), number
            characters += sum(map(len, texts.values()))
            work += max(1, len(stored), len(row) // 100)  # empty rows and the gaps in a row take time too
            _check_size(path, max(work, area + height * sheet.width), characters)
        area += height * sheet.width
    return sheets


def _add_details(sheet: _Sheet, whole: Any, xml: bytes) -> None:
    """Add what only `whole`, the worksheet with its formulas, shows. `xml` is that of the workbook and its sheets."""
    is_stale = bool(NEEDS_CALCULATION.search(xml))
    lacks_texts = b"</f></c>" in xml  # as R writes a formula. One that gave "" has an empty value after it.
    for cell in sheet.blank_or_zero:
        lacks_value = lacks_texts if cell.data_type == "str" else is_stale or cell.value is None
        if lacks_value and whole.cell(cell.row, cell.column).data_type == "f":
            sheet.texts.setdefault(cell.row, {})[cell.column] = UNCALCULATED
    sheet.hidden_rows = {number for number, row in whole.row_dimensions.items() if row.hidden}
    sheet.merged = list(whole.merged_cells.ranges)
    for cells in sheet.merged:
        for row, column in list(cells.cells)[1:]:  # LibreOffice keeps the values that a merged cell covers
            sheet.texts.get(row, {}).pop(column, None)
            sheet.rounded.discard((row, column))


def _check_size(path: Path, cells: int, unpacked: int) -> None:
    if unpacked > MAX_UNPACKED:
        raise InputError(f"{path}: unpacks to more than the limit of {MAX_UNPACKED // MB} MB. Save it as CSV.")
    if cells > MAX_CELLS:
        raise InputError(
            f"{path}: its sheets span more than the limit of {MAX_CELLS:,} cells. "
            "Delete stray cells far from the table, or save it as CSV."
        )


def _read_cell(cell: Any, sheet: _Sheet) -> str:
    """Return a cell's text. A percentage is given as Excel shows it, and the sheet notes if that rounds it."""
    value = cell.value
    if cell.data_type == "e":
        return str(value) if SPREADSHEET_ERROR.fullmatch(str(value)) else "#ERROR!"
    if isinstance(value, str):  # a workbook spells a carriage return as _x000D_
        return format_cell(unescape(value))
    if isinstance(value, datetime) and value.time() == time():
        if value.day == 1 and re.fullmatch("[^d]*m[^d]*", FORMAT_LITERAL.sub("", cell.number_format).lower()):
            sheet.months.append((cell.row, cell.column))
        return str(value.date())
    if cell.data_type == "n" and "%" in (shown := FORMAT_LITERAL.sub("", cell.number_format).partition(";")[0]):
        text = _format_percentage(value, shown)
        if not math.isclose(float(text[:-1]), 100 * value):
            sheet.rounded.add((cell.row, cell.column))
        return text
    return format_cell(value)


def _format_percentage(value: float, number_format: str) -> str:
    """Return a number as a percentage, with as many decimals as its format shows."""
    decimals = number_format.partition(".")[2]
    with localcontext(rounding=ROUND_HALF_UP):  # as Excel rounds, from the 15 digits that it shows at most
        text = f"{Decimal(f'{value:.15g}') * 100:.{decimals.count('0') + decimals.count('#')}f}"
    if "#" in decimals:  # it marks a digit that is shown only if it is not 0
        text = text.rstrip("0").rstrip(".")
    return f"{text}%"


def _choose_sheet(path: Path, sheets: dict[str, _Sheet], columns: Columns) -> str:
    """Return the name of the sheet that has the required columns. Raise InputError unless exactly one has them."""
    headers = {
        name: columns.guess_header([list(row.values()) for n, row in sheet.texts.items() if n <= HEADER_SEARCH_ROWS])
        for name, sheet in sheets.items()
    }
    if len(matching := [f'"{name}"' for name, header in headers.items() if columns.matches(header)]) > 1:
        raise InputError(
            f"{path}: more than one sheet has the columns: {join_truncated(matching)}. Keep one, or save it as CSV."
        )
    if not any(sheet.texts for sheet in sheets.values()):
        raise InputError(f"{path}: the workbook is empty. Export it again.")
    name = columns.choose_best_header(headers)
    columns.require(headers[name])
    return name


def _make_grid(sheet: _Sheet, header_row: int, requested: set[int]) -> Grid:
    """Yield each row's location and cells. `requested` has the numbers of the columns in use.

    Below the header, a cell that is merged over several rows gives its text to each of them that has a requested cell
    of its own. Any other such row only continues the one above it, and is left out.
    """
    continued: defaultdict[int, dict[int, str]] = defaultdict(dict)  # as `sheet.texts`
    for cells in (cells for cells in sheet.merged if cells.min_row > header_row):
        for number in range(cells.min_row + 1, cells.max_row + 1):
            continued[number][cells.min_col] = sheet.texts.get(cells.min_row, {}).get(cells.min_col, "")
    for number, texts in sorted(sheet.texts.items()):
        above = continued.get(number, {})
        if any(texts.get(column) for column in requested) or (any(texts.values()) and requested.isdisjoint(above)):
            yield f"sheet row {number}", sheet.list_cells(texts | above)
