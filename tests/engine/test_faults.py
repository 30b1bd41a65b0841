"""Failures are never scores, and nothing is paid for twice."""

import json
import random
import resource
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from kit import COMMAND, JUDGES, bmt_table, interruptible, lettered, notes_folder, records, scores, snapshot
from servers import agreeable, chat, error


def judged(server, out="r"):
    models = ["--model", "openai/candidate", "--base-url", server.url, *JUDGES]
    return ["run", "mtsamples_replicate", "--data", "notes", "--metrics", "jury,rouge", *models, "--out", out]


def lines_in_journal():
    return Path("r/journal.jsonl").read_bytes().count(b"\n") if Path("r/journal.jsonl").exists() else 0


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def clean(cli, standin):
    def run(n):
        notes_folder(n)
        cli(*judged(standin(), "clean"))
        return scores("clean")

    return run


@pytest.mark.parametrize("flags", [("--faults", 0.3), ("--max-in-flight", 4, "--latency", 0.1)])
@pytest.mark.slow
def test_a_faulty_server_gives_the_scores_of_a_clean_run(cli, standin, clean, flags):
    expected, server = clean(40), standin(*flags)
    cli(*judged(server))
    assert scores("r") == expected
    assert (server.stats["failed"] > 0, server.stats["repeated"]) == (True, 0)


@pytest.mark.slow
def test_twenty_kills_lose_at_most_the_requests_in_flight(cli, standin, clean):
    expected, server, dice = clean(150), standin("--latency", 0.05, "--jitter", 0.5), random.Random(0)
    words = [*judged(server), "--concurrency", "2"]
    for _ in range(20):
        target = lines_in_journal() + dice.randint(0, 15)
        with subprocess.Popen([*COMMAND, *words], stderr=subprocess.DEVNULL) as process:
            wait_until(lambda target=target: lines_in_journal() >= target)
            time.sleep(dice.uniform(0, 0.05))
            process.kill()
        assert process.returncode == -signal.SIGKILL
    cli(*words)
    assert scores("r") == expected
    assert server.stats["repeated"] <= 20 * 4 * 2


def test_ctrl_c_does_not_wait_for_the_server_and_a_second_writer_is_refused(cli, serve):
    bmt_table(6)
    healthy = threading.Event()
    server = serve(lambda seen: "A" if len(server.seen) <= 3 or healthy.wait(300) else "B")
    words = [*lettered(server), "--concurrency", "1"]
    with interruptible(words) as process:
        wait_until(lambda: len(server.seen) == 4)
        assert "another process" in cli(*words, code=2).err
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), "Traceback" in process.stderr.read()) == (130, False)
    healthy.set()
    cli(*words)
    assert len(server.seen) == 6 + 1


def test_a_full_disk_exits_3_and_its_torn_line_is_harmless(cli, serve):
    bmt_table(30)
    words = [*lettered(server := serve()), "--concurrency", "1"]
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))}
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, **full)
    assert (done.returncode, "Make room" in done.stderr) == (3, True), done.stderr
    assert not Path("r/journal.jsonl").read_bytes().endswith(b"\n")
    cli(*words)
    cli(*words)
    assert len(server.seen) == 30 + 1


@pytest.mark.parametrize(
    ("flags", "says"),
    [(("--down", "judge-3"), "openai/judge-3: 8 responses missing: HTTP 503"), (("--quota", 100), "quota")],
)
def test_an_outage_exits_3_with_no_mean_and_the_same_command_resumes(cli, standin, clean, flags, says):
    expected, server = clean(40), standin(*flags)
    words = [*judged(server), "--patience", 1]
    done = cli(*words, "--json", code=3)
    assert says in done.err
    assert (done.json["complete"], "mean" in json.dumps(done.json["results"])) == (False, False)
    assert not any("jury" in r["scores"] for r in records("r") if r["status"] == "ok" and len(r["verdicts"]) < 3)
    assert cli(*words, code=3).out == ""
    assert "incomplete" in cli("report", "r", code=2).err
    server.stop()
    server = standin("--port", server.port)
    cli(*words)
    assert scores("r") == expected
    assert server.stats["answered"] == lines_in_journal() - sum(
        use["received"] for use in (done.json["model"], *done.json["judges"])
    )


def test_a_mistyped_judge_shows_before_the_bulk_of_the_spending(cli, standin):
    notes_folder(200)
    server = standin()
    assert "openai/jugde" in cli(*judged(server), "--judge", "openai/jugde", code=2).err
    assert server.stats["answered:candidate"] <= 12
    cli(*judged(server))
    assert server.stats["repeated"] == 0


def test_one_request_that_always_fails_does_not_hold_up_the_others(cli, serve):
    bmt_table(20)
    server = serve(lambda seen: error(500, "Oops.") if "visit 0." in seen.prompt else "A")
    cli(*lettered(server), "--concurrency", 1, "--patience", 1, code=3)
    assert [record["status"] for record in records("r")] == ["failed", *["ok"] * 19]
    assert (records("r")[0]["scores"], records("r")[0]["error"]) == ({}, "HTTP 500")
    assert 3 < len(server.seen) - 19 <= 20


def test_a_model_that_rejects_everything_is_given_up_early(cli, serve):
    bmt_table(200)
    server = serve(lambda seen: error(400, "Bad request."))
    assert "failed on every request" in cli(*lettered(server), code=2).err
    assert len(server.seen) < 20


