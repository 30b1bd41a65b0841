"""What each judge of a jury gave."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from minimed.analysis.signature import make_jury_signature
from minimed.judges.rubric import Rubric
from minimed.stats.agreement import compute_kappa, compute_spearman
from minimed.stats.inference import estimate_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.results import Agreement, JudgeStats, JuryStats, ModelSummary, Record, get_score
from minimed.types import JURY


def summarize_jury(records: Sequence[Record], judges: Sequence[ModelSummary], rubric: Rubric) -> JuryStats:
    graded = [record for record in records if not record.fallback]
    pairs = [(a.name, b.name) for a, b in combinations(judges, 2)]
    return JuryStats(
        signature=make_jury_signature(judges),
        rubric=rubric.label,
        fallbacks=dict(Counter(record.fallback for record in records if record.fallback).most_common()),
        judges=[_summarize_judge(records, judge, rubric, is_alone=len(judges) == 1) for judge in judges],
        agreement=[Agreement(pair, _compute_judge_kappa(records, pair, rubric.axes)) for pair in pairs],
        length_correlation=compute_spearman([(len(record.response), get_score(record, JURY)) for record in graded]),
        axes=rubric.axes,
        scale=rubric.scale,
        template=rubric.template + rubric.json_ending,
        criteria=rubric.criteria,
        rubric_source=rubric.source,
    )


def _summarize_judge(records: Sequence[Record], judge: ModelSummary, rubric: Rubric, is_alone: bool) -> JudgeStats:
    verdicts = [record.verdicts[judge.name] for record in records if record.verdicts]
    graded = [record for record in records if record.verdicts and record.verdicts[judge.name].scores]
    valid = [record.verdicts[judge.name] for record in graded]
    judge_scores = [rubric.score_verdicts([verdict]) for verdict in valid]
    grade_counts = Counter(score for verdict in valid for score in verdict.scores.values())
    without_judge = [
        rubric.score_verdicts(v for name, v in record.verdicts.items() if name != judge.name) for record in records
    ]
    return JudgeStats(
        name=judge.name,
        method=judge.method,
        valid=len(valid),
        invalid=dict(Counter(verdict.invalid for verdict in verdicts if verdict.invalid).most_common()),
        score=estimate_ci(rubric.declares, judge_scores, SampleDesign.from_records(graded)) if valid else None,
        axes={axis: fmean(verdict.scores[axis] for verdict in valid) for axis in rubric.axes if valid},
        distribution=tuple(grade_counts[grade] for grade in rubric.grades),
        jury_without=None
        if is_alone
        else estimate_ci(rubric.declares, without_judge, SampleDesign.from_records(records)),
        repaired=sum(verdict.repaired for verdict in valid),
    )


def _compute_judge_kappa(records: Sequence[Record], judges: tuple[str, str], axes: Sequence[str]) -> float | None:
    scores = ([record.verdicts[judge].scores for judge in judges] for record in records if record.verdicts)
    both = [(a, b) for a, b in scores if a and b]
    return compute_kappa([(a[axis], b[axis]) for a, b in both] for axis in axes)
