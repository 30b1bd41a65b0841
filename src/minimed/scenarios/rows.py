"""The base class for benchmarks that have one instance for each row of a table."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from minimed.errors import InputError, MissingData, quote_cell
from minimed.files.tables.csv import ShortRow
from minimed.files.tables.reader import MAX_BYTES, Table
from minimed.files.tables.rows import EXTRA_CELLS, Row, normalize_label
from minimed.files.templates import adapt_template, check_slots, find_slots, make_instance
from minimed.files.text import check_file
from minimed.formatting import join_truncated, pluralize
from minimed.scenarios.bad_rows import BadRows
from minimed.scenarios.columns import add_tags
from minimed.scenarios.provenance import add_checksum, find_tables, identify_origin, list_hashed_metadata
from minimed.scenarios.scenario import BaseScenario, NotePrompt
from minimed.scenarios.selection import mark_helm_sample
from minimed.types import About, Benchmark, Funnel, Instance, digest

# The slots of built-in prompts that hold a row's running number or fixed wording. Another prompt can do without them.
WORDING_SLOTS = ("counter", "instructions", "form_start", "form_end")
SYNONYMS = (("yes", "y", "true"), ("no", "n", "false"))


def look_up_label(cell: str, letters: Mapping[str, str]) -> str:
    """Return the letter of a label, or "" if it has none. `letters` is keyed by labels in their normalised form.

    Yes, Y and true stand for each other, and so do no, N and false.
    """
    label = normalize_label(cell)
    spellings = [label, *(synonym for synonyms in SYNONYMS if label in synonyms for synonym in synonyms)]
    return next((letters[spelling] for spelling in spellings if spelling in letters), "")


class RowScenario(BaseScenario):
    """Reads a table, and fills a prompt template from each row.

    To write a scenario, subclass this and set `name`, `template`, `fields`, `note` and `answer`. For multiple choice,
    also set `choices` and `labels`. Without them, the answer column holds a free-text reference. For example:

        class Falls(RowScenario):
            name = "falls"
            template = "Did the patient fall? {note}\\nA. Yes\\nB. No"
            fields = ("note",)
            note = "note"
            answer = "fell"
            choices = {"A": "yes", "B": "no"}
            labels = {"yes": "A", "no": "B"}

    Override a hook method where the attributes are not enough. Each row goes through `drop`, then `fault`, then
    `instance`, which uses `values` and `reference`. After the last row, `arrange` gets the whole benchmark. A hook
    finds a row's text in `row.cells`, by column name. A null or absent cell has no key there.

    `BaseScenario` describes the inherited attributes, such as `name`, `max_tokens` and `positive`.

    Attributes:
        template: The prompt, with a `{column}` slot for each value that a row fills in.
        fields: The columns that go into the prompt. A row in which one of them is blank is a bad row.
        note: The name of the slot that holds the note, which is the text that judges see and `--truncate` shortens.
        answer: The column that holds the label, or the reference of a free-text task.
        id_column: The column that holds each instance's unique id. Without one, the id is the row's number.
        other_columns: Further columns that the hooks read. The table must have them, but their cells may be blank.
        optional_columns: Columns that the hooks read if the table has them.
        metadata_columns: Columns that are copied into `Instance.metadata`, for custom metrics.
        tag_columns: Columns by whose values the results are also reported, if the table has them.
        keeps_line_ends: Whether a CR inside a cell stays, as it does where HELM reads the table with pandas.
        choices: Each option's text by its letter. It is empty for a free-text task.
        labels: The letter for each accepted label. Write the labels in lower case, and "1.0" as "1".
        labels_in_words: The accepted labels as an error message lists them, such as "yes, no or maybe".
        strips_reference: Whether to strip the whitespace around a free-text reference. HELM leaves it in place.
        stems: The names that the table may have in a `--data` folder, in lower case and without a suffix.
    """

    template: str
    fields: Sequence[str]
    note: str
    answer: str
    id_column: str | None = None
    other_columns: Sequence[str] = ()
    optional_columns: Sequence[str] = ()
    metadata_columns: Sequence[str] = ()
    tag_columns: Sequence[str] = ()
    keeps_line_ends = False
    choices: Mapping[str, str] = MappingProxyType({})
    labels: Mapping[str, str] = MappingProxyType({})
    labels_in_words = ""
    _labels_advice = "Rewrite those labels in the table."  # for when many rows have labels that are not accepted
    _coding_advice = "Rewrite the whole column with the accepted labels."
    _skipping_advice = "Fix them, or pass --skip-bad-rows."
    strips_reference = True
    stems: Sequence[str] = ()

    def drop(self, row: Row) -> str:
        """Return the reason why the benchmark's rules leave this row out, or "" to keep it.

        A dropped row is counted, and is not an error. The reason appears in counts and reports, so it must not quote
        the row.
        """
        return ""

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        """Return the text for each of the template's slots, by name. By default these are the row's cells.

        `counter` numbers the rows that `drop` keeps, from 1. Bad rows take a number too.
        """
        return row.cells

    def reference(self, row: Row) -> str:
        """Return the row's reference, or "" if it has no valid one. For multiple choice, it is the option's letter."""
        answer = row.cells.get(self.answer, "")
        if self.choices:
            return look_up_label(answer, self.labels)
        if not answer.strip():
            return ""
        return answer.strip() if self.strips_reference else answer

    def instance(self, row: Row, counter: int) -> Instance:
        """Return the Instance for a row that `drop` and `fault` have accepted. `counter` is as in `values`."""
        instance = make_instance(
            self._get_id(row),
            self.template,
            self.values(row, counter),
            self.note,
            self.reference(row),
            options=self._list_options(row),
            tags={name: text for name in self.tag_columns if (text := row.cells.get(name, "").strip())},
            metadata={name: row.cells.get(name, "").strip() for name in self.metadata_columns},
        )
        return replace(instance, cluster=cluster) if (cluster := self.cluster_of(instance)) else instance

    def _list_options(self, row: Row) -> dict[str, str]:
        """Return the text of each of a row's options, by letter."""
        return dict(self.choices)

    def fault(self, row: Row) -> tuple[str, str] | None:
        """Return the problem with a bad row and the row's location, or None if the row is usable.

        The problem completes a message such as "2 rows with ...", and the location is usually `str(row)`. A bad row
        stops the load, unless the user passes `--skip-bad-rows`.
        """
        if row.fault:
            return row.fault, str(row)
        for name in self.fields:
            if not row.cells.get(name, "").strip():
                return f"an empty {name}", str(row)
        if self.reference(row):
            return None
        article = "an" if self.answer.lower().startswith(tuple("aeio")) else "a"
        cause = (
            f"{article} {self.answer} that is not {self.labels_in_words}"
            if self.labels_in_words
            else f"no {self.answer}"
        )
        return cause, f"{row}: {quote_cell(row.cells.get(self.answer, ''))}"

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """Return the benchmark after applying any rules that span rows, such as merging repeated ones."""
        return benchmark

    def parse(self, rows: Iterable[Mapping[str, Any]]) -> Sequence[Instance]:
        """Return the instances of rows that are given as dicts. Raise InputError if any row is bad."""
        return self.from_records(rows, "rows", skip_bad_rows=False).instances

    def from_records(self, records: Iterable[Mapping[str, Any]], source: str, skip_bad_rows: bool) -> Benchmark:
        table = self._make_table(source)
        converted = self._convert_rows(table.read_records(records), source, skip_bad_rows)
        return self._make_benchmark(converted, About(warnings=tuple(table.warnings)))

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        """Read the table `data`, or find the table in the folder `data`, and return its benchmark."""
        if data is None:
            columns = ", ".join(self._make_table("").columns.required)
            advice = self.data_help or "Pass --data PATH."
            raise MissingData(f"{self.name} needs your own table, with the columns {columns}. {advice}")
        # `pin` names the published files, if there are any.
        paths = find_tables(data, self.group or self.name, self.stems, self.pin, self.data_help)
        return self.from_tables(paths, data, skip_bad_rows)

    def from_tables(self, paths: Sequence[Path], source: Path, skip_bad_rows: bool) -> Benchmark:
        """Return the benchmark of these tables, read as one. If there are several, errors name `source`."""
        for path in paths:  # before they are hashed, which takes long for a huge file
            check_file(path, MAX_BYTES)
        tables, origin = [self._make_table(path) for path in paths], identify_origin(paths, self.pin)
        for table in tables if origin.commit else ():
            table.checked_columns = ()  # published data are used as they are, even an option that reads #NAME?
        converted = self._convert_rows(_join_tables(tables), paths[0] if len(paths) == 1 else source, skip_bad_rows)
        warnings = [*(warning for table in tables for warning in table.warnings if not origin.commit), *origin.warnings]
        return self._make_benchmark(converted, replace(origin, warnings=tuple(warnings)))

    def list_other_slots(self) -> list[str]:
        return [slot for slot in dict.fromkeys(find_slots(self.template)) if slot != self.note]

    def with_template(self, template: str, location: str) -> Self:
        scenario, others = copy(self), self.list_other_slots()
        required = [slot for slot in others if slot in self.fields or slot not in WORDING_SLOTS]
        scenario.template = adapt_template(template, self.note, others, location, required)
        scenario.judge_trim = None
        return scenario

    def make_note_prompt(self) -> NotePrompt:
        slots = find_slots(self.template)
        self._check_slots(slots)
        required = [name for name in (self.fields if self.note in self.fields else slots) if name != self.note]
        optional = [*self.other_columns, *self.optional_columns]
        benchmark = Benchmark(self.name, [], dict(self.choices), self.describe(About()))
        return NotePrompt(benchmark, self._make_note_instance, required, optional, self.labels)

    def _make_note_instance(self, note: str, values: Mapping[str, str]) -> Instance:
        """Return the instance that a table's first row would give, if it had this note and these other cells."""
        row = Row(1, {**dict.fromkeys(self.other_columns, ""), **values, self.note: note})
        # If the note is no column, `self.values` would build it from others, so the template is filled directly.
        filled = self.values(row, 1) if self.note in self.fields else row.cells
        return make_instance("", self.template, filled, self.note, "", options=dict(self.choices))

    def _make_table(self, source: Path | str) -> Table:
        """Return a reader for the columns that this scenario needs. It reads nothing yet."""
        columns = (*self.fields, *self.other_columns, *self.metadata_columns, self.answer, self.id_column)
        optional = [*self.optional_columns, *self.tag_columns]
        # `kept_columns` are those of --by and --cluster.
        table = Table(source, list(dict.fromkeys(filter(None, columns))), optional, self.kept_columns)
        table.keeps_line_ends = self.keeps_line_ends
        return table

    def _check_slots(self, filled: Container[str]) -> None:
        advice = "Write a slot as {column}, and list it in `fields`."
        check_slots(self.template, filled, f"The prompt of {self.name}", advice)

    def _convert_rows(self, rows: Iterable[Row], source: object, skip_bad_rows: bool) -> "ConvertedRows":
        """Turn rows into instances. `source` names the rows in error messages.

        Raise InputError if there are bad rows, unless `skip_bad_rows` is set and some row can be trusted.
        """
        converted, bad, counter, slots = ConvertedRows(), BadRows(), 0, set(find_slots(self.template))
        self._check_slots(slots)
        for row in rows:
            if self.labels:
                bad.answers[answer := normalize_label(row.cells.get(self.answer, ""))] += 1
            if not row.fault and (reason := self.drop(row)):
                converted.dropped[str(row)] = reason
                continue
            counter += 1
            if problem := self.fault(row) or self._find_id_problem(row, converted.instances):
                cause, location = problem
                bad.locations[cause].append(location)
                bad.has_repeated_id |= self._get_id(row) in converted.instances
                bad.is_misaligned |= isinstance(row, ShortRow) or row.fault == EXTRA_CELLS
                converted.dropped[str(row)] = "bad_row"
                if self.labels and (letter := self.reference(row)):
                    bad.letters.add(letter)
                elif self.labels and not row.fault:
                    bad.unreadable[answer] += 1
                continue
            instance, values = self.instance(row, counter), self.values(row, counter)
            converted.instances[instance.id] = add_tags(instance, row, self.kept_columns)
            converted.hashes[instance.id] = digest(self.asked(values))
            if unfilled := {slot for slot in slots - values.keys() if f"{{{slot}}}" in instance.prompt}:
                self._check_slots(slots - unfilled)
        kept = [instance.reference for instance in converted.instances.values()]
        if bad.locations and not (skip_bad_rows and kept and not self._find_misreading(bad)):
            raise InputError("\n".join([*bad.describe(source), self._suggest_fix(bad, kept)]))
        return converted

    def _find_misreading(self, bad: BadRows) -> str:
        """Say how the bad rows show that the others are misread too, and what to do, or return ""."""
        cause = bad.find_other_coding(self.labels)
        return cause and f"{cause} {self._coding_advice}"

    def _suggest_fix(self, bad: BadRows, kept: Sequence[str]) -> str:
        """Return what to do about bad rows. Skipping is advised only if the rest would still be a fair sample.

        `kept` has the references of the usable rows.
        """
        if misreading := self._find_misreading(bad):
            return misreading
        if bias := bad.find_label_bias(self.choices, kept):
            return f"{bias} {self._labels_advice}"
        if not kept:
            return "No row is usable: check the columns."
        return bad.find_other_bias(self.choices, kept) or self._skipping_advice

    def asked(self, values: Mapping[str, str]) -> list[str]:
        """Return the texts that a row puts in its prompt, without any counter. `values` is from `self.values`.

        These texts are hashed to identify the data and to count repeated rows. Override this if `values` does not
        return every name in `fields`.
        """
        return [values[name] for name in sorted(self.fields)]

    def _make_benchmark(self, converted: "ConvertedRows", about: About) -> Benchmark:
        """Return the benchmark of the converted rows, with its hashes, warnings and checksum.

        Its `funnel` counts the rows that were read, dropped and repeated.
        """
        instances, hashes, warnings = (
            list(converted.instances.values()),
            converted.hashes,
            [*about.warnings, *converted.warnings],
        )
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
        benchmark = self.arrange(benchmark)
        return add_checksum(mark_helm_sample(benchmark, self.helm_cap) if self.helm_cap else benchmark)

    def _get_id(self, row: Row) -> str:
        return row.cells.get(self.id_column, "").strip() if self.id_column else str(row.number)

    def _find_id_problem(self, row: Row, used_ids: Container[str]) -> tuple[str, str] | None:
        """Return a problem and its location, as `fault` does, if the row's id is blank or already used."""
        if not self._get_id(row) or self._get_id(row) in used_ids:
            return f"a blank or repeated {self.id_column}", str(row)
        return None


@dataclass
class ConvertedRows:
    """The result of converting a table's rows: the instances, and the rows that were dropped."""

    instances: dict[str, Instance] = field(default_factory=dict)  # by id
    hashes: dict[str, str] = field(default_factory=dict)  # by id, a hash of what `asked` returned
    dropped: dict[str, str] = field(default_factory=dict)  # the reason, by the row's location
    warnings: list[str] = field(default_factory=list)


def _join_tables(tables: Sequence[Table]) -> Iterator[Row]:
    """Yield the rows of all the tables, numbered from 1 as if they were one table."""
    for number, row in enumerate(chain.from_iterable(tables), 1):
        yield row if row.number == number else replace(row, number=number)
