"""Read and reorder the options of a table in which each row has its own, as exam questions do.

A row's key is its cell in the answer column. It may be a label, which is a letter or a number that stands for one, or
the right option's text. Some keys could be either, such as "C" among vitamins. So the whole column decides.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from string import ascii_uppercase
from types import MappingProxyType

from minimed.data.tables.rows import Row, normalize_label
from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.scenarios.rows import ParsedRow, ParsedTable, look_up_label
from minimed.types import digest

LETTERS = MappingProxyType({letter.lower(): letter for letter in ascii_uppercase})  # as labels
# An option that speaks of the others as a whole, such as "None of the above", "All of these" or just "Neither".
SUMMARY_OPTION = re.compile(
    r"\b(?:all|none|both|neither|any|either|each)\b(?: of)?(?: the)?(?: (?:answer|choice|option)s?(?: listed)?)? "
    r"(?:above|below|these|those|them|others?|following|preceding|listed|answers|choices|options)\b"
    r"(?: (?:answer|choice|option|statement)s?)?(?: (?:is|are) \w+)?\W*$"
    r"|^\W*(?:all|none|both|neither)(?: (?:is|are) (?:correct|true|false))?\W*$",
    re.IGNORECASE,
)
# An option that names others by their letters, such as "A and C", "Both (a) and (b)" or "Option B only".
LETTER = r"\(?[a-h]\)?"
CROSS_REFERENCE = re.compile(
    rf"^(?:(?:both|either|neither|only|answers?|choices?|options?) )*{LETTER}(?:(?: ?[,&+]| and| or| nor)+ ?{LETTER})+"
    r"(?: only| (?:is|are) \w+)?\W*$"
    rf"|\b(?:answer|choice|option)s? {LETTER}(?!\w)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RowOptions:
    """Where a table has each row's options."""

    columns: Mapping[str, Sequence[str]]  # by letter, the columns in which that option may stand
    twins_are_right: bool = False  # whether the task type accepts an option that has the same text as the right one
    clean: Callable[[str], str] = str
    counts_from_one: bool = False  # whether the table numbers its options so, and a key may be such a number

    def read(self, row: Row) -> dict[str, str]:
        """Return a row's options by letter, without the blank ones."""
        texts = {
            letter: "".join([row.cells.get(one, "") for one in its]).strip() for letter, its in self.columns.items()
        }
        return {letter: self.clean(text) for letter, text in texts.items() if text}

    def parse_table(self, rows: Sequence[Row], answer: str, labels: Mapping[str, str], shuffles: bool) -> ParsedTable:
        """Decide whether the column `answer` holds labels or texts, and return the rows with their right letters."""
        maps_numbers = any(label.isdecimal() for label in labels)  # the user said that keys are numbers
        if self.counts_from_one and "0" not in labels:
            labels = {**labels, **{str(number): letter for number, letter in enumerate(ascii_uppercase, 1)}}
        keys = [_Key(row.cells.get(answer, ""), self.read(row), labels) for row in rows]
        votes = Counter(key.only_reading for key in keys)
        are_texts = votes["text"] > votes["label"]
        is_decided = not (votes["label"] or maps_numbers) if votes["text"] else bool(votes["label"] or maps_numbers)
        parsed = []
        for row, key in zip(rows, keys, strict=True):
            letter, problem = key.read(are_texts), ""
            if len(key.options) < 2:
                problem = "fewer than two options"
            elif letter:
                problem = self._find_doubt(row, key, answer, are_texts, is_decided)
            shown = self._shuffle(row) if shuffles else row
            parsed.append(
                ParsedRow(
                    row.number,
                    shown.cells,
                    row.place,
                    row.fault,
                    reference=letter,
                    problem=(problem, str(row)) if problem and not row.fault else None,
                    options=self.read(shown) if shuffles else key.options,
                )
            )
        return ParsedTable(parsed, labels)

    def parse_question(self, row: Row, scenario: str, shuffles: bool) -> ParsedRow:
        """Return a unit test's question, which has no key, with its options."""
        row = self._shuffle(row) if shuffles else row
        if len(options := self.read(row)) < 2:
            columns = join_truncated([columns[0] for columns in self.columns.values()])
            raise InputError(f"{scenario} needs two or more options. Give them under `values`, as {columns}.")
        return ParsedRow(row.number, row.cells, options=options)

    def _find_doubt(self, row: Row, key: "_Key", answer: str, are_texts: bool, is_decided: bool) -> str:
        """Say why a key that can be read may not mean just one option, or return "".

        `is_decided` says that all the table's keys that can be read in only one way agree.
        """
        letter = key.read(are_texts)
        if not self.twins_are_right and list(key.options.values()).count(key.options[letter]) > 1:
            return "a right option that stands twice (remove its twin)"
        if not is_decided and {key.as_label, key.as_text} - {letter, ""}:
            return f"one option's letter or number and another's text as its {answer} (write all in one way)"
        others = (text.casefold() for other, text in key.options.items() if other != letter)
        if are_texts and not key.as_text and any(key.label == re.split(r"\W+", text)[-1] for text in others):
            return f"one option's letter or number and the end of another's text as its {answer} (write the text)"
        if not key.as_text and not row.cells.keys() & set(self.columns[min(self.columns)]):
            return "no first option, so that the others may be shifted (number the options alike in every row)"
        return ""

    def _shuffle(self, row: Row) -> Row:
        """Return the row with its options' cells exchanged. Its key is not adjusted."""
        options = self.read(row)
        columns = {
            letter: next(column for column in self.columns[letter] if row.cells.get(column, "").strip())
            for letter in options
        }
        moved = {columns[new]: row.cells[columns[old]] for new, old in shuffle_options(options).items()}
        return replace(row, cells={**row.cells, **moved})


