"""Custom metrics that give details, or scores that do not apply to every instance."""

import json
import re
from pathlib import Path

import pytest
from kit import SECRET, Named, bmt_table, day_of, notes_folder, records, write_csv
from scipy import stats

import minimed
from minimed import Benchmark, Grade, Instance, Score

TEXTS = Benchmark("texts", [Instance(str(n), f"{n}", "Rest.", tags={"half": "ab"[n // 12]}) for n in range(24)])


def odd(instance, response):
    """The response as a number, where the instance's is odd."""
    return float(response) if int(instance.id) % 2 else None


odd.declares = [Score("odd", scale=(0, 100), higher_is_better=True)]


def adding(amount):
    return Named(f"plus-{amount}", lambda prompt: str(int(prompt) + amount))


def test_details_are_stored_and_exported_by_the_metrics_name(cli):
    Path("check.py").write_text(
        "from minimed import Grade\n\n"
        "def metric(instance, response):\n"
        "    return Grade(scores={'doses': 2}, details='=Not in the note' * (instance.id == '1'))\n\n"
        "class Batch:\n"
        "    name = 'recall@5'\n"
        "    def score(self, instances, responses):\n"
        "        return [Grade({'found': 1}, 'All.') for _ in responses]\n"
    )
    flags = ["--model", "baseline/majority", "--metrics", "check.py,check.py:Batch", "--out", "r", "--json"]
    assert cli("run", "shc_bmt", "--data", bmt_table(2), *flags).result["metrics"]["doses"].keys() == {"mean", "ci"}
    details = [{"check": "=Not in the note", "recall@5": "All."}, {"recall@5": "All."}]
    assert [record["details"] for record in records("r")] == details
    assert [record.details for record in minimed.Run.open("r").instances] == details
    cli("export", "r", "--out", "r.csv", "--include-private-text")
    assert "check details" in Path("r.csv").read_text() and "'=Not in the note" in Path("r.csv").read_text()


def test_two_lambdas_keep_their_own_details():
    metrics = [lambda *_: Grade({"a": 1}, "First."), lambda *_: Grade({"b": 1}, "Second.")]
    assert minimed.evaluate(TEXTS, str, metrics=metrics).instances[0].details == {
        "lambda": "First.",
        "lambda_2": "Second.",
    }


def test_details_are_as_private_as_the_response(cli):
    def quote(instance, response):
        return Grade({"quoted": 1}, instance.input)

    run = minimed.evaluate("mtsamples_replicate", str, data=notes_folder(3), metrics=[quote], out="r")
    cli("report", "r", "--out", "page.html")
    cli("export", "r", "--no-text", "--out", "baseline.json")
    shown = [Path(name).read_text() for name in ("page.html", "baseline.json", "r/summary.json")]
    assert not any(SECRET in text for text in (*shown, repr(run), repr(run.instances), run._repr_html_()))
    assert day_of(run.instances[2].details["quote"]) == 2


def test_a_score_of_none_is_null_and_left_out_of_the_mean_and_its_interval():
    run = minimed.evaluate(TEXTS, str, metrics=["exact_match", odd], out="r")
    values = list(range(1, 24, 2))
    metrics = json.loads(Path("r/summary.json").read_text())["results"][0]["metrics"]
    assert metrics["odd"] == {
        "mean": 12,
        "ci": pytest.approx(stats.ttest_1samp(values, 0).confidence_interval()),
        "n": 12,
    }
    assert metrics["exact_match"].keys() == {"mean", "ci"}
    assert [record["scores"]["odd"] for record in records("r")[:2]] == [None, 1]
    (result,) = minimed.Run.open("r").results
    assert result == run.results[0]
    assert (result.n, result.metrics["odd"].n, result.slices["half=b"].metrics["odd"].mean) == (24, 12, 18)


def test_a_bare_none_stands_for_all_of_a_metrics_scores_even_before_they_are_known():
    def late(instance, response):
        return {"a": 1, "b": None} if instance.id == "23" else None

    run = minimed.evaluate(TEXTS, str, metrics=[late])
    assert run.instances[0].scores == {"a": None, "b": None}
    assert [(name, e.mean, e.n) for name, e in run.results[0].metrics.items()] == [("a", 1, 1), ("b", None, 0)]
    assert run.results[0].slices["half=a"].metrics["a"].mean is None


def test_a_score_that_never_applies_has_no_mean_and_is_never_the_main_one(cli):
    Path("m.py").write_text(
        "def never(instance, response):\n    pass\n\ndef always(instance, response):\n    return 3\n"
    )
    words = ["run", "mtsamples_replicate", "--data", notes_folder(3), "--model", "baseline/copy", "--metrics"]
    done = cli(*words, "m.py:never,m.py:always", "--out", "r")
    assert re.search(r"3 +always +3\.000.*\n +0 +never +none", done.out) and "never is not defined" in done.err
    summary = json.loads(Path("r/summary.json").read_text())
    assert summary["results"][0]["metrics"]["never"] == {"mean": None, "ci": None, "n": 0}
    cli("report", "r", "--out", "page.html")
    assert "no instance has it in all" in cli("compare", "r", "r", "--metric", "never", code=2).err
    assert "gave None for every instance" in cli(*words, "m.py:never", "--out", "alone", code=2).err


def test_runs_are_compared_and_gated_where_the_score_applies(cli):
    old, new = minimed.evaluate(TEXTS, [adding(0), adding(2)], metrics=[odd])
    cli("export", old.folder, "--no-text", "--out", "baseline.json")
    for first in (old, "baseline.json"):
        comparison = minimed.compare(first, new, require_no_worse=50)
        (pair,) = comparison.comparisons
        assert (pair.n, pair.difference, pair.verdict, comparison.passed) == (12, 2, "better", True)
        assert [(row.n, row.mean) for row in comparison.leaderboard] == [(12, 14), (12, 12)]
        assert comparison.warnings == []


def test_a_comparison_warns_when_a_score_applies_to_other_instances_in_each_run(cli):
    def small(instance, response):
        return 1 if int(response) < 20 else None

    runs = minimed.evaluate(TEXTS, [adding(0), adding(5), adding(50)], metrics=["exact_match", small])
    comparison = minimed.compare(*runs[:2], metric="small")
    assert comparison.comparisons[0].n == 15
    assert any("Only the 15 that have it in every run" in warning for warning in comparison.warnings)


def test_runs_that_share_no_scored_instance_are_ranked_apart(cli):
    def even_response(instance, response):
        return None if int(response) % 2 else 1

    runs = minimed.evaluate(TEXTS, [adding(0), adding(1)], metrics=[even_response])
    page = minimed.write_report(runs, "page.html").read_text()
    assert "ranked apart" in page and "on 12 of the 24 cases" in page


def test_groups_leave_out_the_instances_to_which_the_main_score_does_not_apply(cli):
    rows = [[n, "Rest.", "abc"[n % 3]] for n in range(60)]
    write_csv("t.csv", [["note", "advice", "ward"], *rows])
    Path("s.yaml").write_text("table: t.csv\nreference: advice\nby: ward\nprompt: '{note}'\n")
    Path("m.py").write_text(
        "def model(prompt):\n    return prompt\n\n"
        "def metric(instance, response):\n    return [0, 1, None][int(response) % 3]\n"
    )
    words = ["run", "s.yaml", "--model", "m.py", "--metrics", "m.py"]
    done = cli(*words)
    assert re.search(r"s +40 +m +0\.500", done.out) and "ward=c" not in done.out
    assert "m is 0.000 for ward=a against 1.000 for ward=b" in done.err
    assert "ward=b" in cli(*words, "--model", "baseline/copy").out


@pytest.mark.parametrize("result", [Grade({}), Grade({"a": "1"}), Grade({"a": float("nan")}), Grade({"a": 1}, ["x"])])
def test_a_grade_that_is_not_numbers_and_text_is_refused(result):
    with pytest.raises(minimed.InputError, match="must give"):
        minimed.evaluate(TEXTS, str, metrics=[lambda *_: result])
