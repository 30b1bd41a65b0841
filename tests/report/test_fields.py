"""An extraction in the report and the paper formats."""

import csv
import re
from pathlib import Path

import pytest
from abstraction import drop_last_drug, get_truth, run_charts, write_charts
from playwright.sync_api import expect

WITH_DRUGS = [number for number in range(30) if get_truth(number)["drugs"]]


@pytest.fixture
def runs():
    write_charts(30, by="sex")
    run_charts("ann", lambda n, values: {0: "No idea.", 1: values | {"ef": "<b>high</b>"}}.get(n, values))
    run_charts("bea", drop_last_drug)
    return "ann", "bea"


def test_a_count_opens_its_notes_with_both_values_side_by_side(runs, visit):
    page = visit(*runs)
    row = page.locator(".fields tr", has_text=re.compile("drugs bea"))
    expect(row).to_contain_text("worse")
    row.locator("a[href*='outcome=missing']").click()
    expect(page.locator(".instance .id")).to_have_text([str(number + 1) for number in WITH_DRUGS])
    drugs = get_truth(WITH_DRUGS[-1])["drugs"]
    expect(page.locator(".why").last).to_have_text(
        f"Expected: {'; '.join(drugs)} · bea: {'; '.join(drugs[:-1]) or 'absent'}"
    )
    page.locator(".instance .id").last.click()
    expect(page.locator(".values thead th")).to_have_text(["Field", "Expected", "ann", "bea"])
    expect(page.locator(".values .wrong small")).to_have_text([f"missing: {drugs[-1]}"])


def test_a_list_fields_count_is_explained_where_it_exceeds_its_notes(runs, visit):
    page = visit(*runs, at="")
    link = page.locator(".fields tr", has_text=re.compile("drugs ann")).locator("a[href*='outcome=correct']")
    count = int(link.inner_text())
    link.click()
    assert page.locator(".instance").count() < count
    expect(page.locator("#count")).to_contain_text(f"They hold {count} correct values, since one note can have several")


def test_a_fields_score_opens_the_notes_where_that_field_is_wrong_first(runs, visit):
    page = visit(*runs, at="")
    page.locator(".fields tr", has_text=re.compile("ef ann")).get_by_role("link").last.click()
    expect(page.locator(".why").first).to_contain_text("Expected:")
    assert "2" in page.locator(".instance .id").all_inner_texts()[:2]


def test_unreadable_responses_and_values_can_be_found_and_stay_text(runs, visit):
    page = visit(*runs, at="#instances?show=unreadable")
    expect(page.locator(".instance .id")).to_have_text(["1"])
    page.select_option("#show", "")
    page.fill("#search", "high")
    page.locator(".instance .id").click()
    expect(page.locator(".values .wrong").first).to_contain_text("unreadable: <b>high</b>")


def test_without_private_text_the_errors_are_counted_but_not_quoted(runs, visit):
    page = visit(*runs, at="#instances?model=bea&field=drugs&outcome=missing", text=False)
    expect(page.locator(".instance")).to_have_count(len(WITH_DRUGS))
    page.locator(".instance .id").last.click()
    expect(page.locator(".values .wrong")).to_have_text(["private1 missing"])


def test_each_paper_format_has_a_row_for_each_field(cli, runs, program):
    for name in ["t.md", "t.csv", "t.svg", "t.tex"] * 2:
        cli("report", *runs, "--out", name)
    drugs = next(
        row
        for row in csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines())
        if (row["field"], row["model"]) == ("drugs", "bea")
    )
    assert (drugs["metric"], drugs["missing"], drugs["precision"]) == ("drugs.f1", str(len(WITH_DRUGS)), "1.0")
    assert float(drugs["ci_low"]) < float(drugs["mean"]) and float(drugs["gap"]) < 0 and float(drugs["p_holm"]) < 0.05
    f1 = f"{float(drugs['mean']):.2f}"
    assert re.search(rf"\| drugs \| bea \| 30 \| {drugs['correct']} \| 0 .* \| {f1} \(", Path("t.md").read_text())
    assert "drugs: bea" in Path("t.svg").read_text() and "absent" in Path("t.svg").read_text()
    Path("paper.tex").write_text(r"\documentclass{article}\begin{document}\input{t}\end{document}")
    assert "Overfull" not in program("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex")
    assert re.search(rf"drugs: bea.*{f1}", program("pdftotext", "-layout", "paper.pdf", "-"))
