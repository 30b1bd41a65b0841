import csv
from pathlib import Path

import pytest
from kit import FIXTURES, scores, write_csv, write_jsonl
from servers import VERDICT, weighed

import minimed


def test_an_export_scores_the_same_when_read_back(cli, standin):
    cli("run", "clear", "--data", FIXTURES, "--model", "openai/candidate", "--base-url", standin().url, "--out", "a")
    cli("export", "a", "--out", "a.jsonl")
    cli("score", "clear", "--data", FIXTURES, "--predictions", "a.jsonl", "--out", "b")
    assert scores("a") == scores("b")


def test_every_export_format_holds_every_column_and_formulas_stay_text(cli):
    import datasets

    replies = iter(["", "=1+1", "+1", " -1", "@SUM(A1)"])
    judge = {"judges": [lambda prompt: VERDICT], "metrics": "jury"}
    run = minimed.evaluate("mtsamples_procedures", lambda prompt: next(replies), data=FIXTURES, out="r", **judge)
    for out in ("t.csv", "t.parquet", "set"):
        cli("export", "r", "--out", out)
    with Path("t.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["response"] for row in rows] == ["", "'=1+1", "'+1", "' -1", "'@SUM(A1)"]
    for dataset in (
        run.to_dataset(),
        datasets.load_from_disk("set"),
        datasets.Dataset.from_parquet("t.parquet", cache_dir="c"),
    ):
        assert dataset.column_names == list(rows[0])
        assert (dataset[1]["response"], list(dataset["jury"])) == ("=1+1", [1, 4, 4, 4, 4])
    assert "part of a run" in cli("export", "r", "--out", "r/journal.jsonl", code=2).err
    assert "part of a run" in cli("export", "r", "--no-text", "--out", "r/calibration.json", code=2).err


def test_a_users_column_cannot_replace_a_probability(cli, serve):
    write_csv("t.csv", [["prompt", "context", "label", "probability_A"], ["Relapsed?", "Well.", "A", "high"]])
    server = serve(lambda *_: weighed({"A": 0.75, "B": 0.25}))
    model = ["--model", "openai/candidate", "--base-url", server.url, "--probabilities"]
    cli("run", "shc_bmt_med", "--data", "t.csv", *model, "--by", "probability_A", "--out", "r")
    (row,) = minimed.Run.open("r").to_pandas().to_dict("records")
    assert row["column_probability_A"] == "high" and row["probability_A"] == pytest.approx(0.75)


def test_a_column_keeps_its_name_beside_a_custom_score_of_that_name():
    rows = [{"prompt": "Relapsed?", "context": f"Visit {n}.", "label": "A", "Dose": "low"} for n in range(12)]
    options = {"data": write_jsonl("t.jsonl", rows), "by": "Dose", "metrics": [lambda *_: {"Dose": 2}]}
    first = minimed.evaluate("shc_bmt", "baseline/majority", **options).to_pandas().iloc[0]
    assert (first["Dose"], first["score_Dose"]) == ("low", 2)
