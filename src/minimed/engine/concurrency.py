"""Decide how many requests one model may have in flight.

The rule is like TCP's congestion control. The limit doubles with each round of fast responses, until the server first
slows down or rate-limits a request. Each such sign cuts the limit by 30%, and from then on it grows by about one a
round.
"""

import time
from dataclasses import dataclass

from minimed.models.client import ModelClient
from minimed.settings import DEFAULT_MAX_CONCURRENCY

INITIAL_CONCURRENCY = 2


@dataclass
class AdaptiveConcurrency:
    """One worker pool's limit on requests in flight.

    It has no lock. The pool's threads use it only while they hold `WorkerPool.condition`. In the methods, `started` is
    the `time.monotonic()` at which a request was sent.
    """

    maximum: int
    current: float  # so that it can grow by less than one request
    timeout: float  # a response counts as fast or slow in proportion to it
    is_doubling: bool = True  # until the limit is first lowered
    slowed_at: float = 0.0
    shrunk_at: float = 0.0

    @classmethod
    def for_client(cls, client: ModelClient, requested: int | None, timeout: float) -> "AdaptiveConcurrency":
        """Return the starting limit for a client. `requested` is the user's number, which a local model ignores."""
        if client.is_local:
            return cls(1, 1, timeout)
        if requested:
            return cls(requested, requested, timeout)
        # A client without an endpoint, such as a user's function, may not be safe to call from two threads.
        return cls(DEFAULT_MAX_CONCURRENCY, INITIAL_CONCURRENCY, timeout) if client.endpoint else cls(1, 1, timeout)

    @property
    def slots(self) -> int:
        """The number of requests that may be in flight now."""
        return int(self.current)

    def record_success(self, started: float) -> None:
        """Raise the limit after a fast response, and lower it after a slow one."""
        # Some servers queue the requests that they cannot serve yet, so a long wait is their only sign of overload.
        seconds = time.monotonic() - started
        if seconds > self.timeout / 4:
            self.slow_down(started)
        elif seconds < self.timeout / 10:
            self.current = min(self.maximum, self.current + (1 if self.is_doubling else 1 / self.current))

    def slow_down(self, started: float) -> None:
        """Cut the limit by 30%, unless this request was sent before the last cut."""
        if started > self.slowed_at:  # requests that were in flight together cause only one cut
            self.current, self.is_doubling, self.slowed_at = max(1, self.current * 0.7), False, time.monotonic()

    def shrink_maximum(self, started: float) -> bool:
        """Lower the maximum for good and halve the limit, after requests did not fit in the server's context together.

        Return False if the maximum was already 1 when this request was sent, so that sending fewer cannot help.
        """
        if started <= self.shrunk_at:  # another request has lowered the maximum since this one was sent
            return True
        if self.maximum == 1:
            return False
        self.maximum = max(1, self.slots - 1)
        self.current, self.is_doubling, self.shrunk_at = max(1, self.slots // 2), False, time.monotonic()
        return True
