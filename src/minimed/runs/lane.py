"""One model's requests: its threads, its pace and the one retry policy."""

import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from queue import SimpleQueue

from minimed.clients.failures import Failure, Fault
from minimed.clients.thinking import finished
from minimed.files.plugins import describe
from minimed.runs.plan import Speaker
from minimed.settings import Settings
from minimed.types import Completion, Request

log = logging.getLogger("minimed")

CONCURRENCY, FIRST_CONCURRENCY = 16, 2
ATTEMPTS = 20
FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 5.0
LONGEST_RETRY_AFTER = 600
REJECTIONS = 10  # in a row, from a model that has answered nothing
NOT_ASKED = Failure(Fault.PASSING, "not asked, as the run stopped")


@dataclass(eq=False)
class Job:
    request: Request
    key: str
    private: bool
    attempts: int = 0
    due: float = 0.0
    failure: Failure | None = None


@dataclass(frozen=True)
class Outcome:
    lane: "Lane"
    job: Job
    result: Completion | Failure | OSError


@dataclass
class Pace:
    """How many requests to have in flight: doubles until the server objects, then creeps up."""

    most: int
    now: float
    timeout: float
    doubling: bool = True
    slowed_at: float = 0.0

    def answered(self, started: float) -> None:
        # A one-slot server queues what it cannot serve, so growing waits are its way of objecting.
        if (took := time.monotonic() - started) > self.timeout / 4:
            self.slow(started)
        elif took < self.timeout / 10:
            self.now = min(self.most, self.now + (1 if self.doubling else 1 / self.now))

    def slow(self, started: float) -> None:
        if started > self.slowed_at:  # once for each wave of requests
            self.now, self.doubling, self.slowed_at = max(1, self.now * 0.7), False, time.monotonic()


@dataclass(eq=False)
class Lane:
    speaker: Speaker
    settings: Settings
    keep: Callable[[Speaker, Job, Completion], None]
    outcomes: "SimpleQueue[Outcome]"
    queue: deque[Job] = field(default_factory=deque)
    changed: threading.Condition = field(default_factory=threading.Condition)
    closed: threading.Event = field(default_factory=threading.Event)
    given_up: Failure | None = None
    answered: bool = False
    threads: int = 0
    busy: int = 0
    errors: int = 0  # since the last answer
    failing_since: float = 0.0
    longest_asked: float = 0.0
    warned: bool = False

    def __post_init__(self) -> None:
        self.local = self.speaker.client.batch_size > 1
        chosen = 1 if self.local else self.speaker.concurrency
        # A function may not be safe to call from two threads.
        most = chosen or (CONCURRENCY if self.speaker.client.endpoint else 1)
        self.pace = Pace(most, chosen or min(most, FIRST_CONCURRENCY), self.settings.timeout)

    def submit(self, jobs: list[Job]) -> None:
        with self.changed:
            self.queue.extend(jobs)
            if self.closed.is_set():
                self.close()
            self._staff()

    def close(self) -> None:
        """Ask nothing more. Requests in flight still come in."""
        with self.changed:
            self.closed.set()
            while self.queue:
                job = self.queue.popleft()
                self.outcomes.put(Outcome(self, job, self.given_up or job.failure or NOT_ASKED))
            self.changed.notify_all()

    def _staff(self) -> None:
        wanted = min(int(self.pace.now), self.busy + len(self.queue))
        while self.threads < wanted:
            self.threads += 1
            # Daemons, so that Ctrl-C need not wait for a slow server.
            threading.Thread(target=self._work, daemon=True).start()
        self.changed.notify(max(0, wanted - self.busy))

    def _work(self) -> None:
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.closed.is_set() or (self.queue and self.busy < int(self.pace.now)))
                if self.closed.is_set():
                    return
                jobs = [self.queue.popleft() for _ in range(min(len(self.queue), self.speaker.client.batch_size))]
                self.busy += 1
            if (early := jobs[0].due - time.monotonic()) > 0:
                self.closed.wait(early)
            if rest := self._attempt(jobs):
                self.closed.wait(rest)
            with self.changed:
                self.busy -= 1

    def _attempt(self, jobs: list[Job]) -> float:
        """Returns how long this slot should rest."""
        started, waiting, failure = time.monotonic(), dict(enumerate(jobs)), None
        try:
            for index, completion in () if self.closed.is_set() else self._ask(jobs):
                self._answered(jobs[index], finished(completion), started)
                del waiting[index]
                if self.closed.is_set():
                    break
        except Failure as error:
            failure = error
        except BaseException as error:  # the user's own code, most likely
            failure = Failure(Fault.REJECTED, f"raised {describe(error)}")
        with self.changed:
            if failure:
                return max([self._failed(job, failure, started) for job in waiting.values()], default=0)
            if waiting:
                self.submit(list(waiting.values()))
        return 0

    def _ask(self, jobs: list[Job]) -> Iterator[tuple[int, Completion]]:
        return self.speaker.client.complete_many([job.request for job in jobs])

    def _answered(self, job: Job, completion: Completion, started: float) -> None:
        result: Completion | OSError = completion
        try:
            self.keep(self.speaker, job, completion)  # on disk before this slot asks again
        except OSError as error:
            result = error
        with self.changed:
            self.answered, self.errors, self.longest_asked = True, 0, 0
            self.outcomes.put(Outcome(self, job, result))
            if isinstance(result, OSError):
                self.close()
            self.pace.answered(started)
            self._staff()

    def _failed(self, job: Job, failure: Failure, started: float) -> float:
        now, patience = time.monotonic(), self.settings.patience
        job.failure = failure
        # Being told to slow down is not this request's fault.
        job.attempts += failure.fault is not Fault.BUSY
        if failure.fault is Fault.ADAPTED and job.attempts < ATTEMPTS:
            self.submit([job])
            return 0
        self.failing_since = self.failing_since if self.errors else now
        self.errors, self.longest_asked = self.errors + 1, max(self.longest_asked, failure.retry_after)
        passing = failure.fault in (Fault.PASSING, Fault.BUSY)
        if self.closed.is_set():
            pass
        elif failure.fault in (Fault.SETUP, Fault.QUOTA):
            self.given_up = failure
        elif not passing and not self.answered and self.errors >= REJECTIONS:
            self.given_up = Failure(Fault.REJECTED, failure.cause)
        elif failure.retry_after > max(LONGEST_RETRY_AFTER, patience):
            self.given_up = Failure(Fault.BUSY, f"{failure.cause}, with a wait of {failure.retry_after:,.0f} s")
        elif passing and now - self.failing_since > max(patience, 2.5 * self.longest_asked):
            self.given_up = Failure(Fault.PASSING, failure.cause)
        if self.given_up or not passing or job.attempts >= ATTEMPTS:
            self.outcomes.put(Outcome(self, job, failure))
            if self.given_up:
                self.close()
            return 0
        if not self.warned and max(now - self.failing_since, failure.retry_after) > 3:
            self.warned = True
            log.warning("%s: %s. Retrying.", self.speaker.name, failure.cause)
        if failure.fault is Fault.BUSY:
            self.pace.slow(started)
        job.due = now + max(failure.retry_after, self._backoff(job.attempts))
        self.submit([job])
        # One bad request must not hold up the others, but a server that only fails is asked ever less often.
        return max(failure.retry_after, self._backoff(self.errors - 3))

    def _backoff(self, errors: int) -> float:
        longest = min(LONGEST_BACKOFF, self.settings.patience / 6)
        return min(longest, FIRST_BACKOFF * 2.0 ** (min(errors, 20) - 1)) * random.uniform(0.5, 1)
