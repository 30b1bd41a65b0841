"""A user's metric, or function of an instance and a reply, held to giving finite numbers."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, SupportsFloat

from minimed.errors import InputError
from minimed.files.plugins import describe
from minimed.metrics.metric import RunMetric
from minimed.types import Instance, Metric, Score


class OwnMetric(RunMetric):
    def __init__(self, thing: Any, name: str, reserved: Collection[str]) -> None:
        if not isinstance(thing, Metric) and not callable(thing):
            raise InputError(f"{name}: a metric is a name, a function of (instance, reply), or a minimed.Metric.")
        self.thing, self.name, self.reserved = thing, name, reserved
        declared = getattr(thing, "declares", ())
        if not isinstance(declared, list | tuple) or not all(isinstance(score, Score) for score in declared):
            raise InputError(f"{name}: `declares` must be a list of minimed.Score.")
        self.declares = [replace(score, kind="own") for score in declared]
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
        scores = result if isinstance(result, Mapping) else {self._name_of_one(): result}
        if self.keys is None:
            self.keys = set(scores)
        if not scores or set(scores) != self.keys or not all(map(_is_named_number, scores.items())):
            raise InputError(
                f"The metric {self.name} must give a finite number, or the same named ones, for each reply."
            )
        if taken := self.keys.intersection(self.reserved):
            raise InputError(f"The metric {self.name} gives {min(taken)}, a built-in score. Give it another name.")
        for declared in self.declares:
            if not _is_as_declared(scores.get(declared.name), declared):
                raise InputError(f"The metric {self.name} does not give {declared.name} as it declares it. Fix one.")
        return {key: float(value) for key, value in scores.items()}

    def _name_of_one(self) -> str:
        """A bare number is the score that the metric declares, or else is named for its function."""
        if self.declares:
            return self.declares[0].name
        return self.name.partition("@")[0].rpartition(":")[2]


def _is_named_number(item: tuple[object, object]) -> bool:
    name, value = item
    return isinstance(name, str) and isinstance(value, SupportsFloat) and math.isfinite(value)


def _is_as_declared(value: float | None, declared: Score) -> bool:
    if value is None or (declared.proportion and value not in (0, 1)):
        return False
    return not declared.scale or declared.scale[0] <= value <= declared.scale[1]
