"""Writes what comes from the options' declarations: the table in docs/python.md, and the keywords for editors.

`./dev docs` runs it.
"""

import re
from pathlib import Path

from minimed.option_parsers import find_plain_type
from minimed.options import COMMANDS_BY_FUNCTION, Options, describe_keyword, list_keywords

ROOT = Path(__file__).parent.parent
TABLE_HEAD = "| option | meaning | also for |\n|---|---|---|\n"
HINTS = {bool: "bool | None", int: "int | None", float: "float | None", str: "str | None", Path: "str | Path | None"}
KEYWORDS_HEAD = '''"""The public functions' keywords, for editors. `./dev docs` writes them from options.py."""

from pathlib import Path
from typing import Any, TypedDict


class Keywords(TypedDict, total=False):
    """The options of `evaluate`. The other functions take those that their `help()` lists."""

'''


def make_python_page():
    others, rows = [function for function in COMMANDS_BY_FUNCTION if function != "evaluate"], []
    for name in list_keywords("evaluate"):
        takers = [f"`{function}`" for function in others if name in list_keywords(function)]
        cells = [f"`{name}`", describe_keyword(name), "all" if len(takers) == len(others) else ", ".join(takers)]
        rows.append(f"| {' | '.join(cells)} |\n".replace("|  |", "| |"))
    page = (ROOT / "docs/python.md").read_text()
    return re.sub(re.escape(TABLE_HEAD) + r"(\|.*\n)+", lambda _: TABLE_HEAD + "".join(rows), page)


def make_keywords():
    types = {name: find_plain_type(Options.model_fields[name].annotation) for name in list_keywords("evaluate")}
    return KEYWORDS_HEAD + "".join(f"    {name}: {HINTS.get(plain, 'Any')}\n" for name, plain in types.items())


FILES = {"docs/python.md": make_python_page, "src/minimed/api/keywords.py": make_keywords}

if __name__ == "__main__":
    for path, make in FILES.items():
        (ROOT / path).write_text(make())
