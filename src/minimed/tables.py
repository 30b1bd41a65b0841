"""The one type of table that tasks and analyses return, and that `render` writes in each format.

A cell holds a value. Its column says what kind of value that is, which decides its words and rounding at display.
"""

from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

from minimed.formatting import format_count, format_dollars, format_p_value, format_percent, format_seconds, join_words

# Where a table is shown. A notebook shows the terminal's tables, and "paper" is Markdown and LaTeX.
Medium = Literal["terminal", "page", "paper", "csv", "svg"]
NameKind = Literal["rank", "label", "model"]  # these columns come first, and name the row
NumberKind = Literal["number", "count", "score", "difference", "share", "dollars", "seconds", "p_value"]
Kind = NameKind | NumberKind | Literal["text", "bars"]
INTERVAL_MEANING = "How far the figure could move with another sample of such notes."


@dataclass(frozen=True, kw_only=True)
class Notation:
    """How a score and a difference between scores are written."""

    digits: int = 3

    def format_score(self, value: float) -> str:
        return f"{value:z.{self.digits}f}"

    def format_signed(self, value: float) -> str:
        return f"{value:+z.{self.digits}f}"

    def format_difference(self, value: float) -> str:
        """Format a difference that stands alone, rather than at an end of an interval."""
        return self.format_signed(value)


@dataclass(frozen=True)
class Cell:
    """A value with hints for the page. A row may hold the bare value instead.

    Attributes:
        value: Text, a number, a tuple of numbers, or an estimate, which is anything with a `mean` and a `ci`. None is
            undefined or unknown, and "" is blank.
        note: A few words of explanation.
        link: An address within the page, such as that of the instances behind a count.
        style: A CSS class, such as "pass" or "fail".
        shade: How dark its background is, from 0 to 1.
        notation: Replaces that of its column.
    """

    value: Any
    note: str = ""
    _: KW_ONLY
    link: str = ""
    style: str = ""
    shade: float | None = None
    notation: Notation | None = None

    @property
    def mean(self) -> Any:
        """The value without its interval."""
        return getattr(self.value, "mean", self.value)

    @property
    def ci(self) -> tuple[float, float] | None:
        return getattr(self.value, "ci", None)


class CellText(NamedTuple):
    """A cell in words. A format may put its interval on a line of its own."""

    value: str
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


@dataclass(frozen=True)
class Column:
    """A column's title, and the kind of its values.

    Attributes:
        key: Its name in a CSV file. By default that is made from the title.
        short: Its title where there is little room.
        meaning: A definition, to stand under the table.
        digits: The decimals of a score or a difference.
        interval: An estimate's interval stands "inline", "apart" in a column of its own, or inline "if_room".
        media: Where the column is shown.
        is_optional: Whether it is left out if it has no value.
        is_name: Whether its title is a name that the user chose, which may be long.
        is_plotted: Whether the SVG figure has a plot of it, on `scale`.
    """

    title: str
    kind: Kind = "text"
    _: KW_ONLY
    key: str = ""
    short: str = ""
    meaning: str = ""
    note: str = ""
    style: str = ""
    digits: int = 3
    interval: Literal["inline", "apart", "if_room", "hidden", "alone"] = "inline"
    media: Collection[Medium] = get_args(Medium)
    is_optional: bool = False
    is_name: bool = False
    is_plotted: bool = False
    scale: tuple[float, float] | None = (0, 1)

    @property
    def names_row(self) -> bool:
        return self.kind in get_args(NameKind)

    def format(self, cell: Cell) -> CellText:
        """Return one of this column's cells in words."""
        notation = cell.notation or Notation(digits=self.digits)
        format_end = notation.format_signed if self.kind == "difference" else notation.format_score
        interval = " to ".join(map(format_end, cell.ci)) if cell.ci and self.interval != "hidden" else ""
        if self.interval == "alone":
            return CellText(interval)
        if not isinstance(cell.mean, tuple):
            return CellText(self._format_value(cell.mean, notation), interval)
        parts = [self._format_value(part, notation) for part in cell.mean]
        return CellText(" to ".join(dict.fromkeys(parts)) if self.kind == "dollars" else "/".join(parts))

    def _format_value(self, value: Any, notation: Notation) -> str:
        match self.kind:
            case _ if isinstance(value, str):
                return value
            case "count":
                return format_count(value)
            case "dollars":
                return format_dollars(value)
            case "seconds":
                return format_seconds(value)
            case _ if value is None:
                return "none"
            case "score":
                return notation.format_score(value)
            case "difference":
                return notation.format_difference(value)
            case "share":
                return format_percent(value)
            case "p_value":
                return format_p_value(value)
        return str(value)


MODEL, N = Column("Model", "model"), Column("n", "count")
MEAN = Column("Mean", "score", key="mean", interval="apart")


class Heading(list[Any]):
    """A row that heads those below it. If it has only one cell, that spans the table."""


