"""Compute a jury's statistics for one result: what each judge gave, and how well the judges agree."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean

from minimed.graders.jury.rubric import Rubric
from minimed.results.signature import make_jury_signature
from minimed.stats.agreement import compute_kappa, compute_spearman
from minimed.stats.inference import estimate_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.results import (
    Agreement,
    JudgeStats,
    JuryStats,
    ModelSummary,
    Record,
    average_over_trials,
    get_score,
    tally_over_trials,
)
from minimed.types import JURY


def summarize_jury(records: Sequence[Record], judges: Sequence[ModelSummary], rubric: Rubric, trials: int) -> JuryStats:
    """Return the statistics of each judge, the agreement of each pair, and the correlation of score with length."""
    graded = [record for record in records if not record.fallback]
    pairs = [(a.name, b.name) for a, b in combinations(judges, 2)]
    return JuryStats(
        signature=make_jury_signature(judges),
        rubric=rubric.label,
        fallbacks=tally_over_trials((record.fallback for record in records if record.fallback), trials),
        judges=[_summarize_judge(records, judge, rubric, trials, len(judges) == 1) for judge in judges],
        agreement=[Agreement(pair, _compute_judge_kappa(records, pair, rubric.axes)) for pair in pairs],
        length_correlation=compute_spearman([(len(record.response), get_score(record, JURY)) for record in graded]),
        axes=rubric.axes,
        scale=rubric.scale,
        template=rubric.template + rubric.json_instructions,
        criteria=rubric.criteria,
        rubric_source=rubric.source,
    )


def _summarize_judge(
    records: Sequence[Record], judge: ModelSummary, rubric: Rubric, trials: int, is_alone: bool
) -> JudgeStats:
    verdicts = [record.verdicts[judge.name] for record in records if record.verdicts]
    graded = [record for record in records if record.verdicts and record.verdicts[judge.name].scores]
    valid = [record.verdicts[judge.name] for record in graded]
    judge_scores = [rubric.score_verdicts([verdict]) for verdict in valid]
    grade_counts = Counter(score for verdict in valid for score in verdict.scores.values())
    without_judge = [
        rubric.score_verdicts(v for name, v in record.verdicts.items() if name != judge.name) for record in records
    ]
    design = SampleDesign.from_records(records)
    return JudgeStats(
        name=judge.name,
        method=judge.method,
        valid=average_over_trials(len(valid), trials),
        invalid=tally_over_trials((verdict.invalid for verdict in verdicts if verdict.invalid), trials),
        score=estimate_ci(rubric.declares, judge_scores, SampleDesign.from_records(graded)) if valid else None,
        axes={axis: fmean(verdict.scores[axis] for verdict in valid) for axis in rubric.axes if valid},
        distribution=tuple(average_over_trials(grade_counts[grade], trials) for grade in rubric.grades),
        jury_without=None if is_alone else estimate_ci(rubric.declares, without_judge, design),
        repaired=average_over_trials(sum(verdict.repaired for verdict in valid), trials),
    )


def _compute_judge_kappa(records: Sequence[Record], judges: tuple[str, str], axes: Sequence[str]) -> float | None:
    """Return the weighted kappa of two judges, over the responses for which both gave a valid verdict."""
    scores = ([record.verdicts[judge].scores for judge in judges] for record in records if record.verdicts)
    both = [(a, b) for a, b in scores if a and b]
    return compute_kappa([(a[axis], b[axis]) for a, b in both] for axis in axes)
