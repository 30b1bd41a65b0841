"""The one reader of CSV, TSV, XLSX and JSONL. It streams rows, and refuses what it would have to guess."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from minimed.errors import InputError, counted, quote, several
from minimed.files import workbooks
from minimed.files.text import LEGACY, MB, legacy_warning, open_text, parse_json, reading, refuse_binary, well_formed

MAX_BYTES = 200 * MB
MAX_ROWS = 200_000
MAX_COLUMNS = 16_384
MAX_CELL = 10_000_000
HEADER_WITHIN = 50
EXCEL_CELL = 32_767
DELIMITERS = ",;\t|"
SUFFIXES = (".xlsx", ".xlsm", ".csv", ".tsv", ".jsonl")


@dataclass(frozen=True, slots=True)
class Row:
    number: int  # among the data rows that are not empty, from 1
    cells: Mapping[str, str]  # a null or absent cell has no key
    place: str = ""
    fault: str = ""

    def __str__(self) -> str:
        return f"row {self.number} ({self.place})" if self.place else f"row {self.number}"


def column_key(header: str) -> str:
    return re.sub(r"[\s_]+", "_", header.replace("\ufeff", "").replace("\u200b", "").strip().casefold())


class Table:
    """Iterating gives the wanted columns of each row. `warnings` is complete afterwards."""

    def __init__(self, source: Path | str, columns: Sequence[str], optional: Sequence[str] = ()) -> None:
        self.source, self.columns, self.optional = source, columns, optional
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[Row]:
        path = Path(self.source)
        with reading(path, MAX_BYTES):
            yield from self._checked(self._read(path))

    def of_records(self, records: Iterable[Mapping[str, Any]]) -> Iterator[Row]:
        return self._checked(self._from_records(("", list(record.items())) for record in records))

    def _checked(self, rows: Iterator[Row]) -> Iterator[Row]:
        row, cut = None, []
        for row in rows:
            longest = max(map(len, row.cells.values()), default=0)
            if row.number > MAX_ROWS or longest > MAX_CELL:
                raise self._too_large(str(row))
            if any(len(cell) == EXCEL_CELL for cell in row.cells.values()):
                cut.append(str(row))
            yield row
        if row is None:
            raise InputError(f"{self.source}: has no data rows. Export it again.")
        if cut:
            self.warnings.append(
                f"{self.source}: Excel probably cut {counted(len(cut), 'row')}, with a cell of exactly {EXCEL_CELL:,} "
                f"characters: {several(cut)}. Export from the source system straight to CSV."
            )

    def _too_large(self, place: str) -> InputError:
        limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELL:,} characters in a row"
        return InputError(f"{self.source}: {place} is past the limits of {limits}. Split the file.")

    def _read(self, path: Path) -> Iterator[Row]:
        with path.open("rb") as raw:
            magic = raw.read(4)
        if magic == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path}: password-protected, or an old .xls. Save it as .xlsx with no password.")
        if magic == b"PAR1" or magic.startswith(b"\x1f\x8b"):
            raise InputError(f"{path}: Parquet and gzip are not read. Save it as CSV or JSONL.")
        if magic == b"PK\x03\x04":
            yield from self._from_workbook(path)
            return
        with open_text(path) as file:
            if file.encoding == LEGACY:
                self.warnings.append(legacy_warning(path))
            start = file.read(4096).lstrip()
            refuse_binary(path, start)
            file.seek(0)
            if not start:
                raise InputError(f"{path}: the file is empty. Export it again.")
            if re.match(r"\[\s*\{", start):
                raise InputError(f"{path}: a JSON array. Save it as JSONL, with one object on each line.")
            if start.startswith("{"):
                yield from self._from_records(self._json_lines(file))
            else:
                yield from self._from_csv(file)

    def _lines(self, file: TextIO) -> Iterator[str]:
        for number, line in enumerate(iter(lambda: file.readline(MAX_CELL + 1), ""), 1):
            if len(line) > MAX_CELL or number > 50 * MAX_ROWS:
                raise self._too_large(f"line {number}")
            yield line

    def _json_lines(self, file: TextIO) -> Iterator[tuple[str, Sequence[tuple[str, Any]]]]:
        for number, line in enumerate(self._lines(file), 1):
            try:
                # Pairs rather than a dict, so that a repeated key is seen.
                record = parse_json(line, object_pairs_hook=tuple) if line.strip() else ()
                if not isinstance(record, tuple):
                    raise ValueError("not a JSON object")
            except ValueError as error:
                raise InputError(f"{self.source}: line {number} is {error}. Put one object on each line.") from None
            yield f"line {number}", record

    def _from_records(self, records: Iterator[tuple[str, Sequence[tuple[str, Any]]]]) -> Iterator[Row]:
        filled = ((place, pairs) for place, pairs in records if any(_scalar(value) != "" for _, value in pairs))
        first = list(islice(filled, HEADER_WITHIN))
        if first:
            self._require(list(dict.fromkeys(str(key) for _, pairs in first for key, _ in pairs)))
        for number, (place, pairs) in enumerate(chain(first, filled), 1):
            values = {name: pairs[at][1] for name, at in self._locate([str(key) for key, _ in pairs]).items()}
            texts = {name: _scalar(value) for name, value in values.items() if not _null(value)}
            cells = {name: text for name, text in texts.items() if text is not None}
            yield Row(number, cells, place, "" if cells == texts else "a list or an object where text belongs")

    def _from_csv(self, file: TextIO) -> Iterator[Row]:
        csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
        declared = re.fullmatch(r'"?sep=(.)"?\W*', file.readline(100), re.IGNORECASE)
        delimiters = declared[1] if declared else DELIMITERS
        headers = {delimiter: self._header_under(file, delimiter) for delimiter in delimiters}
        best = self._fittest(headers)
        if headers[best]:
            self._require(headers[best])
        file.seek(0)
        yield from self._from_grid(self._csv_records(file, best, strict=True))

    def _header_under(self, file: TextIO, delimiter: str) -> list[str]:
        file.seek(0)
        top: list[list[str]] = []
        with suppress(InputError, ValueError):  # a wrong delimiter, or a fault that the real pass reports
            for _, cells in islice(self._csv_records(file, delimiter, strict=False), HEADER_WITHIN):
                top.append([cell[:200] for cell in cells])
                if self._found(cells) == len(self.columns):
                    break
        return self._likeliest_header(top)

    def _fittest(self, headers: Mapping[str, Sequence[str]]) -> str:
        return max(headers, key=lambda name: (self._found(headers[name]), len(headers[name])))

    def _csv_records(self, file: TextIO, delimiter: str, strict: bool) -> Iterator[tuple[str, list[str]]]:
        reader, line = csv.reader(self._lines(file), delimiter=delimiter, strict=strict), 1
        try:
            for cells in reader:
                if len(cells) > MAX_COLUMNS:
                    raise self._too_large(f"line {line}")
                yield f"line {line}", cells
                line = reader.line_num + 1
        except csv.Error as error:
            if "limit" in str(error):
                raise self._too_large(f"line {line}") from None
            raise InputError(
                f"{self.source}: the row that starts on line {line} has an unclosed or stray quote. "
                'Close it, and write a quote inside a quoted cell as "".'
            ) from None

    def _from_workbook(self, path: Path) -> Iterator[Row]:
        sheets = workbooks.sheets(path)
        tops = {name: list(islice(rows, HEADER_WITHIN)) for name, rows in sheets.items()}
        headers = {name: self._likeliest_header(top) for name, top in tops.items()}
        fitting = [name for name, header in headers.items() if self._found(header) == len(self.columns)]
        if len(fitting) > 1:
            names = several([f'"{name}"' for name in fitting])
            raise InputError(f"{path}: more than one sheet has the columns: {names}. Keep one, or save it as CSV.")
        if not any(headers.values()):
            raise InputError(f"{path}: the workbook is empty. Export it again.")
        name = self._fittest(headers)
        self._require(headers[name])
        yield from self._from_grid((f"sheet row {n}", row) for n, row in enumerate(chain(tops[name], sheets[name]), 1))

    def _from_grid(self, grid: Iterator[tuple[str, list[str]]]) -> Iterator[Row]:
        header = next((cells for _, cells in grid if self._found(cells) == len(self.columns)), [])
        positions = self._locate(header)
        filled = ((place, cells) for place, cells in grid if any(cell.strip() for cell in cells))
        for number, (place, cells) in enumerate(filled, 1):
            spills = any(cell.strip() for cell in cells[len(header) :])
            fault = "more cells than the header (put quotes around text that holds the separator)" if spills else ""
            yield Row(number, {name: cells[at] for name, at in positions.items() if at < len(cells)}, place, fault)

    def _found(self, header: Sequence[str]) -> int:
        keys = {column_key(cell) for cell in header if len(cell) < 200}
        return sum(column_key(name) in keys for name in self.columns)

    def _likeliest_header(self, top: Sequence[list[str]]) -> list[str]:
        filled = ([cell for cell in cells if cell.strip()] for cells in top)
        return max(filled, key=lambda cells: (self._found(cells), min(len(cells), 2)), default=[])

    def _require(self, header: Sequence[str]) -> None:
        keys = set(map(column_key, header))
        if missing := [name for name in self.columns if column_key(name) not in keys]:
            raise InputError(
                f"{self.source}: no column named {' or '.join(missing)}. Found: {several(list(map(quote, header)), 20)}"
                f". Name the columns {', '.join(self.columns)}."
            )

    def _locate(self, header: Sequence[str]) -> dict[str, int]:
        keys = list(map(column_key, header))
        wanted = {name: column_key(name) for name in (*self.columns, *self.optional)}
        if repeated := [name for name, key in wanted.items() if keys.count(key) > 1]:
            raise InputError(
                f"{self.source}: more than one column is named {' or '.join(repeated)}. "
                f"Found: {several(list(map(quote, header)), 20)}. Rename or delete the extra one."
            )
        return {name: keys.index(key) for name, key in wanted.items() if key in keys}


def _null(value: object) -> bool:
    # pandas marks a missing value with NaN.
    return value is None or (isinstance(value, float) and value != value)


def _scalar(value: object) -> str | None:
    if isinstance(value, list | tuple | dict):
        return None
    return "" if _null(value) else well_formed(workbooks.cell_text(value))


def find_table(folder: Path, stems: Sequence[str]) -> Path | None:
    """The table with one of these names, in any of the formats."""
    found = [p for p in sorted(folder.iterdir()) if column_key(p.stem) in stems and p.suffix.lower() in SUFFIXES]
    if len(found) > 1:
        raise InputError(f"{folder}: {' and '.join(p.name for p in found)} could both be the table. Keep one.")
    return found[0] if found else None
