"""Figures in words, alike in the terminal, a notebook and the report."""

from collections.abc import Iterable, Sequence
from html import escape

UNKNOWN = "unknown"
MAX_LISTED = 5


def join_truncated(items: Sequence[str], max_items: int = MAX_LISTED) -> str:
    more = f" and {len(items) - max_items:,} more" if len(items) > max_items else ""
    return ", ".join(items[:max_items]) + more


def join_words(items: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def pluralize(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("ly") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def format_interval(ci: tuple[float, float] | None, sign: str = "") -> str:
    return f"{ci[0]:{sign}.3f} to {ci[1]:{sign}.3f}" if ci else ""


def format_mean(mean: float | None, digits: int = 3) -> str:
    """Format a mean, or return "none" if no instance has the score."""
    return "none" if mean is None else f"{mean:.{digits}f}"


def format_estimate(mean: float, ci: tuple[float, float] | None) -> str:
    return f"{mean:.3f} ({format_interval(ci)})" if ci else f"{mean:.3f}"


def format_signed(value: float | None) -> str:
    return "" if value is None else f"{value:+.3f}"


def format_dollars(cost: float | None) -> str:
    """A small cost never rounds to 0."""
    if cost is None:
        return UNKNOWN
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.1 else f"${cost:,.2f}"


def format_seconds(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.2f}"


def format_count(count: int | None) -> str:
    return UNKNOWN if count is None else f"{count:,}"


def format_p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def format_html_table(headers: Sequence[str], rows: Iterable[Sequence[object]], sentences: Iterable[str]) -> str:
    """For a notebook. MathJax is told to keep out, as two dollar signs would start a formula."""
    lines = ["".join(f"<th>{escape(header)}</th>" for header in headers)]
    lines += ["".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in rows]
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    below = "".join(f"<p>{escape(sentence)}</p>" for sentence in sentences)
    return f'<div class="tex2jax_ignore mathjax_ignore"><table>{table}</table>{below}</div>'