def test_concurrency_falls_on_429s_and_recovers(cli, serve):
    bmt_table(150)
    busy, peaks = [], []

    def script(seen):
        busy.append(seen)
        peaks.append(len(busy))
        limited = len(peaks) <= 60 and len(busy) > 2
        time.sleep(0.05)
        busy.pop()
        return error(429, "Slow down.") if limited else "A"

    cli(*lettered(serve(script)), "--concurrency", 8)
    assert max(peaks[40:60]) <= 4
    assert 6 <= max(peaks[-60:]) <= max(peaks) <= 8


def test_a_slow_judge_does_not_hold_up_the_others(cli, serve):
    notes_folder(30)
    others_done = threading.Event()

    def script(seen):
        asked = [s.model for s in server.seen]
        if asked.count("judge-1") == asked.count("judge-2") == 30:
            others_done.set()
        if seen.model == "judge-3" and asked.count("judge-3") > 1 and not others_done.wait(60):
            return error(400, "Waited in vain.")
        return agreeable(seen)

    server = serve(script)
    cli(*judged(server), "--concurrency", 1)


def test_no_usable_reply_or_no_valid_verdict_is_never_a_success(cli, standin, serve):
    bmt_table()
    done = cli(*lettered(standin("--context-chars", 10), "candidate"), "--json", code=2)
    assert "no usable response (12 too_long)" in done.err
    assert (done.json["complete"], done.result["metrics"]) == (False, {})
    notes_folder(3)
    done = cli(*judged(serve(lambda seen: "No." if seen.model == "judge-2" else agreeable(seen)), "j"), code=2)
    assert ("judge-2 gave no valid verdict" in done.err, done.out) == (True, "")


def test_blocked_instances_are_counted_in_the_table_beside_the_mean_without_them(cli, standin):
    bmt_table()
    table = [
        " ".join(line.split()) for line in cli(*lettered(standin("--filter", "visit 1"), "candidate")).out.split("\n")
    ]
    assert "blocked 3" in table
    assert any(line.startswith("without them 9 answer_match") for line in table)


def test_thinker_reasoner_and_chatty_agree_by_default_and_get_their_cure_under_helms_limit(cli, standin):
    bmt_table(40)
    server = standin()
    for model in ("thinker", "reasoner"):
        assert "--reasoning" in cli(*lettered(server, model, model), "--subset", "helm", code=2).err
    thinker, reasoner, chatty = (cli(*lettered(server, m, m), "--json") for m in ("thinker", "reasoner", "chatty"))
    assert 0 < thinker.mean("answer_match") == reasoner.mean("answer_match") == chatty.mean("answer_match")
    assert (chatty.mean("exact_match"), "Format, not knowledge" in chatty.err) == (0, False)
    as_helm = cli(*lettered(server, "chatty", "helm"), "--subset", "helm", "--max-tokens", 64)
    assert "Format, not knowledge" in as_helm.err


def test_a_server_may_move_if_it_names_the_same_model(cli, serve):
    bmt_table()
    first, moved, other = (serve(lambda seen, name=name: chat("A", model=name)) for name in ("v1", "v1", "v2"))
    cli(*lettered(first), "--limit", 5)
    before = snapshot("r")
    assert "serves v2" in cli(*lettered(other), code=2).err
    assert snapshot("r") == before
    assert "has moved" in cli(*lettered(moved)).err
    cli(*lettered(moved))
    assert len(moved.seen) == 1 + 7


def test_floor_rejected_finishes_a_run_that_some_prompts_would_hold_up_for_ever(cli, serve):
    bmt_table(30)
    server = serve(lambda seen: error(400, "Policy 7.") if "visit 2" in seen.prompt else "A")
    for _ in range(2):
        assert "--floor-rejected" in cli(*lettered(server), code=3).err
    assert "Policy 7." in Path("r/refusals.jsonl").read_text()
    done = cli(*lettered(server), "--floor-rejected", "--json")
    assert (done.result["statuses"], done.result["slices"]["answered"]["n"]) == ({"ok": 19, "rejected": 11}, 19)
    assert records("r")[21]["scores"] == {"exact_match": 0, "answer_match": 0}
    cli("report", "r")
    cli("export", "r", "--out", "r.jsonl", "--include-private-text")
    assert "Policy 7" not in Path("r/report.html").read_text() + Path("r.jsonl").read_text() + done.out
    again = cli("score", "shc_bmt", "--data", "bmt.csv", "--predictions", "r.jsonl", "--json")
    assert again.result["statuses"] == done.result["statuses"]


def test_floor_rejected_stores_nothing_for_a_model_that_refuses_everything(cli, serve):
    bmt_table()
    cli(*lettered(serve(lambda seen: error(400, "No."))), "--floor-rejected", code=3)
    assert lines_in_journal() == 0


def test_ask_again_asks_once_more_for_what_got_the_floor_score_and_for_nothing_else(cli, serve):
    bmt_table(5)
    refusals = [*[error(400, "Too many.", code="context_length_exceeded")] * 3, chat("", "content_filter")]
    server = serve(lambda seen: refusals.pop() if refusals else "A")
    for _ in range(2):
        assert cli(*lettered(server), "--concurrency", 1, "--json").result["statuses"]["ok"] == 3
    assert cli(*lettered(server), "--ask-again", "--dry-run", "--json").json["models"][0]["requests"] == 2
    for flags in (["--ask-again"], []):
        assert cli(*lettered(server), *flags, "--json").result["statuses"] == {"ok": 5}
    assert len(server.seen) == 9
