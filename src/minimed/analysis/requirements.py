"""Check the thresholds of `--require`: whether a result's whole 95% interval is at least as good as a given value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from minimed.errors import InputError, describe_unknown_name
from minimed.metrics.metric import get_limits
from minimed.scenarios.registry import get_task_type
from minimed.stats.bounds import BoundedSample
from minimed.stats.estimator import (
    Estimator,
    assume_observed_range,
    find_estimator,
    loses_scenarios,
    penalize_missing_response,
)
from minimed.stats.inference import is_proportion
from minimed.stats.sampling import SampleDesign
from minimed.store.results import ModelSummary, Record, Requirement, Result, get_screening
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
            raise InputError(f"--require: {score.name} runs from {limits[0]:g} to {limits[1]:g}. Give a value between.")


def check_requirements(
    required: Mapping[str, float], result: Result, records: Sequence[Record], model: ModelSummary
) -> Iterator[Requirement]:
    """Yield the outcome of each threshold whose metric this result has."""
    estimators = get_task_type(result.about).list_estimators(result)
    for name, value in required.items():
        if estimator := find_estimator(estimators, name):
            requirement = _check_requirement(result.scenario, estimator, value, records, model)
            yield _move_to_prevalence(requirement, result) if estimator.score.name in ("ppv", "npv") else requirement


def _move_to_prevalence(requirement: Requirement, result: Result) -> Requirement:
    """Return a requirement on a predictive value, checked at the user's own prevalence if one was given."""
    if result.about.prevalence is None:
        return requirement
    screening = get_screening(result)
    estimate = getattr(screening and screening.at_prevalence, requirement.metric, None)
    mean, ci = (estimate.mean, estimate.ci) if estimate else (None, None)
    passed = bool(ci and _is_at_least_as_good(ci, requirement.value, higher_is_better=True))
    return replace(requirement, metric=f"{requirement.metric}_at_prevalence", mean=mean, ci=ci, passed=passed)


def _check_requirement(
    scenario: str, estimator: Estimator, value: float, records: Sequence[Record], model: ModelSummary
) -> Requirement:
    """Return the outcome of one threshold. A figure that is undefined, or has no interval, fails."""
    score, higher_is_better = estimator.score, bool(estimator.score.higher_is_better)
    bounded = assume_observed_range(estimator, records).score
    records = [penalize_missing_response(bounded, record) for record in records]
    all_right = [replace(record, answer=record.truth, flagged="") for record in records]
    estimate = None if loses_scenarios(estimator, all_right, records) else estimator.estimate_where_defined(records)
    mean, ci = (estimate.mean, estimate.ci) if estimate else (None, None)
    passed = bool(ci and _is_at_least_as_good(ci, value, higher_is_better))
    warnings = tuple(_find_warnings(estimator, value, records, model)) if passed else ()
    return Requirement(scenario, score.name, value, higher_is_better, mean, ci, passed, warnings)


def _find_warnings(estimator: Estimator, value: float, records: Sequence[Record], model: ModelSummary) -> Iterator[str]:
    """Yield the reasons to doubt a threshold that was met."""
    if stored := model.from_cache + model.from_folder:
        yield make_warning("gate_on_stored_responses", f"{stored:,} of {stored + model.received:,}").text
    score = estimator.score
    values = [one for record in records if (one := record.scores.get(score.name)) is not None]
    if not values or is_proportion(score, values):
        return
    # A t interval sees only the values in the sample. The gate's bound also allows for those that the sample lacks.
    design = SampleDesign.from_records([record for record in records if record.scores[score.name] is not None])
    limits = get_limits(score)
    bounds = BoundedSample.from_design(values, design, limits).bound_mean() if limits else None
    if not bounds or not _is_at_least_as_good(bounds, value, bool(score.higher_is_better)):
        yield make_warning("rare_losses_not_ruled_out", score.name).text


def _is_at_least_as_good(ci: Iterable[float], value: float, higher_is_better: bool) -> bool:
    """Compare the interval as it is displayed, so that a reader never sees 0.900 fail a threshold of 0.9."""
    low, high = (round(end, 3) for end in ci)
    return low >= value if higher_is_better else high <= value
