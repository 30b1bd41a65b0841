"""Benchmarks that were published in more than one edition."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from kit import FIXTURES, write_csv, write_jsonl
from servers import Raw

from minimed.benchmarks import medcalc_bench

HEADER = ["Unique ID", "Calculator Name", "Question", "Patient Note", "Ground Truth Answer"]
CORRECTED = [
    [*HEADER, "Lower Limit", "Upper Limit"],
    [11, "Anion gap", "What is the gap?", "Na 139, Cl 101, HCO3 24.", 14, 13.3, 14.7],
    [12, "Anion gap", "What is the gap?", "Na 139.", "N/A", "N/A", "N/A"],
    [15, "Delta gap", "What is the delta gap?", "The anion gap is 8.", -4, -4.2, -3.8],
]


@pytest.fixture
def github(serve, monkeypatch):
    """Publishes a small file for each edition of MedCalc-Bench, which are also in `both/`."""
    Path("both").mkdir()
    write_csv("both/medcalc_v1_corrected.csv", CORRECTED)
    shutil.copy(FIXTURES / "medhelm/medcalc_bench.csv", "both/test_data.csv")
    for constant, attribute in (("PIN", "pin"), ("CORRECTED_PIN", "corrected_pin")):
        pin = getattr(medcalc_bench, constant)
        hashes = {name: hashlib.sha256(Path("both", name).read_bytes()).hexdigest() for name in pin.files}
        monkeypatch.setattr(medcalc_bench, constant, replace(pin, files=hashes))
        monkeypatch.setattr(medcalc_bench.MedCalcBench, attribute, replace(pin, files=hashes))
    files = {path.name: path.read_bytes() for path in Path("both").iterdir()}
    server = serve(lambda seen: Raw(200, files[Path(seen.path).name]))
    monkeypatch.setenv("MINIMED_GITHUB", server.root)
    return server


def test_medcalc_downloads_the_corrected_labels_and_counts_those_it_drops(cli, github):
    write_csv("p.csv", [["id", "response"], [11, "14 mEq/L"], [12, "N/A"], [15, "4"]])
    done = cli("score", "medcalc_bench", "--predictions", "p.csv", "--json")
    assert (done.mean("answer_match"), done.result["about"]["funnel"]["dropped"]) == (0.5, {"no_answer": 1})
    assert "corrected by Ye et al." in done.err and "version 1.0" not in done.err
    assert [seen.path.split("/")[1] for seen in github.seen] == ["junzeye"] and not done.result["about"]["private"]


@pytest.mark.parametrize(
    ("flags", "n"),
    [
        ([], 2),
        (["--subset", "helm"], 5),
        (["--data", "both"], 2),
        (["--data", "both", "--subset", "helm"], 5),
        (["--data", "both/test_data.csv"], 5),
    ],
)
def test_version_1_is_used_for_helms_subset_or_when_it_is_named(cli, github, flags, n):
    cli("fetch", "medcalc_bench")
    done = cli("run", "medcalc_bench", "--model", "baseline/majority", "--offline", *flags, "--json")
    assert (done.result["n"], "299 of their 887" in done.err) == (n, n == 5) and done.result["about"]["commit"]


def test_helms_subset_never_gets_the_corrected_labels(cli, github):
    Path("data/medcalc_bench").mkdir(parents=True)
    file = shutil.copy("both/medcalc_v1_corrected.csv", "data/medcalc_bench")
    assert "needs version 1.0" in cli("count", "medcalc_bench", "--data", file, "--subset", "helm", code=2).err
    cli("fetch", "medcalc_bench")
    command = ["prompts", "medhelm", "--data", "data", "--offline"]
    assert [len(cli(*command, *flags).lines) for flags in ([], ["--subset", "helm"])] == [2, 5]


@pytest.mark.parametrize("flags", [[], ["--skip-bad-rows"]])
def test_another_edition_of_an_exam_is_refused_with_its_cause(cli, flags):
    options = {"opa": "Hip", "opb": "Knee", "opc": "Wrist", "opd": "Jaw"}
    write_jsonl("zero.jsonl", [{"id": n, "question": f"Joint {n}?", **options, "cop": n % 4} for n in range(6)])
    options = dict(zip("ABCDE", [*options.values(), "Toe"], strict=True))
    write_jsonl("five.jsonl", [{"question": "Which joint?", "options": options, "answer_idx": "B"}])
    for name, file, cause in (("med_mcqa", "zero.jsonl", "from 0"), ("med_qa", "five.jsonl", "five-option")):
        error = " ".join(cli("count", name, "--data", file, *flags, code=2).err.split())
        assert file in error and "row 1" in error and cause in error and "--skip-bad-rows" not in error
