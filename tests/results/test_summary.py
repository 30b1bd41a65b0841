import json
from pathlib import Path

import numpy as np
import pytest
from kit import FIXTURES, JUDGES, Named, bmt_table, day_of, grading, knowing, notes_folder, records, tagged, write_csv
from scipy.stats import spearmanr
from statsmodels.stats.inter_rater import cohens_kappa, to_table

import minimed


def test_classes_confusion_and_the_majority_warning():
    replies = iter(["A", "B", "B", "a", "Hmm", "A"])
    (result,) = minimed.evaluate("shc_bmt", lambda prompt: next(replies), data=bmt_table(6)).results
    assert result.choice.confusion == {"A": {"A": 2, "B": 1, "none": 1}, "B": {"A": 1, "B": 1, "none": 0}}
    assert (result.choice.accuracy_by_class, result.choice.unparsed) == ({"A": 0.5, "B": 0.5}, 1)
    assert (result.choice.macro_f1, result.choice.majority) == pytest.approx(((4 / 7 + 1 / 2) / 2, 2 / 3))
    assert result.slices["class:A"].metrics["exact_match"].mean == 1 / 4
    assert any("Not clearly above" in warning for warning in result.warnings)
    assert minimed.evaluate("shc_bmt", knowing(60), data=bmt_table(60)).results[0].warnings == ()


def test_clear_shows_each_condition_and_their_unweighted_mean(cli):
    words = ["run", "clear", "--data", FIXTURES, "--model", "baseline/majority"]
    summary = cli(*words, "--json").json
    assert [result["metrics"]["exact_match"]["mean"] for result in summary["results"]] == [0.4, 0.5, 0.5]
    (mean,) = summary["means"]
    assert (mean["conditions"], mean["metrics"]["exact_match"]["mean"]) == (3, pytest.approx(1.4 / 3))
    assert "mean of 3 conditions" in cli(*words).out


def test_one_instance_of_one_class_gives_plain_json_and_a_report(cli, graded):
    done = cli("run", "shc_bmt", "--data", bmt_table(1), "--model", "baseline/majority", "--json", "--out", "a")
    assert done.result["choice"]["accuracy_by_class"] == {"A": 1, "B": None}
    assert graded("b", *JUDGES, "--limit", 1)["jury"]["length_correlation"] is None
    for run in "ab":
        assert "NaN" not in Path(run, "summary.json").read_text() + cli("compare", run, run, "--json").out
        cli("report", run, run)


def test_the_helm_slice_equals_a_run_on_helms_subset(cli, graded):
    whole, subset = graded("a", *JUDGES), graded("b", *JUDGES, "--subset", "helm")
    assert whole["slices"]["helm"] == {"n": 4, "metrics": subset["metrics"]}
    assert {name: part["n"] for name, part in whole["slices"].items() if ":" in name} == {
        "section:FINDINGS": 1,
        "section:PLAN": 3,
        "section:SUMMARY": 1,
    }
    write_csv("homelessness.csv", [["text", "result_human"], *([f"Note {n}", n % 7 % 3] for n in range(130))])
    whole, subset = (minimed.evaluate("clear", lambda _: "A", data=".", subset=s).results[0] for s in (None, "helm"))
    assert (whole.slices["helm"].n, whole.slices["helm"].metrics) == (100, subset.metrics)


def test_jury_checks_agree_with_statsmodels_and_scipy(graded):
    jury = graded("r", *JUDGES, data=notes_folder(60))["jury"]
    rows = [r for r in records("r") if any(v["scores"] for v in r["verdicts"].values())]
    both = [[r["verdicts"][f"openai/judge-{n}"]["scores"].values() for n in (1, 2)] for r in rows]
    by_axis = zip(*(zip(first, second, strict=True) for first, second in both if first and second), strict=True)
    tables = [to_table(np.array(pairs) - 1, 5)[0] for pairs in by_axis]
    kappas = [cohens_kappa(table, wt="quadratic").kappa for table in tables]
    gaps = [(table * np.subtract.outer(range(5), range(5)) ** 2).sum() for table in tables]
    by_chance = [gap / (1 - kappa) for gap, kappa in zip(gaps, kappas, strict=True)]
    assert jury["agreement"][0]["kappa"] == pytest.approx(np.average(kappas, weights=by_chance))
    lengths = spearmanr([len(r["response"]) for r in rows], [r["scores"]["jury"] for r in rows])
    assert jury["length_correlation"] == pytest.approx(lengths.statistic)


def test_anything_that_can_change_the_score_changes_the_signature(graded):
    Path("rubric.txt").write_text("Be harsh.")
    changes = [[], ["--limit", 2], ["--subset", "helm"], ["--truncate", 80], ["--max-tokens", 9], ["--reasoning"]]
    changes += [["--rubric", "rubric.txt"], ["--judge", "openai/judge-4"], ["--data", notes_folder(5)]]
    signatures = [graded(f"r{n}", *JUDGES, *flags)["signature"] for n, flags in enumerate(changes)]
    signatures.append(graded("other", *JUDGES, model="candidate-2")["signature"])
    assert len(set(signatures)) == len(signatures)
    assert graded("same", *JUDGES[2:], *JUDGES[:2], "--concurrency", 1)["signature"] == signatures[0]


def test_judges_that_always_give_3_2_and_5_have_no_kappa():
    verdict = json.dumps({"accuracy": 3, "completeness": 2, "clarity": 5})
    judges = [lambda _: verdict, lambda _: verdict]
    run = minimed.evaluate("mtsamples_procedures", "baseline/copy", data=FIXTURES, judges=judges, metrics="jury")
    assert run.results[0].jury.agreement[0].kappa is None


def test_a_jurys_counts_are_their_means_over_the_trials():
    class Wavering:
        name, endpoint = "wavering", ""

        def complete(self, request):
            text = {(0, 1): "", (1, 1): "Odd."}.get((day_of(request.prompt), request.trial), "Rest.")
            return minimed.Completion(text)

    judge = Named("judge", lambda prompt: "Hm." if tagged(prompt, "reply") == "Odd." else grading(4))
    options = {"data": notes_folder(4), "judges": [judge], "metrics": "jury", "trials": 2}
    (result,) = minimed.evaluate("mtsamples_replicate", Wavering(), **options).results
    assert (result.statuses, result.jury.fallbacks) == (
        {"ok": 3.5, "empty": 0.5},
        {"empty": 0.5, "no_valid_verdict": 0.5},
    )
    (stats,) = result.jury.judges
    assert (stats.valid, stats.invalid, stats.distribution) == (3, {"no_json": 0.5}, (0, 0, 0, 9, 0))
