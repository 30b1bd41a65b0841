"""A comparison leaves out leaked references and failed judges, and says so in one line."""

import csv
import json
from pathlib import Path

import pytest
from kit import FIXTURES, Named, day_of, grading, notes_folder, tagged, write_csv

import minimed

ADVICE = {"reference": "plan", "prompt": "Advise: {note}"}


def write_advice(n_leaked, n=24):
    """A table whose first notes hold their own plan."""
    plans = [f"ice the ankle for {number} days" for number in range(n)]
    notes = [plan if number < n_leaked else f"case {number}x" for number, plan in enumerate(plans)]
    return write_csv("advice.csv", [["note", "plan"], *zip(notes, plans, strict=True)])


def advise(name, model, metrics="rouge"):
    return minimed.evaluate(ADVICE, Named(name, model), data="advice.csv", metrics=metrics, out=name)


def copy_note(prompt):
    return prompt.removeprefix("Advise: ")


def test_copying_a_leaked_reference_wins_no_comparison_gate_or_table(cli):
    write_advice(14)
    honest, copier = advise("honest", lambda _: "ice it"), advise("copier", copy_note)
    assert copier.results[0].metrics["rouge_l"].mean > honest.results[0].metrics["rouge_l"].mean
    cli("export", "honest", "--no-text", "--out", "honest.json")
    for old in ("honest", "honest.json"):
        done = cli("compare", old, "copier", "--fail-if-worse", "--json", code=1).json
        assert [(row["n"], row["mean"]) for row in done["leaderboard"]] == [(10, 0.25), (10, 0)]
        (line,) = (warning for warning in done["warnings"] if "reference" in warning)
        assert line.endswith("Left out of the comparison: 14 instances whose prompt holds the reference.")
    assert "14 instances whose prompt holds" in cli("report", "copier", "honest", "--out", "t.csv").err
    first = next(csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines()))
    assert (first["model"], first["n"]) == ("honest", "10")


@pytest.mark.parametrize(("n_leaked", "metrics"), [(24, "rouge"), (14, "exact_match")])
def test_a_task_of_finding_the_answer_in_the_note_loses_no_instance(n_leaked, metrics):
    write_advice(n_leaked)
    comparison = minimed.compare(advise("blind", lambda _: "ice it", metrics), advise("finder", copy_note, metrics))
    assert (comparison.comparisons[0].n, comparison.comparisons[0].verdict) == (24, "better")


def grade(name, strict_fails, kind_fails=(), silent=(), **options):
    """A run that a strict judge gives 2 and a kind one 5, except on the days when they write no verdict."""

    def judge(score, fails):
        return lambda prompt: "Hm." if int(tagged(prompt, "reply")) in fails else grading(score)

    def model(prompt):
        return "" if day_of(prompt) in silent else str(day_of(prompt))

    judges = [Named("strict", judge(2, strict_fails)), Named("kind", judge(5, kind_fails))]
    options |= {"data": "notes", "judges": judges, "metrics": "jury", "out": name}
    return minimed.evaluate("mtsamples_replicate", Named(name, model), **options)


def test_only_the_judges_that_are_valid_in_every_run_count():
    notes_folder(40)
    steady, lucky = grade("steady", (), kind_fails=[0]), grade("lucky", range(8))
    for runs in ((steady, lucky), (lucky, steady)):
        comparison = minimed.compare(*runs)
        assert [(row.n, row.mean) for row in comparison.leaderboard] == [
            (39, pytest.approx((7 * 5 + 32 * 3.5) / 39))
        ] * 2
        assert comparison.conclusions[0].endswith("have the same score on these 39 instances.")
        (line,) = (warning for warning in comparison.warnings if "Left out" in warning)
        assert "1 instance that no judge graded in every run, and a judge's grades on 7 instances" in line


def test_a_gate_needs_a_grade_wherever_the_old_run_has_one(cli):
    notes_folder(40)
    grade("whole", ()), grade("patchy", range(8), kind_fails=range(8)), grade("one_judge", range(8))
    cli("export", "whole", "--no-text", "--out", "whole.json")
    for old, gate in (("whole", ["--fail-if-worse"]), ("whole.json", ["--require-no-worse", 3])):
        assert "invalid on 8 instances" in cli("compare", old, "patchy", *gate, code=2).err
    cli("compare", "patchy", "whole", "--fail-if-worse")
    cli("compare", "whole", "one_judge", "--fail-if-worse")


def test_a_report_says_that_runs_are_ranked_apart_because_the_judges_failed(cli):
    notes_folder(4)
    grade("early", [0, 1], kind_fails=[0, 1]), grade("late", [2, 3], kind_fails=[2, 3])
    notes = cli("report", "early", "late", "--out", "r.md").err
    assert "ranked apart, since nothing is left without 4 instances that no judge graded in every run" in notes


def test_an_empty_response_keeps_the_lowest_score_where_a_judge_failed_on_the_other_run():
    notes_folder(20)
    (pair,) = minimed.compare(grade("patchy", [0, 1]), grade("silent", (), silent=[0, 1])).comparisons
    assert (pair.n, pair.losses, pair.difference) == (20, 2, pytest.approx(2 * (1 - 5) / 20))


def test_a_baseline_file_without_grades_is_compared_only_where_no_judge_failed(cli):
    notes_folder(40)
    grade("old", [39], kind_fails=[39]), grade("new", range(8))
    cli("export", "old", "--no-text", "--out", "old.json")
    stored = json.loads(Path("old.json").read_text())
    for row in stored["rows"]["mtsamples_replicate"]:
        row.pop("grades", None)
    Path("old.json").write_text(json.dumps(stored))
    (pair,) = minimed.compare("old.json", "new").comparisons
    assert (pair.n, pair.verdict) == (31, "no_difference")


def test_helms_protocol_leaves_nothing_out(cli, serve):
    server = serve(lambda seen: "Rest.")
    words = [
        "run",
        "mtsamples_replicate",
        "--data",
        FIXTURES,
        "--metrics",
        "rouge",
        "--base-url",
        server.url,
        "--json",
    ]
    words += ["--model", "openai/a", "--model", "openai/b"]
    narrowed, helms = cli(*words).json, cli(*words, "--subset", "helm").json
    assert narrowed["comparison"]["comparisons"][0]["n"] < narrowed["runs"][0]["results"][0]["n"]
    assert helms["comparison"]["comparisons"][0]["n"] == helms["runs"][0]["results"][0]["n"]
