"""Read a table of notes into one instance for each patient, for a scenario file with `patient` or `chunk`."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse, groupby
from pathlib import Path

from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row, normalize_label
from minimed.errors import InputError
from minimed.formatting import join_truncated, join_words, pluralize
from minimed.scenarios.columns import check_ids, choose_normalizer, normalize_group
from minimed.scenarios.exports import is_blank
from minimed.scenarios.provenance import add_checksum
from minimed.scenarios.rows import ConvertedRows, ParsedRow, ParsedTable, look_up_label
from minimed.scenarios.yaml_rows import YamlRows
from minimed.tasks.patients.order import read_order, sort_notes
from minimed.types import About, Benchmark, Instance, digest

MAX_OVERLAP = 1000  # characters


class PatientRows(YamlRows):
    """Stands before a kind's own reader, which reads each note as if it had its patient's label."""

    @property
    def label_columns(self) -> Sequence[str]:
        return [self.answer] if self.answer else self.other_columns

    def _make_table(self, source: Path | str) -> Table:
        table = super()._make_table(source)
        table.require(*filter(None, [self.spec.patient, self.spec.order]))
        return table

    def _convert_rows(
        self,
        rows: Iterable[Row],
        source: object,
        skip_bad_rows: bool,
        shrink: Callable[[Instance], Instance] | None = None,
    ) -> ConvertedRows:
        """Skip every note of a patient who has a bad row, since that one might have decided."""
        rows = list(rows)
        converted = super()._convert_rows(rows, source, skip_bad_rows, shrink)
        bad = (row for row in rows if converted.dropped.get(str(row)) == "bad_row")
        skipped = {normalize_label(row.cells.get(self.spec.patient or "", "")) for row in bad}
        for note in [note for note in converted.instances.values() if normalize_label(note.cluster) in skipped]:
            del converted.instances[note.id], converted.hashes[note.id]
            converted.dropped[note.parts[0].cluster] = "bad_row"
        return converted

    def _parse_table(self, rows: Iterable[Row], source: object) -> ParsedTable:
        """Read the rows patient by patient, each patient's notes in order."""
        if not (column := self.spec.patient):
            return super()._parse_table(rows, source)
        charts = _group_by_patient(list(rows), column, source)
        warnings = list(self._warn_of_missing_notes(charts))
        if order := self.spec.order:
            charts, ties = self._sort_charts(charts, order, source)
            if ties and self.spec.combine == "latest":
                warnings.append(
                    f"The last two notes of {pluralize(ties, 'patient')} have the same {order}, "
                    "so the one that is lower in the table counts as the latest."
                )
        table = super()._parse_table([row for chart in charts for row in self._share_values(chart, source)], source)
        parsed = list(table.rows)
        for _, chart in groupby(parsed, key=lambda row: row.cells.get(column)):
            self._check_labels(chart, source)
        return ParsedTable(parsed, table.labels, [*table.warnings, *warnings])

    def _sort_charts(self, charts: list[list[Row]], order: str, source: object) -> tuple[list[list[Row]], int]:
        """Return each patient's rows in order, those without a note first, and how many end in two of one moment."""
        notes = [list(filter(self._has_note, chart)) for chart in charts]
        moments = read_order(notes, order, self.spec.day_first, source)
        notes = [sort_notes(its, order, moments) for its in notes]
        ties = sum(moments[its[-1].cells[order]] == moments[its[-2].cells[order]] for its in notes if len(its) > 1)
        return [[*filterfalse(self._has_note, chart), *its] for chart, its in zip(charts, notes, strict=True)], ties

    def _has_note(self, row: Row) -> bool:
        return not row.fault and not is_blank(row.cells.get(self.note, ""))

    def _warn_of_missing_notes(self, charts: Sequence[Sequence[Row]]) -> Iterator[str]:
        if rows := [f"row {chart[0].number}" for chart in charts if not any(map(self._has_note, chart))]:
            yield f"Left out {pluralize(len(rows), 'patient')} with no note: {join_truncated(rows)}."

    def _share_values(self, chart: Sequence[Row], source: object) -> list[Row]:
        """Return a patient's rows, with each blank label, group or cluster filled in from another of them."""
        cells, groups = [dict(row.cells) for row in chart], self.load_context.options.columns
        for column in (*self.label_columns, *groups):
            written = [(row, cell) for row in chart if not row.fault and (cell := row.cells.get(column, "")).strip()]
            given = [(row, cell) for row, cell in written if not is_blank(cell) or look_up_label(cell, self.labels)]
            if column in groups:
                _check_agreement({normalize_group(cell): row for row, cell in given}, [column], source)
            kept = {row.number for row, _ in given}
            for row, its_cells in zip(chart, cells, strict=True):
                if written and row.number not in kept:
                    its_cells[column] = (given or written)[0][1]
        return [replace(row, cells=its_cells) for row, its_cells in zip(chart, cells, strict=True)]

    def _check_labels(self, chart: Iterable[Row], source: object) -> None:
        """Raise InputError unless a patient's labels mean the same, however they are spelled."""
        rows = {}
        for row in (row for row in chart if not row.fault):
            if label := self.reference(row).casefold() or normalize_label(row.cells.get(self.answer, "")):
                units = row.metadata if isinstance(row, ParsedRow) else {}
                rows[_sort_lists(label) + json.dumps(units)] = row
        differing = [name for name in self.label_columns if len({row.cells.get(name) for row in rows.values()}) > 1]
        _check_agreement(rows, differing, source)

    def drop(self, row: Row) -> str:
        has_problem = isinstance(row, ParsedRow) and row.problem
        return "padding" if self.spec.patient and not (self._has_note(row) or has_problem) else super().drop(row)

    def instance(self, row: Row, counter: int) -> Instance:
        """Return a note's instance, whose parts are its pieces. Their `cluster` says which note they are from."""
        note = replace(super().instance(row, counter), cluster=f"row {row.number}")
        pieces = _split_note(note, self.spec.chunk) if self.spec.chunk else [note]
        cluster = row.cells[self.spec.patient] if self.spec.patient else digest([note.prompt])[:16]
        return replace(note, cluster=cluster, parts=tuple(pieces))

    def _make_benchmark(self, converted: ConvertedRows, about: About) -> Benchmark:
        """Merge each patient's notes into one instance, which has the id of the first."""
        benchmark, spec = super()._make_benchmark(converted, about), self.spec
        if benchmark.choices and not benchmark.positive and (spec.combine != "latest" or spec.chunk):
            key = "chunk" if spec.chunk else "combine: any"
            raise InputError(f"{self.name}: `{key}` looks for a positive class. Add `positive`, with its letter.")
        charts = [
            list(notes) for _, notes in groupby(benchmark.instances, lambda i: i.cluster if spec.patient else i.id)
        ]
        instances = [
            replace(notes[-1], id=notes[0].id, parts=tuple(part for note in notes for part in note.parts))
            for notes in charts
        ]
        combine, about = spec.combine or "any", benchmark.about
        about = replace(
            about,
            data_hash=digest([about.data_hash, list(map(len, charts))]) if spec.patient else about.data_hash,
            prompt_hash=digest([about.prompt_hash, combine, spec.chunk]),
            cluster=spec.patient or "",
            combine=spec.combine or "",
            chunk=spec.chunk,
        )
        benchmark = replace(benchmark, instances=instances, about=about)
        if len({part.id for part in benchmark.asked}) < len(benchmark.asked):
            raise InputError(f"{self.name}: a note's id ends in # and a number, as a piece's does. Change that id.")
        return add_checksum(benchmark)


