"""Gated benchmarks in the layouts in which they are published, which are not HELM's."""

import json
import shutil
from pathlib import Path, PureWindowsPath

import pandas as pd
import pytest
from kit import FIXTURES, SECRET, records, write_csv

import minimed
from minimed.benchmarks.sql_worker import make_uri


def copy(name):
    return Path(shutil.copytree(FIXTURES / "medhelm" / name, f"data/{name}"))


def asked(name, data):
    return [(one.id, one.prompt, one.reference, one.cluster) for one in minimed.load(name, data=data)]


def test_ehrshots_lab_grades_count_from_one_and_helm_reads_them_all_as_no(cli):
    path = copy("ehrshot") / "labels/lab_anemia/labels.parquet"
    table = pd.read_parquet(path)
    grades = iter([1, 3])
    table["integer_value"] = [next(grades) if value else 0 for value in table["boolean_value"]]
    table.assign(boolean_value=pd.array([None] * 4, "boolean")).to_parquet(path)
    command = ["run", "ehrshot:subject=lab_anemia", "--data", "data", "--model", "baseline/majority"]
    cli(*command, "--out", "a")
    assert "2 of 4 prompts" in cli(*command, "--subset", "helm", "--out", "b").err
    assert [[record["reference"] for record in records(folder)] for folder in "ab"] == [list("AABB"), list("BBBB")]


def test_mimic_bhc_gives_the_same_from_physionets_csv_and_refuses_half_a_file():
    lines = (FIXTURES / "medhelm/mimic_bhc/mimic_iv_bhc.json").read_text().splitlines()
    rows = [[n, row.get("input"), row.get("target"), 1, 1] for n, row in enumerate(map(json.loads, lines))]
    header = ["note_id", "input", "target", "input_tokens", "target_tokens"]
    path = Path(write_csv("mimic-iv-bhc.csv", [header, *rows]))
    assert asked("mimic_bhc", ".") == asked("mimic_bhc", path) == asked("mimic_bhc", FIXTURES)
    path.write_text(f"{path.read_text()}9,{SECRET},The stay was")
    with pytest.raises(minimed.InputError, match="damaged") as raised:
        minimed.load("mimic_bhc", data=path)
    assert SECRET not in str(raised.value)


def test_medalign_finds_a_record_in_ehrs_by_its_filename():
    folder = copy("medalign")
    (folder / "medalign_ehr_xml").rename(folder / "ehrs")
    table = pd.read_csv(path := folder / "clinician-reviewed-model-responses.tsv", sep="\t")
    table["filename"] = table.pop("person_id").map("{}.xml".format)
    table.to_csv(path, sep="\t", index=False)
    assert asked("medalign", folder) == asked("medalign", FIXTURES)


@pytest.mark.parametrize(
    ("name", "part"),
    [("mimic_rrs", "test.impression.tok"), ("ehr_sql", "test.json"), ("n2c2_ct_matching", "test")],
)
def test_any_of_a_benchmarks_files_stands_for_them_all(name, part):
    assert asked(name, FIXTURES / "medhelm" / name / part) == asked(name, FIXTURES)


def test_a_database_on_a_windows_share_has_no_host_in_its_uri():
    assert make_uri(PureWindowsPath(r"\\server\share\a b.db")) == "file:////server/share/a%20b.db"
    assert make_uri(PureWindowsPath(r"C:\a.db")) == "file:///C:/a.db"
