"""What people pass on holds no private text or id, and singles out no patient."""

import csv
import json
import re
from pathlib import Path

import datasets
import pandas as pd
import pytest
from kit import FIXTURES, SECRET, Named, bmt_table, write_csv

import minimed

FORMATS = ["t.csv", "t.jsonl", "t.parquet", "t"]
FLAG = "--include-private-text"


def read_export(name):
    if name.endswith(".csv"):
        return list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines(keepends=True)))
    if name.endswith(".jsonl"):
        return [json.loads(line) for line in Path(name).read_text().splitlines()]
    return pd.read_parquet(name).to_dict("records") if "." in name else datasets.load_from_disk(name).to_list()


def read_page_rows(name):
    data = re.search(r'id="data-rows" type="application/json">(.*?)</script>', Path(name).read_text(), re.DOTALL)
    return json.loads(data[1])


def explain(prompt):
    grade = {"score": 4, "explanation": f"Right for {SECRET}."}
    return json.dumps(dict.fromkeys(("accuracy", "completeness", "clarity"), grade))


def doses(instance, response):
    return minimed.Grade({"doses": 2}, details=f"{SECRET} takes two.")


@pytest.mark.parametrize("name", FORMATS)
def test_a_private_export_has_numbers_and_scores_and_its_text_needs_the_flag(cli, name):
    private = {"tags": {"ward": SECRET}, "cluster": SECRET, "metadata": {"kin": SECRET}}
    instances = [minimed.Instance(f"{SECRET} {n}", f"{SECRET} fell {n} times.", SECRET, **private) for n in (7, 9)]
    model = Named("m", lambda prompt: f"<think>{SECRET}?</think>Call {SECRET}.")
    options = {"judges": Named("j", explain), "metrics": ["jury", doses], "out": "r"}
    run = minimed.evaluate(minimed.Benchmark("falls", instances), model, **options)
    assert FLAG in cli("export", "r", "--out", name).err
    rows = read_export(name)
    axes = ["j accuracy", "j completeness", "j clarity"]
    assert list(rows[0]) == ["scenario", "row", "status", "jury", "doses", *axes]
    assert [(int(row["row"]), float(row["jury"])) for row in rows] == [(1, 4), (2, 4)]
    assert not any(SECRET.encode() in path.read_bytes() for path in Path(name).glob("*"))
    cli("export", "r", "--out", name, FLAG)
    first = read_export(name)[0]
    assert list(first) == list(run.to_pandas())
    assert (first["id"], first["response"], first["ward"]) == (f"{SECRET} 7", f"Call {SECRET}.", SECRET)


def test_extracted_values_stay_out_and_each_fields_score_stays_in(cli):
    write_csv("notes.csv", [["note", "surgeon"], ["Seen.", SECRET], ["Seen again.", "Nobody else"]])
    Path("s.yaml").write_text("table: notes.csv\nprompt: '{note} {fields}'\nfields:\n  surgeon: {type: text}")
    minimed.evaluate("s.yaml", lambda prompt: json.dumps({"surgeon": SECRET}), out="r")
    cli("export", "r", "--out", "t.jsonl")
    assert [row["surgeon"] for row in read_export("t.jsonl")] == [1, 0]
    assert SECRET not in Path("t.jsonl").read_text()


@pytest.mark.parametrize("name", FORMATS)
def test_no_text_leaves_out_public_text_too(cli, name):
    run = minimed.evaluate("shc_bmt", lambda prompt: "A", data=FIXTURES, out="r")
    assert FLAG not in cli("export", "r", "--out", name).err
    assert read_export(name)[0]["prompt"] == run.instances[0].prompt
    cli("export", "r", "--out", name, "--no-text")
    rows = read_export(name)
    assert not {"id", "prompt", "response"} & set(rows[0])
    assert [(row["reference"], row["answer"]) for row in rows] == [(one.reference, "A") for one in run.instances]
    assert "contradict" in cli("export", "r", "--out", name, "--no-text", FLAG, code=2).err


