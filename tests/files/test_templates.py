"""In every template, a slot is filled, or named in a warning before any request."""

from pathlib import Path

import pytest
from kit import notes_folder, write_csv

import minimed

TABLE = "table: t.csv\nreference: plan\nmetrics: jury\n"
PROMPT = "prompt: '{note}'\n"


@pytest.mark.parametrize(
    ("scenario", "rubric", "flags", "slots"),
    [
        (TABLE + PROMPT + "system: You work on {ward}.", "", [], "{ward}"),
        (TABLE + PROMPT, "", ["--system", "You are {{ role }}."], "{{ role }}"),
        (TABLE + "prompt: '{note} {{ vars.ward }}'", "", [], "{{ vars.ward }}"),
        (
            TABLE + "prompt: '{note} {Weight (kg)} {age/sex} {age:d} {{ age | int }}'",
            "",
            [],
            "{Weight (kg)}, {age/sex}, {age:d}, {{ age | int }}",
        ),
        (TABLE + PROMPT, "Grade {response} against $reference.", ["--rubric", "r.txt"], "$reference"),
        ("notes: notes\nsections: PLAN\nmetrics: jury\nprompt: '{note} {ward!r}'", "", [], "{ward!r}"),
        (
            TABLE + PROMPT,
            "Case: {context}. Ideal: {expected}. Reply: {response}",
            ["--rubric", "r.txt"],
            "{context}, {expected}",
        ),
        (TABLE + PROMPT + "rubric: r.txt", "Is {{output}} safe?", [], "{{output}}"),
        (TABLE + PROMPT, "criteria: Be strict.\naxes: {safety: 'Safe for {age}.'}", ["--rubric", "r.yaml"], "{age}"),
    ],
)
def test_a_dry_run_names_each_slot_that_would_be_sent_as_text(cli, serve, scenario, rubric, flags, slots):
    write_csv("t.csv", [["note", "plan", "ward"], ["Cough.", "Rest.", "Oak"]]), notes_folder(1)
    for name, text in {"s.yaml": scenario, "r.txt": rubric, "r.yaml": rubric}.items():
        Path(name).write_text(text)
    words = ["run", "s.yaml", "--model", "openai/m", "--judge", "openai/j", "--base-url", serve().url, *flags]
    assert cli(*words, "--dry-run").err.count(slots) == 1


def test_the_warnings_stay_with_the_result_and_json_in_a_rubric_gets_none(cli, serve):
    def run(rubric, *flags):
        Path("r.txt").write_text(rubric)
        words = ["--data", "notes", "--model", "openai/m", "--judge", "openai/j", "--base-url", serve().url, *flags]
        return cli("run", "mtsamples_replicate", *words, "--metrics", "jury", "--rubric", "r.txt", "--json").result

    notes_folder(2)
    result = run("{question} <reply>{response}", "--system", "Treat {condition}.")
    assert "unfilled_rubric_slots" in [notice["code"] for notice in result["notices"]]
    assert "{condition}" in result["about"]["warnings"][-1]
    result = run('{QUESTION} {reference} <reply>{response} Write {"accuracy": {"score": 3}}.')
    assert "slots" not in str([result["warnings"], result["about"]["warnings"]])


def test_a_slot_that_a_python_scenario_never_fills_is_warned_of():
    class Falls(minimed.RowScenario):
        name, template, fields, note, answer = "falls", "On {ward}: {note}", ("note",), "note", "plan"

    suite = minimed.load(Falls(), data=write_csv("t.csv", [["note", "plan", "ward"], ["Fell.", "Rest.", "Oak"]]))
    assert "{ward} is not filled" in suite.benchmarks[0].about.warnings[0]
