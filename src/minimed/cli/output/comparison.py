"""Print a comparison of runs: their ranking, their paired differences and the conclusions."""

from minimed.cli.output.overview import show_grid
from minimed.cli.output.summary import show_warnings
from minimed.formatting import format_interval, format_p_value, humanize
from minimed.render.terminal import print_tables, print_text
from minimed.results.compare.compare import Comparison
from minimed.results.compare.leaderboards import Leaderboard
from minimed.results.compare.paired_tests import TEST_NAMES, find_pair, is_possible_difference
from minimed.results.compare.tables import make_pairs_table, make_ranking_table
from minimed.results.tables import make_groups_table
from minimed.store.shown import describe_trials
from minimed.tables import Table


def show_comparison(comparison: Comparison, is_after_run: bool = False) -> None:
    """Print a grid of several benchmarks or the tables of one, then the verdicts and the warnings.

    After a run, the tables are those needed to choose a model. Otherwise they have the paired differences.
    """
    if len({board.name for board in comparison.boards}) > 1:
        show_grid(comparison)
    else:
        task_tables = comparison.boards[0].make_task_tables("terminal")
        for board in comparison.boards:
            if is_after_run:
                trials = [text for run in board.shown_runs if (text := describe_trials(run.result, run.label))]
                tables = [make_groups_table(board.shown_runs), *task_tables, Table("", notes=trials)]
            else:
                tables = [*task_tables, *_make_difference_tables(board)]
            print_tables(make_ranking_table(board), *tables)
            print_text("")
            task_tables = []  # they are the same for each metric
        print_text(*comparison.conclusions)
    if any(check.margin is not None and check.ci for check in comparison.gate):
        print_text("The gate's intervals are wider than those above, to allow for rare losses that the sample lacks.")
    print_text(*(check.sentence for check in comparison.gate))
    show_warnings(comparison.notices)


def _make_difference_tables(board: Leaderboard) -> list[Table]:
    """Return the differences between two runs, or each run's from the best. The report and the JSON have every pair."""
    notes = []
    if detectable := max(pair.detectable or 0 for pair in board.pairs):
        notes.append(
            f"This sample can detect a difference of about {detectable:.3f} or more."
            if is_possible_difference(detectable, board.score)
            else "This sample is too small to detect any difference reliably."
        )
    if len(board.pairs) > 1:
        leader, *others = (row.run for row in board.ranking.rows)
        table = make_pairs_table(f"Minus {leader}", [(run, find_pair(board.pairs, leader, run)) for run in others])
        return [table, Table("", notes=notes)]
    (pair,) = board.pairs
    test = f"p: {format_p_value(pair.p)} ({TEST_NAMES[pair.test]})"
    if pair.p_holm != pair.p:
        test += f", or {format_p_value(pair.p_holm)} allowing for the other benchmarks"
    sentences = [
        f"{pair.b} minus {pair.a}: {pair.difference:+.3f} ({format_interval(pair.ci, '+')})",
        f"Wins {pair.wins}, ties {pair.ties}, losses {pair.losses}. {test}.",
    ]
    parts = [(humanize(part.part or part.scenario), part) for part in board.pairs_by_condition]
    return [
        make_pairs_table(f"Minus {pair.a}", [(part.metric, part) for part in board.field_pairs]),
        make_pairs_table(board.part_kind.capitalize(), parts),
        Table("", notes=[*sentences, *notes]),
    ]
