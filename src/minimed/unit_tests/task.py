"""The task type of unit tests. It reads answers as the scenario's own task type does, and checks each case.

A case is one note with what a test expects of the response. If a test only requires that an edit changes nothing, the
unedited notes are instances of the run too. They are called controls, and are not cases.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from minimed.facts.asking import Inquiry, QuestionGrader
from minimed.facts.questions import CRITERIA, MET
from minimed.formatting import join_words, pluralize
from minimed.graders.grader import Grader, declare_score
from minimed.graders.jury.grader import JudgeHandle
from minimed.graders.jury.rubric import Rubric
from minimed.settings import DownloadSettings
from minimed.store.results import Record, Result
from minimed.tasks.extraction.task import Extraction
from minimed.tasks.task import AnswerGrader, TaskType
from minimed.types import JURY, About, Benchmark, Grade, Instance, Notice, Verdict
from minimed.unit_tests.phrases import contains_phrase
from minimed.warnings import warn_if_any

PASSED = declare_score("passed", proportion=True, prominence="main")
NO_RESPONSE = {
    "empty": "the response was empty",
    "blocked": "a content filter blocked the response",
    "too_long": "the prompt was too long for the model",
    "rejected": "the server rejected the prompt",
}
CUT_OFF = "was cut off by the token limit, which --max-tokens raises"


@dataclass(frozen=True)
class Case:
    """What an instance of a test run has in its `metadata`. These fields are a stored format."""

    test: str
    id: str  # within that test: its number, or the id of the scenario's instance
    is_control: bool = False
    answers: Sequence[str] = ()  # the classes, the letters before any shuffle, or one JSON object of extracted values
    contains: Sequence[str] = ()
    not_contains: Sequence[str] = ()
    criteria: Sequence[str] = ()
    control: str = ""  # the instance id of the unedited note whose answer it must equal
    edit: str = ""  # in words
    original_note: str = ""  # if an edit changed its text
    original_letters: Mapping[str, str] = field(default_factory=dict)  # each option's letter before a shuffle
    values: Mapping[str, str] = field(default_factory=dict)  # what else the prompt holds, such as the question
    row: str = ""  # its note's place in the scenario's data, such as "row 7", which is shown for a private id

    @property
    def checks_text(self) -> bool:
        """Whether it checks the words of the response, rather than a parsed answer."""
        return bool(self.contains or self.not_contains or self.criteria)

    def to_metadata(self) -> dict[str, Any]:
        """Return the fields that are set."""
        return {name: value for name, value in vars(self).items() if value}


def read_case(instance: Instance | Record) -> Case:
    """Return the case that an instance of a test run, or its record, stands for."""
    return Case(**instance.metadata)


class UnitTesting(TaskType):
    """Scores each case as passed or failed. `inner` is the task type of the scenario under test."""

    name = PASSED.name
    declares = (PASSED,)
    has_rubric = False

    def __init__(self, inner: TaskType, about: About) -> None:
        self.inner, self.about, self.tests = inner, about, about.tests
        self.max_tokens, self.baseline = inner.max_tokens, inner.baseline

    @property
    def default_metrics(self) -> Sequence[str]:
        return (self.name, JURY) if any(test.has_criteria for test in self.tests) else (self.name,)

    @property
    def has_short_answer(self) -> bool:
        return self.inner.has_short_answer

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        return self.inner.parse_answer(instance, response)

    def is_answer_cut_off(self, instance: Instance, response: str) -> bool:
        return self.inner.is_answer_cut_off(instance, response)

    def make_json_schema(self, max_unions: int | None = None) -> dict[str, Any]:
        return self.inner.make_json_schema(max_unions)

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        """Return no score, since a case may depend on the response to its control. `CaseGrader` gives it."""
        return {}

    def make_graders(self, benchmark: Benchmark, downloads: DownloadSettings) -> Sequence[Grader]:
        return [CaseGrader(self, benchmark.about)]

    def make_jury(self, judges: Sequence[JudgeHandle], rubric: Rubric | None) -> Grader:
        return CriteriaGrader(judges, self.about)

    def make_baseline_responses(self, instances: Sequence[Instance]) -> list[str]:
        return self.inner.make_baseline_responses(instances)

    def get_answer(self, record: Record) -> str | None:
        """Return a record's answer, with any shuffle undone, or None. Free text counts only if it is whole."""
        if self.inner.is_free_text:
            return " ".join(record.response.split()) if record.status == "ok" and not record.cut else None
        return record.answer and read_case(record).original_letters.get(record.answer, record.answer)

    def list_right_answers(self, record: Record, control: Record | None) -> list[str]:
        """Return the answers with which a case passes. The list is empty if its control has no readable answer."""
        if control:
            return list(filter(None, [self.get_answer(control)]))
        return list(read_case(record).answers)

    def explain_failure(self, record: Record, control: Record | None, show_text: bool = False) -> str:
        """Return why a case fails, or "" if it passes. Only with `show_text` may this quote a note or a response."""
        case = read_case(record)
        if case.checks_text and record.status != "ok":
            return f"There was nothing to check: {_describe_missing_answer(record)}."
        reasons = [*_check_phrases(case, record), *_check_criteria(case, record)]
        if reasons and not show_text:  # a check may quote the note
            reasons = ["The response failed a check on its text."]
        # A required phrase that was found stays found. The part that is missing could undo any other check.
        if record.cut and (reasons or case.not_contains or case.criteria):
            reasons.append(f"The response {CUT_OFF}.")
        if case.answers or control:
            reasons.append(self._check_answer(record, control, show_text))
        return " ".join(filter(None, reasons))

    def _check_answer(self, record: Record, control: Record | None, show_text: bool) -> str:
        """Return why a case's answer is wrong, or "" if it is right."""
        answer, right_answers = self.get_answer(record), self.list_right_answers(record, control)
        if isinstance(self.inner, Extraction) and right_answers:
            if not answer:
                return f"Expected a JSON object, but {_describe_missing_answer(record)}."
            return " ".join(self.inner.describe_mismatches(right_answers[0], answer, bool(control), show_text))
        if answer in right_answers:
            return ""
        if control and not right_answers:
            return f"The unedited note has no answer to compare with: {_describe_missing_answer(control)}."
        if answer and (self.inner.is_free_text or not (show_text or self.inner.has_classes)):
            return "The response differs from the one to the unedited note." if control else "The answer is wrong."
        expected = join_words([self._describe_answer(one, record, show_text) for one in right_answers], "or")
        came = f"got {self._describe_answer(answer, record, show_text)}" if answer else _describe_missing_answer(record)
        return f"Expected {expected}{' as for the unedited note' if control else ''}, but {came}."

    def _describe_answer(self, answer: str, record: Record, show_text: bool) -> str:
        """Return an answer for a message. A letter is followed by its option's text, if that may be shown."""
        if self.inner.is_free_text or not (show_text or self.inner.has_classes):
            return "the same answer"
        moved_to = {old: new for new, old in read_case(record).original_letters.items()}
        text = record.options.get(moved_to.get(answer, answer))
        return f"{answer} ({text})" if text and show_text else answer

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        """Warn if a judge's verdict could not be read."""
        judged = [(record, len(case.criteria)) for record in records if (case := read_case(record)).criteria]
        unjudged = sum(any(len(one.scores) < count for one in record.verdicts.values()) for record, count in judged)
        yield from warn_if_any("unjudged_cases", unjudged, len(judged))


