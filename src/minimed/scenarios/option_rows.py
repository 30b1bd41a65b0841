"""The base class for multiple-choice tables in which each row has its own options, as exam questions do."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from types import MappingProxyType

from minimed.files.tables.rows import Row, normalize_label
from minimed.scenarios.rows import RowScenario
from minimed.types import Benchmark, Instance

OPTIONS_SLOT = "options"  # in a template, it lists the row's options as lines of "A. text"


class OptionRowScenario(RowScenario):
    """The answer column holds the right option's letter or its text."""

    option_columns: Mapping[str, Sequence[str]]  # by letter, the columns in which that option may stand
    labels: Mapping[str, str] = MappingProxyType({letter.lower(): letter for letter in ascii_uppercase})
    labels_in_words = "the letter or text of an option (`choices` maps numbers)"

    def read_options(self, row: Row) -> dict[str, str]:
        """Return a row's options by letter, without the blank ones."""
        options = {}
        for letter, columns in self.option_columns.items():
            if text := "".join(row.cells.get(column, "") for column in columns).strip():
                options[letter] = text
        return options

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        lines = [f"{letter}. {text}" for letter, text in self.read_options(row).items()]
        return {**row.cells, OPTIONS_SLOT: "\n".join(lines)}

    def asked(self, values: Mapping[str, str]) -> list[str]:
        return [*super().asked(values), values[OPTIONS_SLOT]]

    def reference(self, row: Row) -> str:
        options, label = self.read_options(row), normalize_label(row.cells.get(self.answer, ""))
        if self.labels.get(label) in options:
            return self.labels[label]
        if label.isdecimal():  # a number could be an option's position as well as its text
            return ""
        by_text = [letter for letter, text in options.items() if normalize_label(text) == label]
        return by_text[0] if len(by_text) == 1 else ""

    def fault(self, row: Row) -> tuple[str, str] | None:
        if not row.fault and len(self.read_options(row)) < 2:
            return "fewer than two options", str(row)
        return super().fault(row)

    def instance(self, row: Row, counter: int) -> Instance:
        return replace(super().instance(row, counter), options=self.read_options(row))

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """List every letter that some row uses as the benchmark's `choices`, with no text."""
        letters = sorted({letter for instance in benchmark.instances for letter in instance.options})
        return replace(benchmark, choices=dict.fromkeys(letters, ""))
