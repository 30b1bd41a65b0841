import csv
import json
from pathlib import Path

import numpy as np
import pytest
from kit import FIXTURES, SECRET, lettered, records, write_csv, write_xlsx
from scipy.special import ndtri
from statsmodels.stats.proportion import proportion_confint, proportions_ztest

import minimed
from minimed.graders.exact_match import EXACT_MATCH
from minimed.results.subgroups import compute_gap_p_value, count_gap_tests, find_gap_warnings
from minimed.store.results import Record
from minimed.types import About

HEADER = ["prompt", "context", "label", "Patient", "sex", "ward"]


def chart(change=lambda rows: None):
    """40 patients with three notes each. A model that always says A is wrong about half of the women."""
    rows = [
        ["Relapsed?", f"note {n}", "B" if n < 30 else "A", f"{SECRET} {n // 3}", "F" if n < 60 else "M", "Oak"]
        for n in range(120)
    ]
    change(rows)
    write_csv("bmt.csv", [HEADER, *rows])


def setting(column, values):
    def change(rows):
        for at, value in values.items():
            rows[at][HEADER.index(column)] = value

    return change


def test_columns_slice_and_cluster_a_finished_run_with_no_new_request(cli, serve):
    chart(setting("sex", {0: " f", 61: "m "}))
    server = serve()
    plain = cli(*lettered(server), "--json").result
    done = cli(*lettered(server), "--by", "sex", "--cluster", "patient", "--json")
    assert len(server.seen) == 120
    slices, interval = done.result["slices"], done.result["metrics"]["exact_match"]["ci"]
    assert [(slices[name]["n"], slices[name]["metrics"]["exact_match"]["mean"]) for name in ("sex=F", "sex=M")] == [
        (60, 0.5),
        (60, 1),
    ]
    assert plain["metrics"]["exact_match"]["ci"] == pytest.approx(proportion_confint(90, 120, method="wilson"))
    assert interval == pytest.approx(proportion_confint(30, 40, method="wilson"))
    assert done.result["choice"]["screening_by_group"]["sex=F"]["ppv"]["mean"] == 0.5
    assert "0.500 for sex=F against 1.000 for sex=M" in done.err
    page = Path(cli("report", "r").out.strip()).read_text()
    assert "sex=F" in page and "the same patient" in page
    assert SECRET not in page + done.out + done.err + Path("r/summary.json").read_text()
    cli("export", "r", "--out", "rows.csv", "--include-private-text")
    first = next(csv.DictReader(Path("rows.csv").read_text("utf-8-sig").splitlines(keepends=True)))
    assert (first["sex"], first["patient"]) == ("F", f"{SECRET} 0")


def test_scoring_again_reads_the_columns_from_the_table(cli, serve):
    chart()
    server = serve()
    cli(*lettered(server), "--limit", 100)
    scored = cli("score", "r", "--by", "sex", "--cluster", "patient", "--out", "again", "--json").result
    assert scored["slices"]["sex=F"]["n"] + scored["slices"]["sex=M"]["n"] == 100 and scored["clusters"] == 40
    Path("bmt.csv").rename("moved.csv")
    assert cli("score", "again", "--by", "sex", "--json").result["clusters"] == 40
    assert "--data" in cli("score", "r", "--by", "ward", code=2).err
    assert "ward=Oak" in cli("score", "r", "--by", "ward", "--data", "moved.csv").out
    chart(lambda rows: rows.reverse())
    assert "no longer holds" in cli("score", "r", "--by", "ward", code=2).err
    assert len(server.seen) == 100


@pytest.mark.parametrize(
    ("flags", "change", "said"),
    [
        (["--by", "gender"], {}, "no column named gender"),
        (["--by", " "], {}, "name of a column"),
        (["--by", "patient"], {}, "40 values"),
        (["--by", "WARD", "--cluster", "ward"], {}, "the cluster column"),
        (["--cluster", "patient", "--skip-bad-rows"], {4: " ", 8: "#N/A"}, "row 5, row 9"),
    ],
)
def test_a_bad_column_is_refused_before_any_request(cli, serve, flags, change, said):
    chart(setting("Patient", change))
    server = serve()
    error = cli(*lettered(server), *flags, code=2).err
    assert said in error and SECRET not in error and not server.seen


