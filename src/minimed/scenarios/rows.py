"""The base class for benchmarks that have one instance for each row of a table."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row, normalize_label
from minimed.data.templates import adapt_template, check_slots, find_slots, make_instance
from minimed.data.text import check_file
from minimed.errors import InputError, MissingData, quote_cell
from minimed.formatting import join_truncated, pluralize
from minimed.scenarios.bad_rows import BadRows
from minimed.scenarios.columns import add_tags
from minimed.scenarios.provenance import add_checksum, find_tables, identify_origin, list_hashed_metadata
from minimed.scenarios.scenario import BaseScenario, NotePrompt
from minimed.scenarios.selection import mark_helm_sample
from minimed.types import About, Benchmark, Funnel, Instance, digest, list_synonyms

if TYPE_CHECKING:
    from minimed.tasks.choice.option_rows import RowOptions

# The slots of built-in prompts that hold a row's running number or fixed wording. Another prompt can do without them.
WORDING_SLOTS = ("counter", "instructions", "form_start", "form_end")
OPTIONS_SLOT = "options"  # in a template, it lists the row's options as lines of "A. text"


@dataclass(frozen=True, slots=True, kw_only=True)
class ParsedRow(Row):
    """A row with what could be read from it only in view of the whole table."""

    reference: str = ""
    problem: tuple[str, str] | None = None  # as `RowScenario.fault` returns it
    options: Mapping[str, str] = field(default_factory=dict)
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ParsedTable:
    """A table's rows, the labels that are accepted in it, and any warnings on its columns."""

    rows: Iterable[Row]
    labels: Mapping[str, str]
    warnings: Sequence[str] = ()


@dataclass
class ConvertedRows:
    """The result of converting a table's rows: the instances, and the rows that were dropped."""

    instances: dict[str, Instance] = field(default_factory=dict)  # by id
    hashes: dict[str, str] = field(default_factory=dict)  # by id, a hash of what `asked` returned
    dropped: dict[str, str] = field(default_factory=dict)  # the reason, by the row's location
    warnings: list[str] = field(default_factory=list)


