"""The base class of the metrics that minimed runs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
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


def get_limits(score: Score) -> tuple[float, float] | None:
    """Return the lowest and highest possible value of a score, or None if its declaration does not say."""
    return (0.0, 1.0) if score.proportion else score.scale


def get_worst(score: Score) -> float | None:
    """Return the worst possible value of a score, or None if it does not declare both its limits and its direction."""
    limits = get_limits(score)
    if not limits or score.higher_is_better is None:
        return None
    return float(min(limits) if score.higher_is_better else max(limits))


def score_unanswered(scores: Mapping[str, float | None], declared: Iterable[Score]) -> dict[str, float | None]:
    """Return the scores of an instance that was blocked, too long or rejected, given those of an empty response.

    Each score becomes the worst on its scale, since giving no response must not look good. If lower is better and
    there is no scale, the score becomes None. Any other score stays as it is.
    """
    corrected = dict(scores)
    for score in declared:
        worst = get_worst(score)
        if scores.get(score.name) is not None and (worst is not None or score.higher_is_better is False):
            corrected[score.name] = worst
    return corrected
