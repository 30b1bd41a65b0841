"""The forms in which OpenAI-compatible servers send log-probabilities."""

import math

import pytest
from kit import bmt_table, lettered, records
from servers import chat, error, weighed, with_logprobs


def entry(token, share, **more):
    return {"token": token, "logprob": math.log(share), **more}


def first_token(sampled, *top):
    return {"content": [sampled | {"top_logprobs": list(top)}]}


A, B = entry("A", 0.6), entry("B", 0.2)
FORMS = {
    "usual": first_token(A, A, B),
    "completions API": {"tokens": ["A"], "token_logprobs": [A["logprob"]], "top_logprobs": [{"B": B["logprob"]}]},
    "raw pieces": first_token(entry(" A", 0.6), entry("\u0120A", 0.6), entry("\u2581B", 0.2)),
    "sampled token left out": first_token(A, B, entry("The", 0.1)),
    "sampled token twice": first_token(A, A, A, B),
    "two tokens spelled alike": first_token(entry("A", 0.4), entry("A", 0.4), entry("A", 0.2), B),
    "two tokens that tie": first_token(entry("A", 0.3), entry("A", 0.3, id=7), entry("A", 0.3, id=8), B),
    "not numbers": first_token(A, A, B, entry(" B", math.nan), {"token": "b", "logprob": None}),
    "impossible": first_token(A, A, B, {"token": " B", "logprob": -math.inf}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_probabilities(cli, serve, form):
    bmt_table(1)
    cli(*lettered(serve(lambda _: with_logprobs(FORMS[form]))), "--probabilities")
    (record,) = records("r")
    assert (record["probabilities"], record["off_options"]) == (
        pytest.approx({"A": 0.75, "B": 0.25}),
        pytest.approx(0.2),
    )


def test_logits_are_not_taken_for_probabilities(cli, serve):
    bmt_table(2)
    logits = first_token(entry("A", 900), entry("A", 900), entry("B", 40))
    assert "logprobs" in cli(*lettered(serve(lambda _: with_logprobs(logits))), "--probabilities", code=2).err


@pytest.mark.parametrize("wording", ["top_logprobs: 20 is outside the range 0..5", "No more than 5 logprobs, please."])
def test_a_limit_in_any_words_is_met_by_asking_for_fewer(cli, serve, wording):
    bmt_table(3)
    server = serve(lambda seen: error(400, wording) if seen.body["top_logprobs"] > 5 else weighed({"A": 0.9, "B": 0.1}))
    assert cli(*lettered(server), "--probabilities", "--json").json["model"]["adapted"] == ["many_logprobs"]


def test_probabilities_that_are_all_0_or_1_are_warned_of(cli, serve):
    bmt_table()
    certain = first_token(entry("A", 1), entry("A", 1), {"token": "B", "logprob": -100})
    assert (
        "every probability is 0 or 1" in cli(*lettered(serve(lambda _: with_logprobs(certain))), "--probabilities").err
    )
    assert (
        "0 or 1"
        not in cli(*lettered(serve(lambda _: weighed({"A": 0.9999, "B": 1e-6})), out="s"), "--probabilities").err
    )


@pytest.mark.parametrize("visit", [0, 9])
def test_one_response_without_logprobs_does_not_stop_the_run(cli, serve, visit):
    bmt_table()
    server = serve(lambda seen: chat("A") if f"visit {visit}." in seen.prompt else weighed({"A": 0.9, "B": 0.1}))
    for _ in range(2):
        done = cli(*lettered(server), "--probabilities", "--concurrency", 1)
        assert "1 of 12 responses gave no option any probability" in done.err


@pytest.mark.parametrize("logprob", [math.nan, None, -9999])
def test_an_unlikely_rival_does_not_get_the_probability_of_a_sampled_token_that_lacks_its_own(cli, serve, logprob):
    sampled = {"token": "A", "logprob": logprob}
    bmt_table(4)
    broken = with_logprobs(first_token(sampled, sampled, entry("B", 0.001)))
    server = serve(lambda seen: broken if "visit 1" in seen.prompt else weighed({"A": 1}))
    cli(*lettered(server), "--probabilities", "--concurrency", 1)
    assert [record["probabilities"] for record in records("r")[:2]] == [{"A": 1, "B": 0}, {}]
