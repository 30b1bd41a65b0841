"""The ranked table as floats to \\input. They need no package, so that they fit any journal's class."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from minimed.report.ranking_table import RankingTable, TableSection
from minimed.report.rendering import make_printable

MAX_ROWS = 24  # in one float, which cannot break across pages
MAX_WORD_LENGTH = 22  # that the column of names holds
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
# With the accents that every TeX font has: grave, acute, circumflex, tilde, diaeresis and cedilla.
LATIN = re.compile("[ -~ßøØæÆåÅ]|[A-Za-z][\u0300-\u0303\u0308\u0327]")


def format_latex(table: RankingTable) -> Iterator[str]:
    yield "% Written by minimed. \\input this file: it needs no package.\n"
    for number, sections in enumerate(_split_into_floats(table.blocks)):
        yield "\\begin{table}[htbp]\n\\centering\n"
        yield f"\\caption{{Models ranked by their mean score{' (continued)' if number else ''}.}}\n"
        yield "\\footnotesize\n\\setlength{\\tabcolsep}{3pt}\n"
        yield from _format_tabular(sections, table.columns)
        notes = [*(f"{term}: {meaning}" for term, meaning in table.terms.items()), *table.notes]
        yield f"\\par\\smallskip\\raggedright\\scriptsize\n{_escape_text(' '.join(notes))}\n\\end{{table}}\n"


def _split_into_floats(sections: Sequence[TableSection]) -> list[list[TableSection]]:
    floats: list[list[TableSection]] = [[]]
    for section in sections:
        if floats[-1] and sum(len(other.lines) + 1 for other in (*floats[-1], section)) > MAX_ROWS:
            floats.append([])
        floats[-1].append(section)
    return floats


def _format_tabular(sections: Sequence[TableSection], columns: Sequence[str]) -> Iterator[str]:
    yield f"\\begin{{tabular}}{{@{{}}rp{{0.23\\linewidth}}{'r' * len(columns)}@{{}}}}\n\\hline\n"
    yield " & ".join(["", "Model", *(_break_cell(_escape_text(column), " of ") for column in columns)]) + " \\\\\n"
    for section in sections:
        title = f"\\textbf{{{_escape_text(section.board.title)}}}: {_escape_text(section.basis)}"
        span = f"\\multicolumn{{{len(columns) + 2}}}{{@{{}}p{{0.9\\linewidth}}@{{}}}}"
        yield f"\\hline\n{span}{{\\raggedright {title}}} \\\\\n"
        for row in section.lines:
            figures = [_break_cell(_format_number(row.cells[column]), " (") for column in columns]
            yield " & ".join([str(row.rank), f"\\raggedright {_escape_text(row.standing.run)}", *figures]) + " \\\\\n"
    yield "\\hline\n\\end{tabular}\n"


def _break_cell(cell: str, before: str) -> str:
    """On two lines, so that all the columns fit the narrowest of the standard classes."""
    first, separator, rest = cell.partition(before)
    if not separator:
        return cell
    return f"\\begin{{tabular}}[t]{{@{{}}r@{{}}}}{first}\\\\{separator.lstrip()}{rest}\\end{{tabular}}"


def _format_number(cell: str) -> str:
    return _escape_text(cell).replace("-", "$-$")


def _escape_text(text: str) -> str:
    words = unicodedata.normalize("NFC", make_printable(text)).split(" ")
    escaped = " ".join(
        "".join(map(_escape_character, word)) if len(word) <= MAX_WORD_LENGTH else _escape_long_word(word)
        for word in words
    )
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # TeX would join two of these into one dash or quote


def _escape_long_word(word: str) -> str:
    parts = re.findall(rf"[^/_:=-]{{1,{MAX_WORD_LENGTH // 2}}}[/_:=-]*|[/_:=-]+", word)
    return r"\allowbreak{}".join("".join(map(_escape_character, part)) for part in parts)


def _escape_character(character: str) -> str:
    if LATIN.fullmatch(character) or LATIN.fullmatch(unicodedata.normalize("NFD", character)):
        return SYMBOLS.get(character, character)
    # XeTeX and LuaTeX take any character, where pdfTeX would stop.
    return f"\\ifdefined\\Umathchar {character}\\else [U+{ord(character):04X}]\\fi{{}}"
