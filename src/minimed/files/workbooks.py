"""The sheets of an XLSX workbook, as rows of text."""

import re
import zipfile
import zlib
from collections.abc import Iterator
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
        names = archive.namelist()
        if not any(name.lower().endswith("workbook.xml") for name in names):
            raise InputError(f"{path}: not an .xlsx workbook. Save it as .xlsx or CSV.")
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
            raise too_large
        shared = b"".join(archive.read(name) for name in names if name.lower().endswith("sharedstrings.xml"))
        starts = [*(match.start() for match in SHARED_STRING.finditer(shared)), len(shared)]
        area = text = 0
        for name in names:
            height = width = 0
            for cell in FILLED_CELL.finditer(archive.read(name) if name.lower().endswith(".xml") else b""):
                if address := ADDRESS.search(cell[1]):
                    column = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(address[1])))
                    height, width = max(height, int(address[2])), max(width, column)
                if cell[2] and b't="s"' in cell[1] and (index := int(cell[2])) + 1 < len(starts):
                    text += starts[index + 1] - starts[index]
                if text > MAX_UNPACKED:
                    raise too_large
                if area + height * width > MAX_CELLS:
                    raise InputError(
                        f"{path}: its sheets span more than the limit of {MAX_CELLS:,} cells. "
                        "Delete stray cells far from the table, or save it as CSV."
                    )
            area += height * width
