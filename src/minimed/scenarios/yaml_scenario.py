"""Scenarios that are described in a YAML file. `yaml_schema.py` has the file's keys."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any, Self

from minimed.errors import InputError
from minimed.files.config import read_config, validate_config
from minimed.files.tables.reader import Table
from minimed.files.tables.rows import Columns, Row, normalize_column, normalize_label
from minimed.files.templates import LITERAL_BRACES, adapt_template, check_system_prompt, find_other_braces, find_slots
from minimed.files.text import MB, is_yaml, read_text
from minimed.scenarios.bad_rows import BadRows
from minimed.scenarios.columns import recode_tags
from minimed.scenarios.exports import LINE, NOTE_ID, is_base64_text, refuse_split_notes
from minimed.scenarios.field_rows import FieldRowScenario
from minimed.scenarios.field_schema import FIELDS_SLOT, make_rules
from minimed.scenarios.option_rows import OPTIONS_SLOT, OptionRowScenario
from minimed.scenarios.registry import list_pins
from minimed.scenarios.rows import ConvertedRows, RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, BaseScenario, NotePrompt
from minimed.scenarios.sections import SectionScenario
from minimed.scenarios.selection import collapse_repeats, mark_all_as_helm_subset
from minimed.scenarios.yaml_schema import ScenarioSpec
from minimed.sources.datasets import find_dataset_tables, read_dataset
from minimed.types import Benchmark


class YamlScenario(BaseScenario):
    """A scenario file. Its paths are relative to the file, and `--data` replaces its source."""

    def __init__(
        self, path: Path, offline: bool = False, built_in: bool = False, spec: ScenarioSpec | None = None
    ) -> None:
        """Read the file, unless its contents are given as `spec`. Then `path` need not exist."""
        self.path, self.offline, self.built_in = path, offline, built_in
        self.spec = spec or read_config(path, ScenarioSpec)
        self.name = self.spec.name or re.sub(r"[^\w.-]+", "_", path.stem)
        check_system_prompt(self.spec.system or "", f"{path}: `system`")
        # `notes` and `published` may name the public data of a built-in benchmark.
        note_pins = {name: pin for name, pin in list_pins().items() if pin.tree_hash}
        self.pin = note_pins.get(self.spec.notes or "") or list_pins().get(self.spec.published or "")

    @property
    def spelling(self) -> str:
        """What to type on the command line to get this scenario again."""
        return self.name if self.built_in else str(self.path.resolve())

    @property
    def source(self) -> Path:
        """The path of the table, folder or dataset that the file names."""
        return self.path.parent / Path(self.spec.table or self.spec.notes or self.spec.dataset or "").expanduser()

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        return self._apply_other_keys(self._read_source(data, skip_bad_rows))

    def from_records(self, records: Iterable[Mapping[str, Any]], source: str, skip_bad_rows: bool) -> Benchmark:
        if self.spec.notes:
            return super().from_records(records, source, skip_bad_rows)
        return self._apply_other_keys(self._make_row_scenario().from_records(records, source, skip_bad_rows))

    def make_note_prompt(self) -> NotePrompt:
        prompt = (_YamlSections(self) if self.spec.notes else self._make_row_scenario()).make_note_prompt()
        return replace(prompt, benchmark=self._apply_other_keys(prompt.benchmark))

    def list_other_slots(self) -> list[str]:
        # A prompt without its options or its fields is refused by the schema.
        checked = {self.spec.note_slot, OPTIONS_SLOT, FIELDS_SLOT, *self.spec.option_columns.values()}
        return [slot for slot in dict.fromkeys(find_slots(self.spec.prompt)) if slot not in checked]

    def with_template(self, template: str, location: str) -> Self:
        scenario, note = copy(self), self.spec.note_slot
        slots = find_slots(self.spec.prompt)
        if not self.built_in:  # any column of the user's own table may be a slot
            slots += [slot for slot in find_slots(template) if slot != "note" or f"{{{note}}}" in template]
        others = [slot for slot in dict.fromkeys(slots) if slot != note]
        template = adapt_template(template, note, others, location, required=self.list_other_slots())
        keys = self.spec.model_dump(exclude_unset=True) | {"prompt": template, "note": note}
        scenario.spec = validate_config(keys, location, type(self.spec))
        return scenario

    def with_shuffled_options(self) -> Self | None:
        if not self.spec.options:
            return None
        scenario = copy(self)
        scenario.shuffles_options = True
        return scenario

    def _read_source(self, data: Path | None, skip_bad_rows: bool) -> Benchmark:
        """Read the instances from the file's folder of notes, dataset or table."""
        spec = self.spec
        source = data or self.source
        if spec.notes:
            return _YamlSections(self).load(source)
        rows = self._make_row_scenario()
        if spec.dataset and (tables := find_dataset_tables(source, spec.config, spec.split)):
            return rows.from_tables(tables, source, skip_bad_rows)
        if spec.dataset and (source.suffix == ".parquet" or not source.is_file()):
            name = str(source) if data or source.exists() else spec.dataset
            with closing(read_dataset(name, spec.config, spec.split, self.offline, rows.uses_class_numbers)) as records:
                return rows.from_records(records, name, skip_bad_rows)
        # A built-in file's `table` is only a name to look for under --data.
        return rows.load(data if self.built_in else source, skip_bad_rows)

    def _make_row_scenario(self) -> "_YamlRows":
        """Return the scenario that reads this file's table."""
        rows = {"options": _YamlOptionRows, "fields": _YamlFieldRows}.get(self.spec.kind, _YamlRows)(self)
        rows.shuffles_options = self.shuffles_options
        # Also read the columns that form subgroups (`by`) and clusters.
        return rows.keeping([*self.spec.by, *filter(None, [self.spec.cluster]), *self.kept_columns])

    def _apply_other_keys(self, benchmark: Benchmark) -> Benchmark:
        """Apply the keys that do not affect how instances are read, such as `rubric` and `system`."""
        spec = self.spec
        rubric = read_text(self.path.parent / spec.rubric, MB)[0] if spec.rubric else ""
        if spec.rubric and not rubric.strip():
            raise InputError(f"{self.path}: its rubric {spec.rubric} is empty. Write it, or remove `rubric`.")
        about = replace(
            benchmark.about,
            max_tokens=spec.max_tokens or benchmark.about.max_tokens,
            metrics=tuple(spec.metrics),
            rubric=rubric,
            rubric_is_yaml=is_yaml(spec.rubric or ""),
            criteria=spec.criteria or benchmark.about.criteria,
            by=tuple(spec.by),
            cluster=spec.cluster or "",
            warnings=(*self._find_unused_recodes(), *benchmark.about.warnings),
        )
        return recode_tags(replace(benchmark, about=about, system=spec.system or ""), spec.recode)

    def _find_unused_recodes(self) -> Iterator[str]:
        """Yield a warning for each column of `recode` that forms no subgroups in this run."""
        by = set(map(normalize_column, (*self.spec.by, *self.kept_columns)))
        for column in (column for column in self.spec.recode if normalize_column(column) not in by):
            yield f"`recode` names {column}, which is not among the `by` columns, so it does nothing."


