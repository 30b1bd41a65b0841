"""A user's metric, or function of an instance and a reply, held to giving finite numbers."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any, SupportsFloat

from minimed.errors import InputError
from minimed.files.plugins import describe_exception, load_plugin, make_versioned_name
from minimed.metrics.metric import RunMetric
from minimed.settings import MetricChoice
from minimed.types import Instance, Metric, Score

BUILT_IN_SCORE = "a built-in score"


class CustomMetric(RunMetric):
    def __init__(self, thing: Any, name: str, givers: dict[str, object]) -> None:
        """`givers` is shared by a run's metrics, and says which of them gives each score."""
        if not isinstance(thing, Metric) and not callable(thing):
            raise InputError(f"{name}: a metric is a name, a function of (instance, reply), or a minimed.Metric.")
        self.thing, self.name, self.givers = thing, name, givers
        declared = getattr(thing, "declares", ())
        if not isinstance(declared, list | tuple) or not all(isinstance(score, Score) for score in declared):
            raise InputError(f"{name}: `declares` must be a list of minimed.Score.")
        self.declares = [replace(score, kind="own") for score in declared]
        self.keys: set[str] | None = None

    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[dict[str, float]]:
        try:
            if isinstance(self.thing, Metric):
                results = [result for result, _ in zip(self.thing.score(instances, responses), responses, strict=True)]
            else:
                results = list(map(self.thing, instances, responses))
        except Exception as error:
            raise InputError(
                f"The metric {self.name} raised {describe_exception(error)}. Fix it and run again."
            ) from error
        return [self._checked(result) for result in results]

    def _checked(self, result: Any) -> dict[str, float]:
        scores = result if isinstance(result, Mapping) else {self._name_of_one(): result}
        if self.keys is None:
            self.keys = set(scores)
        if not scores or set(scores) != self.keys or not all(map(_is_named_number, scores.items())):
            raise InputError(
                f"The metric {self.name} must give a finite number, or the same named ones, for each reply."
            )
        for key in self.keys:
            if (giver := self.givers.setdefault(key, self)) is not self:
                whose = BUILT_IN_SCORE if giver == BUILT_IN_SCORE else "as another metric does"
                raise InputError(f"The metric {self.name} gives {key}, {whose}. Give it another name.")
        for declared in self.declares:
            if not _is_as_declared(scores.get(declared.name), declared):
                raise InputError(f"The metric {self.name} does not give {declared.name} as it declares it. Fix one.")
        return {key: float(value) for key, value in scores.items()}

    def _name_of_one(self) -> str:
        """A bare number is the score that the metric declares, or else is named for its function."""
        if self.declares:
            return self.declares[0].name
        name = self.name.partition("@")[0].rpartition(":")[2]
        # A second lambda is lambda_2.
        names = chain([name], (f"{name}_{number}" for number in count(2)))
        return next(name for name in names if self.givers.get(name, self) in (self, BUILT_IN_SCORE))


def load_custom_metrics(choices: Sequence[MetricChoice], reserved_scores: Iterable[str]) -> list[CustomMetric]:
    """Wrap each distinct file, function or Metric. None of them may give a score with a reserved name."""
    givers: dict[str, object] = dict.fromkeys(reserved_scores, BUILT_IN_SCORE)
    metrics = []
    for position, choice in enumerate(choices):
        if choice in choices[:position]:
            continue
        if isinstance(choice, str):
            metrics.append(CustomMetric(*load_plugin(choice, "metric"), givers))
        else:
            name = choice.name if isinstance(choice, Metric) else make_versioned_name(choice)
            metrics.append(CustomMetric(choice, name, givers))
    return metrics


def _is_named_number(item: tuple[object, object]) -> bool:
    name, value = item
    return isinstance(name, str) and isinstance(value, SupportsFloat) and math.isfinite(value)


def _is_as_declared(value: float | None, declared: Score) -> bool:
    if value is None or (declared.proportion and value not in (0, 1)):
        return False
    return not declared.scale or declared.scale[0] <= value <= declared.scale[1]
