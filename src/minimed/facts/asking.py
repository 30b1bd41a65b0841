"""Put questions to judges, in pieces if a text is too long, and once more where an answer is not valid.

Nothing here sends a request. An `Inquiry` works out from the journal what the judges have said so far, and notes each
call that it needs. It is made anew whenever a completion has arrived.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from minimed.facts.questions import (
    CONTRADICTED,
    KEY_FACTS,
    MATERIAL,
    MET,
    NO_CLAIM,
    NOT_IN_SOURCE,
    NOT_MET,
    SUPPORTED,
    UNCHECKED,
    Answer,
    Question,
    make_unchecked,
)
from minimed.graders.grader import Grader, GraderInput
from minimed.graders.jury.grader import JudgeHandle, describe_failed_judge, has_too_many_faults
from minimed.graders.jury.jury import JUDGE_MAX_TOKENS
from minimed.models.handles import ModelCall
from minimed.store.journal import Journal
from minimed.store.results import Record, Result
from minimed.types import UNANSWERED, About, Completion, Grade, Instance, Notice, Request
from minimed.warnings import warn_if_any

MAX_ITEMS = 60  # in one request, whose answer then fits in a judge's usual token limit
MIN_PIECE, OVERLAP = 600, 200  # characters
# Of the verdicts on a text's pieces, the first in this order holds for the whole text.
PRECEDENCE = (CONTRADICTED, SUPPORTED, MET, UNCHECKED, NOT_IN_SOURCE, NOT_MET, NO_CLAIM)
WAITING = make_unchecked("waiting")


class QuestionGrader(Grader):
    """The base class of the graders that put questions to judges. A subclass defines `judge_response`."""

    asks_judges = True

    def __init__(self, judges: Sequence[JudgeHandle], about: About) -> None:
        self.judges, self.about = judges, about
        # Hashing a long prompt and verifying quotations are slow, so each is done once.
        self.make_call = cache(self._make_call)
        self.read = cache(lambda question, *arguments: question.read_completion(*arguments))

    @abstractmethod
    def judge_response(self, instance: Instance, response: str, inquiry: "Inquiry") -> Grade:
        """Return the grade of a response, which is "" if the model gave none. `inquiry` gives the judges' answers."""

    def list_calls(self, instance: Instance, response: Completion, journal: Journal) -> Sequence[ModelCall]:
        return self._inquire(GraderInput(instance, response, journal))[1].calls

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        grades = []
        for grade, inquiry in map(self._inquire, batch):
            faults = {f"{self.name}_faults": inquiry.faults} if inquiry.faults else {}
            grades.append(Grade({}) if inquiry.is_waiting else replace(grade, data={**grade.data, **faults}))
        return grades

    def _inquire(self, one: GraderInput) -> tuple[Grade, "Inquiry"]:
        inquiry = Inquiry(self, one.completions)
        return self.judge_response(one.instance, one.text, inquiry), inquiry

    def _make_call(
        self, judge: JudgeHandle, question: Question, text: str, items: tuple[str, ...], context: str, trial: int
    ) -> ModelCall:
        prompt = question.write_prompt(text, items, context)
        has_room = judge.max_tokens == JUDGE_MAX_TOKENS
        request = Request(prompt, judge.max_tokens, trial=trial, first_max_tokens=judge.max_tokens * has_room)
        if judge.client.supports_prefill:  # it is too small to write JSON, and gets one item at a time
            prompt = f"{prompt.rpartition(MATERIAL)[0]}{MATERIAL} Is the item true of the response? Answer yes or no."
            request = Request(prompt, 1, ("Answer:",), continuations=("yes", "no"))
        find_fault = partial(self._find_fault, question, text, items)
        return ModelCall(judge, request, self.about.private, find_fault=find_fault, is_shared=question is KEY_FACTS)

    def _find_fault(self, question: Question, text: str, items: tuple[str, ...], completion: Completion) -> str:
        """Return why a completion has no valid answer at all, or "". A text that is too long is asked in pieces."""
        answers = [] if completion.status == "too_long" else self.read(question, completion, text, items)
        return answers[0].fault if answers and all(answer.fault for answer in answers) else ""

    def find_problems(self, records: Sequence[Record]) -> Iterator[str]:
        for judge in self.judges:
            faults = (record.data.get(f"{self.name}_faults", {}) for record in records)
            causes = Counter[str](one[judge.name] for one in faults if judge.name in one)
            if (causes and not causes[""]) or has_too_many_faults(causes, self.about):
                yield describe_failed_judge(judge.name, causes)

    def find_warnings(self, result: Result, records: Sequence[Record]) -> Iterator[Notice]:
        unchecked = sum(any(finding.verdict == UNCHECKED for finding in record.findings) for record in records)
        yield from warn_if_any("unchecked_items", unchecked, result.n)


