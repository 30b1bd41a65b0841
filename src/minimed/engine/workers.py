"""Send one model's calls from a pool of worker threads, and retry those that fail.

`concurrency.py` decides how many requests are in flight, and `retries.py` decides what to do after a failure.
"""

import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from queue import SimpleQueue

from minimed.data.plugins import describe_exception
from minimed.engine.concurrency import AdaptiveConcurrency
from minimed.engine.retries import FailureStreak, GiveUp, TryAgain, counts_as_attempt, decide_retry
from minimed.errors import explain_resource_error
from minimed.models.api_errors import FailureKind, RequestFailure
from minimed.models.handles import ModelCall, ModelHandle
from minimed.options import Options
from minimed.store.parameters import redact_parameters
from minimed.types import Completion

log = logging.getLogger("minimed")

# The result of a call that was never sent, because its pool closed first.
NOT_SENT = RequestFailure(FailureKind.TRANSIENT, "not asked, as the run stopped")

# How a call ended. An OSError means that its completion arrived, but could not be saved.
CallOutcome = tuple[ModelCall, Completion | RequestFailure | OSError]


@dataclass(eq=False)
class _QueuedCall:
    """A call that is waiting to be sent, with the state of its retries."""

    call: ModelCall
    attempts: int = 0  # the failed attempts that count towards the retry limit
    due: float = 0.0  # the `time.monotonic()` at which it may be retried
    failure: RequestFailure | None = None  # the latest one


