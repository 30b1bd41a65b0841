"""Read a table as a scenario file says, and refuse an export in which a row has no whole note in plain text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from minimed.data.sources.downloads import Pin
from minimed.data.tables.csv import ShortRow
from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row, normalize_label
from minimed.data.templates import LITERAL_BRACES, find_other_braces, find_slots
from minimed.errors import InputError
from minimed.scenarios.bad_rows import BadRows
from minimed.scenarios.exports import FHIR_ATTACHMENT, decode_attachment, is_base64_text, join_lines
from minimed.scenarios.rows import ConvertedRows, ParsedTable, RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, NO_CAP
from minimed.scenarios.selection import collapse_repeats
from minimed.scenarios.yaml_schema import ScenarioSpec
from minimed.types import Benchmark, Instance

NOTE_ID, LINE = "NOTE_ID", "LINE"  # Epic splits a long note over rows that share the first, and numbers them


class YamlRows(RowScenario):
    """The base class of the kinds of scenario file that read a table. `keys` is the kind's schema."""

    keys: ClassVar[type[ScenarioSpec]]

    def __init__(self, spec: ScenarioSpec, name: str, pin: Pin | None, built_in: bool) -> None:
        self.spec, self.name, self.pin, self.built_in = spec, name, pin, built_in
        self.template, self.note, self.id_column, self.answer = spec.prompt, spec.note_slot, spec.id, spec.answer_column
        self.fields = list(dict.fromkeys(find_slots(spec.prompt)))
        self.metadata_columns = spec.metadata
        self.strips_reference = not pin
        if spec.published:
            self.stems = (spec.published,)
        if built_in:
            self.credit, self.helm_cap = (MEDHELM_CREDIT,), NO_CAP
            self.stems = (name, name.removesuffix("_med"), name.removesuffix("_med").removeprefix("shc_"))

    def _make_table(self, source: Path | str) -> Table:
        table = super()._make_table(source)
        table.require(*filter(None, [self.spec.join]))
        if not self.built_in:
            optional = [*table.columns.optional, *find_other_braces(self.template), NOTE_ID, LINE]
            table.columns = replace(table.columns, optional=optional, slots=self.fields)
        return table

    def _convert_rows(
        self,
        rows: Iterable[Row],
        source: object,
        skip_bad_rows: bool,
        shrink: Callable[[Instance], Instance] | None = None,
    ) -> ConvertedRows:
        if self.spec.join or self.spec.patient or "" in self.spec.dropped_labels:  # a blank cell is then no fault
            rows = (replace(row, fault="too few cells") if isinstance(row, ShortRow) else row for row in rows)
        if self.spec.join and self.id_column:
            rows = join_lines(rows, self.id_column, self.spec.join, self.note)
        if FHIR_ATTACHMENT.search(self.note):
            rows = (decode_attachment(row, self.note) if self.note in row.cells else row for row in rows)
        return super()._convert_rows(rows, source, skip_bad_rows, shrink)

    def _parse_table(self, rows: Iterable[Row], source: object) -> ParsedTable:
        return super()._parse_table(self._check_export(rows, source), source)

    def _check_export(self, rows: Iterable[Row], source: object) -> Iterator[Row]:
        """Yield the rows. Raise InputError if a note is split, or if braces such as {Height, cm} name a column."""
        names = find_other_braces(self.template)
        lines: dict[str, str] = {}
        for row in rows:
            if name := next((name for name in names if name in row.cells), ""):
                raise InputError(
                    f"{source}: the prompt has {{{name}}}, which would be sent unfilled. Rename that column, with no "
                    f"comma, colon, semicolon, quote, | or = in its name. {LITERAL_BRACES}"
                )
            id, line = row.cells.get(NOTE_ID), normalize_label(row.cells.get(LINE, ""))
            if id and line.isdecimal() and lines.setdefault(id, line) != line:
                raise InputError(
                    f"{source}: notes are split over rows that share a {NOTE_ID} and are numbered by {LINE}, as in "
                    f"{row}. Add `id: {NOTE_ID}` and `join: {LINE}` to the scenario. To score each piece by itself, "
                    f"rename the column {LINE}."
                )
            yield row

    def fault(self, row: Row) -> tuple[str, str] | None:
        if not (self.built_in or row.fault) and is_base64_text(row.cells.get(self.note, "")):
            return f"base64 in {self.note} (decode it into plain text)", str(row)
        return super().fault(row)

    def drop(self, row: Row) -> str:
        answer = normalize_label(row.cells.get(self.answer, ""))
        return "no_answer" if answer in self.spec.dropped_labels else ""

    def _suggest_fix(self, bad: BadRows, kept: Sequence[str]) -> str:
        advice = super()._suggest_fix(bad, kept)
        if kept and not bad.is_misaligned and (bad.unreadable[""] or f"no {self.answer}" in bad.locations):
            return f'{advice} To leave out what nobody has labelled, add `drop: [""]` to the scenario.'
        return advice

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        return collapse_repeats(benchmark) if self.spec.repeats == "collapse" else benchmark

    def uses_class_numbers(self, column: str, names: Sequence[str]) -> bool:
        """Return whether the file gives a dataset's classes by their numbers rather than by these names."""
        return False
