"""A model gets the room that it needs to answer, whatever its style, and with hardly a request more."""

import re

import pytest
from kit import FIXTURES, bmt_table, lettered, notes_folder, records, write_csv
from servers import chat, error
from tiny import reciting

import minimed

STEPS = "".join(f"Step {n}: the counts in week {n} were stable, which settles nothing yet.\n" for n in range(40))
STYLES = {
    "letter": "{letter}",
    "word": "{word}",
    "markdown": "**Answer:** **{letter}**",
    "sentence": "A review of the note shows that the answer is {letter}.",
    "steps": STEPS + "Final answer: {letter}",
    "tags": "<think>" + STEPS + "</think>\n{letter}",
    "long_thinking": "<think>" + STEPS * 12 + "</think>\n{letter}",
}


REFUSALS = [
    "This model's maximum context length is {context} tokens. However, you requested {total} tokens ({prompt} in the "
    "messages, {limit} in the completion).",
    "'max_tokens' or 'max_completion_tokens' is too large: {limit}. This model's maximum context length is {context} "
    "tokens and your request has {prompt} input tokens ({limit} > {context} - {prompt}).",
    "This model's maximum context length is {context} tokens.",
    "This model's maximum context length is {context} tokens. Your prompt contains at least {bound} input tokens.",
]


def write(seen, text, context=None, refusal=REFUSALS[0]):
    """Replies as a server whose tokens are words. With a context, it counts max_tokens against that, as vLLM does."""
    limit, prompt_tokens = seen.body["max_tokens"], len(seen.prompt.split())
    if context and prompt_tokens + limit > context:
        sizes = {"prompt": prompt_tokens, "total": prompt_tokens + limit, "bound": max(1, context - limit + 1)}
        return error(400, refusal.format(context=context, limit=limit, **sizes))
    words = re.findall(r"\S+\s*", text)
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": min(limit, len(words))}
    return chat("".join(words[:limit]), "length" if len(words) >= limit else "stop", usage=usage)


def speaking(style, context=None):
    """A model for bmt_table that is wrong on every fifth row."""

    def script(seen):
        number = int(re.search(r"visit (\d+)", seen.prompt)[1])
        letter = ("AAB" if number % 5 else "BBA")[number % 3]
        return write(seen, STYLES[style].format(letter=letter, word={"A": "Yes", "B": "No"}[letter]), context)

    return script


@pytest.mark.parametrize(("style", "context"), [*((style, None) for style in STYLES), ("steps", 900), ("letter", 99)])
def test_the_same_answers_get_the_same_main_score_and_resume_for_free(cli, serve, style, context):
    bmt_table(200)
    server = serve(speaking(style, context))
    for _ in range(2):
        name, estimate = next(iter(cli(*lettered(server), "--json").result["metrics"].items()))
        assert (name, estimate["mean"]) == ("answer_match", 0.8)
        assert 200 <= len(server.seen) <= (200 if style == "letter" and not context else 225)
    sent = len(server.seen)
    cli(*lettered(server))
    assert len(server.seen) == sent


def long_notes(lengths):
    rows = [["Relapsed?", f"visit {n}. " + "well " * length, "A"] for n, length in enumerate(lengths)]
    write_csv("bmt.csv", [["prompt", "context", "label"], *rows])


@pytest.mark.parametrize("refusal", REFUSALS)
@pytest.mark.parametrize("lengths", [[1620] * 60, [20 + n * 137 % 1620 for n in range(60)]], ids=["tight", "varied"])
def test_an_answer_that_fits_the_stated_context_is_read_at_one_request_each(cli, serve, refusal, lengths):
    long_notes(lengths)
    server = serve(lambda seen: write(seen, "Step " * 360 + "\nAnswer: A", 2048, refusal))
    assert cli(*lettered(server), "--concurrency", 1, "--json").mean("answer_match") == 1
    assert len(server.seen) <= 64


def test_a_server_that_states_no_context_gets_a_limit_that_fits(cli, serve):
    bmt_table(10)
    server = serve(lambda seen: write(seen, STEPS + "Final answer: A", 900, "The prompt is too long."))
    cli(*lettered(server))
    assert {record["answer"] for record in records("r")} == {"A"}


@pytest.mark.parametrize(("context", "advice"), [(2048, "Raise the server's context"), (None, "--max-tokens")])
def test_the_advice_for_endless_thinking_names_the_limit_that_ended_it(cli, serve, context, advice):
    bmt_table(4)
    error_text = cli(*lettered(serve(lambda seen: write(seen, "<think> " + "hm " * 17_000, context))), code=2).err
    assert advice in error_text and ("16,000" in error_text) == (not context)


def test_the_cost_includes_the_responses_that_were_cut_off(cli, serve):
    bmt_table(1)
    done = cli(*lettered(serve(speaking("steps"))), "--json")
    assert done.json["model"]["usage"]["output_tokens"] == 256 + records("r")[0]["output_tokens"]


