"""Read the rows of an XLSX workbook, from the one sheet that has the required columns.

The calamine library reads the values. A workbook is a zip archive of XML files, called parts. This module also reads
those directly, to check their size first and to find what calamine does not report: errors, formulas, hidden rows,
merged cells and percentages.
"""

import math
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal, localcontext
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring, iterparse

from minimed.errors import SPREADSHEET_ERROR, InputError
from minimed.files.tables.rows import HEADER_SEARCH_ROWS, MAX_ROWS, UNCALCULATED, Columns, Grid, Row, read_grid
from minimed.files.text import MB, detect_encoding, normalize_newlines
from minimed.formatting import join_truncated, pluralize

MAX_UNPACKED = 200 * MB
MAX_CELLS = 5_000_000

# These match raw XML. A cell is <c r="B7" t="s"><v>3</v></c>, where r is its address and v is its value. The type t is
# "s" if the value is the index of a shared string (<si>), and "e" if it is an error. A formula is an <f> in the cell.
FILLED_CELL = re.compile(rb"<(?:\w+:)?c\s([^<>]*)(?<!/)>(?:<(?:\w+:)?v>(\d{1,9})<)?")
ADDRESS = re.compile(rb"""\br=["']([A-Z]{1,7})(\d{1,10})""")
HAS_DETAILS = re.compile(rb"""\bt=["']e["']|<(?:\w+:)?(?:f|mergeCell)[\s>/]|\bhidden=""")
SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
CELL_RANGE = re.compile(r"([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)")  # such as B2:B5

BUILT_IN_PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}  # by their ids, which a workbook need not define
FORMAT_LITERAL = re.compile(r'"[^"]*"|\\.|_.|\[[^\]]*\]')  # the parts of a number format that do not affect the number


