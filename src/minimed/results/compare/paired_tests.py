"""Test the difference between each pair of runs, and rank the runs, on the instances that they share.

The `labels` parameters are the runs' names. Each of the `rows` is one instance, with a record for each label.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from statistics import fmean

from minimed.results.compare.checks import PairedRecords
from minimed.stats.estimator import Estimator, subtract_pairwise
from minimed.stats.inference import ALPHA, EPSILON, RESAMPLES, adjust_holm, estimate_paired_ci
from minimed.store.figures import FieldStats, Figure, Screening, arrange_row_figures
from minimed.store.results import Record, count_instances
from minimed.tasks.task import TaskType
from minimed.types import UNANSWERED, Score

TEST_NAMES = {
    "mcnemar_exact": "exact McNemar test",
    "sign_flip": "paired sign-flip test",
    "delong": "DeLong's test",
    "permutation": "paired permutation test",
}
OPPOSITES = {"better": "worse", "worse": "better", "higher": "lower", "lower": "higher"}


@dataclass(frozen=True)
class Difference:
    """A paired comparison of two runs on one scenario: the score of run `b` minus that of run `a`.

    Attributes:
        scenario: The name of the scenario, or of a group of benchmarks (such as CLEAR) for its members' mean.
        metric: The name of the score that was compared.
        n: The number of shared instances that count towards this metric.
        difference: The score of `b` minus the score of `a`.
        ci: The 95% interval of the difference. It is None if there are too few instances and the score has no scale.
        p: The two-sided p-value of the test that the runs score the same.
        p_holm: The p-value after Holm's correction for all the pairs on all the scenarios that were compared.
        test: The test that gave `p`: "mcnemar_exact", "sign_flip", "delong", "permutation" or, overall, "t".
        a: The label of the first run.
        b: The label of the second run.
        wins: The number of instances on which `b` did better than `a`, on average over any trials. If the metric
            declares no direction, it counts the higher scores.
        ties: The number of instances on which they did equally well.
        losses: The number of instances on which `b` did worse than `a`.
        detectable: The minimum detectable difference at 80% power, or None if it cannot be estimated.
        verdict: `b` is "better" or "worse" if `p_holm` < 0.05. Otherwise "too_close", or "no_difference" if all tie.
            If the metric declares no direction, "higher" and "lower" replace the first two.
        group: The scenario's group of benchmarks, such as "clear". It is empty if there is none, and for a mean.
        part: The scenario's name within that group, such as "chronic_pain".
        field: The name of the extracted field, in a comparison's `fields`. Otherwise it is empty.
        p_is_bound: Whether `p` is the smallest that the test's resamples can give, so that the true one may be smaller.
    """

    scenario: str
    metric: str
    n: int
    difference: float
    ci: tuple[float, float] | None
    p: float
    p_holm: float
    test: str
    a: str
    b: str
    wins: int
    ties: int
    losses: int
    detectable: float | None
    verdict: str = ""
    group: str = ""
    part: str = ""
    field: str = ""
    p_is_bound: bool = False

    def reversed(self) -> "Difference":
        """Return the same comparison with the two runs swapped."""
        return replace(
            self,
            a=self.b,
            b=self.a,
            difference=0.0 - self.difference,
            ci=self.ci and (0.0 - self.ci[1], 0.0 - self.ci[0]),
            wins=self.losses,
            losses=self.wins,
            verdict=OPPOSITES.get(self.verdict, self.verdict),
        )


@dataclass(frozen=True)
class LeaderboardRow:
    """One run's score on one scenario, over the instances that all the compared runs share.

    Attributes:
        scenario: The name of the scenario, or of a group of benchmarks (such as CLEAR) for its members' mean.
        metric: The name of the score by which the runs are ranked.
        run: The run's label, which is usually its model's name.
        n: The number of shared instances that count towards this metric.
        mean: The run's score.
        ci: The 95% interval of the score, or None if it cannot be estimated.
        cost_per_1000: The cost in dollars of the model's responses to 1,000 such instances, without judges, if known.
        median_seconds: The model's median time for a response over its whole run, if known.
        figures: The task's own statistics on those instances, such as sensitivity or a field's F1.
        screening: Those of a task with a positive class, as a result has them.
        fields: Those of an extraction, as a result has them.
        baseline_score: What the task's trivial baseline would score, if that is known for this metric.
    """

    scenario: str
    metric: str
    run: str
    n: int
    mean: float
    ci: tuple[float, float] | None
    cost_per_1000: float | None = None
    median_seconds: float | None = None
    figures: list[Figure] = field(default_factory=list)
    screening: Screening | None = None
    fields: dict[str, FieldStats] = field(default_factory=dict)
    baseline_score: float | None = None

    def get(self, name: str) -> Figure | None:
        """Return one of the figures, or None if it is not defined."""
        return next((figure for figure in self.figures if figure.name == name), None)


def compare_pairs(
    scenario: str, estimator: Estimator, rows: Sequence[PairedRecords], labels: Sequence[str]
) -> list[Difference]:
    """Return the difference between each pair of runs, or an empty list if the score is not defined on these rows.

    `verdict` is empty and `p_holm` is uncorrected until the list goes through `add_verdicts`.
    """
    score, runs = estimator.score, split_by_run(estimator, rows)
    lists = [(estimator.list_values(run), estimator.list_outcomes(run)) for run in runs if len(runs) > 1]
    pairs = []
    for a, b in combinations(range(len(runs)), 2):
        changes, gains = map(subtract_pairwise, lists[a], lists[b])
        change, detectable = estimate_paired_ci(score, estimator.estimate_change(runs[0], changes))
        p, test = estimator.run_test(runs[a], runs[b], changes)
        outcomes = Counter(_classify_change(score, gain) for gain in _sum_over_trials(runs[a], gains))
        pair = Difference(
            scenario=scenario,
            metric=score.name,
            n=count_instances(runs[a]),
            difference=change.mean,
            ci=change.ci,
            p=p,
            p_holm=p,
            test=test,
            a=labels[a],
            b=labels[b],
            wins=outcomes["better"] + outcomes["higher"],
            ties=outcomes["no_difference"],
            losses=outcomes["worse"] + outcomes["lower"],
            detectable=detectable,
            p_is_bound=test in ("sign_flip", "permutation") and p < 1 / RESAMPLES,
        )
        pairs.append(pair)
    return pairs


def _sum_over_trials(records: Sequence[Record], gains: Sequence[float]) -> list[float]:
    """Return one gain for each instance."""
    totals: defaultdict[tuple[str, str], float] = defaultdict(float)
    for record, gain in zip(records, gains, strict=True):
        totals[record.scenario, record.id] += gain
    return [round(total, 12) for total in totals.values()]


def add_verdicts(score: Score, pairs: Sequence[Difference]) -> list[Difference]:
    """Return the pairs with `p_holm` set by Holm's correction over all of them, and the `verdict` that follows."""
    return add_verdicts_together([score], [pairs])[0]


