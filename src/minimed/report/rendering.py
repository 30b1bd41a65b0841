"""Render the Jinja templates and write report files. A page is one file that makes no network request."""

import base64
import hashlib
import html
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.filters import do_mark_safe

from minimed.errors import InputError
from minimed.formatting import format_estimate, make_printable
from minimed.render.html import format_html
from minimed.report.links import make_link
from minimed.report.overwriting import write_output
from minimed.report.plots import make_rankings_axis
from minimed.version import __version__

TEMPLATES = Path(__file__).parent / "templates"
PAGE_SUFFIXES = (".html", ".htm")
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def render_template(template: str, **values: Any) -> Iterable[str]:
    """Render a file in templates/, with the report's filters and helpers, and return its text in pieces."""
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {
        "estimate": lambda one: format_estimate(one.mean, one.ci) if one else "none",
        "printable": make_printable,
        "table": format_html,
        # It leaves a name such as O'Brien as it is, so that a search of the file finds it.
        "plain_text": lambda text: do_mark_safe(html.escape(text, quote=False)),
    }
    environment.globals |= {"axis_of": make_rankings_axis, "make_link": make_link}
    pieces = environment.get_template(template).generate(version=__version__, **values)
    return (CONTROL_CHARACTERS.sub("\ufffd", piece) for piece in pieces)  # they would act on a terminal that prints it


def write_page(out: Path, kind: str, template: str, scripts: Sequence[str | Path], **values: Any) -> None:
    """Render an HTML template to `out`, with the named scripts inlined.

    The template also gets the scripts' hash, so that its content security policy can forbid any other script.
    """
    if out.suffix.lower() not in PAGE_SUFFIXES:
        raise InputError(f"{out}: end the page's name in .html.")
    code = "\n".join((TEMPLATES / script).read_text("utf-8") for script in scripts)
    hashed = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    write_output(out, kind, render_template(template, script=code, script_hash=hashed, **values))