def check_size(path: Path) -> None:
    """Raise InputError if the file is not a workbook, or would take too much memory to load.

    Even a tiny file can exhaust memory. calamine allocates the whole rectangle that a sheet's cells span. It also
    copies a shared string, which the file stores once, into every cell that uses it.
    """
    too_large = InputError(f"{path}: unpacks to more than the limit of {MAX_UNPACKED // MB} MB. Save it as CSV.")
    with zipfile.ZipFile(path) as archive:
        parts = [name for name in archive.namelist() if name.lower().endswith(".xml")]
        if not any(name.lower().endswith("workbook.xml") for name in parts):
            raise InputError(f"{path}: not an .xlsx workbook. Save it as .xlsx or CSV.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise too_large
        shared = b"".join(archive.read(name) for name in parts if name.lower().endswith("sharedstrings.xml"))
        starts = [match.start() for match in SHARED_STRING.finditer(shared)]
        sizes = [end - start for start, end in pairwise([*starts, len(shared)])]
        extents = [_measure_sheet(archive.read(name), sizes) for name in parts]
    if sum(string_bytes for _, string_bytes in extents) > MAX_UNPACKED:
        raise too_large
    if sum(area for area, _ in extents) > MAX_CELLS:
        raise InputError(
            f"{path}: its sheets span more than the limit of {MAX_CELLS:,} cells. "
            "Delete stray cells far from the table, or save it as CSV."
        )


def _measure_sheet(sheet: bytes, string_sizes: Sequence[int]) -> tuple[int, int]:
    """Return the number of cells in a sheet's rectangle, and the bytes of shared strings that its cells would copy.

    Counting stops as soon as either passes its limit.
    """
    height = width = string_bytes = 0
    for cell in FILLED_CELL.finditer(sheet):
        attributes, value = cell.groups()
        if address := ADDRESS.search(attributes):
            height, width = max(height, int(address[2])), max(width, _parse_column_letters(address[1]))
        if value and b't="s"' in attributes and int(value) < len(string_sizes):
            string_bytes += string_sizes[int(value)]
        if string_bytes > MAX_UNPACKED or height * width > MAX_CELLS:
            break
    return height * width, string_bytes


def _parse_column_letters(letters: bytes) -> int:
    """Return the number of a column from its letters: A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


@dataclass
class _SheetDetails:
    """What calamine does not report about a sheet. Rows and columns count from 1.

    Attributes:
        cells: The text to use, by (row, column), for each error value or uncalculated formula. calamine gives these as
            blank or 0. It also has each percentage as Excel shows it, such as "0.9%" for 0.009.
        rounded: The percentages among those whose format hides some of their digits.
        hidden_rows: The rows that are hidden or filtered out.
        merged_until: The last row of each merged range of cells, by the (row, column) of its first cell.
    """

    cells: dict[tuple[int, int], str] = field(default_factory=dict)
    rounded: set[tuple[int, int]] = field(default_factory=set)
    hidden_rows: set[int] = field(default_factory=set)
    merged_until: dict[tuple[int, int], int] = field(default_factory=dict)


def _read_sheet_details(path: Path, sheet: str) -> _SheetDetails:
    """Return the details in the XML of the sheet with this name."""
    details = _SheetDetails()
    with zipfile.ZipFile(path) as archive:
        parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        book = fromstring(archive.read(parts["xl/workbook.xml"]))
        relations = fromstring(archive.read(parts["xl/_rels/workbook.xml.rels"]))
        part = parts[_find_sheet_part(sheet, book, relations)]
        styles = parts.get("xl/styles.xml")
        percent_formats = _find_percent_formats(fromstring(archive.read(styles))) if styles else {}
        if not percent_formats and not HAS_DETAILS.search(archive.read(part)):
            return details
        # Programs that write formulas without calculating them store 0, and ask Excel to calculate on opening.
        is_stale = any(_is_true(settings.get("fullCalcOnLoad")) for settings in book.findall("{*}calcPr"))
        number = 0
        for _, element in iterparse(archive.open(part)):
            tag = element.tag.rpartition("}")[2]
            if tag == "row":
                number = int(element.get("r", number + 1))
                _scan_row(element, number, is_stale, percent_formats, details)
                element.clear()
            elif tag == "mergeCell" and (merged := CELL_RANGE.fullmatch(element.get("ref", ""))):
                details.merged_until[int(merged[2]), _parse_column_letters(merged[1].encode())] = int(merged[3])
    return details


def _find_percent_formats(styles: Element) -> dict[str, str]:
    """Return the number format of each cell style that shows a percentage, by the style's index."""
    defined = {one.get("numFmtId"): one.get("formatCode", "") for one in styles.findall("{*}numFmts/{*}numFmt")}
    codes = (
        (BUILT_IN_PERCENT_FORMATS | defined).get(style.get("numFmtId"), "")
        for style in styles.findall("{*}cellXfs/{*}xf")
    )
    formats = (FORMAT_LITERAL.sub("", code).partition(";")[0] for code in codes)
    return {str(index): number_format for index, number_format in enumerate(formats) if "%" in number_format}


def _format_percentage(value: str, number_format: str) -> str:
    """Return a number as a percentage, with as many decimals as its format shows."""
    decimals = number_format.partition(".")[2]
    with localcontext(rounding=ROUND_HALF_UP):  # as Excel rounds, from the 15 digits that it shows at most
        text = f"{Decimal(f'{float(value):.15g}') * 100:.{decimals.count('0') + decimals.count('#')}f}"
    if "#" in decimals:  # it marks a digit that is shown only if it is not 0
        text = text.rstrip("0").rstrip(".")
    return f"{text}%"


def _find_sheet_part(sheet: str, book: Element, relations: Element) -> str:
    """Return the path, inside the archive and in lower case, of the XML file for the sheet with this name."""
    entry = {entry.get("name"): entry for entry in book.findall(".//{*}sheet")}[sheet]
    ids = [value for name, value in entry.items() if name.endswith("}id")]
    target = {relation.get("Id"): relation.get("Target", "") for relation in relations}[ids[0]]
    return "xl/" + target.lower().lstrip("/").removeprefix("xl/")


def _scan_row(
    row: Element, number: int, is_stale: bool, percent_formats: Mapping[str, str], details: _SheetDetails
) -> None:
    """Add what one row's XML shows to `details`. With `is_stale`, a formula whose value is 0 counts as uncalculated."""
    if _is_true(row.get("hidden")):
        details.hidden_rows.add(number)
    column = 0
    for cell in row.findall("{*}c"):
        letters = cell.get("r", "").rstrip("0123456789")
        column = _parse_column_letters(letters.encode()) if letters else column + 1
        value = cell.findtext("{*}v") or ""
        is_blank = not value and cell.get("t") not in ("str", "inlineStr")
        if cell.get("t") == "e":
            details.cells[number, column] = value if SPREADSHEET_ERROR.fullmatch(value) else "#ERROR!"
        elif cell.find("{*}f") is not None and (is_blank or (is_stale and value == "0")):
            details.cells[number, column] = UNCALCULATED
        elif value and cell.get("t", "n") == "n" and (number_format := percent_formats.get(cell.get("s", "0"))):
            text = details.cells[number, column] = _format_percentage(value, number_format)
            if not math.isclose(float(text[:-1]), 100 * float(value)):
                details.rounded.add((number, column))


def _is_true(flag: str | None) -> bool:
    return flag in ("1", "true")


Sheet = Sequence[Sequence[object]]


def read_workbook(path: Path, columns: Columns, exact_columns: Sequence[str], warnings: list[str]) -> Iterator[Row]:
    """Yield the data rows of the sheet that has the required columns. Hidden rows are included, with a warning."""
    from python_calamine import CalamineWorkbook

    with _reporting_damage(path):
        check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
        name = _choose_sheet(path, sheets, columns)
        details = _read_sheet_details(path, name)
    hidden, hidden_locations = [], set(map(_describe_location, details.hidden_rows))
    grid = _make_grid(sheets[name], details, columns, exact_columns, warnings)
    for row in read_grid(grid, columns, reject_extra_cells=False):
        if row.place in hidden_locations:
            hidden.append(str(row))
        yield row
    if hidden:
        warnings.append(
            f"The sheet has {pluralize(len(hidden), 'hidden or filtered row')}, read like any other: "
            f"{join_truncated(hidden)}. "
            "To leave rows out, delete them."
        )


def format_cell(cell: object) -> str:
    """Return a cell's value as text. A whole number gets no decimal point, and each line break becomes LF."""
    # Workbooks keep every number as a float.
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, bytes):
        cell = cell.decode(detect_encoding(cell), "replace")
    return normalize_newlines(str(cell))


