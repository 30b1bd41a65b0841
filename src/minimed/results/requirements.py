"""Check the thresholds of `--require`: whether a result's whole 95% interval is at least as good as a given value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from minimed.errors import InputError, describe_unknown_name
from minimed.formatting import pluralize
from minimed.graders.grader import get_limits
from minimed.results.graded import GradedBenchmark
from minimed.stats.bounds import MIN_CLUSTERS_WITHOUT_SCALE, BoundedSample, Interval
from minimed.stats.estimator import (
    Estimator,
    assume_observed_range,
    find_estimator,
    loses_scenarios,
    penalize_missing_response,
)
from minimed.stats.inference import is_proportion
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import AT_PREVALENCE
from minimed.store.results import Record, Requirement, Result, count_instances, get_score, repeats_first_trial
from minimed.tasks.choice.probabilities import BRIER
from minimed.types import CUSTOM, Score
from minimed.warnings import make_warning


def validate_requirements(required: Mapping[str, float], estimators: Sequence[Estimator]) -> None:
    """Raise InputError if a threshold could not be checked. `estimators` are those that the run's results will have."""
    for name, value in required.items():
        if not (estimator := find_estimator(estimators, name)):
            unknown = describe_unknown_name("metric", name, dict.fromkeys(one.score.name for one in estimators))
            raise InputError(f"--require: {unknown} A custom score counts only if its metric declares it.")
        score = estimator.score
        if score.higher_is_better is None:
            raise InputError(f"--require: {score.name} does not declare whether higher is better. Declare it.")
        if (limits := get_limits(score)) and not limits[0] <= value <= limits[1]:
            raise InputError(f"--require: give {score.name} a value from {limits[0]:g} to {limits[1]:g}.")


def check_requirements(
    required: Mapping[str, float], result: Result, benchmark: GradedBenchmark
) -> Iterator[Requirement]:
    """Yield the outcome of each threshold whose metric this result has, or would have if it had not been withheld."""
    records = benchmark.records
    if repeats_first_trial(records):
        records = [record for record in records if not record.trial]
    estimators = result.task.list_estimators(result)
    has_probabilities = any(score.name == BRIER.name for score in benchmark.declared)
    planned = [*map(Estimator, benchmark.declared), *result.task.list_aggregates(has_probabilities)]
    for name, value in required.items():
        if estimator := find_estimator(estimators, name):
            requirement = _check_requirement(result.scenario, estimator, value, records)
            yield _move_to_prevalence(requirement, result) if estimator.score.name in ("ppv", "npv") else requirement
        elif withheld := find_estimator(planned, name):  # such as AUROC, which must not pass by its absence
            score = withheld.score
            yield Requirement(result.scenario, score.name, value, bool(score.higher_is_better), None, None, False)


def _move_to_prevalence(requirement: Requirement, result: Result) -> Requirement:
    """Return a requirement on a predictive value, checked at the user's own prevalence if one was given."""
    if result.about.prevalence is None:
        return requirement
    estimate = result.get(requirement.metric, AT_PREVALENCE)
    mean, ci = (estimate.mean, estimate.ci) if estimate else (None, None)
    passed = bool(ci and _is_at_least_as_good(ci, requirement.value, higher_is_better=True))
    return replace(requirement, metric=f"{requirement.metric}_at_prevalence", mean=mean, ci=ci, passed=passed)


def _check_requirement(scenario: str, estimator: Estimator, value: float, records: Sequence[Record]) -> Requirement:
    """Return the outcome of one threshold. A figure that is undefined, or has no interval, fails."""
    score, higher_is_better = estimator.score, bool(estimator.score.higher_is_better)
    bounded = assume_observed_range(estimator, records).score
    records = [penalize_missing_response(bounded, record) for record in records]
    all_right = [replace(record, answer=record.truth, flagged="") for record in records]
    estimate = None if loses_scenarios(estimator, all_right, records) else estimator.estimate_where_defined(records)
    mean, ci = (estimate.mean, estimate.ci) if estimate else (None, None)
    scored = [record for record in records if record.scores.get(score.name) is not None]
    warnings: tuple[str, ...] = ()
    if scored and not is_proportion(score, [get_score(record, score.name) for record in scored]):
        ci = _bound_mean(bounded, scored, has_limits=bool(get_limits(score)))
        if ci and score.floor is not None:
            ci = max(score.floor, ci[0]), max(score.floor, ci[1])
        if not get_limits(score):
            warnings = (make_warning("gate_without_scale" if ci else "scale_needed", score.name).text,)
    needs_every_instance = score.kind == CUSTOM and not score.applies_to_some
    if needs_every_instance and scored and (unscored := describe_unscored(score, records)):
        advice = "If the instance alone decides where the score applies, declare applies_to_some=True."
        ci, warnings = None, (f"It has {unscored}. {advice}",)
    passed = bool(ci and _is_at_least_as_good(ci, value, higher_is_better))
    return Requirement(scenario, score.name, value, higher_is_better, mean, ci, passed, warnings)


def describe_unscored(score: Score, records: Sequence[Record]) -> str:
    """Say how many of the records that a gate needs lack the score, or return "" if none does.

    A metric may give None because of the response, as for a refusal, so the others cannot stand in for those.
    """
    if not (missing := count_instances(record for record in records if record.scores.get(score.name) is None)):
        return ""
    return (
        f"no {score.name} on {missing:,} of the {pluralize(count_instances(records), 'instance')} that the gate needs, "
        "which could hide a loss. Have the metric give those responses a score in place of None"
    )


def _bound_mean(score: Score, records: Sequence[Record], has_limits: bool) -> Interval | None:
    """Return bounds that allow for rare bad values that the sample lacks, as a t interval does not.

    Unless `has_limits`, the score's limits are only the observed range, which takes many values that are not all equal.
    """
    design, limits = SampleDesign.from_records(records), get_limits(score)
    if not limits or not (has_limits or (design.n_clusters >= MIN_CLUSTERS_WITHOUT_SCALE and limits[0] < limits[1])):
        return None
    return BoundedSample.from_design([get_score(record, score.name) for record in records], design, limits).bound_mean()


def _is_at_least_as_good(ci: Iterable[float], value: float, higher_is_better: bool) -> bool:
    """Compare the interval as it is displayed, so that a reader never sees 0.900 fail a threshold of 0.9."""
    low, high = (round(end, 3) for end in ci)
    return low >= value if higher_is_better else high <= value
