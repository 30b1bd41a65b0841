"""The jury's grader, which asks each judge for a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle

from minimed.graders.grader import Grader, GraderInput
from minimed.graders.jury.jury import JUDGE_MAX_TOKENS
from minimed.graders.jury.rubric import DIGITS_METHOD, JSON_METHOD, Rubric
from minimed.models.handles import ModelCall, ModelHandle
from minimed.store.journal import Journal
from minimed.types import JURY, UNANSWERED, About, Completion, Grade, Instance, Score, Verdict


@dataclass(frozen=True, eq=False)
class JudgeHandle(ModelHandle):
    """A judge's handle. `max_tokens` is the token limit for its responses."""

    max_tokens: int

    @property
    def method(self) -> str:
        """How the judge gives its grades: by the probabilities of digits, or by writing JSON.

        Digits need a client that can prefill the start of a response.
        """
        return DIGITS_METHOD if self.client.supports_prefill else JSON_METHOD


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
        return Grade(scores, data={"verdicts": verdicts})
