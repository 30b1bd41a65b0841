"""Every host here is one of the tests' own servers: the name lookup sends *.test to loopback and refuses the rest."""

import base64
import dataclasses
import shutil
import subprocess
from pathlib import Path

import pytest
from kit import FIXTURES, SECRET, bmt_table, notes_folder, snapshot
from servers import VERDICT, Raw

import minimed


def run(url, data=None, model="openai/m"):
    return ["run", "shc_bmt", "--data", data or bmt_table(2), "--model", model, "--base-url", url, "--out", "r"]


@pytest.mark.parametrize(
    "url",
    [
        "http://hospital.test:{port}/v1",
        "http://localhost.hospital.test:{port}/v1",
        "http://127.0.0.1.hospital.test:{port}/v1",
        "http://localhost:80@hospital.test:{port}/v1",
    ],
)
@pytest.mark.parametrize("model", ["openai/m", "azure/m", "anthropic/m"])
def test_private_notes_stop_before_any_connection(cli, serve, url, model):
    server = serve()
    message = cli(*run(url.format(port=server.port), model=model), "--allow-host", "other.test", code=2).err
    assert "--allow-host" in message and "hospital.test" in message
    assert (server.seen, Path("r").exists()) == ([], False)


def test_a_host_is_allowed_by_flag_or_by_variable_but_not_when_offline(cli, serve, monkeypatch):
    server = serve()
    assert "--offline" in cli(*run(server.remote_url), "--allow-host", "hospital.test", "--offline", code=2).err
    assert "--offline" in cli(*run(server.remote_url, FIXTURES), "--offline", code=2).err
    cli(*run(server.remote_url), "--allow-host", "HOSPITAL.test", "--limit", 1)
    monkeypatch.setenv("MINIMED_ALLOW_HOSTS", "a.test, hospital.test")
    cli(*run(server.remote_url))
    assert len(server.seen) == 2


def test_judges_are_held_to_the_same_rule_when_running_and_rescoring(cli, serve):
    local, remote = serve(), serve()
    words = ["run", "mtsamples_replicate", "--data", notes_folder(2), "--model", "openai/m", "--base-url", local.url]
    judge = ["--metrics", "jury", "--judge", "openai/j", "--judge-base-url", remote.remote_url]
    assert "openai/j would send" in cli(*words, *judge, code=2).err
    assert not local.seen
    cli(*words, "--metrics", "rouge", "--out", "r")
    assert "--allow-host" in cli("score", "r", *judge, code=2).err
    assert not remote.seen


def test_fixtures_are_public_until_someone_edits_them(cli, serve):
    server = serve()
    cli(*run(server.remote_url, shutil.copy(FIXTURES / "bmt.csv", "copy.csv")))
    with Path("copy.csv").open("a") as file:
        file.write(f"Relapsed?,{SECRET},A\n")
    assert "--allow-host" in cli(*run(server.remote_url, "copy.csv"), "--out", "s", code=2).err


def test_a_redirect_is_never_followed(cli, serve):
    elsewhere = serve()
    server = serve(lambda seen: Raw(307, headers={"location": f"{elsewhere.remote_url}/chat/completions"}))
    for model in ("openai/m", "anthropic/m"):
        assert "redirects" in cli(*run(server.url, model=model), code=2).err
    assert not elsewhere.seen


