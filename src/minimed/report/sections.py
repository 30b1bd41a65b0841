"""Make the report's view of one leaderboard from the tables that its task gives.

Every table goes through `_present`, so a score has one form and leads to its instances, whichever task made it.
"""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from minimed.formatting import humanize
from minimed.report.links import link_figure, make_gap_link, make_link
from minimed.report.methods import list_benchmark_warnings
from minimed.report.opening import OpeningCard, PlainPhrasing, make_board_card
from minimed.report.overwriting import add_checksum
from minimed.report.paper import format_svg
from minimed.report.plain_words import (
    PERCENT,
    SHARES,
    ScoreWording,
    Vocabulary,
    choose_board_wording,
    choose_wording,
    get_plain_title,
)
from minimed.results.compare.leaderboards import Leaderboard, LeaderboardEntry
from minimed.results.compare.paired_tests import Difference
from minimed.results.compare.tables import make_pairs_table
from minimed.results.tables import SLICE_TITLES, make_funnel_table, make_jury_table, make_slices_table
from minimed.store.figures import CLASS
from minimed.store.run import Run
from minimed.store.shown import ShownRun, make_scores_table
from minimed.tables import Cell, Column, Heading, Table
from minimed.types import Notice
from minimed.warnings import SEVERE, make_warning, merge_warnings


@dataclass(frozen=True)
class Section:
    """What the page shows of one leaderboard. `warnings` are the minor ones, since the card has the others."""

    board: Leaderboard
    title: str
    card: OpeningCard
    wording: ScoreWording
    figure_url: str
    warnings: list[str]
    tables: list[Table]


def make_section(board: Leaderboard, runs: Sequence[Run], words: Vocabulary) -> Section:
    """Return a leaderboard's view. Its card also has the warnings about the whole of `runs`."""
    figure = add_checksum("".join(format_svg([board])).encode(), ".svg", "report")
    tables = [words.reword_table(_present(table, board, board.title)) for table in _make_tables(board)]
    minor = [
        (whose, PlainPhrasing().reword(board, one)) for whose, one in board.attribute_warnings(_find_minor_warnings)
    ]
    return Section(
        board,
        board.qualify_name(get_plain_title(board)),
        make_board_card(board, runs, {one.model: one.finding for one in tables if one.finding}),
        choose_board_wording(board),
        f"data:image/svg+xml;base64,{base64.b64encode(figure).decode()}",
        merge_warnings(minor),
        tables,
    )


def _make_tables(board: Leaderboard) -> Iterator[Table]:
    """Yield a leaderboard's tables, both those on all its runs and those on one."""
    for run in board.shown_runs:
        # A slice that leaves nothing out would only repeat the score.
        names = [name for name, one in run.result.slices.items() if one.n < run.result.n or name not in SLICE_TITLES]
        slices = make_slices_table([run], run.result.main, names, "page")
        for table in (_make_other_scores(board, run), replace(slices, title="Slices"), make_funnel_table(run.result)):
            if table.rows:
                yield replace(table, model=run.label, style="panel")
    yield from board.make_task_tables("page")
    for run in board.shown_runs:
        if run.result.jury:
            yield replace(make_jury_table(get_plain_title(board), run.result.jury, "page"), model=run.label)
    if board.pairs:
        yield _make_differences(board)


def _make_differences(board: Leaderboard) -> Table:
    """Return the difference of each pair of runs, overall and then on each condition."""
    pairs = [(Cell(f"{one.b} minus {one.a}"), one) for one in board.pairs]
    links = [_link_pair(board, board.title, one) for one in board.pairs]
    for one in board.pairs_by_condition:
        pairs.append((Cell(f"{one.b} minus {one.a}", humanize(one.part)), one))
        links.append(_link_pair(board, board.qualify_name(one.scenario), one))
    table, wording, rows = make_pairs_table("Pair", pairs).select("page"), choose_board_wording(board), []
    for row, link in zip(table.rows, links, strict=True):
        name, difference, *others = (replace(cell, notation=wording) for cell in row)
        rows.append([name, replace(difference, link=link), *others])
    columns = [replace(one, kind="difference") if one.kind == "score" else one for one in table.columns]
    return replace(table, title="Every pair's difference", columns=columns, rows=rows, is_open=False, style="run")


