"""The benchmarks beyond the five main ones, each by itself."""

import json
from pathlib import Path

import pytest
from kit import FIXTURES, records, write_csv
from kit import grading as grading_of
from servers import Raw, agreeable, error

from minimed import registry
from minimed.scenarios.medhelm import BENCHMARKS, needs_jury

NAMES = BENCHMARKS
FURTHER = [name for name in NAMES if name not in registry.list_featured_names()]
GROUPS = {
    "med_dialog": ":subset=icliniq",
    "n2c2_ct_matching": ":subject=ABDOMINAL",
    "ehrshot": ":subject=guo_readmission",
}
# HELM's own score falls short of 1 even for the references.
CEILINGS = {
    "medcalc_bench": {"accuracy": 0.8},
    "ehr_sql": dict.fromkeys(["execution_accuracy", "query_validity"], 0.75),
}
PUBLISHED = {name: pin for name, pin in registry.list_pins().items() if pin.files}


@pytest.mark.parametrize("name", FURTHER)
def test_each_works_with_every_command_on_its_fixture(cli, serve, name):
    data, ceilings, name = ["--data", FIXTURES], CEILINGS.get(name), name + GROUPS.get(name, "")
    counts, lines = cli("count", name, *data, "--json").json, cli("prompts", name, *data).lines
    assert (counts["instances"], counts["private"]) == (len(lines), False)
    assert counts["helm_instances"] == len(lines) or name == "med_qa"
    verdict = grading_of(4, ["accuracy", "completeness", "structure", "clarity"])
    grading = ["--base-url", serve(lambda seen: verdict if seen.model == "j" else agreeable(seen)).url]
    if "leaked" in counts:
        grading += ["--judge", "openai/j", "--metrics", "jury"]
    assert (
        cli("run", name, *data, "--model", "openai/m", *grading, "--limit", 2, "--out", "a", "--json").result["n"] == 2
    )
    write_csv("right.csv", [["id", "response"], *([line["id"], line["reference"]] for line in lines)])
    right = cli("score", name, *data, "--predictions", "right.csv", *grading, "--out", "b", "--json").result
    means = {metric: estimate["mean"] for metric, estimate in right["metrics"].items()}
    assert means.items() >= (ceilings or dict.fromkeys(means, 4 if right["jury"] else 1)).items()
    assert cli("score", "b", *grading, "--json").result["metrics"] == right["metrics"]
    assert cli("compare", "a", "b", "--json").json["comparisons"][0]["n"] == (1 if name == "ehr_sql" else 2)
    cli("report", "a", "b")
    assert "Bedi et al." in Path("a/report.html").read_text()


def test_ents_counter_skips_a_row_with_no_label_which_is_counted(cli):
    assert cli("count", "shc_ent", "--data", FIXTURES, "--json").json["dropped"] == {"no_answer": 1}
    last = cli("prompts", "shc_ent", "--data", FIXTURES).lines[-1]
    assert (last["id"], ": 4 Provide" in last["prompt"]) == ("5", True)


def test_medec_gives_an_empty_reply_helms_credit_and_a_blocked_one_none(cli, serve):
    def script(seen):
        if "urine" in seen.prompt:
            return error(400, "No.", code="content_filter")
        replies = {"wheezes": "CORRECT.", "crushing": "", "tired": "CORRECT", "barking": "1 It is epiglottitis."}
        return next(reply for word, reply in replies.items() if word in seen.prompt)

    done = cli("run", "medec", "--data", FIXTURES, "--model", "openai/m", "--base-url", serve(script).url, "--out", "r")
    found = [[r["scores"][name] for name in ("error_flag", "answer_match", "error_sentence")] for r in records("r")]
    assert found == [[0, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1], [1, 1, 0]]
    assert "stands in the prompt" not in done.err
    assert json.loads(Path("r/summary.json").read_text())["results"][0]["slices"]["Error Type=NA"]["n"] == 2


def test_a_copy_of_a_published_table_that_differs_is_private(cli):
    Path("medbullets_op5.csv").write_text((FIXTURES / "medhelm/medbullets.csv").read_text().replace("bee", "wasp"))
    done = cli("count", "medbullets", "--data", ".", "--json")
    assert (done.json["private"], done.json["commit"], "not the published benchmark" in done.err) == (True, None, True)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_download_that_is_not_the_pinned_file_is_not_kept(cli, serve, monkeypatch, name):
    monkeypatch.setenv("MINIMED_GITHUB", serve(lambda seen: Raw(200, b"another file")).root)
    assert "pinned hash" in cli("fetch", name, code=2).err
    assert "--data" in cli("count", name, "--offline", code=2).err
    assert not [path for path in Path("cache").rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_real_files_are_fetched_once_credited_and_public(reference, cli, serve, monkeypatch, name):
    corrected = registry.list_classes()[name].corrected_pin
    folder = reference / "data" / ("medcalc-corrected" if corrected else f"medhelm/{name}")
    github = serve(lambda seen: Raw(200, (folder / Path(seen.path).name).read_bytes()))
    monkeypatch.setenv("MINIMED_GITHUB", github.root)
    pin = corrected or PUBLISHED[name]
    assert f" (github.com/{pin.repository};" in cli("count", name).err
    places = (f"/{pin.repository}/raw/{pin.commit}/", *(f"/{place}" for place in pin.elsewhere.values()))
    assert all(seen.path.startswith(places) for seen in github.seen)
    model = ["--model", "openai/m", "--base-url", serve(agreeable).remote_url]
    metrics = ["--metrics", "rouge"] if needs_jury(name) else []
    assert f"@{pin.commit[:7]}" in cli("run", name, *model, *metrics, "--limit", 2, "--json").result["signature"]
    assert len(github.seen) == len(pin.files)


def test_a_users_own_file_may_keep_a_name_that_has_since_become_built_in(cli):
    write_csv("t.csv", [["note", "plan"], ["Slipped", "Review."]])
    Path("medec.yaml").write_text("table: t.csv\nreference: plan\nprompt: '{note}'")
    assert cli("prompts", "medec.yaml").lines[0]["prompt"] == "Slipped"


def test_the_majority_baseline_claims_an_error_in_every_medec_note_however_short(cli, reference):
    done = cli("run", "medec", "--data", reference / "data/medhelm", "--model", "baseline/majority", "--json")
    assert done.result["choice"]["screening"]["sensitivity"]["mean"] == 1
    assert done.mean("answer_match") == done.mean("error_flag") == done.result["choice"]["majority"]
