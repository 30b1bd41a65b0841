"""Which metrics a benchmark gets."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from minimed.errors import InputError, describe_unknown
from minimed.files.plugins import is_plugin, load_plugin, make_versioned_name
from minimed.formatting import join_truncated
from minimed.metrics.bertscore import CUT, BERTScore
from minimed.metrics.custom import BUILT_IN_SCORE, CustomMetric
from minimed.metrics.error_flag import ErrorFlag
from minimed.metrics.exact_match import ExactMatch
from minimed.metrics.metric import RunMetric
from minimed.metrics.probabilities import AUROC, BRIER, LIKELIEST_MATCH
from minimed.metrics.rouge import Rouge
from minimed.settings import MetricChoice, Settings
from minimed.types import JURY, Benchmark, Metric

log = logging.getLogger("minimed")

BUILT_IN: tuple[type[RunMetric], ...] = (ErrorFlag, ExactMatch, Rouge, BERTScore)
# The scores that a user's metric may not give. Those of MEDEC were free names in the first release.
SCORES = {score.name: score for metric in BUILT_IN if metric is not ErrorFlag for score in metric.declares}
METRIC_OF = {score.name: metric.name for metric in BUILT_IN for score in metric.declares}
NAMES = (JURY, *(metric.name for metric in BUILT_IN))
READERS = (ExactMatch.name, ErrorFlag.name)  # which read a class from a reply
FOR_TEXT = (JURY, Rouge.name, BERTScore.name)


@dataclass(frozen=True)
class Grading:
    built_in: list[RunMetric]
    own: list[RunMetric]
    judged: bool


def choose_metrics(
    benchmarks: Sequence[Benchmark], settings: Settings, has_judges: bool, download: bool
) -> dict[str, Grading]:
    """By the benchmark's name."""
    if settings.grading.metrics is not None and not settings.grading.metrics:
        raise InputError(f"--metrics is empty. Choose from: {', '.join(NAMES)}.")
    asked: list[str] = []
    own: list[RunMetric] = []
    givers: dict[str, object] = dict.fromkeys((JURY, CUT, *SCORES), BUILT_IN_SCORE)
    if any(benchmark.about.classes for benchmark in benchmarks):
        givers |= dict.fromkeys((score.name for score in ErrorFlag.declares), BUILT_IN_SCORE)
    if settings.request.probabilities:
        givers |= dict.fromkeys((LIKELIEST_MATCH.name, BRIER.name, AUROC.name), BUILT_IN_SCORE)
    choices = list(settings.grading.metrics or ())
    for number, choice in enumerate(choices):
        if isinstance(choice, str) and not is_plugin(choice):
            asked.append(METRIC_OF.get(choice, choice))
        elif choice not in choices[:number]:
            own.append(_own(choice, givers))
    wanted = _wanted(benchmarks, asked, has_own=bool(own))
    everything = {name for names in wanted.values() for name in names}
    if idle := [name for name in asked if name not in everything and not (name in READERS and everything & {*READERS})]:
        raise InputError(f"{idle[0]} does not suit {join_truncated(list(wanted))}. Leave it out of --metrics.")
    # These are an error when they cannot be had. The others are left out with a warning.
    required = {*asked, *(names[0] for names in wanted.values() if len(names) == 1)}
    _check_jury(everything, required, has_judges)
    ready = _ready(everything, required, settings, download)
    return {
        benchmark: Grading([metric for metric in ready if metric.name in names], own, has_judges and JURY in names)
        for benchmark, names in wanted.items()
    }


def _own(choice: MetricChoice, givers: dict[str, object]) -> CustomMetric:
    if isinstance(choice, str):
        return CustomMetric(*load_plugin(choice, "metric"), givers)
    return CustomMetric(choice, choice.name if isinstance(choice, Metric) else make_versioned_name(choice), givers)


def _listed_by(benchmark: Benchmark) -> list[str]:
    return [METRIC_OF.get(name, name) for name in benchmark.about.metrics]


def _wanted(benchmarks: Sequence[Benchmark], asked: list[str], has_own: bool) -> Mapping[str, Sequence[str]]:
    in_files = [] if asked or has_own else [name for benchmark in benchmarks for name in _listed_by(benchmark)]
    for name in (*asked, *in_files):
        if name not in NAMES:
            raise InputError(describe_unknown("metric", name, NAMES))
    for_text = asked
    if any(benchmark.classes for benchmark in benchmarks):  # in a mixed run, the readers are meant for those
        for_text = [name for name in asked if name not in READERS] or asked
    wanted: dict[str, Sequence[str]] = {}
    for benchmark in benchmarks:
        if benchmark.choices:  # free, and every check on multiple choice rests on it
            wanted[benchmark.name] = [ExactMatch.name]
        elif benchmark.classes:
            wanted[benchmark.name] = benchmark.about.metrics
        elif asked or has_own:
            wanted[benchmark.name] = for_text
        else:
            wanted[benchmark.name] = _listed_by(benchmark) or FOR_TEXT
        if ErrorFlag.name in wanted[benchmark.name] and not benchmark.classes:
            raise InputError(f"{ErrorFlag.name} does not suit {benchmark.name}. Choose other metrics.")
    return wanted


def _check_jury(wanted: Collection[str], required: Collection[str], has_judges: bool) -> None:
    if JURY in required and not has_judges:
        raise InputError("The jury needs judges. Pass --judge MODEL, three times by convention, or --jury FILE.")
    if JURY in wanted and not has_judges:
        log.warning("No jury was given, so there is no jury score, the main one. Add --judge MODEL or --jury FILE.")
    if JURY not in wanted and has_judges:
        log.warning("The judges are not used, as the jury is not among this run's metrics.")


def _ready(wanted: Collection[str], required: Collection[str], settings: Settings, download: bool) -> list[RunMetric]:
    ready = []
    for metric in (kind() for kind in BUILT_IN if kind.name in wanted):
        try:
            metric.check(settings.network.offline, download)
            ready.append(metric)
        except InputError as error:
            if metric.name in required:
                raise
            log.warning("Left out %s. %s", metric.name, error)
    return ready
