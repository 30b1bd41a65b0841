from kit import bmt_table, write_csv, write_jsonl, write_xlsx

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
