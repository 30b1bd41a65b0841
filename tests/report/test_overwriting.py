"""No command replaces a file that the user wrote or edited."""

import csv
import json
import os
import shutil
from pathlib import Path

import datasets
import pandas as pd
import pytest
from kit import grading, notes_folder, snapshot, write_csv

import minimed
from minimed.cli.main import invoke

RATE = ["rate", "r", "--include-private-text"]
OUTPUTS = {
    **{f"export{suffix}": ["export", "r"] for suffix in (".csv", ".jsonl", ".parquet", "")},
    "baseline.json": ["export", "r", "--no-text"],
    **{f"report{suffix}": ["report", "r"] for suffix in (".html", ".md", ".tex", ".svg", ".csv")},
    "rate.html": RATE,
}


@pytest.fixture(autouse=True)
def run(isolated):
    options = {"data": notes_folder(3), "judges": lambda _: grading(4), "metrics": "jury,rouge"}
    return minimed.evaluate("mtsamples_replicate", "baseline/copy", out="r", **options)


def write_users_file(path):
    table = pd.DataFrame({"id": ["1"], "prompt": ["Fell?"], "label": ["yes"]})
    if path.suffix == ".parquet":
        table.to_parquet(path)
    elif not path.suffix:
        datasets.Dataset.from_pandas(table).save_to_disk(str(path))
    else:
        texts = {".csv": table.to_csv(), ".html": "<!doctype html>\n<title>Thesis</title>", ".json": '{"format": 1}'}
        path.write_text(texts.get(path.suffix, table.to_json(orient="records", lines=True)))


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_users_file_is_left_alone_and_an_empty_or_earlier_one_is_replaced(cli, name):
    Path("mine").mkdir(), write_users_file(Path("mine", name))
    before = snapshot("mine")
    assert "Choose another name" in cli(*OUTPUTS[name], "--out", Path("mine", name), code=2).err
    assert snapshot("mine") == before
    Path(name).touch() if "." in name else Path(name).mkdir()
    for _ in range(2):
        cli(*OUTPUTS[name], "--out", name)


@pytest.mark.parametrize("names", [("export.csv", "report.csv"), ("report.html", "rate.html")])
def test_one_kind_of_output_does_not_replace_another(cli, names):
    for first, second in (names, names[::-1]):
        cli(*OUTPUTS[first], "--out", first)
        cli(*OUTPUTS[second], "--out", first, code=2)


@pytest.mark.parametrize("name", ["export.csv", "export.jsonl", "export.parquet", "export", "report.csv"])
def test_an_output_to_which_the_user_added_a_column_is_the_users(cli, run, name):
    cli(*OUTPUTS[name], "--out", name)
    if name.endswith(".csv"):
        rows = csv.reader(Path(name).read_text("utf-8-sig").splitlines(keepends=True))
        write_csv(name, [[*row, "checked"] for row in rows], "utf-8-sig")
    elif name.endswith(".jsonl"):
        *lines, last = Path(name).read_text().splitlines()
        Path(name).write_text("\n".join([*lines, json.dumps(json.loads(last) | {"checked": True})]))
    else:
        dataset = run.to_dataset().add_column("checked", [1, 2, 3])
        dataset.to_parquet(name) if "." in name else dataset.save_to_disk(name)
    before = snapshot(".")
    cli(*OUTPUTS[name], "--out", name, code=2)
    assert snapshot(".") == before


def test_the_export_of_a_run_with_other_scores_and_judges_is_replaced(cli):
    cli("export", "r", "--out", "t.csv")
    cli("score", "r", "--metrics", "rouge", "--out", "plain")
    cli("export", "plain", "--out", "t.csv")
    assert "jury" not in Path("t.csv").read_text()


