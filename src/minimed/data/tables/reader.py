"""Read a table in any supported format: CSV, TSV, XLSX, JSON, JSONL or Parquet.

The format is detected from the contents. Rows are streamed, and an ambiguous file is refused rather than guessed at.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from minimed.data.tables.arrow import read_parquet
from minimed.data.tables.csv import read_csv
from minimed.data.tables.json import read_json_records, read_records
from minimed.data.tables.rows import MAX_CELL, MAX_ROWS, UNCALCULATED, Columns, Row, make_size_error, normalize_column
from minimed.data.text import LEGACY_ENCODING, describe_legacy_encoding, guard_read, open_text, reject_binary
from minimed.errors import SPREADSHEET_ERROR, InputError
from minimed.formatting import join_truncated, pluralize

EXCEL_CELL_LIMIT = 32_767  # characters; Excel truncates a longer cell to this length
TABLE_SUFFIXES = (".xlsx", ".xlsm", ".csv", ".tsv", ".jsonl")
UNREAD_SUFFIXES = (".sav", ".zsav", ".sas7bdat", ".xpt", ".dta", ".rds", ".rdata")  # of SPSS, SAS, Stata and R
COMMENTED_JSON = re.compile(r'((#|//|```).*\n\s*)+(\[\s*)?\{\s*"')  # it would otherwise be taken for CSV


class Table:
    """A table of which some columns are requested. Iterating over it reads the file and yields a Row for each data row.

    `warnings` is complete once every row has been read. They appear in reports, so they quote no path and no cell.
    """

    max_rows = MAX_ROWS
    keeps_line_ends = False  # whether a CR inside a cell of a CSV file stays. By default every line end becomes LF.
    exact_columns: Sequence[str] = ()  # those whose numbers are scored, so that a workbook must show all their digits
    absent_marks: Sequence[str] = ()  # errors, such as SPSS's #NULL!, that mean "absent" in the `exact_columns`

    def __init__(
        self, source: Path | str, columns: Sequence[str], optional: Sequence[str] = (), kept: Sequence[str] = ()
    ) -> None:
        """Say which columns to read. Nothing is read yet.

        `columns` must exist, and a spreadsheet error such as #N/A in one of them makes a bad row. `kept` columns must
        exist too, but are not checked for such errors. `optional` columns are read if they exist.
        """
        self.source, self.checked_columns = source, columns
        self.columns = Columns(source, list(dict.fromkeys([*columns, *kept])), optional)
        self.warnings: list[str] = []

    def require(self, *columns: str) -> None:
        """Request further columns that must exist."""
        self.columns = replace(self.columns, required=list(dict.fromkeys([*self.columns.required, *columns])))

    def __iter__(self) -> Iterator[Row]:
        path = Path(self.source)
        with guard_read(path):
            yield from self._check_rows(self._read(path))

    def read_records(self, records: Iterable[Mapping[str, Any]]) -> Iterator[Row]:
        """Return the rows of these dicts instead of a file's, with the same checks."""
        return self._check_rows(self._read_dicts(records))

    def _read_dicts(self, records: Iterable[Mapping[str, Any]]) -> Iterator[Row]:
        try:
            yield from read_records((("", list(record.items())) for record in records), self.columns)
        except UnicodeError:
            raise InputError(f"{self.source}: a cell holds bytes that are not UTF-8. Decode them first.") from None

    def _check_rows(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Yield the rows, setting `fault` on any that has a spreadsheet error.

        Raise InputError if the table is empty or too large. Add a warning if Excel seems to have truncated a cell.
        """
        row, truncated = None, []
        for row in rows:
            lengths = [len(cell) for cell in row.cells.values()]
            if row.number > self.max_rows or max(lengths, default=0) > MAX_CELL:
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
        """Describe the first uncalculated formula or error value in the row's checked columns, or return ""."""
        for name in self.checked_columns:
            cell = row.cells.get(name, "").strip()
            if cell == UNCALCULATED:
                return f"a formula in {name} that was never calculated (open the workbook in Excel and save it)"
            if SPREADSHEET_ERROR.fullmatch(cell) and not (cell in self.absent_marks and name in self.exact_columns):
                return f"the spreadsheet error {cell[:10]} in {name}"
        return ""

    def _read(self, path: Path) -> Iterator[Row]:
        """Return the file's rows, choosing the reader by its first bytes."""
        with path.open("rb") as raw:
            magic = raw.read(4)
        if magic == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path}: password-protected, or an old .xls. Save it as .xlsx with no password.")
        if path.suffix.lower() in UNREAD_SUFFIXES:
            raise InputError(f"{path}: a {path.suffix} file is not read. Export the table as CSV.")
        if magic.startswith(b"\x1f\x8b"):
            raise InputError(f"{path}: gzip is not read. Unpack it first.")
        if magic == b"PAR1":
            return self._read_dicts(read_parquet(path))
        if magic == b"PK\x03\x04":  # a zip archive, which is what an .xlsx file is
            from minimed.data.tables.xlsx import read_workbook

            return read_workbook(path, self.columns, self.exact_columns, self.warnings)
        return self._read_text(path)

    def _read_text(self, path: Path) -> Iterator[Row]:
        """Yield the rows of a text file. It is JSON if it starts with `{` or `[{`, and CSV otherwise."""
        with open_text(path, "" if self.keeps_line_ends else None) as file:
            if file.encoding == LEGACY_ENCODING:
                self.warnings.append(describe_legacy_encoding("The table"))
            start = file.read(4096).lstrip()
            reject_binary(path, start)
            file.seek(0)
            if not start:
                raise InputError(f"{path}: the file is empty. Export it again.")
            if COMMENTED_JSON.match(start):
                raise InputError(f"{path}: JSON allows no comment or Markdown fence. Delete those lines.")
            if re.match(r"(\[\s*)?\{", start):
                yield from read_records(read_json_records(file, self.columns), self.columns)
            else:
                yield from read_csv(file, self.columns)


def find_table(folder: Path, stems: Sequence[str], suffixes: Sequence[str] = TABLE_SUFFIXES) -> Path | None:
    """Return the file in `folder` with one of these stems and suffixes, or None. Raise InputError if several match."""
    matches = [
        p for p in sorted(folder.iterdir()) if normalize_column(p.stem) in stems and p.suffix.lower() in suffixes
    ]
    if len(matches) > 1:
        raise InputError(f"{folder}: {' and '.join(p.name for p in matches)} could both be the table. Keep one.")
    return matches[0] if matches else None
