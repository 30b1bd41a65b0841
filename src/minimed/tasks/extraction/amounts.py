"""Read a number field's value: one number, a range such as 55-60%, a limit such as <40, or a pair such as 120/80."""

import json
import re
from decimal import Decimal
from typing import NamedTuple

from minimed.tasks.extraction.numbers import convert, is_unit, parse_number

ONE, RANGE, PAIR = "{}", "{}-{}", "{}/{}"
MAX_CHARACTERS = 120
LIMITS = {  # by its sign, the wordings of a limit. The groups hold the rest of the text.
    "≤": r"(?:≤|⩽|<=|=<|</=|at most|up to|not? (?:more|greater) than|less than or equal to)(.+)"
    r"|(.+) (?:or|and) (?:less|fewer|lower|below|under)",
    "≥": r"(?:≥|⩾|>=|=>|>/=|at least|not? less than|(?:more|greater) than or equal to)(.+)"
    r"|(.+) (?:or|and) (?:more|greater|higher|above|over)|(.*[\d%])\+( [^\d]+)?",
    "<": r"(?:<|(?:less|fewer|lower) than|under|below)(.+)",
    ">": r"(?:>|(?:more|greater|higher) than|over|above)(.+)",
}
JOINS = {  # by the form, what stands between its two numbers
    RANGE: r"(?<!\de)-|[~\u301c\uff5e]|(?<![a-z])(?:to|through)(?![a-z])",
    PAIR: r"[/\u2044]| over | out of ",
}
BETWEEN = re.compile(r"between (.+) and (.+)|from (.+) to (.+)", re.IGNORECASE)
STORED_NUMBER = re.compile(r"(?<!\d)-?[\d.]+(?:e[+-]\d+)?")


class Amount(NamedTuple):
    """One or two numbers in one unit, which may be "". `form` has a slot for each, as in "<{}"."""

    form: str
    numbers: tuple[int | float, ...]
    unit: str

    @property
    def value(self) -> int | float | str:
        """What is stored: a bare number as itself, and anything else as text, such as "25 mg" or "55-60 %"."""
        if self.form == ONE and not self.unit:
            return self.numbers[0]
        return f"{self.form.format(*self.numbers)} {self.unit}".rstrip()

    def express_in(self, unit: str) -> "Amount | None":
        """Return this amount in another unit, or None if that is of another kind."""
        numbers = tuple(new for number in self.numbers if (new := convert(number, self.unit, unit)) is not None)
        return Amount(self.form, numbers, unit) if numbers else None

    def is_near(self, other: "Amount", tolerance: float) -> bool:
        """Return whether each part of the other is near this one's. A number must be near both ends of a range."""
        converted = other.express_in(self.unit)
        if not converted or (self.form != other.form and {self.form, other.form} != {ONE, RANGE}):
            return False
        # In decimals, so that 1.1 is within 0.1 of 1.0.
        gaps = (Decimal(str(self.numbers[end])) - Decimal(str(converted.numbers[end])) for end in (0, -1))
        return max(map(abs, gaps)) <= Decimal(str(tolerance))


def load_amount(value: int | float | str) -> Amount:
    """Return the amount that has this `value`."""
    text, _, unit = str(value).partition(" ")
    return Amount(STORED_NUMBER.sub(ONE, text), tuple(map(json.loads, STORED_NUMBER.findall(text))), unit)


def parse_amount(text: str, decimal_comma: bool = False) -> Amount | None:
    """Return the amount in a text from `clean_text`, or None. `decimal_comma` is as in `parse_number`."""
    if len(text) > MAX_CHARACTERS:
        return None
    for sign, wordings in LIMITS.items():
        if match := re.fullmatch(wordings, text, re.IGNORECASE):
            limit = _parse_numbers("".join(match.groups("")), decimal_comma)
            return limit._replace(form=sign + limit.form) if limit and limit.form != RANGE else None
    if match := BETWEEN.fullmatch(text):
        text = " to ".join(filter(None, match.groups()))
    return _parse_numbers(text, decimal_comma)


def _parse_numbers(text: str, decimal_comma: bool) -> Amount | None:
    """Return a range, a pair or one number. "5 mg/325 mg" is a pair, while "5 mg/5 mL" is one number with a unit."""
    for form, pattern in JOINS.items():
        for join in re.finditer(pattern, text, re.IGNORECASE):
            first, second = (parse_number(part, decimal_comma) for part in (text[: join.start()], text[join.end() :]))
            if not first or not second:
                continue
            unit = second.unit or first.unit
            shares_unit = first.unit in ("", unit) or (is_unit(first.unit) and is_unit(unit))
            start = convert(*first, unit) if shares_unit else None
            if start is not None and (form == PAIR or start <= second.number):
                return Amount(form, (start, second.number), unit)
            if form == RANGE:
                return None
    one = parse_number(text, decimal_comma)
    return Amount(ONE, (one.number,), one.unit) if one else None
