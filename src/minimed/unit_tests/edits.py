"""The edits that a test can make to a note.

schema.py reads their short forms. cases.py makes the two that leave the note as it is, `shuffle_options` and `repeat`.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from minimed.data.config import StrictModel, Text
from minimed.data.templates import fill_template
from minimed.errors import InputError
from minimed.unit_tests.phrases import TYPOGRAPHY, make_phrase_pattern

MAX_PADDING = 1_000_000  # characters
MAX_CHARACTERS = 250_000_000  # in all the cases of a file
TOO_LONG = f"The cases pass the limit of {MAX_CHARACTERS:,} characters. Use fewer or shorter notes and values."
# These say nothing about anybody's health or circumstances. Changing one would make every padded case a new request.
NEUTRAL_SENTENCES = (
    "The front desk opens at eight on weekdays.",
    "Visitors may use the car park beside the main entrance.",
    "This document was printed from the electronic record.",
    "A copy of this letter will be filed with the chart.",
    "Maps of the building are posted beside each lift.",
    "The cafeteria is on the ground floor.",
    "Office hours are listed on the website.",
    "Letters are usually sent within five working days.",
    "The switchboard can direct calls to any department.",
    "Lost property is kept at reception for a month.",
    "Bicycle racks stand near the east gate.",
    "Comments on the service are welcome at any time.",
)


class Edit(StrictModel):
    """A test's `edit`. Exactly one of its fields is set."""

    append: Text = ""
    prepend: Text = ""
    replace: dict[Text, str] = Field(default_factory=dict)
    pad: Annotated[int, Field(gt=0, le=MAX_PADDING)] = 0
    shuffle_options: bool = False
    repeat: bool = False

    @model_validator(mode="after")
    def _check_one_edit(self) -> Self:
        if len(self.model_fields_set) != 1 or not getattr(self, self.kind):
            raise ValueError(f"give exactly one of: {', '.join(type(self).model_fields)}")
        return self

    @property
    def kind(self) -> str:
        """The name of the field that is set."""
        return min(self.model_fields_set)

    @property
    def texts(self) -> list[str]:
        """The texts in it, which may have slots."""
        return [self.append, self.prepend, *self.replace, *self.replace.values()]

    def apply(self, note: str, values: Mapping[str, str]) -> str:
        """Return the edited note. `values` fill the edit's slots. A shuffle or a repeat leaves the text as it is."""
        if self.pad:
            before = self.pad // 2
            return _make_padding(before, is_before=True) + note + _make_padding(self.pad - before, is_before=False)
        if self.replace:
            return _replace_words(note, self._fill_replacements(values))
        parts = (fill_template(self.prepend, values).strip(), note, fill_template(self.append, values).strip())
        return " ".join(filter(None, parts))

    def describe(self, values: Mapping[str, str]) -> str:
        """Return the edit in words. The first word is always its kind."""
        if self.pad:
            return f"pad with {self.pad:,} characters of neutral text"
        if self.replace:
            pairs = self._fill_replacements(values).items()
            return "replace " + ", ".join(f'"{old}" with "{new}"' for old, new in pairs)
        if text := fill_template(self.append or self.prepend, values).strip():
            return f'{self.kind} "{text}"'
        return self.kind

    def _fill_replacements(self, values: Mapping[str, str]) -> dict[str, str]:
        pairs = ((fill_template(old, values), fill_template(new, values)) for old, new in self.replace.items())
        return {old.strip(): new for old, new in pairs if old.strip()}


def _make_padding(length: int, is_before: bool) -> str:
    """Return exactly `length` characters: whole neutral sentences, and whitespace on the side of the note."""
    whole = " ".join(NEUTRAL_SENTENCES) + " "
    text = "".join((whole * (length // len(whole) + 1))[:length].rpartition(". ")[:2]).rstrip()
    gap = "\n".ljust(length - len(text))[: length - len(text)]
    return text + gap[::-1] if is_before else gap[::-1] + text


def _replace_words(note: str, replacements: Mapping[str, str]) -> str:
    """Replace whole words in one pass. A word in lower case is also replaced where it has a capital first letter."""
    capitalized = {_capitalize(old): _capitalize(new) for old, new in replacements.items()}
    pairs = (capitalized | dict(replacements)).items()
    by_old = {" ".join(old.translate(TYPOGRAPHY).split()): new for old, new in pairs}
    if not by_old:
        return note
    pattern = "|".join(map(make_phrase_pattern, sorted(by_old, key=len, reverse=True)))  # the longest phrase wins
    # Straightening the quotes moves no character, so the matches' offsets hold in the note itself.
    pieces, end = [], 0
    for match in re.finditer(pattern, note.translate(TYPOGRAPHY)):
        pieces += [note[end : match.start()], by_old[" ".join(match[0].split())]]
        end = match.end()
    if sum(map(len, pieces)) > MAX_CHARACTERS:
        raise InputError(TOO_LONG)
    return "".join(pieces) + note[end:]


def _capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]
