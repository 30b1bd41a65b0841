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
    ("rows", "more", "letters"),
    [
        ([(GROUPS, "A"), (DRUGS, "Lithium")], "", "BB"),
        ([(GROUPS, "A"), (DRUGS, "C")], "", "AC"),
        ([(DRUGS, "C"), (DRUGS, "Digoxin"), (DRUGS, "Lithium")], "", "CAB"),
        ([([12, 24, 33], 33), ([4, 2, 1], 1)], "", "CC"),
        ([([4, 2, 1], 1), (DRUGS, 2)], "choices: {A: 0, B: 1, C: 2}", "BC"),
        ([(["5 mg", "5 Mg"], "5 Mg"), (["No", "Yes"], True)], "", "BB"),
        ([([*DRUGS, "Digoxin"], "B"), ([None, "Rest", "Ice"], "Ice")], "", "BC"),
        *(
            ([(dict(zip("123", DRUGS, strict=True)), key) for key in (3, 1)], choices, "CA")
            for choices in ("", "choices: {A: 1, B: 2, C: 3}", "choices: {B: 1, C: 2, D: 3}")
        ),
        ([(dict(zip("123", DRUGS, strict=True)), 0)], "choices: {A: 0, B: 1, C: 2}", "A"),
    ],
)
def test_the_whole_column_decides_whether_keys_are_letters_numbers_or_texts(rows, more, letters):
    (benchmark,) = minimed.load(scenario(rows, more)).benchmarks
    assert "".join(instance.reference for instance in benchmark.instances) == letters
    assert not benchmark.about.warnings


@pytest.mark.parametrize(
    ("rows", "more", "says"),
    [
        ([(GROUPS, "A"), (DRUGS, "C"), (DRUGS, "Digoxin")], "", "another's text as its key.*: row 1 "),
        ([([10, 1, 0], 10), ([2, 1, 0], 0)], "choices: {A: 0, B: 1, C: 2}", "another's text as its key.*: row 2 "),
        ([(GROUPS, "B")], "", "another's text as its key"),
        ([(["Vitamin C", "Iron", "Zinc"], "C"), *[(DRUGS, "Lithium")] * 2], "", "end of another's text.*: row 1 "),
        ([(DRUGS, "A"), ({"1": "p", "2": "q"}, "B")], "", "no first option.*: row 2 "),
        ([([*DRUGS, "Digoxin"], "D"), (DRUGS, "B")], "", "stands twice.*: row 1 "),
    ],
)
def test_a_key_that_could_mean_two_options_is_a_bad_row(rows, more, says):
    with pytest.raises(minimed.InputError, match=says):
        minimed.load(scenario(rows, more))


@pytest.mark.parametrize(
    ("keys", "choices", "says"),
    [
        ([0, 1, 2, 1, 2], "{A: 1, B: 2, C: 3}", "has 0 and never 3"),
        ([1, 2, 3, 1, 2], "{A: 0, B: 1, C: 2}", "has 3 and never 0"),
    ],
)
def test_keys_that_count_from_another_number_cannot_be_skipped(cli, keys, choices, says):
    file = scenario([(DRUGS, key) for key in keys], f"choices: {choices}")
    for flags in ([], ["--skip-bad-rows"]):
        error = cli("prompts", file, *flags, code=2).err
        assert says in error and "--skip-bad-rows" not in error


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


@pytest.mark.parametrize(
    ("labels", "says"),
    [
        (["no", "no", "no", "x"], "One class has no usable row"),
        (["yes", "yes", "yes", "", ""], "One class has no usable row"),
        (["yes", "no", "yes", "no", "?", "?", "", "", ""], "share a label"),
        (["yes", "no", "p", "q", "r"], "most of the table"),
    ],
)
def test_skipping_is_not_advised_where_it_would_bias_the_result(cli, labels, says):
    message = cli("prompts", yes_or_no(labels), code=2).err
    assert says in message and "--skip-bad-rows" not in message


def test_a_column_of_1_and_2_is_not_read_as_one_of_1_and_0(cli):
    def skip(labels, code):
        return cli("prompts", yes_or_no(labels, "{A: 1, B: 0}"), "--skip-bad-rows", code=code)

    assert "has 2 and never 0" in skip([1, 1, 2], 2).err
    assert [line["reference"] for line in skip([1, 0, 2], 0).lines] == ["A", "B"]
    assert [line["reference"] for line in skip([0, 0, -1], 0).lines] == ["B", "B"]


@pytest.mark.parametrize(
    ("last_row", "says"), [([3, "", "yes"], "drop a whole class"), ([2, "Then fell.", "no"], "parts of one note")]
)
def test_skipping_is_not_advised_if_it_would_lose_a_class_or_a_part_of_a_note(cli, last_row, says):
    file = Path(yes_or_no([], "{A: yes, B: no}\nid: id"))
    write_csv("t.csv", [["id", "note", "fell"], [1, "Well.", "no"], [2, "Walked.", "no"], last_row])
    message = cli("prompts", file, code=2).err
    assert says in message and "--skip-bad-rows" not in message


def test_options_are_never_dropped_in_silence():
    with pytest.raises(minimed.InputError, match="more than 26 options"):
        minimed.load(scenario([([f"drug {n}" for n in range(27)], "A")]))
    path = Path(scenario([([f"drug {n}" for n in range(26)], "A")]))
    path.write_text(path.read_text().replace("{options}", ""))
    with pytest.raises(minimed.InputError, match="does not show the options in opts"):
        minimed.load(path)
    with pytest.raises(minimed.InputError, match="does not show the options in z;"):
        minimed.load({"table": "t", "label": "k", "options": ["x", "y", "z"], "prompt": "{note} {x} {y}"})
