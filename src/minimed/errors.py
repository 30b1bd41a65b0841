"""The errors that users see, and the rules for what they may quote."""

import difflib
import importlib.util
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from minimed.formatting import pluralize

SPREADSHEET_ERROR = re.compile(
    r"#(N/A|NV|N/D|N/B|NAME\?|(REF|VALUE|DIV/0|NULL|NUM|SPILL|CALC|ERROR|BEZUG|WERT|VALEUR)!)|Err:5\d\d|#{5,300}"
)
# All that an error may quote from a table, since a shifted column holds notes and names.
QUOTABLE = re.compile(
    r"[^\W\d_]|[\d.,+?-]{1,3}|yes|no|true|false|maybe|unknown|uncertain|unsure|unclear|possible|probable|pending"
    r"|n/?a|nan|none|null|tbd",
    re.IGNORECASE,
)


class MinimedError(Exception):
    """Anything that minimed raises on purpose. The message says what to do."""


class InputError(MinimedError):
    """The command or its input must change."""


class IncompleteRun(MinimedError):
    """Replies are missing. The same call resumes the run."""


class Retry(Exception):
    """Raised by your own model or client to be asked again, no sooner than `after` seconds from now."""

    def __init__(self, after: float = 0.0) -> None:
        super().__init__(after)
        self.after = float(after)


def quote_cell(cell: str) -> str:
    text = cell.strip()
    if not text:
        return "blank"
    if QUOTABLE.fullmatch(text) or SPREADSHEET_ERROR.fullmatch(text):
        return f'"{text}"'
    return pluralize(len(cell), "character")


def describe_unknown(kind: str, name: str, known: Iterable[str]) -> str:
    options = list(known)
    close = difflib.get_close_matches(name.lower(), options, n=1)
    close = close or [option for option in options if option.startswith(name.lower())]
    hint = f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {', '.join(options)}."
    return f'Unknown {kind} "{name[:80]}". {hint}'


EXTRAS = {"local": ("torch", "transformers", "bert_score"), "datasets": ("datasets",)}


def has_extra(extra: str) -> bool:
    return all(importlib.util.find_spec(module) for module in EXTRAS[extra])


def describe_missing_extra(extra: str) -> str:
    # A path, not a name: minimed is not on a package index, where the name could be anyone's.
    return f'needs the {extra} extra: run pip install ".[{extra}]" in your clone of minimed.'


def require_extra(extra: str, feature: str) -> None:
    if not has_extra(extra):
        raise InputError(f"{feature} {describe_missing_extra(extra)}")


@contextmanager
def convert_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or 'A file'}: {error.strerror or type(error).__name__}.") from None
