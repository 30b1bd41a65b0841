"""Write tables as HTML, for the report and for notebooks. The markup is in table.html."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from minimed.tables import Column, Heading, Table, is_spanning


@cache
def _load_macros() -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests |= {"heading": lambda row: isinstance(row, Heading), "spanning": is_spanning}
    return environment.get_template("table.html").make_module({"label": Column("", "label")})


def format_html(table: Table, colours: Mapping[str, int] | None = None, id: str = "") -> str:
    """Return a table of the report, with its title and notes. `colours` numbers the runs, by their labels."""
    markup: str = _load_macros().show(table, "page", colours or {}, id)
    return markup


def format_notebook(tables: Iterable[Table], sentences: Iterable[str] = (), warnings: Iterable[str] = ()) -> str:
    """Return what a notebook displays: the tables as the terminal has them, and a paragraph for each sentence."""
    below = [*sentences, *(f"Warning: {text}" for text in dict.fromkeys(warnings))]
    return str(_load_macros().notebook(tables, below))
