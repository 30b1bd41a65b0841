"""Models that users write."""

import time
from datetime import date
from functools import partial

import httpx
import numpy as np
import openai
import pandas as pd
import pytest
from kit import SECRET, bmt_table
from servers import Raw, error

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


SMOKERS = pd.DataFrame({"note": ["Smokes.", "Never smoked."], "label": ["yes", "no"]})
ASKING = {"prompt": "{note}", "label": "label", "choices": {"A": "no", "B": "yes"}}


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("yes", "no"),
        (True, False),
        (np.True_, np.False_),
        (1, 0),
        (np.array([1]), np.array([0])),
        (0.5, 0.25),
        (np.float32(1), np.float32(0)),
        ({"yes": 0.7, "no": 0.3}, {True: 0.1, False: 0.9}),
    ],
)
def test_a_function_may_return_a_label_a_bool_or_a_probability(yes, no):
    run = minimed.evaluate(ASKING, lambda prompt: yes if prompt == "Smokes." else no, data=SMOKERS)
    assert [record.answer for record in run.instances] == ["B", "A"]
    if isinstance(yes, float):
        assert run.instances[1].probabilities == {"A": 0.75, "B": 0.25}
        assert run.results[0].metrics["auroc"].mean == 1


@pytest.mark.parametrize(
    ("returned", "says"), [(1.5, "from 0 to 1"), (7, "no option"), (np.nan, "NaN"), (None, "None")]
)
def test_any_other_value_is_never_scored(returned, says):
    with pytest.raises(minimed.IncompleteRun, match=says):
        minimed.evaluate(ASKING, lambda prompt: returned, data=SMOKERS)


def test_a_number_is_the_option_that_it_spells_unless_it_could_be_a_probability_too():
    coded, table = ASKING | {"choices": {"A": "0", "B": "1"}, "positive": "A"}, SMOKERS.assign(label=[1, 0])
    assert minimed.evaluate(coded, lambda prompt: 1, data=table).instances[0].answer == "B"
    with pytest.raises(minimed.IncompleteRun, match="a label or a probability"):
        minimed.evaluate(coded, lambda prompt: 1.0, data=table)


def test_an_extractor_may_return_its_fields_as_python_holds_them():
    table = pd.DataFrame(
        [{"note": "Seen.", "T": 38.2, "N": 1, "seen": "2024-03-04", "drugs": "a; b", "ef": "", "on": ""}]
    )
    fields = {"T": "number", "N": "number", "seen": "date", "drugs": "list", "ef": "number", "on": "date"}
    returned = {
        "T": np.float32(38.2),
        "N": np.int64(1),
        "seen": date(2024, 3, 4),
        "drugs": np.array(["a", "b"]),
        "ef": np.nan,
        "on": pd.NaT,
    }
    run = minimed.evaluate(
        {"prompt": "{note} {fields}", "fields": fields, "blank": "absent"}, lambda prompt: returned, data=table
    )
    assert run.results[0].metrics["field_accuracy"].mean == 1


def answer_with(letter, prompt):
    return letter[0]


def close_over(letter):
    return lambda prompt: letter[0]


@pytest.mark.parametrize("make", [close_over, lambda letter: partial(answer_with, letter)])
def test_two_closures_or_partials_are_two_models(make):
    for letters in ("AB", [["A"], ["B"]]):
        runs = minimed.evaluate(ASKING, list(map(make, letters)), data=SMOKERS, out=f"runs-{len(str(letters))}")
        assert [run.instances[0].response for run in runs] == ["A", "B"]
        assert len({row.run for row in minimed.compare(runs).leaderboard}) == 2
    minimed.evaluate(ASKING, make("A"), data=SMOKERS, out="r")
    assert minimed.evaluate(ASKING, make("A"), data=SMOKERS, out="r").summary.model.received == 0
    with pytest.raises(minimed.InputError, match="--out"):
        minimed.evaluate(ASKING, make("B"), data=SMOKERS, out="r")
    with pytest.raises(minimed.InputError, match="given twice"):
        minimed.evaluate(ASKING, [make("A")] * 2, data=SMOKERS)


def ask_by_httpx(url, prompt):
    body = {"model": "m", "messages": [{"content": prompt}]}
    response = httpx.post(url, json=body, timeout=0.3, trust_env=False).raise_for_status()
    return response.json()["choices"][0]["message"]["content"]


def ask_by_sdk(url, prompt):
    with openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=0.3) as sdk:
        completion = sdk.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}])
    return completion.choices[0].message.content


@pytest.mark.parametrize("ask", [ask_by_httpx, ask_by_sdk])
def test_a_functions_own_server_is_retried_as_any_other_is(serve, ask):
    faults = [error(429, "Slow.", {"retry-after": "0.7"}), error(503, "Down."), Raw(200, b"{}", send_only=1), None]
    server = serve(lambda seen: (faults.pop(0) or time.sleep(0.5) or "late") if faults else "A")
    run = minimed.evaluate("shc_bmt", partial(ask, server.url), data=bmt_table(1), patience=3)
    assert run.instances[0].response == "A" and server.seen[1].time - server.seen[0].time >= 0.7


@pytest.mark.parametrize("ask", [ask_by_httpx, ask_by_sdk])
def test_any_other_exception_names_the_users_own_line(serve, ask):
    server = serve(lambda seen: error(400, SECRET))
    with pytest.raises(minimed.IncompleteRun, match=r"Error at test_custom\.py:\d+") as raised:
        minimed.evaluate("shc_bmt", partial(ask, server.url), data=bmt_table(1))
    assert len(server.seen) == 1 and SECRET not in str(raised.value)


class Returning:
    name, endpoint = "returning", ""

    def __init__(self, *completions):
        self.left = list(completions)

    def complete(self, request):
        return self.left.pop(0)


def test_a_completion_with_an_unknown_status_is_a_failure_and_no_wrong_answer():
    model = Returning(minimed.Completion("A"), minimed.Completion("The server is down.", "error"))
    with pytest.raises(minimed.IncompleteRun, match="reported a failure"):
        minimed.evaluate("shc_bmt", model, data=bmt_table(2))


def test_a_new_completion_is_never_asked_for_again_in_the_same_run():
    model = Returning(*[minimed.Completion("A", had_room=True)] * 3)
    minimed.evaluate("shc_bmt", model, data=bmt_table(1), max_tokens=5)
    assert len(model.left) == 2