def test_a_sample_keeps_its_row_numbers_in_every_trial(cli):
    run = minimed.evaluate("shc_bmt", lambda prompt: "A", data=bmt_table(), limit=3, trials=2, out="r")
    cli("export", "r", "--out", "t.jsonl")
    exported = [(row["row"], row["trial"]) for row in read_export("t.jsonl")]
    assert exported == [(int(one.id), one.trial) for one in run.instances] and max(exported)[0] > 3


def test_a_row_without_text_beside_public_ones_is_never_scored_as_an_empty_response(cli):
    scenarios = [f"shc_bmt:data_path={bmt_table(2)}", f"shc_sequoia:data_path={FIXTURES}"]
    minimed.evaluate(scenarios, lambda prompt: "A", out="r")
    cli("export", "r", "--out", "t.csv")
    assert [row["response"] for row in read_export("t.csv")][:3] == ["", "", "A"]
    assert "2 missing ids" in cli("score", scenarios[0], "--predictions", "t.csv", code=2).err


def test_an_export_of_unit_tests_has_the_text_of_only_those_that_are_not_private(cli):
    write_csv("notes.csv", [["mrn", "note", "label"], [SECRET, f"{SECRET} smokes.", "A"]])
    scenario = {"table": "notes.csv", "id": "mrn", "label": "label", "prompt": "Smoker? {note}"}
    Path("s.yaml").write_text(json.dumps(scenario | {"choices": {"A": "yes", "B": "no"}}))
    tests = {
        "made up": {"notes": ["Ann smokes."], "expect": "A"},
        "real": {"edit": {"append": "Signed."}},
    }
    Path("tests.yaml").write_text(json.dumps({"scenario": "s.yaml", "synthetic": True, "tests": tests}))
    minimed.run_tests("tests.yaml", lambda prompt: "A", out="r")
    cli("export", "r", "--out", "t.jsonl")
    made_up, *real = read_export("t.jsonl")
    assert "Ann smokes." in made_up["prompt"]
    assert {(row["metadata_test"], row["passed"]) for row in real} == {("real", None), ("real", 1)}
    assert SECRET.lower() not in Path("t.jsonl").read_text().lower()


def write_wards():
    """A table in which every group is large, and one patient is the only man of the east ward."""
    groups = [("F", "east")] * 12 + [("F", "west")] * 12 + [("M", "west")] * 12 + [("M", "east")]
    rows = [["Relapsed?", f"Visit {n}.", "AB"[n % 2], *pair] for n, pair in enumerate(groups)]
    return write_csv("wards.csv", [["prompt", "context", "label", "sex", "ward"], *rows])


def test_no_row_has_its_groups_without_the_flag_and_the_tables_keep_them(cli):
    minimed.evaluate("shc_bmt", lambda prompt: "A", data=write_wards(), by=["sex", "ward"], out="r")
    cli("report", "r", "--out", "page.html")
    assert [row["groups"] for row in read_page_rows("page.html")] == [[]] * 37
    assert "<td>sex=M<td>13" in Path("page.html").read_text()
    cli("export", "r", "--out", "t.csv")
    assert not {"sex", "ward"} & set(read_export("t.csv")[0])
    cli("report", "r", "--out", "page.html", FLAG)
    assert read_page_rows("page.html")[-1]["groups"] == ["sex=M", "ward=east"]


@pytest.mark.parametrize("name", ["page.html", "table.md", "table.csv"])
def test_a_stored_group_of_one_patient_is_left_out_with_its_warning(cli, name):
    def model(prompt):
        number = int(re.search(r"Visit (\d+)", prompt)[1])
        return ("AB" if number < 24 else "BA")[number % 2]

    minimed.evaluate("shc_bmt", model, data=write_wards(), by=["sex", "ward"], out="r")
    assert any("sex=M" in text for text in minimed.Run.open("r").results[0].warnings)
    # As a release that pooled by other rules could have stored it: all the men's rows are on one note.
    lines = [json.loads(line) for line in Path("r/instances.jsonl").read_text().splitlines()]
    for line in lines[24:]:
        line |= {"prompt": lines[-1]["prompt"], "span": lines[-1]["span"]}
    Path("r/instances.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    shown = cli("report", "r", "--out", name).err + Path(name).read_text()
    assert "ward=east" in shown and "sex=M" not in shown
