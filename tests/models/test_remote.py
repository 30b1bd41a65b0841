"""How real servers answer, one behaviour at a time."""

import gzip
import time
from email.utils import formatdate

import pytest
from kit import FIXTURES, SECRET, bmt_table, lettered, records, snapshot, write_csv
from servers import Raw, agreeable, chat, error

from minimed import Request
from minimed.models.providers import make_client
from minimed.options import Options

BMT = ["run", "shc_bmt", "--data", "bmt.csv", "--out", "r", "--json"]


@pytest.fixture
def ask(cli, serve):
    """Runs three rows. The first gets the given replies in turn, and then, like the others, "A"."""

    def run(*replies, model="openai/m", flags=(), code=0):
        bmt_table(3)
        left = list(replies)
        fine = Raw(200, {"content": [{"type": "text", "text": "A"}]}) if "anthropic" in model else "A"
        run.server = serve(lambda seen: left.pop(0) if left and "visit 0" in seen.prompt else fine)
        run.done = cli(*BMT, "--model", model, "--base-url", run.server.url, "--concurrency", 1, *flags, code=code)
        return records("r")[0] if code != 2 else None

    return run


def test_a_request_is_one_user_message_at_temperature_0_with_max_tokens(ask):
    record = ask()
    message = {"role": "user", "content": record["prompt"]}
    assert ask.server.seen[0].body == {"model": "m", "messages": [message], "max_tokens": 256, "temperature": 0}
    assert "authorization" not in ask.server.seen[0].headers


@pytest.mark.parametrize(
    "fault",
    [
        error(500, "Oops."),
        error(503, "Loading model", code=503),
        error(529, "Overloaded", type="overloaded_error"),
        error(500, "The context length could not be checked."),
        error(502, "The content filter timed out.", code="content_filter"),
        error(503, "invalid_api_key: the billing_error service is down"),
        error(400, "The content filter is temporarily off line."),
        error(200, "Context size has been exceeded.", type="server_error"),
        error(200, "The upstream provider failed.", code=502),
        Raw(200, {"choices": []}),
        Raw(200, {"choices": [{"finish_reason": "error", "message": {"content": "B"}}]}),
        Raw(200, {"choices": [{"message": {"content": 5}}]}),
        Raw(200, b"<html>Sign in</html>"),
        Raw(200, b"[" * 100_000),
        Raw(502, b"<html>Bad Gateway</html>"),
        Raw(200, chat("B").body, send_only=9),
    ],
)
def test_a_passing_fault_is_retried_once_by_us_and_never_by_the_sdk(ask, fault):
    assert ask(fault)["response"] == "A"
    assert len(ask.server.seen) == 4


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (chat(None), "empty"),
        (chat(None, refusal="I cannot."), "blocked"),
        (chat("A", "content_filter"), "blocked"),
        (Raw(200, {"choices": [{"finish_reason": "content_filter"}]}), "blocked"),
        (error(400, "The response was filtered.", code="content_filter"), "blocked"),
        (error(400, "Too many.", code="context_length_exceeded"), "too_long"),
        (error(400, "The request exceeds the size.", code=400, type="exceed_context_size_error"), "too_long"),
        (Raw(400, {"object": "error", "message": "This model's maximum context length is 4096 tokens."}), "too_long"),
        (error(400, "prompt is too long: 200251 tokens > 200000 maximum"), "too_long"),
        (Raw(413, b"<html>Too large</html>"), "too_long"),
        (error(400, "Input length (5 tokens) exceeds the maximum allowed length (4 tokens)."), "too_long"),
        (Raw(422, {"error": "`inputs` must have less than 4096 tokens. Given: 5000"}), "too_long"),
        (Raw(400, {"code": "Invalid argument", "error": "This model's maximum prompt length is 99."}), "too_long"),
        (error(400, "Provider returned error", metadata={"raw": '{"message": "Input is too long."}'}), "too_long"),
        (error(200, "Provider returned error", code=400, metadata={"raw": "prompt is too long"}), "too_long"),
        (error(403, "This model requires moderation. Your input was flagged for violence."), "blocked"),
        (error(403, "Request blocked: prompt injection patterns detected"), "blocked"),
        (Raw(200, {"choices": [{"finish_reason": "content_filter: SAFETY", "message": None}]}), "blocked"),
    ],
)
def test_a_block_or_an_overlong_prompt_has_its_own_status_and_the_floor_score(ask, reply, status):
    record = ask(*[reply] * 3)  # a prompt that is too long is tried with smaller token limits
    assert (record["status"], record["scores"]) == (status, {"exact_match": 0, "answer_match": 0})
    assert ask.done.mean("exact_match") == 1 / 3
    if status != "empty":
        assert ask.done.result["slices"]["answered"]["metrics"]["exact_match"]["mean"] == 1 / 2


