"""Read the table of a scenario file with `fields`, which has a column for each."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from minimed.data.sources.downloads import Pin
from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row, parse_list_cell
from minimed.errors import InputError, quote_cell
from minimed.formatting import join_truncated, join_words, pluralize
from minimed.scenarios.bad_rows import BadRows
from minimed.scenarios.provenance import add_checksum
from minimed.scenarios.rows import ConvertedRows, ParsedRow, ParsedTable
from minimed.scenarios.yaml_rows import YamlRows
from minimed.tasks.extraction.amounts import ONE, Amount, load_amount, parse_amount
from minimed.tasks.extraction.dates import list_readings, parse_excel_day, parse_part_of_date
from minimed.tasks.extraction.numbers import find_decimal_mark
from minimed.tasks.extraction.records import RecordsReader
from minimed.tasks.extraction.requests import describe_fields, estimate_max_tokens
from minimed.tasks.extraction.schema import FIELDS_SLOT, FieldsSpec
from minimed.tasks.extraction.task import UNITS, Extraction, dump_values
from minimed.tasks.extraction.values import FieldReader, clean_text, list_texts, says_none
from minimed.types import About, Benchmark, ExtractionRules, FieldDefinition, Instance, digest

OTHER_SEPARATORS = (";", ",", "|", "\n")
BLANK_MARKS = ("NA", "<NA>", "NaN", "NULL", "\\N", ".")  # what R, pandas, a database or SAS exports in place of a blank
# Excel's counts of days for the years 1982 to 2064. SAS, Stata and R give today a lower count, and Epic a higher one.
EXCEL_DAYS = range(30_000, 60_000)


class UnreadableCell(Exception):
    """A cell is not of its field's type. The message completes "2 rows with ..."."""


