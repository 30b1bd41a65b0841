"""How far a jury's score can be trusted."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import correlation, fmean, pvariance

from minimed.analysis.signature import jury_signature
from minimed.analysis.statistics import estimate
from minimed.judges.verdicts import AXES, jury_score
from minimed.store.results import Agreement, JudgeStats, JuryStats, ModelUse, Record

SCALE = [1, 2, 3, 4, 5]


def jury_stats(records: Sequence[Record], judges: Sequence[ModelUse], rubric: str) -> JuryStats:
    graded = [record for record in records if not record.fallback]
    pairs = [(a.name, b.name) for a, b in combinations(judges, 2)]
    return JuryStats(
        signature=jury_signature(judges),
        rubric=rubric,
        fallbacks=dict(Counter(record.fallback for record in records if record.fallback).most_common()),
        judges=[_judge(records, judge, alone=len(judges) == 1) for judge in judges],
        agreement=[Agreement(pair, _kappa(_side_by_side(records, *pair))) for pair in pairs],
        length_correlation=_spearman([len(r.response) for r in graded], [r.scores["jury"] for r in graded]),
    )


def _judge(records: Sequence[Record], judge: ModelUse, alone: bool) -> JudgeStats:
    verdicts = [record.verdicts[judge.name] for record in records if record.verdicts]
    valid = [verdict for verdict in verdicts if verdict.scores]
    given = Counter(score for verdict in valid for score in verdict.scores.values())
    others = [jury_score(v for name, v in record.verdicts.items() if name != judge.name) for record in records]
    return JudgeStats(
        name=judge.name,
        method=judge.method,
        valid=len(valid),
        invalid=dict(Counter(verdict.invalid for verdict in verdicts if verdict.invalid).most_common()),
        score=estimate("jury", [jury_score([verdict]) for verdict in valid]) if valid else None,
        axes={axis: fmean(verdict.scores[axis] for verdict in valid) for axis in AXES if valid},
        distribution=tuple(given[score] for score in SCALE),
        jury_without=None if alone else estimate("jury", others),
    )


def _side_by_side(records: Sequence[Record], first: str, second: str) -> list[tuple[int, int]]:
    both = [(r.verdicts[first].scores, r.verdicts[second].scores) for r in records if r.verdicts]
    return [(a[axis], b[axis]) for a, b in both if a and b for axis in AXES]


def _kappa(pairs: list[tuple[int, int]]) -> float | None:
    """Cohen's kappa with quadratic weights: the judges' squared gap, against that of scores paired at random."""
    if len({score for pair in pairs for score in pair}) < 2:  # agreement by chance is then total
        return None
    first, second = [a for a, _ in pairs], [b for _, b in pairs]
    by_chance = pvariance(first) + pvariance(second) + (fmean(first) - fmean(second)) ** 2
    return 1 - fmean((a - b) ** 2 for a, b in pairs) / by_chance


def _spearman(lengths: list[int], scores: list[float]) -> float | None:
    if len(lengths) < 3 or len(set(lengths)) < 2 or len(set(scores)) < 2:
        return None
    return correlation(_ranks(lengths), _ranks(scores))


def _ranks(values: Sequence[float]) -> list[float]:
    """Equal values share the mean of their ranks."""
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value)) / 2 for value in values]
