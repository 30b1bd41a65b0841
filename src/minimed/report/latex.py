"""Format the ranking table as LaTeX, for a paper to `\\input`.

The output needs no package, so it works with any journal's document class.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

from minimed.report.breakdown import BreakdownRow
from minimed.report.ranking_table import FieldRow, RankingTable, TableSection
from minimed.report.rendering import make_printable

MAX_ROWS = 24  # in one float, which cannot break across pages
MAX_TALL_ROWS = 16  # the same, for rows that have two lines
MAX_WORD_LENGTH = 22  # the most characters that fit on a line in the column of model names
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


def format_latex(table: RankingTable) -> Iterator[str]:
    """Yield the LaTeX source in pieces. A long table becomes several `table` floats, each with the notes under it."""
    yield "% Written by minimed. \\input this file: it needs no package.\n"
    for number, sections in enumerate(_split_into_floats(table.sections)):
        subject = "ranked by" if all(one.leaderboard.is_ranked for one in sections) else "with"
        caption = f"Models {subject} their mean score{' (continued)' if number else ''}."
        notes = [*(f"{term}: {meaning}" for term, meaning in table.terms.items()), *table.notes]
        notes += [text for one in sections if not one.breakdown.is_informative for text in one.breakdown.omissions]
        yield from _format_float(caption, _format_tabular(sections, table.columns), " ".join(notes))
    for section in table.sections:
        breakdown = section.breakdown
        for start in range(0, len(breakdown.rows) if breakdown.is_informative else 0, MAX_TALL_ROWS):
            caption = f"{section.leaderboard.title} in detail{' (continued)' if start else ''}."
            tabular = _format_breakdown_tabular(breakdown.rows[start : start + MAX_TALL_ROWS], breakdown.columns)
            yield from _format_float(caption, tabular, breakdown.notes)
        rows = section.field_rows
        for start in range(0, len(rows), MAX_TALL_ROWS):
            caption = f"The fields of {section.leaderboard.title}{' (continued)' if start else ''}."
            tabular = _format_field_tabular(rows[start : start + MAX_TALL_ROWS], names_run=len(section.rows) > 1)
            yield from _format_float(caption, tabular, section.field_notes)


def _format_float(caption: str, tabular: Iterable[str], notes: str) -> Iterator[str]:
    """Yield one `table` environment, with its notes under it."""
    yield f"\\begin{{table}}[htbp]\n\\centering\n\\caption{{{_escape_text(caption)}}}\n"
    yield "\\footnotesize\n\\setlength{\\tabcolsep}{3pt}\n"
    yield from tabular
    yield f"\\par\\smallskip\\raggedright\\scriptsize\n{_escape_text(notes)}\n\\end{{table}}\n"


def _format_breakdown_tabular(rows: Sequence[BreakdownRow], columns: Mapping[str, str]) -> Iterator[str]:
    """Yield a `tabular` environment with a row for each run on each condition or subgroup."""
    yield f"\\begin{{tabular}}{{@{{}}p{{0.24\\linewidth}}r{'r' * len(columns)}@{{}}}}\n\\hline\n"
    yield " & ".join(["Part and model", "n", *map(_escape_text, columns.values())]) + " \\\\\n\\hline\n"
    for row in rows:
        name = f"\\raggedright \\textbf{{{_escape_text(row.title)}}}\\par {_escape_text(row.run)}"
        figures = [_break_cell(_format_number(row.format_figure(column)), " (") for column in columns]
        yield " & ".join([name, f"{row.n:,}", *figures]) + " \\\\\n"
    yield "\\hline\n\\end{tabular}\n"


def _format_field_tabular(rows: Sequence[FieldRow], names_run: bool) -> Iterator[str]:
    """Yield a `tabular` environment of fields. The four counts share two lines of one column, so that all fit."""
    yield "\\begin{tabular}{@{}p{0.23\\linewidth}rrrr@{}}\n\\hline\n"
    yield f"Field & {_stack_lines('Correct / Incorrect', 'Missing / Spurious')} & Precision & Recall & F1 \\\\\n"
    yield "\\hline\n"
    for row in rows:
        name = _escape_text(f"{row.field}: {row.run}" if names_run else row.field)
        correct, incorrect, missing, spurious, *ratios = row.cells.values()
        counts = _stack_lines(f"{correct} / {incorrect}", f"{missing} / {spurious}")
        cells = [f"\\raggedright {name}", counts, *(_break_cell(ratio, " (") for ratio in ratios)]
        yield " & ".join(cells) + " \\\\\n"
    yield "\\hline\n\\end{tabular}\n"


def _split_into_floats(sections: Sequence[TableSection]) -> list[list[TableSection]]:
    """Group the sections into floats of at most MAX_ROWS rows. A section is never split, even if it is longer."""
    floats: list[list[TableSection]] = [[]]
    for section in sections:
        if floats[-1] and sum(len(other.rows) + 1 for other in (*floats[-1], section)) > MAX_ROWS:
            floats.append([])
        floats[-1].append(section)
    return floats


def _format_tabular(sections: Sequence[TableSection], columns: Sequence[str]) -> Iterator[str]:
    """Yield one `tabular` environment: a header, then each section's title and rows."""
    yield f"\\begin{{tabular}}{{@{{}}rp{{0.23\\linewidth}}{'r' * len(columns)}@{{}}}}\n\\hline\n"
    yield " & ".join(["", "Model", *(_break_cell(_escape_text(column), " of ") for column in columns)]) + " \\\\\n"
    for section in sections:
        title = f"\\textbf{{{_escape_text(section.leaderboard.title)}}}: {_escape_text(section.metric_description)}"
        span = f"\\multicolumn{{{len(columns) + 2}}}{{@{{}}p{{0.9\\linewidth}}@{{}}}}"
        yield f"\\hline\n{span}{{\\raggedright {title}}} \\\\\n"
        for row in section.rows:
            figures = [_break_cell(_format_number(row.cells[column]), " (") for column in columns]
            yield (
                " & ".join([str(row.rank), f"\\raggedright {_escape_text(row.leaderboard_row.run)}", *figures])
                + " \\\\\n"
            )
    yield "\\hline\n\\end{tabular}\n"


def _break_cell(cell: str, before: str) -> str:
    """Break a cell into two lines before the first occurrence of `before`, if there is one.

    This lets all the columns fit the narrowest of LaTeX's standard document classes.
    """
    first, separator, rest = cell.partition(before)
    return _stack_lines(first, separator.lstrip() + rest) if separator else cell


def _stack_lines(first: str, second: str) -> str:
    return f"\\begin{{tabular}}[t]{{@{{}}r@{{}}}}{first}\\\\{second}\\end{{tabular}}"


def _format_number(cell: str) -> str:
    """Escape a numeric cell, and turn its hyphens into minus signs."""
    return _escape_text(cell).replace("-", "$-$")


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
