"""Count a run's responses and verdicts, and report them to the progress callback."""

from collections import Counter
from collections.abc import Sequence

from minimed.engine.plan import Plan, PlannedInstance
from minimed.models.handles import ModelHandle
from minimed.types import Completion


class RunProgress:
    """Reports the progress of the candidate and of each judge, as one step each."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.done: Counter[ModelHandle] = Counter()
        self.to_judge = sum(item.is_judged for item in plan.items)  # the responses that each judge has to grade
        self.graded: set[tuple[PlannedInstance, ModelHandle]] = set()

    def count_response(self, item: PlannedInstance, response: Completion, awaited: Sequence[ModelHandle]) -> None:
        """Count a response, and any stored verdicts on it. `awaited` has the judge of each verdict that is missing."""
        candidate = self.plan.candidate
        if not candidate.client.imported_responses:
            self._advance(candidate, candidate.name, len(self.plan.items))
        if response.status != "ok" and not awaited:
            self.to_judge -= item.is_judged
        elif item.is_judged:
            for judge in (judge for judge in self.plan.judges if judge not in awaited):
                self.count_verdict(item, judge)

    def count_verdict(self, item: PlannedInstance, judge: ModelHandle) -> None:
        """Count a response that this judge has graded, unless that was counted before."""
        if (item, judge) not in self.graded:
            self.graded.add((item, judge))
            self._advance(judge, f"judge {judge.name}", self.to_judge)

    def list_unfinished_judges(self) -> list[ModelHandle]:
        """Return the judges that still have responses to grade."""
        return [judge for judge in self.plan.judges if self.done[judge] < self.to_judge]

    def _advance(self, handle: ModelHandle, step: str, total: int) -> None:
        self.done[handle] += 1
        self.plan.options.report(step, self.done[handle], total)
