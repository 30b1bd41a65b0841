"""Render the Jinja templates and write report files. A page is one file that makes no network request."""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from minimed.errors import InputError
from minimed.formatting import (
    format_count,
    format_dollars,
    format_estimate,
    format_p_value,
    format_seconds,
    format_signed,
)
from minimed.report.overwriting import write_output
from minimed.report.plain_words import format_percent
from minimed.report.plots import make_rankings_axis, sort_like_leaderboard
from minimed.version import __version__

TEMPLATES = Path(__file__).parent / "templates"
PAGE_SUFFIXES = (".html", ".htm")
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def render_template(template: str, **values: Any) -> Iterable[str]:
    """Render a file in templates/, with the report's filters and helpers, and return its text in pieces."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=_replace_controls,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "dollars": format_dollars,
        "estimate": lambda one, digits=3: format_estimate(one.mean, one.ci, digits) if one else "none",
        "p_value": format_p_value,
        "percent": _format_share,
        "seconds": format_seconds,
        "signed": format_signed,
        "tokens": format_count,
        "printable": make_printable,
    }
    environment.globals |= {"axis_of": make_rankings_axis, "in_order_of": sort_like_leaderboard}
    return environment.get_template(template).generate(version=__version__, **values)


def _format_share(share: float | None) -> str:
    return "\N{EN DASH}" if share is None else format_percent(share)


def _replace_controls(value: Any) -> Any:
    """Replace the control characters in a template's text, which would act on a terminal that prints the file."""
    return type(value)(CONTROL_CHARACTERS.sub("\ufffd", value)) if isinstance(value, str) else value


def make_printable(text: str) -> str:
    """Replace each unprintable character with a space. This removes line breaks, and what XML and TeX reject."""
    return "".join(character if character.isprintable() else " " for character in text)


def write_page(out: Path, kind: str, template: str, scripts: Sequence[str], **values: Any) -> None:
    """Render an HTML template to `out`, with the named scripts inlined.

    The template also gets the scripts' hash, so that its content security policy can forbid any other script.
    """
    if out.suffix.lower() not in PAGE_SUFFIXES:
        raise InputError(f"{out}: end the page's name in .html.")
    code = "\n".join((TEMPLATES / script).read_text("utf-8") for script in scripts)
    hashed = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    write_output(out, kind, render_template(template, script=code, script_hash=hashed, **values))
