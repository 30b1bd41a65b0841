"""Define what the table readers share: the Row type, the size limits, and how columns are found in a header.

A grid is the raw cells of a CSV file or a worksheet, including the header and any lines above it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from minimed.data.templates import LITERAL_BRACES
from minimed.data.text import fix_surrogates, repair_json
from minimed.errors import SPREADSHEET_ERROR, InputError
from minimed.formatting import join_truncated

MAX_ROWS = 200_000
WHOLE_NUMBER = re.compile(r"(\d+)(\.0+|,00?)")  # with a needless decimal part
MAX_COLUMNS = 16_384
MAX_CELL = 10_000_000  # characters
HEADER_SEARCH_ROWS = 50  # the header must be among this many first rows
MAX_NAME_LENGTH = 60  # a longer cell is probably data, and not the name of a column


@dataclass(frozen=True, slots=True)
class Row:
    """One data row of a table."""

    number: int  # its position among the data rows that are not empty, counted from 1
    cells: Mapping[str, str]  # the text of each requested column. A null or absent cell has no key.
    place: str = ""  # such as "line 7" or "sheet row 7". A row that was given as a dict has none.
    fault: str = ""  # what makes it a bad row, such as "the spreadsheet error #N/A in note"

    def __str__(self) -> str:
        return f"row {self.number} ({self.place})" if self.place else f"row {self.number}"


@lru_cache(maxsize=1024)  # every row of a JSON table repeats its keys
def normalize_column(header: str) -> str:
    """Return the form in which column names are compared, so that "Patient  ID" matches "patient_id"."""
    return re.sub(r"[\s_]+", "_", header.replace("\ufeff", "").replace("\u200b", "").strip().casefold())


def normalize_label(label: str) -> str:
    """Return the form in which labels are compared.

    ` Yes ` becomes `yes`, and `1.0` (or `1,0`, from a European Excel) becomes `1`.
    """
    label = label.strip().casefold()
    return whole[1] if (whole := WHOLE_NUMBER.fullmatch(label)) else label


def is_missing_marker(cell: str) -> bool:
    """Return whether a cell is what R, pandas, SAS or a database writes for a missing value."""
    return cell.strip().casefold() in ("na", "n/a", "<na>", "nan", "null", "none", ".", "\\n")


def parse_list_cell(cell: str) -> list[str]:
    """Return the items of a cell that holds a list as JSON, pandas or Label Studio writes it, or else the cell."""
    if choices := re.fullmatch(r"""\s*+\{\s*+["']choices["']:\s*+(\[.*\])\s*+\}\s*+""", cell, re.DOTALL):
        cell = choices[1]
    # An array from PostgreSQL, Python's set, R's vector, or a list from Spark, whose items need no quotes.
    if bare := re.fullmatch(r"""\{([^{}:]*+)\}|c\((".*")\)|\[([^][{"',]++,[^][]*+)\]""", cell.strip(), re.DOTALL):
        return list(map("".join, re.findall(r"""\s*+(?:"([^"]*+)"|'([^']*+)'|([^,]++))""", "".join(bare.groups("")))))
    if not re.fullmatch(r"""\[\s*+(["'].*["'],?)?\s*+\]""", cell.strip(), re.DOTALL):
        return [cell]
    items = repair_json(cell) if re.search("[\"']", cell) else []
    return list(map(str, items)) if isinstance(items, list) else [cell]


def format_cell(cell: object) -> str:
    """Return a value as valid text. A whole number gets no decimal point, and each line break becomes LF."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = cell.decode("utf-8-sig") if isinstance(cell, bytes) else str(cell)
    return fix_surrogates(text.replace("\r\n", "\n").replace("\r", "\n"))


def make_size_error(source: object, location: str) -> InputError:
    """Return the error for a table that passes a size limit at `location`."""
    limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELL:,} characters in a row"
    return InputError(f"{source}: {location} is past the limits of {limits}. Split the file.")


@dataclass(frozen=True)
class Columns:
    """The columns that are requested from a table, and how to find them in its header."""

    source: object  # the table's path or name, for error messages
    required: Sequence[str]
    optional: Sequence[str] = ()
    lists: Sequence[str] = ()  # those in which a record may have a list, which becomes JSON text
    objects: Sequence[str] = ()  # those in which it may have an object, which also becomes JSON text
    slots: Sequence[str] = ()  # those that a user's prompt names, whose braces may have been meant as text

    def count_found(self, header: Sequence[str]) -> int:
        """Return how many of the required columns the header has."""
        keys = {normalize_column(cell) for cell in header if len(cell) < 200}
        return sum(normalize_column(name) in keys for name in self.required)

    def matches(self, header: Sequence[str]) -> bool:
        """Return whether the header has every required column."""
        return self.count_found(header) == len(self.required)

    def guess_header(self, top_rows: Sequence[Sequence[str]]) -> list[str]:
        """Return the non-blank cells of the first row with the most required columns. A lone cell may be a title."""
        non_empty = ([cell for cell in cells if cell.strip()] for cells in top_rows)
        return max(non_empty, key=lambda cells: (self.count_found(cells), min(len(cells), 2)), default=[])

    def choose_best_header(self, headers: Mapping[str, Sequence[str]]) -> str:
        """Return the key of the header with the most required columns. A tie goes to the longest header."""
        return max(headers, key=lambda name: (self.count_found(headers[name]), len(headers[name])))

    def require(self, header: Sequence[str]) -> None:
        """Raise InputError if the header lacks a required column."""
        keys = set(map(normalize_column, header))
        missing = [name for name in self.required if normalize_column(name) not in keys]
        if not missing:
            return
        if len(self.required) > 1 and any(self.matches(re.split(r'[,;\t|"]', cell)) for cell in header):
            raise InputError(
                f"{self.source}: each row is all in one column, as when a spreadsheet expects another separator. "
                "Use the file as it was before the spreadsheet saved it, or split it with Data > Text to Columns."
            )
        names, advice = " or ".join(missing), f"Name the columns {', '.join(self.required)}"
        # A row with few of the names may be a patient's data rather than a header, so it is not quoted.
        if 2 * self.count_found(header) < len(self.required):
            limit = f"The search for a header is limited to the first {HEADER_SEARCH_ROWS} rows"
            problem = f"no column named {names}. {advice}. {limit}."
        else:
            problem = f"no column named {names}. Found: {_describe_header(header)}. {advice}."
        raise InputError(f"{self.source}: {problem}" + (f" {LITERAL_BRACES}" if set(missing) & set(self.slots) else ""))

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """Return the index of each requested column that the header has. Raise InputError if one appears twice."""
        keys, positions = list(map(normalize_column, header)), {}
        for name in (*self.required, *self.optional):
            found = [index for index, key in enumerate(keys) if key == normalize_column(name)]
            if "__" in name:  # REDCap's history___1 and history____1 are two columns
                found = [index for index in found if header[index].strip().casefold() == name.casefold()] or found
            if len(found) > 1:
                raise InputError(
                    f"{self.source}: more than one column is named {name}. "
                    f"Found: {_describe_header(header)}. Rename or delete the extra one."
                )
            if found:
                positions[name] = found[0]
        return positions


def _describe_header(header: Sequence[str]) -> str:
    """Return the header's names for an error message, or only their number if they may be a patient's data.

    A cell counts as data if it is long or unprintable, or has three digits in a row or the end of a sentence.
    """
    if any(
        len(cell) > MAX_NAME_LENGTH or not cell.isprintable() or re.search(r"\d{3}|\w\.(\s|$)", cell) for cell in header
    ):
        return f"{len(header):,} cells that may not be a header"
    return join_truncated([f'"{cell}"' for cell in header], 20)


Grid = Iterator[tuple[str, list[str]]]  # each row's location and cells

UNCALCULATED = "\0formula"  # the text given to a workbook's cell whose formula has no value yet
EXTRA_CELLS = (
    "more cells than the header has names (put quotes around text that holds the separator, or name the column)"
)


def read_grid(grid: Grid, columns: Columns, reject_extra_cells: bool) -> Iterator[Row]:
    """Yield a Row for each non-empty row below the header, which is the first row with every required column.

    With `reject_extra_cells`, text past the last named column makes a bad row. It is probably the rest of an
    unquoted note that contains the delimiter.
    """
    header = next((cells for _, cells in grid if columns.matches(cells)), [])
    positions = columns.locate(header)
    width = max((index + 1 for index, name in enumerate(header) if name.strip()), default=0)
    number = 0
    for location, cells in grid:
        requested = {name: cells[index] for name, index in positions.items() if index < len(cells)}
        # Skip empty rows, even if they hold formulas or errors. Users often drag a formula far below the data.
        if not any(map(str.strip, requested.values())) and all(map(_is_empty_cell, cells)):
            continue
        number += 1
        fault = EXTRA_CELLS if reject_extra_cells and any(cell.strip() for cell in cells[width:]) else ""
        if [cells[0].lstrip("\ufeff"), *cells[1:]] == header:  # as when two exports are joined
            fault = "a copy of the header"
        yield Row(number, requested, location, fault)


def _is_empty_cell(cell: str) -> bool:
    """Return whether a cell has no data: it is blank, an uncalculated formula or a spreadsheet error."""
    return not cell.strip() or cell == UNCALCULATED or bool(SPREADSHEET_ERROR.fullmatch(cell.strip()))
