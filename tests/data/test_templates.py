"""In every template, a slot is filled, or the command stops before any request."""

from pathlib import Path

import pytest
from kit import FIXTURES, notes_folder, write_csv

import minimed

TABLE = "table: t.csv\nreference: plan\nmetrics: jury\n"
PROMPT = "prompt: '{note}'\n"


@pytest.fixture
def run(cli, serve):
    def run(scenario, rubric="", *flags, code):
        rows = [["note", "plan", "ward", "Height, cm"], ["Cough.", "Rest.", "Oak", 170]]
        write_csv("t.csv", rows), notes_folder(1)
        for name, text in {"s.yaml": scenario, "r.txt": rubric, "r.yaml": rubric}.items():
            Path(name).write_text(text)
        server = serve()
        models = ["--model", "openai/m", "--judge", "openai/j", "--base-url", server.url]
        return " ".join(cli("run", "s.yaml", *models, *flags, code=code).err.split()), server.seen

    return run


@pytest.mark.parametrize(
    ("scenario", "rubric", "flags", "slots"),
    [
        (TABLE + PROMPT + "system: You work on {ward}.", "", [], "{ward}"),
        (TABLE + PROMPT, "", ["--system", "You are {{ role }}."], "{{ role }}"),
        (TABLE + "prompt: '{note} {{ vars.ward }}'", "", [], "{{ vars.ward }}"),
        (TABLE + "prompt: '{note} {age:d} {{ age | int }} { ward}'", "", [], "{age:d}, {{ age | int }}, { ward}"),
        (TABLE + "prompt: '{note} {Weight (kg)}'", "", [], "no column named Weight (kg)"),
        (TABLE + "prompt: '{note} {Height, cm}'", "", [], "{Height, cm}"),
        (TABLE + "prompt: '{Height, cm}'", "", [], "{Height, cm}"),
        (TABLE + "prompt: '{ward} {Seen today?}'", "", [], "{ward}, {Seen today?}"),
        (TABLE + PROMPT, "{note} {{ward}}", ["--prompt", "r.txt"], "{{ward}}"),
        (TABLE + PROMPT, "Grade {response} against $reference.", ["--rubric", "r.txt"], "$reference"),
        ("notes: notes\nsections: PLAN\nmetrics: jury\nprompt: '{note} {ward!r}'", "", [], "{ward!r}"),
        (TABLE + PROMPT, "{context} {Ideal plan:} {response}", ["--rubric", "r.txt"], "{context}, {Ideal plan:}"),
        (TABLE + PROMPT + "rubric: r.txt", "Is {{output}} safe?", [], "{{output}}"),
        (TABLE + PROMPT, "criteria: Be strict.\naxes: {safety: 'Safe for {age}.'}", ["--rubric", "r.yaml"], "{age}"),
    ],
)
def test_a_slot_that_would_be_sent_as_text_stops_the_run(run, scenario, rubric, flags, slots):
    error, requests = run(scenario, rubric, *flags, code=2)
    assert slots in error and "put a backslash before" in error and not requests


def test_json_lists_and_escaped_braces_reach_the_model_and_the_judge_as_text(run):
    text = r"""{"a": {"b": 1}} {'a': 1} {answer: A} {A, B} {yes|no} {} {<plan>} \boxed{A} \{ward} \{note} \{{x}}"""
    sent = text.replace("\\{", "{")
    rubric = text + r" {1-5} \{RESPONSE} {QUESTION} <reply>{response}"
    error, (model, judge) = run(f"{TABLE}prompt: |-\n  {text} {{note}}", rubric, "--rubric", "r.txt", code=0)
    assert model.prompt == f"{sent} Cough." and "slot" not in error
    assert judge.prompt.startswith(sent + " {1-5} {RESPONSE} Cough. <reply>")


def test_a_system_prompt_can_hold_braces(run):
    _, (model, _) = run(TABLE + PROMPT, "", "--system", r'Write \{plan} or {"a": 1}.', code=0)
    assert model.body["messages"][0]["content"] == 'Write {plan} or {"a": 1}.'


@pytest.mark.parametrize("name", ["Visit note:", "What happened?", "Nurse's note", "Note (free text)", "# of falls"])
def test_a_column_whose_name_has_punctuation_fills_its_slot(name):
    write_csv("t.csv", [["Age", name, "plan"], [80, "Fell.", "Rest."]])
    (instance,) = minimed.load({"table": "t.csv", "reference": "plan", "note": name, "prompt": f"{{Age}} {{{name}}}"})
    assert (instance.prompt, instance.input) == ("80 Fell.", "Fell.")


def test_a_slot_that_a_python_scenario_never_fills_is_refused():
    class Falls(minimed.RowScenario):
        name, template, fields, note, answer = "falls", "On {ward}: {note}", ("note",), "note", "plan"

    with pytest.raises(minimed.InputError, match=r"has \{ward}, which would be sent unfilled"):
        minimed.load(Falls(), data=write_csv("t.csv", [["note", "plan", "ward"], ["Fell.", "Rest.", "Oak"]]))


def test_a_prompt_file_cannot_drop_a_column_of_your_own(run):
    error, requests = run(TABLE + "prompt: '{ward}: {note}'", "Plan for {note}", "--prompt", "r.txt", code=2)
    assert "r.txt: the prompt has no {ward}" in error and not requests


def test_a_prompt_file_may_spell_out_its_one_condition_and_drop_a_counter():
    def ask(scenario, template):
        Path("p.txt").write_text(template)
        return minimed.evaluate(scenario, lambda _: "A", data=FIXTURES, prompt="p.txt").instances[0].prompt

    template = r"Any chronic pain? \{condition} {note}"
    assert ask("clear:condition=chronic_pain", template).startswith("Any chronic pain? {condition} ")
    with pytest.raises(minimed.InputError, match=r"has no \{condition}"):
        ask("clear", template)
    assert ask("shc_sequoia_med", "Q: {question} {note}").startswith("Q: ")