def add_verdicts_together(scores: Sequence[Score], lists: Sequence[Sequence[Difference]]) -> list[list[Difference]]:
    """Do as `add_verdicts`, with one correction over several lists of pairs. `scores` has each list's score."""
    adjusted = iter(adjust_holm([pair.p for pairs in lists for pair in pairs]))
    return [
        [
            replace(pair, p_holm=p, verdict=_decide_verdict(score, pair, p))
            for pair, p in zip(pairs, adjusted, strict=False)
        ]
        for score, pairs in zip(scores, lists, strict=True)
    ]


def is_possible_difference(size: float, score: Score) -> bool:
    """Return whether the score's scale has room for a difference of this size."""
    return not score.scale or size <= score.scale[1] - score.scale[0]


def find_pair(pairs: Sequence[Difference], a: str, b: str) -> Difference:
    """Return the difference of run `b` minus run `a`, in whichever order that pair was computed."""
    pair = next(pair for pair in pairs if {pair.a, pair.b} == {a, b})
    return pair if pair.b == b else pair.reversed()


def rank_runs(
    scenario: str, task: TaskType, estimator: Estimator, rows: Sequence[PairedRecords], labels: Sequence[str]
) -> list[LeaderboardRow]:
    """Return a leaderboard row for each run whose score can be estimated, the best first.

    If the score declares no direction, the runs keep their order.
    """
    score, ranking = estimator.score, []
    for label, counted, records in zip(labels, split_by_run(estimator, rows), zip(*rows, strict=True), strict=True):
        if estimate := estimator.estimate(counted):
            row = LeaderboardRow(
                scenario=scenario,
                metric=score.name,
                run=label,
                n=count_instances(counted),
                mean=estimate.mean,
                ci=estimate.ci,
                cost_per_1000=compute_cost_per_1000(records),
                **arrange_row_figures(list(task.compute_figures(records)), records[0].positive),
                baseline_score=task.score_baseline_by(score, records),
            )
            ranking.append(row)
    if score.higher_is_better is None:
        return ranking
    return sorted(ranking, key=lambda row: row.mean, reverse=score.higher_is_better)


def compute_cost_per_1000(records: Sequence[Record]) -> float | None:
    """Return the dollars for 1,000 answered instances, or None if there are none or any of their costs is unknown."""
    costs = [record.cost for record in records if record.status not in UNANSWERED]
    return None if None in costs or not costs else 1000 * fmean(cost or 0 for cost in costs)


def split_by_run(estimator: Estimator, rows: Sequence[PairedRecords]) -> list[Sequence[Record]]:
    """Return each run's records for the instances that count towards the metric, or an empty list if none does."""
    counted = estimator.select_positions(*zip(*rows, strict=True)) if rows else ()
    return list(zip(*(rows[index] for index in counted), strict=True))


def _decide_verdict(score: Score, pair: Difference, p: float) -> str:
    """Return a pair's `verdict`, given its corrected p-value.

    Ties alone do not make the runs equal: two that are wrong on the same notes, in different ways, can differ in PPV.
    """
    if p < ALPHA:
        return _classify_change(score, pair.difference)
    return "no_difference" if pair.ties == pair.n and abs(pair.difference) < EPSILON else "too_close"


def _classify_change(score: Score, change: float) -> str:
    """Return "better", "worse" or "no_difference", or "higher" or "lower" if the score declares no direction."""
    if not change:
        return "no_difference"
    if score.higher_is_better is None:
        return "higher" if change > 0 else "lower"
    return "better" if (change > 0) == score.higher_is_better else "worse"
