"""The base class of task types.

A task type holds everything that depends on the form of the answer: how to read and score it, the trivial baseline,
and the statistics and warnings of a result. The rest of minimed calls these methods and reads these attributes.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from minimed.graders.grader import Grader, GraderInput
from minimed.graders.jury.grader import JudgeHandle, JuryGrader
from minimed.graders.jury.rubric import Rubric
from minimed.settings import DownloadSettings
from minimed.stats.estimator import Estimator, estimate_figures
from minimed.store.figures import Figure
from minimed.store.results import Record, Result
from minimed.store.shown import ShownRun
from minimed.tables import Column, Medium, Table
from minimed.types import About, Benchmark, Grade, Instance, Notice, Score
from minimed.warnings import WARNING_RATE, warn_if_any

Subgroups = Mapping[str, Sequence[Record]]  # by a name such as "sex=F"
Json = dict[str, Any]
AddText = Callable[[str], int | None]  # stores a text in the report, and returns its index, or None if it is private


class TaskType(ABC):
    """One kind of task. A subclass sets `name` and `declares`, and defines `parse_answer` and `score_answer`."""

    name: str  # results store it to find the task type again, so it must never change
    about = About()
    max_tokens = 512  # HELM's limit on a response. By default a short answer gets more room.
    declares: Sequence[Score] = ()  # the scores that `score_answer` gives
    helm_score = ""  # the name of HELM's main score, if minimed leads with another
    baseline = "baseline/majority"  # the trivial model that suits this task
    baseline_heading = "majority"  # of the column with that model's score
    baseline_description = "always giving the commonest label"  # it follows the words "the score of"
    is_free_text = False  # judges and text metrics grade the whole response, in place of `score_answer`
    has_classes = False  # each answer is one of a few classes, which are safe to show even for private notes
    has_options = False  # the answer is an option's letter, so a model can give a probability for each
    has_fields = False  # the answer has several values, which are counted apart and are as private as the notes
    accepts_empty = False  # an empty response is an answer, so a run that has no others still gets scores
    needs_files = False  # `score_answer` works only on the copy that `make_graders` has given its files
    has_rubric = True  # the jury grades by one, rather than by questions of this task's own
    script: str | Path = ""  # a JavaScript file that extends the report's list. See `extensions` in elements.js.

    def configure(self, about: About) -> "TaskType":
        """Return this task type for one benchmark, which `about` describes."""
        task = copy(self)
        task.about = about
        return task

    def make_graders(self, benchmark: Benchmark, downloads: DownloadSettings) -> Sequence[Grader]:
        """Return the graders that give this task's own scores. Raise InputError if one lacks a file that it needs."""
        return [AnswerGrader(self, benchmark.about)]

    def make_jury(self, judges: Sequence[JudgeHandle], rubric: Rubric | None) -> Grader:
        """Return the grader that asks these judges. It gets a rubric if `has_rubric`."""
        assert rubric
        return JuryGrader(judges, rubric, self.about)

    @property
    def has_short_answer(self) -> bool:
        """Whether an answer is read from the response, so that one that was cut off may lack it."""
        return not self.is_free_text

    @property
    def default_metrics(self) -> Sequence[str]:
        """The metrics that a run gets by default. Unless the task is free text, this names `score_answer` itself."""
        return (self.name,)

    def name_main_score(self, about: About) -> str:
        """Return the name of the score that leads a result, or "" if that depends on the run's metrics."""
        if about.protocol == "helm" and self.helm_score:
            return self.helm_score
        return next((s.name for s in self.declares if s.prominence == "main" and s.name != self.helm_score), "")

    @abstractmethod
    def parse_answer(self, instance: Instance, response: str) -> str | None:
        """Return the answer that a response gives, or None if none can be read."""

    def is_answer_cut_off(self, instance: Instance, response: str) -> bool:
        """Return whether a response that the token limit cut off may have lost all or part of its answer."""
        return False

    @abstractmethod
    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float | None] | Grade:
        """Return the declared scores for one response. `answer` is what `parse_answer` returned for it."""

    def grade_answer(self, instance: Instance, response: str, answer: str | None) -> Grade:
        """Return what `score_answer` gives as a grade, with the answer among its data."""
        scored = self.score_answer(instance, response, answer)
        grade = scored if isinstance(scored, Grade) else Grade(scored)
        return Grade(grade.scores, grade.details, data={"answer": answer, **grade.data})

    def make_json_schema(self, max_unions: int | None = None) -> dict[str, Any]:
        """Return the JSON schema of a response, with at most so many unions. It is empty if the answer is not JSON."""
        return {}

    def make_baseline_responses(self, instances: Sequence[Instance]) -> list[str]:
        """Return the trivial model's response to each instance. By default it is the commonest reference."""
        return [find_commonest([instance.reference for instance in instances])] * len(instances)

    def score_baseline_by(self, score: Score, records: Sequence[Record]) -> float | None:
        """Return the trivial model's value of a score on these instances, if it is known without running that model."""
        return None

    def is_leaked(self, instance: Instance) -> bool:
        """Return whether the prompt gives the reference away. Only free text can."""
        return False

    def count_references(self, benchmark: Benchmark) -> dict[str, Any]:
        """Return the counts that `minimed count` adds for this kind of task."""
        return {}

    def make_slices(self, result: Result, records: Sequence[Record]) -> dict[str, Sequence[Record]]:
        """Return the subsets of the instances, by name, on which this task's scores are also reported."""
        return {}

    def compute_figures(self, records: Sequence[Record]) -> Iterable[Figure]:
        """Return this task's statistics on any set of instances, such as those that several runs share."""
        return estimate_figures(self.list_aggregates(has_probabilities=False), records)

    def compute_details(self, result: Result, records: Sequence[Record], subgroups: Subgroups) -> Iterator[Figure]:
        """Yield the further figures of a whole result. By default they are those of each subgroup."""
        for name, group in subgroups.items():
            yield from (replace(figure, slice=name) for figure in self.compute_figures(group))

    def list_estimators(self, result: Result) -> list[Estimator]:
        """Return an estimator for each statistic by which two runs can be compared, the main one first."""
        means = [Estimator(score) for name in result.metrics if not (score := result.declared[name]).is_aggregate]
        estimators = [*means, *self.list_aggregates(has_probabilities=bool(result.get("off_options")))]
        return sorted(estimators, key=lambda one: one.score.name != next(iter(result.metrics), ""))

    def list_aggregates(self, has_probabilities: bool) -> list[Estimator]:
        """Return an estimator for each of this task's statistics that is not the mean of a score, such as macro-F1."""
        return []

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        """Yield this task's warnings. `is_trivial` says that the model is the trivial baseline."""
        truncated = sum(record.cut and record.status == "ok" for record in records)  # by the token limit
        if truncated >= WARNING_RATE * result.n and not (result.about.has_room and self.has_short_answer):
            yield from warn_if_any("truncated_responses", truncated, result.n)

    @property
    def custom_names(self) -> Sequence[str]:
        """The names of its scores that the user chose, which mean nothing more if a built-in score has them too."""
        return ()

    def make_tables(self, runs: Sequence[ShownRun], medium: Medium) -> Iterable[Table]:
        """Return this task's tables on one or more runs of a scenario, the best run first."""
        return ()

    def list_short_figures(self, result: Result) -> Sequence[str]:
        """Return the names of the statistics that a short table of a run has after its scores."""
        return [one.score.name for one in self.list_aggregates(has_probabilities=bool(result.get("off_options")))]

    def list_columns(self, result: Result) -> Sequence[Column]:
        """Return a column for each statistic that stands beside a run's score. Its key is the statistic's name."""
        return ()

    def describe_baseline(self, result: Result) -> str:
        """Return `baseline_description`, or something more exact for one result."""
        return self.baseline_description

    def flatten_answer(self, record: Record) -> Iterable[tuple[str, str | None]]:
        """Return the further columns of an export with text, for a record whose values were counted apart."""
        return ()

    def make_browser_scenario(self, result: Result) -> Json:
        """Return what the report's instance browser needs to know of a scenario."""
        return {}

    def make_browser_row(self, record: Record, add_text: AddText) -> Json:
        """Return what it needs to know of an instance. Any text that could be private must go through `add_text`."""
        return {"reference": add_text(record.reference)}

    def make_browser_response(self, record: Record, add_text: AddText) -> Json:
        """Return what it needs to know of one response, in the same way."""
        return {}


class AnswerGrader(Grader):
    """Parses and scores the answer, as a task type says."""

    def __init__(self, task: TaskType, about: About) -> None:
        self.task, self.has_room = task, about.has_room
        self.name, self.declares = task.default_metrics[0], task.declares

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        return list(map(self._grade_one, batch))

    def _grade_one(self, one: GraderInput) -> Grade:
        text = "" if self.has_room and one.response.cut else one.text
        is_readable = text and not (one.response.cut and self.task.is_answer_cut_off(one.instance, text))
        answer = self.task.parse_answer(one.instance, text) if is_readable else None
        return self.task.grade_answer(one.instance, text, answer)


def find_commonest(values: Sequence[str]) -> str:
    """Return the value that occurs most often. A tie goes to the first in alphabetical order."""
    counts = Counter(values)
    return max(sorted(counts), key=counts.__getitem__)
