"""What the release 3a781e3 stored opens, whole, in this one, and gives the same results. record.py made the folders."""

import json
import shutil
from pathlib import Path

import pytest
from compatibility.release_3a781e3 import COMMANDS, GROUPS, OUTPUTS, RUBRIC, SEVERAL, start_server
from compatibility.stored import TRAFFIC, as_stored, assert_holds, restore, summary, unpack
from kit import records

import minimed

FOLDERS = [*(f"runs/{name}" for name in COMMANDS), *GROUPS, *RUBRIC]
# That release's intervals for a rare label and for few ratings were too narrow, and it did not mention fallbacks.
CORRECTED = {
    "compare_auroc": {"ci", "p", "p_holm", "detectable"},
    # It decided by exact_match, and its Monte Carlo draws followed the order of the rows.
    "compare_groups": {"metric", "p", "p_holm"},
    "compare_rubric": {"conclusions", "p", "p_holm"},
    "calibrate": {"ci", "conclusions"},
}
# Later releases measure these too. A stored run gets them when it is scored again, and not when it is opened.
LATER_MEASUREMENTS = {"baseline_score", "baseline_scores", "overview", "thresholds"}


@pytest.fixture(autouse=True)
def server(isolated, started, monkeypatch):
    unpack("3a781e3")
    server = started(start_server())
    monkeypatch.setenv("http_proxy", server.root)
    return server


def without_later_warnings(stored):
    for result in stored["results"]:
        result["notices"] = [one for one in result["notices"] if one["code"] != "not_above_copying"]
        result["warnings"] = [text for text in result["warnings"] if "above copying" not in text]
    stored["warnings"] = [text for text in stored["warnings"] if "above copying" not in text]
    return stored


def assert_same_results(new, old):
    assert_holds(records(new), records(old))
    assert_holds(without_later_warnings(summary(new)), summary(old), TRAFFIC | {"version", "signature"})
    for ours, theirs in zip(summary(new)["results"], summary(old)["results"], strict=True):
        assert ours["signature"].rpartition("|")[0] == theirs["signature"].rpartition("|")[0]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_stored_run_opens_whole(folder):
    run = minimed.Run.open(folder)
    assert_holds(as_stored(run.summary), summary(folder))
    assert_holds(as_stored(run.instances), records(folder))


@pytest.mark.parametrize("name", COMMANDS)
def test_the_same_command_in_its_folder_asks_nothing_and_gives_the_same_results(cli, server, name):
    folder = restore(name)
    shutil.rmtree("cache")
    cli(*COMMANDS[name], "--out", folder)
    assert server.seen == []
    assert_same_results(folder, f"runs/{name}")


@pytest.mark.parametrize("name", SEVERAL)
def test_a_run_of_several_models_resumes_in_its_folders(cli, server, name):
    stored = shutil.copytree(Path("runs", name), Path("stored"))
    cli(*SEVERAL[name])
    assert server.seen == []
    assert len(list(stored.iterdir())) == 2
    for folder in stored.iterdir():
        resumed = Path("runs", name, folder.name)
        if resumed != Path(GROUPS[0]):
            assert_same_results(resumed, folder)
            continue
        # 13 of its 40 responses start with "The", so the scores of its probabilities could not be right.
        assert_holds(records(resumed), records(folder), {"likeliest_match", "brier", "probabilities", "off_options"})
        (result,), (before,) = summary(resumed)["results"], summary(folder)["results"]
        assert_holds(result["metrics"], before["metrics"], {"likeliest_match", "brier"})
        assert result["choice"]["auroc"] is None
        assert "probabilities_withheld" in [notice["code"] for notice in result["notices"]]


@pytest.mark.parametrize("name", ["probabilities", "medhelm"])
def test_the_cache_serves_a_folder_that_lost_its_journal(cli, server, name):
    Path("new").mkdir()
    shutil.copy(Path("runs", name, "run.json"), "new")  # with the summary, so that the run keeps its protocol
    shutil.copy(Path("runs", name, "summary.json"), "new")
    assert cli(*COMMANDS[name], "--json", "--out", "new").json["model"]["from_cache"] > 0
    assert server.seen == []
    assert_same_results("new", f"runs/{name}")


@pytest.mark.parametrize("name", OUTPUTS)
def test_comparisons_calibrations_and_audits_are_as_they_were(cli, name):
    stored = json.loads(Path("outputs", f"{name}.json").read_text())
    today = cli(*OUTPUTS[name]).json
    assert_holds(today, stored, TRAFFIC | CORRECTED.get(name, set()))
    if name in CORRECTED:
        (low, high), (stored_low, stored_high) = (output["comparisons"][0]["ci"] for output in (today, stored))
        assert low <= stored_low + 1e-9 and stored_high - 1e-9 <= high < stored_high + 0.1


def test_a_gate_tells_two_stored_runs_apart_and_knows_a_copy(cli):
    assert cli("compare", *GROUPS, "--require-no-worse", "0.9", "--json").json["gate"][0]["verdict"] == "pass"
    shutil.copytree(GROUPS[0], "copy")
    assert "are one run" in cli("compare", GROUPS[0], "copy", "--fail-if-worse", code=2).err


def test_a_new_baseline_holds_what_the_stored_one_does(cli):
    cli("export", GROUPS[0], "--no-text", "--out", "new.json")
    assert_holds(*(json.loads(Path(name).read_text()) for name in ("new.json", "baseline.json")))


def test_a_stored_run_is_rescored_and_sliced_by_another_column_of_its_table(cli, server):
    done = cli("score", "runs/medhelm", "--metrics", "rouge", "--out", "new", "--json")
    assert [r["answer"] for r in records("new")] == [r["answer"] for r in records("runs/medhelm")]
    assert done.result["metrics"] == summary("runs/medhelm")["results"][0]["metrics"]
    done = cli("score", GROUPS[0], "--by", "smoker", "--out", "sliced", "--json")
    assert (done.result["slices"]["smoker=yes"]["n"], server.seen) == (18, [])


def test_the_report_has_the_stored_audit_and_calibration(cli):
    cli("report", *RUBRIC, "runs/audit", "--out", "page.html")
    page = Path("page.html").read_text()
    calibrated = json.loads(Path("outputs/calibrate.json").read_text())
    audited = json.loads(Path("outputs/audit.json").read_text())
    for sentence in (calibrated["conclusions"][0], audited["conclusions"][0], "safety and plainness from 0 to 2"):
        assert sentence in page.replace("&#39;", "'")


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_stored_run_is_reported_and_exported(cli, folder):
    cli("report", folder, "--out", "page.html")
    assert summary(folder)["model"]["name"] in Path("page.html").read_text()
    cli("export", folder, "--out", "table.jsonl")
    assert len(Path("table.jsonl").read_bytes().splitlines()) == len(records(folder))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_stored_run_gets_the_newer_fields_that_the_same_run_has_today(cli, name):
    folder = restore(name)
    cli(*COMMANDS[name], "--out", folder)
    today, stored = minimed.Run.open(folder), minimed.Run.open(f"runs/{name}")
    assert_holds(
        as_stored(stored.summary),
        without_later_warnings(as_stored(today.summary)),
        TRAFFIC | LATER_MEASUREMENTS | {"version", "signature", "values"},
    )
    assert_holds(as_stored(stored.instances), as_stored(today.instances))
