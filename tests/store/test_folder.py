from pathlib import Path

import pytest
from kit import FIXTURES, bmt_table, lettered, records, snapshot, write_csv


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ([], "model (openai/m there, openai/other here)"),
        (["--max-tokens", 5], "max_tokens of shc_bmt_med (4000 there, 5 here)"),
        (["--truncate", 5], "truncate"),
        (["--data", "other.csv"], "data of shc_bmt_med"),
    ],
)
def test_a_folder_of_another_run_is_refused_and_left_untouched(cli, serve, change, says):
    bmt_table(), write_csv("other.csv", [["prompt", "context", "label"], ["Relapsed?", "Another note.", "A"]])
    cli(*lettered(server := serve()))
    before = snapshot("r")
    assert says in cli(*lettered(server, "m" if change else "other"), *change, code=2).err
    assert snapshot("r") == before


def test_a_folder_of_other_files_is_refused(cli, serve):
    bmt_table()
    Path("r").mkdir()
    Path("r/thesis.docx").write_text("mine")
    assert "thesis.docx" in cli(*lettered(serve()), code=2).err
    assert [path.name for path in Path("r").iterdir()] == ["thesis.docx"]


def test_a_run_of_a_newer_format_or_a_damaged_one_is_refused(cli):
    cli("run", "shc_bmt", "--data", FIXTURES, "--model", "baseline/majority", "--out", "r")
    Path("r/instances.jsonl").write_text('{"id": 1}\n')
    assert "damaged" in cli("report", "r", code=2).err
    Path("r/summary.json").write_text('{"format": 2}')
    assert "newer minimed" in cli("report", "r", code=2).err


def test_a_smaller_limit_leaves_the_full_runs_results_and_buys_no_reply_again(cli, serve):
    bmt_table()
    words = [*lettered(server := serve())[:-2], "--json"]
    some = cli(*words, "--limit", 8).json["folder"]
    before = snapshot(some)
    fewer = cli(*words, "--limit", 5).json["folder"]
    assert (snapshot(some), len(records(fewer))) == (before, 5)
    assert cli(*words).json["folder"] == some
    assert (cli(*words, "--limit", 5).json["folder"], len(records(some)), len(server.seen)) == (fewer, 12, 12)
    assert "are replaced" in cli(*words, "--limit", 5, "--out", some).err


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"\xff{")])
def test_a_lost_run_json_costs_no_reply(cli, serve, damage):
    bmt_table()
    cli(*(words := lettered(server := serve())))
    identity = Path("r/run.json").read_text()
    damage(Path("r/run.json"))
    assert "own command mends it" in cli(*lettered(server, "other"), code=2).err
    assert "one model's run" in cli(*words, "--model", "openai/other", code=2).err
    cli(*words)
    assert (Path("r/run.json").read_text(), len(server.seen)) == (identity, 12)


def test_what_a_kill_left_half_written_is_removed(cli, serve):
    bmt_table()
    cli(*(words := lettered(serve())))
    for draft in ("r/.instances.jsonl.77.part", ".t.csv.77.part", ".page.html.77.part"):
        Path(draft).write_text("A note.")
    cli(*words)
    cli("export", "r", "--out", "t.csv")
    cli("report", "r", "--out", "page.html")
    assert not list(Path().rglob("*.part"))