class CaseGrader(AnswerGrader):
    """Reads each answer, and checks the cases once their controls are answered too."""

    task: UnitTesting

    def finish(self, about: About, records: Sequence[Record], of_group: Sequence[Record]) -> Sequence[Record]:
        by_id, scored = {record.id: record for record in records}, []
        for record in records:
            case = read_case(record)
            passed = None if case.is_control else float(not self.task.explain_failure(record, by_id.get(case.control)))
            scored.append(replace(record, scores={PASSED.name: passed}))
        return scored


class CriteriaGrader(QuestionGrader):
    """Puts a case's criteria to the judges, as a checklist's are. Their verdicts count when the case is checked."""

    name = "criteria"
    declares = ()

    def is_judged(self, instance: Instance) -> bool:
        return bool(read_case(instance).criteria)

    def judge_response(self, instance: Instance, response: str, inquiry: Inquiry) -> Grade:
        case, verdicts = read_case(instance), {}
        context = instance.prompt if case.values else instance.input  # the note alone would lack the question
        for judge in self.judges if response and case.criteria else ():
            answers = inquiry.ask(judge, CRITERIA, response, case.criteria, context)
            valid = {_name_criterion(n): one for n, one in enumerate(answers, 1) if not one.fault}
            scores = {name: int(one.verdict == MET) for name, one in valid.items()}
            quotes = {name: one.quote for name, one in valid.items() if one.quote}
            verdicts[judge.name] = Verdict(scores, quotes, invalid="" if valid else answers[0].fault)
        return Grade({}, data={"verdicts": verdicts})


def _name_criterion(number: int) -> str:
    """Return the axis under which a stored verdict has its grade for a case's criterion. `number` counts from 1."""
    return f"criterion {number}"


def _describe_missing_answer(record: Record) -> str:
    return f"the response {CUT_OFF}" if record.cut else NO_RESPONSE.get(record.status, "no answer could be read")


def _check_phrases(case: Case, record: Record) -> Iterator[str]:
    """Yield a sentence on the required phrases that the response lacks, and one on the forbidden ones that it has."""
    certain = record.response.rstrip("0123456789.,") if record.cut else record.response  # 5 may be the start of 50
    if missing := [f'"{phrase}"' for phrase in case.contains if not contains_phrase(certain, phrase)]:
        yield f"Expected {join_words(missing)} in the response."
    if found := [f'"{phrase}"' for phrase in case.not_contains if contains_phrase(record.response, phrase)]:
        yield f"Did not expect {join_words(found)} in the response."


def _check_criteria(case: Case, record: Record) -> Iterator[str]:
    """Yield a sentence on each criterion that no more than half of the judges found to be met."""
    for number, criterion in enumerate(case.criteria, 1):
        grades = [verdict.scores.get(_name_criterion(number)) for verdict in record.verdicts.values()]
        if 2 * grades.count(1) <= len(grades):
            invalid = f", and {grades.count(None)} gave no valid verdict" if None in grades else ""
            yield f'{grades.count(1)} of {pluralize(len(grades), "judge")} said yes to "{criterion}"{invalid}.'
