"""Choosing between extraction models, gating on a field, and unit tests of fields."""

import datetime
import json
import re

import pytest
from abstraction import SCENARIO, drop_last_drug, extract, run_charts, write_charts
from kit import SECRET, outcome

import minimed


def test_a_comparison_names_the_field_that_differs_although_the_main_score_does_not(cli):
    write_charts()
    run_charts("one", lambda _, values: values | {"drugs": [*values["drugs"], "extra"]})
    run_charts("two", lambda _, values: values | {"drugs": [*values["drugs"], "extra", "more"]})
    comparison = cli("compare", "one", "two", "--json").json
    assert comparison["comparisons"][0]["verdict"] == "no_difference"
    by_field = {pair["field"]: pair for pair in comparison["fields"]}
    assert [pair["verdict"] for pair in by_field.values()] == ["no_difference", "no_difference", "worse"]
    assert by_field["drugs"]["p_holm"] == pytest.approx(3 * by_field["drugs"]["p"])
    text = cli("compare", "one", "two").out
    assert re.search(
        r"allowing for 3 comparisons, one is better than two on drugs \(F1 0.\d\d against", " ".join(text.split())
    )
    assert (
        re.search(r"(drugs: (one|two) .* 0\.\d\d \(0\.\d\d to 0\.\d\d\)\n){2}", text)
        and max(map(len, text.splitlines())) <= 80
    )


def test_a_field_that_is_always_absent_is_compared_by_its_spurious_values(column):
    scenario = column({"type": "text"}, [""] * 20, blank="absent")
    runs = minimed.evaluate(scenario, [lambda prompt: '{"x": null}', lambda prompt: '{"x": "gout"}'])
    assert "x (0 spurious values against 20)" in minimed.compare(*runs).conclusions[0]


def test_several_models_are_ranked_with_their_fields_and_cost(cli, serve):
    server = serve(lambda seen: extract(seen.prompt, *[drop_last_drug] * (seen.model == "d")))
    models = [word for name in "abcd" for word in ("--model", f"openai/{name}")]
    text = cli("run", write_charts(), *models, "--base-url", server.url, "--by", "sex").out
    assert text.count("drugs: openai/") == 4 and "sex=M" in text and max(map(len, text.splitlines())) <= 80
    assert 'Answering "absent" to everything scores' in text and "better than openai/d on drugs" in " ".join(
        text.split()
    )


@pytest.mark.parametrize("metric", ["field_accuracy", "all_fields", "drugs", "drugs.f1", "drugs.recall"])
def test_the_gate_works_on_a_baseline_as_on_its_run(cli, metric):
    write_charts(240)
    run_charts("old"), run_charts("same"), run_charts("new", drop_last_drug)
    cli("export", "old", "--out", "b.json", "--no-text")
    gate = ["--metric", metric, "--require-no-worse", 0.1, "--json"]
    cli("compare", "b.json", "same", *gate)
    from_run, from_file = (cli("compare", old, "new", *gate, code=1).json for old in ("old", "b.json"))
    assert from_run["gate"] == from_file["gate"] and from_run["gate"][0]["verdict"] == "worse"
    assert from_run["fields"] == from_file["fields"]


def test_a_gate_warns_of_a_worse_field_that_it_does_not_check(cli):
    write_charts(cluster="patient")
    run_charts("old"), run_charts("new", drop_last_drug)
    assert "clearly worse in drugs.f1" in cli("compare", "old", "new", "--metric", "ef.f1", "--fail-if-worse").err
    small = cli("compare", "old", "new", "--metric", "ef.precision", "--require-no-worse", 0.05, code=1).out
    assert re.search(r"needs about [\d,]+ notes from \d+ patients", " ".join(small.split()))


def test_require_takes_a_fields_figures():
    write_charts()
    run = run_charts("m", drop_last_drug, require={"drugs.precision": 0.8, "drugs.recall": 0.8, "ef": 0.9})
    assert [requirement.passed for requirement in run.summary.requirements] == [True, False, True]


def test_runs_that_were_scored_by_different_rules_are_not_compared(cli):
    write_charts()
    run_charts("one")
    write_charts(fields=SCENARIO["fields"] | {"ef": {"type": "number", "tolerance": 2, "description": "LVEF"}})
    run_charts("reworded")
    write_charts(fields=SCENARIO["fields"] | {"ef": {"type": "number", "tolerance": 9}})
    run_charts("lenient")
    assert "The prompts differ" in cli("compare", "one", "reworded").err
    assert "scored differently" in cli("compare", "one", "lenient", code=2).err
    assert "ranked apart" in cli("report", "one", "lenient", "--out", "r.md").err


ECHO = {
    "fields": {"ef": {"type": "number", "tolerance": 2}, "drugs": "list", "seen": "date"},
    "prompt": "{note} {fields}",
}


def take_first_number(prompt):
    number = re.search(r"\d+", prompt)
    return json.dumps({"ef": number and number[0], "drugs": ["B", "a"], "seen": "4 March 2024"})


@pytest.mark.parametrize(
    ("test", "reasons"),
    [
        ({"notes": "EF {n}%.", "values": {"n": [30, 55]}, "expect": {"ef": "{n}"}}, []),
        ({"notes": "EF 54%.", "expect": {"ef": 55, "drugs": ["a", "b"], "seen": datetime.date(2024, 3, 4)}}, []),
        ({"notes": ["No echo.", "Aged 70."], "expect": {"ef": None}}, ["Expected ef to be absent, but got 70."]),
        ({"notes": "EF 55%.", "expect": {"ef": "null"}}, ["Expected ef to be absent, but got 55."]),
        ({"notes": "EF 55%.", "expect": {"drugs": "a"}}, ["Expected drugs to be a, but got B; a."]),
        ({"notes": "EF 55%.", "expect": {"ef": 55, "contains": "gout"}}, ['Expected "gout" in the response.']),
        ({"notes": "EF 55%.", "edit": {"append": "Aged 70."}}, []),
        ({"notes": "EF 55%.", "edit": {"prepend": "Aged 70."}}, ["Expected ef to be 55, but got 70."]),
    ],
)
def test_a_unit_test_checks_the_fields_that_it_names(test, reasons):
    result = outcome(test, take_first_number, ECHO)
    assert [failure.reason for failure in result.failures] == reasons and result.passed == (not reasons)


def test_an_unreadable_response_fails_a_test_that_expects_an_absent_value():
    assert not outcome({"notes": "No echo.", "expect": {"ef": None}}, lambda prompt: "None.", ECHO).passed


@pytest.mark.parametrize(
    ("expect", "words"), [({"eff": 5}, "Did you mean ef"), ({"ef": "high"}, "not a number"), ("yes", "extracts fields")]
)
def test_an_expectation_that_does_not_suit_the_fields_is_refused(expect, words):
    with pytest.raises(minimed.InputError, match=words):
        outcome({"notes": "A note.", "expect": expect}, take_first_number, ECHO)


def test_a_test_on_a_private_table_names_the_field_but_no_value_and_a_constant_model_fails():
    def distracted(prompt):
        return extract(prompt, lambda _, values: values | {"drugs": [SECRET]} if "Allergic" in prompt else values)

    test = {"edit": {"append": "Allergic to nothing."}}
    result = outcome(test, distracted, write_charts(6))
    assert {failure.reason for failure in result.failures} == {"drugs is wrong."}
    assert not re.search(f"{SECRET}|zolam", repr(result.failures))
    assert outcome(test, extract, "charts.yaml").passed and not outcome(test, lambda p: "{}", "charts.yaml").passed