@pytest.mark.parametrize("content", [b"\xff\xfe\x00\x01", b"[1]\n", b"3", b"[" * 99_999, b"x" * 200_000], ids=len)
@pytest.mark.parametrize("name", ["export.csv", "export.jsonl", "export.parquet", "export"])
def test_a_file_of_any_content_is_refused_cleanly(cli, name, content):
    Path(name).write_bytes(content)
    cli(*OUTPUTS[name], "--out", name, code=2)
    assert Path(name).read_bytes() == content


def test_an_export_that_became_a_runs_table_or_gained_an_unnamed_column_is_kept(cli, run):
    cli("export", run.folder, "--out", "t.csv", "--include-private-text")
    Path("s.yaml").write_text("table: t.csv\nreference: reference\nprompt: '{prompt}'\nmetrics: rouge")
    cli("run", "s.yaml", "--model", "baseline/copy", "--out", "again")
    assert "holds the data of this run" in cli("export", "again", "--out", "t.csv", code=2).err
    Path("t.csv").write_bytes(Path("t.csv").read_bytes().rstrip() + b",my remark\r\n")
    cli("export", run.folder, "--out", "t.csv", code=2)


@pytest.fixture
def other(run):
    """A run whose every output differs from that of the run r."""
    options = {"data": "notes", "limit": 2, "judges": lambda _: grading(2), "metrics": "jury,rouge"}
    return minimed.evaluate("mtsamples_replicate", "baseline/copy", out="other", **options).folder


def write(cli, name, run="r", out=None, code=0):
    command, _, *flags = OUTPUTS[name]
    return cli(command, run, *flags, "--out", out or name, code=code)


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_is_replaced_until_one_character_of_it_is_edited(cli, other, name):
    path = Path(name if "." in name else f"{name}/data-00000-of-00001.arrow")
    write(cli, name)
    first = path.read_bytes()
    write(cli, name, other)
    assert path.read_bytes() != first
    path.write_bytes(path.read_bytes().replace(b"2", b"3", 1))
    before = snapshot(".")
    for run in ("r", other):
        assert "was edited" in write(cli, name, run, code=2).err
    assert snapshot(".") == before


@pytest.mark.parametrize("name", ["baseline.json", "report.html", "report.md", "report.tex", "report.svg", "rate.html"])
def test_a_file_that_git_checked_out_on_another_machine_is_replaced_unless_it_gained_a_line(cli, other, name):
    write(cli, name)
    checked_out = Path(name).read_bytes().replace(b"\n", b"\r\n")
    (copy := Path("clone", name)).parent.mkdir()
    copy.write_bytes(checked_out + b"Reviewed on Monday.")
    write(cli, name, other, copy, code=2)
    copy.write_bytes(checked_out)
    write(cli, name, other, copy)
    assert list(copy.parent.iterdir()) == [copy]


def test_a_table_holds_no_checksum_and_a_copy_is_replaced_only_by_the_same_content(cli, other):
    write(cli, "export.jsonl")
    assert [json.loads(line)["jury"] for line in Path("export.jsonl").read_text().splitlines()] == [4, 4, 4]
    shutil.copy("export.jsonl", "copy.jsonl")
    write(cli, "export.jsonl", other, "copy.jsonl", code=2)
    write(cli, "export.jsonl", "r", "copy.jsonl")
    write(cli, "export.jsonl", other, "copy.jsonl")
    assert len(Path("copy.jsonl").read_text().splitlines()) == 2


def test_an_export_succeeds_when_a_second_one_runs_in_the_middle_of_it(cli, other, monkeypatch):
    codes = []

    def run_second_export(descriptor):
        monkeypatch.setattr(os, "fsync", lambda descriptor: None)
        codes.append(invoke(["export", str(other), "--out", "export.jsonl"]))

    monkeypatch.setattr(os, "fsync", run_second_export)
    write(cli, "export.jsonl")
    assert (codes, len(Path("export.jsonl").read_text().splitlines())) == ([0], 3)
    assert not list(Path().glob("*.part"))
    write(cli, "export.jsonl", other)
