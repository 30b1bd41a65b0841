import json
from pathlib import Path

import pytest
from kit import FIXTURES, ROOT, records, write_csv, write_jsonl

import minimed

CHOICE = "table: t.csv\nlabel: fell\nchoices: {A: yes, B: [no, 0]}\nprompt: 'Fell? {note}'\n"


def scenario(text):
    write_csv("t.csv", [["Note", "fell", "mrn"], ["Slipped {fell} {0} {{x}}", "Yes", "m1"], ["Steady", "0.0", "m2"]])
    Path("own.yaml").write_text(text)
    return "own.yaml"


def test_yes_stays_a_word_and_braces_stay_text(cli):
    assert cli("prompts", scenario(CHOICE.replace("Fell?", '{"fell": "?"}') + "id: mrn\n")).lines == [
        {"id": "m1", "prompt": '{"fell": "?"} Slipped {fell} {0} {{x}}', "reference": "A"},
        {"id": "m2", "prompt": '{"fell": "?"} Steady', "reference": "B"},
    ]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (CHOICE.replace("prompt", "promt"), 'Unknown key "promt". Did you mean prompt?'),
        (CHOICE + "label: x\n", '"label" is given twice'),
        (CHOICE + "name: !!python/object/apply:os.getcwd []\n", "data only"),
        (CHOICE + "metrics: [own.py]\n", "runs no code"),
        (CHOICE + "format: 2\n", "Upgrade"),
        (CHOICE + "name: clear\n", "built-in"),
        (CHOICE + "notes: folder\n", "exactly one source"),
        (CHOICE + "reference: x\n", "`reference` does not apply"),
        (CHOICE + "max_tokens: many\n", "max_tokens: "),
        (CHOICE + "max_tokens:\n", "max_tokens: is blank"),
        (CHOICE + "id: ' '\n", "id: is blank"),
        (CHOICE + "name: " + "[" * 5000, "limit"),
        (CHOICE.replace("{note}", "{note} {fell}"), "gives the answer away"),
        (CHOICE.replace("{note}", ""), "must hold the note"),
        (CHOICE.replace("B: [no, 0]", "B: yes"), "different labels"),
        (CHOICE.replace("{note}", "{notes}"), "no column named notes"),
        ("- a list\n", "key: value"),
    ],
)
def test_a_bad_scenario_file_is_refused_with_the_cure(cli, text, says):
    assert says in cli("count", scenario(text), code=2).err


@pytest.mark.parametrize("saved", [True, False])
def test_a_dataset_on_disk_is_a_source(cli, saved):
    import datasets

    rows = datasets.Dataset.from_dict({"note": ["Slipped", "NA"], "fell": ["yes", "no"]})
    if saved:
        datasets.DatasetDict(test=rows).save_to_disk("set")
    else:
        rows.to_parquet("set/test.parquet")
    lines = cli("prompts", scenario(CHOICE.replace("table: t.csv", "dataset: set"))).lines
    assert [(line["prompt"], line["reference"]) for line in lines] == [("Fell? Slipped", "A"), ("Fell? NA", "B")]


def test_offline_does_not_ask_the_hub_for_a_dataset(cli):
    assert (
        "--offline" in cli("count", scenario(CHOICE.replace("table: t.csv", "dataset: a/b")), "--offline", code=2).err
    )


def test_the_falls_example(cli):
    assert (
        cli("run", ROOT / "scenarios/falls.yaml", "--model", "baseline/majority", "--json").mean("exact_match") == 0.5
    )


def test_the_drug_quiz_example_lists_each_rows_own_options(cli):
    done = cli("run", ROOT / "scenarios/drug_quiz.yaml", "--model", "baseline/majority", "--out", "r", "--json")
    assert done.mean("exact_match") == 0.5
    assert records("r")[-1]["options"] == {"A": "Amoxicillin", "B": "Doxycycline"}


