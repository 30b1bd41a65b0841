"""Sum up the scores on several benchmarks: by MedHELM's five categories, and as each model's mean win rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from minimed.graders.grader import get_limits
from minimed.registry import get_task_type
from minimed.results.compare.paired_tests import Difference
from minimed.scenarios.medhelm import BENCHMARKS, CATEGORIES, UNCOUNTED, Skipped
from minimed.scenarios.scenario import MEDHELM_CREDIT
from minimed.store.results import CategoryScore, Overview, Result
from minimed.tables import Cell, Column, Heading, Table
from minimed.types import JURY, About, Score

NO_JURY_SCORE = "no jury" + UNCOUNTED
NO_MAIN_SCORE = "no main score on these instances" + UNCOUNTED
CATEGORY_METHOD = "A category's score is the mean of its benchmarks' main scores, each scaled from 0 to 1."
WIN_RATE_METHOD = (
    "The mean win rate is the share of other models beaten, averaged over the benchmarks. It ignores how large and "
    "how certain each win is."
)
PARTIAL_SUITE = "A partial suite is not comparable with MedHELM's leaderboard."
OTHER_SETUP = "MedHELM's leaderboard used its own data, samples and judges, so compare with it only if yours are those."


@dataclass(frozen=True)
class BenchmarkScores:
    """The main score of one or more runs on a benchmark, or on a group such as CLEAR. `means` is by run."""

    name: str
    about: About
    score: Score
    means: Mapping[str, float]

    @property
    def is_medhelm(self) -> bool:
        """Whether it is one of MedHELM's benchmarks, rather than a user's own with the same name."""
        return self.name in BENCHMARKS and MEDHELM_CREDIT in self.about.credit

    @property
    def counts_in_category(self) -> bool:
        """Whether it is MedHELM's, and has MedHELM's main score. For free text that is the jury's."""
        return self.is_medhelm and (self.score.name == JURY or not get_task_type(self.about).is_free_text)

    def scale(self, run: str) -> float:
        """Return a run's score on a scale from 0 to 1."""
        low, high = get_limits(self.score) or (0, 1)
        return (self.means[run] - low) / (high - low)


@dataclass(frozen=True)
class ModelOverview:
    """How one run did on the benchmarks that all the compared runs have.

    Attributes:
        run: The run's name.
        mean_win_rate: The share of the other runs whose main score it beats, with a tie as half, averaged over the
            benchmarks.
        categories: Its score in each of MedHELM's categories.
    """

    run: str
    mean_win_rate: float
    categories: list[CategoryScore]


@dataclass(frozen=True)
class ComparisonOverview:
    """Several runs, ranked over several benchmarks.

    Attributes:
        models: Each run, the best first: by `differences` if there are any, and otherwise by mean win rate.
        benchmarks: The names of the benchmarks that count, which are those that every run has.
        differences: For each pair of runs, the mean over the benchmarks of their difference, scaled from 0 to 1 so that
            more is better. A benchmark whose score declares no scale does not count.
        conclusion: A sentence on which run is better by that measure, if any is.
    """

    models: list[ModelOverview]
    benchmarks: list[str]
    differences: list[Difference] = field(default_factory=list)
    conclusion: str = ""


def make_overview(headlines: Sequence[Result], skipped: Skipped | None) -> Overview | None:
    """Return the overview of a complete run of several benchmarks. `skipped` is None unless it ran `medhelm`."""
    if skipped is None and len(headlines) < 2:
        return None
    benchmarks = [
        BenchmarkScores(result.scenario, result.about, result.main, {"": mean})
        for result in headlines
        if (mean := result.metrics[result.main.name].mean) is not None
    ]
    unscored = {one.scenario: NO_MAIN_SCORE for one in headlines if one.metrics[one.main.name].mean is None}
    unjudged = {one.name: NO_JURY_SCORE for one in benchmarks if one.is_medhelm and not one.counts_in_category}
    return Overview(score_categories(benchmarks, ""), {**(skipped or {}), **unjudged, **unscored})


def score_categories(benchmarks: Sequence[BenchmarkScores], run: str) -> list[CategoryScore]:
    """Return one run's score in each category, on those of the benchmarks that belong to it."""
    categories = []
    for category, names in CATEGORIES.items():
        scores = [one.scale(run) for one in benchmarks if one.name in names and one.counts_in_category]
        categories.append(CategoryScore(category, fmean(scores) if scores else None, len(scores), len(names)))
    return categories


def compute_mean_win_rates(scores: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Return each run's mean win rate, as HELM defines it. `scores` has every run's score on each benchmark."""

    def compute_win_rate(run: str, means: Mapping[str, float]) -> float:
        # Rounding keeps two equal means tied, in whatever order their terms were added.
        leads = [round(means[run] - mean, 12) for other, mean in means.items() if other != run]
        return fmean(1.0 if lead > 0 else 0.5 if lead == 0 else 0.0 for lead in leads)

    return {run: fmean(compute_win_rate(run, means) for means in scores) for run in scores[0]}


def rank_over_benchmarks(benchmarks: Sequence[BenchmarkScores]) -> ComparisonOverview | None:
    """Rank the runs by their mean win rate. Each benchmark must have them all. Return None without two of each.

    A benchmark whose score declares no direction does not count.
    """
    benchmarks = [one for one in benchmarks if one.score.higher_is_better is not None]
    if len(benchmarks) < 2 or len(benchmarks[0].means) < 2:
        return None
    higher_is_better = [
        {run: mean if one.score.higher_is_better else -mean for run, mean in one.means.items()} for one in benchmarks
    ]
    rates = compute_mean_win_rates(higher_is_better)
    models = [ModelOverview(run, rate, score_categories(benchmarks, run)) for run, rate in rates.items()]
    return ComparisonOverview(sorted(models, key=lambda model: -model.mean_win_rate), [one.name for one in benchmarks])


def describe_comparability(categories: Sequence[CategoryScore]) -> str:
    """Return a sentence on whether these scores may be set beside those of MedHELM's leaderboard."""
    return PARTIAL_SUITE if any(one.benchmarks < one.of for one in categories) else OTHER_SETUP


def make_overview_table(by_run: Mapping[str, Sequence[CategoryScore]], win_rates: Mapping[str, float]) -> Table:
    """Return each run's score in each category, and then any mean win rates."""
    rows = [
        Heading([scores[0].name, f"{scores[0].benchmarks} of {scores[0].of}", *(Cell(one.score) for one in scores)])
        for scores in zip(*by_run.values(), strict=True)
    ]
    if win_rates:
        rows.append(Heading(["Mean win rate", "", *map(Cell, win_rates.values())]))
    columns = [Column("Covers", "count"), *(Column(run, "score", is_name=True) for run in by_run)]
    return Table("", [Column("Category"), *columns], rows)