def _choose_sheet(path: Path, sheets: Mapping[str, Sheet], columns: Columns) -> str:
    """Return the name of the sheet that has the required columns. Raise InputError unless exactly one has them."""
    top_rows = {
        name: [list(map(format_cell, row)) for row in rows[:HEADER_SEARCH_ROWS]] for name, rows in sheets.items()
    }
    headers = {name: columns.guess_header(rows) for name, rows in top_rows.items()}
    if len(matching := [f'"{name}"' for name, header in headers.items() if columns.matches(header)]) > 1:
        raise InputError(
            f"{path}: more than one sheet has the columns: {join_truncated(matching)}. Keep one, or save it as CSV."
        )
    if not any(sheets.values()):
        raise InputError(f"{path}: the workbook is empty. Export it again.")
    name = columns.choose_best_header(headers)
    columns.require(headers[name])
    return name


def _make_grid(
    sheet: Sheet, details: _SheetDetails, columns: Columns, exact_columns: Sequence[str], warnings: list[str]
) -> Grid:
    """Yield each row's location and its cells as text, corrected by the sheet's details.

    Below the header, a cell that is merged over several rows gives its text to each of them that has a requested cell
    of its own. Any other such row only continues the one above it, and is left out.
    """
    # calamine ends the sheet at its last value, and a row of formulas may lie below that.
    height = min(MAX_ROWS + HEADER_SEARCH_ROWS, max((row for row, _ in details.cells), default=0))
    merged: dict[int, tuple[int, str]] = {}  # by column, the last row and the text of its latest merged cell
    requested: dict[int, str] = {}  # the requested columns by their numbers, once the header has been seen
    for number in range(1, max(height, len(sheet)) + 1):
        cells = sheet[number - 1] if number <= len(sheet) else [""] * len(sheet[0])
        texts = [details.cells.get((number, column)) or format_cell(cell) for column, cell in enumerate(cells, 1)]
        if requested and details.merged_until:
            continued = {column: text for column, (last_row, text) in merged.items() if number <= last_row}
            for column, text in enumerate(texts, 1):
                if last_row := details.merged_until.get((number, column)):
                    merged[column] = last_row, text
            own = requested.keys() - continued.keys()
            if continued.keys() & requested and not any(texts[column - 1] for column in own):
                continue
            if any(texts):
                texts = [continued.get(column, text) for column, text in enumerate(texts, 1)]
        if not requested and columns.matches(texts):
            requested = {index + 1: name for name, index in columns.locate(texts).items()}
        yield _describe_location(number), texts
    for row, column in sorted(details.rounded):
        if requested.get(column) in exact_columns:
            raise InputError(
                f"{columns.source}: Excel shows {requested[column]} rounded in {_describe_location(row)}, so the right "
                "value is unclear. Show all of that column's decimals, or round its values."
            )
    if rounded := sorted({row for row, column in details.rounded if column in requested}):
        warnings.append(
            f"Percentages are read as Excel shows them, which rounds some in {pluralize(len(rounded), 'row')}: "
            f"{join_truncated(list(map(_describe_location, rounded)))}. If their digits matter, show more decimals."
        )


def _describe_location(number: int) -> str:
    return f"sheet row {number}"


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    """Turn the errors that reading a corrupt workbook can raise into one InputError."""
    from python_calamine import CalamineError

    archive_errors = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
    xml_errors = (CalamineError, SyntaxError, LookupError, ValueError, OverflowError)
    try:
        yield
    except (*archive_errors, *xml_errors):
        raise InputError(f"{path}: the workbook is damaged. Open it in Excel and save it again as .xlsx.") from None