@dataclass(frozen=True)
class Chart:
    """A square plot from 0 to 1. It is a line through its points, or a dot for each if they have `sizes`."""

    title: str
    across: str
    up: str
    points: Sequence[tuple[float, float]]
    sizes: Sequence[int] = ()


@dataclass(frozen=True)
class Table:
    """A table. It may have only notes, or only smaller tables.

    Attributes:
        rows: A value or a `Cell` for each column. A short row is blank at its end.
        notes: Sentences that stand under it.
        omissions: Sentences on what it leaves out. They are also logged, for the formats that have no notes.
        baseline: The score at which its plots have a dashed line.
        model: The label of the one run that it is about. The page then puts it among that run's details.
        finding: What it shows, in a clinician's words. The page opens with those about the best run.
        charts: Plots that the page draws beside it.
        parts: Smaller tables that the page shows under its title.
        is_open: With True or False, the page lets the reader fold it, and starts it so.
    """

    title: str
    columns: Sequence[Column] = ()
    rows: Sequence[Sequence[Any]] = ()
    notes: Sequence[str] = ()
    _: KW_ONLY
    omissions: Sequence[str] = ()
    baseline: float | None = None
    model: str = ""
    finding: str = ""
    style: str = ""
    charts: Sequence[Chart] = ()
    parts: Sequence["Table"] = field(default=(), repr=False)
    is_open: bool | None = None

    @property
    def terms(self) -> dict[str, str]:
        """The definition of each column that has one."""
        return {column.title: column.meaning for column in self.columns if column.meaning}

    @property
    def name_count(self) -> int:
        """The number of columns at its start that name a row. The first column always does."""
        return max(1, sum(column.names_row for column in self.columns))

    @property
    def name_title(self) -> str:
        """The title of those columns together."""
        titles = [column.title for column in self.columns[: self.name_count] if column.kind != "rank"]
        return join_words([titles[0], *(title.lower() for title in titles[1:])])

    def select(self, medium: Medium) -> "Table":
        """Return the table as a medium shows it: with its columns only, and with a `Cell` in each of them."""
        rows = [[_get_cell(row, index) for index in range(len(self.columns))] for row in self.rows]
        shown = [
            (one, index)
            for index, column in enumerate(self.columns)
            if self._is_shown(column, [row[index].mean for row in rows if row[index].value != ""], medium)
            for one in _place_interval(column, medium)
        ]
        selected = [
            Heading(row[:1]) if is_spanning(given) else _copy_kind(given, [row[index] for _, index in shown])
            for given, row in zip(self.rows, rows, strict=True)
        ]
        return replace(self, columns=[column for column, _ in shown], rows=selected)

    def _is_shown(self, column: Column, values: Sequence[Any], medium: Medium) -> bool:
        if column.kind == "model" and medium in ("terminal", "page", "svg") and self.columns[0].kind == "label":
            return len(set(values)) > 1
        return medium in column.media and (not column.is_optional or any(value is not None for value in values))

    def format_row(self, row: Sequence[Cell]) -> list[CellText]:
        """Return a row of a selected table in words."""
        return [column.format(cell) for column, cell in zip(self.columns, row, strict=False)]

    def name_row(self, row: Sequence[Cell]) -> str:
        """Return the names of a row of a selected table as one text, such as "sex=F: gpt-4o" or "1. gpt-4o"."""
        names = [text.value for text in self.format_row(row)[: self.name_count] if text.value]
        return (". " if self.columns[0].kind == "rank" else ": ").join(names)


def is_spanning(row: Sequence[Any]) -> bool:
    """Return whether a row is a heading whose one cell spans the table."""
    return isinstance(row, Heading) and len(row) == 1


def stack_tables(title: str, tables: Sequence[tuple[str | Cell, Table]], medium: Medium) -> Table:
    """Join tables into one, each under its heading. They must have the same columns in this medium."""
    rows: list[Sequence[Any]] = []
    for heading, table in tables:
        shown = [index for index, column in enumerate(table.columns) if medium in column.media]
        rows += [Heading([heading]), *([_get_cell(row, index) for index in shown] for row in table.rows)]
    return Table(title, [column for column in tables[0][1].columns if medium in column.media], rows)


def _get_cell(row: Sequence[Any], index: int) -> Cell:
    value = row[index] if index < len(row) else ""
    return value if isinstance(value, Cell) else Cell(value)


def _copy_kind(row: Sequence[Any], cells: list[Cell]) -> list[Cell]:
    return Heading(cells) if isinstance(row, Heading) else cells


def _place_interval(column: Column, medium: Medium) -> list[Column]:
    """Return the one or two columns in which a medium shows a column's values and their intervals."""
    if column.interval == "if_room" and medium == "terminal":
        return [replace(column, interval="hidden")]
    if column.interval != "apart" or medium in ("csv", "svg"):
        return [column]
    interval = Column("95% interval", column.kind, key="interval", digits=column.digits, interval="alone")
    return [
        replace(column, interval="hidden"),
        replace(interval, meaning=INTERVAL_MEANING if medium == "paper" else ""),
    ]
