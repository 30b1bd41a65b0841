"""Requests and results follow from the journal alone."""

import json
from pathlib import Path

from kit import FIXTURES, bmt_table, records, write_csv
from servers import VERDICT

import minimed
from minimed.api.running import plan_run
from minimed.engine.grading import GradingThread
from minimed.engine.records import make_records
from minimed.options import parse_options


def test_each_response_in_the_journal_decides_which_calls_are_pending():
    options = parse_options({"data": FIXTURES, "judges": [str, repr], "metrics": "jury"})
    (plan,) = plan_run("mtsamples_procedures", [str], options)

    def list_records():
        return make_records(plan, journal, GradingThread(plan).finish(journal), {})

    item = plan.items[0]
    assert item.list_pending_calls({}) == [item.call]
    assert item.list_pending_calls({item.call.key: minimed.Completion("", "blocked")}) == []
    journal = {item.call.key: minimed.Completion("Rest.")}
    first, second = item.list_pending_calls(journal)
    assert "Rest." in first.request.prompt
    journal[first.key] = minimed.Completion(VERDICT)
    assert item.list_pending_calls(journal) == [second]
    assert (list_records()[0].scores, len(list_records()[0].verdicts)) == ({}, 1)
    journal[second.key] = minimed.Completion(VERDICT.replace("4", "2"))
    done, unasked, *_ = list_records()
    assert (done.scores, unasked.status) == ({"jury": 3}, "failed")


def test_results_are_read_from_the_journal_which_may_hold_fields_of_a_later_release(cli, serve):
    words = ["run", "shc_bmt", "--data", bmt_table(1), "--model", "openai/m", "--base-url", serve().url, "--out", "r"]
    cli(*words)
    line = json.loads(Path("r/journal.jsonl").read_text())
    assert line["reply"]["seconds"] >= 0
    line["reply"] |= {"text": "B", "mood": "cheerful"}
    Path("r/journal.jsonl").write_text(json.dumps(line) + "\n")
    cli(*words)
    assert records("r")[0]["response"] == "B"


def test_imported_replies_seed_the_journal_once_and_rows_with_one_prompt_keep_their_own(cli):
    write_csv("homelessness.csv", [["text", "result_human"], ["Same.", 1], ["Same.", 0]])
    write_csv("replies.csv", [["id", "response"], [1, "A"], [2, "C"]])
    for _ in range(2):
        cli("score", "clear", "--data", "homelessness.csv", "--predictions", "replies.csv", "--out", "r")
    stored = [json.loads(line)["reply"]["text"] for line in Path("r/journal.jsonl").read_text().splitlines()]
    assert stored == [record["response"] for record in records("r")] == ["A", "C"]


def test_a_baselines_new_replies_replace_its_old_ones(cli):
    write_csv("bmt.csv", [["prompt", "context", "label"], *(["q", n, label] for n, label in enumerate("BBA"))])
    words = ["run", "shc_bmt", "--data", "bmt.csv", "--model", "baseline/majority", "--out", "r"]
    cli(*words, "--limit", 1)
    assert [record["response"] for record in records("r")] == ["A"]
    cli(*words)
    assert [record["response"] for record in records("r")] == ["B"] * 3
