"""Read the values of one field, and count how an extracted value stands to the expected one.

A value is what JSON can hold: text, a number, a list of texts, or None for "the note does not say", which is called
absent. A number that has a unit is text, such as "25 mg", and so is a range, a limit or a pair.
A value that a response gives, but that is not of the field's type, is kept as {"unreadable": TEXT}.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from minimed.data.tables.rows import normalize_label, parse_list_cell
from minimed.data.text import fix_surrogates
from minimed.formatting import UNREADABLE
from minimed.tasks.extraction.amounts import load_amount, parse_amount
from minimed.tasks.extraction.dates import is_within, parse_date, parse_part_of_date
from minimed.types import Counts, ExtractionRules, FieldDefinition, list_synonyms

NOTHING, CORRECT, INCORRECT = Counts(), Counts(correct=1), Counts(incorrect=1)
MISSING, SPURIOUS = Counts(missing=1), Counts(spurious=1)
MAX_KEPT_CHARACTERS = 200  # of a value that cannot be read
IGNORED_SPACE = re.compile(r"(?<!\d) | (?!\d)")  # a space between two digits counts
# Word processors, copying and models add these unseen.
TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2012\u2013\u2014\u2212", "''\"\"------", "\u00ad\u200b\u2060\ufeff"
)
NOT_STATED = re.compile(
    r"""(?: (?:not|none|nothing) (?:\ explicitly|\ clearly)?
        \ (?: stated | mentioned | given | specified | documented | reported | recorded | provided | available
            | applicable | noted | listed | discussed )
      | not\ known | un(?:known|specified|stated|documented|available) | unk | cannot\ be\ determined
      | no\ (?:information|mention|data) (?:\ (?:given|provided|available))? | not(?:\ found)?(?=\ in\ (?:the\ )?note) )
    (?: \ (?:in|from) (?:\ the|\ this)? (?:\ \w+)? \ (?:notes?|text|record|report|chart|document) )?
    | n/a | n\.a | (?-i:NA) | <na> | nan | null | \\n | -*""",
    re.IGNORECASE | re.VERBOSE,
)
# In a text field these may be a finding, as in "complications: none" and "reflexes: absent".
NONE = re.compile(r"none(?: known)?|nil|absent|missing|not (?:found|present|done|measured|assessed)", re.IGNORECASE)


def clean_text(text: str) -> str:
    """Return the text with single spaces between its words, and none around them."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", text).translate(TYPOGRAPHY)).split())


def normalize_text(text: str) -> str:
    """Return the form in which texts are compared, which ignores case and spacing. An underscore is a space."""
    return IGNORED_SPACE.sub("", clean_text(text.replace("_", " ")).casefold())


def says_none(text: str) -> bool:
    return bool(NONE.fullmatch(_trim(text)))


def _trim(text: str) -> str:
    return " ".join(text.replace("_", " ").split()).strip("()[].\u2013\u2014")


def is_unreadable(value: Any) -> bool:
    return isinstance(value, dict)


def list_texts(value: Any) -> list[str]:
    """Return the items of a list, the text of a value that could not be read, or else the value itself as text."""
    if is_unreadable(value):
        return [value[UNREADABLE]]
    return value if isinstance(value, list) else [str(value)]


def mark_unreadable(written: Any) -> dict[str, str]:
    """Return the value that stands for something that cannot be read as its field's type."""
    text = written if isinstance(written, str) else json.dumps(written, ensure_ascii=False)
    return {UNREADABLE: fix_surrogates(text[:MAX_KEPT_CHARACTERS])}


