"""The retry policy, with no server and no clock."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minimed.clients.failures import Failure, Fault
from minimed.runs.retries import ATTEMPTS, Again, Drop, GiveUp, Streak, decide


def after(fault, times=1, every=0.0, retry_after=0.0, answered=True, attempts=1):
    failure, streak = Failure(fault, "cause", retry_after), Streak(answered)
    for number in range(times):
        streak = streak.after(failure, 100 + number * every)
    return decide(failure, attempts, streak, patience=30, jitter=1)


@pytest.mark.parametrize(
    ("decision", "kind"),
    [
        (after(Fault.SETUP), GiveUp),
        (after(Fault.QUOTA), GiveUp),
        (after(Fault.REJECTED, times=50), Drop),
        (after(Fault.REJECTED, times=9, answered=False), Drop),
        (after(Fault.REJECTED, times=10, answered=False), GiveUp),
        (after(Fault.PASSING, times=4, every=10), Again),
        (after(Fault.PASSING, times=4, every=11), GiveUp),
        (after(Fault.BUSY, times=3, every=60, retry_after=60), Again),
        (after(Fault.BUSY, retry_after=601), GiveUp),
        (after(Fault.PASSING, attempts=ATTEMPTS), Drop),
        (after(Fault.ADAPTED, attempts=ATTEMPTS), Drop),
    ],
)
def test_each_kind_of_failure_gets_its_decision(decision, kind):
    assert type(decision) is kind


def test_waits_double_up_to_five_seconds_and_an_adapted_request_has_none():
    assert [after(Fault.PASSING, attempts=n).delay for n in range(1, 8)] == [0.25, 0.5, 1, 2, 4, 5, 5]
    assert after(Fault.ADAPTED) == Again(0, 0)
    assert (after(Fault.BUSY).slow_down, after(Fault.PASSING).slow_down) == (True, False)


@given(st.floats(0, 600), st.integers(1, ATTEMPTS - 1), st.sampled_from([Fault.BUSY, Fault.PASSING]))
def test_no_retry_comes_sooner_than_the_server_asked(asked, attempts, fault):
    decision = after(fault, retry_after=asked, attempts=attempts)
    assert min(decision.delay, decision.rest) >= asked
