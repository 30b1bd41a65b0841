"""The retry policy: what to do about one failed attempt. It has no clock, threads or dice of its own."""

from dataclasses import dataclass

from minimed.clients.api_errors import FailureKind, RequestFailure

MAX_ATTEMPTS = 20
FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 5.0
LONGEST_RETRY_AFTER = 600
MAX_INITIAL_FAILURES = 10  # in a row, from a model that has answered nothing
WARN_AFTER_SECONDS = 3  # a shorter trouble is not worth a message


@dataclass(frozen=True)
class FailureStreak:
    """A model's failures since its last answer."""

    ever_answered: bool = False
    errors: int = 0
    first_at: float = 0.0
    last_at: float = 0.0
    longest_retry_after: float = 0.0

    def after(self, failure: RequestFailure, now: float) -> "FailureStreak":
        if failure.kind in (FailureKind.ADAPTED, FailureKind.CONTEXT_FULL):  # each is cured at once
            return self
        first_at = self.first_at if self.errors else now
        return FailureStreak(
            self.ever_answered, self.errors + 1, first_at, now, max(self.longest_retry_after, failure.retry_after)
        )

    @property
    def seconds(self) -> float:
        return self.last_at - self.first_at


@dataclass(frozen=True)
class TryAgain:
    delay: float = 0.0  # before this request is sent again
    rest: float = 0.0  # before its slot sends any other
    slow_down: bool = False
    warn: bool = False


@dataclass(frozen=True)
class Drop:
    """This request has failed, and the others go on."""


@dataclass(frozen=True)
class GiveUp:
    """The model is asked nothing more."""

    failure: RequestFailure


def counts_as_attempt(failure: RequestFailure) -> bool:
    # Being told to slow down is not this request's fault.
    return failure.kind not in (FailureKind.RATE_LIMITED, FailureKind.CONTEXT_FULL)


def decide_retry(
    failure: RequestFailure, attempts: int, streak: FailureStreak, patience: float, jitter: float
) -> TryAgain | Drop | GiveUp:
    """`attempts` and `streak` include this failure. `jitter`, from 0.5 to 1, keeps retries from coming in step."""
    if failure.kind in (FailureKind.SETUP, FailureKind.QUOTA):
        return GiveUp(failure)
    if failure.kind is FailureKind.ADAPTED:
        return TryAgain() if attempts < MAX_ATTEMPTS else Drop()
    if failure.kind is FailureKind.CONTEXT_FULL:
        return TryAgain()
    if failure.kind in (FailureKind.REJECTED, FailureKind.PERMANENT, FailureKind.OVER_LIMIT):
        return GiveUp(failure) if not streak.ever_answered and streak.errors >= MAX_INITIAL_FAILURES else Drop()
    if failure.retry_after > max(LONGEST_RETRY_AFTER, patience):
        cause = f"{failure.cause}, with a wait of {failure.retry_after:,.0f} s"
        return GiveUp(RequestFailure(FailureKind.RATE_LIMITED, cause, server_message=failure.server_message))
    if streak.seconds > max(patience, 2.5 * streak.longest_retry_after):
        return GiveUp(failure.with_kind(FailureKind.TRANSIENT))
    if attempts >= MAX_ATTEMPTS:
        return Drop()
    return TryAgain(
        delay=max(failure.retry_after, _compute_backoff(attempts, patience) * jitter),
        # One bad request must not hold up the others, but a server that only fails is asked ever less often.
        rest=max(failure.retry_after, _compute_backoff(streak.errors - 3, patience) * jitter),
        slow_down=failure.kind is FailureKind.RATE_LIMITED,
        warn=max(streak.seconds, failure.retry_after) > WARN_AFTER_SECONDS,
    )


def _compute_backoff(errors: int, patience: float) -> float:
    return min(LONGEST_BACKOFF, patience / 6, FIRST_BACKOFF * 2.0 ** (min(errors, MAX_ATTEMPTS) - 1))