def look_up_label(cell: str, letters: Mapping[str, str]) -> str:
    """Return the letter of a label, or "" if it has none. `letters` is keyed by labels in their normalised form.

    Yes, Y and true stand for each other, and so do no, N and false.
    """
    return next((letters[spelling] for spelling in list_synonyms(normalize_label(cell)) if spelling in letters), "")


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
        cluster_column: A column whose value is shared by rows that are not independent, such as a patient's id.
        keeps_line_ends: Whether a CR inside a cell stays, as it does where HELM reads the table with pandas.
        choices: Each option's text by its letter. It is empty for a free-text task.
        row_options: Where each row's own options are, if it has some in place of `choices`.
        has_own_options: Whether `row_options` is set.
        labels: The letter for each accepted label. Write the labels in lower case, and "1.0" as "1".
        labels_in_words: The accepted labels as an error message lists them, such as "yes, no or maybe".
        strips_fields: Whether to strip the whitespace around the cells of `fields`.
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
    cluster_column = ""
    keeps_line_ends = False
    choices: Mapping[str, str] = MappingProxyType({})
    row_options: "RowOptions | None" = None
    labels: Mapping[str, str] = MappingProxyType({})
    labels_in_words = ""
    _labels_advice = "Rewrite those labels in the table."  # for when many rows have labels that are not accepted
    _coding_advice = "Rewrite the whole column with the accepted labels."
    _skipping_advice = "Fix them, or pass --skip-bad-rows."
    strips_fields = False
    strips_reference = True
    stems: Sequence[str] = ()

    @property
    def has_own_options(self) -> bool:
        return self.row_options is not None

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
        if self.row_options and isinstance(row, ParsedRow):
            return {**row.cells, OPTIONS_SLOT: "\n".join(f"{letter}. {text}" for letter, text in row.options.items())}
        if self.strips_fields:
            return {**row.cells, **{name: row.cells[name].strip() for name in self.fields}}
        return row.cells

    def reference(self, row: Row) -> str:
        """Return the row's reference, or "" if it has no valid one. For multiple choice, it is the option's letter."""
        if isinstance(row, ParsedRow):
            return row.reference
        answer = row.cells.get(self.answer, "")
        if self.choices:
            return look_up_label(answer, self.labels)
        if not answer.strip():
            return ""
        return answer.strip() if self.strips_reference else answer

    def instance(self, row: Row, counter: int) -> Instance:
        """Return the Instance for a row that `drop` and `fault` have accepted. `counter` is as in `values`."""
        options, metadata = (row.options, row.metadata) if isinstance(row, ParsedRow) else (self.choices, {})
        instance = make_instance(
            self._get_id(row),
            self.template,
            self.values(row, counter),
            self.note,
            self.reference(row),
            options=dict(options),
            tags={name: text for name in self.tag_columns if (text := row.cells.get(name, "").strip())},
            metadata={**{name: row.cells.get(name, "").strip() for name in self.metadata_columns}, **metadata},
        )
        cluster = digest([row.cells[self.cluster_column]])[:16] if self.cluster_column else self.cluster_of(instance)
        return replace(instance, cluster=cluster) if cluster else instance

    def cluster_of(self, instance: Instance) -> str:
        """Return a key that is shared by instances that repeat each other although their prompts differ.

        The default is none. Instances with equal prompts count as one cluster in any case.
        """
        return ""

    def fault(self, row: Row) -> tuple[str, str] | None:
        """Return the problem with a bad row and the row's location, or None if the row is usable.

        The problem completes a message such as "2 rows with ...", and the location is usually `str(row)`. A bad row
        stops the load, unless the user passes `--skip-bad-rows`.
        """
        if isinstance(row, ParsedRow) and row.problem:
            return row.problem
        if row.fault:
            return row.fault, str(row)
        for name in self.fields:
            if not row.cells.get(name, "").strip():
                return f"an empty {name}", str(row)
        if self.reference(row) or not (self.answer or self.choices or isinstance(row, ParsedRow)):
            return None
        article = "an" if self.answer.lower().startswith(tuple("aeio")) else "a"
        location = f"{row}: {quote_cell(row.cells.get(self.answer, ''))}"
        if self.labels_in_words:
            return f"{article} {self.answer} that is not {self.labels_in_words}", location
        return f"no {self.answer}", location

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
        stems = self.stems or ([self.name] if self.pin else [])
        paths = find_tables(data, self.name, stems, self.pins, self.data_help)
        return self.from_tables(paths, data, skip_bad_rows)

    def from_tables(self, paths: Sequence[Path], source: Path, skip_bad_rows: bool) -> Benchmark:
        """Return the benchmark of these tables, read as one. If there are several, errors name `source`."""
        for path in paths:  # before they are hashed, which takes long for a huge file
            check_file(path)
        tables, origin = [self._make_table(path) for path in paths], identify_origin(paths, self.pins)
        for table in tables if origin.commit else ():
            table.checked_columns = ()  # published data are used as they are, even an option that reads #NAME?
        rows = list(_join_tables(tables))  # so that too many are refused before the slower work on each
        converted = self._convert_rows(rows, paths[0] if len(paths) == 1 else source, skip_bad_rows)
        warnings = [*(warning for table in tables for warning in table.warnings if not origin.commit), *origin.warnings]
        return self._make_benchmark(converted, replace(origin, warnings=tuple(warnings)))

    def list_other_slots(self) -> list[str]:
        """Return the slots of the template besides the note's. Another template should keep them."""
        return [slot for slot in dict.fromkeys(find_slots(self.template)) if slot != self.note]

    def with_template(self, template: str, location: str) -> Self:
        others = self.list_other_slots()
        required = [slot for slot in others if slot in self.fields or slot not in WORDING_SLOTS]
        return self._replace(template=adapt_template(template, self.note, others, location, required), judge_trim=None)

    def make_note_prompt(self) -> NotePrompt:
        slots = find_slots(self.template)
        self._check_slots(slots)
        required = [name for name in (self.fields if self.note in self.fields else slots) if name != self.note]
        optional = [*self.other_columns, *self.optional_columns]
        choices = dict.fromkeys(self.row_options.columns, "") if self.row_options else dict(self.choices)
        benchmark = Benchmark(self.name, [], choices, self.describe(About()))
        return NotePrompt(benchmark, self._make_note_instance, required, optional, self.labels)

    def _make_note_instance(self, note: str, values: Mapping[str, str]) -> Instance:
        """Return the instance that a table's first row would give, if it had this note and these other cells."""
        row = Row(1, {**dict.fromkeys(self.other_columns, ""), **values, self.note: note})
        if self.row_options:
            row = self.row_options.parse_question(row, self.name, self.load_context.shuffles_options)
        # If the note is no column, `self.values` would build it from others, so the template is filled directly.
        filled = self.values(row, 1) if self.note in self.fields else row.cells
        options = row.options if isinstance(row, ParsedRow) else self.choices
        return make_instance("", self.template, filled, self.note, "", options=dict(options))

    def _make_table(self, source: Path | str) -> Table:
        """Return a reader for the columns that this scenario needs. It reads nothing yet."""
        columns = (*self.fields, *self.other_columns, *self.metadata_columns, self.answer, self.id_column)
        optional = [*self.optional_columns, *self.tag_columns]
        table = Table(source, list(dict.fromkeys(filter(None, columns))), optional, self.load_context.options.columns)
        table.keeps_line_ends = self.keeps_line_ends
        return table

    def _check_slots(self, filled: Container[str]) -> None:
        advice = "Write a slot as {column}, and list it in `fields`."
        check_slots(self.template, filled, f"The prompt of {self.name}", advice)

    def _parse_table(self, rows: Iterable[Row], source: object) -> ParsedTable:
        """Read, or refuse, whatever depends on the whole table. `source` names it in error messages."""
        if self.row_options:
            return self.row_options.parse_table(
                list(rows), self.answer, self.labels, self.load_context.shuffles_options
            )
        return ParsedTable(rows, self.labels)

    def _convert_rows(
        self,
        rows: Iterable[Row],
        source: object,
        skip_bad_rows: bool,
        shrink: Callable[[Instance], Instance] | None = None,
    ) -> ConvertedRows:
        """Turn rows into instances. With `shrink`, only what that returns of each is kept.

        Raise InputError if there are bad rows, unless `skip_bad_rows` is set and some row can be trusted.
        """
        bad, counter, slots = BadRows(), 0, set(find_slots(self.template))
        self._check_slots(slots)
        table = self._parse_table(bad.note_misaligned(rows), source)
        converted, bad.labels = ConvertedRows(warnings=list(table.warnings)), table.labels
        for row in table.rows:
            if bad.labels:
                bad.answers[answer := normalize_label(row.cells.get(self.answer, ""))] += 1
            if not row.fault and (reason := self.drop(row)):
                converted.dropped[str(row)] = reason
                continue
            counter += 1
            is_repeat, problem = self._get_id(row) in converted.instances, self.fault(row)
            if problem or is_repeat or not self._get_id(row):
                cause, location = problem or (f"a blank or repeated {self.id_column}", str(row))
                bad.locations[cause].append(location)
                bad.has_repeated_id |= is_repeat
                bad.is_misaligned |= row.number in bad.misaligned_rows
                converted.dropped[str(row)] = "bad_row"
                if bad.labels and (letter := self.reference(row)):
                    bad.letters.add(letter)
                elif bad.labels and not row.fault:
                    bad.unreadable[answer] += 1
                continue
            instance, values = self.instance(row, counter), self.values(row, counter)
            instance = shrink(instance) if shrink else instance
            converted.instances[instance.id] = add_tags(instance, row, self.load_context.options.columns)
            converted.hashes[instance.id] = digest(self.asked(values))
            if unfilled := {slot for slot in slots - values.keys() if f"{{{slot}}}" in instance.prompt}:
                self._check_slots(slots - unfilled)
        kept = [instance.reference for instance in converted.instances.values()]
        if bad.locations and not (skip_bad_rows and kept and not self._find_misreading(bad)):
            raise InputError("\n".join([*bad.describe(source), self._suggest_fix(bad, kept)]))
        return converted

    def _find_misreading(self, bad: BadRows) -> str:
        """Say how the bad rows show that the others are misread too, and what to do, or return ""."""
        cause = bad.find_other_coding()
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
        return [values[name] for name in (*sorted(self.fields), *([OPTIONS_SLOT] if self.row_options else []))]

    def _make_benchmark(self, converted: ConvertedRows, about: About) -> Benchmark:
        """Return the benchmark of the converted rows, with its hashes, counts, warnings and checksum."""
        instances, hashes = list(converted.instances.values()), converted.hashes
        warnings = [*about.warnings, *converted.warnings]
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
        choices = dict(self.choices)
        if self.row_options:  # every letter that some row uses, with no text
            choices = dict.fromkeys(sorted({letter for instance in instances for letter in instance.options}), "")
        benchmark = self.arrange(Benchmark(self.name, instances, choices, self.describe(about), converted.dropped))
        return add_checksum(mark_helm_sample(benchmark, self.helm_cap) if self.helm_cap else benchmark)

    def _get_id(self, row: Row) -> str:
        return row.cells.get(self.id_column, "").strip() if self.id_column else str(row.number)


def _join_tables(tables: Sequence[Table]) -> Iterator[Row]:
    """Yield the rows of all the tables, numbered from 1 as if they were one table."""
    for number, row in enumerate(chain.from_iterable(tables), 1):
        yield row if row.number == number else replace(row, number=number)
