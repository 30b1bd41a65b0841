"""The one reader of CSV, TSV, XLSX, JSON and JSONL. It streams rows, and refuses what it would have to guess."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from minimed.errors import SPREADSHEET_ERROR, InputError
from minimed.files.tables.csv import read_csv
from minimed.files.tables.json import read_json_records, read_records
from minimed.files.tables.rows import MAX_CELL, MAX_ROWS, UNCALCULATED, Columns, Row, make_size_error, normalize_column
from minimed.files.tables.xlsx import read_workbook
from minimed.files.text import LEGACY_ENCODING, MB, describe_legacy_encoding, guard_read, open_text, reject_binary
from minimed.formatting import join_truncated, pluralize

MAX_BYTES = 200 * MB
EXCEL_CELL_LIMIT = 32_767
SUFFIXES = (".xlsx", ".xlsm", ".csv", ".tsv", ".jsonl")


class Table:
    """Iterating gives the wanted columns of each row.

    `warnings` is complete afterwards. They travel into reports, so they hold no path and no cell.
    """

    def __init__(
        self, source: Path | str, columns: Sequence[str], optional: Sequence[str] = (), kept: Sequence[str] = ()
    ) -> None:
        """The `kept` columns must exist, but nothing in them makes a bad row."""
        self.source, self.checked_columns = source, columns
        self.columns = Columns(source, list(dict.fromkeys([*columns, *kept])), optional)
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[Row]:
        path = Path(self.source)
        with guard_read(path, MAX_BYTES):
            yield from self._check_rows(self._read(path))

    def read_records(self, records: Iterable[Mapping[str, Any]]) -> Iterator[Row]:
        return self._check_rows(read_records((("", list(record.items())) for record in records), self.columns))

    def _check_rows(self, rows: Iterator[Row]) -> Iterator[Row]:
        row, truncated = None, []
        for row in rows:
            lengths = [len(cell) for cell in row.cells.values()]
            if row.number > MAX_ROWS or max(lengths, default=0) > MAX_CELL:
                raise make_size_error(self.source, str(row))
            if EXCEL_CELL_LIMIT in lengths:
                truncated.append(str(row))
            problem = self._find_spreadsheet_problem(row)
            yield replace(row, fault=problem) if problem else row
        if row is None:
            raise InputError(f"{self.source}: has no data rows. Export it again.")
        if truncated:
            self.warnings.append(
                f"Excel probably cut {pluralize(len(truncated), 'row')}, with a cell of exactly {EXCEL_CELL_LIMIT:,} "
                f"characters: {join_truncated(truncated)}. Export from the source system straight to CSV."
            )

    def _find_spreadsheet_problem(self, row: Row) -> str:
        for name in self.checked_columns:
            cell = row.cells.get(name, "").strip()
            if cell == UNCALCULATED:
                return f"a formula in {name} that was never calculated (open the workbook in Excel and save it)"
            if SPREADSHEET_ERROR.fullmatch(cell):
                return f"the spreadsheet error {cell[:10]} in {name}"
        return ""

    def _read(self, path: Path) -> Iterator[Row]:
        with path.open("rb") as raw:
            magic = raw.read(4)
        if magic == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path}: password-protected, or an old .xls. Save it as .xlsx with no password.")
        if magic == b"PAR1" or magic.startswith(b"\x1f\x8b"):
            raise InputError(f"{path}: Parquet and gzip are not read. Save it as CSV or JSONL.")
        if magic == b"PK\x03\x04":
            return read_workbook(path, self.columns, self.warnings)
        return self._read_text(path)

    def _read_text(self, path: Path) -> Iterator[Row]:
        with open_text(path) as file:
            if file.encoding == LEGACY_ENCODING:
                self.warnings.append(describe_legacy_encoding("The table"))
            start = file.read(4096).lstrip()
            reject_binary(path, start)
            file.seek(0)
            if not start:
                raise InputError(f"{path}: the file is empty. Export it again.")
            if re.match(r"(\[\s*)?\{", start):
                yield from read_records(read_json_records(file, self.columns), self.columns)
            else:
                yield from read_csv(file, self.columns, self.warnings)


def find_table(folder: Path, stems: Sequence[str], suffixes: Sequence[str] = SUFFIXES) -> Path | None:
    """The table with one of these names, in any of the formats."""
    matches = [
        p for p in sorted(folder.iterdir()) if normalize_column(p.stem) in stems and p.suffix.lower() in suffixes
    ]
    if len(matches) > 1:
        raise InputError(f"{folder}: {' and '.join(p.name for p in matches)} could both be the table. Keep one.")
    return matches[0] if matches else None
