"""The errors that users see, and helpers that write their messages without quoting private text."""

import difflib
import errno
import importlib.util
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from minimed.formatting import pluralize

# What a spreadsheet shows for a failed formula, in several languages.
SPREADSHEET_ERROR = re.compile(
    r"#(N/A|NV|N/D|N/B|NAME\?|(REF|VALUE|DIV/0|NULL|NUM|SPILL|CALC|ERROR|BEZUG|WERT|VALEUR)!)|Err:5\d\d|#{5,300}"
)
# The cells that an error may quote: a letter, a short number or a listed word. Any other could be a note or a name.
QUOTABLE = re.compile(
    r"[^\W\d_]|[\d.,+?-]{1,3}|yes|no|true|false|maybe|unknown|uncertain|unsure|unclear|possible|probable|pending"
    r"|n/?a|nan|none|null|tbd",
    re.IGNORECASE,
)


class MinimedError(Exception):
    """The base class of the errors that minimed raises on purpose. The message says what to do."""


class InputError(MinimedError):
    """The call or its input must change, so repeating it unchanged will not help.

    Examples are an unknown option, a damaged table, a bad API key, and private notes bound for a host that is not
    allowed. The command line exits with code 2.
    """


class MissingData(InputError):
    """Something that a benchmark needs is not on this machine. A run of all of MedHELM skips that benchmark.

    Attributes:
        reason: The cause in a few words, without any path, so that it can go into a report.
    """

    def __init__(self, message: str, reason: str = "no data (pass --data)") -> None:
        super().__init__(message)
        self.reason = reason


class IncompleteRun(MinimedError):
    """Some responses are missing, as after an outage, so the run has no scores.

    The responses so far are kept in the run's folder, and the same call resumes the run. If the model or a judge is a
    Python object, pass that folder as `out` to resume. The command line exits with code 3.
    """


class Retry(Exception):
    """Raise this from a custom model or client to have the same request tried again, as in `raise Retry(after=5)`.

    Attributes:
        after: The seconds to wait, at least, before the next attempt.
    """

    def __init__(self, after: float = 0.0) -> None:
        super().__init__(after)
        self.after = float(after)


def quote_cell(cell: str) -> str:
    """Describe a table's cell for an error message. Quote it if it cannot be private, and otherwise give its length."""
    text = cell.strip()
    if not text:
        return "blank"
    if QUOTABLE.fullmatch(text) or SPREADSHEET_ERROR.fullmatch(text):
        return f'"{text}"'
    return pluralize(len(cell), "character")


def describe_unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Return a message that `name` is an unknown `kind` of thing. It suggests a close match, or lists all `known`."""
    options = list(known)
    close = difflib.get_close_matches(name.lower(), options, n=1)
    close = close or [option for option in options if option.startswith(name.lower())]
    hint = f"Did you mean {' or '.join(close)}?" if close else f"Choose from: {', '.join(options)}."
    return f'Unknown {kind} "{name[:80]}". {hint}'


# Each optional extra's modules, with the requirement that pyproject.toml lists for each.
EXTRAS = {
    "local": {"torch": "torch>=2.6", "transformers": "transformers>=5.27,<6", "bert_score": "bert-score==0.3.13"},
    "datasets": {"datasets": "datasets>=4"},
    "medhelm": {"pyarrow": "pyarrow>=15", "tiktoken": "tiktoken>=0.7"},
}


def describe_missing_extra(extra: str) -> str:
    """Return the end of a sentence that says how to install an extra. The caller puts the feature's name before it."""
    # The command does not name minimed, which is not on a package index, so anyone could register its name there.
    return f"needs the {extra} extra. Run: pip install " + " ".join(f'"{one}"' for one in EXTRAS[extra].values())


def require_extra(extra: str, feature: str, module: str = "") -> None:
    """Raise MissingData if the extra that `feature` needs is not installed. With `module`, that one is enough."""
    if not all(map(importlib.util.find_spec, [module] if module else EXTRAS[extra])):
        raise MissingData(f"{feature} {describe_missing_extra(extra)}", f"the {extra} extra is not installed")


def explain_resource_error(error: BaseException) -> str:
    """Return what ran out and what to do about it, if the error shows that a resource of this machine did, or ""."""
    code, fewer = getattr(error, "errno", None), "Lower --concurrency or run fewer models at once"
    if code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "There is no room on the disk. Make room"
    if code in (errno.EMFILE, errno.ENFILE):
        return f"Too many files and connections are open. {fewer}, or raise `ulimit -n`"
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return f"No more threads can be started. {fewer}, or raise `ulimit -v` and `ulimit -u`"
    if isinstance(error, MemoryError) or code == errno.ENOMEM:
        return f"The memory ran out. {fewer}, or raise `ulimit -v`"
    return ""


@contextmanager
def convert_os_errors() -> Iterator[None]:
    """Turn any OSError in the block into an InputError that names the file and the cause."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or 'A file'}: {error.strerror or type(error).__name__}.") from None