@dataclass(frozen=True)
class _PromptColumns(Columns):
    """The columns of a scenario file. One that is missing may only be text in braces, which was taken for a slot."""

    slots: Sequence[str] = ()

    def require(self, header: Sequence[str]) -> None:
        try:
            super().require(header)
        except InputError as error:
            if Columns(self.source, [slot for slot in self.slots if slot in self.required]).matches(header):
                raise
            raise InputError(f"{error} {LITERAL_BRACES}") from None


class _YamlRows(RowScenario):
    """Reads a table as a scenario file says."""

    _labels_advice = "Add them to `choices`, as in {A: [yes, 1], B: [no, 0]}, or to `drop` if they are no answers."
    _coding_advice = "Make `choices` say what each number means."

    def __init__(self, file: YamlScenario) -> None:
        self.name, self.pin, self.spec, self.built_in = file.name, file.pin, file.spec, file.built_in
        spec = self.spec
        self.template, self.note, self.id_column = spec.prompt, spec.note_slot, spec.id
        self.fields = list(dict.fromkeys(find_slots(spec.prompt)))
        self.answer = spec.label or spec.reference or ""
        self.metadata_columns = spec.metadata
        self.strips_reference = not file.pin
        self.positive = spec.positive or ""
        self.choices = {letter: labels[0] for letter, labels in spec.choices.items()}
        self.labels = {normalize_label(label): letter for letter, labels in spec.choices.items() for label in labels}
        self.labels_in_words = " or ".join(self.labels) or self.labels_in_words
        # A letter stands for itself, unless the file's own labels are letters.
        if not any(re.fullmatch("[a-z]", label) for label in self.labels):
            letters = ascii_uppercase if spec.options else spec.choices
            self.labels = {letter.lower(): letter for letter in letters} | self.labels
        if spec.published:
            self.stems = (spec.published,)
        if file.built_in:
            self.credit = (MEDHELM_CREDIT,)
            self.stems = (self.name, self.name.removesuffix("_med"), self.name.split("_")[1])

    def _make_table(self, source: Path | str) -> Table:
        table = super()._make_table(source)
        optional = [
            *table.columns.optional,
            *find_other_braces(self.template),
            *(() if self.built_in else (NOTE_ID, LINE)),
        ]
        slots = () if self.built_in else self.fields
        table.columns = _PromptColumns(source, table.columns.required, optional, table.columns.lists, slots)
        table.exact_columns = list(self.spec.fields)
        return table

    def _convert_rows(self, rows: Iterable[Row], source: object, skip_bad_rows: bool) -> ConvertedRows:
        rows = refuse_split_notes(self._refuse_columns_in_braces(rows, source), source)
        return super()._convert_rows(rows, source, skip_bad_rows)

    def _refuse_columns_in_braces(self, rows: Iterable[Row], source: object) -> Iterator[Row]:
        """Yield the rows. Raise InputError if braces that are no slot, such as {Height, cm}, name a column."""
        names = find_other_braces(self.template)
        for row in rows:
            if name := next((name for name in names if name in row.cells), ""):
                raise InputError(
                    f"{source}: the prompt has {{{name}}}, which would be sent unfilled. Rename that column, with no "
                    f"comma, colon, semicolon, quote, | or = in its name. {LITERAL_BRACES}"
                )
            yield row

    def fault(self, row: Row) -> tuple[str, str] | None:
        if not self.built_in and is_base64_text(row.cells.get(self.note, "")):
            return f"base64 in {self.note} (decode it into plain text)", str(row)
        return super().fault(row)

    def drop(self, row: Row) -> str:
        answer = normalize_label(row.cells.get(self.answer, ""))
        return "no_answer" if answer in map(normalize_label, self.spec.drop) else ""

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        benchmark = super().arrange(benchmark)
        if self.spec.repeats == "collapse":
            benchmark = collapse_repeats(benchmark)
        return mark_all_as_helm_subset(benchmark) if self.built_in else benchmark

    def uses_class_numbers(self, column: str, names: Sequence[str]) -> bool:
        """Return whether `choices` gives a dataset's classes by their numbers rather than by these names."""
        if normalize_column(column) != normalize_column(self.answer) or not self.choices:
            return False
        by_name = sum(normalize_label(name) in self.labels for name in names)
        return sum(str(number) in self.labels for number in range(len(names))) > by_name


