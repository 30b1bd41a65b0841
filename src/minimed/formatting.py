"""Format numbers and lists as text, so that they look the same in the terminal, a notebook and the report."""

import re
from collections.abc import Sequence

UNKNOWN = "unknown"
UNREADABLE = "unreadable"  # the key that marks an extracted value which is not of its field's type
MAX_LISTED = 5
# With escape sequences or text-direction marks, a file name or a server's message could take over the terminal.
CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: object) -> str:
    """Return the text with each control character, except newline, written as a visible escape sequence."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def make_printable(text: str) -> str:
    """Replace each unprintable character with a space. This removes line breaks, and what XML and TeX reject."""
    return "".join(character if character.isprintable() else " " for character in text)


def humanize(name: str) -> str:
    """Return a name with spaces in place of its underscores."""
    return name.replace("_", " ")


def shorten_middle(text: str, length: int) -> str:
    """Return the text, with "[…]" in place of its middle if it has more than `length` characters."""
    return text if len(text) <= length else f"{text[: length // 2].rstrip()} […] {text[-length // 2 :].lstrip()}"


def join_truncated(items: Sequence[str], max_items: int = MAX_LISTED) -> str:
    """Join the first few items with commas, and count the rest, as in "a, b and 3 more"."""
    more = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(items[:max_items]) + more


def join_words(items: Sequence[str], conjunction: str = "and") -> str:
    """Join items as in a sentence: "a, b and c"."""
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def pluralize(number: float, noun: str) -> str:
    """Return a number with its noun, as in "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def strip_folders(name: str) -> str:
    """Return the last part of a name that may be a path, since its folders may be private."""
    return re.split(r"[/\\]", name)[-1]


def format_interval(ci: tuple[float, float] | None, sign: str = "") -> str:
    """Format an interval as "0.100 to 0.200", or return "" for None. With `sign="+"`, both ends show their sign."""
    return f"{ci[0]:{sign}.3f} to {ci[1]:{sign}.3f}" if ci else ""


def format_mean(mean: float | None, digits: int = 3) -> str:
    """Format a mean, or return "none" if no instance has the score."""
    return "none" if mean is None else f"{mean:.{digits}f}"


def format_estimate(mean: float, ci: tuple[float, float] | None) -> str:
    """Format a mean, followed by its interval in brackets if it has one."""
    return f"{mean:.3f} ({format_interval(ci)})" if ci else f"{mean:.3f}"


def format_percent(share: float) -> str:
    """Format a share as a whole percentage, with decimals only where it would wrongly read as 0% or 100%."""
    for digits in range(3):
        if round(abs(share), digits + 2) not in (0, 1) or round(abs(share), 9) in (0, 1):
            break
    return f"{share:.{digits}%}"


def format_dollars(cost: float | None) -> str:
    """Format a cost, or return "unknown" for None. A small cost gets more digits, and never rounds to 0."""
    if cost is None:
        return UNKNOWN
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def format_field_value(value: object, separator: str = ";", absent: str = "") -> str:
    """Format the expected or extracted value of a field. `absent` is the text for None."""
    if isinstance(value, dict):
        return f"{UNREADABLE}: {value[UNREADABLE]}"
    if isinstance(value, list):
        return f"{separator.rstrip(' ')} ".join(value)
    return absent if value is None else str(value)


def format_seconds(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.2f}"


def format_count(count: int | None) -> str:
    return UNKNOWN if count is None else f"{count:,}"


def format_p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def format_p_clause(p: float) -> str:
    """Format a p-value for a sentence, as in "p = 0.020" or "p < 0.001"."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def format_duration(seconds: float) -> str:
    """Return a rough length of time, such as "40 s", "12 min" or "2.5 h"."""
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
