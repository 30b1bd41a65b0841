"""The tables of a leaderboard: its ranking, the differences between its runs, and its conditions and groups."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from minimed.formatting import humanize, join_words, pluralize
from minimed.results.compare.leaderboards import Leaderboard, Ranking
from minimed.results.compare.paired_tests import Difference, LeaderboardRow
from minimed.results.subgroups import SMALL_GROUPS_NAME
from minimed.results.tables import make_slices_table
from minimed.store.figures import Estimate
from minimed.tables import MEAN, MODEL, Cell, Column, Medium, Table

P_HOLM = Column(
    "p (Holm)",
    "p_value",
    meaning=(
        "How often two equal models would show such a gap, corrected for the number of pairs and benchmarks. "
        "Below 0.05 it counts as real."
    ),
)
IS_REAL = {"too_close": "Too close to call", "no_difference": "The same on these cases"}


def describe_metric(board: Leaderboard) -> str:
    """Return a phrase that names the metric and the instances, such as "exact_match on 40 shared instances"."""
    text = board.score.name + (" (lower is better)" if board.score.higher_is_better is False else "")
    text += f" on {pluralize(board.n, 'shared instance' if board.is_narrowed else 'instance')}"
    if board.score_omits_instances:
        text += " to which it applies"
    return f"{text}, mean of {len(board.conditions)} {board.part_kind}s" if board.conditions else text


def make_ranking_table(board: Leaderboard) -> Table:
    """Return each run's score, its gap to the best run and its cost, the best first."""
    first = board.entries[0].result
    figures = [replace(column, media=["terminal", "csv"]) for column in first.task.list_columns(first)]
    columns = [
        Column("Rank", "rank", media=["page", "paper", "csv"]),
        MODEL,
        Column("n", "count", media=["csv"]),
        replace(MEAN, style="lead", is_plotted=True, scale=board.score.scale),
        *figures,
        Column(
            "Gap to the first",
            "difference",
            key="gap",
            meaning="This model's score minus the first's, on the same instances.",
            media=["page", "paper", "csv"],
            is_optional=True,
        ),
        replace(P_HOLM, media=["paper", "csv"], is_optional=True),
        Column("Is the gap real?", key="is_real", media=["page"], is_optional=True),
        Column(
            "Cost of 1,000",
            "dollars",
            key="cost_per_1000",
            short="Cost/1,000",
            meaning="US dollars for the responses to 1,000 such notes, without the judges.",
            is_optional=True,
        ),
        Column("Secs", "seconds", media=["terminal"], is_optional=True),
    ]
    means = [round(row.mean, 12) for row in board.ranking.rows]  # so that floating-point error cannot break a tie
    rows = []
    for row, run, mean in zip(board.ranking.rows, board.shown_runs, means, strict=True):
        gap = run.gaps.get(board.score.name)
        rows.append(
            [
                *(means.index(mean) + 1 if board.is_ranked else "", row.run, row.n, row),
                *(run.get_shared(column.key) for column in figures),
                *((gap, gap.p, IS_REAL.get(gap.verdict, "Yes")) if gap else ("", "", "")),
                *(row.cost_per_1000, row.median_seconds),
            ]
        )
    baseline, what = board.ranking.trivial_score, board.baseline_description
    notes = [] if baseline is None else [f"{what[0].upper()}{what[1:]} scores {baseline:.3f}."]
    return Table(f"{board.title}: {describe_metric(board)}", columns, rows, notes, baseline=baseline)


def make_pairs_table(heading: str, pairs: Iterable[tuple[str | Cell, Difference]]) -> Table:
    """Return a row for each named difference. `heading` is the title of the names."""
    outcomes = "The instances on which the pair's first model did better, as well, and worse."
    detectable = "The smallest real difference that this many instances would reveal four times in five."
    columns = [
        Column(heading),
        Column("Difference", "difference", interval="apart"),
        Column("n", "count", media=["page"]),
        P_HOLM,
        Column("Win/tie/loss", "count", meaning=outcomes),
        Column("Detectable", "score", meaning=detectable, media=["page"]),
    ]
    rows = [
        [name, Estimate(one.difference, one.ci), one.n, one.p_holm, (one.wins, one.ties, one.losses), one.detectable]
        for name, one in pairs
    ]
    return Table("", columns, rows)


