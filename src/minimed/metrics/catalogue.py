"""Which metrics a benchmark gets."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat

from minimed.errors import InputError, unknown
from minimed.files.plugins import describe, is_plugin, load_plugin, versioned_name
from minimed.metrics.bertscore import CUT, NAMES, BERTScore
from minimed.metrics.choice import ChoiceMetric
from minimed.metrics.rouge import Rouge
from minimed.settings import MetricChoice, Settings
from minimed.types import Benchmark, Instance, Metric

log = logging.getLogger("minimed")

BUILT_IN = ("exact_match", "jury", "rouge", "bertscore")
SCORES = ("jury", "exact_match", "answer_match", "rouge_1", "rouge_2", "rouge_l", *NAMES)


class OwnMetric:
    """A user's metric, or function of an instance and a reply, held to giving finite numbers."""

    def __init__(self, thing: Any, name: str) -> None:
        if not isinstance(thing, Metric) and not callable(thing):
            raise InputError(f"{name}: a metric is a name, a function of (instance, reply), or a minimed.Metric.")
        self.thing, self.name = thing, name
        self.keys: set[str] | None = None

    def score(self, instances: Sequence[Instance], replies: Sequence[str]) -> list[dict[str, float]]:
        try:
            if isinstance(self.thing, Metric):
                results = [result for result, _ in zip(self.thing.score(instances, replies), replies, strict=True)]
            else:
                results = list(map(self.thing, instances, replies))
        except Exception as error:
            raise InputError(f"The metric {self.name} raised {describe(error)}. Fix it and run again.") from error
        return [self._checked(result) for result in results]

    def _checked(self, result: Any) -> dict[str, float]:
        scores = result if isinstance(result, Mapping) else {self.name.partition("@")[0].rpartition(":")[2]: result}
        self.keys = set(scores) if self.keys is None else self.keys
        numbers = all(
            isinstance(k, str) and isinstance(v, SupportsFloat) and math.isfinite(v) for k, v in scores.items()
        )
        if not numbers or not scores or set(scores) != self.keys:
            raise InputError(
                f"The metric {self.name} must give a finite number, or the same named ones, for each reply."
            )
        if taken := self.keys & {*SCORES, CUT}:
            raise InputError(f"The metric {self.name} gives {taken.pop()}, a built-in score. Give it another name.")
        return {key: float(value) for key, value in scores.items()}


def choose_metrics(
    benchmarks: Sequence[Benchmark], settings: Settings, has_judges: bool, download: bool
) -> dict[str, tuple[list[Metric], bool]]:
    """For each benchmark, its metrics and whether it goes to the jury."""
    own: list[Metric] = [_own(choice) for choice in settings.metrics or () if not _is_name(choice)]
    asked = [choice for choice in settings.metrics or () if isinstance(choice, str) and _is_name(choice)]
    if settings.metrics is not None and not settings.metrics:
        raise InputError(f"--metrics is empty. Choose from: {', '.join(BUILT_IN)}.")
    # In a mixed run, exact_match is meant for the multiple choice.
    for_text = [name for name in asked if name != "exact_match" or not any(b.choices for b in benchmarks)] or asked
    wanted = {b.name: _suitable(b, for_text if settings.metrics else b.about.metrics, bool(own)) for b in benchmarks}
    everything = {name for names in wanted.values() for name in names}
    if idle := [name for name in asked if name not in everything]:
        raise InputError(f"{idle[0]} does not suit multiple choice. Leave it out of --metrics.")
    if "jury" in everything and not has_judges:
        if "jury" in asked or ["jury"] in wanted.values():
            raise InputError("The jury needs judges. Pass --judge MODEL, three times by convention, or --jury FILE.")
        log.warning("No jury was given, so there is no jury score, the main one. Add --judge MODEL or --jury FILE.")
    elif has_judges and "jury" not in everything:
        log.warning("The judges are not used, as the jury is not among this run's metrics.")
    shared: dict[str, Metric] = {"rouge": Rouge()}
    if "bertscore" in everything:
        try:
            bertscore = BERTScore(settings.offline)
            if download:
                bertscore.prepare()
            shared["bertscore"] = bertscore
        except InputError as error:
            if "bertscore" in asked or ["bertscore"] in wanted.values():
                raise
            log.warning("Left out bertscore. %s", error)
    chosen = {}
    for benchmark in benchmarks:
        available = shared | {"exact_match": ChoiceMetric(benchmark.choices)}
        metrics = [available[name] for name in BUILT_IN if name in wanted[benchmark.name] and name in available]
        chosen[benchmark.name] = [*metrics, *own], has_judges and "jury" in wanted[benchmark.name]
    return chosen


def _is_name(choice: MetricChoice) -> bool:
    return isinstance(choice, str) and not is_plugin(choice)


def _own(choice: MetricChoice) -> OwnMetric:
    if isinstance(choice, str):
        return OwnMetric(*load_plugin(choice, "metric"))
    return OwnMetric(choice, choice.name if isinstance(choice, Metric) else versioned_name(choice))


def _suitable(benchmark: Benchmark, asked: Sequence[str], has_own: bool) -> list[str]:
    if strange := [name for name in asked if name not in BUILT_IN]:
        raise InputError(unknown("metric", strange[0], BUILT_IN))
    if benchmark.choices:  # free, and every check on multiple choice rests on it
        return ["exact_match"]
    return list(asked) if asked or has_own else ["jury", "rouge", "bertscore"]
