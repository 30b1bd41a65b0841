"""Define the keys of a YAML scenario file, and check that they fit together.

docs/own-benchmarks.md describes the keys for users, and `yaml_scenario.py` loads the data that they describe. A slot is
a `{column}` placeholder in the prompt.
"""

import re
from string import ascii_uppercase
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from minimed.errors import describe_unknown_name
from minimed.files.config import StrictModel, Text, Texts
from minimed.files.tables.rows import normalize_column, normalize_label
from minimed.files.templates import LITERAL_BRACES, describe_unfilled_slots, find_other_braces, find_slots
from minimed.formatting import join_truncated
from minimed.scenarios.field_schema import FIELDS_SLOT, FieldSpec, check_field_names
from minimed.scenarios.option_rows import OPTIONS_SLOT
from minimed.scenarios.registry import list_pins

NOTE_SLOT_NAMES = ("note", "text", "context", "input")  # these mark the note among several slots
SOURCE_KEYS = {"table", "notes", "dataset", "published"}
ONE_SOURCE = "give exactly one source: `table`, `notes`, `dataset` or `published`"
COMMON_KEYS = {"name", "description", "prompt", "system", "note", "metrics", "max_tokens"}
ROW_KEYS = {"id", "drop", "repeats", "by", "recode", "cluster", "metadata"}  # for any source but a folder of notes
# For each `ScenarioSpec.kind`, its required keys and its optional keys.
KEYS_BY_KIND = {
    "notes": ({"sections"}, {"cut", "rubric", "criteria"}),
    "choices": ({"choices", "label"}, {*ROW_KEYS, "positive"}),
    "options": ({"options", "label"}, {*ROW_KEYS, "choices"}),
    "fields": ({"fields"}, {*ROW_KEYS, "blank", "absent", "day_first"} - {"drop"}),
    "reference": ({"reference"}, {*ROW_KEYS, "rubric", "criteria"}),
}


