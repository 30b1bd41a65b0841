"""Run a plan's graders in a background thread, while the run waits on its models."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from queue import SimpleQueue

from minimed.engine.plan import Plan, PlannedInstance
from minimed.graders.grader import Grader, GraderInput
from minimed.store.journal import Journal
from minimed.types import Grade

BATCH_SIZE = 64

Grades = Mapping[PlannedInstance, Mapping[Grader, Grade]]
Work = tuple[PlannedInstance, Mapping[Grader, GraderInput]]


class GradingThread:
    """Takes instances as their responses and verdicts arrive. An exception in a grader is kept in `error`."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.waiting = {item: list(item.graders) for item in plan.items}  # the graders not yet queued
        self.grades: dict[PlannedInstance, dict[Grader, Grade]] = {item: {} for item in plan.items}
        self.queue: SimpleQueue[Work | None] = SimpleQueue()  # None ends the thread
        self.error: BaseException | None = None
        self.cancelled = False
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    def submit(self, item: PlannedInstance, journal: Journal, is_final: bool = False) -> None:
        """Queue an instance for each grader whose calls are all in the journal. If `is_final`, queue it for all."""
        if not (response := journal.get(item.call.key)):
            return
        ready = {}
        for grader in self.waiting[item]:
            # Workers add to the journal all the time, so the calls are listed again from what the grader will see.
            calls = grader.list_calls(item.instance, response, journal)
            completions = {call.key: journal[call.key] for call in calls if call.key in journal}
            if is_final or all(
                call.key in completions for call in grader.list_calls(item.instance, response, completions)
            ):
                ready[grader] = GraderInput(item.instance, response, completions)
        if ready:
            self.waiting[item] = [grader for grader in self.waiting[item] if grader not in ready]
            self.queue.put((item, ready))

    def finish(self, journal: Journal) -> Grades:
        """Grade whatever is left, wait for the thread, and return all grades. An instance with no response has none."""
        for item in self.plan.items:
            self.submit(item, journal, is_final=True)
        self.queue.put(None)
        self.thread.join(1)
        left = {grader.name for item, grades in self.grades.items() for grader in item.graders if grader not in grades}
        while self.thread.is_alive():
            done = sum(len(grades) == len(item.graders) for item, grades in self.grades.items())
            self.plan.options.report(f"computing {', '.join(sorted(left))}", done, len(self.grades))
            self.thread.join(1)
        if self.error:
            raise self.error
        return self.grades

    def close(self) -> None:
        """Stop the thread after its current batch, without waiting for it."""
        self.cancelled = True
        self.queue.put(None)

    def _work(self) -> None:
        try:
            while not self.cancelled:
                batch = [self.queue.get()]
                while len(batch) < BATCH_SIZE and not self.queue.empty():
                    batch.append(self.queue.get())
                self._grade([work for work in batch if work])
                if None in batch:
                    return
        except BaseException as error:
            self.error = error

    def _grade(self, batch: Sequence[Work]) -> None:
        """Call each grader once, on all of its inputs in the batch."""
        by_grader: defaultdict[Grader, dict[PlannedInstance, GraderInput]] = defaultdict(dict)
        for item, inputs in batch:
            for grader, one in inputs.items():
                by_grader[grader][item] = one
        for grader, inputs_by_item in by_grader.items():
            for item, grade in zip(inputs_by_item, grader.grade(list(inputs_by_item.values())), strict=True):
                self.grades[item][grader] = grade
