import shutil
from pathlib import Path

from kit import FIXTURES, JUDGES, public, snapshot


def test_a_second_run_sends_nothing_even_with_the_server_gone(cli, standin):
    server = standin()
    first = cli(*public(server, *JUDGES))
    server.stop()
    again, elsewhere = cli(*public(server, *JUDGES)), cli(*public(server, *JUDGES, "--out", "r"))
    assert first.json["results"] == again.json["results"] == elsewhere.json["results"]
    assert (again.json["model"]["from_folder"], elsewhere.json["model"]["from_cache"]) == (5, 5)
    assert "0 new, 21 reused" in elsewhere.err
    assert elsewhere.out == Path("r/summary.json").read_text()


def test_another_judge_or_a_larger_limit_asks_only_for_what_is_new(cli, serve):
    server = serve()
    for flags in (["--limit", 2], [], ["--judge", "openai/b"]):
        cli(*public(server, "--no-cache", "--judge", "openai/a", *flags))
    assert sorted(seen.model for seen in server.seen) == ["a"] * 5 + ["b"] * 5 + ["candidate"] * 5
    assert len(list(Path("runs").iterdir())) == 2  # each jury keeps its result


def test_dry_run_counts_what_a_run_then_sends_and_sends_nothing(cli, serve):
    server = serve()
    cli(*public(server, "--judge", "openai/j", "--limit", 2, "--out", "small"))
    words, sent = public(server, "--judge", "openai/j", "--out", "r"), len(server.seen)
    candidate, judge = cli(*words, "--dry-run").json["models"]
    assert (len(server.seen), Path("r").exists()) == (sent, False)
    assert [(m["instances"], m["cached"], m["requests"]) for m in (candidate, judge)] == [(5, 2, 3)] * 2
    assert (candidate["hosts"], candidate["data"]) == (["127.0.0.1"], {"mtsamples_procedures": "public"})
    cli(*words)
    assert len(server.seen) == sent + 6
    assert candidate["input_tokens"] == sum(len(s.prompt) // 4 for s in server.seen[sent:] if s.model == "candidate")


def test_rescoring_keeps_the_original_needs_no_data_and_reuses_its_verdicts(cli, standin):
    server = standin()
    shutil.copytree(FIXTURES / "mtsample_procedure", "notes")
    Path("notes/own.txt").write_text("A private cough. PLAN: Rest.")
    direct = cli(*public(server, *JUDGES, "--data", "notes", "--out", "direct"))
    cli(*public(server, *JUDGES[:4], "--data", "notes", "--out", "two"))
    shutil.rmtree("notes")
    before, answered = snapshot("two"), server.stats["answered"]
    again = cli("score", "two", *JUDGES, "--base-url", server.url, "--metrics", "jury,rouge", "--json")
    assert again.json["results"] == direct.json["results"]
    assert server.stats["answered"] - answered == again.json["judges"][2]["received"] > 0
    assert "keeps the original" in cli("score", "two", "--metrics", "rouge", "--out", "two", code=2).err
    assert snapshot("two") == before
