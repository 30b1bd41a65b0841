"""A template, its script and its values, as one file that makes no request."""

import base64
import hashlib
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from minimed.errors import InputError
from minimed.figures import dollars, seconds, signed, tokens
from minimed.files.storage import remove_drafts, write_whole
from minimed.version import __version__

HERE = Path(__file__).parent


def write_page(out: Path, template: str, script: str, **values: Any) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: end the page's name in .html.")
    code = (HERE / script).read_text("utf-8")
    environment = Environment(
        loader=FileSystemLoader(HERE), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"dollars": dollars, "seconds": seconds, "signed": signed, "tokens": tokens}
    page = environment.get_template(template).generate(
        version=__version__,
        script=code,
        script_hash=base64.b64encode(hashlib.sha256(code.encode()).digest()).decode(),
        **values,
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    remove_drafts(out.parent, out.name)
    write_whole(out, page)