@dataclass
class Inquiry:
    """The questions on one response."""

    grader: QuestionGrader
    journal: Journal
    calls: list[ModelCall] = field(default_factory=list)
    is_waiting: bool = False  # some call has no completion yet, so the answers mean nothing
    faults: dict[str, str] = field(default_factory=dict)  # for each judge that was asked, why it failed, or ""

    def ask(
        self, judge: JudgeHandle, question: Question, text: str, items: Sequence[str], context: str = ""
    ) -> list[Answer]:
        """Return a judge's answer on each item."""
        size = 1 if judge.client.supports_prefill else MAX_ITEMS
        batches = (tuple(items[start : start + size]) for start in range(0, len(items), size))
        answers = [answer for batch in batches for answer in self._ask(judge, question, text, batch, context)]
        return self._note_faults(judge, answers)

    def list_key_facts(self, judge: JudgeHandle, text: str) -> list[Answer]:
        """Return the distinct key facts of a text, as a judge lists them. With none, omissions cannot be checked."""
        facts: dict[str, Answer] = {}
        for fact in self._ask(judge, KEY_FACTS, text, (), ""):
            first = facts.setdefault(fact.text.casefold(), fact)
            facts[fact.text.casefold()] = replace(first, major=first.major or fact.major)
        return self._note_faults(judge, list(facts.values()) or [make_unchecked("no_facts")])

    def _note_faults(self, judge: JudgeHandle, answers: list[Answer]) -> list[Answer]:
        """Note a judge's failure on this response, which it is if most of its answers to a question are not valid."""
        faults = [answer.fault for answer in answers if answer.fault]
        if answers and not self.faults.get(judge.name):
            self.faults[judge.name] = faults[0] if 2 * len(faults) > len(answers) else ""
        return answers

    def _ask(
        self, judge: JudgeHandle, question: Question, text: str, items: tuple[str, ...], context: str, trial: int = 0
    ) -> list[Answer]:
        ask = partial(self._ask, judge, question, context=context)
        self.calls.append(call := self.grader.make_call(judge, question, text, items, context, trial))
        if not (completion := self.journal.get(call.key)):
            self.is_waiting = True
            return [WAITING] * (len(items) or 1)
        can_split_text, half = question.can_split_text and len(text) > MIN_PIECE, len(items) // 2
        if completion.status == "too_long" and half and (sum(map(len, items)) > len(text) or not can_split_text):
            return ask(text, items[:half], trial=trial) + ask(text, items[half:], trial=trial)
        if can_split_text and (completion.status == "too_long" or (completion.cut and not items and not trial)):
            first, second = (ask(piece, items, trial=trial or int(completion.cut)) for piece in _halve(text))
            return list(map(_combine_pieces, first, second)) if items else first + second
        answers: list[Answer] = self.grader.read(question, completion, text, items)
        doubtful = [index for index, answer in enumerate(answers) if answer.fault]
        if trial or not doubtful or completion.status in UNANSWERED or judge.client.is_local:
            return answers
        if completion.cut and half:
            return ask(text, items[:half], trial=1) + ask(text, items[half:], trial=1)
        # A judge that left out the last number may have skipped any item, and numbered the later ones too low.
        if not items or answers[-1].fault == "skipped":
            return ask(text, items, trial=1)
        again = dict(zip(doubtful, ask(text, tuple(items[index] for index in doubtful), trial=1), strict=True))
        return [again.get(index, answer) for index, answer in enumerate(answers)]


def _halve(text: str) -> tuple[str, str]:
    """Return the two halves of a text. They overlap, and end with a line or a word where they can."""

    def find_break(at: int) -> int:
        breaks = (text.rfind(sign, at - OVERLAP // 2, at) for sign in ("\n", ". ", " "))
        return next((one + 1 for one in breaks if one >= 0), at)

    return text[: find_break(len(text) // 2 + OVERLAP)], text[find_break(len(text) // 2 - OVERLAP // 2) :]


def _combine_pieces(*answers: Answer) -> Answer:
    return min(answers, key=lambda answer: (PRECEDENCE.index(answer.verdict), not answer.major))


def decide(answers: Sequence[Answer], favourable: Sequence[str]) -> Answer:
    """Return the judges' joint answer on an item. A `favourable` verdict needs a majority of all the judges.

    A tie goes against the response, and so does an answer that is not valid.
    """
    good = [answer for answer in answers if answer.verdict in favourable]
    bad = [answer for answer in answers if answer.verdict not in (*favourable, UNCHECKED)]
    side = good if 2 * len(good) > len(answers) else bad if 2 * len(bad) >= len(answers) else []
    if not side:
        return next(answer for answer in answers if answer.fault)
    verdicts = Counter(answer.verdict for answer in side)
    chosen = max(side, key=lambda answer: (verdicts[answer.verdict], -PRECEDENCE.index(answer.verdict)))
    return replace(chosen, major=side is bad and 2 * sum(answer.major for answer in answers) >= len(answers))
