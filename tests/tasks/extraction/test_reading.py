"""Responses that give the table's value in another form, and those that only seem to."""

import json
import subprocess
import sys

import pytest
from kit import outcome, records, write_jsonl

NUMBER, DATE, TEXT, LIST = ({"type": name} for name in ("number", "date", "text", "list"))


@pytest.fixture
def judge(cli, column):
    """Scores pairs of a cell and a response's value, and returns the outcome of each."""

    def run(field, pairs, out="r", key="x"):
        file = column(field, [cell for cell, _ in pairs], blank="absent")
        write_jsonl("p.jsonl", [{"id": n, "response": json.dumps({key: v})} for n, (_, v) in enumerate(pairs, 1)])
        cli("score", file, "--predictions", "p.jsonl", "--out", out)
        kinds = ("correct", "incorrect", "missing", "spurious")
        return ["+".join(k for k, n in zip(kinds, r["counts"]["x"], strict=True) if n) for r in records(out)]

    return run


def test_a_number_is_converted_to_its_cells_unit(judge):
    same = {
        "40 mcg": ["0.04 mg", "0.04 Mg", "40 µg", "40 ug", "40 MICROGRAMS", 40, "40 tablets", "0.04 mg PO daily"],
        "40": ["40 mg", "40 mL"],
        "2 mL": ["2 cc", "2 drops", "2 gtt", {"value": 0.002, "unit": "L"}],
        "12 IU": ["12 units", "12 U"],
        "4 mEq/L": ["4 mmol/L", "4 mM"],
        "90 mmHg": ["90 mm Hg"],
        "100 mg/dL": ["1 g/L", "0.1 g/100 mL"],
        "60%": ["60 percent"],
        "2 lbs": ["32 oz"],
        "104 °F": ["40 °C", "40 degrees Celsius"],
        "2 mg/kg/day": ["2000 mcg/kg per day"],
        "5 mg/day": ["5 mg daily"],
        "7 x 10^9/L": ["7,000 cells/µL", "7 K/uL"],
        "58 mL/min/1.73 m2": ["58 mL/min"],
        "30 kg/m²": ["30 kg/m^2"],
        "18 months": ["1.5 years old"],
    }
    different = {
        "40 mcg": ["40 mg", "40 Mg", "40 mL", "40 units", "40 mEq", "40 mcg/kg", {"value": 40, "unit": "mg"}],
        "70 kg": ["70 lbs"],
        "38 °C": ["38 F"],
        "5%": ["50 mmol/mol", "5 mg"],
        "6 mmol/L": ["6 mg/dL"],
    }
    for table, expected in ((same, "correct"), (different, "incorrect")):
        pairs = [(cell, value) for cell, values in table.items() for value in values]
        outcomes = judge(NUMBER, pairs, out=expected)
        assert [pair for pair, one in zip(pairs, outcomes, strict=True) if one != expected] == []


def test_tolerance_is_in_the_tables_unit(judge):
    pairs = [("80 kg", "178 lb"), ("80 kg", "180 lb"), ("500 mcg", "1 mg")]
    assert judge(NUMBER | {"tolerance": 1}, pairs) == ["correct", "incorrect", "incorrect"]


def test_a_stored_run_keeps_its_units_and_other_units_are_other_rules(cli, judge):
    judge(NUMBER, [("3 mg", "3 g"), ("4 mg", "0.004 g")], out="a")
    judge(NUMBER, [("3 g", "3 g"), ("4 g", "0.004 g")], out="b")
    assert [json.loads(record["answer"])["x"] for record in records("a")] == [3000, 4]
    cli("score", "a", "--out", "again")
    assert [record["scores"]["x"] for record in records("again")] == [0, 1]
    assert "scored differently" in " ".join(cli("compare", "a", "b", code=2).err.split())


@pytest.mark.parametrize(("dose", "passes"), [("0.1 mg", True), ("100 mg", False), ("100 mL", False), (100, True)])
def test_a_unit_test_checks_the_unit(dose, passes):
    scenario = {"fields": {"dose": "number"}, "prompt": "{note} {fields}"}
    test = {"notes": "Takes 100 mcg.", "expect": {"dose": "100 mcg"}}
    assert bool(outcome(test, lambda _: json.dumps({"dose": dose}), scenario).passed) == passes


