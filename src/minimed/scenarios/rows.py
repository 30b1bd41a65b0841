"""Benchmarks with one instance for each row of a table."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import Any

from minimed.errors import InputError, quote_cell
from minimed.files.tables.reader import Table
from minimed.files.tables.rows import Row, normalize_label
from minimed.files.templates import make_instance
from minimed.formatting import join_truncated, pluralize
from minimed.scenarios.columns import add_tags
from minimed.scenarios.provenance import add_checksum, find_tables, identify_origin, list_hashed_metadata
from minimed.scenarios.scenario import BaseScenario
from minimed.types import About, Benchmark, Funnel, Instance, digest


class RowScenario(BaseScenario):
    template: str
    fields: Sequence[str]  # the columns that the template holds
    note: str
    answer: str  # the column of the label or the reference
    id_column: str | None = None
    other_columns: Sequence[str] = ()  # which may have blank cells
    optional_columns: Sequence[str] = ()
    metadata_columns: Sequence[str] = ()
    choices: Mapping[str, str] = MappingProxyType({})
    labels: Mapping[str, str] = MappingProxyType({})  # each spelling, as label_key gives it, to its letter
    labels_in_words = ""
    strips_reference = True  # HELM leaves the spaces around a published benchmark's reference
    stems: Sequence[str] = ()  # the table's name, when --data is a folder

    def drop(self, row: Row) -> str:
        """Why the benchmark's own rules leave this row out, if they do."""
        return ""

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        """For the template's slots. `counter` numbers the rows that `drop` leaves, from 1."""
        return row.cells

    def reference(self, row: Row) -> str:
        """Empty when the row has no valid one."""
        answer = row.cells.get(self.answer, "")
        if self.choices:
            return self.labels.get(normalize_label(answer), "")
        return answer.strip() if self.strips_reference or not answer.strip() else answer

    def instance(self, row: Row, counter: int) -> Instance:
        id, values = self._get_id(row), self.values(row, counter)
        instance = make_instance(id, self.template, values, self.note, self.reference(row))
        metadata = {name: row.cells.get(name, "").strip() for name in self.metadata_columns}
        return replace(instance, options=dict(self.choices), cluster=self.cluster_of(instance), metadata=metadata)

    def fault(self, row: Row) -> tuple[str, str] | None:
        """What is wrong with a row, and how to point to it."""
        if row.fault:
            return row.fault, str(row)
        for name in self.fields:
            if not row.cells.get(name, "").strip():
                return f"an empty {name}", str(row)
        if self.reference(row):
            return None
        cause = f"a {self.answer} that is not {self.labels_in_words}" if self.labels_in_words else f"no {self.answer}"
        return cause, f"{row}: {quote_cell(row.cells.get(self.answer, ''))}"

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """Rules that span rows."""
        return benchmark

    def parse(self, rows: Iterable[Mapping[str, Any]]) -> Sequence[Instance]:
        """Instances from rows as dicts."""
        return self.from_records(rows, "rows", skip_bad_rows=False).instances

    def from_records(self, records: Iterable[Mapping[str, Any]], source: str, skip_bad_rows: bool) -> Benchmark:
        table = self._make_table(source)
        converted = self._convert_rows(table.read_records(records), source, skip_bad_rows)
        return self._make_benchmark(converted, About(warnings=tuple(table.warnings)))

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        if data is None:
            columns = ", ".join(self._make_table("").columns.required)
            raise InputError(f"{self.name} needs your own table, with the columns {columns}. Pass --data PATH.")
        paths = find_tables(data, self.stems, self.pin)
        tables = [self._make_table(path) for path in paths]
        converted = self._convert_rows(_join_tables(tables), paths[0] if len(paths) == 1 else data, skip_bad_rows)
        origin = identify_origin(paths, self.pin)
        warnings = [*(warning for table in tables for warning in table.warnings), *origin.warnings]
        return self._make_benchmark(converted, replace(origin, warnings=tuple(warnings)))

    def _make_table(self, source: Path | str) -> Table:
        columns = (*self.fields, *self.other_columns, *self.metadata_columns, self.answer, self.id_column)
        return Table(source, list(dict.fromkeys(filter(None, columns))), self.optional_columns, self.kept_columns)

    def _convert_rows(self, rows: Iterable[Row], source: object, skip_bad_rows: bool) -> "_Taken":
        converted, counter = _Taken(), 0
        bad_rows: defaultdict[str, list[str]] = defaultdict(list)
        for row in rows:
            if not row.fault and (reason := self.drop(row)):
                converted.dropped[str(row)] = reason
                continue
            counter += 1
            if problem := self.fault(row) or self._find_id_problem(row, converted.instances):
                cause, location = problem
                bad_rows[cause].append(location)
                converted.dropped[str(row)] = "bad_row"
                continue
            instance, values = self.instance(row, counter), self.values(row, counter)
            converted.instances[instance.id] = add_tags(instance, row, self.kept_columns)
            converted.hashes[instance.id] = digest(self.asked(values))
        if bad_rows and not (skip_bad_rows and converted.instances):
            lines = [
                f"{source}: {pluralize(len(locations), 'row')} with {cause}: {join_truncated(locations)}."
                for cause, locations in bad_rows.items()
            ]
            hint = (
                "Fix them, or pass --skip-bad-rows." if converted.instances else "No row is usable: check the columns."
            )
            raise InputError("\n".join([*lines, hint]))
        return converted

    def asked(self, values: Mapping[str, str]) -> list[str]:
        """What a row puts in its prompt, less any counter."""
        return [values[name] for name in sorted(self.fields)]

    def _make_benchmark(self, converted: "_Taken", about: About) -> Benchmark:
        instances, hashes, warnings = list(converted.instances.values()), converted.hashes, list(about.warnings)
        if bad_rows := [row for row, reason in converted.dropped.items() if reason == "bad_row"]:
            warnings.append(f"Skipped {pluralize(len(bad_rows), 'bad row')}: {join_truncated(bad_rows)}.")
        repeats = len(hashes) - len(set(hashes.values()))
        drop_counts = dict(Counter(converted.dropped.values()))
        about = replace(
            about,
            data_hash=digest([i.id, i.reference, hashes[i.id], *list_hashed_metadata(i)] for i in instances),
            prompt_hash=digest([self.template]),
            numbered=not self.id_column,
            funnel=Funnel("rows", len(instances) + len(converted.dropped), drop_counts, repeats),
            warnings=tuple(warnings),
        )
        benchmark = Benchmark(self.name, instances, dict(self.choices), self.describe(about), converted.dropped)
        return add_checksum(self.arrange(benchmark))

    def _get_id(self, row: Row) -> str:
        return row.cells.get(self.id_column, "").strip() if self.id_column else str(row.number)

    def _find_id_problem(self, row: Row, used_ids: Container[str]) -> tuple[str, str] | None:
        if not self._get_id(row) or self._get_id(row) in used_ids:
            return f"a blank or repeated {self.id_column}", str(row)
        return None


@dataclass
class _Taken:
    instances: dict[str, Instance] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)  # of each one's cells
    dropped: dict[str, str] = field(default_factory=dict)  # each row's reason


def _join_tables(tables: Sequence[Table]) -> Iterator[Row]:
    for number, row in enumerate(chain.from_iterable(tables), 1):
        yield row if row.number == number else replace(row, number=number)
