"""Gather the report's grid of models by benchmarks, which templates/medhelm.html shows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from minimed.analysis.compare.leaderboards import Leaderboard
from minimed.analysis.overview import (
    BenchmarkScores,
    describe_comparability,
    rank_over_benchmarks,
    score_categories,
)
from minimed.formatting import join_words
from minimed.report.plain_words import BENCHMARK_TITLES, ScoreWording, choose_wording, get_plain_title
from minimed.scenarios.medhelm import CATEGORIES, describe_skipped
from minimed.store.results import CategoryScore
from minimed.store.run import Run

CATEGORY_NOTE = (
    "A category's figure is the average of its benchmarks, each counted from 0% for its worst possible score to 100% "
    "for its best. A darker cell is a higher score."
)
WIN_RATE_NOTE = (
    "The mean win rate is the share of the other models that a model beats, averaged over the benchmarks. It ignores "
    "how large and how certain each win is."
)


@dataclass(frozen=True)
class GridRow:
    """One benchmark's row, which links to the section with this number."""

    section: int
    title: str
    wording: ScoreWording
    benchmark: BenchmarkScores


@dataclass(frozen=True)
class GridCategory:
    """One of MedHELM's categories. `scores` is by model."""

    scores: list[CategoryScore]
    rows: list[GridRow]


@dataclass(frozen=True)
class OverviewGrid:
    """The models' scores on the benchmarks that all of them ran.

    Attributes:
        labels: The models, the one with the highest mean win rate first.
        win_rates: Their mean win rates, or nothing for a single model.
        categories: The five categories.
        others: The benchmarks that belong to none.
        notes: Sentences on how to read the grid, and on what was skipped.
    """

    labels: list[str]
    win_rates: list[float]
    categories: list[GridCategory]
    others: list[GridRow]
    notes: list[str]


def make_overview_grid(leaderboards: Sequence[Leaderboard], runs: Sequence[Run]) -> OverviewGrid | None:
    """Return the grid if the runs are of `medhelm`, or if several models share several of its benchmarks."""
    labels = list(dict.fromkeys(entry.label for leaderboard in leaderboards for entry in leaderboard.entries))
    counts = Counter(leaderboard.name for leaderboard in leaderboards)
    rows = [
        _make_row(number, leaderboard)
        for number, leaderboard in enumerate(leaderboards, 1)
        if counts[leaderboard.name] == 1 and len(leaderboard.ranking.rows) == len(labels)
    ]
    benchmarks = [row.benchmark for row in rows]
    overviews = [run.summary.overview for run in runs if run.summary.overview]
    ranking = rank_over_benchmarks(benchmarks)
    is_wanted = ranking or any(overview.is_of_medhelm for overview in overviews)
    if not is_wanted or not any(one.counts_in_category for one in benchmarks):
        return None
    if ranking:
        labels = [model.run for model in ranking.models]
    by_model = [score_categories(benchmarks, label) for label in labels]
    counted = [row for row in rows if row.benchmark.counts_in_category]
    categories = [
        GridCategory(list(scores), [row for row in counted if row.benchmark.name in names])
        for names, *scores in zip(CATEGORIES.values(), *by_model, strict=True)
    ]
    methods = [CATEGORY_NOTE, *([WIN_RATE_NOTE] if ranking else []), describe_comparability(by_model[0])]
    skipped = {BENCHMARK_TITLES.get(name, name): why for one in overviews for name, why in one.skipped.items()}
    notes = [" ".join(methods), *describe_skipped(skipped)]
    shown = {benchmark.name for benchmark in benchmarks}
    if unshared := list(dict.fromkeys(get_plain_title(one) for one in leaderboards if one.name not in shown)):
        notes.append(f"This table leaves out {join_words(unshared)}, where the models cannot all be ranked together.")
    return OverviewGrid(
        labels,
        [model.mean_win_rate for model in ranking.models] if ranking else [],
        categories,
        [row for row in rows if not row.benchmark.counts_in_category],
        notes,
    )


def _make_row(section: int, leaderboard: Leaderboard) -> GridRow:
    means = {row.run: row.mean for row in leaderboard.ranking.rows}
    result = leaderboard.entries[0].result
    benchmark = BenchmarkScores(leaderboard.name, result.about, leaderboard.score, means)
    return GridRow(section, get_plain_title(leaderboard), choose_wording(leaderboard.score, result), benchmark)