@pytest.mark.parametrize(
    "reply",
    [
        chat("A", reasoning="B?"),
        chat("A", reasoning_content="B?"),
        chat("<think>B?</think>\n\nA"),
        chat("B?</think>A"),
        chat("A<think>B?", "length"),
        chat([{"type": "text", "text": "A"}, {"type": "image"}], reasoning="B?"),
    ],
)
def test_thinking_is_stored_and_not_scored(ask, reply):
    record = ask(reply, flags=["--max-tokens", 9])
    assert (record["response"], record["thinking"], record["scores"]["exact_match"]) == ("A", "B?", 1)


def test_refused_parameters_are_adapted_once_and_recorded(ask):
    ask(
        error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.", param="max_tokens"),
        error(400, "Only the default (1) value is supported.", param="temperature", code="unsupported_value"),
    )
    sent = [sorted(seen.body.keys() - {"model", "messages"}) for seen in ask.server.seen if "visit 0" in seen.prompt]
    assert sent[-1] == ["max_completion_tokens"] and len(sent) == 3
    assert ask.done.json["model"]["adapted"] == ["max_tokens", "temperature"]
    assert "temperature=default" in ask.done.result["signature"]


@pytest.mark.parametrize(
    "reply",
    [
        chat("", "length"),
        chat(None, "length", reasoning="Hmm"),
        chat("<think>", "length"),
        error(400, "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
def test_a_budget_spent_on_thinking_stops_the_run_early_and_leaves_the_folder_usable(cli, serve, reply):
    server = serve(lambda seen: reply if seen.body["max_tokens"] == 1 else "A")
    words = [*BMT, "--data", bmt_table(300), "--model", "openai/m", "--base-url", server.url, "--subset", "helm"]
    assert "--reasoning" in cli(*words, code=2).err
    assert len(server.seen) < 100
    assert cli(*words, "--reasoning", "--limit", 3).json["complete"]
    assert server.seen[-1].body["max_tokens"] == 4000


def test_anthropic_joins_text_blocks_and_drops_a_refused_temperature(ask, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "theirs")
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": " "}, {"type": "text", "text": "B"}]
    refusal = error(400, "`temperature` is deprecated for this model.", type="invalid_request_error")
    record = ask(error(529, "Overloaded"), refusal, Raw(200, {"content": blocks}), model="anthropic/m")
    last = ask.server.seen[-1]
    assert (record["response"], record["thinking"]) == (" B", "Hmm")
    assert (last.path, last.headers["x-api-key"], last.body["max_tokens"]) == ("/v1/messages", "theirs", 256)
    assert "temperature" not in last.body


def test_anthropics_refusal_is_a_block(ask):
    assert ask(Raw(200, {"content": [], "stop_reason": "refusal"}), model="anthropic/m")["status"] == "blocked"


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("", "/openai/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("/?api-version=v1", "/openai/v1/chat/completions"),
        ("/openai/responses?api-version=2025-04-01-preview", "/openai/v1/chat/completions"),
        ("/openai/v1/responses", "/openai/v1/chat/completions"),
        ("/?api-version=2024-10-21", "/openai/deployments/m/chat/completions?api-version=2024-10-21"),
        (
            "/openai/deployments/x/chat/completions?api-version=1",
            "/openai/deployments/m/chat/completions?api-version=1",
        ),
    ],
)
def test_azure_speaks_both_url_styles_with_its_own_key_alone(cli, serve, monkeypatch, given, path):
    server = serve()
    settings = {"AZURE_OPENAI_ENDPOINT": server.root + given, "AZURE_OPENAI_API_KEY": "azure"}
    openais = {
        "OPENAI_API_KEY": "other",
        "OPENAI_ORG_ID": "other",
        "OPENAI_CUSTOM_HEADERS": "X-Pass: other\napi-key: other",
    }
    for name, value in (settings | openais).items():
        monkeypatch.setenv(name, value)
    cli(*BMT, "--data", bmt_table(1), "--model", "azure/m")
    assert (server.seen[0].path, server.seen[0].headers["api-key"]) == (path, "azure")
    assert "other" not in str(server.seen[0].headers)


@pytest.mark.parametrize(
    ("reply", "code", "says"),
    [
        (error(401, "Incorrect API key provided: sk-secret."), 2, "Check OPENAI_API_KEY"),
        (error(404, "The model does not exist.", code="model_not_found"), 2, "no such model"),
        (error(429, "You exceeded your quota.", code="insufficient_quota"), 3, "quota is spent"),
        (error(400, "Your credit balance is too low."), 3, "quota is spent"),
        (error(400, "You have reached your specified API usage limits."), 3, "quota is spent"),
        (error(403, "Public access is disabled. Please configure private endpoint."), 2, "a firewall"),
        (error(403, "Forbidden."), 2, "refused the key"),
        (error(400, "`max_tokens` must be less than or equal to 0, the context_window."), 2, "so many tokens"),
        (error(429, "Slow.", details=[{"retryDelay": "7200s"}]), 3, "7,200 s"),
        (error(429, "Daily limit.", {"retry-after": 86400}), 3, "86,400 s"),
    ],
)
def test_what_a_retry_cannot_cure_stops_the_run_at_once(ask, monkeypatch, reply, code, says):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    ask(reply, code=code)
    assert says in ask.done.err and "openai/m" in ask.done.err
    assert "sk-secret" not in ask.done.err
    assert len(ask.server.seen) == 1


@pytest.mark.parametrize("header", ["retry-after", "retry-after-ms", "date"])
def test_retry_after_is_obeyed_even_past_the_patience(ask, header):
    headers = {"retry-after": 1.5, "retry-after-ms": 1500}
    asked = (
        {header: headers[header]} if header in headers else {"retry-after": formatdate(time.time() + 6, usegmt=True)}
    )
    started = time.monotonic()
    ask(error(429, "Slow down.", asked), flags=["--patience", 0.5])
    earliest = started + 4.5 if header == "date" else ask.server.seen[0].time + 1.5
    assert ask.server.seen[1].time >= earliest


def test_a_reply_that_never_comes_times_out_and_is_retried(cli, serve):
    server = serve(lambda seen: time.sleep(3) or "B" if len(server.seen) == 1 else "A")
    done = cli(*BMT, "--data", bmt_table(1), "--model", "openai/m", "--base-url", server.url, "--timeout", 1)
    assert done.mean("exact_match") == 1


@pytest.mark.parametrize(
    "reply", [chat("x" * 5_000_000), Raw(200, gzip.compress(b" " * 50_000_000), {"content-encoding": "gzip"})]
)
def test_an_oversized_reply_is_a_failure(ask, reply):
    assert ask(reply, code=3)["status"] == "failed"
    assert "limit of 4 MB" in ask.done.err


def test_half_a_surrogate_pair_does_not_break_a_run(ask):
    assert ask(chat("A\ud83d\u2028"))["response"] == "A\ufffd\u2028"


def test_a_servers_message_is_shown_for_public_data_only_and_never_with_the_key(cli, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    server = serve(lambda seen: error(400, f"Bad field near {SECRET} for sk-secret"))
    words = ["run", "shc_bmt", "--model", "openai/m", "--base-url", server.url]
    private = cli(*words, "--data", bmt_table(3), "--out", "r", code=3)
    assert "HTTP 400" in private.err and SECRET not in private.err
    assert "r/refusals.jsonl" in private.err
    assert [path.name for path, content in snapshot("r").items() if b"Bad field" in content] == ["refusals.jsonl"]
    assert not any(b"sk-secret" in content for content in snapshot("r").values())
    public = cli(*words, "--data", FIXTURES, code=3)
    assert "Bad field" in public.err and "sk-secret" not in public.err


def test_far_too_few_prompt_tokens_stop_the_run_on_a_server_that_cuts_prompts(cli, serve):
    write_csv("bmt.csv", [["prompt", "context", "label"], ["q", "no fever today " * 3000, "A"]])
    for tokens, is_cut in ((4096, True), (11_000, False)):
        server = serve(lambda seen, tokens=tokens: chat("A", usage={"prompt_tokens": tokens}))
        done = cli(*BMT, "--out", tokens, "--model", "openai/m", "--base-url", server.url, code=2 * is_cut)
        assert ("too few prompt tokens" in done.err) == is_cut


def test_two_judges_that_are_one_model_stop_the_run_and_a_candidate_that_judges_itself_is_warned_of(cli, serve):
    server = serve(lambda seen: chat(agreeable(seen), model="/models/only.gguf"))
    words = ["run", "mtsamples_procedures", "--data", FIXTURES, "--metrics", "jury", "--base-url", server.url]
    words += ["--model", "openai/m", "--judge", "openai/a", "--json"]
    assert "are one model, only.gguf" in cli(*words, "--judge", "openai/b", code=2).err
    done = cli(*words)
    assert "its own judge" in done.err
    assert "|model:openai/m(only.gguf)|" in done.result["signature"]


def test_a_system_prompt_and_parameters_go_in_each_providers_place_and_usage_comes_back(serve):
    usage = {"prompt_tokens": 7, "completion_tokens": 2, "input_tokens": 7, "output_tokens": 2}
    server = serve(lambda seen: Raw(200, chat("A", usage=usage).body | {"content": [], "stop_reason": "end_turn"}))
    request = Request("Fever?", 5, system="Be brief.", parameters={"temperature": 0.5})
    for model in ("openai/m", "anthropic/m"):
        completion = make_client(model, server.url, None, Options(), private=False).complete(request)
        assert (completion.prompt_tokens, completion.output_tokens) == (7, 2)
    openai, anthropic = (seen.body for seen in server.seen)
    assert [message["role"] for message in openai["messages"]] == ["system", "user"]
    assert (anthropic["system"], len(anthropic["messages"])) == ("Be brief.", 1)
    assert openai["temperature"] == anthropic["temperature"] == 0.5


def test_azure_takes_a_token_where_keys_are_disabled(cli, serve, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "entra")
    server = serve()
    cli(*BMT, "--data", bmt_table(1), "--model", "azure/m", "--base-url", server.root)
    assert (server.seen[0].headers["authorization"], "api-key" in server.seen[0].headers) == ("Bearer entra", False)


def test_openai_alone_is_told_not_to_store_private_notes():
    def body(url, private):
        return make_client("openai/m", url, None, Options(), private).body(Request("Fever?", 1), ())

    assert body(None, private=True)["store"] is False
    assert "store" not in body(None, private=False) | body("http://127.0.0.1/v1", private=True)


@pytest.mark.parametrize(
    "message",
    [
        "Unsupported character near 'Temperature is not allowed to rise'",
        "Cannot parse: context window fracture, and content policy",
        "Extra inputs are not permitted: {'model': 'm', 'max_tokens': 1, 'temperature': 0}",
    ],
)
def test_an_echo_of_the_request_is_not_taken_for_the_servers_words(cli, serve, message):
    note = "Temperature is not allowed to rise. A context window fracture, and content policy."
    write_csv("bmt.csv", [["prompt", "context", "label"], ["q", note, "A"], ["q", "Well.", "B"]])
    server = serve(lambda seen: error(400, message) if note in seen.prompt else "A")
    cli(*BMT, "--model", "openai/m", "--base-url", server.url, "--concurrency", 1, code=3)
    assert [(seen.body["temperature"], seen.body["max_tokens"]) for seen in server.seen] == [(0, 256)] * 2
    assert records("r")[0]["status"] == "failed"


@pytest.mark.parametrize("status", [413, 429])
def test_a_prompt_past_the_accounts_limit_gets_no_retry_and_no_floor_score(ask, status):
    message = "Request too large for m on tokens per minute (TPM): Limit 12000, Requested 15000."
    assert ask(error(status, message), flags=["--floor-rejected"], code=3)["status"] == "failed"
    assert (len(ask.server.seen), "12,000 tokens a minute" in ask.done.err) == (3, True)


def test_a_budget_too_small_for_the_model_is_raised_and_recorded(cli, serve):
    refusal = error(400, "max_output_tokens must be at least 16.")
    server = serve(lambda seen: "A" if seen.body["max_tokens"] == 16 else refusal)
    flags = ["--base-url", server.url, "--concurrency", 1, "--subset", "helm"]
    done = cli(*BMT, "--data", bmt_table(5), "--model", "openai/m", *flags)
    assert (len(server.seen), done.json["model"]["adapted"]) == (6, ["small_budget"])
    assert "max_tokens=16" in done.result["signature"]


def test_a_server_whose_slots_share_one_cache_is_asked_fewer_at_once_until_all_fit(cli, serve):
    in_flight = []

    def script(seen):
        in_flight.append(seen)
        time.sleep(0.2)
        crowded = len(in_flight) > 1
        time.sleep(0.05)
        in_flight.pop()
        return error(500, "Context size has been exceeded.") if crowded else "A"

    server = serve(script)
    flags = ["--base-url", server.url, "--concurrency", 8, "--patience", 0.1]
    assert cli(*BMT, "--data", bmt_table(8), "--model", "openai/m", *flags).result["statuses"] == {"ok": 8}


def test_a_context_that_stays_full_is_a_failure_and_never_a_score(ask):
    assert ask(*[error(500, "Context size has been exceeded.")] * 50, flags=["--patience", 0.5], code=3)["scores"] == {}


def test_a_server_is_told_nothing_about_this_machine(cli, serve):
    bmt_table(2)
    server = serve(lambda seen: "A")
    cli(*lettered(server))
    assert {seen.path for seen in server.seen} == {"/v1/chat/completions"}
    assert not [name for seen in server.seen for name in seen.headers if "stainless" in name.lower()]


def test_a_flag_for_biological_risk_is_a_block(cli, serve):
    bmt_table(3)
    flagged = error(400, "This content was flagged for possible biological risk.", code="bio_policy")
    done = cli(*lettered(serve(lambda seen: flagged if "visit 1." in seen.prompt else "A")), "--json")
    assert done.result["statuses"] == {"ok": 2, "blocked": 1}


def test_a_model_of_the_responses_api_is_not_said_to_be_missing(cli, serve):
    bmt_table(3)
    refusal = error(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
    message = cli(*lettered(serve(lambda _: refusal)), code=2).err
    assert "Responses API" in message and "no such model" not in message


def test_a_402_passes_only_if_it_says_when(cli, serve):
    bmt_table(1)
    faults = [error(402, "Insufficient credits for the requests in flight.", {"retry-after": "0.1"})]
    cli(*lettered(serve(lambda seen: faults.pop() if faults else "A")))
    server = serve(lambda seen: error(402, "Pay."))
    assert "quota is spent" in cli(*lettered(server, out="two"), code=3).err and len(server.seen) == 1


def test_a_url_in_place_of_a_model_does_not_get_its_password_shown(cli):
    done = cli(*BMT, "--data", bmt_table(1), "--model", "http://me:opensesame@127.0.0.1/v1", "--offline", code=2)
    assert "openai/NAME" in done.err and "opensesame" not in done.err