class FieldReader:
    """Reads and compares the values of one field."""

    def __init__(self, definition: FieldDefinition, rules: ExtractionRules) -> None:
        self.definition, self.name, self.day_first = definition, definition.name, rules.day_first
        self.preferred = {  # the term for which each synonym stands
            normalize_text(synonym): normalize_text(term)
            for term, synonyms in definition.synonyms.items()
            for synonym in synonyms
        }
        self.choices = {self.make_key(choice): choice for choice in definition.choices}
        # A choice such as "none" stays a value, even if that word means absent in the other fields.
        self.absent = {key for key in map(normalize_text, ("", *rules.absent)) if not self.find_choice(key)}

    def make_key(self, text: str) -> str:
        """Return a key that is equal for two texts that count as the same value."""
        key = normalize_text(text)
        return self.preferred.get(key, key)

    def find_choice(self, text: str) -> str | None:
        """Return the choice that a text means, or None. Yes, Y and true stand for each other, as 1 and 1.0 do."""
        key = normalize_text(text)
        spellings = [key, normalize_label(key), *list_synonyms(key)]
        return next((self.choices[one] for one in map(self.make_key, spellings) if one in self.choices), None)

    def means_absent(self, text: str) -> bool:
        key = normalize_text(text)
        if key in self.absent or normalize_label(key) in self.absent:  # 999.0 is 999
            return True
        kind = self.definition.type
        is_word = bool(NOT_STATED.fullmatch(_trim(text))) or (kind != "text" and says_none(text))
        is_word = is_word or (key == "na" and kind not in ("text", "list"))  # there, "Na" is sodium
        return is_word and not self.find_choice(text) and self.make_key(text) not in self.preferred.values()

    def read_text(self, text: str) -> Any:
        """Return the value that a text stands for."""
        if self.definition.type == "list":
            return self.read_items([text])
        if self.means_absent(text):
            return None
        value: object = clean_text(text)
        if self.definition.type == "choice":
            value = self.find_choice(text)
        elif self.definition.type == "date":
            value = parse_date(clean_text(text), self.day_first) or parse_part_of_date(clean_text(text))
        elif self.definition.type == "number":
            amount = parse_amount(clean_text(text))
            if amount and self.definition.unit:
                amount = amount.express_in(self.definition.unit)
            value = amount.value if amount else None
        return mark_unreadable(text) if value is None else value

    def read_items(self, texts: Sequence[str]) -> list[str] | None:
        """Return the distinct items of a list, or None if it has none. Each text may hold several items."""
        items: dict[str, str] = {}
        for text in (text for text in texts if not self.means_absent(text)):  # "n/a" may hold the separator
            for item in text.split(self.definition.separator):
                if not self.means_absent(item):
                    cleaned = (self.choices and self.find_choice(item)) or clean_text(item)
                    items.setdefault(self.make_key(cleaned), cleaned)
        return list(items.values()) or None

    def read_json(self, written: Any) -> Any:
        """Return the value that a response gave in JSON. Its numbers may be given as text."""
        if written is None:
            return None
        written = self.unwrap(written)
        if isinstance(written, str) and self.definition.type == "list":
            written = parse_list_cell(written)
        items = list(map(self.unwrap, written)) if isinstance(written, list) else [written]
        if any(isinstance(item, list | dict) for item in items):
            return mark_unreadable(written)
        texts = [fix_surrogates(str(item)) for item in items if item is not None]
        texts = [text for text in texts if normalize_text(text) != "null" or self.find_choice(text)]
        if self.definition.type == "list":
            return self.read_items(texts)
        return mark_unreadable(written) if len(texts) > 1 else self.read_text("".join(texts))

    def unwrap(self, written: Any) -> Any:
        """Return the value in an object such as {"value": 55, "unit": "%"} or {"name": "aspirin"}."""
        if not isinstance(written, dict):
            return written
        inner = {key.casefold(): value for key, value in written.items()}
        if self.definition.type == "number":
            value, unit = inner.get("value", inner.get("amount", written)), inner.get("unit") or inner.get("units")
            has_unit = isinstance(value, str) and isinstance(unit, str) and not self.means_absent(value)
            return f"{value} {unit}" if has_unit and not value.endswith(str(unit)) else value
        own = self.name.casefold()
        # A lone key of any name serves for an item. Elsewhere it may change the meaning, as in {"before": DATE}.
        keys = ["value", "name", own, own.removesuffix("s"), *(key for key in inner if key.endswith("name"))]
        keys += list(inner) if len(inner) == 1 and self.definition.type == "list" else []
        value = next((inner[key] for key in keys if key in inner), written)
        return written if isinstance(value, bool) and "value" not in inner else value  # as in {"aspirin": true}

    def split_at_commas(self, items: list[str], reference: str) -> list[str] | None:
        """Return the items of a list that was given as one text, such as "a, b". A known term keeps its commas."""
        key = self.make_key(items[0])
        if len(items) > 1 or key in self.choices or key in self.preferred.values() or key in normalize_text(reference):
            return items
        return self.read_items(re.sub(r"^\[(.*)\]$", r"\1", items[0]).split(", "))

    def express_in(self, value: Any, unit: str) -> Any:
        """Return a value without its unit, converted to this one. A number of another kind cannot be read."""
        if self.definition.type != "number" or not isinstance(value, str):
            return value
        amount = load_amount(value).express_in(unit)
        return amount._replace(unit="").value if amount else mark_unreadable(value)

    def is_valid(self, value: Any) -> bool:
        """Return whether a value that was read is of this field's type, and among its choices if it has any."""
        is_chosen = value is None or not self.choices or set(list_texts(value)) <= set(self.definition.choices)
        return is_chosen and not is_unreadable(value)

    def count(self, expected: Any, extracted: Any) -> Counts:
        """Return how an extracted value stands to the expected one. One that cannot be read is a wrong value."""
        if self.definition.type == "list":
            missing, spurious = self.compare_items(expected, extracted)
            return Counts(len(expected or ()) - len(missing), 0, len(missing), len(spurious))
        if expected is None:
            return NOTHING if extracted is None else SPURIOUS
        if extracted is None:
            return MISSING
        return CORRECT if not is_unreadable(extracted) and self._is_same(expected, extracted) else INCORRECT

    def count_each(self, expected: Any, extracted: Any) -> dict[str, Counts]:
        """Return the counts under the name of each of this field's results."""
        return {self.name: self.count(expected, extracted)}

    def list_values(self, value: Any) -> Iterator[tuple[str, Any]]:
        """Yield each value that an answer gives, with the name of the result in which it counts."""
        yield self.name, value

    def is_equal(self, first: Any, second: Any) -> bool:
        """Return whether two values that were read count as the same."""
        return first == second if is_unreadable(first) else self.count(first, second).is_right

    def compare_items(self, expected: Any, extracted: Any) -> tuple[list[str], list[str]]:
        """Return the items that only the expected list has, and those that only the extracted one has."""
        if is_unreadable(extracted):
            return list(expected or ()), [extracted[UNREADABLE]]
        wanted, given = ({self.make_key(item): item for item in items or ()} for items in (expected, extracted))
        return [wanted[key] for key in wanted if key not in given], [given[key] for key in given if key not in wanted]

    def _is_same(self, expected: Any, extracted: Any) -> bool:
        if expected == extracted:
            return True
        if self.definition.type == "number":
            return load_amount(expected).is_near(load_amount(extracted), self.definition.tolerance)
        if self.definition.type == "date":
            return is_within(extracted, expected)
        return self.make_key(expected) == self.make_key(extracted)
