import sqlite3
from contextlib import closing
from pathlib import Path

from kit import FIXTURES, public
from servers import agreeable, error


def test_the_cache_is_keyed_by_endpoint_and_request_and_can_be_bypassed_and_cleared(cli, serve):
    server, other = serve(), serve()
    for words in (public(server), public(other), public(server, "--max-tokens", 9), public(server, "--no-cache")):
        assert cli(*words, "--judge", "openai/j").json["model"]["received"] == 5
    assert "25 responses" in cli("cache").out
    assert "0 responses" in cli("cache", "--clear").out
    assert cli(*public(server, "--judge", "openai/j", "--out", "r")).json["model"]["received"] == 5


def test_a_failure_is_never_cached_and_an_invalid_verdict_is(cli, serve):
    broken = True

    def script(seen):
        if seen.model == "j" and "molar" in seen.prompt:
            return "No verdict."
        return error(400, "No.") if broken and "polypectomy" in seen.prompt else agreeable(seen)

    server = serve(script)
    cli(*public(server, "--judge", "openai/j", "--out", "a"), code=3)
    broken = False
    summary = cli(*public(server, "--judge", "openai/j", "--out", "b")).json
    assert (summary["model"]["received"], summary["judges"][0]["received"]) == (1, 1)


def test_a_damaged_cache_does_not_stop_a_run(cli, serve):
    Path("cache/replies").mkdir(parents=True)
    Path("cache/replies/replies.sqlite").write_text("not a database" * 100)
    assert "without the response cache" in cli(*public(serve(), "--judge", "openai/j")).err


def test_models_that_start_together_on_a_new_cache_all_use_it(cli, serve, monkeypatch):
    models = [word for number in range(5) for word in ("--model", f"openai/m{number}")]
    words = ["run", "mtsamples_procedures", "--data", FIXTURES, "--metrics", "rouge", "--base-url", serve().url]
    for attempt in range(3):
        monkeypatch.setenv("MINIMED_CACHE", f"cache-{attempt}")
        assert "without the response cache" not in cli(*words, *models, "--out", f"runs-{attempt}").err
        assert "25 responses" in cli("cache").out


def test_a_cache_with_a_write_ahead_log_keeps_its_replies_and_loses_the_log(cli, serve):
    words = public(serve(), "--judge", "openai/j")
    cli(*words, "--out", "a")
    with closing(sqlite3.connect("cache/replies/replies.sqlite")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() != ("wal",)
        database.execute("PRAGMA journal_mode = WAL")
    assert cli(*words, "--out", "b").json["model"]["from_cache"] == 5
    with closing(sqlite3.connect("cache/replies/replies.sqlite")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() != ("wal",)