class FieldRows(YamlRows):
    """Reads the expected value of each field from the column of that name."""

    keys = FieldsSpec
    task_type = Extraction()
    _skipping_advice = "Fix them."  # a value that cannot be read is seldom a random one

    def __init__(self, spec: FieldsSpec, name: str, pin: Pin | None, built_in: bool) -> None:
        super().__init__(spec, name, pin, built_in)
        self.fields = [slot for slot in self.fields if slot != FIELDS_SLOT]
        self.other_columns = list(spec.fields)
        self.blank = spec.blank
        self.with_separator = {name for name, field in spec.fields.items() if "separator" in field.model_fields_set}
        self._set_rules(spec.make_rules())

    def _set_rules(self, rules: ExtractionRules) -> None:
        self.rules, self.instructions = rules, describe_fields(rules.fields)

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        return {**row.cells, FIELDS_SLOT: self.instructions}

    def drop(self, row: Row) -> str:
        return "no_answer" if self.reference(row) == dump_values({}) else ""  # no field is labelled

    def describe(self, about: About) -> About:
        return replace(
            super().describe(about),
            extraction=self.rules,
            prompt_hash=digest([self.template, self.instructions]),
            estimated_tokens=estimate_max_tokens(self.rules.fields, ()),
        )

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        max_tokens = estimate_max_tokens(self.rules.fields, (instance.reference for instance in benchmark.instances))
        return super().arrange(replace(benchmark, about=replace(benchmark.about, estimated_tokens=max_tokens)))

    def _make_benchmark(self, converted: ConvertedRows, about: About) -> Benchmark:
        """Count the cells' units among the rules of scoring. As part of the data they would rename a run's folder."""
        with_units = converted.instances
        without = {id: _remove_units(instance) for id, instance in with_units.items()}
        benchmark = super()._make_benchmark(replace(converted, instances=without), about)
        units = [[id, *pair] for id, one in with_units.items() for pair in one.metadata.get(UNITS, {}).items()]
        if not units:
            return benchmark
        rules = self.rules
        if convertible := sorted(one for one in units if one[-1] != "%"):
            rules = replace(rules, hash=digest([rules.hash, convertible]))
        instances = [replace(one, metadata=with_units[one.id].metadata) for one in benchmark.instances]
        return add_checksum(replace(benchmark, instances=instances, about=replace(benchmark.about, extraction=rules)))

    def _make_table(self, source: Path | str) -> Table:
        table = super()._make_table(source)
        table.absent_marks = self.rules.absent
        lists = [field.name for field in self.rules.fields if field.type in ("list", "records")]
        table.columns, table.exact_columns = replace(table.columns, lists=lists), self.other_columns
        return table

    def _parse_table(self, rows: Iterable[Row], source: object) -> ParsedTable:
        rows = list(self._check_export(rows, source))
        readable = [row for row in rows if not row.fault]
        columns = [_make_column(field, self.rules, readable) for field in self.rules.fields]
        if not self.blank and (first := next((column for column in columns if column.blank_rows), None)):
            raise InputError(
                f"{source}: {first.name} is blank in {join_truncated(list(map(str, first.blank_rows)))}. Say in the "
                "scenario what a blank cell means: `blank: absent` if the note does not say, or `blank: unlabelled` "
                "if nobody has looked."
            )
        parsed = [self._parse_row(row, columns) for row in rows]
        for column in columns:
            if doubt := self._find_doubt(column):
                raise InputError(f"{source}: {doubt}")
        self._set_rules(replace(self.rules, fields=tuple(column.describe_field() for column in columns)))
        return ParsedTable(parsed, {}, [warning for column in columns for warning in column.find_warnings()])

    def _find_doubt(self, column: "_Column") -> str:
        """Say why a column that has been read may not mean what it seems to, and what to do, or return ""."""
        absent = (cell for cell in BLANK_MARKS if column.values.get(cell, "") is None)
        marks = [cell for cell in absent if cell.casefold() not in column.reader.absent]
        if marks and self.blank == "unlabelled" and not column.blank_rows:
            return (
                f"{column.name} has {marks[0]} in {column.locate(marks[:1])}, which an export may have put in place of "
                "a blank. If nobody has looked, empty those cells. If the note does not say, list it under `absent`."
            )
        if column.name not in self.with_separator and not any(";" in cell for cell in column.values):
            for other, cells in column.find_other_separators():
                return (
                    f"{column.name} has {json.dumps(other)} in {column.locate(cells)}, and never a semicolon. Set the "
                    f'field\'s `separator` to {json.dumps(other)} if that separates items, and otherwise to ";".'
                )
        return column.find_misreading()

    def _parse_row(self, row: Row, columns: Sequence["_Column"]) -> ParsedRow:
        """Return a row with its reference and its cells' units, or with the problem of its first unreadable cell."""
        parsed, values = partial(ParsedRow, row.number, row.cells, row.place, row.fault), {}
        for column in columns:
            cell = row.cells.get(column.name, "")
            try:
                if self.blank == "absent" or clean_text(cell):
                    values[column.name] = column.read(cell)
            except UnreadableCell as error:
                problem = f"a value of {column.name} that {error}", f"{row}: {quote_cell(cell)}"
                return parsed(problem=None if row.fault else problem)
        units = {one.name: unit for one in columns if (unit := one.units.get(row.cells.get(one.name, "")))}
        return parsed(reference=dump_values(values), metadata={UNITS: units} if units else {})

    def _suggest_fix(self, bad: BadRows, kept: Sequence[str]) -> str:
        advice = super()._suggest_fix(bad, kept)
        if any(re.search("that is not (yes or no|no or yes)$", cause, re.IGNORECASE) for cause in bad.locations):
            return f"{advice} If those are codes, say what they mean, as in `synonyms: {{yes: [1], no: [0]}}`."
        if any("spreadsheet error #NULL!" in cause for cause in bad.locations):
            return 'If that means that the note does not say, as from SPSS, add `absent: ["#NULL!"]`.'
        return advice

    def _find_misreading(self, bad: BadRows) -> str:
        if any("does not fit `day_first" in cause for cause in bad.locations):
            return "The other dates may have their day and month exchanged too. Correct `day_first`, or those rows."
        return ""


