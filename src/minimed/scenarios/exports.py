"""Refuse a health record system's export in which a row's note is not a whole note in plain text."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator

from minimed.errors import InputError
from minimed.files.tables.rows import Row, normalize_label

NOTE_ID, LINE = "NOTE_ID", "LINE"  # Epic splits a long note over rows that share the first, and numbers them
BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){4,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


def refuse_split_notes(rows: Iterable[Row], source: object) -> Iterator[Row]:
    """Yield the rows. Raise InputError at the second piece of a note."""
    lines: dict[str, str] = {}
    for row in rows:
        id, line = row.cells.get(NOTE_ID), normalize_label(row.cells.get(LINE, ""))
        if id and line.isdecimal() and lines.setdefault(id, line) != line:
            raise InputError(
                f"{source}: notes are split over rows that share a {NOTE_ID} and are numbered by {LINE}, as in {row}. "
                f"Join each note's rows into one. To score each piece by itself, rename the column {LINE}."
            )
        yield row


def is_base64_text(cell: str) -> bool:
    """Return whether a cell holds several words in base64, as a FHIR attachment does."""
    if not BASE64.fullmatch(cell[:400]):
        return False
    text = b64decode(cell[:400]).decode(errors="replace")[:-1]  # its last character may have been cut in two
    return " " in text and "\ufffd" not in text and "".join(text.split()).isprintable()