class _YamlOptionRows(_YamlRows, OptionRowScenario):
    """Reads a table whose rows have their own options, as a scenario file's `options` says."""

    def __init__(self, file: YamlScenario) -> None:
        super().__init__(file)
        self.fields = [slot for slot in self.fields if slot != OPTIONS_SLOT]
        self.options_field = "".join(file.spec.option_columns.values()) if len(file.spec.options) == 1 else ""
        if self.options_field:  # one field holds all the options
            self.option_columns = self._name_nested_columns(first_number=0)
            self.optional_columns = [f"{self.options_field}[{len(ascii_uppercase) + extra}]" for extra in (0, 1)]
        else:
            self.option_columns = {letter: [column] for letter, column in file.spec.option_columns.items()}
            self.other_columns = list(file.spec.option_columns.values())
        self.optional_columns = [
            *self.optional_columns,
            *(one for columns in self.option_columns.values() for one in columns),
        ]

    def _name_nested_columns(self, first_number: int) -> dict[str, list[str]]:
        """Return where each option may stand inside the field: under its letter, or at its number."""
        return {
            letter: [f"{self.options_field}[{number}]", f"{self.options_field}.{letter}"]
            for number, letter in enumerate(ascii_uppercase, first_number)
        }

    def fit_columns(self, rows: Sequence[Row]) -> None:
        """If the field numbers its options from 1, letter them from there, and let a key name them by those numbers."""
        has_zero, has_one = (any(f"{self.options_field}[{number}]" in row.cells for row in rows) for number in (0, 1))
        if has_one and not has_zero:
            self.option_columns = self._name_nested_columns(first_number=1)
            if "0" not in self.labels:  # otherwise `choices` says that the keys count from 0
                self.labels = {**self.labels, **{str(n): letter for n, letter in enumerate(ascii_uppercase, 1)}}

    def fault(self, row: Row) -> tuple[str, str] | None:
        if self.options_field and not self.read_options(row):
            shapes = 'a JSON list of texts, or an object of texts under "A", "B" or "1", "2"'
            return f"no options in {self.options_field}, which must be {shapes} (not a list saved as text)", str(row)
        with_letters = {column for columns in self.option_columns.values() for column in columns}
        if self.options_field and (row.cells.keys() & set(self.optional_columns)) - with_letters:
            return f"more than {len(ascii_uppercase)} options", str(row)
        return super().fault(row)


