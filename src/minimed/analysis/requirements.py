"""Check the thresholds of `--require`: whether a result's whole 95% interval is at least as good as a given value."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from minimed.errors import InputError, describe_unknown_name
from minimed.metrics.metric import get_limits
from minimed.scenarios.registry import get_task_type
from minimed.stats.estimator import Estimator, find_estimator
from minimed.store.results import Record, Requirement, Result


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
    required: Mapping[str, float], result: Result, records: Sequence[Record]
) -> Iterator[Requirement]:
    """Yield the outcome of each threshold whose metric this result has. A figure with no interval fails."""
    estimators = get_task_type(result.about).list_estimators(result)
    for name, value in required.items():
        if estimator := find_estimator(estimators, name):
            estimate, score = estimator.estimate_where_defined(records), estimator.score
            mean, ci = (estimate.mean, estimate.ci) if estimate else (None, None)
            passed = bool(ci and _is_at_least_as_good(ci, value, bool(score.higher_is_better)))
            yield Requirement(result.scenario, score.name, value, bool(score.higher_is_better), mean, ci, passed)


def _is_at_least_as_good(ci: Iterable[float], value: float, higher_is_better: bool) -> bool:
    """Compare the interval as it is displayed, so that a reader never sees 0.900 fail a threshold of 0.9."""
    low, high = (round(end, 3) for end in ci)
    return low >= value if higher_is_better else high <= value
