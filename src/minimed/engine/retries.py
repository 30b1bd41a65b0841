"""Decide what to do after a failed request: try again, drop the request, or give up on the model.

Nothing here reads a clock, draws a random number or changes shared state, so it needs no lock. A worker thread of
`WorkerPool` calls it, and passes in the time and the random jitter. All times are in seconds.
"""

from dataclasses import dataclass

from minimed.models.api_errors import FailureKind, RequestFailure

MAX_ATTEMPTS = 20  # for one request
FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 5.0
LONGEST_RETRY_AFTER = 600  # the longest wait that a server may ask for, unless `patience` is longer
MAX_INITIAL_FAILURES = 10  # after this many, a model that has answered nothing is taken to be set up wrongly
WARN_AFTER_SECONDS = 3  # a shorter outage is not worth a warning
RETRY_AFTER_MULTIPLE = 2.5  # the patience is at least this many times the longest wait that a server asked for
ERRORS_BEFORE_COOLDOWN = 3  # a worker's cooldown stays below FIRST_BACKOFF for this many errors in a row


@dataclass(frozen=True)
class FailureStreak:
    """A model's failures since its last completion, over all its requests."""

    ever_answered: bool = False  # also before a resume, and always under --floor-rejected
    errors: int = 0
    first_at: float = 0.0
    last_at: float = 0.0
    longest_retry_after: float = 0.0  # that the server asked for

    def after(self, failure: RequestFailure, now: float) -> "FailureStreak":
        """Return the streak with this failure added, unless it is of a kind that minimed corrects by itself."""
        # After ADAPTED, the retry has a changed parameter. After SERVER_MEMORY_FULL, fewer requests are sent at once.
        if failure.kind in (FailureKind.ADAPTED, FailureKind.SERVER_MEMORY_FULL):
            return self
        first_at = self.first_at if self.errors else now
        return FailureStreak(
            self.ever_answered, self.errors + 1, first_at, now, max(self.longest_retry_after, failure.retry_after)
        )

    @property
    def seconds(self) -> float:
        """The time from the first failure to the latest."""
        return self.last_at - self.first_at


@dataclass(frozen=True)
class TryAgain:
    """The decision to send the request again."""

    delay: float = 0.0  # the wait before this request is sent again
    cooldown: float = 0.0  # the wait before the worker that sent it takes any other request
    slow_down: bool = False  # whether to lower the number of requests in flight
    warn: bool = False  # whether the outage is long enough to tell the user


@dataclass(frozen=True)
class DropRequest:
    """The decision to let this request fail, while the model's other requests go on."""


@dataclass(frozen=True)
class GiveUp:
    """The decision to send the model nothing more. `failure` is the reason to report."""

    failure: RequestFailure


def counts_as_attempt(failure: RequestFailure) -> bool:
    """Return whether a failure counts towards MAX_ATTEMPTS. One that comes from sending too much at once does not."""
    return failure.kind not in (FailureKind.RATE_LIMITED, FailureKind.SERVER_MEMORY_FULL)


def decide_retry(
    failure: RequestFailure, attempts: int, streak: FailureStreak, patience: float, jitter: float
) -> TryAgain | DropRequest | GiveUp:
    """Return what to do about a failed request.

    `attempts` counts this request's failures and `streak` the model's, and both already reflect this failure.
    `patience` is how long the model may give nothing but errors. It is extended for a server that asks for long waits.
    `jitter` is a random factor from 0.5 to 1, which keeps retries from all being sent at the same moment.
    """
    if failure.kind in (FailureKind.SETUP, FailureKind.QUOTA):
        return GiveUp(failure)
    if failure.kind is FailureKind.ADAPTED:
        return TryAgain() if attempts < MAX_ATTEMPTS else DropRequest()
    if failure.kind is FailureKind.SERVER_MEMORY_FULL:
        return TryAgain()  # this cannot go on for ever: the pool calls it TRANSIENT once a request is sent alone
    if failure.kind in (FailureKind.REJECTED, FailureKind.PERMANENT, FailureKind.OVER_TOKEN_QUOTA):
        return GiveUp(failure) if not streak.ever_answered and streak.errors >= MAX_INITIAL_FAILURES else DropRequest()
    if failure.retry_after > max(LONGEST_RETRY_AFTER, patience):
        cause = f"{failure.cause}, with a wait of {failure.retry_after:,.0f} s"
        return GiveUp(RequestFailure(FailureKind.RATE_LIMITED, cause, server_message=failure.server_message))
    if streak.seconds > max(patience, RETRY_AFTER_MULTIPLE * streak.longest_retry_after):
        return GiveUp(failure.with_kind(FailureKind.TRANSIENT))
    if attempts >= MAX_ATTEMPTS:
        return DropRequest()
    return TryAgain(
        delay=max(failure.retry_after, _compute_backoff(attempts, patience) * jitter),
        # The cooldown is short for the first few errors, so that one bad request does not hold up the others. It
        # then grows, so that a server that only fails gets requests less and less often.
        cooldown=max(failure.retry_after, _compute_backoff(streak.errors - ERRORS_BEFORE_COOLDOWN, patience) * jitter),
        slow_down=failure.kind is FailureKind.RATE_LIMITED,
        warn=max(streak.seconds, failure.retry_after) > WARN_AFTER_SECONDS,
    )


def _compute_backoff(errors: int, patience: float) -> float:
    """Return a wait that doubles with each error, up to LONGEST_BACKOFF or a sixth of `patience` if that is less."""
    return min(LONGEST_BACKOFF, patience / 6, FIRST_BACKOFF * 2.0 ** (min(errors, MAX_ATTEMPTS) - 1))
