import json
import re
from pathlib import Path

import pytest
from kit import FIXTURES, JUDGES, SECRET, bmt_table, knowing, write_csv
from servers import weighed
from statsmodels.stats.proportion import proportion_confint

import minimed


def ran(right, out, n=300, **options):
    return minimed.evaluate("shc_bmt_med", knowing(right), data=bmt_table(n), out=out, **options)


@pytest.mark.parametrize(
    ("n", "old", "new", "code", "said"),
    [
        (300, 250, 250, 0, "Passed"),
        (300, 250, 280, 0, "Passed"),
        (300, 250, 248, 0, "Passed"),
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


def test_runs_that_agree_leave_about_as_much_room_as_wilsons_interval():
    (check,) = minimed.compare(ran(50, "a", 100), ran(50, "b", 100), require_no_worse=0.03).gate
    assert 0.7 < -check.ci[0] / proportion_confint(0, 100, method="wilson")[1] < 1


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
    gate = cli("compare", "both.json", "both", "--require-no-worse", 0.3, "--json", code=1).json["gate"]
    assert [(check["scenario"], check["verdict"]) for check in gate] == [
        ("clear", "pass"),
        ("mtsamples_replicate", "too_small"),
    ]
    assert "Only one has mtsamples_replicate" in cli("compare", "both", "one", "--require-no-worse", 0.3, code=2).err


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
    assert ".json" in cli("export", "old", "--out", "b.csv", "--no-text", code=2).err
