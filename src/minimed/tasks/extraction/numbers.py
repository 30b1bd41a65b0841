"""Read a number as people and models write it, such as "45.0", "55%" or "about 1,200 mg"."""

import json
import re
from typing import NamedTuple

NUMBER_WITH_UNIT = re.compile(
    r"""
    (?: (?:[~≈$€£] | about | around | approx\.? | approximately) \ ? )?
    (?P<digits> [+-]? (?: \d{1,3} (?:\ \d{3})+ (?:[.,]\d+)? | \d+ (?:[.,]\d+)* | \.\d+ ) )
    (?P<exponent> e[+-]?\d{1,3} )?
    \.? \ ? (?P<unit> .{0,40} )
    """,
    re.VERBOSE | re.IGNORECASE,
)
# A unit starts with a letter or a sign such as %. It may have digits, as in "kg/m2", "mL/min/1.73 m2" and "x 10^9/L".
UNIT = re.compile(
    r"""
    -[a-z]+[-\ ]old  # as in "45-year-old"
    | (?: [^\W\d_] | [%°‰(℃℉\u00d7] | /(?!\ ?\d) | (?=10[*^³⁶⁹¹]) )
      (?: [^\d?+] | (?<=[^\W\d_])\^?[23](?!\d) | 1\.73 | 10[*^e]?[\d¹²³⁶⁹]{1,2} | (?<=/)\d+\ ?(?=[^\W\d_]) )*
    """,
    re.VERBOSE | re.IGNORECASE,
)
# These words and signs make the text a limit, or another number than its digits say.
QUALIFIER = re.compile(
    r"""\b(?: or | to | and | more | less | least | most | above | below | over | under | plus | half
            | hundred | thousand | million | billion )\b
    | ^k$ | ^x\ ?[23]$ | ^[²³¹⁰-⁹¼-¾⅐-⅞]""",
    re.VERBOSE | re.IGNORECASE,
)
DECIMAL_MARK = re.compile(r"\D*(?:0([.,])\d|[\d., ]*([.,])(?:\d{1,2}|\d{4,})(?![\d,.]))")
LARGEST_EXACT = 2**53  # beyond this, a float would make two different whole numbers equal


class Quantity(NamedTuple):
    """A number with the unit that followed it, which may be ""."""

    number: int | float
    unit: str

    @property
    def value(self) -> int | float | str:
        """The number itself, or text such as "25 mg" if it has a unit."""
        return f"{self.number} {self.unit}" if self.unit else self.number


def split_value(value: int | float | str) -> Quantity:
    """Return the quantity that has this `value`."""
    number, _, unit = str(value).partition(" ")
    return Quantity(json.loads(number), unit)


def parse_number(text: str, decimal_comma: bool = False) -> Quantity | None:
    """Return the one number in a text. Return None for anything else, such as "55-60", "<40" or "120/80".

    "1,250" is 1250, unless `decimal_comma` is set. Then it is 1.25, and "1.250" is 1250.
    """
    match = NUMBER_WITH_UNIT.fullmatch(" ".join(text.replace("\u2212", "-").split()))
    if not match or (match["unit"] and (not UNIT.fullmatch(match["unit"]) or QUALIFIER.search(match["unit"]))):
        return None
    digits, thousands = match["digits"].replace(" ", ""), "." if decimal_comma else ","
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([^\d{thousands}]\d+)?", digits):
        digits = digits.replace(thousands, "")
    try:
        number = float(digits.replace(",", ".") + (match["exponent"] or ""))
    except ValueError:
        return None
    if abs(number) >= LARGEST_EXACT:
        return None
    return Quantity(int(number) if number.is_integer() else number, match["unit"])


def find_decimal_mark(text: str) -> str:
    """Return a number's comma or point if it cannot separate thousands, as in "55,5". Otherwise return ""."""
    match = DECIMAL_MARK.match(text)
    return match[1] or match[2] if match else ""
