"""Make the calls that the journal lacks. Each response goes on to its graders as soon as it arrives.

The scheduler runs on one thread. It hands calls to a worker pool for each model, and reads their outcomes from a queue.
"""

import threading
import time
from collections import Counter, deque
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from minimed.engine.early_stop import EarlyStop, compute_send_limit
from minimed.engine.grading import GradingThread
from minimed.engine.moved_servers import reuse_after_url_change
from minimed.engine.plan import Plan, PlannedInstance
from minimed.engine.progress import RunProgress
from minimed.engine.responses import ResponseStore
from minimed.engine.workers import CallOutcome, WorkerPool
from minimed.errors import IncompleteRun, InputError, MinimedError
from minimed.models.api_errors import FailureKind, RequestFailure
from minimed.models.handles import ModelCall, ModelHandle
from minimed.store.journal import JournalKey
from minimed.types import Completion

# Seconds to wait for requests in flight, which are already paid for.
WAIT_AFTER_STOP, WAIT_AFTER_INTERRUPT = 30.0, 0.7


@dataclass(frozen=True)
class FailedCall:
    """A call that gave no completion after all its retries."""

    call: ModelCall
    item: PlannedInstance
    failure: RequestFailure


class Scheduler:
    """After `run()`, `failed` has the calls that failed, and `stop_reason` says why the run stopped early."""

    def __init__(
        self, plan: Plan, responses: ResponseStore, grading: GradingThread, interrupted: threading.Event
    ) -> None:
        self.plan, self.responses, self.grading = plan, responses, grading
        self.interrupted = interrupted  # set for a run in another thread, since Ctrl-C reaches only the main one
        self.progress, self.early_stop = RunProgress(plan), EarlyStop(plan, responses)
        self.outcomes: SimpleQueue[CallOutcome] = SimpleQueue()
        self.pools = {handle: self._make_pool(handle) for handle in (plan.candidate, *plan.judges)}
        self.waiting: dict[JournalKey, dict[PlannedInstance, None]] = {}  # the instances that need each open call
        self.unsent: deque[PlannedInstance] = deque()  # those that the candidate's pool has not been given yet
        self.open_calls: Counter[ModelHandle] = Counter()  # in each pool
        self.failed: dict[JournalKey, FailedCall] = {}
        self.stop_reason: MinimedError | None = None
        self.deadline = float("inf")

    def _make_pool(self, handle: ModelHandle) -> WorkerPool:
        tolerate_rejections = self.plan.options.floor_rejected or self.responses.has_answered(handle)
        return WorkerPool(handle, self.plan.options, self.responses.save, self.outcomes, tolerate_rejections)

    def run(self) -> None:
        """Make every pending call, and return when all have ended or the run has been stopped."""
        try:
            reuse_after_url_change(self.responses, self._call_and_wait)
            # Judged instances go first, so that a judge's bad key shows before the others are paid for.
            for item in sorted(self.plan.items, key=lambda item: not item.is_judged):
                self._advance(item)
            self._process_outcomes()
            if self.plan.options.floor_rejected:
                self._store_rejected()
            self._check_early_stop(is_final=True)
        except BaseException:
            self._stop(IncompleteRun("Interrupted."))
            deadline = time.monotonic() + WAIT_AFTER_INTERRUPT
            while any(pool.busy_workers for pool in self.pools.values()) and time.monotonic() < deadline:
                time.sleep(0.02)
            raise
        finally:
            for pool in self.pools.values():
                pool.close()

    def _advance(self, item: PlannedInstance) -> None:
        """Queue an instance's pending calls. This is done at the start, and again when its response arrives."""
        pending = self._queue_pending_calls(item)
        if item.call not in pending:
            response = self.responses.journal[item.call.key]
            self.grading.submit(item, self.responses.journal)
            self.progress.count_response(item, response, awaited=[call.handle for call in pending])
            self.early_stop.observe_response(item, response)

    def _advance_grading(self, item: PlannedInstance, judge: ModelHandle) -> None:
        """Queue any further calls that a judge's completion has led to."""
        if not any(call.handle is judge and call.key not in self.failed for call in self._queue_pending_calls(item)):
            self.progress.count_verdict(item, judge)
            self.grading.submit(item, self.responses.journal)

    def _queue_pending_calls(self, item: PlannedInstance) -> list[ModelCall]:
        """Return an instance's pending calls, and queue each unless an equal one is open or has failed."""
        pending = self.responses.list_pending_calls(item)
        for call in (call for call in pending if call.key not in self.failed):
            if call.key in self.waiting:  # the same request is paid for only once
                self.waiting[call.key][item] = None
                continue
            self.waiting[call.key] = {item: None}
            if call.handle is self.plan.candidate:
                self.unsent.append(item)
            else:
                self._submit(call.handle, [call])
        return pending

    def _submit(self, handle: ModelHandle, calls: list[ModelCall]) -> None:
        self.open_calls[handle] += len(calls)
        self.pools[handle].submit(calls)

    def _process_outcomes(self) -> None:
        """Send the candidate's calls as the send limit allows, and handle outcomes until no call is open."""
        while True:
            if self.interrupted.is_set():
                raise KeyboardInterrupt
            self._check_early_stop(is_final=False)
            if self.grading.error:
                self._stop(IncompleteRun("A metric failed."))  # `grading.finish` raises the cause
            if calls := [self.unsent.popleft().call for _ in range(self._count_sendable())]:
                self._submit(self.plan.candidate, calls)
            if not self.open_calls.total() or time.monotonic() > self.deadline:
                return
            try:
                outcome = self.outcomes.get(timeout=0.2)
            except Empty:
                continue
            self._handle_outcome(*outcome)

    def _count_sendable(self) -> int:
        """Return how many of the candidate's unsent calls may go to its pool now."""
        # After a stop, the closed pool takes all the calls, and reports them as failed without sending them.
        # A local model costs nothing, and is slow to load again for each small batch.
        if not self.unsent or self.stop_reason or self.plan.candidate.client.is_local:
            return len(self.unsent)
        working = self.early_stop.working_judges
        without_verdict = [
            judge for judge in self.plan.judges if not (self.pools[judge].has_answered and judge in working)
        ]
        return compute_send_limit(
            unsent=len(self.unsent),
            in_flight=self.open_calls[self.plan.candidate],
            judge_backlogs=[self.open_calls[judge] for judge in without_verdict],
            to_judge=self.progress.to_judge,
            next_is_judged=self.unsent[0].is_judged,
        )

    def _handle_outcome(self, call: ModelCall, result: Completion | RequestFailure | OSError) -> None:
        """Note a failed call, or pass a completion on to the instances that were waiting for it."""
        self.open_calls[call.handle] -= 1
        if isinstance(result, OSError):  # the journal could not be written
            raise result
        pool, items = self.pools[call.handle], list(self.waiting.pop(call.key))
        # Stop the run if a model is set up wrongly, is out of quota or has never answered. After any other outage,
        # the other models go on, since their responses are kept.
        if pool.give_up_reason and (
            pool.give_up_reason.kind in (FailureKind.SETUP, FailureKind.QUOTA) or not pool.has_answered
        ):
            self._stop(_make_error(call.handle, pool.give_up_reason))
        if isinstance(result, RequestFailure):
            self.failed[call.key] = FailedCall(call, items[0], result)
        elif call.handle is self.plan.candidate:
            for item in items:
                self._advance(item)
        else:
            for item in items:
                self._advance_grading(item, call.handle)
            self.early_stop.observe_verdict(call, items[0])

    def _store_rejected(self) -> None:
        """Store the calls that a server refused with the status "rejected", for `--floor-rejected`.

        They then get the worst score. This applies only to a model that answers other prompts, since one that refuses
        all is set up wrongly.
        """
        answering = [handle for handle in self.plan.models_to_call if self.responses.has_answered(handle)]
        for failed in self.failed.values():
            if failed.failure.kind is FailureKind.REJECTED and failed.call.handle in answering:
                self.responses.save(failed.call, Completion("", "rejected"))

    def _check_early_stop(self, is_final: bool) -> None:
        if reason := self.early_stop.find_reason(self.progress.list_unfinished_judges(), is_final):
            self._stop(reason)

    def _stop(self, reason: MinimedError) -> None:
        """Send nothing more, and wait a while for the requests in flight. Only the first reason is kept."""
        if not self.stop_reason:
            self.stop_reason, self.deadline = reason, time.monotonic() + WAIT_AFTER_STOP
            for pool in self.pools.values():
                pool.close()

    def _call_and_wait(self, call: ModelCall) -> Completion:
        """Make one call, with the usual retries, without saving its completion."""
        outcomes: SimpleQueue[CallOutcome] = SimpleQueue()
        pool = WorkerPool(call.handle, self.plan.options, lambda *_: None, outcomes)
        try:
            pool.submit([call])
            _, result = outcomes.get()
        finally:
            pool.close()
        if isinstance(result, RequestFailure):
            raise _make_error(call.handle, result)
        if isinstance(result, OSError):
            raise result
        return result


def _make_error(handle: ModelHandle, failure: RequestFailure) -> MinimedError:
    """Return an InputError if the command must change, and an IncompleteRun if trying again later may work."""
    if failure.kind in (FailureKind.REJECTED, FailureKind.PERMANENT):
        return InputError(f"{handle.name} failed on every request: {failure.cause}. Check the model and its settings.")
    if failure.kind is FailureKind.SETUP:
        return InputError(f"{handle.name}: {failure.cause}.")
    return IncompleteRun(f"{handle.name}: {failure.cause}.")