def test_small_private_groups_are_pooled_and_so_is_one_patients(cli):
    wards = {0: "Elm", 1: "Yew", 2: "Yew"} | dict.fromkeys(range(3, 13), "") | dict.fromkeys(range(20, 32), "Ash")

    def change(rows):
        setting("ward", wards)(rows)
        setting("Patient", dict.fromkeys(range(20, 32), "one"))(rows)

    chart(change)
    run = ["run", "shc_bmt", "--data", "bmt.csv", "--model", "baseline/majority", "--by", "ward", "--json"]

    def sizes(done):
        return {name: group["n"] for name, group in done.result["slices"].items() if "=" in name}

    assert sizes(cli(*run)) == {"ward=Ash": 12, "ward=Oak": 95, "ward=(small groups)": 13}
    assert sizes(cli(*run, "--cluster", "patient")) == {"ward=(blank)": 10, "ward=Oak": 95, "ward=(small groups)": 15}


def test_a_collapsed_row_takes_the_last_rows_columns():
    write_csv("bmt.csv", [HEADER, ["Q", "note", "A", "1", "F", ""], ["Q", "note", "A", "2", "M", ""]])
    (instance,) = minimed.load("shc_bmt_med", data="bmt.csv", by="sex", cluster="patient")
    assert (instance.tags, instance.cluster) == ({"sex": "M"}, "2")


def test_a_patient_is_one_cluster_across_conditions_and_file_formats(cli):
    Path("clear").mkdir()
    header = ["text", "result_human", "mrn"]
    write_xlsx("clear/homelessness.xlsx", rows=[header, *([f"a {n}", n % 2, n] for n in range(8))])
    write_csv("clear/unemployment.csv", [header, *([f"b {n}", n % 2, f"{n}.0"] for n in range(8))])
    done = cli("run", "clear", "--data", "clear", "--model", "baseline/majority", "--cluster", "mrn", "--json")
    assert done.json["means"][0]["clusters"] == 8


def test_a_scenario_file_names_its_columns_and_refuses_its_ids(cli):
    write_csv("t.csv", [["mrn", "note", "y", "site"], *([f"m{n}", f"note {n}", "yes", n % 2] for n in range(20))])
    Path("s.yaml").write_text("table: t.csv\nid: mrn\nlabel: y\nprompt: Q {note}\nchoices: {A: yes, B: no}\nby: site")
    run = ["run", "s.yaml", "--model", "baseline/majority", "--out", "r"]
    assert "site=1" in cli(*run).out
    assert "the id column" in cli(*run, "--by", "mrn", code=2).err
    assert "the id column" in cli("score", "r", "--by", "MRN", code=2).err


def test_notes_have_no_columns(cli):
    run = ["run", "mtsamples_procedures", "--data", FIXTURES, "--model", "baseline/copy", "--metrics", "rouge"]
    assert "need a table" in cli(*run, "--by", "sex", code=2).err


def test_a_comparison_uses_the_clusters_that_any_run_has(cli, serve):
    chart()
    server = serve(lambda seen: seen.model)
    cli(*lettered(server, "A", "plain")), cli(*lettered(server, "B", "b"), "--cluster", "patient")
    cli(*lettered(server, "A", "a"), "--cluster", "patient")
    assert (
        cli("compare", "plain", "b", "--json").json["comparisons"]
        == cli("compare", "a", "b", "--json").json["comparisons"]
    )


def test_two_wordings_on_the_same_rows_are_compared_whatever_their_names(cli, serve):
    chart()
    server = serve()
    files = {
        "short": "prompt: Relapsed? {context}\nchoices: {A: [yes, A], B: [no, B]}",
        "long": "prompt: Did it come back in this {sex}? {context}\nchoices: {A: [yes, A], B: [no, B]}",
        "turned": "prompt: A for no, B for yes. {context}\nchoices: {A: [no, B], B: [yes, A]}",
        "other": "prompt: Relapsed, in {context}?\nchoices: {A: [yes, B], B: [no, A]}",
    }
    for name, text in files.items():
        Path(f"{name}.yaml").write_text(f"table: bmt.csv\nlabel: label\n{text}")
        cli("run", f"{name}.yaml", "--model", "openai/m", "--base-url", server.url, "--out", name)
    cli(*lettered(server))
    compared = cli("compare", "short", "long", "turned", "r", "--metric", "sensitivity", "--json").json
    assert {standing["run"]: standing["mean"] for standing in compared["leaderboard"]} == {
        "short": 1,
        "long": 1,
        "r": 1,
        "turned": 0,
    }
    assert "The prompts differ" in json.dumps(compared["warnings"]) and records("long")[0]["scenario"] == "long"
    assert "no scenario in common" in cli("compare", "short", "other", code=2).err


def scored(rights, groups, clusters):
    return [
        Record("s", "", "", "A", "", "ok", {"exact_match": float(right)}, tags={"g": str(group)}, cluster=f"p{cluster}")
        for right, group, cluster in zip(rights, groups, clusters, strict=True)
    ]


