"""The one interface of everything that scores responses, and the declarations of scores.

A grader first lists the model calls that it needs for a response, which may be none. The scheduler makes those calls,
and asks again, since a completion may call for another. The grader then turns the response and the completions into a
grade. When every response has its grades, it may revise them together.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from minimed.errors import InputError
from minimed.models.handles import ModelCall
from minimed.models.local.devices import COMPUTE_LOCK
from minimed.options import Options
from minimed.store.journal import Journal
from minimed.store.results import Record, Result
from minimed.types import About, Benchmark, Completion, Grade, Instance, Notice, Score

if TYPE_CHECKING:
    from minimed.graders.jury.grader import JudgeHandle


@dataclass(frozen=True)
class GraderInput:
    """One response to grade."""

    instance: Instance
    response: Completion
    completions: Journal  # of the calls that the grader listed, without any that failed

    @property
    def text(self) -> str:
        """The response's text, or "" if the model gave none."""
        return self.response.text if self.response.status == "ok" else ""


class Grader(ABC):
    """Grades the responses to one benchmark. `declares` lists the scores that it gives."""

    name: str
    declares: Sequence[Score]
    asks_judges = False

    @property
    def title(self) -> str:
        """The name under which a record has this grader's `details`."""
        return self.name

    def list_calls(self, instance: Instance, response: Completion, journal: Journal) -> Sequence[ModelCall]:
        """Return the model calls that grading this response needs, given the completions so far."""
        return ()

    def guess_later_calls(self, instance: Instance, response: Completion, journal: Journal) -> Sequence[ModelCall]:
        """Return calls like those that will follow from the listed ones, for the estimate of a dry run."""
        return ()

    def is_judged(self, instance: Instance) -> bool:
        """Return whether the judges are asked about a usable response to this instance."""
        return self.asks_judges

    @abstractmethod
    def grade(self, batch: Sequence[GraderInput]) -> Sequence[Grade]:
        """Return a grade for each response."""

    def list_score_names(self) -> Sequence[str]:
        """Return the names of the scores that are None if a grade has no scores at all."""
        return ()

    def finish(self, about: About, records: Sequence[Record], of_group: Sequence[Record]) -> Sequence[Record]:
        """Return a complete benchmark's records, with whatever depends on the responses to several instances.

        `of_group` has the records of its whole group of benchmarks, such as all of CLEAR's conditions.
        """
        return records

    def find_problems(self, records: Sequence[Record]) -> Iterable[str]:
        """Return a sentence for each reason why a complete run must have no scores."""
        return ()

    def find_warnings(self, result: Result, records: Sequence[Record]) -> Iterable[Notice]:
        """Return this grader's warnings on a result."""
        return ()


class JudgedMetric(ABC):
    """A metric that asks the judges questions of its own, and so makes a grader for each benchmark."""

    name: str
    declares: Sequence[Score]  # all that its graders may give

    def choose_judges(
        self, judges: Sequence["JudgeHandle"], options: Options, is_alone: bool
    ) -> Sequence["JudgeHandle"]:
        """Return the run's judges, given the user's. `is_alone` says that no other metric asks them."""
        if not judges:
            raise InputError(f"The {self.name} needs judges. Pass --judge MODEL or --jury FILE.")
        return judges

    @abstractmethod
    def make_grader(self, benchmark: Benchmark, judges: Sequence["JudgeHandle"]) -> Grader:
        """Return the grader of one benchmark. Raise InputError if the metric does not suit it."""


class TextMetric(Grader):
    """A grader that needs only the responses' text. `name` is what `--metrics` takes."""

    def check(self, offline: bool, download: bool) -> None:
        """Raise InputError if this metric cannot be computed. It is called before the run spends anything."""
        return

    @abstractmethod
    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> Sequence[Mapping[str, float] | Grade]:
        """Return the scores of each response, by name."""

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        with COMPUTE_LOCK:
            results = self.score([one.instance for one in batch], [one.text for one in batch])
        return [result if isinstance(result, Grade) else Grade(result) for result in results]


def declare_score(name: str, **details: Any) -> Score:
    """Declare a built-in score from 0 to 1, where higher is better. `details` override fields of the Score."""
    return replace(Score(name, scale=(0.0, 1.0), higher_is_better=True, proportion=False, kind="built_in"), **details)


def get_limits(score: Score) -> tuple[float, float] | None:
    """Return the lowest and highest possible value of a score, or None if its declaration does not say."""
    return (0.0, 1.0) if score.proportion else score.scale


def get_worst(score: Score) -> float | None:
    """Return the worst possible value of a score, or None if it does not declare both its limits and its direction."""
    if score.floor is not None and score.higher_is_better:
        return score.floor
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
