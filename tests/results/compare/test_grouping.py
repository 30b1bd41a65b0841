"""A report gives the true reason why it ranks the runs on one scenario apart."""

import json
from pathlib import Path

from fact_judge import judge
from kit import Named, bmt_table, records, write_csv, write_jsonl

import minimed


def test_runs_whose_facts_other_judges_checked_differ_in_their_grading(cli):
    write_csv("visits.csv", [("transcript", "a"), ("The knee is sore.", "The knee is sore.")])
    for name in ("one", "two"):
        keys = {"table": "visits.csv", "note": "transcript", "response": "a"}
        minimed.score(keys, judges=[Named(name, judge)], out=name)
    assert "differ in their grading, so they are ranked apart" in cli("report", "one", "two", "--out", "r.md").err


def test_runs_whose_responses_another_release_read_otherwise_differ_in_their_version(cli):
    for name in ("old", "new"):
        minimed.evaluate("shc_bmt", Named(name, lambda _: "A"), data=bmt_table(), out=name)
    write_jsonl("old/instances.jsonl", [record | {"answer": "B"} for record in records("old")])
    summary = Path("old/summary.json")
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"version": "0.2.0"}))
    assert "by other rules" in cli("compare", "old", "new", code=2).err
    assert "differ in their version, so they are ranked apart" in cli("report", "old", "new", "--out", "r.md").err
