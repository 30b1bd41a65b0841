from pathlib import Path

import pytest
from kit import SECRET, bmt_table, write_csv, write_jsonl, write_xlsx

import minimed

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
    assert "no usable response (2 empty). Check where the responses came from." in done.err


def test_missing_unknown_repeated_and_null_predictions_are_all_listed(cli):
    bmt_table(4)
    write_jsonl("p.jsonl", [{"id": id, "response": text} for id, text in [(1, "A"), (1, "B"), (77, "A"), (2, None)]])
    message = cli(*SCORE, "p.jsonl", code=2).err
    for part in ('1 unknown id: "77"', '1 repeated id: "1" (line 2)', "2 missing ids: 3, 4", 'null or failed id: "2"'):
        assert part in message


def test_replies_to_a_table_that_was_sorted_since_are_refused(cli):
    lines = cli("prompts", "shc_bmt", "--data", bmt_table(3)).lines
    wrapped = [f"[INST] {line['prompt']} [/INST]".replace("\n", "\r\n") for line in lines]
    for prompts in ([line["prompt"] for line in lines], wrapped, ["Relapsed?"] * 3):
        write_csv("p.csv", [["id", "prompt", "response"], *zip([1, 2, 3], prompts, "AAB", strict=True)])
        assert (
            cli(*SCORE, "p.csv").mean("exact_match") == cli(*SCORE, "p.csv", "--truncate", 3).mean("exact_match") == 1
        )
    write_csv("p.csv", [["id", "prompt", "response"], *zip([3, 2, 1], wrapped, "AAB", strict=True)])
    message = cli(*SCORE, "p.csv", code=2).err
    assert "in 2 rows, the prompt" in message and SECRET not in message


def test_a_spreadsheets_error_is_no_reply_and_a_shifted_id_is_not_quoted(cli):
    bmt_table(2)
    for write in (write_csv, lambda path, rows: write_xlsx(path, Replies=rows)):
        assert (
            "#N/A in response" in cli(*SCORE, write("p.xlsx", [["id", "response"], [1, "A"], [2, "#N/A"]]), code=2).err
        )
    assert SECRET not in cli(*SCORE, write_csv("p.csv", [["id", "response"], [SECRET, "A"]]), code=2).err


def test_a_status_is_read_in_any_letter_case(cli):
    bmt_table(2)
    write_csv("p.csv", [["id", "response", "status"], [1, "A", "OK"], [2, "A", "Blocked"]])
    assert cli(*SCORE, "p.csv").result["statuses"] == {"ok": 1, "blocked": 1}
    write_csv("p.csv", [["id", "response", "status"], [1, "A", "OK"], [2, "Timed out", "FAILED"]])
    assert "1 null or failed id" in cli(*SCORE, "p.csv", code=2).err


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_an_export_reads_back_as_the_same_responses(cli, suffix):
    texts = ["-3 mmol/L", "+ve", "=SUM(A1)", " @home", "'-quoted'", "'tis so"]
    write_csv("t.csv", [["key", "note", "plan"], *([f"-{n}", f"Visit {n}.", "Rest."] for n in range(6))])
    Path("s.yaml").write_text("table: t.csv\nid: key\nreference: plan\nmetrics: rouge\nprompt: '{note}'")
    minimed.evaluate("s.yaml", lambda prompt: texts[int(prompt[6])], out="r")
    cli("export", "r", "--out", f"out{suffix}", "--include-private-text")
    assert [record.response for record in minimed.score("s.yaml", f"out{suffix}").instances] == texts


def test_a_row_whose_status_is_an_error_is_not_scored_as_a_wrong_answer(cli):
    write_csv("p.csv", [["id", "response", "status"], [1, "A", "ok"], [2, "", "Timeout"]])
    assert "null or failed" in cli("score", "shc_bmt", "--data", bmt_table(2), "--predictions", "p.csv", code=2).err


def test_the_name_of_a_predictions_file_stays_out_of_private_reports_and_baselines(cli):
    write_csv("quist-replies.csv", [["id", "response"], *([n, "A"] for n in range(1, 13))])
    first = minimed.score("shc_bmt", "quist-replies.csv", data=bmt_table())
    runs = [first.folder, minimed.score(first).folder]
    for name in ("page.html", "table.md", "table.csv", "table.tex", "plot.svg"):
        for shown in (runs[:1], runs):
            cli("report", *shown, "--out", name)
            assert "quist" not in Path(name).read_text()
    cli("export", first.folder, "--no-text", "--out", "baseline.json")
    assert "quist" not in Path("baseline.json").read_text()
    cli("report", first.folder, "--out", "page.html", "--include-private-text")
    assert "quist-replies" in Path("page.html").read_text()
