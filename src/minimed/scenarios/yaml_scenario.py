"""Scenarios that users describe in YAML."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from minimed.errors import InputError
from minimed.files.config import find_values_cut_by_comments, read_config
from minimed.files.tables.rows import Row, normalize_column, normalize_label
from minimed.files.templates import MALFORMED_SLOT, find_slots
from minimed.files.text import MB, is_yaml, read_text
from minimed.scenarios.builtin.mtsamples import PUBLIC_TREES, MTSamplesProcedures, MTSamplesReplicate
from minimed.scenarios.published import PUBLISHED
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, BaseScenario
from minimed.scenarios.sections import SectionScenario
from minimed.scenarios.selection import collapse_repeats, mark_all_in_helm
from minimed.scenarios.yaml_schema import OPTIONS_SLOT, ScenarioSpec
from minimed.sources.downloads import Pin
from minimed.sources.hub import read_dataset
from minimed.types import Benchmark, Instance

# The SHA-256 of each annotator file at HELM's pinned commit.
HELM_RUBRICS = {
    "aci_bench": "680cd7a9b8e3ff76efd3e0130ab16ee09bebb2a391139964629831b570041920",
    "medication_qa": "f7c5d4d95552a10f1794092e54a5a7341392efa5ff948be2abf03e9f2ae5a9cc",
}


class YamlRows(RowScenario):
    def __init__(self, name: str, spec: ScenarioSpec, pin: Pin | None, built_in: bool) -> None:
        self.name, self.spec, self.pin, self.built_in = name, spec, pin, built_in
        self.template, self.note, self.id_column = spec.prompt, spec.note_slot, spec.id
        self.fields = [
            slot for slot in dict.fromkeys(find_slots(spec.prompt)) if not (spec.options and slot == OPTIONS_SLOT)
        ]
        self.answer = spec.label or spec.reference or ""
        self.choices = {letter: labels[0] for letter, labels in spec.choices.items()}
        self.labels = {normalize_label(label): letter for letter, labels in spec.choices.items() for label in labels}
        self.labels_in_words = " or ".join(self.labels)
        # A letter stands for itself, unless the file's own labels are letters.
        if not any(re.fullmatch("[a-z]", label) for label in self.labels):
            letters = ascii_uppercase if spec.options else spec.choices
            self.labels = {letter.lower(): letter for letter in letters} | self.labels
        self.positive = spec.positive or ""
        self.option_columns = _option_columns(spec)
        if spec.options:
            self.labels_in_words = self.labels_in_words or "the letter or text of an option (`choices` maps numbers)"
            self.optional_columns = [column for columns in self.option_columns.values() for column in columns]
        if len(spec.options) > 1:
            self.other_columns = self.optional_columns
        if spec.published:
            self.stems = (spec.published,)
        if built_in:
            self._declare_medhelms()

    def _declare_medhelms(self) -> None:
        self.credit = (MEDHELM_CREDIT,)
        self.stems = self.stems or (self.name, self.name.removesuffix("_med"), self.name.split("_")[1])
        if self.name in HELM_RUBRICS:
            self.helm_rubric = f"{self.name}_annotator.py", HELM_RUBRICS[self.name]

    def drop(self, row: Row) -> str:
        answer = normalize_label(row.cells.get(self.answer, ""))
        return "no_answer" if answer in map(normalize_label, self.spec.drop) else ""

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        if not self.spec.options:
            return row.cells
        return {
            **row.cells,
            OPTIONS_SLOT: "\n".join(f"{letter}. {text}" for letter, text in self._options(row).items()),
        }

    def asked(self, values: Mapping[str, str]) -> list[str]:
        return [*super().asked(values), values[OPTIONS_SLOT]] if self.spec.options else super().asked(values)

    def reference(self, row: Row) -> str:
        if self.pin and self.spec.reference and super().reference(row):
            return row.cells[self.answer]  # unstripped, as in HELM
        if not self.spec.options:
            return super().reference(row)
        options, label = self._options(row), normalize_label(row.cells.get(self.answer, ""))
        if self.labels.get(label) in options:
            return self.labels[label]
        # A number could be an option's position as well as its text.
        by_text = [
            letter for letter, text in options.items() if normalize_label(text) == label and not label.isdecimal()
        ]
        return by_text[0] if len(by_text) == 1 else ""

    def fault(self, row: Row) -> tuple[str, str] | None:
        if self.spec.options and not row.fault and len(self._options(row)) < 2:
            return "fewer than two options", str(row)
        return super().fault(row)

    def instance(self, row: Row, counter: int) -> Instance:
        instance = super().instance(row, counter)
        return replace(instance, options=self._options(row)) if self.spec.options else instance

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        if self.spec.options:
            letters = sorted({letter for instance in benchmark.instances for letter in instance.options})
            benchmark = replace(benchmark, choices=dict.fromkeys(letters, ""))
        if self.spec.repeats == "collapse":
            benchmark = collapse_repeats(benchmark)
        return mark_all_in_helm(benchmark) if self.built_in else benchmark

    def means_numbers(self, column: str, names: Sequence[str]) -> bool:
        """Whether `choices` spells a column of classes by their numbers rather than their names."""
        if normalize_column(column) != normalize_column(self.answer) or not self.choices:
            return False
        by_name = sum(normalize_label(name) in self.labels for name in names)
        return sum(str(number) in self.labels for number in range(len(names))) > by_name

    def _options(self, row: Row) -> dict[str, str]:
        options = {}
        for letter, columns in self.option_columns.items():
            if text := "".join(row.cells.get(column, "") for column in columns).strip():
                options[letter] = text
        return options


def _option_columns(spec: ScenarioSpec) -> dict[str, list[str]]:
    """Where each letter's option may stand. One field may hold them all, in a list or by letter."""
    if len(spec.options) != 1:
        return {letter: [column] for letter, column in spec.option_columns.items()}
    (field,) = spec.option_columns.values()
    return {letter: [f"{field}[{n}]", f"{field}.{letter}"] for n, letter in enumerate(ascii_uppercase)}


