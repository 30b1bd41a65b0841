"""Which responses are asked for again, and which are not, when a model or a table has changed."""

import sqlite3
from pathlib import Path

import pytest
from kit import FIXTURES, bmt_table, grading, lettered, notes_folder, records, snapshot
from servers import error, weighed

import minimed

PYTHON_MODEL = """from pathlib import Path


def model(prompt):
    with open("calls.txt", "a") as calls:
        calls.write(".")
    if "visit 3." in prompt and Path("broken").exists():
        raise RuntimeError
    return Path("answer.txt").read_text()
"""


def responses(folder):
    return {record["response"] for record in records(folder)}


def test_fresh_asks_again_whatever_the_folder_and_the_cache_hold_and_deletes_nothing(cli, serve):
    answer = ["A"]
    server = serve(lambda _: answer[0])
    words = ["run", "shc_bmt", "--data", FIXTURES, "--model", f"openai/m@{server.url}", "--json"]
    n = cli(*words, "--out", "r").json["model"]["received"]
    for answer[0] in "BC":
        journal = Path("r/journal.jsonl").read_bytes()
        assert cli(*words, "--out", "r", "--fresh", "--dry-run").json["models"][0]["requests"] == n
        assert cli(*words, "--out", "r", "--fresh").json["model"]["received"] == n
        assert responses("r") == {answer[0]} and Path("r/journal.jsonl").read_bytes().startswith(journal)
    for out in ("r", "elsewhere"):
        assert cli(*words, "--out", out).json["model"]["received"] == 0 and responses(out) == {"C"}
    cache = sqlite3.connect("cache/replies/replies.sqlite")
    assert cache.execute("SELECT count(*) FROM replies").fetchone() == (3 * n,)
    cache.close()


def test_an_incomplete_fresh_run_resumes_and_cannot_pass_for_the_old_one(cli, serve):
    state = {"answer": "A", "refuses": False}
    server = serve(lambda s: error(400, "No.") if state["refuses"] and "visit 9." in s.prompt else state["answer"])
    bmt_table()
    cli(*(words := [*lettered(server), "--fresh"]))
    state |= {"answer": "B", "refuses": True}
    cli(*words, code=3)
    assert responses("r") == {"A"}
    assert "has not finished" in cli("compare", "r", "r", "--fail-if-worse", code=2).err
    state["refuses"], sent = False, len(server.seen)
    cli(*words)
    assert (len(server.seen) - sent, responses("r")) == (1, {"B"})
    cli(*words)
    assert len(server.seen) - sent == 13


def test_fresh_reuses_the_verdicts_on_responses_that_have_not_changed(cli, serve):
    server = serve()
    words = ["run", "mtsamples_replicate", "--data", notes_folder(4), "--metrics", "jury", "--base-url", server.url]
    for _ in range(2):
        cli(*words, "--model", "openai/m", "--judge", "openai/j", "--fresh")
    assert sorted(seen.model for seen in server.seen) == ["j"] * 4 + ["m"] * 8


def test_a_python_model_is_asked_afresh_after_a_complete_run_and_resumed_after_another(cli):
    def run(answer, *flags, code=0):
        Path("answer.txt").write_text(answer), Path("calls.txt").write_text("")
        done = cli("run", "shc_bmt", "--data", "bmt.csv", "--model", "app.py", "--json", *flags, code=code)
        return len(Path("calls.txt").read_text()), responses(done.json["folder"]) - {""}

    bmt_table(), Path("app.py").write_text(PYTHON_MODEL)
    for answer in "AB":
        Path("broken").touch()
        assert run(answer, code=3) == (12, {"A"})  # the first result stays until the second is complete
        Path("broken").unlink()
        assert run(answer) == (1, {answer})
    assert run("A", "--limit", 5) == (5, {"A"})
    assert [run(answer, "--out", "r") for answer in "AB"] == [(12, {"A"}), (0, {"A"})]


def test_scoring_asks_a_python_judge_afresh():
    run, grade = minimed.evaluate("mtsamples_replicate", "baseline/copy", data=notes_folder(3), metrics="rouge"), [0]
    for grade[0] in (2, 4):
        rescored = minimed.score(run, judges=lambda _: grading(grade[0]), metrics="jury")
        assert rescored.results[0].metrics["jury"].mean == grade[0]


@pytest.mark.parametrize("out", [[], ["--out", "r"]])
def test_adding_or_correcting_one_row_of_a_private_table_makes_one_request(cli, serve, out):
    server = serve()
    words = [*lettered(server)[:-2], *out, "--json"]
    bmt_table(1000), cli(*words)
    bmt_table(1001)
    assert cli(*words, "--dry-run").json["models"][0]["requests"] == 1
    done = cli(*words)
    assert (len(server.seen), done.result["n"], "results are replaced" in done.err) == (1001, 1001, bool(out))
    Path("bmt.csv").write_text(Path("bmt.csv").read_text().replace("visit 7.", "visit seven."))
    assert (cli(*words).json["model"]["from_folder"], len(server.seen)) == (1000, 1002)


@pytest.mark.parametrize("flags", [["--out", "new"], ["--no-cache"], ["--fresh"]])
def test_a_new_out_still_asks_for_every_private_response(cli, serve, flags):
    words = lettered(server := serve())[:-2]
    bmt_table(12), cli(*words)
    bmt_table(13), cli(*words, *flags)
    assert len(server.seen) == 25


def test_adding_a_model_to_a_run_asks_only_that_model(cli, serve):
    bmt_table()
    cli(*(words := lettered(server := serve())))
    before, other = snapshot("r"), serve()
    cli(*words, "--model", "openai/second")
    assert before.items() <= snapshot("r").items()
    cli(*words, "--model", "openai/second", "--model", f"openai/second@{other.url}")
    assert (sorted(seen.model for seen in server.seen), len(other.seen)) == (["m"] * 12 + ["second"] * 12, 12)


def test_dropping_probabilities_asks_nothing(cli, serve):
    bmt_table()
    words = lettered(server := serve(lambda _: weighed({"A": 0.8, "B": 0.2})))
    cli(*words, "--probabilities")
    assert list(cli(*words, "--json").result["metrics"]) == ["answer_match", "exact_match"]
    assert (len(server.seen), responses("r")) == (12, {"A"})


def test_resuming_a_fresh_run_of_two_models_does_not_pay_for_the_finished_one_again(cli, serve):
    is_down = [True]
    server = serve(lambda seen: error(429, "insufficient_quota") if is_down[0] and seen.model == "b" else "A")
    bmt_table(6)
    command = [*lettered(server, "a"), "--model", "openai/b", "--fresh", "--patience", 0.1]
    cli(*command, code=3)
    is_down[0] = False
    for asked in ({"b"}, {"a", "b"}):  # it resumes, and only then starts over
        server.seen.clear()
        cli(*command)
        assert {seen.model for seen in server.seen} == asked
    assert "is a folder of runs (openai-a, openai-b)" in cli(*lettered(server, "a"), code=2).err


def test_a_fresh_run_whose_metric_fails_is_resumed(cli, serve):
    server = serve()
    bmt_table(3)
    Path("m.py").write_text("def metric(instance, response):\n    import asyncio\n    raise asyncio.CancelledError\n")
    cli(*lettered(server), "--fresh", "--metrics", "m.py", code=2)
    cli(*lettered(server), "--fresh")
    assert len(server.seen) == 3
