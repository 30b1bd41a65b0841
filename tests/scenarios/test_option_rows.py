"""How the key of a multiple-choice row is read."""

import json
from pathlib import Path

import pytest
from kit import write_csv, write_jsonl

import minimed

GROUPS = ["O", "A", "AB", "B"]
DRUGS = ["Digoxin", "Lithium", "Heparin"]


def scenario(rows, more=""):
    write_jsonl("t.jsonl", [{"q": f"Q{n}", "opts": options, "key": key} for n, (options, key) in enumerate(rows)])
    Path("s.yaml").write_text(f'table: t.jsonl\nlabel: key\noptions: opts\nprompt: "{{q}}\\n{{options}}"\n{more}')
    return "s.yaml"


@pytest.mark.parametrize(
    ("rows", "more", "letters", "warning"),
    [
        ([(GROUPS, "A"), (DRUGS, "Lithium")], "", "BB", ""),
        ([(GROUPS, "A"), (DRUGS, "C")], "", "AC", ""),
        ([(GROUPS, "A"), (DRUGS, "C"), (DRUGS, "Digoxin")], "", "ACA", "another's text in 1 row: row 1"),
        ([(DRUGS, "C"), (DRUGS, "Digoxin"), (DRUGS, "Lithium")], "", "CAB", "read as a letter or number in 1 row"),
        ([(DRUGS, "A"), ({"1": "p", "2": "q"}, "B")], "", "AB", "first option is missing in 1 row: row 2"),
        ([([10, 1, 0], 10), ([2, 1, 0], 0)], "choices: {A: 0, B: 1, C: 2}", "AC", "another's text in 1 row: row 2"),
        ([(GROUPS, "B")], "", "B", "read as the letter"),
        ([([12, 24, 33], 33), ([4, 2, 1], 1)], "", "CC", ""),
        ([([4, 2, 1], 1), (DRUGS, 2)], "choices: {A: 0, B: 1, C: 2}", "BC", ""),
        ([(["5 mg", "5 Mg"], "5 Mg"), (["No", "Yes"], True)], "", "BB", ""),
        ([([*DRUGS, "Digoxin"], "D"), ([*DRUGS, "Digoxin"], "B")], "", "DB", "stands twice in 1 row"),
        *(
            ([(dict(zip("123", DRUGS, strict=True)), key) for key in (3, 1)], choices, "CA", "")
            for choices in ("", "choices: {A: 1, B: 2, C: 3}", "choices: {B: 1, C: 2, D: 3}")
        ),
        ([(dict(zip("123", DRUGS, strict=True)), 0)], "choices: {A: 0, B: 1, C: 2}", "A", ""),
        ([([None, "Rest", "Ice"], "C"), (DRUGS, "A")], "", "CA", "first option is missing"),
    ],
)
def test_the_whole_column_decides_whether_keys_are_letters_numbers_or_texts(rows, more, letters, warning):
    (benchmark,) = minimed.load(scenario(rows, more)).benchmarks
    assert "".join(instance.reference for instance in benchmark.instances) == letters
    assert warning in "".join(benchmark.about.warnings) and bool(warning) == bool(benchmark.about.warnings)


def test_options_that_are_numbered_from_1_are_lettered_from_a():
    assert minimed.load(scenario([({"1": "Rest", "2": "Ice"}, 2)]))[0].prompt == "Q0\nA. Rest\nB. Ice"


@pytest.mark.parametrize(
    "options", [json.dumps(DRUGS), [{"label": "A", "text": "Rest"}, {"label": "B", "text": "Ice"}]]
)
def test_options_in_another_shape_get_a_message_that_names_the_column_and_the_shapes(cli, options):
    message = cli("prompts", scenario([(options, "B")]), code=2).err
    assert "no options in opts" in message and "JSON list of texts" in message and "saved as text" in message


def yes_or_no(labels, choices="{A: yes, B: no}"):
    write_csv("t.csv", [["note", "fell"], *([f"Visit {n}.", label] for n, label in enumerate(labels))])
    Path("s.yaml").write_text(f"table: t.csv\nlabel: fell\nchoices: {choices}\nprompt: '{{note}}'")
    return "s.yaml"


@pytest.mark.parametrize("choices", ["{A: yes, B: no}", "{A: Y, B: N}", "{A: true, B: false}"])
def test_y_and_true_mean_yes(choices):
    suite = minimed.load(yes_or_no(["Y", "n", "TRUE", False, "Yes", "no"], choices))
    assert "".join(instance.reference for instance in suite) == "ABABAB"


def test_many_rows_with_a_few_other_labels_are_not_to_be_skipped(cli):
    message = cli("prompts", yes_or_no(["yes", 1, 0, 1, 0, "?"]), code=2).err
    assert "Add them to `choices`" in message and "--skip-bad-rows" not in message
    assert "--skip-bad-rows" in cli("prompts", yes_or_no(["yes", "no", "yse", ""]), code=2).err


def test_options_are_never_dropped_in_silence():
    with pytest.raises(minimed.InputError, match="more than 26 options"):
        minimed.load(scenario([([f"drug {n}" for n in range(27)], "A")]))
    path = Path(scenario([([f"drug {n}" for n in range(26)], "A")]))
    path.write_text(path.read_text().replace("{options}", ""))
    assert "does not show the options" in minimed.load(path).benchmarks[0].about.warnings[0]
