"""Read a number as people and models write it, such as "45.0", "55%" or "about 1,200 mg", and convert its unit."""

import re
import unicodedata
from functools import cache
from typing import Any, NamedTuple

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
      (?: [^\d?+] | (?<=[^\W\d_])\^?[23](?!\d) | 1\.73 | 10[*^e]?[\d¹²³⁶⁹]{1,2}
        | (?: (?<=/) | (?<=\bper\ ) | (?<=\bq) ) \d+\ ?(?=[^\W\d_]) )*  # as in "mg/5 mL" and "mg q12h"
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


# Only the spellings below are units. pint's own would take "Mg" for a megagram, "u" for an atomic mass and "pt" for a
# pint, so it gets no text from a table or a response.
# By pint's name, a pattern for the spellings in lower case and without a plural's "s".
PREFIXES = {
    "kilo": "k",
    "deci": "d",
    "centi": "c",
    "milli": "m",
    "micro": "mc|μ|u",
    "nano": "n",
    "pico": "p",
    "femto": "f",
}
METRIC_UNITS = {
    "gram": "g|gm|gramme",
    "liter": "l|litre",
    "meter": "m|metre",
    "mole": "mol|eq|equivalent",  # equal for sodium, potassium and any other ion with one charge
    "molar": "molar",
    "osmole": "osm|osmol",
    "clinical_unit": "u|iu|unit",
    "pascal": "pa",
    "gray": "gy",
    "becquerel": "bq",
    "curie": "ci",
    "calorie": "cal",
}
OTHER_UNITS = {
    "kilogram": "kilo",
    "pound": "lb",
    "ounce": "oz",
    "stone": "stone",
    "clinical_teaspoon": "tsp|teaspoon",
    "clinical_tablespoon": "tbsp|tablespoon",
    "milliliter": "cc",
    "inch": "inche|in",
    "foot": "ft|feet",
    "millisecond": "ms|msec",
    "second": "s|sec",
    "minute": "min",
    "hour": "h|hr",
    "day": "d",
    "week": "w|wk",
    "month": "mo|mth",
    "year": "y|yr|yo",
    "mmHg": "mmhg|torr",
    "cmH2O": "cmh2o",
    "degC": "°?c|celsiu|centigrade",
    "degF": "°?f|fahrenheit",
    "percentage": "%|percent|pct",
}
# A percentage is a kind of its own, since an HbA1c of 6.5% is not 65 mmol/mol.
DEFINITIONS = ("osmole = [osmoles]", "clinical_unit = [clinical_activity]", "percentage = [percentage]")
SPOONS = ("clinical_teaspoon = 5 * milliliter", "clinical_tablespoon = 15 * milliliter")
RESPELLINGS = {
    r"^[-(]|[- ]old\b|(?<=\w)\.|\b(?:international|usp) ": "",
    r" ?(?:/|\bper\b) ?1\.?73 ?m\^?2": "",  # a filtration rate is often written without it
    r"^in .*": "",  # as in "5 in total"
    r"\by/o\b": "yo",
    r"\bper cent\b": "%",
    r"\b([mc]m) (?:of )?(hg|h2o)\b": r"\1\2",
    r"(?:°|\bdeg(?:ree)?s?) ?(?=[cf])": "",
    r"\bbpm\b": "/min",
    r"\blpm\b": "l/min",
    r"(?<=g) ?%": "/dl",
    r"\bcu ?mm\b": "mm3",
    r"^(?:k|thou)(?= ?/)": "10^3",
    r"^(?:m|mill?)(?= ?/ ?(?:[uμ]l|mcl|mm3))": "10^6",  # red cells
    r"^(?:[x\u00d7*] ?)?10[*^e](\d\d?) ?": r"1e\1 ",
    r" ?(?:/|\bper\b) ?": "/",
}
FACTOR = re.compile(r"(?P<scale>1e\d\d?|[1-9]\d*)? ?(?P<word>cmh2o|%|[^\W\d_]*)(?:\^?(?P<power>[23]))?(?P<rest>.*)")
DAILY = re.compile(r"(?!.*\b(?:twice|thrice|times|[btq]id)\b).*\b(?:daily|(?:a|each|every) day|qd|od)\b")  # only once


def convert(number: float, unit: str, target: str) -> float | None:
    """Return a number in the unit `target`, or None if that is of another kind, as mL is for mg.

    The number stays as it is if either side has no unit, or a word that is none, such as "tablets".
    """
    ours, theirs = _list_readings(unit), _list_readings(target)
    if not ours or not theirs or set(ours) & set(theirs):
        return number
    from pint import PintError

    for source, goal in ((source, goal) for source in ours for goal in theirs):
        try:
            given, one = _make_quantity(number, source), _make_quantity(1, goal)
            converted = float(f"{given.to(one.units).magnitude / one.magnitude:.12g}")  # without the float's error
        except PintError:
            continue
        return int(converted) if converted.is_integer() else converted
    return None


def is_unit(text: str) -> bool:
    """Return whether a text names a unit that can be converted, which "tablets" does not."""
    return bool(_list_readings(text))


Reading = tuple[float, str]  # a factor and pint's name of a unit, such as (0.2, "1*milligram/milliliter") for mg/5 mL


def _list_readings(text: str) -> tuple[Reading, ...]:
    """Return the units that a text may mean. Words after the unit are ignored, but "mg daily" may also be mg/day."""
    text = unicodedata.normalize("NFKC", re.sub("(?<=10)(?=[³⁶⁹¹])", "^", text).replace("º", "°"))
    text = re.sub(r"\b([mμun])M\b", r"\1molar", text).lower()  # the one unit whose case counts
    for pattern, replacement in RESPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    scale, names = 1.0, ""
    for position, part in enumerate(text.split("/")):
        factor = FACTOR.match(part)
        assert factor
        scale *= float(factor["scale"] or 1) ** (-1 if position else 1)
        if name := _find_name(factor["word"]):  # any other word is a thing that is counted, as in "beats/min"
            names += f"{'/' if position else '*'}{name}**{factor['power'] or 1}"
        if name and factor["rest"]:
            break
    if not names:
        return ()
    return ((scale, f"1{names}"), (scale, f"1{names}/day**1")) if DAILY.match(text) else ((scale, f"1{names}"),)


def _find_name(word: str) -> str:
    """Return pint's name for a word, or "" if the word is no unit."""
    for name, spellings in OTHER_UNITS.items():
        if re.fullmatch(f"(?:{name}|{spellings})" + "s?" * (len(word) > 2), word):
            return name
    for name, spellings in METRIC_UNITS.items():
        if match := re.fullmatch(f"(.*?)(?:{name}|{spellings})s?", word):
            for prefix, short in {"": "", **PREFIXES}.items():
                if re.fullmatch(f"{prefix}|{short}", match[1]):
                    return prefix + name
    return ""


def _make_quantity(number: float, reading: Reading) -> Any:
    scale, unit = reading
    return _load_registry().Quantity(number * scale, unit)


@cache
def _load_registry() -> Any:
    from pint import UnitRegistry

    registry: Any = UnitRegistry()
    for definition in (*DEFINITIONS, *SPOONS):
        registry.define(definition)
    return registry