def test_pint_is_loaded_only_when_two_units_differ():
    check = "convert(1, 'MCG', 'µg'); convert(1, 'tablets', 'mg'); assert 'pint' not in sys.modules"
    code = f"import sys; from minimed.tasks.extraction.numbers import convert; {check}"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("field", [NUMBER, DATE, TEXT, LIST, {"choices": ["yes", "no"]}])
def test_not_stated_is_absent_in_the_table_and_in_a_response(judge, field):
    words = ["Not stated", "n/a", "NA", "not mentioned in the note.", "Unknown", "not_documented", "-", "(unspecified)"]
    assert set(judge(field, [pair for word in words for pair in ((word, None), ("", word))])) == {""}


def test_a_word_that_may_be_a_finding_stays_a_value(judge):
    pairs = [("none", "None"), ("", "None"), ("absent", None), ("Na", None)]
    assert judge(TEXT, pairs, out="a") == ["correct", "spurious", "missing", "missing"]
    pairs = [("unknown", "Unknown"), ("unknown", None), ("unknown", "not stated")]
    assert judge({"choices": ["yes", "unknown"]}, pairs, out="b") == ["correct", "missing", "missing"]
    assert judge(LIST, [("none", []), ("", ["None"])], out="c") == ["", ""]


def test_a_list_may_be_a_string_or_hold_objects(judge):
    forms = ['["a", "b"]', "['b', 'a']", [{"name": "a", "dose": "5 mg"}, {"Value": "b"}], [{"drug": "a"}, "b"]]
    wrong = [[{"a": True}, {"b": False}], [{"drug": "a", "stopped": "b"}]]
    assert judge(LIST, [("a; b", form) for form in forms + wrong]) == ["correct"] * 4 + ["missing+spurious"] * 2


def test_a_list_in_one_text_may_have_commas_unless_the_table_has_them_in_an_item(judge):
    pairs = [("a; b", "a, b"), ("a; b", "[b, a]"), ("gout, left", "Gout, left"), ("a; b", ["a, b"])]
    assert judge(LIST, pairs) == ["correct"] * 3 + ["missing+spurious"]


def test_typographic_hyphens_are_plain_ones(judge):
    assert judge(TEXT, [("B-cell", "B\u2011cell"), ("B\u2013cell", "B-cell")], out="a") == ["correct"] * 2
    assert judge(DATE, [("2031-07-09", "2031\u201107\u201109")], out="b") == ["correct"]
    assert judge(NUMBER, [("-3", "\u20113"), ("3", "3\u20115")], out="c") == ["correct", "incorrect"]


@pytest.mark.parametrize(
    ("names", "response", "right"),
    [
        (["peak_flow"], r'{"peak\_flow": 1}', [1]),
        (["peak_flow"], '{"PeakFlow": 1}', [1]),
        (["peak flow"], '{"peak-flow: ": 1}', [1]),
        (["cd4+", "cd4-"], '{"CD4+": 1}', [1, 0]),
        (["a_bc", "ab_c"], '{"abc": 2, "a_bc": 1}', [1, 0]),
        (["n"], 'First: {"n": 2}. But that is last year\'s.\n\n**Final answer:**\n```json\n{"n": 1}\n```', [1]),
    ],
)
def test_a_key_may_be_spelled_otherwise_if_it_fits_one_field(cli, names, response, right):
    write_jsonl("t.jsonl", [{"note": "One."} | dict.fromkeys(names, 1)])
    write_jsonl("s.yaml", [{"table": "t.jsonl", "prompt": "{note} {fields}", "fields": dict.fromkeys(names, "number")}])
    cli("score", "s.yaml", "--predictions", write_jsonl("p.jsonl", [{"id": 1, "response": response}]), "--out", "r")
    assert [records("r")[0]["scores"][name] for name in names] == right
