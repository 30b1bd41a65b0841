"""Gather the report's grid of models by benchmarks, which templates/medhelm.html shows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from minimed.analysis.compare.leaderboards import Leaderboard
from minimed.analysis.overview import (
    CATEGORY_METHOD,
    WIN_RATE_METHOD,
    BenchmarkScores,
    describe_comparability,
    rank_over_benchmarks,
    score_categories,
)
from minimed.scenarios.medhelm import CATEGORIES, describe_skipped
from minimed.store.results import CategoryScore
from minimed.store.run import Run


@dataclass(frozen=True)
class GridCategory:
    """One of MedHELM's categories. `scores` is by model, and each benchmark comes with the number of its section."""

    scores: list[CategoryScore]
    benchmarks: list[tuple[int, BenchmarkScores]]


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
    others: list[tuple[int, BenchmarkScores]]
    notes: list[str]


def make_overview_grid(leaderboards: Sequence[Leaderboard], runs: Sequence[Run]) -> OverviewGrid | None:
    """Return the grid if the runs are of `medhelm`, or if several models share several of its benchmarks."""
    labels = list(dict.fromkeys(entry.label for leaderboard in leaderboards for entry in leaderboard.entries))
    counts = Counter(leaderboard.name for leaderboard in leaderboards)
    numbered = [
        (number, _get_scores(leaderboard))
        for number, leaderboard in enumerate(leaderboards, 1)
        if counts[leaderboard.name] == 1 and len(leaderboard.ranking.rows) == len(labels)
    ]
    benchmarks, overviews = [one for _, one in numbered], [run.summary.overview for run in runs if run.summary.overview]
    ranking = rank_over_benchmarks(benchmarks)
    is_wanted = ranking or any(overview.is_of_medhelm for overview in overviews)
    if not is_wanted or not any(one.counts_in_category for one in benchmarks):
        return None
    if ranking:
        labels = [model.run for model in ranking.models]
    by_model = [score_categories(benchmarks, label) for label in labels]
    categories = [
        GridCategory(list(scores), [pair for pair in numbered if pair[1].counts_in_category and pair[1].name in names])
        for names, *scores in zip(CATEGORIES.values(), *by_model, strict=True)
    ]
    methods = [CATEGORY_METHOD, *([WIN_RATE_METHOD] if ranking else []), describe_comparability(by_model[0])]
    skipped = {name: reason for overview in overviews for name, reason in overview.skipped.items()}
    return OverviewGrid(
        labels,
        [model.mean_win_rate for model in ranking.models] if ranking else [],
        categories,
        [pair for pair in numbered if not pair[1].counts_in_category],
        [" ".join(methods), *describe_skipped(skipped)],
    )


def _get_scores(leaderboard: Leaderboard) -> BenchmarkScores:
    means = {row.run: row.mean for row in leaderboard.ranking.rows}
    return BenchmarkScores(leaderboard.name, leaderboard.entries[0].result.about, leaderboard.score, means)
