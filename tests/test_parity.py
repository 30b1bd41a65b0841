"""Instance by instance against what HELM produced."""

import hashlib
import io
import json
import shutil
import tarfile
from pathlib import Path

import pytest
from kit import JUDGES, REFERENCE, records, write_jsonl
from servers import Raw, StandIn


def list_expected(folder):
    return sorted(path.name for path in (REFERENCE / folder).glob("*.jsonl")) if REFERENCE else ["none"]


EXPECTED, FURTHER, REMAINING = map(list_expected, ["expected", "expected/medhelm", "expected/medhelm-more"])


def sha(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def assert_matches(ours, position, helm):
    found = ours | {
        "position": position,
        "prompt_sha": sha(ours["prompt"]),
        "reference_sha": sha(ours["reference"]),
        "judges_valid": sum(bool(verdict["scores"]) for verdict in ours["verdicts"].values()),
        "empty_response": ours["status"] == "empty",
        "scores": {metric: pytest.approx(ours["scores"][metric], abs=1e-6) for metric in helm["scores"]},
    }
    assert {key: found[key] for key in helm} == helm


@pytest.fixture
def reference_server(reference, started):
    """The server whose responses HELM scored."""
    return lambda *flags: started(StandIn(reference / "tools/standin.py", *flags))


@pytest.mark.models
@pytest.mark.parametrize("file", EXPECTED)
def test_every_instance_matches_helm(reference, reference_server, cli, file):
    expected = [json.loads(line) for line in (reference / "expected" / file).read_text().splitlines()]
    name, *parts = file.removesuffix(".jsonl").split(".")
    scenario = f"clear:condition={parts.pop(0)}" if name == "clear" else name
    notes = name.startswith("mtsamples")
    data = ["--data", reference / ("data" if notes else "data/tables")]
    flags = {"": [], "helm-subset": ["--subset", "helm"], "limit-100": ["--limit", 100]}["".join(parts)]
    metrics = "jury,rouge,bertscore" if "bertscore_f" in expected[0]["scores"] else "jury,rouge"
    grading = [*JUDGES, "--metrics", metrics] if notes else []
    cli(
        "run",
        scenario,
        *data,
        *flags,
        "--model",
        "openai/candidate",
        "--base-url",
        reference_server().url,
        *grading,
        "--out",
        "r",
    )
    uncapped = [row["id"] for row in cli("prompts", scenario, *data, *([] if "--limit" in flags else flags)).lines]
    for ours, helm in zip(records("r"), expected, strict=True):
        assert (uncapped.index(ours["id"]), sha(ours["prompt"])) == (helm["position"], helm["prompt_sha"])
        if notes:
            assert (ours["id"], sha(ours["reference"])) == (helm["file"], helm["reference_sha"])
            assert sum(bool(verdict["scores"]) for verdict in ours["verdicts"].values()) == helm["judges_valid"]
            assert (ours["status"] == "empty") == helm["empty_response"]
        else:
            assert (ours["reference"], ours["response"]) == (helm["reference"], helm["response"])
        for metric, value in helm["scores"].items():
            assert ours["scores"][metric] == pytest.approx(value, abs=1e-4 if "bert" in metric else 1e-6), metric


@pytest.mark.parametrize(
    ("scenario", "funnel", "in_helm"),
    [
        (
            "mtsamples_procedures",
            {"files": 429, "instances": 131, "dropped": {"no_header": 298}, "leaked": 0}
            | {"reference_from": {"PLAN": 27, "SUMMARY": 6, "FINDINGS": 98}},
            (128, 0),
        ),
        (
            "mtsamples_replicate",
            {"files": 1269, "instances": 539, "dropped": {"no_header": 723, "empty_sections": 6, "header_case": 1}}
            | {"reference_from": {"PLAN": 338, "SUMMARY": 16, "FINDINGS": 185}, "leaked": 202},
            (427, 170),
        ),
    ],
)
def test_the_funnels_of_the_real_notes(reference, cli, scenario, funnel, in_helm):
    counts = cli("count", scenario, "--data", reference / "data", "--json").json
    assert {key: counts[key] for key in funnel} == funnel
    assert (counts["helm_instances"], counts["private"]) == (in_helm[0], False)
    subset = cli("count", scenario, "--data", reference / "data", "--subset", "helm", "--json").json
    assert (subset["instances"], subset["leaked"]) == in_helm


def test_one_changed_note_makes_the_folder_private_and_unpinned(reference, cli):
    folder = shutil.copytree(reference / "data/mtsample_procedure", "copy", copy_function=shutil.copyfile)
    assert cli("count", "mtsamples_procedures", "--data", folder, "--json").json["commit"].startswith("c4c2524")
    note = min(Path(folder).iterdir())
    note.write_text(note.read_text() + " ")
    done = cli("count", "mtsamples_procedures", "--data", folder, "--json")
    assert (done.json["commit"], done.json["private"]) == (None, True)
    assert "not the published benchmark" in done.err


def test_the_real_notes_are_fetched_once_on_first_use(reference, serve, cli, monkeypatch):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for folder in ("mtsample_procedure", "mtsamples_processed"):
            tar.add(reference / "data" / folder, f"benchmarkdata-commit/{folder}")
    github = serve(lambda seen: Raw(200, archive.getvalue()))
    monkeypatch.setenv("MINIMED_GITHUB", github.root)
    first = cli("count", "mtsamples_procedures", "--json")
    assert (first.json["instances"], "mtsamples.com" in first.err) == (131, True)
    assert "MTSamples" in cli("fetch").err
    assert cli("count", "mtsamples_replicate", "--offline", "--json").json["instances"] == 539
    assert [seen.path.rpartition("/")[2][:7] for seen in github.seen] == ["c4c2524", "ebc104a"]


def test_a_real_helm_run_scores_as_helm_scored_it(reference, cli):
    folder = reference / "inputs/helm-run"
    done = cli("score", "shc_bmt", "--data", reference / "data/tables", "--predictions", folder, "--out", "r", "--json")
    theirs = {
        f"{entry['instance_id']}": stat["mean"]
        for entry in json.loads((folder / "per_instance_stats.json").read_text())
        for stat in entry["stats"]
        if stat["name"]["name"] == "exact_match" and "perturbation" not in stat["name"]
    }
    assert done.result["n"] == len(theirs) == 8
    assert {f"id{r['helm_position']}": r["scores"]["exact_match"] for r in records("r")} == theirs


@pytest.mark.parametrize("file", FURTHER)
@pytest.mark.slow
def test_every_instance_of_the_further_benchmarks_matches_helm(reference, reference_server, cli, file):
    expected = [json.loads(line) for line in (reference / "expected/medhelm" / file).read_text().splitlines()]
    name = file.removesuffix(".jsonl")
    data = reference / "data/medhelm" / name
    if name.startswith("shc"):
        data = reference / "data/tables" / ("three-way.csv" if name in ("shc_ent_med", "shc_proxy_med") else "bmt.csv")
    grading = [*JUDGES, "--metrics", "jury,rouge"] if "jury" in expected[0]["scores"] else []
    server = ["--model", "openai/candidate", "--base-url", reference_server().url]
    about = cli("run", name, "--data", data, *server, *grading, "--out", "r", "--json").result["about"]
    assert about["private"] == (not about["commit"]) == name.startswith("shc")
    for position, (ours, helm) in enumerate(zip(records("r"), expected, strict=True)):
        assert_matches(ours, position, helm)


@pytest.mark.parametrize("file", REMAINING)
@pytest.mark.slow
def test_every_instance_of_the_remaining_benchmarks_matches_helm(reference, reference_server, cli, monkeypatch, file):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(reference / "data/tiktoken"))
    expected = [json.loads(line) for line in (reference / "expected/medhelm-more" / file).read_text().splitlines()]
    name, *parts = file.removesuffix(".jsonl").split(".")
    arguments, flags = [], []
    for part in parts:
        if part.startswith("limit-"):
            flags = ["--subset", "helm", "--limit", part.removeprefix("limit-")]
        elif part.startswith("max-length-"):
            arguments.append(f"max_length={part.removeprefix('max-length-')}")
        else:
            arguments.append(f"{'subset' if name == 'med_dialog' else 'subject'}={part}")
    source = [":".join(filter(None, [name, ",".join(arguments)])), "--data", reference / "data/medhelm" / name]
    whole = cli("prompts", *source).lines
    positions = {row["id"]: position for position, row in enumerate(whole)}
    if "scores" not in expected[0]:
        sample = cli("prompts", *source, "--subset", "helm").lines
        assert [{"position": positions[row["id"]], "prompt_sha": sha(row["prompt"])} for row in sample] == expected
        return
    if name == "ehrshot":  # only HELM's subset has HELM's labels
        own_labels = [helm.get("derived", {}).get("own_reference", helm["reference"]) for helm in expected]
        assert [whole[helm["position"]]["reference"] for helm in expected] == own_labels
        flags = flags or ["--subset", "helm"]
    if name in ("medcalc_bench", "medhallu", "ehr_sql", "mimiciv_billing_code"):
        responses = [{"id": whole[helm["position"]]["id"], "response": helm["response"]} for helm in expected]
        cli("score", *source, "--predictions", write_jsonl("p.jsonl", responses), "--out", "r")
    else:
        server = reference_server(*(["--axes", "accuracy", "structure", "clarity"] if name == "chw_care_plan" else []))
        grading = [*JUDGES, "--metrics", "jury,rouge"] if "jury" in expected[0]["scores"] else []
        cli("run", *source, *flags, "--model", "openai/candidate", "--base-url", server.url, *grading, "--out", "r")
    for ours, helm in zip(records("r"), expected, strict=True):
        assert_matches(ours, positions[ours["id"]], {key: value for key, value in helm.items() if key != "derived"})
        if "with_pull_4352" in helm.get("derived", {}):  # whatever HELM's proposed fix accepts, so do we
            assert ours["scores"]["answer_match"] >= helm["derived"]["with_pull_4352"], ours["id"]
