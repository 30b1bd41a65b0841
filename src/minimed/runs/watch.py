"""Replies as they come in: the progress that they make, and the signs that more would be wasted."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from minimed.analysis.diagnostics.judges import describe_failed_judge
from minimed.errors import InputError
from minimed.judges.rubric import Rubric
from minimed.runs.models import JudgeHandle, ModelCall, ModelHandle
from minimed.runs.plan import Plan, PlannedInstance
from minimed.settings import REASONING_MAX_TOKENS
from minimed.store.journal import JournalKey
from minimed.types import Completion

STARVED = 4  # replies with no answer in them before the run stops
INVALID = 10  # new verdicts from a judge that has never given a valid one


class Watch:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.done: Counter[ModelHandle] = Counter()
        self.to_judge = sum(item.task.rubric is not None for item in plan.items)
        self.sound: set[ModelHandle] = set()  # the judges that have given a valid verdict
        self.invalid: defaultdict[ModelHandle, Counter[str]] = defaultdict(Counter)
        self.rubrics: dict[ModelHandle, Rubric] = {}  # under which each judge last failed
        self.unweighable = ""  # why the candidate cannot give probabilities
        # By token budget.
        self.starved: Counter[int] = Counter()
        self.fed: Counter[int] = Counter()

    def replied(self, item: PlannedInstance, response: Completion, awaited: Collection[ModelHandle]) -> None:
        """`awaited` are the judges whose verdicts on it are still to come."""
        candidate = self.plan.candidate
        if item.task.wants_probabilities and response.status in ("ok", "empty"):
            self._check_weighed(response)
        if candidate in self.plan.handles:
            tally = self.starved if response.starved else self.fed
            tally[item.task.max_tokens] += 1
            self._step(candidate, candidate.name, len(self.plan.items))
        if item.task.rubric and response.status != "ok":
            self.to_judge -= 1
        elif item.task.rubric:
            for judge in self.plan.judges:
                if judge not in awaited:
                    self.judged(judge)

    def judged(self, judge: ModelHandle) -> None:
        self._step(judge, f"judge {judge.name}", self.to_judge)

    def check(
        self, call: ModelCall, item: PlannedInstance, journal: Mapping[JournalKey, Completion], is_new: bool
    ) -> None:
        """Stored verdicts that are invalid do not count, or a judge could never get another try."""
        judge, rubric = call.handle, item.task.rubric
        if judge in self.sound or not rubric or not isinstance(judge, JudgeHandle):
            return
        verdict = rubric.read_verdict(journal[call.key], judge.method, journal[item.call.key].text)
        if not verdict.invalid:
            self.sound.add(judge)
        elif is_new:
            self.invalid[judge][verdict.invalid] += 1
            self.rubrics[judge] = rubric

    def _check_weighed(self, response: Completion) -> None:
        if response.thinking:
            self.unweighable = (
                "thinks before it answers, so its first token is no option. "
                "Switch that off with --param, or leave out --probabilities"
            )
        elif response.status == "ok" and not response.probabilities:
            self.unweighable = "gave no probabilities. Leave out --probabilities"

    def alarm(self, final: bool) -> InputError | None:
        if self.unweighable:
            return InputError(f"{self.plan.candidate.name} {self.unweighable}.")
        for judge, causes in self.invalid.items():
            if judge not in self.sound and causes.total() >= INVALID and self.done[judge] < self.to_judge:
                return InputError(describe_failed_judge(judge.name, causes, self.rubrics[judge]))
        for budget, starved in self.starved.items():
            if starved > self.fed[budget] and (final or starved >= STARVED):
                return self._starving(budget)
        return None

    def _step(self, handle: ModelHandle, name: str, total: int) -> None:
        self.done[handle] += 1
        self.plan.settings.report(name, self.done[handle], total)

    def _starving(self, budget: int) -> InputError:
        cure = "Raise --max-tokens."
        if self.plan.settings.request.max_tokens:
            cure = f"Give it more: a model that thinks usually needs {max(REASONING_MAX_TOKENS, 2 * budget):,}."
        elif budget < REASONING_MAX_TOKENS:
            cure = f"Pass --reasoning for {REASONING_MAX_TOKENS:,} tokens, or set --max-tokens."
        name = self.plan.candidate.name
        return InputError(f"{name} spends its token budget ({budget:,}) on thinking, and gives no answer. {cure}")
