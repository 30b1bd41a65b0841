"""Wrap a user's function or Metric as a custom metric, which checks each result and turns it into a Grade."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, SupportsFloat

from pydantic import TypeAdapter, ValidationError

from minimed.data.plugins import describe_exception, load_plugin, make_versioned_name
from minimed.data.text import fix_surrogates
from minimed.errors import InputError
from minimed.graders.grader import TextMetric
from minimed.settings import MetricChoice
from minimed.types import CUSTOM, Grade, Instance, Metric, Score

BUILT_IN = "a built-in score"
MAX_SCORE = 1e100  # the square of a far larger one would overflow

ScoreOwners = dict[str, "CustomMetric | str"]  # which metric gives each score. A run's metrics share it.


class CustomMetric(TextMetric):
    """A user's Metric or function, whose results are checked before they are used.

    `name` has a hash of its code, where that is known, and `short_name` does not.
    """

    def __init__(self, metric: Any, name: str, short_name: str, owners: ScoreOwners) -> None:
        if not isinstance(metric, Metric) and not callable(metric):
            raise InputError(f"{name}: a metric is a name, a function of (instance, response), or a minimed.Metric.")
        declared = getattr(metric, "declares", ())
        if not isinstance(declared, list | tuple) or not all(isinstance(score, Score) for score in declared):
            raise InputError(f"{name}: `declares` must be a list of minimed.Score.")
        for score in declared:
            _check_declaration(score, name)
        self.metric, self.name, self.short_name, self.owners = metric, name, short_name, owners
        self.declares = [replace(score, kind=CUSTOM) for score in declared]
        self.score_names: list[str] = []  # those of its first result, which every later one must repeat

    @property
    def title(self) -> str:
        return self.short_name

    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[Grade]:
        """Return a grade for each response. Raise InputError if the user's code fails or gives an invalid result."""
        try:
            if isinstance(self.metric, Metric):
                results = [result for result, _ in zip(self.metric.score(instances, responses), responses, strict=True)]
            else:
                results = list(map(self.metric, instances, responses))
        except (Exception, SystemExit) as error:
            cause = describe_exception(error)
            raise InputError(f"The metric {self.name} raised {cause}. Fix it and run again.") from error
        return list(map(self._make_grade, results))

    def list_score_names(self) -> list[str]:
        """Return the names of its scores, even if it has only ever returned a bare None."""
        names = self.score_names or [score.name for score in self.declares] or [self._name_single_score()]
        self._reserve_names(names)
        return names

    def _make_grade(self, result: Any) -> Grade:
        """Check one result, and return it as a Grade.

        A bare None gives a grade with no scores, since their names may not be known until a later result.
        """
        scores, details = (result.scores, result.details) if isinstance(result, Grade) else (result, "")
        if not isinstance(details, str):
            raise InputError(f"The metric {self.name} must give its `details` as one string.")
        if scores is None:
            return Grade({}, fix_surrogates(details))
        if not isinstance(scores, Mapping):
            scores = {self._name_single_score(): scores}
        self._check_scores(scores)
        numbers = {name: None if value is None else float(value) for name, value in scores.items()}
        return Grade(numbers, fix_surrogates(details))

    def _check_scores(self, scores: Mapping[Any, Any]) -> None:
        self.score_names = self.score_names or list(scores)
        are_valid = all(isinstance(name, str) and _is_score(value) for name, value in scores.items())
        if not scores or set(scores) != set(self.score_names) or not are_valid:
            raise InputError(
                f"The metric {self.name} must give a finite number, or the same named ones, for each reply. "
                f"A number is at most {MAX_SCORE:g} in size, and no array. Where a score does not apply, give None."
            )
        self._reserve_names(self.score_names)
        for declared in self.declares:
            if declared.name not in scores or not _is_as_declared(scores[declared.name], declared):
                raise InputError(
                    f"The metric {self.name} does not give {declared.name} as it declares it. "
                    "Correct the values or the declaration."
                )

    def _reserve_names(self, names: Iterable[str]) -> None:
        for name in names:
            if (owner := self.owners.setdefault(name, self)) is not self:
                whose = BUILT_IN if owner == BUILT_IN else "as another metric does"
                raise InputError(f"The metric {self.name} gives {name}, {whose}. Give it another name.")

    def _name_single_score(self) -> str:
        """Return the name for a bare number: the score that the metric declares, or else the metric's own name."""
        if self.declares:
            return self.declares[0].name
        names = _generate_numbered_names(_strip_version(self.name))
        # A built-in score's name is returned too, so that `_reserve_names` can tell the user of the clash.
        return next(name for name in names if self.owners.get(name, self) in (self, BUILT_IN))


def load_custom_metrics(choices: Sequence[MetricChoice], reserved_scores: Iterable[str]) -> list[CustomMetric]:
    """Wrap each distinct file, function or Metric. None of them may give a score with a reserved name."""
    owners: ScoreOwners = dict.fromkeys(reserved_scores, BUILT_IN)
    metrics: list[CustomMetric] = []
    for position, choice in enumerate(choices):
        if choice in choices[:position]:
            continue
        if isinstance(choice, str):
            metric, name = load_plugin(choice, "metric")
        else:
            metric, name = choice, choice.name if isinstance(choice, Metric) else make_versioned_name(choice)
        used_names = {other.short_name for other in metrics}
        short_names = _generate_numbered_names(metric.name if isinstance(metric, Metric) else _strip_version(name))
        short_name = next(one for one in short_names if one not in used_names)
        metrics.append(CustomMetric(metric, name, short_name, owners))
    return metrics


def _strip_version(name: str) -> str:
    """Return "doses" for "doses@1a2b3c4d" or "file:doses@1a2b3c4d"."""
    return name.partition("@")[0].rpartition(":")[2]


def _generate_numbered_names(name: str) -> Iterator[str]:
    """Yield the name, and then numbered alternatives without end: lambda, lambda_2, lambda_3 and so on."""
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def _check_declaration(score: Score, metric_name: str) -> None:
    try:
        scale = TypeAdapter(Score).validate_python(vars(score)).scale
    except ValidationError as error:
        field = error.errors()[0]["loc"][0]
        raise InputError(f"{metric_name}: a Score's `{field}` is not valid. See help(minimed.Score).") from None
    if scale and not (all(map(_is_score, score.scale or ())) and scale[0] < scale[1]):
        raise InputError(
            f"{metric_name}: the scale of {score.name} must be two finite numbers, the lower one first. "
            "If the score has no limit, leave `scale` out."
        )


def _is_score(value: object) -> bool:
    """Return whether a value is None, or one number that is small enough for statistics."""
    try:
        return value is None or (isinstance(value, SupportsFloat) and abs(float(value)) <= MAX_SCORE)
    except (TypeError, ValueError, RuntimeError, OverflowError):  # an array or a tensor of several, or a huge integer
        return False


def _is_as_declared(value: float | None, declared: Score) -> bool:
    if value is None:
        return True
    if declared.proportion and value not in (0, 1):
        return False
    return not declared.scale or declared.scale[0] <= value <= declared.scale[1]
