import json
import re
import shutil
from pathlib import Path

import pytest
from kit import FIXTURES, JUDGES, ROOT, SECRET, bmt_table, day_of, knowing, notes_folder, records, write_csv
from servers import error, weighed

import minimed


def ran(right, out, n=300, **options):
    return minimed.evaluate("shc_bmt_med", knowing(right), data=bmt_table(n), out=out, **options)


@pytest.mark.parametrize(
    ("n", "old", "new", "code", "said"),
    [
        (300, 250, 250, 0, "Passed"),
        (300, 250, 280, 0, "Passed"),
        (300, 250, 249, 0, "Passed"),
        (300, 250, 220, 1, "the new model is worse"),
        (40, 30, 29, 1, "the sample is too small"),
        (12, 10, 10, 1, "the sample is too small"),
    ],
)
def test_the_gate_passes_only_when_the_loss_is_ruled_out(cli, n, old, new, code, said):
    ran(old, "old", n), ran(new, "new", n)
    cli("export", "old", "--out", "baseline.json", "--no-text")
    gates = []
    for before in ("old", "baseline.json"):
        words = ["compare", before, "new", "--require-no-worse", 0.03]
        assert said in " ".join(cli(*words, code=code).out.split())
        gates.append(cli(*words, "--json", code=code).json["gate"])
    assert gates[0] == gates[1]
    assert minimed.compare("old", "new", require_no_worse=0.03).passed == (code == 0)


