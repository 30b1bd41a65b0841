"""A header's value reaches its own server and nothing else."""

import json
import logging
from pathlib import Path
from urllib.parse import quote

import pytest
from kit import FIXTURES, bmt_table, lettered, public, snapshot
from servers import VERDICT, Raw, agreeable, error

import minimed
from minimed.models.providers import make_client
from minimed.options import Options

CORE = "q7Zx9Lm2Kd8Vw4Rt"  # the part that no escaping changes
VALUE = f"{CORE}+/=="
HEADER = ["--header", "X-Gate=GATE"]


@pytest.fixture(autouse=True)
def variables(monkeypatch, caplog):
    monkeypatch.setenv("GATE", f"Bearer {VALUE}\n")
    monkeypatch.setenv("OTHER", "of-the-judge")
    for name in ("", "openai", "httpx", "httpcore"):
        caplog.set_level(logging.DEBUG, name)


def received(server):
    return {seen.headers.get("x-gate") for seen in server.seen}


def assert_kept_secret(caplog, *texts):
    assert not [path for path, content in snapshot(".").items() if CORE.encode() in content]
    assert not [text for text in (caplog.text, *texts) if CORE in text]


def test_it_goes_to_the_candidate_and_to_a_judge_only_at_the_same_url(cli, serve, caplog):
    gateway, elsewhere, own = serve(), serve(), serve()
    Path("jury.yaml").write_text(f"judges:\n  - {{model: 'openai/own@{own.url}', headers: [x-gate=OTHER]}}\n")
    judges = ["openai/same", f"openai/far@{elsewhere.url}", f"openai/path@{gateway.root}/team/v1"]
    flags = [word for judge in judges for word in ("--judge", judge)]
    done = cli(*public(gateway, *HEADER, *flags, "--jury", "jury.yaml", "--out", "r"))
    by_model = {(seen.model, seen.headers.get("x-gate")) for seen in gateway.seen}
    assert by_model == {("candidate", f"Bearer {VALUE}"), ("same", f"Bearer {VALUE}"), ("path", None)}
    assert (received(elsewhere), received(own)) == ({None}, {"of-the-judge"})
    cli("report", "r")
    assert_kept_secret(caplog, done.out, done.err)


def test_scoring_again_sends_it_to_the_base_url_alone(cli, serve):
    first, gateway, elsewhere = serve(), serve(), serve()
    cli(*public(first, "--judge", "openai/j", "--out", "r"))
    judges = ["--judge", "openai/a", "--judge", f"openai/b@{elsewhere.url}"]
    assert "needs a model on a server" in cli("score", "r", *judges, *HEADER, code=2).err
    cli("score", "r", *judges, *HEADER, "--base-url", gateway.url)
    assert (received(gateway), received(elsewhere)) == ({f"Bearer {VALUE}"}, {None})


@pytest.mark.parametrize("provider", ["openai", "azure", "anthropic"])
def test_it_replaces_the_providers_own_header_and_is_in_no_repr(serve, monkeypatch, caplog, provider):
    monkeypatch.setenv("OPENAI_API_KEY", "own-key")
    reply = Raw(200, {"content": [{"type": "text", "text": "A"}]}) if provider == "anthropic" else "A"
    server, headers = serve(lambda seen: reply), {"authorization": "GATE"}
    run = minimed.evaluate("shc_bmt", f"{provider}/m@{server.url}", data=bmt_table(2), headers=headers)
    assert {seen.headers["authorization"] for seen in server.seen} == {f"Bearer {VALUE}"}
    client = make_client(f"{provider}/m", server.url, None, Options(), False, headers)
    assert_kept_secret(caplog, repr(run.summary), repr(client.connection), repr(client))


@pytest.mark.parametrize("status", [200, 400, 401, 429, 500])
@pytest.mark.parametrize("spelling", [VALUE, quote(VALUE), VALUE.replace("+", "\\u002B"), VALUE.replace("/", "\\/")])
def test_an_error_that_quotes_it_is_stored_and_shown_without_it(cli, serve, caplog, status, spelling):
    body = json.dumps({"error": {"message": "Unknown key @@."}}).replace("@@", spelling).encode()
    server = serve(lambda seen: Raw(status, body))
    words = public(server, *HEADER, "--judge", "openai/j", "--patience", 0.05, "--out", "r")
    done = cli(*words, code=2 if status == 401 else 3)
    assert ("the header X-Gate" if status == 401 else "Unknown key …") in " ".join(done.err.split())
    assert_kept_secret(caplog, done.out, done.err)


def test_a_response_that_quotes_it_does_not_take_it_to_a_judge(cli, serve, caplog):
    gateway, judge = serve(lambda seen: f"No access for {seen.headers['x-gate']}"), serve(lambda seen: VERDICT)
    cli(*public(gateway, *HEADER, "--judge", f"openai/j@{judge.url}"))
    assert_kept_secret(caplog, *(seen.prompt for seen in judge.seen))


def test_an_ordinary_word_as_its_value_leaves_responses_alone(serve, monkeypatch):
    monkeypatch.setenv("GATE", "A")
    run = minimed.evaluate("shc_bmt", f"openai/m@{serve().url}", data=bmt_table(1), headers="X-Gate=GATE")
    assert run.instances[0].response == "A"


def test_neither_a_redirects_target_nor_a_proxy_gets_it(cli, serve, monkeypatch):
    bmt_table(1)
    target, proxy, gateway = serve(), serve(), serve(agreeable)
    moved = serve(lambda seen: error(307, "Moved.", {"location": f"{target.url}/chat/completions"}))
    assert "redirects" in cli(*lettered(moved), *HEADER, code=2).err
    monkeypatch.setenv("HTTP_PROXY", proxy.root.replace("127.0.0.1", "proxy.test"))
    cli("run", "shc_bmt", "--data", FIXTURES, "--model", f"openai/m@{gateway.remote_url}", *HEADER)
    assert (target.seen, proxy.seen, received(gateway)) == ([], [], {f"Bearer {VALUE}"})


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ([f"X-Gate={CORE}"], "is not set"),
        ([f"X-Gate={VALUE}"], "NAME=VARIABLE"),
        ([f"X-Gate: {VALUE}"], "NAME=VARIABLE"),
        ([VALUE], "NAME=VARIABLE"),
        (["X-Gate=BROKEN"], "cannot have"),
        (["X-Gate=GATE", "x-gate=OTHER"], "twice"),
        (["Host=GATE"], "itself"),
    ],
)
def test_a_mistake_is_refused_before_any_request_without_quoting_it(cli, serve, monkeypatch, caplog, given, says):
    monkeypatch.setenv("BROKEN", f"{VALUE}\r\nX-More: 1")
    server = serve()
    Path("jury.yaml").write_text(json.dumps({"judges": [{"model": "openai/j", "headers": given}]}))
    flags = [word for header in given for word in ("--header", header)]
    for words in ([*flags, "--judge", "openai/j"], ["--jury", "jury.yaml"]):
        done = cli(*public(server, *words), code=2)
        assert says in " ".join(done.err.split()) and CORE not in done.err + done.out + caplog.text
    assert not server.seen
