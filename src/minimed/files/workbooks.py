"""The sheets of an XLSX workbook, as rows of text."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from minimed.errors import InputError
from minimed.files.text import MB, unix_newlines

MAX_UNPACKED = 200 * MB
MAX_CELLS = 5_000_000

FILLED_CELL = re.compile(rb"<(?:\w+:)?c\s([^<>]*)(?<!/)>(?:<(?:\w+:)?v>(\d{1,9})<)?")
ADDRESS = re.compile(rb"""\br=["']([A-Z]{1,7})(\d{1,10})""")
SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")


def sheets(path: Path) -> dict[str, Iterator[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            cells = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError):
        raise InputError(f"{path}: the workbook is damaged. Open it in Excel and save it again as .xlsx.") from None
    return {name: ([cell_text(cell) for cell in row] for row in rows) for name, rows in cells.items()}


def cell_text(cell: object) -> str:
    # Workbooks keep every number as a float, and every date with a time.
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return unix_newlines(str(cell))


def _check_size(path: Path) -> None:
    """calamine fills in the whole rectangle and copies shared strings, so a tiny file can exhaust memory."""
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
        extents = [_extent(archive.read(name), sizes) for name in parts]
    if sum(text for _, text in extents) > MAX_UNPACKED:
        raise too_large
    if sum(area for area, _ in extents) > MAX_CELLS:
        raise InputError(
            f"{path}: its sheets span more than the limit of {MAX_CELLS:,} cells. "
            "Delete stray cells far from the table, or save it as CSV."
        )


def _extent(sheet: bytes, string_sizes: Sequence[int]) -> tuple[int, int]:
    """The cells in a sheet's rectangle, and the bytes of shared strings that they copy."""
    height = width = text = 0
    for cell in FILLED_CELL.finditer(sheet):
        attributes, value = cell.groups()
        if address := ADDRESS.search(attributes):
            height, width = max(height, int(address[2])), max(width, _column_number(address[1]))
        if value and b't="s"' in attributes and int(value) < len(string_sizes):
            text += string_sizes[int(value)]
        if text > MAX_UNPACKED or height * width > MAX_CELLS:
            break
    return height * width, text


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number