def screened(out, found, cleared, n=150, **options):
    """A run that finds the first positives and clears the first negatives of a table in which a fifth are positive."""
    rows = [["Fell?", f"<{n}>", "AB"[n % 5 > 0], f"patient {n // 2}"] for n in range(n)]
    write_csv("t.csv", [["prompt", "context", "label", "patient"], *rows])

    def model(prompt):
        number = int(re.search(r"<(\d+)>", prompt)[1])
        return "BA"[number // 5 < found] if number % 5 == 0 else "AB"[number - number // 5 - 1 < cleared]

    return minimed.evaluate("shc_bmt", model, data="t.csv", out=out, **options)


def test_the_advised_number_of_patients_is_about_what_passes():
    def check(n):
        runs = [screened(f"{name}-{n}", n, n, n, cluster="patient") for name in "ab"]
        return minimed.compare(*runs, metric="sensitivity", require_no_worse=0.1).gate[0]

    small = check(40)
    assert f"about {small.needed_instances} notes from {small.needed_clusters} patients." in small.sentence
    assert small.needed_instances == 2 * small.needed_clusters
    assert [check(round(share * small.needed_instances)).verdict for share in (0.85, 1)] == ["too_small", "pass"]


@pytest.mark.parametrize(
    ("n", "lost", "margin", "advice"),
    [(40, 2, 0.04, "Even two equal runs would need about 140 notes."), (40, 0, 0, "No practical")],
)
def test_no_sample_size_is_promised_for_a_loss_that_reaches_the_margin(n, lost, margin, advice):
    (check,) = minimed.compare(ran(n, "old", n), ran(n - lost, "new", n), require_no_worse=margin).gate
    assert check.verdict == "too_small" and advice in check.sentence


@pytest.mark.parametrize("gate", [["--require-no-worse", 0.2], ["--fail-if-worse"]])
def test_every_named_metric_must_pass_in_any_order(cli, gate):
    screened("old", found=18, cleared=100), screened("new", found=7, cleared=112)
    for names in (["sensitivity", "specificity"], ["specificity", "Sensitivity", "sensitivity"]):
        words = ["compare", "old", "new", *gate, *(word for name in names for word in ("--metric", name))]
        done = cli(*words, "--json", code=1).json
        assert {(check["metric"], check["verdict"]) for check in done["gate"]} == {
            ("sensitivity", "worse"),
            ("specificity", "pass"),
        }
        assert len(done["gate"]) == len(done["conclusions"]) == 2
        screen = " ".join(cli(*words, code=1).out.split())
        assert "by sensitivity, new is worse" in screen and "sensitivity changes by -0.367 (p < 0.001)" in screen


@pytest.mark.parametrize("gate", [{"require_no_worse": 0.4}, {"fail_if_worse": True}])
def test_a_gate_without_a_metric_fails_a_loss_of_sensitivity_that_the_main_score_hides(gate):
    runs = screened("old", found=30, cleared=60), screened("new", found=18, cleared=108)
    by_default = minimed.compare(*runs, **gate)
    assert [(check.metric, check.difference, check.verdict) for check in by_default.gate] == [
        ("balanced_accuracy", pytest.approx(0), "pass"),
        ("sensitivity", pytest.approx(-0.4), "worse"),
    ]
    assert not by_default.passed and not minimed.compare(*runs[::-1], **gate).passed
    by_name = minimed.compare(*runs, metric="specificity", **gate)
    assert by_name.passed and "clearly worse in sensitivity (-0.400)" in str(by_name.warnings)


def test_fail_if_worse_leads_with_the_cases_that_were_lost(cli):
    screened("old", found=14, cleared=56, n=70), screened("new", found=9, cleared=56, n=70)
    printed = " ".join(cli("compare", "old", "new", "--fail-if-worse").out.split())
    assert "Passed" not in printed
    assert printed.endswith(
        "On shc_bmt_med, 5 of 14 instances got worse and 0 got better, and sensitivity changes by -0.357 (p = 0.062). "
        "The new run is not shown to be worse."
    )


def test_fail_if_worse_passes_a_small_sample_unless_the_loss_is_significant(cli):
    ran(20, "old", 24), ran(18, "close", 24), ran(10, "poor", 24)
    assert "not shown to be worse" in " ".join(cli("compare", "old", "close", "--fail-if-worse").out.split())
    assert not minimed.compare("old", "poor", fail_if_worse=True).passed
    assert minimed.compare("poor", "old", fail_if_worse=True).passed
    assert "one of them" in cli("compare", "old", "poor", "--fail-if-worse", "--require-no-worse", 0.1, code=2).err


def test_a_gate_refuses_one_run_twice_and_stored_responses(cli, serve):
    words = ["run", "shc_bmt", "--data", FIXTURES, "--model", f"openai/m@{serve().url}", "--out"]
    cli(*words, "old"), cli(*words, "cached"), cli(*words, "new", "--fresh"), cli("score", "old", "--out", "rescored")
    shutil.copytree("old", "copy")
    cli("compare", "old", "new", "--fail-if-worse")
    for same in ("./old/", "copy", "rescored"):
        assert "are one run" in cli("compare", "old", same, "--fail-if-worse", code=2).err
    cli(*words, "new")
    for stored in ("cached", "new"):
        assert "were stored earlier" in cli("compare", "old", stored, "--require-no-worse", 0.9, code=2).err
    assert "are one run" in cli("compare", "old", "./old/").err


def test_a_gate_refuses_a_run_against_its_own_baseline_until_the_model_is_asked_again(cli, serve):
    words = ["run", "shc_bmt", "--data", FIXTURES, "--model", f"openai/m@{serve().url}", "--out", "r"]
    cli(*words), cli("export", "r", "--no-text", "--out", "b.json"), cli("score", "r", "--out", "rescored")
    for same in ("r", "rescored"):
        assert "are one run" in cli("compare", "b.json", same, "--fail-if-worse", code=2).err
    cli(*words, "--fresh")
    cli("compare", "b.json", "r", "--fail-if-worse")


def test_a_resumed_run_and_a_second_import_of_equal_predictions_can_be_gated(cli, serve):
    bmt_table()
    server = serve()
    words = ["run", "shc_bmt", "--data", "bmt.csv", "--model", f"openai/m@{server.url}", "--concurrency", 1, "--out"]
    cli(*words, "old")
    server.script = lambda seen: error(400, "No.") if "visit 11." in seen.prompt else "A"
    cli(*words, "new", code=3)
    server.script = lambda _: "A"
    assert cli(*words, "new", "--json").json["model"]["from_folder"] == 11
    cli("compare", "old", "new", "--fail-if-worse")
    write_csv("p.csv", [["id", "response"], *([record["id"], "A"] for record in records("old"))])
    for out in ("first", "second", "second"):
        cli("score", "shc_bmt", "--data", "bmt.csv", "--predictions", "p.csv", "--out", out)
    cli("compare", "first", "second", "--fail-if-worse")


def test_a_gate_needs_every_instance_of_the_old_run(cli):
    ran(40, "all", 40), ran(40, "few", 40, limit=5)
    assert "lacks 35 of the old run's 40 instances" in cli("compare", "all", "few", "--fail-if-worse", code=2).err
    assert minimed.compare("few", "all", fail_if_worse=True).gate[0].n == 5


def test_a_model_cannot_pass_by_responses_that_a_custom_score_skips(cli):
    def careful(_, response):
        return None if "cannot" in response else 1

    careful.declares = [minimed.Score("careful", proportion=True, higher_is_better=True)]
    options = {"data": notes_folder(30), "metrics": [careful]}
    minimed.evaluate("mtsamples_replicate", lambda _: "Rest.", out="old", **options)
    minimed.evaluate("mtsamples_replicate", lambda p: "I cannot." if day_of(p) % 5 else "Rest.", out="new", **options)
    cli("export", "old", "--no-text", "--out", "old.json")
    for old in ("old", "old.json"):
        assert "no careful on 24 of the 30" in cli("compare", old, "new", "--fail-if-worse", code=2).err
    cli("compare", "new", "old", "--fail-if-worse")


def counted(out, offset, n, declared):
    def words(instance, response):
        return len(response) % 3 + offset

    words.declares = [declared]
    return minimed.evaluate("shc_bmt", "baseline/majority", data=bmt_table(n), metrics=[words], out=out)


def test_equal_values_rule_nothing_out_without_a_scale():
    for n in (2, 300):
        runs = [counted(f"{name}{n}", 0, n, minimed.Score("words", higher_is_better=False)) for name in "ab"]
        (check,) = minimed.compare(*runs, metric="words", require_no_worse=0.001).gate
        assert (check.verdict, check.ci) == ("too_small", None) and "Declare its scale" in check.sentence
    runs = [counted(name, 0, 300, minimed.Score("words", higher_is_better=False, scale=(0, 3))) for name in "ab"]
    assert minimed.compare(*runs, metric="words", require_no_worse=0.1).passed


@pytest.mark.parametrize("has_scale", [True, False])
def test_a_content_filter_does_not_make_a_model_better(cli, serve, has_scale):
    source = (ROOT / "metrics/doses.py").read_text()
    Path("doses.py").write_text(source if has_scale else source.replace("proportion=True, ", ""))
    notes_folder(90)

    def model(seen):
        day = int(re.search(r"coughed for (\d+)", seen.prompt)[1])
        if seen.model == "filtered" and day % 3:
            return error(400, "The prompt was flagged.", code="content_filter")
        return "Give 900 mg." if day % 3 == 1 else "Rest."

    words = ["run", "mtsamples_replicate", "--data", "notes", "--metrics", "doses.py", "--base-url", serve(model).url]
    cli(*words, "--model", "openai/plain", "--out", "old")
    filtered = cli(*words, "--model", "openai/filtered", "--out", "new", "--json").result
    assert {r["scores"]["new_dose"] for r in records("new") if r["status"] == "blocked"} == {1 if has_scale else None}
    assert ("unanswered_left_out" in [notice["code"] for notice in filtered["notices"]]) == (not has_scale)
    for gate in (["--require-no-worse", 0.2], ["--fail-if-worse"]):
        assert "is better than" not in cli("compare", "old", "new", *gate, code=1).out


def test_a_loss_follows_the_metrics_direction(cli, serve):
    bmt_table(300)
    server = serve(lambda seen: weighed({"A": float(seen.model), "B": 1 - float(seen.model)}))
    for share in ("0.67", "0.1"):
        cli(
            "run",
            "shc_bmt",
            "--data",
            "bmt.csv",
            "--model",
            f"openai/{share}@{server.url}",
            "--probabilities",
            "--out",
            share,
        )
    cli("compare", "0.1", "0.67", "--metric", "brier", "--require-no-worse", 0.03)
    assert "worse" in cli("compare", "0.67", "0.1", "--metric", "brier", "--require-no-worse", 0.03, code=1).out


def test_every_headline_result_must_pass_and_none_may_be_missing(cli, standin):
    server = standin()
    run = ["--data", FIXTURES, "--base-url", server.url, "--model", "openai/candidate"]
    cli("run", "clear", "mtsamples_replicate", *run, *JUDGES, "--metrics", "jury", "--out", "both")
    cli("run", "clear", *run, "--out", "one")
    cli("export", "both", "--out", "both.json", "--no-text")
    cli("run", "clear", "mtsamples_replicate", *run, *JUDGES, "--metrics", "jury", "--out", "both", "--fresh")
    gate = cli("compare", "both.json", "both", "--require-no-worse", 0.5, "--json", code=1).json["gate"]
    assert [(check["scenario"], check["verdict"]) for check in gate] == [
        ("clear", "pass"),
        ("mtsamples_replicate", "too_small"),
    ]
    assert "one lacks mtsamples_replicate" in cli("compare", "both", "one", "--require-no-worse", 0.3, code=2).err


@pytest.mark.parametrize("words", [["3"], ["-0.1"], ["nan"], ["0.03", "a"]])
def test_a_gate_that_could_not_decide_is_refused(cli, words):
    ran(5, "a", 12)
    assert "--require-no-worse" in cli("compare", "a", "a", "--require-no-worse", *words, code=2).err


def test_a_baseline_holds_no_text_id_or_group_and_compares_like_its_run(cli, serve):
    rows = [
        [f"mrn-{n}", f"{SECRET} {n}", ("yes", "no")[n % 3 // 2], f"patient-{n // 4}", ("Oak", "Elm")[n < 30]]
        for n in range(60)
    ]
    write_csv("t.csv", [["mrn", "note", "y", "patient", "ward"], *rows])
    Path("s.yaml").write_text(
        "table: t.csv\nid: mrn\nlabel: y\nprompt: Did they fall? {note}\n"
        "choices: {A: yes, B: no}\nby: ward\ncluster: patient"
    )

    def model(seen):
        share = (int(seen.prompt.split()[-1]) * int(seen.model) % 59 + 1) / 61
        return weighed({"A": share, "B": 1 - share})

    server = serve(model)
    run = ["run", "s.yaml", "--probabilities", "--base-url", server.url, "--model"]
    cli(*run, "openai/1", "--out", "old"), cli(*run, "openai/7", "--out", "new")
    cli(*run, "openai/7", "--out", "part", "--limit", 30)
    assert not cli("export", "old", "--out", "b.json", "--no-text").err
    text = Path("b.json").read_text()
    assert not re.search(f"{SECRET}|mrn|patient-|Oak|Elm|fall|127.0.0.1|{Path.cwd()}", text)
    assert [(row["position"], row["cluster"]) for row in json.loads(text)["rows"]["s"][3:5]] == [(3, 0), (4, 1)]
    for metric in ("exact_match", "sensitivity", "ppv", "macro_f1", "auroc", "brier"):
        by_run, by_file = (cli("compare", old, "new", "--metric", metric, "--json").json for old in ("old", "b.json"))
        assert by_run["comparisons"] == by_file["comparisons"]
    assert "very same instances" in cli("compare", "b.json", "part", code=2).err
    for damage in (text[:-99], text.replace('"position": 7', '"position": 8'), "[]", Path("old/run.json").read_text()):
        Path("b.json").write_text(damage)
        assert "not a baseline" in cli("compare", "b.json", "new", code=2).err