class _Key:
    """A row's key, with the letter that it means as a label and as a text. Either is "" if it cannot be read so."""

    def __init__(self, cell: str, options: dict[str, str], labels: Mapping[str, str]) -> None:
        self.label, self.options = normalize_label(cell), options
        self.as_label = letter if (letter := labels.get(self.label, "")) in options else ""
        self.as_text = _find_option(cell.strip(), options)
        self.could_be_position = self.label in map(str, range(len(options) + 1))  # counted from 0 or from 1

    @property
    def only_reading(self) -> str:
        """Which of "label" and "text" is the only way to read it, or ""."""
        is_label = bool(self.as_label) or self.could_be_position
        if is_label == bool(self.as_text):
            return ""
        return "label" if is_label else "text"

    def read(self, are_texts: bool) -> str:
        """Return the right letter, or "". `are_texts` says that most of the table's keys are texts."""
        if are_texts:
            return self.as_text or self.as_label
        return self.as_label or ("" if self.could_be_position else self.as_text)


def _find_option(key: str, options: dict[str, str]) -> str:
    """Return the letter of the first option whose text is the key, or "". An exact match is preferred."""
    if exact := [letter for letter, text in options.items() if text == key]:
        return exact[0]
    forms = Counter(map(normalize_label, set(options.values())))  # "Mg" and "mg" have one form, which means neither
    letters = {normalize_label(text): letter for letter, text in reversed(options.items())}
    return look_up_label(key, {form: letter for form, letter in letters.items() if forms[form] == 1})


def shuffle_options(options: Mapping[str, str]) -> dict[str, str]:
    """Return, for each letter, the letter of the option that moves there. The same options always move alike.

    Every option that can move does, so a model that prefers one position cannot keep its answer by luck. An option such
    as "none of the above" stays in place, and no other passes it. If an option names others by letter, none moves.
    """
    sources = {letter: letter for letter in options}
    if any(CROSS_REFERENCE.search(text) for text in options.values()):
        return sources
    for is_fixed, group in groupby(options, key=lambda letter: bool(SUMMARY_OPTION.search(options[letter]))):
        if not is_fixed:
            # Put the letters in a ring in a random order, and move each option one step along it.
            ring = sorted(group, key=lambda letter: digest([letter, *options.values()]))
            sources |= dict(zip(ring, [*ring[1:], ring[0]], strict=True))
    return sources