def _link_pair(board: Leaderboard, scenario: str, pair: Difference) -> str:
    is_b_ahead = (pair.difference > 0) != (board.score.higher_is_better is False)
    return make_gap_link(scenario, pair.a, pair.b) if is_b_ahead else make_gap_link(scenario, pair.b, pair.a)


def _make_other_scores(board: Leaderboard, run: ShownRun) -> Table:
    """Return a run's scores, without the one that the ranking shows on the same instances."""
    table = make_scores_table("Other scores", [run], "page").select("page")
    rows = [row for row in table.rows if board.is_narrowed or row[0].value != board.score.name]
    return replace(table, rows=rows or [["None"]] * bool(table.notes))


def _present(table: Table, board: Leaderboard, scenario: str) -> Table:
    """Return a table in which each of a run's scores has its own wording, and a link to its instances."""
    table, rows = table.select("page"), []
    conditions = {humanize(one.name): board.qualify_name(one.rows[0].scenario) for one in board.conditions}
    scenario = conditions.get(table.title, scenario)
    for row in table.rows:
        named = [cell.value for column, cell in zip(table.columns, row, strict=False) if column.kind == "model"]
        label = table.model or next(iter(named), board.entries[0].label if len(board.entries) == 1 else "")
        if label and not isinstance(row, Heading):
            row = [
                _present_score(cell, column, row[0], board, label, scenario) if column.kind == "score" else cell
                for column, cell in zip(table.columns, row, strict=True)
            ]
        rows.append(row)
    return replace(table, rows=rows, parts=[_present(part, board, scenario) for part in table.parts])


def _present_score(cell: Cell, column: Column, first: Cell, board: Leaderboard, label: str, scenario: str) -> Cell:
    """Return a score's cell. The figure, its column or the first cell of its row says which score it is."""
    result = board.get_entry(label).result
    names = [str(name) for name in (getattr(cell.value, "name", ""), column.key, column.title, first.value)]
    metric = next((name for name in (names[:1] if names[0] else names) if name in result.declared), "")
    if metric:
        cell = replace(cell, notation=choose_wording(result.declared[metric], result))
    elif names[0] in (*SHARES, "share_right", "majority"):
        cell = replace(cell, notation=PERCENT)
    filters = {"metric": metric} if metric in result.metrics and metric != board.instance_score.name else {}
    if names[0] == "share_right":
        filters = _filter_slice(cell.value.slice)
    if field := next((name for name in names if name in result.task.custom_names), ""):
        filters = {"field": field}
    titles = {SLICE_TITLES.get(name, name if "=" in name else name.replace(":", " ")): name for name in result.slices}
    filters |= _filter_slice(next((titles[name] for name in names[1:] if name in titles), ""))
    is_baseline = column.title.lower() in ("baseline", result.task.baseline_heading.lower()) or names[0] == "majority"
    return cell if is_baseline else link_figure(column, cell, make_link(scenario, label, **filters))


def _filter_slice(name: str) -> dict[str, str]:
    if name.startswith(CLASS):
        return {"label": name.removeprefix(CLASS)}
    if name in ("graded", "answered"):
        return {"fallbacks": "none" if name == "graded" else name}
    return {"group": SLICE_TITLES.get(name, name.replace("section:", "section="))} if name else {}


def _find_minor_warnings(entry: LeaderboardEntry) -> Iterator[Notice]:
    """Yield a run's warnings, except the severe ones, which the opening card has."""
    yield from (warning for warning in entry.result.notices if warning.rank != SEVERE)
    yield from (make_warning("data_problem", text=text) for one in entry.run.results for text in one.about.warnings)
    yield from (make_warning("benchmark_caveat", text=text) for text in list_benchmark_warnings(entry.result))
