"""Print results on several benchmarks: a row for each, and then what sums them up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from minimed.cli.output.summary import list_shown_runs, show_usage
from minimed.formatting import format_interval, join_truncated, join_words
from minimed.render.terminal import print_tables, print_text
from minimed.results.compare.compare import Comparison
from minimed.results.compare.leaderboards import Leaderboard
from minimed.results.compare.paired_tests import find_pair
from minimed.results.overview import CATEGORY_METHOD, ComparisonOverview, describe_comparability, make_overview_table
from minimed.scenarios.medhelm import BENCHMARKS, describe_skipped
from minimed.store.results import Summary
from minimed.store.shown import make_scores_table
from minimed.tables import Column, N, Table
from minimed.warnings import BENCHMARK_FAULTS, SEVERE

SEVERE_MARK = "! has a severe warning."


def show_medhelm_run(summary: Summary) -> None:
    """Print one model's main scores, and then its categories."""
    assert summary.overview
    runs = sorted(list_shown_runs(summary), key=lambda run: _get_position(run.result.scenario))
    scores = make_scores_table("", runs, "terminal", main_only=True)
    warned = {run.result.scenario for run in runs if any(one.rank == SEVERE for one in run.result.notices)}
    rows = [[f"{name} !" if name in warned else name, *rest] for name, *rest in scores.rows]
    print_tables(replace(scores, rows=rows, notes=[SEVERE_MARK] if warned else []))
    print_text(f"\n{summary.model.title} on MedHELM")
    print_tables(make_overview_table({"Score": summary.overview.categories}, {}))
    print_text(f"{CATEGORY_METHOD} {describe_comparability(summary.overview.categories)}")
    show_suite_limits([summary])
    show_usage(summary)


def show_suite_limits(summaries: Sequence[Summary]) -> None:
    """Print which of MedHELM's benchmarks have faults, and which were skipped."""
    results = [result for summary in summaries for result in summary.headlines]
    if faulty := dict.fromkeys(r.scenario for r in results if any(one.code in BENCHMARK_FAULTS for one in r.notices)):
        print_text(f"HELM's scoring of {join_words(list(faulty))} has faults.")
    skipped = {name: why for one in summaries if one.overview for name, why in one.overview.skipped.items()}
    print_text(*describe_skipped(skipped))


def show_grid(comparison: Comparison) -> None:
    """Print the runs' scores on each benchmark and category, the clear gaps, and which run is better overall."""
    overview, boards = comparison.overview, sorted(comparison.boards, key=lambda board: _get_position(board.name))
    labels = [model.run for model in overview.models] if overview else [entry.label for entry in boards[0].entries]
    rows = [
        [
            board.name if overview else f"{board.name}: {board.score.name}",
            board.n,
            *(_format_cell(board, label) for label in labels),
        ]
        for board in boards
    ]
    legend = [f"* is clearly the best in its row. {SEVERE_MARK}", *_describe_scores(boards)]
    columns = [Column("Benchmark"), N, *(Column(label, "score", is_name=True) for label in labels)]
    print_tables(Table("", columns, rows, legend), *([_make_categories_table(overview)] if overview else []))
    print_text("")
    wins = {label: [board.name for board in boards if _is_clearly_best(board, label)] for label in labels}
    counts = [f"{label} on {join_truncated(won)}" for label, won in wins.items() if won]
    print_text(f"Clearly the best: {'; '.join(counts)}." if counts else "No model is clearly the best in any one row.")
    if overview and overview.differences:
        _show_overall(overview, labels)


def _get_position(name: str) -> int:
    """Return a benchmark's place in the order of the categories. A user's own comes last."""
    return BENCHMARKS.index(name) if name in BENCHMARKS else len(BENCHMARKS)


def _describe_scores(boards: Sequence[Leaderboard]) -> Iterator[str]:
    """Yield a sentence on each way in which a score is not a plain share, of which more is better."""
    for score in {(board.score.name, board.score.scale): board.score for board in boards}.values():
        if score.scale and tuple(score.scale) != (0, 1):
            yield f"A {score.name} score runs from {score.scale[0]:g} to {score.scale[1]:g}."
        if score.higher_is_better is False:
            yield f"For {score.name}, lower is better."
        if score.ignores:
            yield f"{score.name} does not check {score.ignores}."


def _is_clearly_best(board: Leaderboard, label: str) -> bool:
    others = [entry.label for entry in board.entries if entry.label != label]
    return all(find_pair(board.pairs, other, label).verdict == "better" for other in others)


def _format_cell(board: Leaderboard, label: str) -> str:
    """Return a run's score, with its marks in front so that the digits line up."""
    warnings = board.shared.list_open_warnings(board.get_entry(label).result)
    marks = "*" * _is_clearly_best(board, label) + "!" * any(warning.rank == SEVERE for warning in warnings)
    return f"{marks} {board.scores.means[label]:.3f}".strip()


def _make_categories_table(overview: ComparisonOverview) -> Table:
    """Return the mean win rates, and the scores in those of MedHELM's categories that have any."""
    models = overview.models
    table = make_overview_table({m.run: m.categories for m in models}, {m.run: m.mean_win_rate for m in models})
    rows = [row for row in table.rows if row[-1].value is not None]
    return replace(table, rows=rows, notes=[describe_comparability(models[0].categories)] if rows[1:] else [])


def _show_overall(overview: ComparisonOverview, labels: Sequence[str]) -> None:
    """Print the overall verdict, after the lead of the best run over each other one."""
    pairs = overview.differences
    leader = max(labels, key=lambda run: sum(find_pair(pairs, one, run).difference for one in labels if one != run))
    print_text(f"With each score scaled from 0 to 1, the mean lead of {leader} is:")
    for lead in (find_pair(pairs, other, leader) for other in labels if other != leader):
        print_text(f"  {lead.difference:+.3f} (95% interval {format_interval(lead.ci, '+')}) over {lead.a}")
    print_text(overview.conclusion)
