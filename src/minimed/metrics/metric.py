"""All that a run knows of a metric."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from minimed.types import Instance, Score


class RunMetric(ABC):
    name: str
    declares: Sequence[Score]

    def check(self, offline: bool, download: bool) -> None:
        """Raise InputError, before the run spends anything, if this metric cannot be computed."""
        return

    def read(self, instance: Instance, response: str) -> str | None:
        """The class that a reply names, for a metric that reads one."""
        return None

    @abstractmethod
    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[dict[str, float]]: ...


def declare_score(name: str, **details: Any) -> Score:
    """A built-in score from 0 to 1, where more is better."""
    return replace(Score(name, scale=(0.0, 1.0), higher_is_better=True, proportion=False, kind="built_in"), **details)


share = declare_score  # its released name
