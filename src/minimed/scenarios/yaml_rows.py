"""Read a table as a scenario file says, and refuse an export in which a row has no whole note in plain text."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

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

# Epic splits a long note or report over rows that share one of these ids, and numbers them.
NOTE_IDS, LINE = ("NOTE_ID", "NOTE_CSN_ID", "ORDER_PROC_ID"), "LINE"
NO_NOTE = re.compile(r"\s*+(?:[-=:+]{3,}+|(?:grand )?totals?:?)\s*+", re.IGNORECASE)  # a line that an export adds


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
        table, responses = super()._make_table(source), self.spec.response
        table.require(*filter(None, [self.spec.join]))
        if not self.built_in:
            optional = [*table.columns.optional, *find_other_braces(self.template), *NOTE_IDS, LINE, *responses]
            table.columns = replace(table.columns, optional=optional, slots=self.fields, objects=responses)
            table.checked_columns = [*table.checked_columns, *responses]
        return table

    def read_responses(self, source: Path, records: Iterable[Mapping[str, Any]] | None) -> Iterator[tuple[str, Row]]:
        """Yield each id and row, with the `response` columns. They are read as for the instances, so the ids agree."""
        table = self._make_table(source)
        table.require(*self.spec.response)
        for row in self._restore_rows(table if records is None else table.read_records(records)):
            yield self._get_id(row), row

    def _convert_rows(
        self,
        rows: Iterable[Row],
        source: object,
        skip_bad_rows: bool,
        shrink: Callable[[Instance], Instance] | None = None,
    ) -> ConvertedRows:
        rows = self._restore_rows(rows)
        if FHIR_ATTACHMENT.search(self.note):
            rows = (decode_attachment(row, self.note) if self.note in row.cells else row for row in rows)
        return super()._convert_rows(rows, source, skip_bad_rows, shrink)

    def _restore_rows(self, rows: Iterable[Row]) -> Iterable[Row]:
        """Mark the lines that are no whole rows, and join the rows of each split note."""
        rows = (replace(row, fault="too few cells") if self._is_fragment(row) else row for row in rows)
        return join_lines(rows, self.spec.id, self.spec.join, self.note) if self.spec.join and self.spec.id else rows

    def _is_fragment(self, row: Row) -> bool:
        """Return whether a row is a footer or a piece of an unquoted note, whose blank cells would pass as answers."""
        if not isinstance(row, ShortRow):
            return False
        if self.spec.join or self.spec.patient or "" in self.spec.dropped_labels:
            return True
        # Some programs leave out the blank cells at the end of a row.
        return any(names and row.cells.keys().isdisjoint(names) for names in (self.other_columns, self.spec.response))

    def _parse_table(self, rows: Iterable[Row], source: object) -> ParsedTable:
        return super()._parse_table(self._check_export(rows, source), source)

    def _check_export(self, rows: Iterable[Row], source: object) -> Iterator[Row]:
        """Yield the rows. Raise InputError if a note is split, or if braces such as {Height, cm} name a column."""
        names = find_other_braces(self.template)
        lines: dict[tuple[str, str], str] = {}
        for row in rows:
            if name := next((name for name in names if name in row.cells), ""):
                raise InputError(
                    f"{source}: the prompt has {{{name}}}, which would be sent unfilled. Rename that column, with no "
                    f"comma, colon, semicolon, quote, | or = in its name. {LITERAL_BRACES}"
                )
            line = normalize_label(row.cells.get(LINE, ""))
            id = line.isdecimal() and next((name for name in NOTE_IDS if row.cells.get(name)), "")
            if id and lines.setdefault((id, row.cells[id]), line) != line:
                raise InputError(
                    f"{source}: notes are split over rows that share a {id} and are numbered by {LINE}, as in "
                    f"{row}. Add `id: {id}` and `join: {LINE}` to the scenario. To score each piece by itself, "
                    f"rename the column {LINE}."
                )
            yield row

    def fault(self, row: Row) -> tuple[str, str] | None:
        note = "" if self.built_in or row.fault else row.cells.get(self.note, "")
        if is_base64_text(note):
            return f"base64 in {self.note} (decode it into plain text)", str(row)
        if NO_NOTE.fullmatch(note):
            return f"only dashes or the word Total in {self.note} (delete that row)", str(row)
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
