"""Runs set against each other on the instances that they share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

from minimed.analysis.compare.checks import PairedRecords
from minimed.stats.estimator import Estimator
from minimed.stats.inference import ALPHA, adjust_holm, estimate_paired_ci
from minimed.store.results import Record, Screening
from minimed.tasks.task import TaskType
from minimed.types import UNANSWERED, Score

TEST_NAMES = {
    "mcnemar_exact": "exact McNemar test",
    "sign_flip": "paired sign-flip test",
    "delong": "DeLong's test",
    "permutation": "paired permutation test",
}


@dataclass(frozen=True)
class Difference:
    """`b` minus `a`. Wins are `b`'s."""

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
    verdict: str = ""  # "better", "worse", "too_close" or "no_difference"
    group: str = ""  # for a condition: the name of their mean, and its own name among them
    part: str = ""

    def reversed(self) -> "Difference":
        return replace(
            self,
            a=self.b,
            b=self.a,
            difference=0.0 - self.difference,
            ci=self.ci and (0.0 - self.ci[1], 0.0 - self.ci[0]),
            wins=self.losses,
            losses=self.wins,
            verdict={"better": "worse", "worse": "better"}.get(self.verdict, self.verdict),
        )


@dataclass(frozen=True)
class LeaderboardRow:
    scenario: str
    metric: str
    run: str
    n: int
    mean: float
    ci: tuple[float, float] | None
    screening: Screening | None = None
    cost_per_1000: float | None = None  # dollars for the candidate's replies to 1,000 notes like these
    median_seconds: float | None = None  # over the whole run


def compare_pairs(
    scenario: str, estimator: Estimator, rows: Sequence[PairedRecords], labels: Sequence[str]
) -> list[Difference]:
    """None for a scenario on which the score is not defined."""
    score, runs = estimator.score, split_by_run(estimator, rows)
    pairs = []
    for a, b in combinations(range(len(runs)), 2):
        changes = subtract_pairwise(estimator.list_values(runs[a]), estimator.list_values(runs[b]))
        change, detectable = estimate_paired_ci(score, changes, estimator.make_design(runs[0]))
        p, test = estimator.run_test(runs[a], runs[b], changes)
        gains = subtract_pairwise(estimator.list_outcomes(runs[a]), estimator.list_outcomes(runs[b]))
        outcomes = Counter(_classify_change(score, gain) for gain in gains)
        pair = Difference(
            scenario=scenario,
            metric=score.name,
            n=len(changes),
            difference=change.mean,
            ci=change.ci,
            p=p,
            p_holm=p,
            test=test,
            a=labels[a],
            b=labels[b],
            wins=outcomes["better"],
            ties=outcomes["no_difference"],
            losses=outcomes["worse"],
            detectable=detectable,
        )
        pairs.append(pair)
    return pairs


def add_verdicts(score: Score, pairs: Sequence[Difference]) -> list[Difference]:
    adjusted = adjust_holm([pair.p for pair in pairs])
    return [
        replace(pair, p_holm=p, verdict=_decide_verdict(score, pair, p))
        for pair, p in zip(pairs, adjusted, strict=True)
    ]


def find_pair(pairs: Sequence[Difference], a: str, b: str) -> Difference:
    """`b` minus `a`, whichever way it was reckoned."""
    pair = next(pair for pair in pairs if {pair.a, pair.b} == {a, b})
    return pair if pair.b == b else pair.reversed()


def rank_runs(
    scenario: str, task: TaskType, estimator: Estimator, rows: Sequence[PairedRecords], labels: Sequence[str]
) -> list[LeaderboardRow]:
    """The best first."""
    score, ranking = estimator.score, []
    for label, counted, records in zip(labels, split_by_run(estimator, rows), zip(*rows, strict=True), strict=True):
        if estimate := estimator.estimate(counted):
            screening, cost = task.summarize_screening(records), compute_cost_per_1000(records)
            ranking.append(
                LeaderboardRow(scenario, score.name, label, len(counted), estimate.mean, estimate.ci, screening, cost)
            )
    return sorted(ranking, key=lambda row: row.mean, reverse=score.higher_is_better is not False)


def compute_cost_per_1000(records: Sequence[Record]) -> float | None:
    costs = [record.cost for record in records if record.status not in UNANSWERED]
    return None if None in costs or not costs else 1000 * fmean(cost or 0 for cost in costs)


def split_by_run(estimator: Estimator, rows: Sequence[PairedRecords]) -> list[Sequence[Record]]:
    counted = estimator.select_positions(*zip(*rows, strict=True))
    return list(zip(*(rows[index] for index in counted), strict=True))


def subtract_pairwise(before: Sequence[float], after: Sequence[float]) -> list[float]:
    # Rounded, so that the last bits of a float do not turn a tie into a win.
    return [round(new - old, 12) for old, new in zip(before, after, strict=True)]


def _decide_verdict(score: Score, pair: Difference, p: float) -> str:
    if pair.ties == pair.n:
        return "no_difference"
    return _classify_change(score, pair.difference) if p < ALPHA else "too_close"


def _classify_change(score: Score, change: float) -> str:
    if not change:
        return "no_difference"
    gain = -change if score.higher_is_better is False else change
    return "better" if gain > 0 else "worse"
