"""The ranked table as floats to \\input. They need no package, so that they fit any journal's class."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from minimed.report.ranking_table import RankingTable, TableSection
from minimed.report.rendering import make_printable

MOST_ROWS = 24  # in one float, which cannot break across pages
LONGEST_WORD = 22  # that the column of names holds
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
    for number, blocks in enumerate(_floats(table.blocks)):
        yield "\\begin{table}[htbp]\n\\centering\n"
        yield f"\\caption{{Models ranked by their mean score{' (continued)' if number else ''}.}}\n"
        yield "\\footnotesize\n\\setlength{\\tabcolsep}{3pt}\n"
        yield from _tabular(blocks, table.columns)
        notes = [*(f"{term}: {meaning}" for term, meaning in table.terms.items()), *table.notes]
        yield f"\\par\\smallskip\\raggedright\\scriptsize\n{_text(' '.join(notes))}\n\\end{{table}}\n"


def _floats(blocks: Sequence[TableSection]) -> list[list[TableSection]]:
    floats: list[list[TableSection]] = [[]]
    for block in blocks:
        if floats[-1] and sum(len(one.lines) + 1 for one in (*floats[-1], block)) > MOST_ROWS:
            floats.append([])
        floats[-1].append(block)
    return floats


def _tabular(blocks: Sequence[TableSection], columns: Sequence[str]) -> Iterator[str]:
    yield f"\\begin{{tabular}}{{@{{}}rp{{0.23\\linewidth}}{'r' * len(columns)}@{{}}}}\n\\hline\n"
    yield " & ".join(["", "Model", *(_stacked(_text(column), " of ") for column in columns)]) + " \\\\\n"
    for block in blocks:
        title = f"\\textbf{{{_text(block.board.title)}}}: {_text(block.basis)}"
        span = f"\\multicolumn{{{len(columns) + 2}}}{{@{{}}p{{0.9\\linewidth}}@{{}}}}"
        yield f"\\hline\n{span}{{\\raggedright {title}}} \\\\\n"
        for line in block.lines:
            figures = [_stacked(_figure(line.cells[column]), " (") for column in columns]
            yield " & ".join([str(line.rank), f"\\raggedright {_text(line.standing.run)}", *figures]) + " \\\\\n"
    yield "\\hline\n\\end{tabular}\n"


def _stacked(cell: str, before: str) -> str:
    """On two lines, so that all the columns fit the narrowest of the standard classes."""
    first, found, rest = cell.partition(before)
    if not found:
        return cell
    return f"\\begin{{tabular}}[t]{{@{{}}r@{{}}}}{first}\\\\{found.lstrip()}{rest}\\end{{tabular}}"


def _figure(cell: str) -> str:
    return _text(cell).replace("-", "$-$")


def _text(text: str) -> str:
    words = unicodedata.normalize("NFC", make_printable(text)).split(" ")
    escaped = " ".join(
        "".join(map(_escaped, word)) if len(word) <= LONGEST_WORD else _breakable(word) for word in words
    )
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # TeX would join two of these into one dash or quote


def _breakable(word: str) -> str:
    parts = re.findall(rf"[^/_:=-]{{1,{LONGEST_WORD // 2}}}[/_:=-]*|[/_:=-]+", word)
    return r"\allowbreak{}".join("".join(map(_escaped, part)) for part in parts)


def _escaped(character: str) -> str:
    if LATIN.fullmatch(character) or LATIN.fullmatch(unicodedata.normalize("NFD", character)):
        return SYMBOLS.get(character, character)
    # XeTeX and LuaTeX take any character, where pdfTeX would stop.
    return f"\\ifdefined\\Umathchar {character}\\else [U+{ord(character):04X}]\\fi{{}}"
