"""Restore whole notes in plain text from an export that splits them over rows or holds them in base64."""

import re
from base64 import b64decode
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from minimed.data.tables.rows import Row, format_cell, is_missing_marker, normalize_column, normalize_label

BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){4,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
FHIR_ATTACHMENT = re.compile(r"(attachment|presentedForm\[\d+\])\.data$")  # the standard says that these are base64
LONG_LINE = 250  # characters


def is_blank(cell: str) -> bool:
    """Return whether a cell is empty or marks a missing value. "None" may be a finding, so it does not."""
    return not cell.strip() or (is_missing_marker(cell) and normalize_label(cell) != "none")


def join_lines(rows: Iterable[Row], id: str, line: str, note: str) -> list[Row]:
    """Return one row for each value of the column `id`, with the pieces of its `note` in the order of `line`."""
    by_id: defaultdict[object, list[Row]] = defaultdict(list)
    for row in rows:
        by_id[row.cells.get(id, "").strip() or row.number].append(row)

    def get_number(row: Row) -> int:
        number = normalize_label(row.cells.get(line, ""))
        return int(number) if number.isdecimal() and len(number) < 10 else -1

    notes = [sorted(pieces, key=get_number) for pieces in by_id.values()]
    width = _find_fixed_width({row.cells.get(note, "") for pieces in notes for row in pieces[:-1]})
    joined, own = [], {normalize_column(note), normalize_column(line)}
    for pieces in notes:
        numbers, faults = list(map(get_number, pieces)), [row.fault for row in pieces if row.fault]
        start = int(numbers[0] != 0)
        if numbers not in ([-1], list(range(start, start + len(pieces)))):
            faults.append(f"a {line} of its note that is missing, repeated or no whole number")
        texts = (row.cells.get(note, "") for row in pieces)
        cells = {note: _join_texts(["" if text == "NULL" else text for text in texts], width)}  # SQL's empty line
        for column in {column for row in pieces for column in row.cells if normalize_column(column) not in own}:
            written = [cell for row in pieces if (cell := row.cells.get(column, "")).strip()]
            filled = [cell for cell in written if not is_blank(cell)] or written[:1]
            cells[column] = filled[0] if filled else ""
            if len(set(map(normalize_label, filled))) > 1:
                faults.append(f"different values of {column} on the lines of its note")
        joined.append(replace(pieces[0], cells=cells, fault=min(faults, default="")))
    return joined


def _find_fixed_width(texts: set[str]) -> int:
    """Return the length at which the export cuts notes, even inside a word, or 0 if it cuts between words.

    `texts` are the pieces that another follows.
    """
    lengths = Counter(map(len, texts))
    width = max(lengths, default=0)
    is_usual = 2 * lengths[width] > len(texts) and (lengths[width] > 2 or width >= LONG_LINE)
    return width if is_usual and not all(text.endswith(".") for text in texts) else 0


def _join_texts(texts: Sequence[str], width: int) -> str:
    """Join a note's pieces. A space goes where an export that cuts between words has dropped one."""
    joined = texts[0]
    for before, text in pairwise(texts):
        lacks_space = not 0 < len(before) == width and joined[-1:].strip() and text[:1].strip()
        joined += f" {text}" if lacks_space else text
    return joined


def decode_attachment(row: Row, note: str) -> Row:
    """Return the row with its note, which is the data of a FHIR attachment, decoded."""
    with suppress(ValueError):
        text = format_cell(b64decode("".join(row.cells[note].split()), validate=True))
        if "\0" not in text and not text.startswith(("%PDF", r"{\rtf")):
            return replace(row, cells={**row.cells, note: text})
    return replace(row, fault=f"an attachment in {note} that is not plain UTF-8 text in base64")


def is_base64_text(cell: str) -> bool:
    """Return whether a cell holds several words in base64."""
    if not BASE64.fullmatch(cell[:400]):
        return False
    text = b64decode(cell[:400]).decode(errors="replace")[:-1]  # its last character may have been cut in two
    return " " in text and "\ufffd" not in text and "".join(text.split()).isprintable()
