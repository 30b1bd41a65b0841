"""Ranking a report by another metric than the main one."""

import csv
from pathlib import Path

import pytest
from kit import FIXTURES, Named, bmt_table, notes_folder
from playwright.sync_api import expect

import minimed


def read_ranking(path):
    return [row for row in csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()) if row["rank"]]


@pytest.fixture
def runs(answered):
    bmt_table(30)
    return [answered("ann", 27), minimed.evaluate("shc_bmt", Named("yes", lambda _: "A"), data="bmt.csv").folder]


@pytest.mark.parametrize("metric", ["sensitivity", "PPV", "macro_f1", "answer_match"])
def test_the_ranking_is_that_of_compare_and_one_run_alone_keeps_its_figure(cli, runs, metric):
    cli("report", *runs, "--metric", metric, "--out", "t.csv")
    compared = minimed.compare(*runs, metric=metric).leaderboard
    assert [(row["model"], float(row["mean"])) for row in read_ranking("t.csv")] == [(r.run, r.mean) for r in compared]
    (alone,) = read_ranking(minimed.write_report(runs[0], "t.csv", metric=metric))
    assert float(alone["mean"]) == pytest.approx(next(row.mean for row in compared if row.run == "ann"))


def test_the_page_plots_the_figure_without_the_main_scores_baseline_and_still_lists_errors(runs, visit):
    page = visit(*runs, "--metric", "sensitivity", at="#instances?show=wrong&model=ann")
    expect(page.locator(".ranking .label")).to_have_text(["yes", "ann"])
    expect(page.locator("#s1")).to_contain_text("The score is sensitivity, on 20 of the 30 cases")
    expect(page.locator(".majority")).to_have_count(0)
    expect(page.locator("#columns")).to_contain_text("answer match")
    expect(page.locator(".instance")).to_have_count(3)


def test_a_leaderboard_without_the_metric_keeps_its_main_score(cli, planned):
    notes_folder(3)
    runs = [minimed.evaluate("clear", lambda _: "A", data=FIXTURES / "clear").folder, planned("ann", lambda _: (3, 3))]
    assert "keeps the main score" in cli("report", *runs, "--metric", "sensitivity", "--out", "t.csv").err
    assert [row["metric"] for row in read_ranking("t.csv")] == ["sensitivity", "jury"]


def test_a_metric_that_no_leaderboard_has_is_one_error(cli, runs):
    assert "Did you mean sensitivity?" in cli("report", *runs, "--metric", "sensitivty", code=2).err
    assert "may never occur" in cli("report", *runs, "--metric", "npv", code=2).err
