"""Graders: everything that turns a response into scores goes through one of these.

A grader first lists the model calls that it needs for a response, which may be none. The scheduler makes those calls,
and asks again, since a completion may call for another. The grader then turns the response and the completions into a
grade.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle
from typing import Any

from minimed.judges.criteria import combine_verdicts
from minimed.judges.jury import JUDGE_MAX_TOKENS
from minimed.judges.rubric import JSON_METHOD, Rubric
from minimed.local.devices import COMPUTE_LOCK
from minimed.metrics.custom import CustomMetric
from minimed.metrics.metric import GradeWithFields, RunMetric
from minimed.metrics.probabilities import (
    declare_probability_scores,
    default_to_uniform,
    normalize_probabilities,
    score_probabilities,
)
from minimed.runs.models import JudgeHandle, ModelCall
from minimed.store.journal import Journal
from minimed.tasks.task import TaskType
from minimed.tasks.unit_test import read_case
from minimed.types import JURY, UNANSWERED, About, Completion, Grade, Instance, Score, Verdict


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

    def list_calls(self, instance: Instance, response: Completion, journal: Journal) -> Sequence[ModelCall]:
        """Return the model calls that grading this response needs, given the completions so far."""
        return ()

    def count_verdicts(self, instance: Instance) -> int:
        """Return how many verdicts this grader needs from each judge on a usable response to the instance."""
        return 0

    @abstractmethod
    def grade(self, batch: Sequence[GraderInput]) -> Sequence[Grade]:
        """Return a grade for each response."""

    def get_record_fields(self, grade: Grade) -> dict[str, Any]:
        """Return the fields of an instance's Record that one of this grader's grades sets."""
        return {"scores": grade.scores, **(grade.record_fields if isinstance(grade, GradeWithFields) else {})}


class AnswerGrader(Grader):
    """Parses and scores the answer, as the benchmark's task type says. `has_room` is as in `About`."""

    def __init__(self, task: TaskType, has_room: bool) -> None:
        self.task, self.name, self.declares, self.has_room = task, task.default_metrics[0], task.declares, has_room

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        return list(map(self._grade_one, batch))

    def _grade_one(self, one: GraderInput) -> Grade:
        text = "" if self.has_room and one.response.cut else one.text
        is_readable = text and not (one.response.cut and self.task.is_answer_cut_off(one.instance, text))
        answer = self.task.parse_answer(one.instance, text) if is_readable else None
        record_fields = {"answer": answer, "counts": self.task.count_values(one.instance, answer)}
        return GradeWithFields(self.task.score_answer(one.instance, text, answer), record_fields=record_fields)


class MetricGrader(Grader):
    """Runs a built-in metric."""

    def __init__(self, metric: RunMetric) -> None:
        self.metric, self.name, self.declares = metric, metric.name, metric.declares

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        with COMPUTE_LOCK:
            results = self.metric.score([one.instance for one in batch], [one.text for one in batch])
        return [result if isinstance(result, Grade) else Grade(result) for result in results]


class CustomGrader(Grader):
    """Runs a user's metric."""

    def __init__(self, metric: CustomMetric) -> None:
        self.metric, self.name, self.declares = metric, metric.name, metric.declares

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        with COMPUTE_LOCK:
            return self.metric.score([one.instance for one in batch], [one.text for one in batch])

    def get_record_fields(self, grade: Grade) -> dict[str, Any]:
        """Also give None for each score if the metric returned a bare None, and store any details."""
        scores = grade.scores or dict.fromkeys(self.metric.list_score_names())
        return {"scores": scores, "details": {self.metric.short_name: grade.details} if grade.details else {}}


class ProbabilityGrader(Grader):
    """Scores the probabilities of the options, which came with the response."""

    name = "probabilities"

    def __init__(self, choices: Mapping[str, str]) -> None:
        self.choices, self.declares = choices, declare_probability_scores(choices)

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        return [self.grade_response(one.instance, one.response) for one in batch]

    def grade_response(self, instance: Instance, response: Completion) -> Grade:
        # `off_options` is the probability that fell on no option.
        probabilities, off_options = normalize_probabilities(response, instance.options)
        scored = default_to_uniform(probabilities, instance.options)
        return GradeWithFields(
            score_probabilities(scored, instance.reference, self.choices),
            record_fields={"probabilities": probabilities, "off_options": off_options},
        )


