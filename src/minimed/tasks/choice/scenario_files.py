"""The two kinds of scenario file for multiple choice: fixed `choices`, and `options` that differ by row."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import ClassVar

from pydantic import Field

from minimed.data.config import Text, Texts
from minimed.data.sources.downloads import Pin
from minimed.data.tables.rows import Row, normalize_column, normalize_label
from minimed.data.templates import find_slots
from minimed.formatting import join_truncated
from minimed.scenarios.rows import OPTIONS_SLOT, ParsedRow, ParsedTable
from minimed.scenarios.yaml_rows import YamlRows
from minimed.scenarios.yaml_schema import JUDGE_KEYS, ScenarioSpec
from minimed.tasks.choice.option_rows import LETTERS, RowOptions


class ChoicesSpec(ScenarioSpec):
    """The keys of a task whose options are the same in every row."""

    markers: ClassVar[Sequence[str]] = ("choices", "label")
    required = markers

    label: Text | None = None
    choices: dict[str, Texts] = Field(default_factory=dict)
    positive: Text | None = None

    @property
    def answer_column(self) -> str:
        return self.label or ""

    def check(self) -> None:
        super().check()
        if self.choices:
            self._check_choices()

    def _check_choices(self) -> None:
        """Raise ValueError unless two or more capital letters have distinct labels, and any `positive` is one."""
        spellings = [key for labels in self.choices.values() for key in set(map(normalize_label, labels))]
        has_valid_letters = all(re.fullmatch("[A-Z]", letter) and labels for letter, labels in self.choices.items())
        if len(self.choices) < 2 or not has_valid_letters or len(spellings) != len(set(spellings)):
            raise ValueError("`choices` must map capital letters to different labels, as in {A: yes, B: no}")
        if self.positive and self.positive not in self.choices:
            raise ValueError(f"`positive` must be a letter of `choices`: {' or '.join(self.choices)}")


class OptionsSpec(ChoicesSpec):
    """The keys of a task in which each row has its own options. `choices` then only says what the labels mean."""

    markers, required = ("options",), ("label",)
    refused = JUDGE_KEYS | {"positive"}

    options: Texts | dict[str, Text]

    @property
    def option_columns(self) -> dict[str, str]:
        """The column of each option, by letter. If there is only one, it is a field that holds all the options."""
        if isinstance(self.options, dict):
            return self.options
        return dict(zip(ascii_uppercase, self.options, strict=False))

    @property
    def own_slots(self) -> set[str]:
        return {OPTIONS_SLOT, *self.option_columns.values()}

    def check(self) -> None:
        super().check()
        slots = find_slots(self.prompt)
        unshown = [name for name in self.option_columns.values() if not any(s.startswith(name) for s in slots)]
        if unshown and OPTIONS_SLOT not in slots:
            raise ValueError(f"`prompt` does not show the options in {join_truncated(unshown)}; add {{options}} to it")
        if len(self.options) > len(ascii_uppercase) or not set(self.option_columns) <= set(ascii_uppercase):
            raise ValueError("`options` must be a list of up to 26 columns, or map capital letters to columns")


class ChoiceRows(YamlRows):
    """Reads a table whose label stands for one of the `choices`."""

    keys: ClassVar[type[ScenarioSpec]] = ChoicesSpec
    _labels_advice = "Add them to `choices`, as in {A: [yes, 1], B: [no, 0]}, or to `drop` if they are no answers."
    _coding_advice = "Make `choices` say what each number means."

    def __init__(self, spec: ChoicesSpec, name: str, pin: Pin | None, built_in: bool) -> None:
        super().__init__(spec, name, pin, built_in)
        self.positive = spec.positive or ""
        self.choices = {letter: labels[0] for letter, labels in spec.choices.items()}
        self.labels = {normalize_label(label): letter for letter, labels in spec.choices.items() for label in labels}
        self.labels_in_words = " or ".join(self.labels) or self.labels_in_words
        # A letter stands for itself, unless the file's own labels are letters.
        if not any(re.fullmatch("[a-z]", label) for label in self.labels):
            letters = LETTERS if isinstance(spec, OptionsSpec) else {letter.lower(): letter for letter in spec.choices}
            self.labels = {**letters, **self.labels}

    def uses_class_numbers(self, column: str, names: Sequence[str]) -> bool:
        if normalize_column(column) != normalize_column(self.answer) or not self.choices:
            return False
        by_name = sum(normalize_label(name) in self.labels for name in names)
        return sum(str(number) in self.labels for number in range(len(names))) > by_name


class OptionRows(ChoiceRows):
    """Reads a table whose rows have their own options, in a column each or all in one field."""

    keys = OptionsSpec
    labels_in_words = "the letter or text of an option (`choices` maps numbers)"

    def __init__(self, spec: OptionsSpec, name: str, pin: Pin | None, built_in: bool) -> None:
        super().__init__(spec, name, pin, built_in)
        self.fields = [slot for slot in self.fields if slot != OPTIONS_SLOT]
        self.options_field = "".join(spec.option_columns.values()) if len(spec.options) == 1 else ""
        if self.options_field:
            self.row_options = self._locate_nested_options(first_number=0)
            past_z = [f"{self.options_field}[{len(ascii_uppercase) + extra}]" for extra in (0, 1)]
            self.optional_columns = [*past_z, *(one for its in self.row_options.columns.values() for one in its)]
        else:
            self.row_options = RowOptions({letter: [column] for letter, column in spec.option_columns.items()})
            self.other_columns = self.optional_columns = list(spec.option_columns.values())

    def _locate_nested_options(self, first_number: int) -> RowOptions:
        """Return where each option may stand inside the field: under its letter, or at its number."""
        columns = {
            letter: [f"{self.options_field}[{number}]", f"{self.options_field}.{letter}"]
            for number, letter in enumerate(ascii_uppercase, first_number)
        }
        return RowOptions(columns, counts_from_one=first_number == 1)

    def _parse_table(self, rows: Iterable[Row], source: object) -> ParsedTable:
        if not self.options_field:
            return super()._parse_table(rows, source)
        rows = list(self._check_export(rows, source))
        has_zero, has_one = (any(f"{self.options_field}[{number}]" in row.cells for row in rows) for number in (0, 1))
        options = self._locate_nested_options(first_number=int(has_one and not has_zero))
        table = options.parse_table(rows, self.answer, self.labels, self.load_context.shuffles_options)
        unlettered = set(self.optional_columns).difference(*options.columns.values())
        return replace(table, rows=[self._check_field(row, unlettered) for row in table.rows])

    def _check_field(self, row: Row, unlettered: set[str]) -> Row:
        """Return the row as a bad one if its field has no options, or has some in the `unlettered` columns."""
        assert isinstance(row, ParsedRow)
        if not row.options:
            shapes = 'a JSON list of texts, or an object of texts under "A", "B" or "1", "2"'
            cause = f"no options in {self.options_field}, which must be {shapes} (not a list saved as text)"
        elif row.cells.keys() & unlettered:
            cause = f"more than {len(ascii_uppercase)} options"
        else:
            return row
        return replace(row, problem=(cause, str(row)))