class WorkerPool:
    """One model's queue and worker threads. Each submitted call puts exactly one outcome on `outcomes`.

    The scheduler's thread calls `submit` and `close`, and reads `busy_workers`, `has_answered` and `give_up_reason`
    without a lock. Worker threads call the client and `save`. A worker saves each completion before it reports it or
    sends another request. A worker also calls `close` if it gives up on the model or cannot save.

    `condition` guards the queue and the pool's other changing state, and idle workers wait on it. Its lock is
    reentrant, and is never held during a request or `save`. While it sends, a worker holds the handle's semaphore,
    which limits the requests across parallel runs, and then `client.reserve()`, which lets one local model run at a
    time.
    """

    def __init__(
        self,
        handle: ModelHandle,
        options: Options,
        save: Callable[[ModelCall, Completion], None],
        outcomes: "SimpleQueue[CallOutcome]",
        tolerate_rejections: bool = False,
    ) -> None:
        """Create an idle pool. With `tolerate_rejections`, it goes on even if its first requests are rejected."""
        self.handle, self.patience, self.save, self.outcomes = handle, options.patience, save, outcomes
        self.concurrency = AdaptiveConcurrency.for_client(handle.client, handle.concurrency, options.timeout)
        self.queue: deque[_QueuedCall] = deque()
        self.condition = threading.Condition()
        self.closed = threading.Event()  # workers sleep on it, so that closing wakes them
        self.streak = FailureStreak(ever_answered=tolerate_rejections)
        self.has_answered = self.warned = False
        self.give_up_reason: RequestFailure | None = None
        self.thread_count = self.busy_workers = 0  # a busy worker holds a slot, whether it sends or waits

    def submit(self, calls: Iterable[ModelCall]) -> None:
        """Queue the calls, and return without waiting for them."""
        self._enqueue(map(_QueuedCall, calls))

    def close(self) -> None:
        """Send nothing more, and report every queued call as failed.

        Requests in flight still report their outcomes. Any thread may call this, any number of times.
        """
        with self.condition:
            self.closed.set()
            while self.queue:
                queued = self.queue.popleft()
                self.outcomes.put((queued.call, self.give_up_reason or queued.failure or NOT_SENT))
            self.condition.notify_all()

    def _enqueue(self, batch: Iterable[_QueuedCall]) -> None:
        """Add calls to the end of the queue. If the pool has closed, they are reported as failed at once."""
        with self.condition:
            self.queue.extend(batch)
            if self.closed.is_set():
                self.close()
            self._wake_workers()

    def _wake_workers(self) -> None:
        """Start or wake as many workers as the queue and the slots allow. The caller holds `condition`."""
        needed = min(self.concurrency.slots, self.busy_workers + len(self.queue))
        try:
            while self.thread_count < needed:
                # These are daemon threads, so that Ctrl-C need not wait for a slow server.
                threading.Thread(target=self._work, daemon=True).start()
                self.thread_count += 1
        except RuntimeError as error:  # going on with fewer would leave no memory for the rest of the run
            self.give_up_reason = RequestFailure(FailureKind.QUOTA, explain_resource_error(error) or "no thread starts")
            self.close()
        self.condition.notify(max(0, needed - self.busy_workers))

    def _work(self) -> None:
        """Take batches from the queue and send them, until the pool closes. Each worker thread runs this."""
        while batch := self._wait_for_batch():
            if (delay := batch[0].due - time.monotonic()) > 0:
                self.closed.wait(delay)
            cooldown = 0.0
            with self.handle.semaphore, self.handle.client.reserve():
                batch += self._pop_calls(len(batch))  # add calls that were queued during the wait
                if self.closed.is_set():
                    self._enqueue(batch)  # a closed pool reports them as failed
                else:
                    cooldown = self._send_batch(batch)
            if cooldown:
                self.closed.wait(cooldown)
            with self.condition:
                self.busy_workers -= 1

    def _wait_for_batch(self) -> list[_QueuedCall]:
        """Wait for a queued call and a free slot, then take the slot and return a batch. Return [] once closed."""
        with self.condition:
            self.condition.wait_for(
                lambda: self.closed.is_set() or (self.queue and self.busy_workers < self.concurrency.slots)
            )
            if self.closed.is_set():
                return []
            self.busy_workers += 1
            return self._pop_calls(0)

    def _pop_calls(self, already_in_batch: int) -> list[_QueuedCall]:
        """Remove and return as many queued calls as still fit in a batch."""
        with self.condition:
            room = self.handle.client.batch_size - already_in_batch
            return [self.queue.popleft() for _ in range(min(len(self.queue), room))]

    def _send_batch(self, batch: list[_QueuedCall]) -> float:
        """Make one attempt at a batch. Return the seconds that this worker should wait before it frees its slot.

        If the client raises an exception, that counts as a failure of every call that is still unanswered.
        """
        started, unanswered = time.monotonic(), dict(enumerate(batch))
        try:
            previous, date = started, datetime.now(UTC).date().isoformat()
            for index, completion in self.handle.complete_many([queued.call for queued in batch]):
                now = time.monotonic()
                # Each response is timed from the one before, so that the times add up to the batch's.
                timed = replace(completion, seconds=round(now - previous, 3), date=date)
                self._handle_completion(batch[index].call, timed, started)
                del unanswered[index]
                previous = now
                if self.closed.is_set():
                    break
        except RequestFailure as error:
            parameters = batch[0].call.request.parameters  # a server may quote them
            cause, message = (redact_parameters(text, parameters) for text in (error.cause, error.server_message))
            failure = RequestFailure(error.kind, cause, error.retry_after, message)
        except BaseException as error:  # most likely from a custom client
            failure = RequestFailure(FailureKind.PERMANENT, f"raised {describe_exception(error)}")
        else:
            if unanswered:
                self._enqueue(unanswered.values())
            return 0
        with self.condition:
            return max([self._handle_failure(queued, failure, started) for queued in unanswered.values()], default=0)

    def _handle_completion(self, call: ModelCall, completion: Completion, started: float) -> None:
        """Save a completion and report its outcome. Close the pool if the completion cannot be saved."""
        result: Completion | OSError = completion
        try:
            self.save(call, completion)
        except OSError as error:
            result = error
        with self.condition:
            self.streak, self.has_answered = FailureStreak(ever_answered=True), True
            self.outcomes.put((call, result))
            if isinstance(result, OSError):
                self.close()
            self.concurrency.record_success(started)
            self._wake_workers()

    def _handle_failure(self, queued: _QueuedCall, failure: RequestFailure, started: float) -> float:
        """Queue a failed call again, report it as failed, or give up on the model, as the retry policy decides.

        Return the seconds that this worker should wait before it frees its slot. The caller holds `condition`.
        """
        now = time.monotonic()
        if failure.kind is FailureKind.SERVER_MEMORY_FULL and not self.concurrency.shrink_maximum(started):
            failure = failure.with_kind(FailureKind.TRANSIENT)  # it was sent alone, so sending fewer cannot help
        queued.failure = failure
        if counts_as_attempt(failure):
            queued.attempts += 1
        self.streak = self.streak.after(failure, now)
        decision = decide_retry(failure, queued.attempts, self.streak, self.patience, random.uniform(0.5, 1))
        if self.closed.is_set() or not isinstance(decision, TryAgain):
            if isinstance(decision, GiveUp) and not self.closed.is_set():
                self.give_up_reason = decision.failure
                self.close()
            self.outcomes.put((queued.call, failure))
            return 0
        if decision.warn and not self.warned:
            self.warned = True
            log.warning("%s: %s. Retrying.", self.handle.name, failure.cause)
        if decision.slow_down:
            self.concurrency.slow_down(started)
        queued.due = now + decision.delay
        self._enqueue([queued])
        return decision.cooldown
