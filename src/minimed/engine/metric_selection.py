"""Decide which metrics each benchmark of a run gets, from `--metrics`, its scenario and its task type."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

from minimed.data.plugins import is_plugin
from minimed.errors import InputError, describe_unknown_name
from minimed.formatting import join_truncated
from minimed.graders.bertscore import BERTScore
from minimed.graders.custom import CustomMetric, load_custom_metrics
from minimed.graders.grader import JudgedMetric, TextMetric
from minimed.graders.registry import TEXT_METRICS
from minimed.options import Options
from minimed.registry import JUDGED_METRICS, list_task_types
from minimed.tasks.choice.classification import ANSWER_MATCH
from minimed.tasks.choice.probabilities import AUROC, BRIER, LIKELIEST_OPTION_MATCH
from minimed.types import JURY, Benchmark

log = logging.getLogger("minimed")

WITH_BERTSCORE = ("mtsamples_procedures", "mtsamples_replicate")  # it is slow, so the others get it only on request


@dataclass(frozen=True)
class MetricSelection:
    """The metrics that one benchmark gets besides its task type's own scores."""

    built_in: list[TextMetric]
    custom: list[CustomMetric]
    judged: list[JudgedMetric]
    has_jury: bool


def list_metric_names() -> list[str]:
    """Return the names that `--metrics` takes."""
    return list(
        dict.fromkeys([JURY, *_list_answer_metrics(), *(metric.name for metric in TEXT_METRICS), *JUDGED_METRICS])
    )


def select_metrics(benchmarks: Sequence[Benchmark], options: Options, has_judges: bool) -> dict[str, MetricSelection]:
    """Return each benchmark's metrics, by its name. Raise InputError for a metric that is asked for but cannot run."""
    choices = options.metrics
    if choices is not None and not choices:
        raise InputError(f"--metrics is empty. Choose from: {', '.join(list_metric_names())}.")
    built_in_choices = [choice for choice in choices or () if isinstance(choice, str) and not is_plugin(choice)]
    custom_choices = [choice for choice in choices or () if choice not in built_in_choices]
    requested = list(map(_resolve_name, built_in_choices))
    selected = _select_names(benchmarks, requested if choices else None)
    used = {name for names in selected.values() for name in names}
    _check_all_used(requested, used, list(selected))
    # A metric is required if the user asked for it, or if it is a benchmark's only one. Any other metric that cannot
    # run is left out with a warning.
    required = {*requested, *(names[0] for names in selected.values() if len(names) == 1)}
    _check_jury(used, required, has_judges)
    available = _load_available(used, required, options)
    judged = [resolve_name(path)() for name, path in JUDGED_METRICS.items() if name in used]
    reserved = [*_list_reserved_scores(benchmarks, options), *(score.name for one in judged for score in one.declares)]
    custom = load_custom_metrics(custom_choices, reserved)
    selections = {}
    for benchmark in benchmarks:
        names, is_free_text = selected[benchmark.name], benchmark.task.is_free_text
        built_in = [metric for metric in available if is_free_text and metric.name in names]
        selections[benchmark.name] = MetricSelection(
            built_in, custom, [one for one in judged if one.name in names], has_judges and JURY in names
        )
    return selections


def _list_answer_metrics() -> list[str]:
    """Return the names under which task types score their parsed answers, such as "error_flag"."""
    return [name for task in list_task_types().values() if not task.is_free_text for name in task.default_metrics]


def _resolve_name(name: str) -> str:
    """Return the metric that a name means. Users may give one of its scores instead, such as "rouge_l"."""
    owners = [(metric.name, metric.declares) for metric in TEXT_METRICS]
    owners += [(task.default_metrics[0], task.declares) for task in list_task_types().values()]
    metric = next((metric for metric, scores in owners if any(score.name == name for score in scores)), name)
    if metric not in list_metric_names():
        raise InputError(describe_unknown_name("metric", name, list_metric_names()))
    return metric


