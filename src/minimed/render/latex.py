"""Write tables as LaTeX, for a paper to `\\input`. It needs no package, so it works with any document class."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from minimed.formatting import make_printable
from minimed.tables import Cell, Table, is_spanning

MAX_ROWS = 16  # in one float, which cannot break across pages. A row may have two lines.
MAX_COLUMNS = 6  # beside the names. With more, they get short titles and a smaller font.
MAX_TITLE_LENGTH = 12  # on one line
MAX_WORD_LENGTH = 22  # the most characters that fit on a line in the column of model names
# Only the characters that LATIN matches are looked up here.
SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# The characters that every TeX font has. The accents are grave, acute, circumflex, tilde, diaeresis and cedilla.
LATIN = re.compile("[ -~ßøØæÆåÅ]|[A-Za-z][\u0300-\u0303\u0308\u0327]")


def format_latex(tables: Iterable[Table]) -> Iterator[str]:
    """Yield the LaTeX source in pieces. A long table becomes several `table` floats, each with the notes under it."""
    yield "% Written by minimed. \\input this file: it needs no package.\n"
    for table in (table.select("paper") for table in tables):
        is_wide = len(table.columns) - table.name_count > MAX_COLUMNS
        headings = {column.title: column.short for column in table.columns if is_wide and column.short}
        terms = [f"{headings.get(term, term)}: {meaning}" for term, meaning in table.terms.items()]
        notes = _escape_text(" ".join([*terms, *table.notes, *table.omissions]))
        if notes and not table.rows:
            yield f"{{\\raggedright\\scriptsize {notes}\\par}}\n"
        for number, rows in enumerate(_split_rows(table.rows)):
            caption = _escape_text(f"{table.title}{' (continued)' if number else ''}.")
            yield f"\\begin{{table}}[htbp]\n\\centering\n\\caption{{{caption}}}\n"
            yield from _format_tabular(table, rows, is_wide)
            yield f"\\par\\smallskip\\raggedright\\scriptsize\n{notes}\n\\end{{table}}\n"


def _split_rows(rows: Sequence[Sequence[Cell]]) -> Iterator[list[Sequence[Cell]]]:
    """Yield the rows of each float. One that starts under a heading repeats it."""
    part: list[Sequence[Cell]] = []
    for row in rows:
        if len(part) + is_spanning(row) >= MAX_ROWS:
            yield part
            part = [] if is_spanning(row) else list(filter(is_spanning, part))[-1:]
        part.append(row)
    if part:
        yield part


def _format_tabular(table: Table, rows: Iterable[Sequence[Cell]], is_wide: bool) -> Iterator[str]:
    """Yield a `tabular` environment. A row's names share one column, and an interval stands under its value."""
    columns = table.columns[table.name_count :]
    yield "\\scriptsize\n" if is_wide else "\\footnotesize\n"
    yield f"\\setlength{{\\tabcolsep}}{{{1.5 if is_wide else 3}pt}}\n"
    yield f"\\begin{{tabular}}{{@{{}}p{{{0.19 if is_wide else 0.25}\\linewidth}}{'r' * len(columns)}@{{}}}}\n\\hline\n"
    titles = [textwrap.wrap((is_wide and column.short) or column.title, MAX_TITLE_LENGTH) for column in columns]
    yield " & ".join(_stack_lines(list(map(_escape_text, lines))) for lines in ([table.name_title], *titles))
    yield " \\\\\n\\hline\n"
    for row in rows:
        texts = table.format_row(row)
        if is_spanning(row):
            span = f"\\multicolumn{{{len(columns) + 1}}}{{@{{}}p{{0.9\\linewidth}}@{{}}}}"
            yield f"{span}{{\\raggedright\\textbf{{{_escape_text(texts[0].value)}}}}} \\\\\n"
            continue
        cells = [f"\\raggedright {_escape_text(table.name_row(row))}"]
        for column, (value, interval) in zip(columns, texts[table.name_count :], strict=True):
            lines = [_escape_text(line) for line in (value, interval and f"({interval})") if line]
            cells.append(_stack_lines(lines if column.kind == "text" else [one.replace("-", "$-$") for one in lines]))
        yield " & ".join(cells) + " \\tabularnewline\n"
    yield "\\hline\n\\end{tabular}\n"


def _stack_lines(lines: Sequence[str]) -> str:
    joined = "\\\\{}".join(lines)
    return f"\\begin{{tabular}}[t]{{@{{}}r@{{}}}}{joined}\\end{{tabular}}" if len(lines) > 1 else joined


def _escape_text(text: str) -> str:
    """Return text as LaTeX source that prints it literally. Long words may break across lines."""
    words = unicodedata.normalize("NFC", make_printable(text)).split(" ")
    escaped = " ".join(
        "".join(map(_escape_character, word)) if len(word) <= MAX_WORD_LENGTH else _escape_long_word(word)
        for word in words
    )
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # TeX would join two of these into one dash or quote


def _escape_long_word(word: str) -> str:
    """Escape a word, and allow line breaks after its separators and within its long unbroken parts."""
    parts = re.findall(rf"[^/_:=-]{{1,{MAX_WORD_LENGTH // 2}}}[/_:=-]*|[/_:=-]+", word)
    return r"\allowbreak{}".join("".join(map(_escape_character, part)) for part in parts)


def _escape_character(character: str) -> str:
    """Return the LaTeX for one character. Under pdfTeX, one that its fonts may lack is printed as a code point."""
    if LATIN.fullmatch(character) or LATIN.fullmatch(unicodedata.normalize("NFD", character)):
        return SYMBOLS.get(character, character)
    # XeTeX and LuaTeX define \Umathchar and accept any character. pdfTeX would stop with an error.
    return f"\\ifdefined\\Umathchar {character}\\else [U+{ord(character):04X}]\\fi{{}}"
