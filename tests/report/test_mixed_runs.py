"""Runs that differ in their instances, notes, scenarios or juries."""

from kit import bmt_table, day_of, notes_folder, records
from playwright.sync_api import expect


def test_with_different_n_the_verdict_the_table_and_the_plot_name_one_leader(planned, visit):
    notes_folder(30)
    few = planned("few", lambda _: (3, 3), limit=10)
    shared = {day_of(record["prompt"]) for record in records(few)}
    many = planned("many", lambda day: (2, 2) if day in shared else (5, 5))
    page = visit(few, many)
    expect(page.locator(".verdict")).to_contain_text("many is worse than few. few averages 3.00 out of 5, against 2.00")
    expect(page.locator("#ranking .lead")).to_have_text(["3.00", "2.00"])
    expect(page.locator(".ranking .label")).to_have_text(["few", "many"])
    leader, other = (mark.bounding_box()["x"] for mark in page.locator(".ranking circle").all())
    assert leader > other
    expect(page.locator("#comparison")).to_contain_text("on 10 shared cases")
    expect(page.locator(".run", has_text="Detail of many, on all its 30 instances")).to_contain_text("4.00")
    lacking = page.locator(".instance", has_text=f"note-{min(set(range(30)) - shared):03}.txt").locator(".score")
    expect(lacking).to_have_text(["–", "5.00"])
    assert lacking.last.bounding_box()["x"] == page.locator("#columns b", has_text="many").bounding_box()["x"]


def test_a_reply_never_stands_beside_text_that_its_model_did_not_see(planned, visit):
    notes_folder(2)
    page = visit(planned("whole", lambda _: (3, 3)), planned("cut", lambda _: (3, 3), truncate=48))
    page.locator(".instance .id").first.click()
    expect(page.locator(".source .prompt")).to_contain_text("0 days anNot seen by cut:d sleeps badly.")
    expect(page.locator(".reply").last).to_contain_text("It saw only the first 48 characters")
    page.select_option("#model", "cut")
    page.locator(".instance .id").first.click()
    expect(page.locator(".source")).to_contain_text("as cut saw it")
    expect(page.locator(".source .prompt")).not_to_contain_text("sleeps")


def test_a_run_of_another_scenario_leaves_the_verdict_and_a_model_keeps_its_column(planned, answered, visit):
    notes_folder(10), bmt_table()
    page = visit(planned("ann", lambda _: (2, 2)), answered("bea", 9, out="other"), planned("bea", lambda _: (4, 4)))
    expect(page.locator("#comparison .verdict")).to_contain_text(
        ["bea is better than ann", "On BMT-Status, bea gets 75% right"]
    )
    expect(page.locator("#columns b")).to_have_text(["ann", "bea"])
    expect(page.locator("#methods")).to_contain_text("We evaluated ann and bea with")
    expect(page.locator("#label")).to_be_visible()
    page.select_option("#scenario", "mtsamples_replicate")
    expect(page.locator("#label")).to_be_hidden()


def test_runs_with_different_juries_share_no_ranking_plot_or_row(planned, visit):
    notes_folder(10)
    runs = [
        planned("ann", lambda _: (2, 2)),
        planned("cal", lambda _: (5, 5), judges=[0]),
        planned("bea", lambda _: (4, 4)),
    ]
    page = visit(*runs)
    expect(page.locator("#s1 .ranking .label")).to_have_text(["bea", "ann"])
    expect(page.locator("#s2 .ranking .label")).to_have_text(["cal"])
    expect(page.locator(".verdict").first).to_contain_text("bea is better than ann")
    expect(page.locator("#comparison")).to_contain_text("differ in their jury, so they are ranked apart")
    expect(page.locator(".instance").first.locator(".score")).to_have_text(["2.00", "–", "4.00"])


def test_two_runs_of_one_model_on_one_scenario_go_by_their_folders(answered, visit):
    bmt_table()
    page = visit(answered("ann", 6, out="monday"), answered("ann", 12, out="friday"))
    expect(page.locator(".ranking .label")).to_have_text(["friday", "monday"])
