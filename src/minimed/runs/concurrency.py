"""How many requests to have in flight: it doubles until the server objects, then creeps up."""

import time
from dataclasses import dataclass

from minimed.clients.client import ModelClient
from minimed.settings import DEFAULT_MAX_CONCURRENCY

INITIAL_CONCURRENCY = 2


@dataclass
class AdaptiveConcurrency:
    maximum: int
    current: float
    timeout: float
    is_doubling: bool = True
    slowed_at: float = 0.0
    shrunk_at: float = 0.0

    @classmethod
    def for_client(cls, client: ModelClient, requested: int | None, timeout: float) -> "AdaptiveConcurrency":
        if client.is_local:
            return cls(1, 1, timeout)
        if requested:
            return cls(requested, requested, timeout)
        # A function may not be safe to call from two threads.
        return cls(DEFAULT_MAX_CONCURRENCY, INITIAL_CONCURRENCY, timeout) if client.endpoint else cls(1, 1, timeout)

    @property
    def slots(self) -> int:
        return int(self.current)

    def record_success(self, started: float) -> None:
        # A one-slot server queues what it cannot serve, so growing waits are its way of objecting.
        seconds = time.monotonic() - started
        if seconds > self.timeout / 4:
            self.slow_down(started)
        elif seconds < self.timeout / 10:
            self.current = min(self.maximum, self.current + (1 if self.is_doubling else 1 / self.current))

    def slow_down(self, started: float) -> None:
        if started > self.slowed_at:  # once for each wave of requests
            self.current, self.is_doubling, self.slowed_at = max(1, self.current * 0.7), False, time.monotonic()

    def shrink_maximum(self, started: float) -> bool:
        """The requests in flight did not fit together, so never send as many again. False if this one was alone."""
        if started <= self.shrunk_at:
            return True
        if self.maximum == 1:
            return False
        self.maximum = max(1, self.slots - 1)
        self.current, self.is_doubling, self.shrunk_at = max(1, self.slots // 2), False, time.monotonic()
        return True
