"""Text files as people save them, and JSON within limits."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from minimed.errors import InputError

MB = 1 << 20
LEGACY_ENCODING = "cp1252"
# Left to choose from all that it knows, chardet takes a short clinical note for almost anything.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", LEGACY_ENCODING)
MAX_NESTING = 50


@contextmanager
def guard_read(path: Path, max_bytes: int) -> Iterator[None]:
    """Refuse what is not a file of a sane size, and name the file in any error of reading it."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}. Check the path.")
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes // MB} MB. Check the path, or split it.")
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    except UnicodeError:
        raise InputError(f"{path}: not text in a known encoding. Save it as UTF-8.") from None


def open_text(path: Path) -> TextIO:
    """With universal newlines. An `encoding` of LEGACY calls for `legacy_warning`."""
    import chardet

    content = path.read_bytes()
    detected = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS, compat_names=False)
    # chardet names none for a note that opens with "BMI" or "MZ", as images and programs do.
    encoding = detected["encoding"] or "utf-8"
    # Windows-1252 leaves five bytes undefined, and a file of mixed encodings may hold them.
    return path.open(encoding=encoding, errors="replace" if encoding == LEGACY_ENCODING else "strict")


def read_text(path: Path, max_bytes: int) -> tuple[str, str]:
    """The text, and its encoding."""
    with guard_read(path, max_bytes), open_text(path) as file:
        text = file.read()
    reject_binary(path, text)
    return text, file.encoding


def reject_binary(path: Path, start: str) -> None:
    if "\0" in start[:8]:
        raise InputError(f"{path}: not a text file. Save it as UTF-8 text.")


def describe_legacy_encoding(what: object) -> str:
    return f"{what}: not UTF-8 throughout, so read as Windows-1252. Check accents and symbols with `minimed prompts`."


def normalize_newlines(text: str) -> str:
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def fix_surrogates(text: str) -> str:
    """JSON escapes can spell half a surrogate pair, which no file or tokenizer accepts."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse_json(text: str | bytes, **options: Any) -> Any:
    """Like json.loads, but every fault is a ValueError whose message quotes nothing."""
    try:
        value = json.loads(text, **options)
    except json.JSONDecodeError as error:
        location = f"line {error.lineno}" if "\n" in error.doc.rstrip() else f"character {error.pos + 1}"
        raise ValueError(f"not valid JSON ({error.msg.removesuffix(' at')} at {location})") from None
    except UnicodeError:
        raise ValueError("not valid JSON (not UTF-8)") from None
    except RecursionError:
        raise ValueError(f"nested deeper than the limit of {MAX_NESTING}") from None
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = (
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        )
        if not (level := [child for container in containers for child in container]):
            return value
    raise ValueError(f"nested deeper than the limit of {MAX_NESTING}")


def is_yaml(path: Path | str) -> bool:
    return str(path).lower().endswith((".yaml", ".yml"))
