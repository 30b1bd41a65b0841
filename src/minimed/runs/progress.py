"""Count a run's responses and verdicts, and report them to the progress callback."""

from collections import Counter
from collections.abc import Collection

from minimed.runs.models import ModelHandle
from minimed.runs.plan import Plan, PlannedInstance
from minimed.types import Completion


class RunProgress:
    """Reports the progress of the evaluated model (the candidate) and of each judge, as one step each."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.done: Counter[ModelHandle] = Counter()
        self.to_judge = sum(item.benchmark.rubric is not None for item in plan.items)  # instances, for each judge

    def count_response(self, item: PlannedInstance, response: Completion, awaited: Collection[ModelHandle]) -> None:
        """Count a response, and any stored verdicts on it. `awaited` are the judges that have yet to give one."""
        candidate = self.plan.candidate
        if not candidate.client.imported_responses:
            self._advance(candidate, candidate.name, len(self.plan.items))
        if item.benchmark.rubric and response.status != "ok":
            self.to_judge -= 1
        elif item.benchmark.rubric:
            for judge in self.plan.judges:
                if judge not in awaited:
                    self.count_verdict(judge)

    def count_verdict(self, judge: ModelHandle) -> None:
        """Count one verdict of this judge."""
        self._advance(judge, f"judge {judge.name}", self.to_judge)

    def list_unfinished_judges(self) -> list[ModelHandle]:
        """Return the judges that still have responses to grade."""
        return [judge for judge in self.plan.judges if self.done[judge] < self.to_judge]

    def _advance(self, handle: ModelHandle, step: str, total: int) -> None:
        self.done[handle] += 1
        self.plan.settings.report(step, self.done[handle], total)