def _list_reserved_scores(benchmarks: Sequence[Benchmark], options: Options) -> list[str]:
    """Return the score names that a custom metric may not use in this run."""
    scores = [ANSWER_MATCH, *(score for metric in TEXT_METRICS for score in metric.declares)]
    scores += [score for benchmark in benchmarks for score in benchmark.task.declares]
    if options.probabilities:
        scores += [LIKELIEST_OPTION_MATCH, BRIER, AUROC]
    for task in (benchmark.task for benchmark in benchmarks if benchmark.about.extraction):
        scores += [estimator.score for estimator in task.list_aggregates(False)]
    return [JURY, *(score.name for score in scores)]


def _select_names(benchmarks: Sequence[Benchmark], requested: list[str] | None) -> Mapping[str, list[str]]:
    """Return the names of each benchmark's metrics. `requested` is None if the user did not choose."""
    if requested and not all(benchmark.task.is_free_text for benchmark in benchmarks):
        # In a mixed run, a metric such as exact_match is meant for the benchmarks with parsed answers. If no other
        # was requested, it applies to the free-text benchmarks too.
        requested = [name for name in requested if name not in _list_answer_metrics()] or requested
    selected = {}
    for benchmark in benchmarks:
        task, chosen = benchmark.task, requested
        if chosen is None:
            chosen = list(map(_resolve_name, benchmark.about.metrics)) or list(task.default_metrics)
            if benchmark.name in WITH_BERTSCORE and task.is_free_text and not benchmark.about.metrics:
                chosen.append(BERTScore.name)
        if not task.is_free_text:  # its own scores cost nothing, and all its statistics rest on them
            if requested is None and (ignored := [name for name in chosen if name not in task.default_metrics]):
                names = join_truncated(ignored)
                log.warning("%s: `metrics` has %s, which is ignored for this kind of task.", benchmark.name, names)
            chosen = list(task.default_metrics)
        elif unsuited := set(chosen) - {JURY, *JUDGED_METRICS, *(metric.name for metric in TEXT_METRICS)}:
            raise InputError(f"{min(unsuited)} does not suit {benchmark.name}. Choose other metrics.")
        elif (comparing := set(chosen) - {JURY, *JUDGED_METRICS}) and not any(i.reference for i in benchmark.instances):
            raise InputError(
                f"{min(comparing)} needs a `reference`, and {benchmark.name} has none. Use --metrics facts."
            )
        selected[benchmark.name] = chosen
    return selected


def _check_all_used(requested: Sequence[str], used: set[str], benchmarks: Sequence[str]) -> None:
    """Refuse a metric that was asked for but that no benchmark gets.

    A task's own metrics, such as exact_match, count as one, since the task type gives them all together.
    """
    answer_metrics = set(_list_answer_metrics())
    accepted = used | answer_metrics if used & answer_metrics else used
    if unused := [name for name in requested if name not in accepted]:
        raise InputError(f"{unused[0]} does not suit {join_truncated(benchmarks)}. Leave it out of --metrics.")


def _check_jury(used: Collection[str], required: Collection[str], has_judges: bool) -> None:
    if JURY in required and not has_judges:
        raise InputError("The jury needs judges. Pass --judge MODEL, three times by convention, or --jury FILE.")
    if JURY in used and not has_judges:
        log.warning("No jury was given, so there is no jury score, the main one. Add --judge MODEL or --jury FILE.")
    if has_judges and {JURY, *JUDGED_METRICS}.isdisjoint(used):
        log.warning("The judges are not used, as the jury is not among this run's metrics.")


def _load_available(used: Collection[str], required: Collection[str], options: Options) -> list[TextMetric]:
    """Create the built-in metrics that are used and that can run on this machine."""
    available = []
    for metric in (metric_class() for metric_class in TEXT_METRICS if metric_class.name in used):
        try:
            metric.check(options.offline, download=not options.dry_run)
            available.append(metric)
        except InputError as error:
            if metric.name in required:
                raise
            log.warning("Left out %s. %s", metric.name, error)
    return available