class JuryGrader(Grader):
    """Asks each judge for a verdict under the rubric, and averages the valid ones.

    Unless the protocol is HELM's, a judge has room to think, and is asked once more if its verdict is invalid.
    """

    name = JURY

    def __init__(self, judges: Sequence[JudgeHandle], rubric: Rubric, about: About) -> None:
        self.judges, self.rubric, self.about = judges, rubric, about
        self.declares: Sequence[Score] = (rubric.declares,)
        # Hashing a long note and repairing broken JSON are slow, so each is done once.
        self.first_calls: dict[tuple[str, str], list[ModelCall]] = {}  # by instance id and response text
        self.read_verdict = cache(rubric.read_verdict)

    def count_verdicts(self, instance: Instance) -> int:
        return 1

    def list_calls(self, instance: Instance, response: Completion, journal: Journal) -> Sequence[ModelCall]:
        return [call for attempts in self._list_attempts(instance, response, journal) for call in attempts]

    def _list_attempts(self, instance: Instance, response: Completion, journal: Journal) -> Iterator[list[ModelCall]]:
        """Yield the one or two calls for each verdict. The last of them gives it."""
        if response.status != "ok":  # there is nothing to grade
            return
        key = instance.id, response.text
        if key not in self.first_calls:
            self.first_calls[key] = self._make_calls(instance, response.text)
        for call in self.first_calls[key]:
            first = journal.get(call.key)
            # An in-process judge would only repeat itself, and so would a server that refused the prompt.
            may_change = first and first.status not in UNANSWERED and not call.handle.client.is_local
            if may_change and self.about.protocol != "helm" and self.read_verdict(first, JSON_METHOD, key[1]).invalid:
                yield [call, replace(call, request=replace(call.request, trial=1))]
            else:
                yield [call]

    def _make_calls(self, instance: Instance, response: str) -> list[ModelCall]:
        """Return a call for each judge. Judges that grade alike (JSON or digits, and max_tokens) share a request."""
        forms = {(judge.method, judge.max_tokens) for judge in self.judges}
        requests = {form: self.rubric.make_request(instance, response, *form) for form in forms}
        if self.about.protocol != "helm" and (usual := (JSON_METHOD, JUDGE_MAX_TOKENS)) in requests:
            requests[usual] = replace(requests[usual], first_max_tokens=JUDGE_MAX_TOKENS)
        return [ModelCall(judge, requests[judge.method, judge.max_tokens], self.about.private) for judge in self.judges]

    def _read_verdicts(self, one: GraderInput) -> list[Verdict | None]:
        """Return the verdict of each of `_make_calls`, or None where a call failed."""
        attempts = self._list_attempts(one.instance, one.response, one.completions)
        return [
            self.read_verdict(completion, judge.method, one.text) if completion else None
            for judge, completion in zip(cycle(self.judges), (one.completions.get(last.key) for *_, last in attempts))
        ]

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        return list(map(self._grade_one, batch))

    def _grade_one(self, one: GraderInput) -> Grade:
        each = self._read_verdicts(one)
        verdicts = {judge.name: verdict for judge, verdict in zip(self.judges, each, strict=False) if verdict}
        # If a judge's call failed, give no score. The mean of the other judges would be mistaken for the jury's.
        scores = {JURY: self.rubric.score_verdicts(verdicts.values())} if all(each) else {}
        return GradeWithFields(scores, record_fields={"verdicts": verdicts})


class CriteriaGrader(JuryGrader):
    """Asks each judge about each criterion of a unit test's case, one criterion at a time.

    It gives no score. The verdicts are stored, and count when the case is checked.
    """

    def __init__(self, judges: Sequence[JudgeHandle], rubric: Rubric, about: About) -> None:
        super().__init__(judges, rubric, about)
        self.declares = ()

    def count_verdicts(self, instance: Instance) -> int:
        return len(read_case(instance).criteria)

    def _make_calls(self, instance: Instance, response: str) -> list[ModelCall]:
        """Return every judge's call on the first criterion, then those on the second, and so on."""
        calls, case = [], read_case(instance)
        if case.values:  # the note alone would lack the question
            instance = replace(instance, span=None)
        for criterion in case.criteria:
            calls += super()._make_calls(replace(instance, reference=criterion), response)
        return calls

    def _grade_one(self, one: GraderInput) -> Grade:
        verdicts, each = {}, self._read_verdicts(one)
        for index, judge in enumerate(self.judges):
            if (its := each[index :: len(self.judges)]) and all(its):
                verdicts[judge.name] = combine_verdicts(list(filter(None, its)))
        return GradeWithFields({}, record_fields={"verdicts": verdicts})
