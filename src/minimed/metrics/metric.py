"""The base class of the metrics that minimed runs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from minimed.types import Grade, Instance, Score


@dataclass(frozen=True, kw_only=True)
class GradeWithFields(Grade):
    """A grade from minimed's own code, which may also set other fields of the instance's Record."""

    record_fields: Mapping[str, Any] = field(default_factory=dict)  # such as the parsed "answer" or "verdicts"


class RunMetric(ABC):
    """Scores responses without asking a model. `name` is what `--metrics` takes, and `declares` lists its scores."""

    name: str
    declares: Sequence[Score]

    def check(self, offline: bool, download: bool) -> None:
        """Raise InputError if this metric cannot be computed. It is called before the run spends anything."""
        return

    @abstractmethod
    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> Sequence[Mapping[str, float] | Grade]:
        """Return the scores of each response, by name."""


def declare_score(name: str, **details: Any) -> Score:
    """Declare a built-in score from 0 to 1, where higher is better. `details` override fields of the Score."""
    return replace(Score(name, scale=(0.0, 1.0), higher_is_better=True, proportion=False, kind="built_in"), **details)


share = declare_score  # the old name, kept for backward compatibility
