"""Link the report's figures to the instances behind them. templates/filters.js reads these addresses."""

from dataclasses import replace
from urllib.parse import quote, urlencode

from minimed.tables import Cell, Column


def make_link(scenario: str, label: str, /, **filters: str) -> str:
    """Return the address of a run's instances, the worst first. `scenario` may name a leaderboard or a category."""
    return f"#instances?{urlencode({'model': label, 'scenario': scenario, 'sort': 'worst'} | filters, quote_via=quote)}"


def make_gap_link(scenario: str, behind: str, ahead: str) -> str:
    """Return the address of a run's instances, starting where it is furthest behind another run."""
    return make_link(scenario, behind, sort=f"gap to {ahead}")


def link_figure(column: Column, cell: Cell, link: str) -> Cell:
    """Return a cell of a selected table with the link, if it holds a score or a difference and has no link yet."""
    is_figure = column.kind in ("score", "difference") and column.interval != "alone" and cell.mean is not None
    return replace(cell, link=cell.link or link) if is_figure else cell