def _group_by_patient(rows: Sequence[Row], column: str, source: object) -> list[list[Row]]:
    """Return each patient's rows, with one spelling of the patient's id. Raise InputError if a row has no whole id."""
    ids = [row.cells.get(column, "").strip() for row in rows]
    check_ids({str(row): id for row, id in zip(rows, ids, strict=True) if not row.fault}, f"{source}: {column}")
    normalize, spellings = choose_normalizer(ids), dict[str, str]()
    charts = defaultdict(list)
    for row, id in zip(rows, ids, strict=True):
        spelling = spellings.setdefault(normalize(id), id)
        charts[spelling].append(replace(row, cells={**row.cells, column: spelling}))
    return list(charts.values())


def _check_agreement(rows_by_value: dict[str, Row], columns: Sequence[str], source: object) -> None:
    """Raise InputError if one patient's rows have several values. It names rows, since the id is private."""
    if len(rows_by_value) > 1:
        first, second, *_ = sorted(rows_by_value.values(), key=lambda row: row.number)
        raise InputError(
            f"{source}: {first} and {second} are of one patient, but differ in {join_words(list(columns))}. "
            "Give each patient one value, on every row or on only one."
        )


def _sort_lists(label: str) -> str:
    """Return a label in a form that ignores the order of the items in an extraction's lists."""
    try:
        fields = dict(json.loads(label))
    except (ValueError, TypeError):
        return label
    return json.dumps({name: sorted(map(str, one)) if isinstance(one, list) else one for name, one in fields.items()})


def _split_note(instance: Instance, size: int) -> list[Instance]:
    """Return an instance for each piece of the note, with the rest of the prompt around it."""
    if len(instance.input) <= size:
        return [instance]
    start, end = instance.span or (0, len(instance.prompt))
    before, after = instance.prompt[:start], instance.prompt[end:]
    return [
        replace(instance, id=f"{instance.id}#{number}", prompt=before + text + after, span=(start, start + len(text)))
        for number, text in enumerate(_cut_text(instance.input, size), 1)
    ]


def _cut_text(text: str, size: int) -> Iterator[str]:
    """Yield pieces of at most `size` characters. A passage no longer than the overlap is whole in one of them."""
    start, overlap = 0, min(size // 5, MAX_OVERLAP)
    while len(text) - start > size:
        end = _find_break(text, start + size, overlap)
        yield text[start:end]
        start = _find_break(text, end - overlap, overlap)
    yield text[start:]


def _find_break(text: str, position: int, reach: int) -> int:
    """Return the last start of a word that is at most `reach` before this position, or else the position."""
    return next((index for index in range(position, position - reach, -1) if text[index - 1].isspace()), position)
