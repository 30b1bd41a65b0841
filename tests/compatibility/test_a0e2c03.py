"""What the release a0e2c03 stored opens, whole, in this one. record.py made the folders."""

import json
import shutil
from pathlib import Path

import pytest
from compatibility.record import URL
from compatibility.release_a0e2c03 import COMMANDS, GRADED
from compatibility.stored import TRAFFIC, as_stored, assert_holds, restore, summary, unpack
from kit import JUDGES, ROOT, records
from servers import StandIn

import minimed

FINISHED = [name for name in COMMANDS if name != "interrupted"]
# What later versions compute or word otherwise. The means and every instance's scores must stay.
CORRECTED = {"version", "signature", "ci", "kappa", "warnings"}


@pytest.fixture
def server(started, monkeypatch):
    unpack("a0e2c03")
    server = started(StandIn(ROOT / "tests/standin.py"))
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    return server


@pytest.mark.parametrize("name", FINISHED)
def test_a_stored_run_opens_whole(server, name):
    run = minimed.Run.open(f"runs/{name}")
    assert_holds(as_stored(run.summary), summary(run.folder))
    assert_holds(as_stored(run.instances), records(run.folder))


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.models] if n == "local" else []) for n in FINISHED]
)
def test_the_same_command_in_its_folder_asks_nothing_and_gives_the_same_results(cli, server, name):
    folder = restore(name)
    shutil.rmtree("cache")
    again = cli(*COMMANDS[name], "--json", "--out", folder).json
    assert {use["received"] for use in (again["model"], *again["judges"])} == {0}
    assert (server.stats["requests"], Path("asked.log").exists()) == (0, False)
    assert_holds(records(folder), records(f"runs/{name}"))
    assert_holds(again, summary(f"runs/{name}"), TRAFFIC | CORRECTED)
    for ours, theirs in zip(again["results"], summary(f"runs/{name}")["results"], strict=True):
        assert ours["signature"].rpartition("|")[0] == theirs["signature"].rpartition("|")[0]


def test_an_interrupted_run_asks_only_for_the_rest(cli, server):
    folder = restore("interrupted")
    stored = len((folder / "journal.jsonl").read_bytes().splitlines())
    assert "has not finished" in cli("report", folder, code=2).err
    resumed = cli(*COMMANDS["interrupted"], "--json", "--out", folder).json
    rest = server.stats["requests"]
    fresh = cli(*COMMANDS["interrupted"], "--json", "--out", "fresh").json
    asked_again = sum(sum(judge["invalid"].values()) for judge in fresh["results"][0]["jury"]["judges"])
    assert 0 < rest == server.stats["requests"] - rest - stored - asked_again
    assert_holds(resumed["results"], fresh["results"], {"protocol", "has_room"})
    uncounted = {"output_tokens": None}  # by the release
    assert [record | uncounted for record in records(folder)] == [record | uncounted for record in records("fresh")]
    cli("score", folder, "--metrics", "rouge", "--out", "again")
    assert cli("compare", folder, "fresh", "--json").json["comparisons"][0]["verdict"] == "no_difference"
    cli("report", folder, "again")


def test_the_cache_serves_a_new_folder(cli, server):
    again = cli(*COMMANDS["judged"], "--json", "--out", "new", "--subset", "helm").json
    assert (server.stats["requests"], again["model"]["from_cache"] > 0) == (0, True)
    stored = {(record["scenario"], record["id"]): record for record in records("runs/judged")}
    assert_holds(records("new"), [stored[record["scenario"], record["id"]] for record in records("new")])


RESCORING = {
    "judged": [*JUDGES, "--base-url", URL, *GRADED],
    "rescored": ["--judge", "openai/judge-4", "--base-url", URL, *GRADED],
    "function": ["--metrics", "own.py"],
    "baseline": [],
    "imported": COMMANDS["imported"][4:],
    "scenario_files": COMMANDS["imported"][4:],
    "local": ["--metrics", "rouge"],
}


