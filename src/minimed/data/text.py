"""Read text files in the encodings that people save, and parse or repair JSON, within limits on size."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, TextIO
from xml.etree import ElementTree

from minimed.errors import InputError

MB = 1 << 20
MAX_BYTES = 200 * MB  # in a file of data
LEGACY_ENCODING = "cp1252"
# chardet may choose only from these. Given all encodings, it often guesses wrongly for a short clinical note.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", LEGACY_ENCODING)
MAX_NESTING = 50
# json-repair is slow on long texts, and very slow on deeply nested ones.
MAX_REPAIRED_CHARACTERS, MAX_REPAIRED_NESTING = 30_000, 12


def check_file(path: Path, max_bytes: int = MAX_BYTES) -> None:
    """Raise InputError unless the path is a file of at most `max_bytes`."""
    if not path.is_file():
        raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}. Check the path.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes // MB} MB. Check the path, or split it.")


@contextmanager
def guard_read(path: Path, max_bytes: int = MAX_BYTES) -> Iterator[None]:
    """Check a file and wrap its reading, so that any failure is an InputError that names it."""
    try:
        check_file(path, max_bytes)
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except UnicodeError:
        raise InputError(f"{path}: not text in a known encoding. Save it as UTF-8.") from None


def open_text(path: Path, newline: str | None = None, encoding: str | None = None) -> TextIO:
    """Open a text file, by default in its detected encoding and with universal newlines.

    If the file's `encoding` is LEGACY_ENCODING, the caller should warn with `describe_legacy_encoding`.
    """
    encoding = encoding or _detect_encoding(path.read_bytes())
    # Windows-1252 leaves five bytes undefined, and a file of mixed encodings may hold them.
    return path.open(encoding=encoding, errors="replace" if encoding == LEGACY_ENCODING else "strict", newline=newline)


def _detect_encoding(content: bytes) -> str:
    """Return the one of ENCODINGS that some text is in. Raise UnicodeError if it is in another, such as Shift-JIS."""
    # UTF-16 without a byte order mark may be valid UTF-8 too, but it has NULs.
    if b"\0" not in content:
        with suppress(UnicodeError):
            return "utf-8-sig" if content.decode().startswith("\ufeff") else "utf-8"
    import chardet

    detected = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS, compat_names=False)
    if detected["encoding"] == LEGACY_ENCODING:
        # Western text has non-ASCII bytes singly, and other scripts have whole words of them. chardet cannot tell the
        # two apart in a table that is mostly English.
        runs = [run[0] for run in islice(re.finditer(rb"[\x80-\xff]+", content), 10_000)]
        words = [run for run in runs if len(run) > 3 and len(set(run)) > 2 and "\ufffd" in run.decode(errors="replace")]
        if 4 * sum(map(len, words)) > sum(map(len, runs)):
            raise UnicodeError
    return detected["encoding"] or "utf-8"  # chardet takes a note with a few control characters for binary data


def read_text(path: Path, max_bytes: int = MAX_BYTES, encoding: str | None = None) -> tuple[str, str]:
    """Return a file's text and the name of its encoding, which is detected unless it is given."""
    with guard_read(path, max_bytes), open_text(path, encoding=encoding) as file:
        text = file.read()
    reject_binary(path, text)
    return text, file.encoding


def reject_binary(path: Path, start: str) -> None:
    """Raise InputError if `start`, the beginning of a file's text, has a NUL among its first characters."""
    if "\0" in start[:8]:
        raise InputError(f"{path}: not a text file. Save it as UTF-8 text.")


def describe_legacy_encoding(what: object) -> str:
    """Return the warning that `what`, such as "The table", was read as Windows-1252."""
    return f"{what}: not UTF-8 throughout, so read as Windows-1252. Check accents and symbols with `minimed prompts`."


def fix_surrogates(text: str) -> str:
    """Join UTF-16 surrogate pairs, and replace each lone surrogate with U+FFFD.

    JSON escapes can spell half of a pair, which no file or tokenizer accepts.
    """
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse_json(text: str | bytes, **options: Any) -> Any:
    """Parse JSON as json.loads does, but with a limit on nesting.

    Every problem is raised as a ValueError whose message quotes none of the text, since the text may hold notes.
    """
    try:
        value = json.loads(text, **options)
    except json.JSONDecodeError as error:
        location = f"line {error.lineno}" if "\n" in error.doc.rstrip() else f"character {error.pos + 1}"
        raise ValueError(f"not valid JSON ({error.msg.removesuffix(' at')} at {location})") from None
    except UnicodeError:
        raise ValueError("not valid JSON (not UTF-8)") from None
    except RecursionError:
        raise ValueError(f"nested deeper than the limit of {MAX_NESTING}") from None
    level = [value]  # all the values at one depth
    for _ in range(MAX_NESTING + 1):
        containers = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not (level := list(chain.from_iterable(containers))):
            return value
    raise ValueError(f"nested deeper than the limit of {MAX_NESTING}")


def read_json(path: Path, max_bytes: int = MAX_BYTES) -> Any:
    """Return the value in a JSON file, whose standard requires Unicode."""
    with guard_read(path, max_bytes):
        content = path.read_bytes()
    try:
        return parse_json(content)
    except ValueError as error:
        raise InputError(f"{path}: {error}. Copy it again.") from None


def read_xml(path: Path, max_bytes: int = MAX_BYTES) -> ElementTree.Element:
    """Return the root of an XML file, which declares its own encoding."""
    with guard_read(path, max_bytes):
        try:
            return ElementTree.parse(path).getroot()
        except ElementTree.ParseError as error:
            raise InputError(f"{path}: not valid XML at line {error.position[0]}. Copy it again.") from None


def is_yaml(path: Path | str) -> bool:
    return str(path).lower().endswith((".yaml", ".yml"))


def repair_json(text: str) -> Any:
    """Return the value of a text that has faults such as single quotes, comments or a trailing comma, or None."""
    if len(text) > MAX_REPAIRED_CHARACTERS:
        return None
    for opening, closing in ("{}", "[]", "()"):
        steps = (1 if bracket == opening else -1 for bracket in re.findall(rf"[\{opening}\{closing}]", text))
        if max(accumulate(steps, lambda depth, step: max(0, depth + step)), default=0) > MAX_REPAIRED_NESTING:
            return None
    import json_repair

    with suppress(ValueError, RecursionError):
        return json_repair.loads(text) or None
    return None
