"""The base class for multiple-choice tables in which each row has its own options, as exam questions do.

A row's key is its cell in the answer column. It may be a label, which is a letter or a number that stands for one, or
the right option's text. Some keys could be either, such as "C" among vitamins. So the whole column decides.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from string import ascii_uppercase
from types import MappingProxyType
from typing import Self

from minimed.errors import InputError
from minimed.files.tables.rows import Row, normalize_label
from minimed.formatting import join_truncated
from minimed.scenarios.rows import ConvertedRows, RowScenario, look_up_label
from minimed.scenarios.scenario import NotePrompt
from minimed.scenarios.shuffling import shuffle_options
from minimed.types import Benchmark, Instance

OPTIONS_SLOT = "options"  # in a template, it lists the row's options as lines of "A. text"


class OptionRowScenario(RowScenario):
    """The answer column holds the right option's letter or its text.

    Attributes:
        option_columns: By letter, the columns in which that option may stand.
        keys_are_texts: Whether more keys can be read only as texts than only as labels. It is set while rows are read.
        is_decided: Whether the keys that can be read in only one way all agree. It is set while rows are read.
        twins_are_right: Whether its task type accepts an option that has the same text as the right one.
    """

    option_columns: Mapping[str, Sequence[str]]
    labels: Mapping[str, str] = MappingProxyType({letter.lower(): letter for letter in ascii_uppercase})
    labels_in_words = "the letter or text of an option (`choices` maps numbers)"
    keys_are_texts = False
    is_decided = True
    twins_are_right = False

    def read_options(self, row: Row) -> dict[str, str]:
        """Return a row's options by letter, without the blank ones."""
        options = {}
        for letter, columns in self.option_columns.items():
            if text := "".join([row.cells.get(column, "") for column in columns]).strip():
                options[letter] = text
        return options

    def fit_columns(self, rows: Sequence[Row]) -> None:
        """Adjust `option_columns` and `labels` to the whole table. It is called on a copy of the scenario."""

    def _convert_rows(self, rows: Iterable[Row], source: object, skip_bad_rows: bool) -> ConvertedRows:
        """Decide what the answer column holds, and then convert the rows."""
        rows, scenario = list(rows), copy(self)
        scenario.fit_columns(rows)
        votes = Counter(map(scenario._classify_key, rows))
        scenario.keys_are_texts = votes["text"] > votes["label"]
        maps_numbers = any(label.isdecimal() for label in self.labels)  # the user said that keys are numbers
        only_texts = votes["text"] > 0 and not votes["label"] and not maps_numbers
        only_labels = (votes["label"] > 0 or maps_numbers) and not votes["text"]
        scenario.is_decided = only_texts or only_labels
        return RowScenario._convert_rows(scenario, rows, source, skip_bad_rows)

    def _read_as_label(self, row: Row) -> str:
        """Return the letter that the row's key stands for, or "" if it is no label of one of its options."""
        letter = self.labels.get(normalize_label(row.cells.get(self.answer, "")), "")
        return letter if letter in self.read_options(row) else ""

    def _read_as_text(self, row: Row) -> str:
        """Return the letter of the first option whose text is the row's key, or "". An exact match is preferred."""
        key, options = row.cells.get(self.answer, "").strip(), self.read_options(row)
        if exact := [letter for letter, text in options.items() if text == key]:
            return exact[0]
        forms = Counter(map(normalize_label, set(options.values())))  # "Mg" and "mg" have one form, which means neither
        letters = {normalize_label(text): letter for letter, text in reversed(options.items())}
        return look_up_label(key, {form: letter for form, letter in letters.items() if forms[form] == 1})

    def _could_be_position(self, row: Row) -> bool:
        """Return whether the row's key is a number that could count its options, from 0 or from 1."""
        return normalize_label(row.cells.get(self.answer, "")) in map(str, range(len(self.read_options(row)) + 1))

    def _classify_key(self, row: Row) -> str:
        """Return "label" or "text" if the row's key can be read in only that way, and otherwise ""."""
        is_label, is_text = (
            bool(self._read_as_label(row)) or self._could_be_position(row),
            bool(self._read_as_text(row)),
        )
        if is_label == is_text:
            return ""
        return "label" if is_label else "text"

    def _find_doubt(self, row: Row) -> str:
        """Say why a row's key, which can be read, may not mean just one option, or return ""."""
        options, letter, as_text = self.read_options(row), self.reference(row), self._read_as_text(row)
        if not self.twins_are_right and list(options.values()).count(options.get(letter, "")) > 1:
            return "a right option that stands twice (remove its twin)"
        if not self.is_decided and {self._read_as_label(row), as_text} - {letter, ""}:
            return f"one option's letter or number and another's text as its {self.answer} (write all in one way)"
        key = normalize_label(row.cells.get(self.answer, ""))
        others = (text.casefold() for other, text in options.items() if other != letter)
        if self.keys_are_texts and not as_text and any(key == re.split(r"\W+", text)[-1] for text in others):
            return f"one option's letter or number and the end of another's text as its {self.answer} (write the text)"
        if not as_text and not row.cells.keys() & set(self.option_columns[min(self.option_columns)]):
            return "no first option, so that the others may be shifted (number the options alike in every row)"
        return ""

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        lines = [f"{letter}. {text}" for letter, text in self.read_options(row).items()]
        return {**row.cells, OPTIONS_SLOT: "\n".join(lines)}

    def asked(self, values: Mapping[str, str]) -> list[str]:
        return [*super().asked(values), values[OPTIONS_SLOT]]

    def reference(self, row: Row) -> str:
        if self.keys_are_texts:
            return self._read_as_text(row) or self._read_as_label(row)
        return self._read_as_label(row) or ("" if self._could_be_position(row) else self._read_as_text(row))

    def fault(self, row: Row) -> tuple[str, str] | None:
        if not row.fault and len(self.read_options(row)) < 2:
            return "fewer than two options", str(row)
        if problem := super().fault(row):
            return problem
        return (doubt, str(row)) if (doubt := self._find_doubt(row)) else None

    def instance(self, row: Row, counter: int) -> Instance:
        return super().instance(self._reorder_options(row), counter)

    def _list_options(self, row: Row) -> dict[str, str]:
        return self.read_options(row)

    def make_note_prompt(self) -> NotePrompt:
        prompt = super().make_note_prompt()
        return replace(prompt, benchmark=replace(prompt.benchmark, choices=dict.fromkeys(self.option_columns, "")))

    def _make_note_instance(self, note: str, values: Mapping[str, str]) -> Instance:
        row = self._reorder_options(Row(1, values))
        if len(options := self.read_options(row)) < 2:
            columns = join_truncated([columns[0] for columns in self.option_columns.values()])
            raise InputError(f"{self.name} needs two or more options. Give them under `values`, as {columns}.")
        return replace(super()._make_note_instance(note, row.cells), options=options)

    def with_shuffled_options(self) -> Self:
        scenario = copy(self)
        scenario.shuffles_options = True
        return scenario

    def _reorder_options(self, row: Row) -> Row:
        """Return the row with its options' cells exchanged if `shuffles_options` is set. Its key is not adjusted."""
        if not self.shuffles_options:
            return row
        options = self.read_options(row)
        columns = {
            letter: next(column for column in self.option_columns[letter] if row.cells.get(column, "").strip())
            for letter in options
        }
        moved = {columns[new]: row.cells[columns[old]] for new, old in shuffle_options(options).items()}
        return replace(row, cells={**row.cells, **moved})

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """List every letter that some row uses as the benchmark's `choices`, with no text."""
        letters = sorted({letter for instance in benchmark.instances for letter in instance.options})
        return replace(benchmark, choices=dict.fromkeys(letters, ""))
