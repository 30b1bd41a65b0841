"""Put a patient's notes in order, by a column of dates or of numbers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from minimed.data.tables.rows import Row
from minimed.errors import InputError
from minimed.formatting import join_truncated, pluralize
from minimed.tasks.extraction.dates import UNKNOWN_CENTURY, list_readings, parse_excel_day, parse_time_of_day
from minimed.tasks.extraction.numbers import find_decimal_mark, parse_number

HL7_TIMESTAMP = re.compile(r"^(\d{8})(?=\d\d)")
YEAR_LAST = re.compile(
    r"\s*[0-3]?\d(?:[0-3]\d|\.)(?:19|20)\d\d\s*"
)  # 03142024 or 3.2024, which sort wrongly as numbers

Moments = dict[str, Any]  # by cell, values that can be compared with each other


def read_order(charts: Sequence[Sequence[Row]], column: str, day_first: bool | None, source: object) -> Moments:
    """Return the date or number of each cell in the column. `charts` has each patient's notes.

    Without `day_first`, a date such as 03/04/2024 is read in the way that fits the whole column. Raise InputError if
    neither way fits, or if both do and they order some patient's notes differently.
    """
    cells = {row.cells.get(column, "") for notes in charts for row in notes}
    decimal_comma = any(find_decimal_mark(cell) == "," for cell in cells)
    numbers = {cell: one.number for cell in cells if (one := parse_number(cell, decimal_comma)) and not one.unit}
    if all(map(YEAR_LAST.fullmatch, cells)):
        numbers = {}
    ways = [False, True] if day_first is None else [day_first]
    readings: list[Moments] = [
        {cell: moment for cell in cells if (moment := _parse_moment(cell, way, day_first is not None))} for way in ways
    ]
    fitting = [one for one in readings if len(one) == len(cells)] or ([numbers] if len(numbers) == len(cells) else [])
    if not fitting:
        best = max([*readings, numbers], key=len)
        rows = [str(row) for notes in charts for row in notes if row.cells.get(column, "") not in best]
        raise InputError(
            f"{source}: {column} is blank, or is not a date or a number like the others, in "
            f"{pluralize(len(rows), 'row')}: {join_truncated(rows)}. Write dates as 2024-03-04, or check `day_first`."
        )
    for notes in charts:
        if sort_notes(notes, column, fitting[0]) != sort_notes(notes, column, fitting[-1]):
            raise InputError(
                f"{source}: {column} could have the day or the month first, which changes the order of the notes of "
                f"the patient in {notes[0]}. Add `day_first: true` or `false`."
            )
    return fitting[0]


def sort_notes(notes: Sequence[Row], column: str, moments: Moments) -> list[Row]:
    """Return the notes from the first to the last. Those of one moment keep the table's order."""
    return sorted(notes, key=lambda row: moments[row.cells.get(column, "")])


def _parse_moment(cell: str, day_first: bool, is_stated: bool) -> datetime | None:
    """Return a date with any time of day, or None. `is_stated` says that the scenario has set `day_first`."""
    text = " ".join(cell.split())
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(HL7_TIMESTAMP.sub(r"\1T", text))
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    if day := parse_excel_day(text):
        return datetime.fromisoformat(day) + timedelta(float(text.replace(",", ".")) % 1)
    days = list_readings(text, is_stated)
    day = days.get(day_first) or days.get(None) or ""
    with suppress(ValueError, OverflowError):
        pattern = f"{UNKNOWN_CENTURY}%y-%m-%d" if day.startswith(UNKNOWN_CENTURY) else "%Y-%m-%d"
        return datetime.strptime(day, pattern) + parse_time_of_day(text)
    return None
