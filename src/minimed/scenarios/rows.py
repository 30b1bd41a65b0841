"""Benchmarks with one instance for each row of a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from minimed.errors import InputError, counted, quote, several
from minimed.files.rows import Row
from minimed.files.tables import Table, find_table
from minimed.files.templates import make_instance
from minimed.scenarios.scenario import DescribedScenario
from minimed.scenarios.seals import sealed
from minimed.sources.fixtures import file_hash, is_fixture
from minimed.types import About, Benchmark, Funnel, Instance, digest


def label_key(label: str) -> str:
    """` Yes ` is `yes`, and `1.0` (or `1,0`, from a European Excel) is `1`."""
    return re.sub(r"^(\d+)(\.0+|,00?)$", r"\1", label.strip().casefold())


class RowScenario(DescribedScenario):
    template: str
    fields: Sequence[str]  # the columns that the template holds
    note: str
    answer: str  # the column of the label or the reference
    id_column: str | None = None
    choices: Mapping[str, str] = MappingProxyType({})
    labels: Mapping[str, str] = MappingProxyType({})  # each spelling, as label_key gives it, to its letter
    labels_in_words = ""
    stems: Sequence[str] = ()  # the table's name, when --data is a folder

    def values(self, row: Row) -> Mapping[str, str]:
        return row.cells

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """Rules that span rows."""
        return benchmark

    def parse(self, rows: Iterable[Mapping[str, Any]]) -> Sequence[Instance]:
        """Instances from rows as dicts."""
        return self.from_records(rows, "rows", skip_bad_rows=False).instances

    def from_records(self, records: Iterable[Mapping[str, Any]], source: str, skip_bad_rows: bool) -> Benchmark:
        table = self._table(source)
        return self._build(table, table.of_records(records), skip_bad_rows)

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        if data is None:
            raise InputError(
                f"{self.name} needs your own table, with the columns {', '.join(self._table('').columns.required)}. "
                "Pass --data PATH."
            )
        if data.is_dir() and self.stems:
            if not (found := find_table(data, self.stems)):
                raise InputError(f"{data}: holds no table named {self.stems[0]}. Pass the table's own path as --data.")
            data = found
        table = self._table(data)
        benchmark = self._build(table, table, skip_bad_rows)
        return replace(benchmark, about=replace(benchmark.about, private=not is_fixture(file_hash(data))))

    def _table(self, source: Path | str) -> Table:
        return Table(source, list(dict.fromkeys(filter(None, (*self.fields, self.answer, self.id_column)))))

    def _build(self, table: Table, rows: Iterable[Row], skip_bad_rows: bool) -> Benchmark:
        options = dict(self.choices)
        instances: dict[str, Instance] = {}
        cell_hashes: dict[str, str] = {}
        bad: defaultdict[str, list[str]] = defaultdict(list)
        dropped = {}
        for row in rows:
            if fault := self._fault(row, instances):
                cause, place = fault
                bad[cause].append(place)
                dropped[str(row)] = "bad_row"
                continue
            id, values = self._id(row), self.values(row)
            instance = make_instance(id, self.template, values, self.note, self._reference(row))
            instances[id] = replace(instance, options=options, cluster=self.cluster_of(instance))
            cell_hashes[id] = digest(values[field] for field in sorted(self.fields))
        if bad and not (skip_bad_rows and instances):
            lines = [f"{table.source}: {counted(len(at), 'row')} with {why}: {several(at)}." for why, at in bad.items()]
            cure = "Fix them, or pass --skip-bad-rows." if instances else "No row is usable: check the columns."
            raise InputError("\n".join([*lines, cure]))
        warnings = list(table.warnings)
        if dropped:  # the cells stay out of this warning, since it travels into reports
            warnings.append(f"Skipped {counted(len(dropped), 'bad row')}: {several(list(dropped))}.")
        repeats = len(cell_hashes) - len(set(cell_hashes.values()))
        about = About(
            data_hash=digest([id, instance.reference, cell_hashes[id]] for id, instance in instances.items()),
            prompt_hash=digest([self.template]),
            numbered=not self.id_column,
            funnel=Funnel("rows", len(instances) + len(dropped), dict(Counter(dropped.values())), repeats),
            warnings=tuple(warnings),
        )
        benchmark = Benchmark(self.name, list(instances.values()), options, self.describe(about), dropped)
        return sealed(self.arrange(benchmark))

    def _id(self, row: Row) -> str:
        return row.cells.get(self.id_column, "").strip() if self.id_column else str(row.number)

    def _reference(self, row: Row) -> str:
        answer = row.cells.get(self.answer, "")
        return self.labels.get(label_key(answer), "") if self.choices else answer.strip()

    def _fault(self, row: Row, taken: Container[str]) -> tuple[str, str] | None:
        """What is wrong with a row, and how to point to it."""
        if row.fault:
            return row.fault, str(row)
        for field in self.fields:
            if not row.cells.get(field, "").strip():
                return f"an empty {field}", str(row)
        if not self._reference(row):
            cause = f"a {self.answer} that is not {self.labels_in_words}" if self.choices else f"no {self.answer}"
            return cause, f"{row}: {quote(row.cells.get(self.answer, ''))}"
        if not self._id(row) or self._id(row) in taken:
            return f"a blank or repeated {self.id_column}", str(row)
        return None
