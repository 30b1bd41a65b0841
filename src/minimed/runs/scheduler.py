"""Fill in what the journal lacks. Each reply goes to its judges and metrics as soon as it arrives."""

import threading
import time
from collections import Counter, deque
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from minimed.clients.api_errors import FailureKind, RequestFailure
from minimed.errors import IncompleteRun, InputError, MinimedError
from minimed.runs.calls import list_calls
from minimed.runs.grading import Scorer
from minimed.runs.models import ModelCall, ModelHandle
from minimed.runs.plan import Plan, PlannedInstance
from minimed.runs.responses import ResponseStore, follow_moved_servers
from minimed.runs.watch import Watch
from minimed.runs.workers import CallOutcome, WorkerPool
from minimed.store.journal import JournalKey
from minimed.types import Completion

TRIAL, TRIAL_SHARE = 8, 0.05  # replies bought before every judge has given a valid verdict: the larger of the two
GRACE, INTERRUPT_GRACE = 30.0, 0.7  # seconds to wait for replies that are already paid for


@dataclass(frozen=True)
class FailedCall:
    call: ModelCall
    item: PlannedInstance
    failure: RequestFailure


class Scheduler:
    def __init__(self, plan: Plan, responses: ResponseStore, scorer: Scorer, interrupted: threading.Event) -> None:
        self.interrupted = interrupted  # Ctrl-C reaches only the main thread
        self.plan, self.responses, self.scorer, self.watch = plan, responses, scorer, Watch(plan)
        self.outcomes: SimpleQueue[CallOutcome] = SimpleQueue()
        self.pools = {handle: self._lane(handle) for handle in (plan.candidate, *plan.judges)}
        self.waiting: dict[JournalKey, list[PlannedInstance]] = {}  # for each request on its way, those that need it
        self.held: deque[PlannedInstance] = deque()  # not yet put to the candidate
        self.in_pool: Counter[ModelHandle] = Counter()
        self.failed: dict[JournalKey, FailedCall] = {}
        self.trial = max(TRIAL, int(TRIAL_SHARE * self.watch.to_judge))
        self.stopped: MinimedError | None = None
        self.deadline = float("inf")

    @property
    def causes(self) -> dict[JournalKey, str]:
        """Why each missing reply is missing."""
        return {key: failed.failure.cause for key, failed in self.failed.items()}

    def _lane(self, handle: ModelHandle) -> WorkerPool:
        trusted = self.plan.settings.grading.floor_rejected or self.responses.has_answered(handle)
        return WorkerPool(handle, self.plan.settings.server, self.responses.keep, self.outcomes, trusted)

    def run(self) -> None:
        try:
            follow_moved_servers(self.responses, self._ask_now)
            # Judged scenarios first, so that a judge's bad key shows before the others are paid for.
            for item in sorted(self.plan.items, key=lambda item: item.task.rubric is None):
                self._advance(item)
            self._collect()
            if self.plan.settings.grading.floor_rejected:
                self._floor_rejected()
            self._stop(self.watch.alarm(final=True))
        except BaseException:
            self._stop(IncompleteRun("Interrupted."))
            deadline = time.monotonic() + INTERRUPT_GRACE
            while any(pool.busy for pool in self.pools.values()) and time.monotonic() < deadline:
                time.sleep(0.02)
            raise
        finally:
            for pool in self.pools.values():
                pool.close()

    def _advance(self, item: PlannedInstance) -> None:
        """Called at the start, and again when the question's reply arrives."""
        calls = [call for call in self.responses.outstanding(item) if not call.provisional]
        for call in calls:
            self._ask(item, call)
        if item.call not in calls:
            response = self.responses.journal[item.call.key]
            self.scorer.add(item, response)
            self.watch.replied(item, response, awaited=[call.handle for call in calls])
            if not self.watch.sound.issuperset(self.plan.judges):
                for call in list_calls(self.plan, self.responses.journal, item):
                    if call.key in self.responses.journal:
                        self.watch.check(call, item, self.responses.journal, is_new=False)

    def _ask(self, item: PlannedInstance, call: ModelCall) -> None:
        if call.key in self.failed:
            return
        if call.key in self.waiting:  # the same request twice is paid for once
            self.waiting[call.key].append(item)
            return
        self.waiting[call.key] = [item]
        if call.handle is self.plan.candidate:
            self.held.append(item)
        else:
            self._submit(call.handle, [call])

    def _submit(self, handle: ModelHandle, calls: list[ModelCall]) -> None:
        self.in_pool[handle] += len(calls)
        self.pools[handle].submit(calls)

    def _collect(self) -> None:
        while True:
            if self.interrupted.is_set():
                raise KeyboardInterrupt
            self._stop(self.watch.alarm(final=False))
            if self.scorer.error:
                self._stop(IncompleteRun("A metric failed."))  # the scorer raises the cause
            if released := [self.held.popleft().call for _ in range(self._room())]:
                self._submit(self.plan.candidate, released)
            if not self.in_pool.total() or time.monotonic() > self.deadline:
                return
            try:
                outcome = self.outcomes.get(timeout=0.2)
            except Empty:
                continue
            self._receive(outcome.call, outcome.result)

    def _room(self) -> int:
        """How many held questions the candidate may have now. It stays close to any judge that is still untried."""
        untried = [self.in_pool[judge] for judge in self.plan.judges if not self._is_tried(judge)]
        is_free = self.plan.candidate.client.is_local  # in this process, where each turn costs a loading
        if not self.held or not untried or self.stopped or is_free:
            return len(self.held)
        if not self.held[0].task.rubric and not any(untried):  # nothing is left that would try those judges
            return len(self.held)
        return min(len(self.held), self.trial - self.in_pool[self.plan.candidate] - max(untried))

    def _is_tried(self, judge: ModelHandle) -> bool:
        return self.pools[judge].answered and judge in self.watch.sound

    def _receive(self, call: ModelCall, result: Completion | RequestFailure | OSError) -> None:
        self.in_pool[call.handle] -= 1
        if isinstance(result, OSError):
            raise result
        pool, items = self.pools[call.handle], self.waiting.pop(call.key)
        # A judge that fails in mid-run leaves the others to finish, since their replies are kept.
        if pool.given_up and (pool.given_up.kind in (FailureKind.SETUP, FailureKind.QUOTA) or not pool.answered):
            self._stop(_error(call.handle, pool.given_up))
        if isinstance(result, RequestFailure):
            self.failed[call.key] = FailedCall(call, items[0], result)
            return
        for item in items:
            if call.handle is self.plan.candidate:
                self._advance(item)
            else:
                self.watch.judged(call.handle)
        self.watch.check(call, items[0], self.responses.journal, is_new=True)

    def _floor_rejected(self) -> None:
        """Only for a model that answers other prompts, since one that refuses all is set up wrongly."""
        answering = [handle for handle in self.plan.handles if self.responses.has_answered(handle)]
        for failed in self.failed.values():
            if failed.failure.kind is FailureKind.REJECTED and failed.call.handle in answering:
                self.responses.keep(failed.call, Completion("", "rejected"))

    def _stop(self, error: MinimedError | None) -> None:
        if error and not self.stopped:
            self.stopped, self.deadline = error, time.monotonic() + GRACE
            for pool in self.pools.values():
                pool.close()

    def _ask_now(self, call: ModelCall) -> Completion:
        """One request by itself, whose reply is not kept."""
        outcomes: SimpleQueue[CallOutcome] = SimpleQueue()
        pool = WorkerPool(call.handle, self.plan.settings.server, lambda *_: None, outcomes)
        try:
            pool.submit([call])
            result = outcomes.get().result
        finally:
            pool.close()
        if isinstance(result, RequestFailure):
            raise _error(call.handle, result)
        if isinstance(result, OSError):
            raise result
        return result


def _error(handle: ModelHandle, failure: RequestFailure) -> MinimedError:
    if failure.kind in (FailureKind.REJECTED, FailureKind.PERMANENT):
        return InputError(f"{handle.name} failed on every request: {failure.cause}. Check the model and its settings.")
    if failure.kind is FailureKind.SETUP:
        return InputError(f"{handle.name}: {failure.cause}.")
    return IncompleteRun(f"{handle.name}: {failure.cause}.")
