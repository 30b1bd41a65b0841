from pathlib import Path

import pytest
from kit import FIXTURES, bmt_table, lettered, snapshot


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (["--model", "openai/other"], "model (openai/m there, openai/other here)"),
        (["--max-tokens", 5], "max_tokens of shc_bmt_med (1 there, 5 here)"),
        (["--truncate", 5], "truncate"),
        (["--data", "other.csv"], "data of shc_bmt_med"),
    ],
)
def test_a_folder_of_another_run_is_refused_and_left_untouched(cli, serve, change, says):
    bmt_table(), bmt_table(5, "other.csv")
    cli(*(words := lettered(serve())))
    before = snapshot("r")
    assert says in cli(*words, *change, code=2).err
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
