"""The retry policy, with no server and no clock."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minimed.engine.retries import MAX_ATTEMPTS, DropRequest, FailureStreak, GiveUp, TryAgain, decide_retry
from minimed.models.api_errors import FailureKind, RequestFailure


def after(fault, times=1, every=0.0, retry_after=0.0, answered=True, attempts=1):
    failure, streak = RequestFailure(fault, "cause", retry_after), FailureStreak(answered)
    for number in range(times):
        streak = streak.after(failure, 100 + number * every)
    return decide_retry(failure, attempts, streak, patience=30, jitter=1)


@pytest.mark.parametrize(
    ("decision", "kind"),
    [
        (after(FailureKind.SETUP), GiveUp),
        (after(FailureKind.QUOTA), GiveUp),
        (after(FailureKind.REJECTED, times=50), DropRequest),
        (after(FailureKind.REJECTED, times=9, answered=False), DropRequest),
        (after(FailureKind.REJECTED, times=10, answered=False), GiveUp),
        (after(FailureKind.TRANSIENT, times=4, every=10), TryAgain),
        (after(FailureKind.TRANSIENT, times=4, every=11), GiveUp),
        (after(FailureKind.RATE_LIMITED, times=3, every=60, retry_after=60), TryAgain),
        (after(FailureKind.RATE_LIMITED, retry_after=601), GiveUp),
        (after(FailureKind.TRANSIENT, attempts=MAX_ATTEMPTS), DropRequest),
        (after(FailureKind.ADAPTED, attempts=MAX_ATTEMPTS), DropRequest),
    ],
)
def test_each_kind_of_failure_gets_its_decision(decision, kind):
    assert type(decision) is kind


def test_waits_double_up_to_five_seconds_and_an_adapted_request_has_none():
    assert [after(FailureKind.TRANSIENT, attempts=n).delay for n in range(1, 8)] == [0.25, 0.5, 1, 2, 4, 5, 5]
    assert after(FailureKind.ADAPTED) == TryAgain(0, 0)
    assert (after(FailureKind.RATE_LIMITED).slow_down, after(FailureKind.TRANSIENT).slow_down) == (True, False)


@given(
    st.floats(0, 600),
    st.integers(1, MAX_ATTEMPTS - 1),
    st.sampled_from([FailureKind.RATE_LIMITED, FailureKind.TRANSIENT]),
)
def test_no_retry_comes_sooner_than_the_server_asked(asked, attempts, fault):
    decision = after(fault, retry_after=asked, attempts=attempts)
    assert min(decision.delay, decision.cooldown) >= asked