def test_the_ward_advice_example_uses_its_own_rubric_and_budget(cli, serve):
    server = serve()
    models = ["--model", "openai/m", "--judge", "openai/j", "--base-url", server.url]
    done = cli("run", ROOT / "scenarios/ward_advice.yaml", *models, "--json")
    assert (done.mean("jury"), list(done.result["metrics"])[1:]) == (4, ["rouge_1", "rouge_2", "rouge_l"])
    assert {seen.body["max_tokens"] for seen in server.seen} == {128, 4096}
    assert all("Any unsafe step scores 1" in seen.prompt for seen in server.seen if seen.model == "j")


def test_the_no_leak_example_cuts_every_section_and_accepts_treatment(cli):
    flags = ["--data", FIXTURES, "--model", "baseline/copy", "--metrics", f"rouge,{ROOT / 'metrics/doses.py'}"]
    done = cli("run", ROOT / "scenarios/mtsamples_no_leak.yaml", *flags, "--out", "r", "--json")
    assert done.result["slices"]["leak_free"]["n"] == done.result["n"] == 6
    assert records("r")[0]["reference"].startswith("Air splint")
    assert done.mean("new_dose") == 0


def test_the_dose_example_flags_an_invented_dose():
    metrics = str(ROOT / "metrics/doses.py")
    run = minimed.evaluate("mtsamples_replicate", lambda prompt: "Give 40 mg.", data=FIXTURES, metrics=metrics)
    assert [r.id for r in run.instances if not r.scores["new_dose"]] == ["Heart Failure Discharge.txt"]


OWN = """
import minimed

class scenario:
    def load(self, data, skip_bad_rows=False):
        instances = [minimed.Instance(str(n), f"Is {n} even?", "AB"[n % 2]) for n in range(4)]
        return minimed.Benchmark("parity", instances, {"A": "yes", "B": "no"})

def model(prompt):
    return "A" if "0" in prompt else "no"

class Client:
    name, endpoint = "own/client", ""
    def complete(self, request):
        return minimed.Completion("B" if request.max_tokens > 0 else "")

def length(instance, reply):
    return len(reply)

def broken(instance, reply):
    raise ValueError(instance.prompt)
"""


def test_a_scenario_a_model_and_a_metric_come_from_a_python_file(cli):
    Path("own.py").write_text(OWN)
    done = cli("run", "own.py", "--model", "own.py", "--metrics", "own.py:length", "--json")
    assert [done.mean(name) for name in ("exact_match", "answer_match", "length")] == [0.25, 0.75, 1.75]
    assert cli("run", "own.py", "--model", "own.py:Client", "--json").mean("exact_match") == 0.5


def test_a_fault_in_own_code_is_placed_without_quoting_the_note(cli):
    Path("own.py").write_text(OWN)
    message = cli("run", "own.py", "--model", "own.py", "--metrics", "own.py:broken", code=2).err
    assert "ValueError at own.py:21" in message and "even?" not in message
    assert "defines no `metric`" in cli("run", "own.py", "--model", "own.py", "--metrics", "own.py", code=2).err


@pytest.mark.parametrize("choices", ["{A: fell, B: steady}", "{A: 1, B: 0}"])
def test_a_column_of_classes_gives_their_names_and_choices_may_spell_their_numbers(cli, choices):
    import datasets

    rows = datasets.Dataset.from_dict({"note": ["Slipped", "Walked"], "outcome": [1, 0], "ward": [0, 1]})
    rows = rows.cast_column("outcome", datasets.ClassLabel(names=["steady", "fell"]))
    rows.cast_column("ward", datasets.ClassLabel(names=["East", "West"])).save_to_disk("set")
    Path("s.yaml").write_text(f"dataset: set\nlabel: outcome\nchoices: {choices}\nprompt: '{{ward}}: {{note}}'")
    lines = cli("prompts", "s.yaml").lines
    assert [(line["prompt"], line["reference"]) for line in lines] == [("East: Slipped", "A"), ("West: Walked", "B")]


