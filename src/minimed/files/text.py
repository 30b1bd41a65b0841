"""Text files as people save them: a BOM, else UTF-8, else Windows-1252 with a warning."""

import codecs
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from minimed.errors import InputError

MB = 1 << 20
LEGACY = "cp1252"
# UTF-32 first, since its little-endian mark begins with UTF-16's.
BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
MAX_NESTING = 50


@contextmanager
def reading(path: Path, max_bytes: int) -> Iterator[None]:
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


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        chunk = file.read(MB)
        for bom, encoding in BOMS:
            if chunk.startswith(bom):
                return encoding
        if b"\0" in chunk[:8]:
            # Database tools write UTF-16 with no mark. A header is ASCII, so every other byte is zero.
            for encoding in ("utf-16-le", "utf-16-be"):
                if (start := chunk[:8].decode(encoding, "replace")).isascii() and "\0" not in start:
                    return encoding
            raise InputError(f"{path}: not a text file. Save it as UTF-8 text.")
        decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        size = valid = wide = 0
        while chunk:
            text = decoder.decode(chunk)
            size, valid = size + len(chunk), valid + len(text.encode())
            wide += len(text) - len(text.encode("ascii", "ignore"))
            chunk = file.read(MB)
    if valid == size:
        return "utf-8"
    if wide >= size - valid:
        raise InputError(f"{path}: mixes UTF-8 with another encoding, so some text would be garbled. Save it as UTF-8.")
    return LEGACY


def read_text(path: Path, max_bytes: int) -> tuple[str, str]:
    """The text with universal newlines, and its encoding."""
    with reading(path, max_bytes):
        encoding = encoding_of(path)
        return path.read_text(encoding), encoding


def legacy_warning(what: object) -> str:
    return f"{what}: not UTF-8, so read as Windows-1252. Check accents and symbols with `minimed prompts`."


def unix_newlines(text: str) -> str:
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def well_formed(text: str) -> str:
    """JSON escapes can spell half a surrogate pair, which no file or tokenizer accepts."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse_json(text: str | bytes, **options: Any) -> Any:
    """Like json.loads, but every fault is a ValueError whose message quotes nothing."""
    try:
        value = json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON ({error.msg.removesuffix(' at')} at character {error.pos + 1})") from None
    except UnicodeError:
        raise ValueError("not valid JSON (not UTF-8)") from None
    except RecursionError:
        raise ValueError(f"nested deeper than the limit of {MAX_NESTING}") from None
    level = [value]
    for _ in range(MAX_NESTING + 1):
        groups = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        if not (level := [child for group in groups for child in group]):
            return value
    raise ValueError(f"nested deeper than the limit of {MAX_NESTING}")