def test_a_response_that_never_ends_is_unanswered_unless_the_user_set_the_limit(cli, serve):
    bmt_table(6)
    server = serve(lambda seen: write(seen, "A " + "\nand so on" * 2000 if "visit 0" in seen.prompt else "A"))
    assert "1 of 6 responses ran out of tokens" in cli(*lettered(server), "--concurrency", 1).err
    assert [record["answer"] for record in records("r")[:2]] == [None, "A"]
    cli("score", "r", "--out", "again")
    assert records("again")[0]["scores"]["answer_match"] == 0
    cli(*lettered(server, out="fixed"), "--max-tokens", 3)
    assert (records("fixed")[0]["answer"], server.seen[-1].body["max_tokens"]) == ("A", 3)


def test_a_server_that_refuses_a_large_limit_gets_a_smaller_one(cli, serve):
    bmt_table(10)
    refusal = error(400, "max_tokens is too large: this model supports at most 2048 completion tokens.")
    server = serve(lambda seen: refusal if seen.body["max_tokens"] > 2048 else speaking("steps")(seen))
    assert cli(*lettered(server), "--json").mean("answer_match") == 0.8


def test_a_prompt_that_fits_with_no_limit_is_too_long(cli, serve):
    write_csv("bmt.csv", [["prompt", "context", "label"], ["q", "visit 1", "A"], ["q", "visit 2 " + "well " * 99, "B"]])
    assert cli(*lettered(serve(speaking("letter", 120))), "--json").result["statuses"] == {"ok": 1, "too_long": 1}


def test_helms_protocol_asks_once_with_one_token_and_leads_with_exact_match(cli, serve):
    bmt_table(10)
    server = serve(speaking("sentence"))
    result = cli(*lettered(server), "--subset", "helm", "--json").result
    assert [seen.body["max_tokens"] for seen in server.seen] == [1] * 10
    assert next(iter(result["metrics"].items()))[0] == "exact_match"
    assert {record["response"].strip() for record in records("r")} == {"A"}


@pytest.mark.parametrize("words", [100, 700])
def test_thinking_does_not_count_against_a_free_text_limit(cli, serve, words):
    plan = "rest " * words
    server = serve(lambda seen: write(seen, f"<think> {STEPS * 2} </think> {plan}" if seen.model == "deep" else plan))
    run = ["run", "mtsamples_procedures", "--data", notes_folder(20), "--metrics", "rouge", "--base-url", server.url]
    for model in ("plain", "deep"):
        cli(*run, "--model", f"openai/{model}", "--out", model)
        assert all(len(r["response"].split()) == pytest.approx(min(words, 512), rel=0.06) for r in records(model))
    assert [seen.body["max_tokens"] for seen in server.seen[:20]] == [512] * 20
    assert len(server.seen) <= 44


def test_a_cached_response_serves_both_protocols_only_if_the_limit_made_no_difference(cli, serve):
    def script(seen):
        return write(seen, f"<think> {STEPS * 2} </think> Rest." if "molar" in seen.prompt else "Rest.")

    server = serve(script)
    run = ["run", "mtsamples_procedures", "--data", FIXTURES, "--metrics", "rouge", "--base-url", server.url]
    for out, flags, status in (
        ("a", ["--max-tokens", 512], "empty"),
        ("b", [], "ok"),
        ("c", ["--max-tokens", 512], "empty"),
    ):
        sent = len(server.seen)
        cli(*run, "--model", "openai/m", "--out", out, *flags)
        assert [record["status"] for record in records(out) if "molar" in record["prompt"]] == [status]
        assert out == "a" or all("molar" in seen.prompt for seen in server.seen[sent:])


def test_a_number_and_an_extraction_get_room_too(serve):
    write_csv("t.csv", [["note", "dose"], ["Gave 15 mg.", 15]])
    scenario = {"table": "t.csv", "fields": {"dose": "number"}, "prompt": "{note} {fields}"}
    server = serve(lambda seen: write(seen, STEPS + '{"dose": 15}'))
    run = minimed.evaluate(scenario, f"openai/m@{server.url}")
    assert run.results[0].metrics["field_accuracy"].mean == 1


def test_a_local_model_may_reason_before_it_answers(cli):
    model = reciting("m", ["A", " review", " shows", " that", " the", " answer", " is", " B", "."])
    cli("run", "shc_bmt", "--data", bmt_table(3), "--model", model, "--out", "r")
    assert [record["answer"] for record in records("r")] == ["B"] * 3


@pytest.mark.parametrize("window", [None, 4096])  # the two decoding paths
@pytest.mark.parametrize(("opening", "answer"), [([" Well", ","], None), (["B", "\n"], "B")])
def test_a_local_model_that_rambles_is_stopped_early(cli, window, opening, answer):
    model = reciting("m", [*opening, " on", " and", " so"], then=" on", sliding_window=window)
    cli("run", "shc_bmt", "--data", bmt_table(2), "--model", model, "--out", "r")
    assert [(r["answer"], r["cut"], r["output_tokens"] <= 64) for r in records("r")] == [(answer, not answer, True)] * 2