@pytest.mark.parametrize("name", FINISHED)
def test_a_stored_run_is_rescored_compared_reported_and_exported(cli, server, name):
    shutil.rmtree("cache")
    old, metric = f"runs/{name}", ["--metric", "rouge_l"] if name == "local" else []
    cli("score", old, *RESCORING[name], "--out", "new")
    invalid = [one for record in records("new") for one in record["verdicts"].values() if one["invalid"]]
    assert server.stats["requests"] == len(invalid)  # which are asked for once more
    for ours, theirs in zip(records("new"), records(old), strict=True):
        assert ours["response"] == theirs["response"]
        assert ours["scores"].items() <= theirs["scores"].items()
    pairs = cli("compare", old, "new", *metric, "--json").json["comparisons"]
    assert [pair["verdict"] for pair in pairs] == ["no_difference"] * len(summary(old)["results"])
    cli("report", old, "new", "--out", "page.html")
    page = Path("page.html").read_text()
    assert f"{next(iter(summary(old)['results'][0]['metrics'].values()))['mean']:.3f}" in page
    cli("export", old, "--out", "table.jsonl")
    assert len(Path("table.jsonl").read_bytes().splitlines()) == len(records(old))


def test_the_report_of_a_stored_run_has_its_axes_conditions_and_credit(cli, server):
    cli("report", "runs/judged", "--out", "page.html")
    page = Path("page.html").read_text()
    for text in ("accuracy, completeness and clarity from 1 to 5", "<th>Clarity", "chronic pain", "Bedi et al."):
        assert text in page


def test_thinking_that_the_release_scored_is_corrected_with_no_request(cli, server):
    folder = restore("function")
    for name, field in (("journal.jsonl", "text"), ("instances.jsonl", "response")):
        text = (folder / name).read_text()
        (folder / name).write_text(text.replace(f'"{field}": "B"', f'"{field}": "<unused94>A?<unused95>B"'))
        assert (folder / name).read_text() != text
    cli("score", folder, "--out", "rescored")
    cli(*COMMANDS["function"], "--out", folder)
    for corrected in (folder, "rescored"):
        assert [r["response"] for r in records(corrected)] == [r["response"] for r in records("runs/function")]
    assert not Path("asked.log").exists()


@pytest.mark.models
def test_a_new_folder_takes_none_of_the_releases_hf_replies_from_the_cache(cli, server):
    first, second = (cli(*COMMANDS["local"], "--json", "--out", out).json["model"] for out in ("first", "second"))
    restore("local")
    assert "could score its thinking" in cli(*COMMANDS["local"]).err
    assert (first["received"], first["outdated"], second["from_cache"]) == (2, 0, 2)


def test_a_stored_run_is_reported_without_its_files_path_and_compared_with_its_faults_named(cli, server):
    stored = summary("runs/baseline")
    stored["results"][0]["about"]["warnings"] = ["C:/Quist/t.csv: not UTF-8, so read as Windows-1252."]
    Path("runs/baseline/summary.json").write_text(json.dumps(stored))
    cli("report", "runs/baseline", "--out", "page.html")
    page = Path("page.html").read_text()
    assert "The table: not UTF-8" in page and "Quist" not in page
    assert "Scored by minimed 0.1" in cli("compare", "runs/baseline", "runs/function").err
    assert "could score its thinking" in cli("score", "runs/local", "--metrics", "rouge").err


def test_a_stored_runs_repeated_rows_are_one_cluster(cli, server):
    done = cli("score", "runs/judged", "--metrics", "rouge", "--json")
    (result,) = (result for result in done.json["results"] if result["scenario"] == "shc_sequoia_med")
    assert result["clusters"] == result["n"] - 1


def test_a_released_run_can_be_rated_on_its_rubrics_axes(cli, server):
    cli("rate", "runs/judged", "--out", "rate.html")
    assert "a clinician could act on it without guessing" in Path("rate.html").read_text()


def test_run_open_fills_in_what_the_release_did_not_store(server):
    old = minimed.Run.open("runs/judged")
    new = minimed.score(old, judges=[], metrics="rouge")
    assert [next(iter(result.metrics)) for result in old.results[:2]] == ["jury", "exact_match"]
    assert [notice.code for notice in old.summary.notices] == ["outdated_scores"]
    for stored, rescored in zip(old.results, new.results, strict=True):
        assert_holds(as_stored(stored.declared), as_stored(rescored.declared), {"prominence"})
