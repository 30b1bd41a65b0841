"""One model's queue and threads."""

import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from queue import SimpleQueue

from minimed.clients.api_errors import FailureKind, RequestFailure
from minimed.files.plugins import describe_exception
from minimed.runs.concurrency import AdaptiveConcurrency
from minimed.runs.models import ModelCall, ModelHandle
from minimed.runs.retries import FailureStreak, GiveUp, TryAgain, counts_as_attempt, decide_retry
from minimed.settings import ServerSettings
from minimed.types import Completion

log = logging.getLogger("minimed")

NOT_ASKED = RequestFailure(FailureKind.TRANSIENT, "not asked, as the run stopped")


@dataclass(frozen=True)
class CallOutcome:
    call: ModelCall
    result: Completion | RequestFailure | OSError


@dataclass(eq=False)
class _QueuedCall:
    call: ModelCall
    attempts: int = 0
    due: float = 0.0
    failure: RequestFailure | None = None


class WorkerPool:
    """Gives one outcome for each job. A completion goes to `keep` first, before its thread asks for another."""

    def __init__(
        self,
        handle: ModelHandle,
        settings: ServerSettings,
        save: Callable[[ModelCall, Completion], None],
        outcomes: "SimpleQueue[CallOutcome]",
        trusted: bool = False,
    ) -> None:
        """A `trusted` model is not given up because its first requests are all refused."""
        self.handle, self.patience, self.save, self.outcomes = handle, settings.patience, save, outcomes
        self.concurrency = AdaptiveConcurrency.for_client(handle.client, handle.concurrency, settings.timeout)
        self.queue: deque[_QueuedCall] = deque()
        self.condition = threading.Condition()
        self.closed = threading.Event()
        self.streak = FailureStreak(ever_answered=trusted)
        self.answered = False
        self.given_up: RequestFailure | None = None
        self.thread_count = self.busy = 0
        self.warned = False

    def submit(self, calls: Iterable[ModelCall]) -> None:
        self._enqueue(map(_QueuedCall, calls))

    def close(self) -> None:
        """Ask nothing more. Requests in flight still come in."""
        with self.condition:
            self.closed.set()
            while self.queue:
                queued = self.queue.popleft()
                self.outcomes.put(CallOutcome(queued.call, self.given_up or queued.failure or NOT_ASKED))
            self.condition.notify_all()

    def _enqueue(self, batch: Iterable[_QueuedCall]) -> None:
        with self.condition:
            self.queue.extend(batch)
            if self.closed.is_set():
                self.close()
            self._wake_workers()

    def _wake_workers(self) -> None:
        needed = min(self.concurrency.slots, self.busy + len(self.queue))
        while self.thread_count < needed:
            self.thread_count += 1
            # Daemons, so that Ctrl-C need not wait for a slow server.
            threading.Thread(target=self._work, daemon=True).start()
        self.condition.notify(max(0, needed - self.busy))

    def _work(self) -> None:
        while batch := self._wait_for_batch():
            if (delay := batch[0].due - time.monotonic()) > 0:
                self.closed.wait(delay)
            rest = 0.0
            with self.handle.semaphore, self.handle.client.reserve():
                batch += self._pop_calls(len(batch))  # which came while it waited
                if self.closed.is_set():
                    self._enqueue(batch)
                else:
                    rest = self._send_batch(batch)
            if rest:
                self.closed.wait(rest)
            with self.condition:
                self.busy -= 1

    def _wait_for_batch(self) -> list[_QueuedCall]:
        """The next batch, once a slot is free. It is empty when the lane has closed."""
        with self.condition:
            self.condition.wait_for(lambda: self.closed.is_set() or (self.queue and self.busy < self.concurrency.slots))
            if self.closed.is_set():
                return []
            self.busy += 1
            return self._pop_calls(0)

    def _pop_calls(self, already_in_batch: int) -> list[_QueuedCall]:
        with self.condition:
            room = self.handle.client.batch_size - already_in_batch
            return [self.queue.popleft() for _ in range(min(len(self.queue), room))]

    def _send_batch(self, batch: list[_QueuedCall]) -> float:
        """Returns how long this slot should rest."""
        started, unanswered = time.monotonic(), dict(enumerate(batch))
        try:
            previous, date = started, datetime.now(UTC).date().isoformat()
            for index, completion in self.handle.client.complete_many([queued.call.request for queued in batch]):
                now = time.monotonic()
                # In a batch each reply takes the time since the one before, so that the times add up.
                timed = replace(completion, seconds=round(now - previous, 3), date=date)
                self._handle_completion(batch[index].call, timed, started)
                del unanswered[index]
                previous = now
                if self.closed.is_set():
                    break
        except RequestFailure as error:
            failure = error
        except BaseException as error:  # the user's own code, most likely
            failure = RequestFailure(FailureKind.PERMANENT, f"raised {describe_exception(error)}")
        else:
            if unanswered:
                self._enqueue(unanswered.values())
            return 0
        with self.condition:
            return max([self._handle_failure(queued, failure, started) for queued in unanswered.values()], default=0)

    def _handle_completion(self, call: ModelCall, completion: Completion, started: float) -> None:
        result: Completion | OSError = completion
        try:
            self.save(call, completion)
        except OSError as error:
            result = error
        with self.condition:
            self.streak, self.answered = FailureStreak(ever_answered=True), True
            self.outcomes.put(CallOutcome(call, result))
            if isinstance(result, OSError):
                self.close()
            self.concurrency.record_success(started)
            self._wake_workers()

    def _handle_failure(self, queued: _QueuedCall, failure: RequestFailure, started: float) -> float:
        now = time.monotonic()
        if failure.kind is FailureKind.CONTEXT_FULL and not self.concurrency.shrink_maximum(started):
            failure = failure.with_kind(FailureKind.TRANSIENT)
        queued.failure = failure
        if counts_as_attempt(failure):
            queued.attempts += 1
        self.streak = self.streak.after(failure, now)
        decision = decide_retry(failure, queued.attempts, self.streak, self.patience, random.uniform(0.5, 1))
        if self.closed.is_set() or not isinstance(decision, TryAgain):
            if isinstance(decision, GiveUp) and not self.closed.is_set():
                self.given_up = decision.failure
                self.close()
            self.outcomes.put(CallOutcome(queued.call, failure))
            return 0
        if decision.warn and not self.warned:
            self.warned = True
            log.warning("%s: %s. Retrying.", self.handle.name, failure.cause)
        if decision.slow_down:
            self.concurrency.slow_down(started)
        queued.due = now + decision.delay
        self._enqueue([queued])
        return decision.rest