def test_the_gaps_test_is_close_to_statsmodels():
    found = scored([1] * 74 + [0] * 26 + [1] * 88 + [0] * 12, [0] * 100 + [1] * 100, range(200))
    assert compute_gap_p_value(found, found[:100], EXACT_MATCH) == pytest.approx(
        proportions_ztest([74, 88], [100, 100])[1], abs=0.001
    )


@pytest.mark.parametrize("accuracy", [0.7, 0.95])
@pytest.mark.parametrize(("shares", "by_patient"), [([0.5] * 2, True), ([0.9, 0.1], True), ([0.1] * 10, False)])
@pytest.mark.slow
def test_with_no_real_gap_the_warning_is_rare(accuracy, shares, by_patient):
    rng, about, fired = np.random.default_rng(0), About(by=("g",), cluster="patient"), []
    for _ in range(500):
        rights = (rng.normal(size=(40, 1)) + rng.normal(size=(40, 5))).ravel() / 2**0.5 < ndtri(accuracy)
        groups = rng.choice(len(shares), 40, p=shares).repeat(5) if by_patient else rng.choice(len(shares), 200)
        found = scored(rights, groups, np.arange(200) // 5)
        fired.append(any(find_gap_warnings(found, about, EXACT_MATCH, count_gap_tests(found, about))))
    assert np.mean(fired) <= 0.06


def with_column(values):
    rows = [["Relapsed?", f"Visit {n}.", "AB"[n % 2], value] for n, value in enumerate(values)]
    return write_csv("t.csv", [["prompt", "context", "label", "extra"], *rows])


@pytest.mark.parametrize(
    ("values", "groups"),
    [(["714.0", "714.00"], 2), (["714", "714.0", "V58.6", "401.9"], 4), (["3", "3.0", "4"], 2), (["Ab", "AB "], 1)],
)
def test_codes_that_differ_by_a_trailing_zero_stay_apart_and_whole_numbers_merge(values, groups):
    suite = minimed.load("shc_bmt", data=with_column(values * 10), by="extra")
    assert len({instance.tags["extra"] for instance in suite}) == groups


@pytest.mark.parametrize("mark", ["NULL", "NA", "n/a", "\\N"])
def test_a_mark_for_a_missing_patient_is_blank(mark):
    with pytest.raises(minimed.InputError, match="extra is blank in 1 row: row 2"):
        minimed.load("shc_bmt", data=with_column(["p1", mark, "Nan Li"]), cluster="extra")


def test_the_usual_spellings_of_a_group_merge_but_patients_stay_apart():
    table = with_column(["F", "Female", "F", "male", "M", "male", "2031-05-01", "2031-05-01 00:00:00"])
    groups = [instance.tags["extra"] for instance in minimed.load("shc_bmt", data=table, by="extra")]
    assert groups == ["F"] * 3 + ["male"] * 3 + ["2031-05-01"] * 2
    assert len({instance.cluster for instance in minimed.load("shc_bmt", data=table, cluster="extra")}) == 6


def test_a_column_with_no_values_makes_no_groups():
    with pytest.raises(minimed.InputError, match="extra is blank in every row"):
        minimed.load("shc_bmt", data=with_column(["", " "]), by="extra")


def test_a_column_is_withheld_if_pooling_cannot_hide_one_patient(cli):
    words = ["run", "shc_bmt", "--data", with_column(["neg"] * 39 + ["pos"]), "--model", "baseline/majority"]
    done = cli(*words, "--by", "extra", "--out", "r", "--json")
    assert "extra=" not in done.out and "no results by extra" in done.err
    cli("report", "r", "--out", "page.html")
    assert "extra=" not in Path("page.html").read_text()
    summary = done.json  # as an earlier release stored it
    summary["results"][0]["slices"]["extra=(small groups)"] = summary["results"][0]["slices"]["class:A"] | {"n": 1}
    Path("r/summary.json").write_text(json.dumps(summary))
    cli("report", "r", "--out", "page.html")
    assert "extra=" not in Path("page.html").read_text()


def test_one_note_that_is_asked_about_many_times_is_no_group_of_its_own():
    rows = [[f"Question {n}?", "The one rare patient.", "A", "positive"] for n in range(12)]
    rows += [["Question?", f"Patient {n}.", "B", "negative"] for n in range(30)]
    write_csv("t.csv", [["prompt", "context", "label", "hiv"], *rows])
    run = minimed.evaluate("shc_bmt_med", "baseline/majority", data="t.csv", by="hiv")
    assert not run.results[0].groups_by("hiv")