def test_a_proxy_gets_private_notes_only_when_it_is_allowed_too(cli, serve, monkeypatch):
    server, proxy = serve(), serve()
    for name in ("HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, f"http://proxy.test:{proxy.port}")
    cli(*run(server.url), "--allow-host", "proxy.test", "--out", "loopback")
    cli(*run(server.remote_url), "--allow-host", "hospital.test", "--out", "direct")
    assert (len(server.seen), len(proxy.seen)) == (4, 0)
    cli(*run(server.remote_url), "--allow-host", "hospital.test", "--allow-host", "proxy.test")
    assert (len(server.seen), len(proxy.seen)) == (4, 2)


@pytest.mark.parametrize("name", ["gpt-oss:120b-cloud", "glm-5:cloud"])
def test_an_ollama_cloud_model_is_remote_though_its_url_is_local(cli, serve, name):
    server = serve()
    assert "--allow-host ollama.com" in cli(*run(server.url, model=f"openai/{name}"), code=2).err
    assert not server.seen


def test_dry_run_shows_where_private_notes_would_go_and_that_the_run_would_stop(cli, serve):
    done = cli(*run(serve().remote_url), "--dry-run", code=2)
    assert "hospital.test would get shc_bmt_med (private)" in done.out
    assert "--allow-host hospital.test" in done.err


def test_base_url_does_not_draw_another_providers_judge(cli, serve, monkeypatch):
    server = serve()
    monkeypatch.setenv("ANTHROPIC_BASE_URL", serve().remote_url)
    words = ["run", "mtsamples_procedures", "--data", FIXTURES, "--model", "openai/m", "--base-url", server.url]
    models = cli(*words, "--judge", "anthropic/j", "--judge", "openai/j", "--dry-run", "--json").json["models"]
    assert [model["hosts"] for model in models] == [["127.0.0.1"], ["hospital.test"], ["127.0.0.1"]]


def test_what_is_stored_is_owner_only_ignored_by_git_and_free_of_secrets(cli, serve, monkeypatch):
    server = serve(lambda seen: SECRET if SECRET in seen.prompt else "A")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    url = server.url.replace("//", "//user:hunter2@") + "?token=hunter3"
    scenarios = [f"shc_bmt:data_path={bmt_table(2, 'private.csv')}", f"shc_sequoia:data_path={FIXTURES}"]
    done = cli("run", *scenarios, "--model", "openai/m", "--base-url", url, "--out", "r", "--json")
    assert server.seen[0].headers["authorization"] == "Basic " + base64.b64encode(b"user:hunter2").decode()
    cli("report", "r")
    stored = snapshot("r") | snapshot("cache")
    for content in (*stored.values(), (done.out + done.err).encode()):
        assert b"hunter" not in content and b"sk-secret" not in content
    assert {path.name for path, content in stored.items() if SECRET.encode() in content} == {
        "instances.jsonl",
        "journal.jsonl",
    }
    assert "6 responses" in cli("cache").out
    assert {path.stat().st_mode & 0o077 for path in (*stored, Path("r"), Path("cache"))} == {0}
    git = subprocess.run("git init -q && git status --porcelain", shell=True, capture_output=True, text=True)
    assert git.stdout == "?? private.csv\n"


def test_a_public_benchmark_whose_instances_were_replaced_is_private_and_has_its_own_hash(serve):
    server, private = serve(), [minimed.Instance("1", SECRET, "A")]
    public = minimed.SHCBMT().load(FIXTURES)
    (grown,) = minimed.load("shc_bmt", data=FIXTURES).benchmarks
    grown.instances.append(minimed.Instance("new", SECRET, "A"))
    rebuilt = minimed.Benchmark(public.name, private, public.choices, public.about)
    for altered in (dataclasses.replace(public, instances=private), rebuilt, grown):
        with pytest.raises(minimed.InputError, match="private notes"):
            minimed.evaluate(altered, "openai/m", base_url=server.remote_url)
        assert minimed.load(altered).benchmarks[0].about.data_hash != public.about.data_hash
    assert not server.seen
    for intact in (public, minimed.load("shc_bmt", data=FIXTURES, limit=2, truncate=9)):
        about = minimed.evaluate(intact, "openai/m", base_url=server.remote_url).results[0].about
        assert (about.private, about.data_hash) == (False, public.about.data_hash)


def test_base_url_gets_one_providers_key_when_the_candidate_has_no_server(cli, serve, monkeypatch):
    ours, anthropic = serve(), serve(lambda seen: Raw(200, {"content": [{"type": "text", "text": VERDICT}]}))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", anthropic.root)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "theirs")
    judges = ["--judge", "anthropic/j", "--judge", "openai/j", "--base-url", ours.url, "--metrics", "jury"]
    cli("run", "mtsamples_procedures", "--data", FIXTURES, "--model", "baseline/copy", *judges, "--out", "r")
    cli("score", "r", *judges, "--no-cache")
    assert (len(ours.seen), len(anthropic.seen), "theirs" in str(ours.seen)) == (10, 10, False)
    assert "only one provider" in cli("score", "r", *judges[:2], "--judge", "azure/j", *judges[4:], code=2).err
