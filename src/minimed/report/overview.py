"""Make the report's grid of models by benchmarks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from minimed.formatting import join_words
from minimed.report.plain_words import BENCHMARK_TITLES, PERCENT, choose_wording, get_plain_title
from minimed.results.compare.leaderboards import Leaderboard
from minimed.results.overview import (
    WIN_RATE_METHOD,
    BenchmarkScores,
    describe_comparability,
    make_overview_table,
    rank_over_benchmarks,
    score_categories,
)
from minimed.scenarios.medhelm import describe_skipped
from minimed.store.run import Run
from minimed.tables import Cell, Table

CATEGORY_NOTE = (
    "A category's figure is the average of its benchmarks, each counted from 0% for its worst possible score to 100% "
    "for its best. A darker cell is a higher score."
)


def make_overview_grid(boards: Sequence[Leaderboard], runs: Sequence[Run]) -> Table | None:
    """Return the grid if the runs are of `medhelm`, or if several models share several of its benchmarks."""
    labels = list(dict.fromkeys(entry.label for board in boards for entry in board.entries))
    counts = Counter(board.name for board in boards)
    shared = {n: one for n, one in enumerate(boards, 1) if counts[one.name] == 1 and len(one.entries) == len(labels)}
    benchmarks = [board.scores for board in shared.values()]
    overviews = [run.summary.overview for run in runs if run.summary.overview]
    ranking = rank_over_benchmarks(benchmarks)
    is_wanted = ranking or any(overview.is_of_medhelm for overview in overviews)
    if not is_wanted or not any(one.counts_in_category for one in benchmarks):
        return None
    win_rates = {model.run: model.mean_win_rate for model in ranking.models} if ranking else {}
    by_run = {label: score_categories(benchmarks, label) for label in win_rates or labels}
    methods = [CATEGORY_NOTE, *([WIN_RATE_METHOD] if ranking else []), describe_comparability(by_run[labels[0]])]
    skipped = {BENCHMARK_TITLES.get(name, name): why for one in overviews for name, why in one.skipped.items()}
    notes = [" ".join(methods), *describe_skipped(skipped)]
    if unshared := list(dict.fromkeys(get_plain_title(one) for n, one in enumerate(boards, 1) if n not in shared)):
        notes.append(f"This table leaves out {join_words(unshared)}, where the models cannot all be ranked together.")
    rows = [(board.scores, _make_row(number, board, board.scores, list(by_run))) for number, board in shared.items()]
    return replace(make_overview_table(by_run, win_rates, rows, PERCENT), notes=notes)


def _make_row(section: int, board: Leaderboard, scores: BenchmarkScores, labels: Sequence[str]) -> list[Cell]:
    wording = choose_wording(board.score, board.entries[0].result)
    shades = {label: 0.8 * scores.scale(label) if scores.counts_in_category else 0 for label in labels}
    cells = [Cell(scores.means[label], style="right", shade=shades[label], notation=wording) for label in labels]
    return [Cell(get_plain_title(board), wording.caption, link=f"#s{section}"), Cell(""), *cells]
