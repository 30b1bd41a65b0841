"""Only a response that the model finished, or that a limit cut, is scored."""

import pytest
from kit import SECRET, bmt_table, records
from servers import Raw

from minimed import Request
from minimed.models.providers import make_client
from minimed.options import Options


def ended(text, reason):
    """A response in both providers' formats."""
    choice = {"message": {"content": text}, "finish_reason": reason}
    return Raw(200, {"choices": [choice], "content": [{"type": "text", "text": text}], "stop_reason": reason})


def command(provider, server):
    return ["run", "shc_bmt", "--data", bmt_table(1), "--model", f"{provider}/m@{server.url}", "--out", "r"]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("reasons", "expected"),
    [
        (["stop", "STOP", "eos", "eos_token", "stop_sequence", "end_turn", "COMPLETE", None, ""], ("ok", False)),
        (["length", "model_length", "MAX_TOKENS", "model_context_window_exceeded"], ("ok", True)),
        (["refusal", "content_filtered", "content_filter: OTHER", "SPII", "guardrail_intervened"], ("blocked", False)),
    ],
)
def test_the_reasons_of_real_servers_are_known(serve, provider, reasons, expected):
    server = serve(lambda seen: ended("A", reasons[int(seen.prompt)]))
    client = make_client(f"{provider}/m", server.url, None, Options(), private=False)
    completions = [client.complete(Request(str(at), 5)) for at in range(len(reasons))]
    assert {(completion.status, completion.cut) for completion in completions} == {expected}


@pytest.mark.parametrize(
    ("provider", "reason"),
    [
        ("anthropic", "schema_enforcement_failed"),
        ("anthropic", "pause_turn"),
        ("openai", "insufficient_system_resource"),
        ("openai", "ABORT"),
    ],
)
def test_a_response_with_any_other_reason_is_asked_for_again(cli, serve, provider, reason):
    responses = iter([ended("B", reason), ended("A", "end_turn")])
    cli(*command(provider, serve(lambda seen: next(responses))))
    assert [record["response"] for record in records("r")] == ["A"]


@pytest.mark.parametrize(("reason", "said"), [("overheated", "reason overheated"), (SECRET, "an unknown stop reason")])
def test_a_server_that_always_gives_an_unknown_reason_leaves_the_run_without_scores(cli, serve, reason, said):
    done = cli(*command("openai", serve(lambda seen: ended("A", reason))), "--patience", 0.1, "--json", code=3)
    assert said in done.err and SECRET.lower() not in done.err.lower() and not done.result["metrics"]


def test_openrouter_alone_is_told_not_to_shorten_a_prompt():
    def body(url):
        return make_client("openai/m", url, None, Options(), private=False).body(Request("Fever?", 1), ())

    assert body("https://openrouter.ai/api/v1")["plugins"] == [{"id": "context-compression", "enabled": False}]
    assert "plugins" not in body("http://127.0.0.1/v1")


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("openai", {"choices": [{"message": {}}]}),
        ("openai", ended(None, None).body),
        ("openai", ended("", None).body),
        ("openai", ended({}, "stop").body),
        ("openai", ended([{"text": "B"}], "stop").body),
        ("openai", {"choices": [{"message": None, "finish_reason": "stop"}]}),
        ("anthropic", {"content": [], "stop_reason": None}),
        ("anthropic", {"content": "", "stop_reason": "end_turn"}),
    ],
)
def test_a_reply_with_nothing_to_read_is_not_the_models_empty_response(cli, serve, provider, body):
    responses = iter([Raw(200, body), ended("A", "end_turn")])
    cli(*command(provider, serve(lambda seen: next(responses))))
    assert [record["response"] for record in records("r")] == ["A"]


def test_a_part_of_the_type_output_text_is_text(cli, serve):
    cli(*command("openai", serve(lambda seen: ended([{"type": "output_text", "text": "A"}], "stop"))))
    assert [record["response"] for record in records("r")] == ["A"]
