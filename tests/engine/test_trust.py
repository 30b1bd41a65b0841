"""A result is about the model as it is now, rests on sound servers and judges, and is never lost."""

import errno
from collections import Counter
from pathlib import Path

import pytest
from kit import SMOKING, bmt_table, day_of, grading, lettered, notes_folder, records, snapshot, write_csv
from servers import chat, error, weighed

import minimed
from minimed.store import folder as store

DEAD = error(401, "No.")


def judged(server, *flags, n=40):
    data = "notes" if Path("notes").exists() else notes_folder(n)
    models = ["--model", "openai/m", "--judge", "openai/j", "--base-url", server.url]
    return ["run", "mtsamples_procedures", "--data", data, "--metrics", "jury", *models, "--json", *flags]


def test_a_gate_asks_the_model_again_and_score_checks_what_is_stored(cli, serve):
    replies = ["A"]
    server = serve(lambda _: replies[0])
    write_csv("bmt.csv", [["prompt", "context", "label"], *(["q", f"visit {n}", "A"] for n in range(12))])
    tests = {"scenario": SMOKING, "synthetic": True, "tests": {"t": {"notes": ["Smokes."], "expect": "A"}}}
    gate = [*lettered(server), "--require", "answer_match=0.7"]
    cli(*gate), minimed.run_tests(tests, f"openai/m@{server.url}").assert_passed()
    replies[0], sent = "B", len(server.seen)
    cli("score", "r", "--require", "answer_match=0.7")
    assert len(server.seen) == sent
    cli(*gate, code=1)
    assert not minimed.run_tests(tests, f"openai/m@{server.url}").passed
    replies[0] = DEAD
    cli(*gate, code=2)


def test_an_interrupted_gate_resumes(cli, serve):
    broken = {"visit 9."}
    server = serve(lambda seen: error(400, "No.") if any(text in seen.prompt for text in broken) else "A")
    bmt_table()
    cli(*(gate := [*lettered(server), "--require", "answer_match=0.1"]), code=3)
    broken.clear()
    cli(*gate)
    assert len(server.seen) == 13


def test_a_run_is_not_extended_by_another_model(cli, serve):
    served = ["v1"]
    server = serve(lambda _: chat("A", model=served[0]))
    bmt_table(40)
    cli(*lettered(server), "--limit", 10)
    served[0] = "v2"
    assert "different models (v1, v2)" in cli(*lettered(server), code=2).err
    assert (len(server.seen) < 16, minimed.Run.open("r").results[0].n) == (True, 10)
    served[0] = "v1"
    assert cli(*lettered(server), "--json").json["model"]["served"] == ["v1"]
    served[0] = "v2"
    assert cli(*lettered(server), "--fresh", "--json").json["model"]["served"] == ["v2"]


def test_a_server_that_cuts_prompts_stops_a_long_run_early(cli, serve):
    notes = (["q", f"visit {n} " + "no fever today " * (100 + n * 37 % 900), "A"] for n in range(300))
    write_csv("bmt.csv", [["prompt", "context", "label"], *notes])
    server = serve(lambda seen: chat("A", usage={"prompt_tokens": min(2048, len(seen.prompt) // 4)}))
    assert "cuts long prompts" in cli(*lettered(server), code=2).err
    assert len(server.seen) < 150


def test_an_invalid_verdict_is_asked_for_once_more_except_under_helms_protocol(cli, serve):
    asked = Counter()

    def script(seen):
        asked[seen.prompt] += 1
        return "Rest." if seen.model == "m" else "Hmm." if asked[seen.prompt] == 1 < day_of(seen.prompt) else grading(4)

    server = serve(script)
    for _ in range(2):
        assert cli(*judged(server, "--out", "r", n=6)).mean("jury") == 4
        assert len(server.seen) == 6 + 6 + 4
    asked.clear()
    assert cli(*judged(server, "--out", "helm", "--subset", "helm")).mean("jury") == 2
    assert set(asked.values()) == {1}


@pytest.mark.parametrize(("n", "zeros", "code"), [(40, 10, 0), (40, 11, 2), (20, 9, 0)])
def test_a_judge_whose_verdicts_often_stay_invalid_gives_no_score(cli, serve, n, zeros, code):
    server = serve(lambda seen: "Rest." if seen.model == "m" else grading(0 if day_of(seen.prompt) >= n - zeros else 4))
    done = cli(*judged(server, n=n), code=code)
    assert (bool(done.result["metrics"]), "only 29 valid verdicts of 40" in done.err) == (not code, bool(code))


def test_a_judge_has_room_to_think(cli, serve):
    def script(seen):
        return (
            "Rest."
            if seen.model == "m"
            else grading(5)
            if seen.body["max_tokens"] > 5000
            else chat("<think>", "length")
        )

    assert cli(*judged(serve(script), n=3)).mean("jury") == 5


def test_a_complete_result_outlives_a_dead_server_and_a_full_disk(cli, serve, monkeypatch):
    replies = ["A"]
    bmt_table()
    cli(*(words := lettered(serve(lambda _: replies[0]))))
    before = {
        path: content for path, content in snapshot("r").items() if path.name not in ("journal.jsonl", "refusals.jsonl")
    }
    for replies[0], code in ((DEAD, 2), (error(503, "Down."), 3)):
        cli(*words, "--fresh", "--patience", 0.05, code=code)
    replies[0], write = "B", store.write_atomically

    def write_to_full_disk(path, parts):
        if "summary" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, parts)

    with monkeypatch.context() as patch:
        patch.setattr(store, "write_atomically", write_to_full_disk)
        cli(*words, "--fresh", code=3)
    assert {
        path: content for path, content in snapshot("r").items() if path.name not in ("journal.jsonl", "refusals.jsonl")
    } == before
    cli(*words, "--fresh")
    assert {record["response"] for record in records("r")} == {"B"}


def test_other_settings_get_another_default_folder_and_reuse_the_responses(cli, serve):
    server = serve(lambda _: weighed({"A": 0.6, "B": 0.4}))
    words = ["run", "shc_bmt", "--data", bmt_table(), "--model", f"openai/m@{server.url}", "--probabilities", "--json"]
    settings = [[], ["--threshold", 0.5], ["--threshold", 0.7], ["--prevalence", 0.1], ["--prevalence", 0.2]]
    first, again = ([cli(*words, *flags).json for flags in settings] for _ in range(2))
    assert [run["folder"] for run in first] == [run["folder"] for run in again]
    assert [minimed.Run.open(run["folder"]).results[0].about.threshold for run in first] == [None, 0.5, 0.7, None, None]
    assert (len({run["folder"] for run in first}), len(server.seen)) == (5, 12)