def _remove_units(instance: Instance) -> Instance:
    return replace(instance, metadata={key: value for key, value in instance.metadata.items() if key != UNITS})


def _make_column(field: FieldDefinition, rules: ExtractionRules, rows: Sequence[Row]) -> "_Column":
    cells = [(row.cells.get(field.name, ""), row) for row in rows]
    if field.fields:
        return _RecordsColumn(RecordsReader(field, rules), cells)
    return _Column(FieldReader(field, rules), cells, field.name)


class _Column:
    """Reads one field's cells. Whether a comma marks decimals is decided once, for the whole column."""

    def __init__(self, reader: FieldReader, cells: Sequence[tuple[str, Row]], name: str) -> None:
        self.reader, self.field, self.name = reader, reader.definition, name
        self.rows_by_cell = defaultdict(list)
        for cell, row in cells:
            self.rows_by_cell[cell].append(row)
        self.blank_rows = [row for cell, row in cells if not clean_text(cell)]
        numbers = self.rows_by_cell if self.field.type == "number" else ()
        parts = (part for cell in numbers for part in re.split(r"[-\u2013/](?= ?\d)(?! ?1\.73)| to | and ", cell))
        self.decimal_marks = set(map(find_decimal_mark, parts)) - {""}
        self.values: dict[str, Any] = {}  # by cell, for those that have been read
        self.units: dict[str, str] = {}  # likewise, in a column of numbers

    def read(self, cell: str) -> Any:
        """Return a cell's value. Raise UnreadableCell if it is not of the field's type."""
        if cell not in self.values:
            self.values[cell] = None if self.reader.means_absent(cell) else self._parse(cell)
        return self.values[cell]

    def _parse(self, cell: str) -> Any:
        if self.field.type == "number":
            amount = self._parse_amount(clean_text(cell))
            self.units[cell] = "" if self.field.unit else amount.unit
            return amount.value if self.field.unit else amount._replace(unit="").value
        if self.field.type == "date":
            text = clean_text(cell)
            return parse_excel_day(text) or parse_part_of_date(text) or self._parse_date(text)
        is_list = self.field.type == "list"
        if is_list and re.match(r"\s*\[\s*[\[{]", cell):
            raise UnreadableCell("holds lists or objects, which only `type: records` can")
        value = self.reader.read_items(parse_list_cell(cell)) if is_list else self.reader.read_text(cell)
        if not self.reader.is_valid(value):
            choices = list(self.field.choices)
            raise UnreadableCell(f"is not {join_words(choices, 'or') if len(choices) < 6 else 'among its `choices`'}")
        return value

    def _parse_amount(self, cell: str) -> Amount:
        # A spreadsheet's own numbers always come with a point, even if its typed cells have decimal commas.
        is_mixed = len(self.decimal_marks) > 1 or ("," in self.decimal_marks and "," not in cell)
        if is_mixed and parse_amount(cell, True) != parse_amount(cell, False):
            raise UnreadableCell("could have decimals or thousands, as other cells use a comma for decimals")
        if not (amount := parse_amount(cell, decimal_comma="," in self.decimal_marks)):
            raise UnreadableCell("is not a number, a range, a limit or a pair")
        if self.field.unit and not (amount := amount.express_in(self.field.unit)):
            raise UnreadableCell(f"cannot be converted to {self.field.unit}")
        return amount

    def describe_field(self) -> FieldDefinition:
        """Return the field, with whether the cells that were read call for more than one plain number."""
        numbers = (value for value in self.values.values() if self.field.type == "number" and value is not None)
        has_ranges = self.field.has_ranges or any(load_amount(one).form != ONE for one in numbers)
        return replace(self.field, has_ranges=has_ranges)

    def _parse_date(self, cell: str) -> str:
        """Return a date. One that contradicts `day_first` is refused, since the other dates may then be misread."""
        day_first = self.reader.day_first
        readings = list_readings(cell, day_first is not None)
        if not readings:
            raise UnreadableCell("is not a date, such as 2024-03-04 or March 2024")
        if day_first is None and len(set(readings.values())) > 1:
            raise UnreadableCell("could have the day or the month first (add `day_first: true` or `false`)")
        if day_first is not None and not readings.keys() & {day_first, None}:
            raise UnreadableCell(f"does not fit `day_first: {json.dumps(day_first)}`")
        return readings.get(day_first) or next(iter(readings.values()))

    def find_warnings(self) -> Iterator[str]:
        """Yield a sentence on each thing in the column that may not mean what its author intended."""
        cells = [cell for cell, value in self.values.items() if value is not None]
        if self.field.type == "number":
            yield from self._check_numbers(cells)
        elif self.field.type == "date":
            if days := self._list_day_counts():
                yield f"{self.name} has a number in {self.locate(days)}, which is read as Excel's count of days."
        elif not self.field.choices:
            yield from self._check_texts(cells)

    def _check_numbers(self, cells: Sequence[str]) -> Iterator[str]:
        """Warn if only a few cells name a unit, or if nothing shows what a comma means."""
        bare = [cell for cell in cells if not self.units[cell]]
        are_most_bare = sum(len(self.rows_by_cell[cell]) * (-1 if self.units[cell] else 1) for cell in cells) > 0
        # "55%" among plain numbers is harmless, unless those are fractions such as 0.55.
        harmless = ("",) if all(abs(load_amount(self.values[cell]).numbers[-1]) <= 1 for cell in bare) else ("", "%")
        if are_most_bare and (odd := [cell for cell in cells if self.units[cell] not in harmless]):
            yield (
                f"{self.name} has a unit in {self.locate(odd)}, but none in most rows. "
                "There, a response with no unit is read in that one."
            )
        if not self.decimal_marks and (with_comma := [cell for cell in cells if re.search(r"\d,\d", cell)]):
            yield f"{self.name} has a comma in {self.locate(with_comma)}, which is read as separating thousands."

    def _check_texts(self, cells: Sequence[str]) -> Iterator[str]:
        """Warn of a "none" that may mean absent, and of lists that seem to have another separator."""
        if like_absent := [cell for cell in cells if any(map(says_none, list_texts(self.values[cell])))]:
            yield (
                f'{self.name} has a word such as "none" in {self.locate(like_absent)}. It counts as a value. '
                "If it means that the note does not say, list it under `absent`."
            )
        for other, joined in self.find_other_separators():
            yield (
                f"{self.name} has {json.dumps(other)} in {self.locate(joined)}, where it does not separate items. "
                f"If it should, write {json.dumps(self.field.separator)} there, or change the field's `separator`."
            )

    def find_other_separators(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each sign that may separate a list's items, with the cells that have it and were read as one item."""
        lists = self.values.items() if self.field.type == "list" else ()
        single = [cell for cell, items in lists if items and len(items) == 1 and parse_list_cell(cell) == [cell]]
        for other in (one for one in OTHER_SEPARATORS if one != self.field.separator):
            if joined := [cell for cell in single if other in cell.strip()]:
                yield other, joined

    def find_misreading(self) -> str:
        """Say what shows that the column's values were misread, and what to do, or return ""."""
        days = self._list_day_counts()
        if days and days[highest := max(days, key=days.__getitem__)] not in EXCEL_DAYS:
            return (
                f"{self.name} has a number in {self.locate([highest])} that may not be Excel's count of days, since "
                "SAS, Stata, R and Epic count from other years. Export the column as dates, such as 2024-03-04. "
                "If the number means that the note does not say, list it under `absent`."
            )
        return ""

    def _list_day_counts(self) -> dict[str, int]:
        """Return the whole number in each cell that was read as Excel's count of days."""
        cells = (cell for cell, value in self.values.items() if value and self.field.type == "date")
        return {cell: int(clean_text(cell)[:5]) for cell in cells if parse_excel_day(clean_text(cell))}

    def locate(self, cells: Iterable[str]) -> str:
        """Return the number of rows that have these cells, and the first few of those rows."""
        numbers = sorted({row.number for cell in cells for row in self.rows_by_cell[cell]})
        return f"{pluralize(len(numbers), 'row')} ({join_truncated([f'row {number}' for number in numbers], 3)})"


class _RecordsColumn(_Column):
    """Splits each cell into records. Each field of a record is then read like a column of its own."""

    def __init__(self, reader: RecordsReader, cells: Sequence[tuple[str, Row]]) -> None:
        super().__init__(reader, cells, reader.name)
        self.has_spare_key = reader.has_spare_key
        self.key, self.texts = reader.key, {cell: list(reader.split(cell)) for cell in self.rows_by_cell}
        found: dict[str, list[tuple[str, Row]]] = {name: [] for name in reader.parts}
        for cell, row in cells:
            for record in filter(None, self.texts[cell]):
                for name, written in record.items():
                    record[name] = "" if (value := reader.parts[name].unwrap(written)) is None else str(value)
                    found[name].append((record[name], row))
        self.parts = {name: _Column(one, found[name], f"{self.name}.{name}") for name, one in reader.parts.items()}

    def _parse(self, cell: str) -> Any:
        records = []
        for texts in self.texts[cell]:
            if texts is None:
                raise UnreadableCell(f'is not a list of records, as JSON or as "{" | ".join(self.parts)}"')
            values = {name: value for name, text in texts.items() if (value := self._read_part(name, text)) is not None}
            if values and self.key not in values:
                raise UnreadableCell(f"has a record with no {self.key}")
            records.append(values)
        return list(filter(None, records)) or None

    def _read_part(self, name: str, text: str) -> Any:
        """Return one value of a record. A number keeps its unit, since the cell may have several."""
        column = self.parts[name]
        try:
            if re.fullmatch(r"\[.*\]|\{.*\}", text, re.DOTALL):
                raise UnreadableCell("is a list or an object")
            value = column.read(text)
        except UnreadableCell as error:
            raise UnreadableCell(f"has a record whose {name} {error}") from None
        return f"{value} {unit}" if (unit := column.units.get(text)) else value

    def describe_field(self) -> FieldDefinition:
        return replace(self.field, fields=tuple(column.describe_field() for column in self.parts.values()))

    def _list_lone_keys(self) -> list[str]:
        """Return the cells with a record that has only its key, in which the other values seem to stand too."""
        has_room = len(self.parts) > 1 and self.parts[self.key].field.type == "text"
        records = ((cell, one) for cell in self.values if has_room for one in self.texts[cell] if one and len(one) == 1)
        return [cell for cell, one in records if "{" not in cell and re.search(r",| \d", one.get(self.key, ""))]

    def find_misreading(self) -> str:
        """Also find records that all have another separator, or another name for a field."""
        empty = [name for name, column in self.parts.items() if not column.rows_by_cell]
        if len(empty) == len(self.parts) - 1 and (lone := self._list_lone_keys()):
            form = " | ".join(self.parts)
            return f'{self.name} has only records with no "|", in {self.locate(lone)}. Write each as "{form}".'
        if empty and (spare := [cell for cell in self.values if self.has_spare_key(cell)]):
            return (
                f"no record of {self.name} has {join_words(empty, 'or')}, but there is another key in "
                f"{self.locate(spare)}. Name the fields as the table does, or remove those that it lacks."
            )
        return next(filter(None, (column.find_misreading() for column in self.parts.values())), "")

    def find_warnings(self) -> Iterator[str]:
        """Also warn of single records that seem to have another separator, and of a field that no record has."""
        for column in self.parts.values():
            yield from column.find_warnings()
        if lone := self._list_lone_keys():
            yield f'{self.name} has a record with no "|" in {self.locate(lone)}. All of it is read as the key.'
        keys, *others = self.parts.values()
        if keys.values and (empty := [column.name for column in others if not column.rows_by_cell]):
            yield f"No record in the table has {join_words(empty, 'or')}, so it always counts as absent."
