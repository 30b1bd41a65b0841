"""Benchmarks with one instance for each row of a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from minimed.errors import InputError, counted, quote, several
from minimed.files.tables import Row, Table, find_table
from minimed.files.templates import make_instance
from minimed.sources.fixtures import file_hash, is_fixture
from minimed.types import About, Benchmark, Funnel, Instance, digest


def label_key(label: str) -> str:
    """` Yes ` is `yes`, and `1.0` (or `1,0`, from a European Excel) is `1`."""
    return re.sub(r"^(\d+)(\.0+|,00?)$", r"\1", label.strip().casefold())


class RowScenario:
    name: str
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
                f"{self.name} needs your own table, with the columns {', '.join(self._table('').columns)}. "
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
        instances: dict[str, Instance] = {}
        bad: defaultdict[str, list[str]] = defaultdict(list)
        dropped, hashes = {}, []
        for row in rows:
            id = row.cells.get(self.id_column, "").strip() if self.id_column else str(row.number)
            answer = row.cells.get(self.answer, "")
            reference = self.labels.get(label_key(answer), "") if self.choices else answer.strip()
            fault, shown = row.fault or self._empty_cell(row), str(row)
            if not fault and not reference:
                fault = f"a {self.answer} that is not {self.labels_in_words}" if self.choices else f"no {self.answer}"
                shown += f": {quote(answer)}"
            if not fault and (not id or id in instances):
                fault = f"a blank or repeated {self.id_column}"
            if fault:
                bad[fault].append(shown)
                dropped[str(row)] = "bad_row"
                continue
            values = self.values(row)
            instances[id] = make_instance(id, self.template, values, self.note, reference)
            hashes.append(digest(values[field] for field in sorted(self.fields)))
        faults = [f"{counted(len(at), 'row')} with {fault}: {several(at)}." for fault, at in bad.items()]
        if faults and not (skip_bad_rows and instances):
            cure = "Fix them, or pass --skip-bad-rows." if instances else "No row is usable: check the columns."
            raise InputError("\n".join([*(f"{table.source}: {fault}" for fault in faults), cure]))
        # The cells stay out of this warning, since it travels into reports.
        skipped = [f"Skipped {counted(len(dropped), 'bad row')}: {several(list(dropped))}."] if dropped else []
        about = About(
            data_hash=digest([i.id, i.reference, cells] for i, cells in zip(instances.values(), hashes, strict=True)),
            prompt_hash=digest([self.template]),
            numbered=not self.id_column,
            funnel=Funnel(
                "rows", len(hashes) + len(dropped), dict(Counter(dropped.values())), len(hashes) - len(set(hashes))
            ),
            warnings=(*table.warnings, *skipped),
        )
        return self.arrange(Benchmark(self.name, list(instances.values()), dict(self.choices), about, dropped))

    def _empty_cell(self, row: Row) -> str:
        return next((f"an empty {field}" for field in self.fields if not row.cells.get(field, "").strip()), "")
