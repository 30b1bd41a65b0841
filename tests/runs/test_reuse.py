import csv
import json
import shutil
from pathlib import Path

from kit import FIXTURES, JUDGES, bmt_table, records, scores, snapshot, write_csv, write_jsonl, write_xlsx
from servers import VERDICT, agreeable, error

import minimed


def public(server, *flags):
    models = ["--model", "openai/candidate", "--base-url", server.url]
    return ["run", "mtsamples_procedures", "--data", FIXTURES, "--metrics", "jury,rouge", *models, "--json", *flags]


def test_a_second_run_sends_nothing_even_with_the_server_gone(cli, standin):
    server = standin()
    first = cli(*public(server, *JUDGES))
    server.stop()
    again, elsewhere = cli(*public(server, *JUDGES)), cli(*public(server, *JUDGES, "--out", "r"))
    assert first.json["results"] == again.json["results"] == elsewhere.json["results"]
    assert (again.json["model"]["from_folder"], elsewhere.json["model"]["from_cache"]) == (5, 5)
    assert "0 new, 20 reused" in elsewhere.err
    assert elsewhere.out == Path("r/summary.json").read_text()


def test_another_judge_or_a_larger_limit_asks_only_for_what_is_new(cli, serve):
    server = serve()
    for flags in (["--limit", 2], [], ["--judge", "openai/b"]):
        cli(*public(server, "--no-cache", "--judge", "openai/a", *flags))
    assert sorted(seen.model for seen in server.seen) == ["a"] * 5 + ["b"] * 5 + ["candidate"] * 5
    assert len(list(Path("runs").iterdir())) == 1


def test_the_cache_is_keyed_by_endpoint_and_request_and_can_be_bypassed_and_cleared(cli, serve):
    server, other = serve(), serve()
    for words in (public(server), public(other), public(server, "--max-tokens", 9), public(server, "--no-cache")):
        assert cli(*words, "--judge", "openai/j").json["model"]["received"] == 5
    assert "25 replies" in cli("cache").out
    assert "0 replies" in cli("cache", "--clear").out
    assert cli(*public(server, "--judge", "openai/j", "--out", "r")).json["model"]["received"] == 5


def test_a_failure_is_never_cached_and_an_invalid_verdict_is(cli, serve):
    broken = True

    def script(seen):
        if seen.model == "j" and "molar" in seen.prompt:
            return "No verdict."
        return error(400, "No.") if broken and "polypectomy" in seen.prompt else agreeable(seen)

    server = serve(script)
    cli(*public(server, "--judge", "openai/j", "--out", "a"), code=3)
    broken = False
    summary = cli(*public(server, "--judge", "openai/j", "--out", "b")).json
    assert (summary["model"]["received"], summary["judges"][0]["received"]) == (1, 1)


def test_a_damaged_cache_does_not_stop_a_run(cli, serve):
    Path("cache/replies").mkdir(parents=True)
    Path("cache/replies/replies.sqlite").write_text("not a database" * 100)
    assert "without the reply cache" in cli(*public(serve(), "--judge", "openai/j")).err