class _YamlFieldRows(_YamlRows, FieldRowScenario):
    """Reads a table with a column for each of a scenario file's `fields`."""

    drop = FieldRowScenario.drop
    _skipping_advice = "Fix them."  # a value that cannot be read is seldom a random one

    def __init__(self, file: YamlScenario) -> None:
        super().__init__(file)
        spec = file.spec
        self.fields = [slot for slot in self.fields if slot != FIELDS_SLOT]
        self.other_columns = list(spec.fields)
        self.rules, self.blank = make_rules(spec.fields, spec.absent, spec.day_first), spec.blank

    def _find_misreading(self, bad: BadRows) -> str:
        if any("does not fit `day_first" in cause for cause in bad.locations):
            return "The other dates may have their day and month exchanged too. Correct `day_first`, or those rows."
        return ""


class _YamlSections(SectionScenario):
    """Reads a folder of notes as a scenario file's `sections` and `cut` say."""

    def __init__(self, file: YamlScenario) -> None:
        spec = file.spec
        self.name, self.pin, self.template, self.slot = file.name, file.pin, spec.prompt, spec.note_slot
        # The hashes by which a folder of notes is known to be public.
        self.public_trees = [pin.tree_hash for pin in list_pins().values() if pin.tree_hash]
        # YAML reads a bare `PLAN:` as a mapping, so the colon is optional.
        self.headers = [f"{header.removesuffix(':')}:" for header in spec.sections]
        # The note in the prompt ends at the first of these headers.
        self.cut_at = self.headers if spec.cut is None else [f"{header.removesuffix(':')}:" for header in spec.cut]
