"""Runs set against each other on the instances that they share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from minimed.analysis.comparable import Row
from minimed.analysis.sampling import Design
from minimed.analysis.statistics import ALPHA, estimate, holm, is_proportion, paired_interval, paired_p
from minimed.types import Score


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


@dataclass(frozen=True)
class Standing:
    scenario: str
    metric: str
    run: str
    n: int
    mean: float
    ci: tuple[float, float] | None


def pairs_of(scenario: str, score: Score, rows: Sequence[Row], labels: Sequence[str]) -> list[Difference]:
    design = Design.of([row[0] for row in rows])
    binary = is_proportion(score, [record.scores[score.name] for row in rows for record in row])
    pairs = []
    for a, b in combinations(range(len(labels)), 2):
        # Rounded, so that the last bits of a float do not turn a tie into a win.
        changes = [round(row[b].scores[score.name] - row[a].scores[score.name], 12) for row in rows]
        change, detectable = paired_interval(score, changes, design)
        p, test = paired_p(changes, design, binary)
        outcomes = Counter(_outcome(score, value) for value in changes)
        pair = Difference(
            scenario=scenario,
            metric=score.name,
            n=len(rows),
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


def with_verdicts(score: Score, family: Sequence[Difference]) -> list[Difference]:
    adjusted = holm([pair.p for pair in family])
    return [replace(pair, p_holm=p, verdict=_verdict(score, pair, p)) for pair, p in zip(family, adjusted, strict=True)]


def standings_of(scenario: str, score: Score, rows: Sequence[Row], labels: Sequence[str]) -> list[Standing]:
    """The best first."""
    design, standings = Design.of([row[0] for row in rows]), []
    for number, label in enumerate(labels):
        found = estimate(score, [row[number].scores[score.name] for row in rows], design)
        standings.append(Standing(scenario, score.name, label, len(rows), found.mean, found.ci))
    return sorted(standings, key=lambda standing: standing.mean, reverse=score.higher_is_better is not False)


def _verdict(score: Score, pair: Difference, p: float) -> str:
    if pair.ties == pair.n:
        return "no_difference"
    return _outcome(score, pair.difference) if p < ALPHA else "too_close"


def _outcome(score: Score, change: float) -> str:
    if not change:
        return "no_difference"
    gain = -change if score.higher_is_better is False else change
    return "better" if gain > 0 else "worse"