def test_a_slot_may_lead_inside_a_field_and_never_stays_in_the_prompt_in_silence(cli):
    write_jsonl("t.jsonl", [{"note": "Slipped", "drugs": ["zolpidem"], "bed": {"ward": "East"}, "plan": "Review."}])

    def prompts(prompt, code=0):
        Path("s.yaml").write_text(f"table: t.jsonl\nreference: plan\nprompt: '{{note}} {prompt}'")
        return cli("prompts", "s.yaml", code=code)

    assert prompts("{drugs[0]} {bed.ward} {bed[ward]}").lines[0]["prompt"] == "Slipped zolpidem East East"
    assert "an empty drugs[1]" in prompts("{drugs[1]}", code=2).err
    assert "{plan!r}, which would be sent unfilled" in prompts("{plan!r}", code=2).err


def test_a_note_that_is_split_over_rows_or_in_base64_is_refused(cli):
    def prompts(*rows, code):
        write_csv("t.csv", [["note_id", "line", "text", "plan"], *([*row, "Rest."] for row in rows)])
        Path("s.yaml").write_text("table: t.csv\nreference: plan\nprompt: '{text}'")
        return cli("prompts", "s.yaml", code=code)

    assert "numbered by LINE, as in row 3" in prompts([7, 1, "Fell"], [8, 1, "Well"], [7, 2, "twice"], code=2).err
    assert "base64 in text" in prompts([7, 1, "RmVsbCBvbiB0aGUgc3RhaXJzLg=="], code=2).err
    whole = prompts([7, 1, "Hypercholesterolemia"], [8, 2, "ACGT" * 20], code=0)
    assert [line["prompt"] for line in whole.lines] == ["Hypercholesterolemia", "ACGT" * 20]


DRUGS = [["Aspirin", "Insulin", "Iron"], ["Rest", "Ice"]]


@pytest.mark.parametrize(
    ("key", "field"),
    [
        ("options", lambda drugs: {"options": dict(zip("ABC", drugs, strict=False))}),
        ("drugs", lambda drugs: {"drugs": drugs}),
        ("[x, y, z]", lambda drugs: dict(zip("xyz", drugs, strict=False))),
        ("{A: o.x, B: o.y, C: o.z}", lambda drugs: {"o": dict(zip("xyz", drugs, strict=False))}),
    ],
)
def test_options_may_differ_by_row_and_a_label_may_be_a_letter_or_a_text(cli, serve, key, field):
    rows = [{"q": "Which?", "right": right, **field(drugs)} for drugs, right in zip(DRUGS, ["iron", "B"], strict=True)]
    Path("t.json").write_text(json.dumps(rows))
    Path("s.yaml").write_text(f'table: t.json\nlabel: right\noptions: {key}\nprompt: "{{q}}\\n{{options}}"')
    server = serve(lambda seen: "Iron." if "Iron" in seen.prompt else "C")
    cli("run", "s.yaml", "--model", "openai/m", "--base-url", server.url, "--out", "r")
    assert [(r["prompt"], r["reference"], r["answer"]) for r in records("r")] == [
        ("Which?\nA. Aspirin\nB. Insulin\nC. Iron", "C", "C"),
        ("Which?\nA. Rest\nB. Ice", "B", None),
    ]


def test_a_number_is_an_options_position_only_when_choices_says_so(cli):
    write_csv("t.csv", [["q", "x", "y", "right"], ["How many?", 1, 0, 1]])
    Path("s.yaml").write_text(spec := "table: t.csv\nlabel: right\noptions: [x, y]\nprompt: '{q} {x} {y}'\n")
    assert "`choices` maps numbers" in cli("prompts", "s.yaml", code=2).err
    Path("s.yaml").write_text(spec + "choices: {A: 0, B: 1}")
    assert cli("prompts", "s.yaml").lines[0]["reference"] == "B"
