"""The jury's grader, which asks each judge for a verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from minimed.formatting import humanize, join_words
from minimed.graders.grader import Grader, GraderInput
from minimed.graders.jury.jury import JUDGE_MAX_TOKENS
from minimed.graders.jury.rubric import DIGITS_METHOD, JSON_METHOD, Rubric
from minimed.models.handles import ModelCall, ModelHandle
from minimed.store.journal import Journal
from minimed.types import JURY, UNANSWERED, About, Completion, Grade, Instance

MAX_INVALID_SHARE, MIN_INVALID_VERDICTS = 0.25, 10  # a judge fails with more than that share, if they are that many


@dataclass(frozen=True, eq=False)
class JudgeHandle(ModelHandle):
    """A judge's handle. `max_tokens` is the token limit for its responses."""

    max_tokens: int

    @property
    def method(self) -> str:
        """How the judge gives its grades. Digits need a client that can prefill the start of a response."""
        return DIGITS_METHOD if self.client.supports_prefill else JSON_METHOD


class JuryGrader(Grader):
    """Asks each judge for a verdict under the rubric, and averages the valid ones.

    Unless the protocol is HELM's, a judge has room to think, and is asked once more if its verdict is invalid.
    """

    name = JURY
    asks_judges = True

    def __init__(self, judges: Sequence[JudgeHandle], rubric: Rubric, about: About) -> None:
        self.judges, self.rubric, self.about = judges, rubric, about
        self.declares = (rubric.declares,)
        # Hashing a long note and repairing broken JSON are slow, so each is done once.
        self.first_calls: dict[tuple[str, str], list[ModelCall]] = {}  # by instance id and response text
        self.read_verdict = cache(rubric.read_verdict)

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
        return [
            ModelCall(
                judge,
                requests[judge.method, judge.max_tokens],
                self.about.private,
                find_fault=partial(self._find_fault, judge.method, response),
            )
            for judge in self.judges
        ]

    def _find_fault(self, method: str, response: str, completion: Completion) -> str:
        return self.read_verdict(completion, method, response).invalid

    def grade(self, batch: Sequence[GraderInput]) -> list[Grade]:
        return list(map(self._grade_one, batch))

    def _grade_one(self, one: GraderInput) -> Grade:
        keys = [calls[-1].key for calls in self._list_attempts(one.instance, one.response, one.completions)]
        verdicts = {
            judge.name: self.read_verdict(one.completions[key], judge.method, one.text)
            for judge, key in zip(self.judges, keys, strict=False)  # there are no keys if there is no response
            if key in one.completions
        }
        # If a judge's call failed, give no score. The mean of the other judges would be mistaken for the jury's.
        scores = {JURY: self.rubric.score_verdicts(verdicts.values())} if len(verdicts) == len(keys) else {}
        return Grade(scores, data={"verdicts": verdicts})


def has_too_many_faults(causes: Counter[str], about: About) -> bool:
    """Return whether a judge's valid verdicts, whose cause is "", are so few that they may be a biased sample."""
    invalid = causes.total() - causes[""]
    is_many = invalid > MAX_INVALID_SHARE * causes.total() and invalid >= MIN_INVALID_VERDICTS * about.trials
    return is_many and about.protocol != "helm" and not (about.tests or about.checks)


def describe_failed_judge(name: str, causes: Counter[str], rubric: Rubric | None = None) -> str:
    """Return the error message for a judge with too few valid verdicts, whose cause is "". It ends with a hint."""
    invalid = [(cause, n) for cause, n in causes.most_common() if cause]
    tally, hint = ", ".join(f"{n:,} {humanize(cause)}" for cause, n in invalid), _suggest_fix(invalid[0][0], rubric)
    gave = f"only {causes['']:,} valid verdicts of {causes.total():,}" if causes[""] else "no valid verdict"
    return f"The judge {name} gave {gave} ({tally}). {hint}. The responses so far are kept."


def _suggest_fix(cause: str, rubric: Rubric | None) -> str:
    if cause == "out_of_tokens":
        return "Its budget is too small: raise its max_tokens in a jury file"
    if cause == "too_long":
        return "Its context is too short: give it a longer one, or choose another judge"
    if rubric and rubric.is_custom and cause == "missing_field":
        return (
            f"Its verdicts lack the rubric's axes, {join_words(rubric.axes)}: "
            "ask for a score and an explanation on each, "
            "or declare your own `axes` in a YAML rubric"
        )
    if rubric and rubric.is_custom and cause == "bad_score":
        low, high = rubric.scale
        return (
            f"Its scores are off the rubric's scale, {low} to {high}: ask for that, or declare `scale` in a YAML rubric"
        )
    if rubric and rubric.is_custom and cause == "no_json" and not rubric.json_instructions:
        return "The rubric is a whole prompt: check that it asks for a JSON object with a score for each axis"
    if cause == "bad_score":
        return "It does not keep to the scale: choose another judge"
    return "Choose another judge"
