"""Read a date or a part of one in its usual spellings, and never guess between day and month or between centuries."""

import re
from contextlib import suppress
from datetime import date, timedelta

MONTHS = "january february march april may june july august september october november december".split()
MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, 9)} | {"sept": 9}
WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
TIME_OF_DAY = re.compile(
    r"""(?: t | [ :] | \ at\  ) (?P<hour>\d\d?) (?= [:.]\d\d | \ ?[ap]\.?m )  # Oracle writes 09.30.00
    (?: [:.](?P<minute>\d\d) )? (?: [:.](?P<second>\d\d (?:[.,]\d+)? ) )? \ ? (?: (?P<half>[ap])\.?m\.? )?
    \ ? (?: z | utc | [a-z]{2,3}t | [+-]\d\d (?: :?\d\d )? | [a-z]+/[a-z_/]+ )? $""",
    re.VERBOSE,
)
HL7_TIMESTAMP = re.compile(r"((?:19|20)\d{6})(?:t?(?:[01]\d|2[0-3])(?:[0-5]\d){0,2}(?:\.\d+)?)?(?:z|[+-]\d{4})?")
PART_OF_DATE = re.compile(
    r"""(?:in\ )? (?: (?P<before> [a-z]+ | \d\d?(?!\d) ) [ ,./-]{0,2} (?:of\ )? )?
    (?P<year> (?:19|20)\d\d ) (?(before) | (?: \.0 | [ /-] (?P<after> [a-z]+ | \d\d? ) )? )""",
    re.VERBOSE,
)
FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|\b(?:the|of)\b")
UNKNOWN_CENTURY = "??"  # stands before a year that was written with two digits
EXCEL_DAY_ZERO = date(1899, 12, 30)


def list_readings(text: str, has_order: bool) -> dict[bool | None, str]:
    """Return each date that a text may mean, as YYYY-MM-DD. The result is empty if it is no whole date.

    The key is True for the reading of a text such as 03/04/2024 with the day first, and False for that with the month
    first. It is None if the spelling settles the order. `has_order` is whether the user has set `day_first`.
    """
    text = FILLER.sub("", TIME_OF_DAY.sub("", _remove_weekday(text)))
    text = stamp[1] if (stamp := HL7_TIMESTAMP.fullmatch(text)) else text
    if not re.fullmatch(r"[a-z0-9 ,./'-]{6,40}", text):
        return {}
    parts = [text[:4], text[4:6], text[6:]] if re.fullmatch(r"\d{8}", text) else re.findall(r"\d+|[a-z]+", text)
    if len(parts) != 3:
        return {}
    if not has_order and re.fullmatch(r"\d\d-\d\d-\d\d", text):  # the year may be first or last
        return {}
    first, second, third = parts
    orders: dict[bool | None, tuple[str, str, str]]
    if len(first) == 4 and first.isdecimal():
        orders = {None: (first, second, third)}
    elif first in MONTH_NUMBERS:
        orders = {None: (third, first, second)}
    elif second in MONTH_NUMBERS:
        orders = {None: (third, second, first)}
    else:
        orders = {True: (third, second, first), False: (third, first, second)}
    return {day_first: reading for day_first, order in orders.items() if (reading := _format_date(*order))}


def parse_time_of_day(text: str) -> timedelta:
    """Return the time that follows a date, which is 0 if there is none. Any time zone is ignored."""
    if not (clock := TIME_OF_DAY.search(_remove_weekday(text))):
        return timedelta()
    hour = int(clock["hour"]) % 12 + 12 * (clock["half"] == "p") if clock["half"] else int(clock["hour"])
    seconds = float((clock["second"] or "0").replace(",", "."))
    return timedelta(hours=hour, minutes=int(clock["minute"] or 0), seconds=seconds)


def _remove_weekday(text: str) -> str:
    return WEEKDAY.sub("", " ".join(text.lower().split())).lstrip(", ")


def _format_date(year: str, month: str, day: str) -> str | None:
    """Return a date as YYYY-MM-DD, or None if it does not exist."""
    with suppress(ValueError, OverflowError):
        month_number = MONTH_NUMBERS.get(month) or int(month)
        if len(year) == 4:
            return date(int(year), month_number, int(day)).isoformat()
        if len(year) == 2:
            return UNKNOWN_CENTURY + date(2000 + int(year), month_number, int(day)).isoformat()[2:]
    return None


def parse_date(text: str, day_first: bool | None) -> str | None:
    """Return a date as YYYY-MM-DD. Return None if there is none, or if it has two readings and `day_first` is None."""
    readings = list_readings(text, day_first is not None)
    return next(iter(readings.values())) if len(set(readings.values())) == 1 else readings.get(day_first)


def parse_part_of_date(text: str) -> str | None:
    """Return a month such as "March 2024" as YYYY-MM, or a year as YYYY. Return None for anything else."""
    if not (match := PART_OF_DATE.fullmatch(text.lower())):
        return None
    if not (month := match["before"] or match["after"]):
        return match["year"]
    first_day = _format_date(match["year"], month, "1")
    return first_day and first_day.removesuffix("-01")


def parse_excel_day(text: str) -> str | None:
    """Return the date of a day number such as 45355, which is what Excel shows for a date that lost its format."""
    match = re.fullmatch(r"(\d{5})(?:[.,]\d+)?", text)
    return (EXCEL_DAY_ZERO + timedelta(int(match[1]))).isoformat() if match else None


def is_within(inner: str, outer: str) -> bool:
    """Return whether one date is the other, or lies in that month or year. If one has no century, both lose theirs."""
    start = len(UNKNOWN_CENTURY) if UNKNOWN_CENTURY in inner + outer else 0
    return inner[start:].startswith(outer[start:])
