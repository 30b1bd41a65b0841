"""What the release 7dce956 stored opens, whole, in this one, and keeps its protocol. record.py made the folders."""

import json
import shutil
from pathlib import Path

import pytest
from compatibility.release_7dce956 import COMMANDS, SCORED, copy_suite, respond
from compatibility.stored import as_stored, assert_holds, summary, unpack
from kit import records, write_jsonl
from servers import Raw

import minimed

# A record's other fields describe the instance, and a result's are worked out from these.
ANSWERS = ("scenario", "id", "trial", "prompt", "reference", "response", "status", "scores", "probabilities", "flagged")
NUMBERS = ("scenario", "n", "clusters", "metrics", "statuses", "choice", "stability", "fields")
# The release counted every trial of an instance in these.
COUNTS = {"statuses", "confusion", "unparsed"}


@pytest.fixture(autouse=True)
def server(isolated, serve, monkeypatch):
    unpack("7dce956")
    copy_suite()
    server = serve(respond)
    monkeypatch.setenv("MINIMED_GITHUB", serve(lambda seen: Raw(404)).root)
    monkeypatch.setenv("http_proxy", server.root)
    return server


def pick(documents, names):
    return [{name: document[name] for name in names} for document in documents]


def main_scores(results):
    return [next(iter(result["metrics"])) for result in results]


@pytest.mark.parametrize("name", [*SCORED, "tests"])
def test_a_stored_run_opens_whole(name):
    run = minimed.Run.open(f"runs/{name}")
    assert_holds(as_stored(run.summary), summary(run.folder))
    assert_holds(as_stored(run.instances), records(run.folder))
    assert [list(result.metrics)[:1] for result in run.results] == [
        list(result["metrics"])[:1] for result in summary(run.folder)["results"]
    ]


@pytest.mark.parametrize("name", [*SCORED, "tests"])
def test_a_stored_run_is_reported_and_exported(cli, name):
    folder = f"runs/{name}"
    cli("report", folder, "--out", "page.html")
    page = Path("page.html").read_text()
    if name == "tests":
        assert "plain mention" in page
    else:
        assert f"{next(iter(summary(folder)['results'][0]['metrics'].values()))['mean']:.3f}" in page
    cli("export", folder, "--out", "table.jsonl")
    assert len(Path("table.jsonl").read_bytes().splitlines()) == len(records(folder))


def test_the_figures_of_a_stored_run_are_estimates_by_name():
    (result,), (stored,) = minimed.Run.open("runs/threshold").results, summary("runs/threshold")["results"]
    expected = {name: stored["choice"]["screening"][name]["mean"] for name in ("sensitivity", "specificity", "ppv")}
    expected["auroc"] = stored["choice"]["auroc"]["mean"]
    assert {name: estimate.mean for name, estimate in result.choice.figures.items()} == expected
    assert result.figures.items() > result.choice.figures.items()


@pytest.mark.parametrize("name", SCORED)
def test_a_stored_run_ties_with_its_baseline(cli, name):
    compared = cli("compare", f"baselines/{name}.json", f"runs/{name}", "--json").json
    assert {pair["difference"] for pair in compared["comparisons"]} == {0}


@pytest.mark.parametrize("name", SCORED)
def test_the_same_command_in_its_folder_asks_nothing_and_keeps_its_main_score_and_numbers(cli, server, name):
    folder = f"runs/{name}"
    results, answers = summary(folder)["results"], records(folder)
    shutil.rmtree("cache")
    again = cli(*COMMANDS[name], "--out", folder, "--json").json["results"]
    assert server.seen == []
    assert main_scores(again) == main_scores(results)
    assert_holds(again, pick(results, NUMBERS), COUNTS if name == "trials" else set())
    assert_holds(records(folder), pick(answers, ANSWERS))


def test_the_test_file_gives_the_same_outcomes_in_its_folder(cli):
    (model,) = cli(*COMMANDS["tests"], "--out", "runs/tests", "--json").json["models"]
    outcomes = [(test["name"], test["n"], test["failed"], test["passed"]) for test in model["tests"]]
    assert outcomes == [("plain mention", 2, 0, True), ("negation", 2, 1, True), ("a visitor", 2, 0, True)]


def test_an_interrupted_run_asks_only_for_the_rest_and_with_the_same_limit(cli, server):
    folder = Path("runs/interrupted")
    stored = [json.loads(line) for line in (folder / "journal.jsonl").read_bytes().splitlines()]
    assert "has not finished" in cli("report", folder, code=2).err
    resumed = cli(*COMMANDS["interrupted"], "--out", folder, "--json").result
    assert [seen.body["max_tokens"] for seen in server.seen] == [1] * (16 - len(stored))
    assert (resumed["n"], main_scores([resumed])) == (16, ["exact_match"])


def test_the_cache_serves_a_new_folder_that_has_the_same_limit(cli, server):
    cli(*COMMANDS["choice"], "--max-tokens", 1, "--out", "new")
    assert server.seen == []
    assert_holds(records("new"), pick(records("runs/choice"), ANSWERS))


@pytest.mark.parametrize(
    ("folder", "scenario", "response"),
    [
        ("choice", "shc_bmt_med", "A careful review says no."),
        ("suite", "medec", "0 Start aspirin.\nWhy:\n1. It is safe.\n2. It is cheap."),
        ("suite", "mimiciv_billing_code", "{reference}"),
        ("suite", "ehr_sql", "Here is the query:\nSELECT 1;"),
        ("extraction", "wounds", "{{}}"),
    ],
)
def test_a_run_whose_responses_are_read_otherwise_today_is_not_ranked(cli, folder, scenario, response):
    stored, run = records(f"runs/{folder}"), shutil.copytree(f"runs/{folder}", "misread")
    record = next(one for one in stored if one["scenario"] == scenario)
    record |= {"response": response.format(**record), "answer": None, "cut": False}
    record["scores"] = {name: score and 0 for name, score in record["scores"].items()}
    write_jsonl(f"{run}/instances.jsonl", stored)
    for gate in ([], ["--fail-if-worse"]):
        assert "minimed score" in cli("compare", run, f"runs/{folder}", *gate, code=2).err
    cli("report", run, "--out", "page.html")


def test_an_old_and_a_new_run_of_ehr_sql_compare_by_informative_accuracy(cli):
    cli("run", "ehr_sql", "--data", "data/ehr_sql", "--model", "baseline/empty", "--limit", 2, "--out", "new")
    (pair,) = cli("compare", "runs/suite", "new", "--json").json["comparisons"]
    assert pair["metric"] == "informative_accuracy"
