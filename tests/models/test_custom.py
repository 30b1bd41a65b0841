"""Models that users write."""

import time

import pytest
from kit import bmt_table

import minimed


class Flaky:
    name, endpoint = "own/flaky", ""

    def __init__(self, after):
        self.after, self.times = after, []

    def complete(self, request):
        self.times.append(time.monotonic())
        if len(self.times) < 3:
            raise minimed.Retry(self.after)
        return minimed.Completion("A")


def test_a_client_may_ask_for_a_retry_and_name_the_wait():
    run = minimed.evaluate("shc_bmt", client := Flaky(0.6), data=bmt_table(1))
    assert (run.instances[0].response, len(client.times)) == ("A", 3)
    assert client.times[2] - client.times[0] >= 1.2


def test_a_function_that_only_asks_for_retries_is_given_up():
    def model(prompt):
        raise minimed.Retry

    with pytest.raises(minimed.IncompleteRun, match="asked for a retry"):
        minimed.evaluate("shc_bmt", model, data=bmt_table(1), patience=0.3)


def test_a_client_that_returns_text_is_told_so():
    client = Flaky(0)
    client.complete = lambda request: "A"
    with pytest.raises(minimed.IncompleteRun, match="returned str, not a Completion"):
        minimed.evaluate("shc_bmt", client, data=bmt_table(1))
