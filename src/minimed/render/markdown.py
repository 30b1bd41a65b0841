"""Write tables as Markdown."""

import re
from collections.abc import Iterable, Iterator

from minimed.formatting import make_printable
from minimed.tables import Heading, Table

# What Markdown would interpret. An underscore inside a word is plain text. The last three patterns would make links.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")


def format_markdown(tables: Iterable[Table]) -> Iterator[str]:
    """Yield the lines of each table, with its title above it and its terms and notes below."""
    for table in (table.select("paper") for table in tables):
        if table.rows:
            yield f"**{_escape(table.title)}**\n\n"
            yield _join_cells(_escape(column.title) for column in table.columns)
            yield _join_cells("---" if one.names_row or one.kind == "text" else "--:" for one in table.columns)
            for row in table.rows:
                cells = [_escape(str(text)) for text in table.format_row(row)]
                yield _join_cells([f"**{cells[0]}**", *cells[1:]] if isinstance(row, Heading) else cells)
            yield "\n"
        terms = " ".join(f"{term}: {meaning}" for term, meaning in table.terms.items())
        yield from (f"{_escape(text)}\n\n" for text in (terms, *table.notes, *table.omissions) if text)


def _join_cells(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _escape(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", make_printable(text))
