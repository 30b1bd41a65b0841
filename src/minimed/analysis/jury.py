"""How far a jury's score can be trusted."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import correlation, fmean, pvariance

from minimed.analysis.signature import jury_signature
from minimed.analysis.statistics import estimate
from minimed.judges.rubric import Rubric
from minimed.store.results import Agreement, JudgeStats, JuryStats, ModelUse, Record
from minimed.types import JURY


def jury_stats(records: Sequence[Record], judges: Sequence[ModelUse], rubric: Rubric) -> JuryStats:
    graded = [record for record in records if not record.fallback]
    pairs = [(a.name, b.name) for a, b in combinations(judges, 2)]
    return JuryStats(
        signature=jury_signature(judges),
        rubric=rubric.label,
        fallbacks=dict(Counter(record.fallback for record in records if record.fallback).most_common()),
        judges=[_judge(records, judge, rubric, alone=len(judges) == 1) for judge in judges],
        agreement=[Agreement(pair, _kappa(_side_by_side(records, *pair))) for pair in pairs],
        length_correlation=_spearman([len(r.response) for r in graded], [r.scores[JURY] for r in graded]),
        axes=rubric.axes,
        scale=rubric.scale,
        template=rubric.template + rubric.json_ending,
    )


def _judge(records: Sequence[Record], judge: ModelUse, rubric: Rubric, alone: bool) -> JudgeStats:
    verdicts = [record.verdicts[judge.name] for record in records if record.verdicts]
    valid = [verdict for verdict in verdicts if verdict.scores]
    given = Counter(score for verdict in valid for score in verdict.scores.values())
    others = [rubric.score(v for name, v in record.verdicts.items() if name != judge.name) for record in records]
    return JudgeStats(
        name=judge.name,
        method=judge.method,
        valid=len(valid),
        invalid=dict(Counter(verdict.invalid for verdict in verdicts if verdict.invalid).most_common()),
        score=estimate(rubric.declares, [rubric.score([verdict]) for verdict in valid]) if valid else None,
        axes={axis: fmean(verdict.scores[axis] for verdict in valid) for axis in rubric.axes if valid},
        distribution=tuple(given[grade] for grade in rubric.grades),
        jury_without=None if alone else estimate(rubric.declares, others),
        repaired=sum(verdict.repaired for verdict in valid),
    )


def _side_by_side(records: Sequence[Record], first: str, second: str) -> list[tuple[int, int]]:
    both = [(r.verdicts[first].scores, r.verdicts[second].scores) for r in records if r.verdicts]
    return [(a[axis], b[axis]) for a, b in both if a and b for axis in a]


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