PINS = {scenario.name: scenario.pin for scenario in (MTSamplesProcedures, MTSamplesReplicate)}


class YamlScenario(BaseScenario):
    """Paths in the file are relative to the file. --data replaces its source."""

    def __init__(self, path: Path, offline: bool = False, built_in: bool = False) -> None:
        self.path, self.offline, self.built_in = path, offline, built_in
        self.spec = read_config(path, ScenarioSpec)
        self.name = self.spec.name or re.sub(r"[^\w.-]+", "_", path.stem)
        self.pin = PINS.get(self.spec.notes or "") or PUBLISHED.get(self.spec.published or "")

    @property
    def spelling(self) -> str:
        return self.name if self.built_in else str(self.path.resolve())

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        return self._as_specified(self._read(data, skip_bad_rows))

    def from_records(self, records: Iterable[Mapping[str, Any]], source: str, skip_bad_rows: bool) -> Benchmark:
        if self.spec.notes:
            return super().from_records(records, source, skip_bad_rows)
        return self._as_specified(self._rows().from_records(records, source, skip_bad_rows))

    def _as_specified(self, benchmark: Benchmark) -> Benchmark:
        spec = self.spec
        rubric = read_text(self.path.parent / spec.rubric, MB)[0] if spec.rubric else ""
        if spec.rubric and not rubric.strip():
            raise InputError(f"{self.path}: its rubric {spec.rubric} is empty. Write it, or remove `rubric`.")
        about = replace(benchmark.about, max_tokens=spec.max_tokens, metrics=tuple(spec.metrics), rubric=rubric)
        about = replace(about, rubric_is_yaml=is_yaml(spec.rubric or ""))
        about = replace(about, criteria=spec.criteria or about.criteria, by=tuple(spec.by), cluster=spec.cluster or "")
        about = replace(about, warnings=(*self._warnings(), *about.warnings))
        return replace(benchmark, about=about, system=spec.system or "")

    def _read(self, data: Path | None, skip_bad_rows: bool) -> Benchmark:
        spec = self.spec
        source = data or self.path.parent / Path(spec.table or spec.notes or spec.dataset or "").expanduser()
        if spec.notes:
            return _YamlSections(self).load(source)
        rows = self._rows()
        if spec.dataset and not source.is_file():
            name = str(source) if data or source.exists() else spec.dataset
            records = read_dataset(name, spec.config, spec.split, self.offline, rows.means_numbers)
            return rows.from_records(records, name, skip_bad_rows)
        # A built-in file's `table` is only a name to look for under --data.
        return rows.load(data if self.built_in else source, skip_bad_rows)

    def _rows(self) -> YamlRows:
        kept = [*self.spec.by, *filter(None, [self.spec.cluster]), *self.kept_columns]
        return YamlRows(self.name, self.spec, self.pin, self.built_in).keeping(kept)

    def _warnings(self) -> list[str]:
        warnings = find_values_cut_by_comments(self.path)
        if near := MALFORMED_SLOT.search(self.spec.prompt):
            warnings.append(f"The prompt's {near[0]} is not filled as a slot. Write a column's name in single braces.")
        return warnings


class _YamlSections(SectionScenario):
    public_trees = PUBLIC_TREES

    def __init__(self, file: YamlScenario) -> None:
        spec = file.spec
        self.name, self.pin, self.template, self.slot = file.name, file.pin, spec.prompt, spec.note_slot
        # YAML reads a bare `PLAN:` as a mapping, so the colon is optional.
        self.headers = [f"{header.removesuffix(':')}:" for header in spec.sections]
        self.cut_at = self.headers if spec.cut is None else [f"{header.removesuffix(':')}:" for header in spec.cut]
