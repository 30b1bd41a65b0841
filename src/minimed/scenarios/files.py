"""Scenarios that users describe in YAML."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from minimed.errors import InputError
from minimed.files.config import Strict, cut_by_comments, read_config
from minimed.files.rows import column_key
from minimed.files.templates import NEAR_SLOT, slots
from minimed.files.text import MB, read_text
from minimed.scenarios.mtsamples import PUBLIC_TREES, MTSamplesProcedures, MTSamplesReplicate
from minimed.scenarios.rows import RowScenario, label_key
from minimed.scenarios.scenario import DescribedScenario
from minimed.scenarios.sections import SectionScenario
from minimed.sources.hub import read_dataset
from minimed.types import Benchmark

Text = Annotated[str, Field(pattern=r"\S")]
Texts = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
PINS = {scenario.name: scenario.pin for scenario in (MTSamplesProcedures, MTSamplesReplicate)}
NOTE_NAMES = ("note", "text", "context", "input")
SOURCES = {"table", "notes", "dataset"}
COMMON = {"name", "prompt", "note", "metrics", "max_tokens"}
# The keys that each kind of scenario needs, and those that it may have.
KINDS = {
    "notes": ({"sections"}, {"cut", "rubric"}),
    "choices": ({"choices", "label"}, {"id"}),
    "reference": ({"reference"}, {"id", "rubric"}),
}


class Spec(Strict):
    name: Annotated[str, Field(pattern=r"^[\w.-]{1,60}$")] | None = None
    table: Text | None = None
    notes: Text | None = None
    dataset: Text | None = None
    config: Text | None = None
    split: Text | None = None
    prompt: Text
    note: Text | None = None
    id: Text | None = None
    label: Text | None = None
    choices: dict[str, Texts] = Field(default_factory=dict)
    reference: Text | None = None
    sections: Texts = Field(default_factory=list)
    cut: Texts | None = None
    metrics: Texts = Field(default_factory=list)
    rubric: Text | None = None
    max_tokens: Annotated[int, Field(gt=0)] | None = None

    @property
    def note_slot(self) -> str:
        if self.note:
            return self.note
        found = set(slots(self.prompt))
        if len(found) > 1:
            found = {slot for slot in found if slot.lower() in NOTE_NAMES}
        return found.pop() if len(found) == 1 else ""

    @property
    def kind(self) -> str:
        if self.notes:
            return "notes"
        return "choices" if self.model_fields_set & {"choices", "label"} else "reference"

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        self._check_keys()
        self._check_prompt()
        if self.choices:
            self._check_choices()
        if any(".py" in metric for metric in self.metrics):
            raise ValueError("a scenario file runs no code; name Python metrics with --metrics")
        return self

    def _check_keys(self) -> None:
        if len(self.model_fields_set & SOURCES) != 1:
            raise ValueError("give exactly one source: `table`, `notes` or `dataset`")
        needed, optional = KINDS[self.kind]
        if missing := sorted(key for key in needed if not getattr(self, key)):
            otherwise = ", or `label` and `choices`" if self.kind == "reference" else ""
            raise ValueError(f"add `{missing[0]}`{otherwise}")
        allowed = needed | optional | SOURCES | COMMON
        if self.dataset:
            allowed |= {"config", "split"}
        if stray := sorted(self.model_fields_set - allowed):
            raise ValueError(f"`{stray[0]}` does not apply to this kind of scenario; remove it")

    def _check_prompt(self) -> None:
        found = slots(self.prompt)
        if found.count(self.note_slot) != 1 or (self.notes and len(found) > 1):
            raise ValueError("`prompt` must hold the note once, as {column}; among several slots, name it with `note`")
        answer = self.label or self.reference
        if answer and answer.lower() in map(str.lower, found):
            raise ValueError(f"`prompt` holds {{{answer}}}, which gives the answer away; remove it")

    def _check_choices(self) -> None:
        spellings = [key for labels in self.choices.values() for key in set(map(label_key, labels))]
        lettered = all(re.fullmatch("[A-Z]", letter) and labels for letter, labels in self.choices.items())
        if len(self.choices) < 2 or not lettered or len(spellings) != len(set(spellings)):
            raise ValueError("`choices` must map capital letters to different labels, as in {A: yes, B: no}")


class ScenarioFile(DescribedScenario):
    """Paths in the file are relative to the file. --data replaces its source."""

    def __init__(self, path: Path, offline: bool = False) -> None:
        self.path, self.offline = path, offline
        self.spec = read_config(path, Spec)
        self.name = self.spec.name or re.sub(r"[^\w.-]+", "_", path.stem)
        self.pin = PINS.get(self.spec.notes or "")

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        spec = self.spec
        source = data or self.path.parent / Path(spec.table or spec.notes or spec.dataset or "").expanduser()
        if spec.notes:
            benchmark = _Sections(self).load(source)
        elif spec.dataset and not source.is_file():
            name = str(source) if data or source.exists() else spec.dataset
            rows = _Rows(self)
            records = read_dataset(name, spec.config, spec.split, self.offline, rows.means_numbers)
            benchmark = rows.from_records(records, name, skip_bad_rows)
        else:
            benchmark = _Rows(self).load(source, skip_bad_rows)
        rubric = read_text(self.path.parent / spec.rubric, MB)[0] if spec.rubric else ""
        if spec.rubric and not rubric.strip():
            raise InputError(f"{self.path}: its rubric {spec.rubric} is empty. Write it, or remove `rubric`.")
        about = replace(benchmark.about, max_tokens=spec.max_tokens, metrics=tuple(spec.metrics), rubric=rubric)
        return replace(benchmark, about=replace(about, warnings=(*self._warnings(), *about.warnings)))

    def _warnings(self) -> list[str]:
        warnings = cut_by_comments(self.path)
        if near := NEAR_SLOT.search(self.spec.prompt):
            warnings.append(f"The prompt's {near[0]} is not filled as a slot. Write a column's name in single braces.")
        return warnings


class _Sections(SectionScenario):
    public_trees = PUBLIC_TREES

    def __init__(self, file: ScenarioFile) -> None:
        spec = file.spec
        self.name, self.pin, self.template, self.slot = file.name, file.pin, spec.prompt, spec.note_slot
        # YAML reads a bare `PLAN:` as a mapping, so the colon is optional.
        self.headers = [f"{header.removesuffix(':')}:" for header in spec.sections]
        self.cut_at = self.headers if spec.cut is None else [f"{header.removesuffix(':')}:" for header in spec.cut]


class _Rows(RowScenario):
    def __init__(self, file: ScenarioFile) -> None:
        spec = file.spec
        self.name, self.template, self.note, self.id_column = file.name, spec.prompt, spec.note_slot, spec.id
        self.fields = list(dict.fromkeys(slots(spec.prompt)))
        self.answer = spec.label or spec.reference or ""
        self.choices = {letter: labels[0] for letter, labels in spec.choices.items()}
        self.labels = {label_key(label): letter for letter, labels in spec.choices.items() for label in labels}
        self.labels_in_words = " or ".join(self.labels)
        # A letter stands for itself, unless the file's own labels are letters.
        if not any(re.fullmatch("[a-z]", label) for label in self.labels):
            self.labels = {letter.lower(): letter for letter in spec.choices} | self.labels

    def means_numbers(self, column: str, names: Sequence[str]) -> bool:
        """Whether `choices` spells a column of classes by their numbers rather than their names."""
        if column_key(column) != column_key(self.answer) or not self.choices:
            return False
        by_name = sum(label_key(name) in self.labels for name in names)
        return sum(str(number) in self.labels for number in range(len(names))) > by_name