def test_dry_run_counts_what_a_run_then_sends_and_sends_nothing(cli, serve):
    server = serve()
    cli(*public(server, "--judge", "openai/j", "--limit", 2, "--out", "small"))
    words, sent = public(server, "--judge", "openai/j", "--out", "r"), len(server.seen)
    candidate, judge = cli(*words, "--dry-run").json["models"]
    assert (len(server.seen), Path("r").exists()) == (sent, False)
    assert [(m["instances"], m["cached"], m["requests"]) for m in (candidate, judge)] == [(5, 2, 3)] * 2
    assert (candidate["hosts"], candidate["data"]) == (["127.0.0.1"], {"mtsamples_procedures": "public"})
    cli(*words)
    assert len(server.seen) == sent + 6
    assert candidate["input_tokens"] == sum(len(s.prompt) // 4 for s in server.seen[sent:] if s.model == "candidate")


def test_rescoring_keeps_the_original_needs_no_data_and_reuses_its_verdicts(cli, standin):
    server = standin()
    shutil.copytree(FIXTURES / "mtsample_procedure", "notes")
    Path("notes/own.txt").write_text("A private cough. PLAN: Rest.")
    direct = cli(*public(server, *JUDGES, "--data", "notes", "--out", "direct"))
    cli(*public(server, *JUDGES[:4], "--data", "notes", "--out", "two"))
    shutil.rmtree("notes")
    before, answered = snapshot("two"), server.stats["answered"]
    again = cli("score", "two", *JUDGES, "--base-url", server.url, "--metrics", "jury,rouge", "--json")
    assert again.json["results"] == direct.json["results"]
    assert server.stats["answered"] - answered == again.json["judges"][2]["received"] > 0
    assert "keeps the original" in cli("score", "two", "--metrics", "rouge", "--out", "two", code=2).err
    assert snapshot("two") == before


def test_a_run_of_a_newer_format_or_a_damaged_one_is_refused(cli):
    cli("run", "shc_bmt", "--data", FIXTURES, "--model", "baseline/majority", "--out", "r")
    Path("r/instances.jsonl").write_text('{"id": 1}\n')
    assert "damaged" in cli("report", "r", code=2).err
    Path("r/summary.json").write_text('{"format": 2}')
    assert "newer minimed" in cli("report", "r", code=2).err


SCORE = ["score", "shc_bmt", "--data", "bmt.csv", "--json", "--predictions"]


def test_predictions_come_from_any_table(cli):
    bmt_table(3)
    rows = [["ID", "Response"], [3, "<think>A?</think>B"], [1.0, "a"], [2, ""]]
    files = write_csv("p.csv", rows), write_xlsx("p.xlsx", Replies=rows)
    for file in (*files, write_jsonl("p.jsonl", [{"id": id, "response": text} for id, text in rows[1:]])):
        done = cli(*SCORE, file)
        assert (done.mean("exact_match"), done.mean("answer_match")) == (1 / 3, 2 / 3)
    assert cli(*SCORE, "p.csv", "--limit", 2).result["n"] == 2


def test_predictions_that_are_all_empty_are_not_a_result(cli):
    write_csv("replies.csv", [["id", "response"], [1, ""], [2, ""]])
    done = cli("score", "shc_bmt_med", "--data", bmt_table(2), "--predictions", "replies.csv", code=2)
    assert "no usable reply (2 empty). Check where the replies came from." in done.err


def test_missing_unknown_repeated_and_null_predictions_are_all_listed(cli):
    bmt_table(4)
    write_jsonl("p.jsonl", [{"id": id, "response": text} for id, text in [(1, "A"), (1, "B"), (77, "A"), (2, None)]])
    message = cli(*SCORE, "p.jsonl", code=2).err
    for part in ("1 unknown id: 77", "1 repeated id: 1 (line 2)", "2 missing ids: 3, 4", "1 null or failed id: 2"):
        assert part in message


def helm_state(id, prompt, right, reply):
    references = [{"output": {"text": letter}, "tags": ["correct"] * (letter == right)} for letter in "ABC"]
    result = {"success": reply is not None, "completions": [{"text": reply}]}
    return {
        "instance": {"id": id, "references": references},
        "request": {"model": "x/y", "prompt": prompt},
        "result": result,
    }


def test_a_helm_run_is_matched_by_prompt_even_when_two_rows_share_one(cli):
    write_csv("homelessness.csv", [["text", "result_human"], ["Same.", 1], ["Same.", 0], ["Other.", 2]])
    same = cli("prompts", "clear", "--data", ".").lines[0]["prompt"]
    Path("helm").mkdir()

    def score(*states, code=0):
        Path("helm/scenario_state.json").write_text(json.dumps({"request_states": states}))
        return cli("score", "clear", "--data", ".", "--predictions", "helm", "--out", "r", code=code)

    assert "match none of ours: id0" in score(helm_state("id0", "Another prompt", "A", "A"), code=2).err
    assert "has no reply" in score(helm_state("id0", same, "A", None), code=2).err
    assert "2 of the 3" in score(helm_state("id1", same, "B", "B"), helm_state("id0", same, "A", "C")).err
    assert [(r["id"], r["scores"]["exact_match"]) for r in records("r")] == [("2", 1), ("1", 0)]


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
