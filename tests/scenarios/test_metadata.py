"""Task data that travel with an instance to custom metrics."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from kit import FIXTURES, SECRET, records, write_csv, write_jsonl, write_xlsx

import minimed
from minimed import Benchmark, Instance

HEADER = ["note", "advice", "Allergy", "weight"]
ROWS = [["Cough.", "Rest.", f" {SECRET}'s penicillin ", 70], ["Rash.", "Cream.", " ", 8.5], ["Gout.", "Ice.", "", ""]]
METADATA = [
    {"allergy": f"{SECRET}'s penicillin", "weight": "70"},
    {"allergy": "", "weight": "8.5"},
    {"allergy": "", "weight": ""},
]


def scenario(table="t.csv", metadata="[allergy, weight]"):
    Path("s.yaml").write_text(f"table: {table}\nreference: advice\nprompt: '{{note}}'\nmetadata: {metadata}\n")
    return "s.yaml"


def has_allergy(instance, response):
    return bool(instance.metadata["allergy"])


def test_a_scenario_files_columns_become_text_in_every_format():
    write_csv("t.csv", [HEADER, *ROWS])
    write_xlsx("t.xlsx", notes=[HEADER, *ROWS])
    write_jsonl("t.jsonl", [dict(zip(HEADER, (cell or None for cell in row), strict=True)) for row in ROWS])
    for table in ("t.csv", "t.xlsx", "t.jsonl"):
        assert [instance.metadata for instance in minimed.load(scenario(table))] == METADATA


def test_a_missing_column_or_a_spreadsheet_error_is_named(cli):
    write_csv("t.csv", [HEADER, *ROWS, ["Fall.", "Scan.", "#N/A", 60]])
    assert "no column named height" in cli("count", scenario(metadata="height"), code=2).err
    assert "#N/A in allergy: row 4" in cli("count", scenario(), code=2).err


def test_it_reaches_metrics_is_stored_and_exported_and_is_neither_sliced_nor_shown(cli):
    write_csv("t.csv", [HEADER, *ROWS])
    run = minimed.evaluate(scenario(), str, metrics=[has_allergy], out="r")
    Path("t.csv").unlink()
    for scored in (run, minimed.score("r", metrics=[has_allergy])):
        assert [record.scores["has_allergy"] for record in scored.instances] == [1, 0, 0]
        assert list(scored.results[0].slices) == ["leak_free"]
    assert [record["metadata"] for record in records("r")] == METADATA
    assert list(run.to_pandas()["metadata_weight"]) == ["70", "8.5", ""]
    cli("report", "r", "--out", "page.html")
    cli("export", "r", "--no-text", "--out", "baseline.json")
    assert not any(SECRET in Path(name).read_text() for name in ("page.html", "baseline.json", "r/summary.json"))


def test_it_is_part_of_the_data_hash():
    def hash_data(rows, metadata):
        write_csv("t.csv", [HEADER, *rows])
        return minimed.load(scenario(metadata=metadata)).benchmarks[0].about.data_hash

    edited = [[*ROWS[0][:3], 71], *ROWS[1:]]
    assert hash_data(ROWS, "[]") == hash_data(edited, "[]")
    assert len({hash_data(ROWS, "[]"), hash_data(ROWS, "weight"), hash_data(edited, "weight")}) == 3
    made = [Benchmark("b", [Instance("1", "Hello", "Hi", metadata=one)]) for one in ({}, {"kg": 1}, {"kg": 2})]
    assert len({minimed.load(benchmark).benchmarks[0].about.data_hash for benchmark in made}) == 3


def test_adding_it_to_public_instances_makes_them_private():
    (public,) = minimed.load("shc_bmt", data=FIXTURES).benchmarks
    annotated = replace(public, instances=[replace(i, metadata={"patient": SECRET}) for i in public.instances])
    assert [minimed.load(one).benchmarks[0].about.private for one in (public, annotated)] == [False, True]


def test_a_metric_sees_the_same_values_in_a_run_and_when_it_is_scored_again():
    seen = []

    def remember(instance, response):
        seen.append(instance.metadata)
        return 1

    benchmark = Benchmark("b", [Instance("1", "Hello", "Hi", metadata={"range": (1, 2.5), "by": {3: None}})])
    run = minimed.evaluate(benchmark, str, metrics=[remember])
    minimed.score(run, metrics=[remember])
    assert seen == [{"range": [1, 2.5], "by": {"3": None}}] * 2
    assert json.loads(run.to_pandas()["metadata_range"][0]) == [1, 2.5]


@pytest.mark.parametrize("metadata", [{"drugs": {SECRET}}, {"kg": float("nan")}, [SECRET], None])
def test_what_cannot_be_stored_is_refused_before_any_request(metadata):
    benchmark = Benchmark("b", [Instance(SECRET, "Hello", "Hi", metadata=metadata)])
    with pytest.raises(minimed.InputError, match="metadata of instance 1 cannot be stored") as error:
        minimed.evaluate(benchmark, pytest.fail)
    assert SECRET not in str(error.value)


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        (Instance(f"{SECRET} 1", "Pain?", "A"), "these repeat: instance 1, instance 2"),
        (Instance(SECRET, "Pain?", "C"), "not a letter of `choices`: instance 2"),
        (Instance(SECRET, "Pain?", "A", options={"C": "maybe"}), "every letter of the options: instance 2"),
    ],
)
def test_a_wrong_instance_is_named_by_its_number_since_its_id_may_be_a_patients(wrong, says):
    with pytest.raises(minimed.InputError, match=says) as error:
        minimed.load(Benchmark("b", [Instance(f"{SECRET} 1", "Fever?", "A"), wrong], {"A": "yes", "B": "no"}))
    assert SECRET not in str(error.value)