def make_breakdown_table(board: Leaderboard, medium: Medium) -> Table:
    """Return the runs' figures on all the instances, on each condition and on each `--by` group.

    The groups are taken as stored, so private ones stay pooled. It has no rows if it would only repeat the ranking.
    """
    results = [run.result for run in board.shown_runs]
    groups = dict.fromkeys(name for one in results for column in one.about.by for name in one.groups_by(column))
    table = make_slices_table(board.shown_runs, board.score, groups, medium)
    keys = [column.key for column in table.columns if column.is_plotted][1:]  # the task's figures

    def make_row(ranking: Ranking, row: LeaderboardRow) -> list[Any]:
        figures: list[Any] = list(map(row.get, keys))
        if ranking is board.ranking:  # its score is plotted with the ranking
            return ["", "All", row.run, ranking.shared_n, "" if medium == "svg" else row, *figures]
        name = ranking.name if medium == "csv" else humanize(ranking.name)
        return [name, "", row.run, ranking.shared_n, row, *(() if medium == "svg" else figures)]

    # A CSV file has the overall figures in the ranking's own rows.
    rankings = board.conditions if medium == "csv" else [board.ranking, *board.conditions]
    rows = [make_row(ranking, row) for ranking in rankings for row in board.sort_like_ranking(ranking.rows)]
    rows += [["", *row] for row in table.rows]
    omissions = list(_describe_omissions(board, list(groups)))
    if not (keys or groups or board.conditions):
        return Table("", omissions=omissions)
    notes = ['Each figure has its 95% interval, or is "none" where it is undefined or not computed.']
    if board.conditions:
        notes.append(f'"All" has unweighted means over the {board.part_kind}s in which the figure is defined.')
    condition = Column(board.part_kind.capitalize(), "label", key="condition", is_optional=medium != "csv")
    return Table(f"{board.title} in detail", [condition, *table.columns], rows, notes, omissions=omissions)


def _describe_omissions(board: Leaderboard, groups: Sequence[str]) -> Iterator[str]:
    """Yield a sentence on each way in which the rows are not every group of every run, on the shared instances."""
    results = {entry.label: entry.result for entry in board.entries}
    columns = dict.fromkeys(column for result in results.values() for column in result.about.by)
    for column in columns:
        asked = {label: result for label, result in results.items() if column in result.about.by}
        if withheld := [label for label, result in asked.items() if not result.groups_by(column)]:
            whose = f" for {join_words(withheld)}" if len(withheld) < len(results) else ""
            yield f"The groups by {column} are left out{whose}, since one is so small that it could identify a patient."
        if unasked := [label for label in results if label not in asked]:
            yield f"The groups by {column} are left out for {join_words(unasked)}, which ran without --by {column}."
        if f"{column}={SMALL_GROUPS_NAME}" in groups:
            yield f"The smallest groups by {column} are pooled, since they could identify a patient."
    others = [name.partition("=")[0] for result in results.values() for name in result.slices if "=" in name]
    if others := [column for column in dict.fromkeys(others) if column not in columns]:
        yield f"The groups by {join_words(others)} are left out, since only columns given to --by are listed."
    if board.is_narrowed and groups:
        yield "A group's row covers all of that run's instances and trials, and not only the shared ones."
    listed = {condition.rows[0].scenario for condition in board.conditions}
    shared = frozenset.intersection(*(entry.scenarios for entry in board.entries))
    if listed and (undefined := sorted(shared - listed)):
        yield f"{board.score.name} is undefined on {join_words(undefined)}, which the table leaves out."