class ScenarioSpec(StrictModel):
    """The contents of a scenario file. Each field is one of its keys.

    Attributes:
        name: The benchmark's name. By default it is the file's name.
        description: A sentence on the task. `minimed list` shows it for a built-in file.
        table: The path of a table. It is one of four possible sources, with the next three.
        published: The name of a built-in benchmark whose published table is the source.
        notes: The path of a folder of notes, or the name of a built-in benchmark that has published notes.
        dataset: A Hugging Face dataset, on disk or on the Hub.
        config: The dataset's configuration.
        split: The dataset's split.
        prompt: The prompt template.
        system: The system prompt.
        note: The slot that holds the note, which is the text that judges see and `--truncate` shortens.
        id: The column that holds each instance's unique id.
        label: The column that holds the right answer of a multiple-choice task.
        choices: For each letter, the labels that mean it. The first is also the option's text.
        options: The columns that hold each row's options, as a list or by letter.
        positive: The letter of the class that a screening looks for.
        reference: The column that holds the reference of a free-text task.
        fields: The fields of an extraction task, by their columns.
        blank: What a blank cell in a field's column means.
        absent: The spellings of "the note does not say".
        day_first: Whether a date such as 03/04/2024 has the day first.
        by: Columns that split the results into subgroups.
        recode: For a column of `by`, the other spellings of each value, which are merged with it.
        cluster: The column whose value is shared by instances that are not independent, such as a patient id.
        metadata: Columns that are copied into `Instance.metadata`, for custom metrics.
        drop: Labels or references whose rows are left out, such as "n/a".
        repeats: "collapse" merges rows with the same prompt into one instance.
        sections: The headers of a note's sections. The first section that is not empty is the reference.
        cut: The headers before which the note in the prompt ends. By default they are those of `sections`.
        metrics: The names of built-in metrics.
        rubric: The path of a file with custom criteria or a custom rubric for the judges.
        criteria: The name of built-in criteria for the judges.
        max_tokens: The most tokens in a response.
    """

    needs_data: ClassVar[bool] = True

    name: Annotated[str, Field(pattern=r"^[\w.-]{1,60}$")] | None = None
    description: Text | None = None
    table: Text | None = None
    published: Text | None = None
    notes: Text | None = None
    dataset: Text | None = None
    config: Text | None = None
    split: Text | None = None
    prompt: Text
    system: Text | None = None
    note: Text | None = None
    id: Text | None = None
    label: Text | None = None
    choices: dict[str, Texts] = Field(default_factory=dict)
    options: Texts | dict[str, Text] = Field(default_factory=list)
    positive: Text | None = None
    reference: Text | None = None
    fields: dict[Text, FieldSpec] = Field(default_factory=dict)
    blank: Literal["absent", "unlabelled"] | None = None
    absent: Texts = Field(default_factory=list)
    day_first: bool | None = None
    by: Texts = Field(default_factory=list)
    recode: dict[Text, dict[Text, Texts]] = Field(default_factory=dict)
    cluster: Text | None = None
    metadata: Texts = Field(default_factory=list)
    drop: Texts = Field(default_factory=list)
    repeats: Literal["keep", "collapse"] = "keep"
    sections: Texts = Field(default_factory=list)
    cut: Texts | None = None
    metrics: Texts = Field(default_factory=list)
    rubric: Text | None = None
    criteria: Text | None = None
    max_tokens: Annotated[int, Field(gt=0)] | None = None

    @property
    def note_slot(self) -> str:
        """The name of the slot that holds the note, or "" if that is unclear.

        The key `note` names it. Otherwise, leave out the slots for options and fields. If one slot remains, that is
        the note. If several do, exactly one must have a name in NOTE_SLOT_NAMES.
        """
        if self.note:
            return self.note
        slots = set(find_slots(self.prompt))
        if self.options:
            slots -= {OPTIONS_SLOT, *self.option_columns.values()}
        if self.fields:
            slots -= {FIELDS_SLOT}
        if len(slots) > 1:
            slots = {slot for slot in slots if slot.lower() in NOTE_SLOT_NAMES}
        return slots.pop() if len(slots) == 1 else ""

    @property
    def option_columns(self) -> dict[str, str]:
        """The column of each option, by letter. If there is only one, it is a field that holds all the options."""
        if isinstance(self.options, dict):
            return self.options
        return dict(zip(ascii_uppercase, self.options, strict=False))

    @property
    def kind(self) -> str:
        """The kind of scenario, which decides the keys that are allowed.

        "notes" reads a folder of notes. The others read rows: "choices" is multiple choice with fixed options,
        "options" is multiple choice in which each row has its options, "fields" is extraction, and "reference" is free
        text.
        """
        if self.notes:
            return "notes"
        if "fields" in self.model_fields_set:
            return "fields"
        if "options" in self.model_fields_set:
            return "options"
        return "choices" if self.model_fields_set & {"choices", "label"} else "reference"

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        """Raise ValueError if the keys do not fit together. Pydantic calls this once each field is valid."""
        self._check_keys()
        check_field_names(list(self.fields), find_slots(self.prompt))
        self._check_prompt()
        if self.choices:
            self._check_choices()
        for column, merged in self.recode.items():
            spellings = [one for value, others in merged.items() for one in set(map(normalize_label, (value, *others)))]
            if len(set(spellings)) < len(spellings):
                raise ValueError(f"`recode` puts one spelling of {column} under two values")
        if len(self.options) > len(ascii_uppercase) or not set(self.option_columns) <= set(ascii_uppercase):
            raise ValueError("`options` must be a list of up to 26 columns, or map capital letters to columns")
        published = [name for name, pin in list_pins().items() if pin.files]
        if self.published and self.published not in published:
            raise ValueError(describe_unknown_name("published table", self.published, published).rstrip("."))
        if any(".py" in metric for metric in self.metrics):
            raise ValueError("a scenario file runs no code; name Python metrics with --metrics")
        return self

    def describe_missing_data(self, has_data: bool = False) -> str:
        """Return which key must be added before instances can be read, or "". `has_data` says that --data is given."""
        if not (self.model_fields_set & SOURCE_KEYS or has_data):
            return ONE_SOURCE
        if missing := sorted(key for key in KEYS_BY_KIND[self.kind][0] if not getattr(self, key)):
            return f"add `{missing[0]}`" + (
                ", or `label` and `choices`, or `fields`" if self.kind == "reference" else ""
            )
        return ""

    def _check_keys(self) -> None:
        """Raise ValueError unless there is one source, every required key, and no key of another kind."""
        if len(self.model_fields_set & SOURCE_KEYS) > 1:
            raise ValueError(ONE_SOURCE)
        if self.needs_data and (missing := self.describe_missing_data()):
            raise ValueError(missing)
        if self.kind in ("choices", "options", "fields") and not getattr(self, self.kind):
            raise ValueError(f"add `{self.kind}`")
        required, optional = KEYS_BY_KIND[self.kind]
        allowed = required | optional | SOURCE_KEYS | COMMON_KEYS
        if self.dataset:
            allowed |= {"config", "split"}
        if unexpected := sorted(self.model_fields_set - allowed):
            raise ValueError(f"`{unexpected[0]}` does not apply to this kind of scenario; remove it")

    def _check_prompt(self) -> None:
        """Raise ValueError unless the prompt holds the note exactly once, and all else that the model must be told.

        It must not hold the answer, or a slot that would be sent as text. For a folder of notes it has no other slot.
        """
        slots, literal_braces = find_slots(self.prompt), LITERAL_BRACES.rstrip(".")
        if unfilled := describe_unfilled_slots(self.prompt, slots):
            raise ValueError(
                f"`prompt` has {unfilled}, which would be sent unfilled. Write a slot as {{column}}. {literal_braces}"
            )
        if slots.count(self.note_slot) != 1 or (self.notes and len(slots) > 1):
            found = join_truncated([f"{{{slot[:60]}}}" for slot in slots]) or "none"
            others = [f" {{{text[:60]}}} is no slot, because of its signs." for text in find_other_braces(self.prompt)]
            raise ValueError(
                "`prompt` must hold the note once, as {column}; among several slots, name it with `note`. "
                f"Its slots: {found}.{''.join(others[:1])} {literal_braces}"
            )
        unshown = [name for name in self.option_columns.values() if not any(s.startswith(name) for s in slots)]
        if unshown and OPTIONS_SLOT not in slots:
            raise ValueError(f"`prompt` does not show the options in {join_truncated(unshown)}; add {{options}} to it")
        told = normalize_column(f"{self.system or ''} {self.prompt}")
        if FIELDS_SLOT not in slots and (unnamed := [f for f in self.fields if normalize_column(f) not in told]):
            raise ValueError(f"`prompt` does not ask for {join_truncated(unnamed)}; add {{fields}} to it")
        answer = self.label or self.reference
        if answer and normalize_column(answer) in map(normalize_column, slots):
            raise ValueError(f"`prompt` holds {{{answer}}}, which gives the answer away; remove it")

    def _check_choices(self) -> None:
        """Raise ValueError unless two or more capital letters have distinct labels, and any `positive` is one."""
        spellings = [key for labels in self.choices.values() for key in set(map(normalize_label, labels))]
        has_valid_letters = all(re.fullmatch("[A-Z]", letter) and labels for letter, labels in self.choices.items())
        if len(self.choices) < 2 or not has_valid_letters or len(spellings) != len(set(spellings)):
            raise ValueError("`choices` must map capital letters to different labels, as in {A: yes, B: no}")
        if self.positive and self.positive not in self.choices:
            raise ValueError(f"`positive` must be a letter of `choices`: {' or '.join(self.choices)}")


class PromptSpec(ScenarioSpec):
    """A scenario that may lack a source and an answer column. Unit tests bring notes, and Python a table."""

    needs_data = False
