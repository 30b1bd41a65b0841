"""How far a jury's score can be trusted."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import correlation, fmean, pvariance

from minimed.analysis.sampling import Design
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
        agreement=[Agreement(pair, _kappa(records, pair, rubric.axes)) for pair in pairs],
        length_correlation=_spearman([len(r.response) for r in graded], [r.scores[JURY] for r in graded]),
        axes=rubric.axes,
        scale=rubric.scale,
        template=rubric.template + rubric.json_ending,
        criteria=rubric.criteria,
    )


def _judge(records: Sequence[Record], judge: ModelUse, rubric: Rubric, alone: bool) -> JudgeStats:
    verdicts = [record.verdicts[judge.name] for record in records if record.verdicts]
    graded = [record for record in records if record.verdicts and record.verdicts[judge.name].scores]
    valid = [record.verdicts[judge.name] for record in graded]
    own = [rubric.score([verdict]) for verdict in valid]
    given = Counter(score for verdict in valid for score in verdict.scores.values())
    others = [rubric.score(v for name, v in record.verdicts.items() if name != judge.name) for record in records]
    return JudgeStats(
        name=judge.name,
        method=judge.method,
        valid=len(valid),
        invalid=dict(Counter(verdict.invalid for verdict in verdicts if verdict.invalid).most_common()),
        score=estimate(rubric.declares, own, Design.of(graded)) if valid else None,
        axes={axis: fmean(verdict.scores[axis] for verdict in valid) for axis in rubric.axes if valid},
        distribution=tuple(given[grade] for grade in rubric.grades),
        jury_without=None if alone else estimate(rubric.declares, others, Design.of(records)),
        repaired=sum(verdict.repaired for verdict in valid),
    )


def _kappa(records: Sequence[Record], judges: tuple[str, str], axes: Sequence[str]) -> float | None:
    """Cohen's kappa with quadratic weights: the judges' squared gap, against that of scores paired at random.

    The pairing is within each axis, or two judges who always give 3, 2 and 5 would agree perfectly.
    """
    scores = ([record.verdicts[judge].scores for judge in judges] for record in records if record.verdicts)
    both = [(a, b) for a, b in scores if a and b]
    if not both:
        return None
    seen = by_chance = 0.0
    for axis in axes:
        first, second = [a[axis] for a, _ in both], [b[axis] for _, b in both]
        seen += fmean((a - b) ** 2 for a, b in zip(first, second, strict=True))
        by_chance += pvariance(first) + pvariance(second) + (fmean(first) - fmean(second)) ** 2
    return 1 - seen / by_chance if by_chance else None


def _spearman(lengths: list[int], scores: list[float]) -> float | None:
    if len(lengths) < 3 or len(set(lengths)) < 2 or len(set(scores)) < 2:
        return None
    return correlation(_ranks(lengths), _ranks(scores))


def _ranks(values: Sequence[float]) -> list[float]:
    """Equal values share the mean of their ranks."""
    ordered = sorted(values)
    return [(bisect_left(ordered, value) + bisect_right(ordered, value)) / 2 for value in values]
