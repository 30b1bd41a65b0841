"""How many requests to have in flight: it doubles until the server objects, then creeps up."""

import time
from dataclasses import dataclass

from minimed.clients.client import ModelClient
from minimed.settings import DEFAULT_MAX_CONCURRENCY

INITIAL_CONCURRENCY = 2


@dataclass
class AdaptiveConcurrency:
    most: int
    now: float
    timeout: float
    doubling: bool = True
    slowed_at: float = 0.0
    thinned_at: float = 0.0

    @classmethod
    def for_client(cls, client: ModelClient, chosen: int | None, timeout: float) -> "AdaptiveConcurrency":
        if client.is_local:
            return cls(1, 1, timeout)
        if chosen:
            return cls(chosen, chosen, timeout)
        # A function may not be safe to call from two threads.
        return cls(DEFAULT_MAX_CONCURRENCY, INITIAL_CONCURRENCY, timeout) if client.endpoint else cls(1, 1, timeout)

    @property
    def slots(self) -> int:
        return int(self.now)

    def answered(self, started: float) -> None:
        # A one-slot server queues what it cannot serve, so growing waits are its way of objecting.
        took = time.monotonic() - started
        if took > self.timeout / 4:
            self.slow(started)
        elif took < self.timeout / 10:
            self.now = min(self.most, self.now + (1 if self.doubling else 1 / self.now))

    def slow(self, started: float) -> None:
        if started > self.slowed_at:  # once for each wave of requests
            self.now, self.doubling, self.slowed_at = max(1, self.now * 0.7), False, time.monotonic()

    def thin(self, started: float) -> bool:
        """The requests in flight did not fit together, so never send as many again. False if this one was alone."""
        if started <= self.thinned_at:
            return True
        if self.most == 1:
            return False
        self.most = max(1, self.slots - 1)
        self.now, self.doubling, self.thinned_at = max(1, self.slots // 2), False, time.monotonic()
        return True
