"""The page on a phone, a tablet and paper."""

import re
from pathlib import Path

import pytest
from kit import FIXTURES, ROOT, SECRET, Named, bmt_table, notes_folder
from playwright.sync_api import expect

import minimed

UNCUED = """() => [...document.querySelectorAll("body *")]
  .filter((box) => getComputedStyle(box).overflow !== "visible" && !box.matches("svg, input, select, .start"))
  .filter((box) => box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight + 1)
  .filter((box) => ![box.previousElementSibling, box.nextElementSibling].some((one) => one?.matches(".cue")))"""


@pytest.fixture
def runs(planned, answered):
    lines = "".join(f"Line {number} of the history.\n" for number in range(60))
    Path(notes_folder(3), "note-000.txt").write_text(f"Has coughed for 0 days.\n{lines}PLAN: Rest.")
    bmt_table()
    names = [f"a-model-with-a-long-name-{number}" for number in range(5)]
    return [*(planned(name, lambda day: (2 + day, 3)) for name in names), answered("ann", 8)]


@pytest.mark.parametrize("width", [390, 768])
def test_nothing_is_hidden_without_a_cue(runs, visit, settle, width):
    page = visit(*runs, width=width)
    for summary in page.locator("details.run:not([open]) > summary").element_handles():
        summary.click()
    page.locator(".instance .id").first.click()
    settle(page)
    expect(page.locator(".instance .cue").first).to_be_visible()
    assert page.evaluate(UNCUED) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_printed_page_has_its_plots_its_folded_tables_and_whole_notes(runs, visit, program):
    page = visit(*runs)
    page.emulate_media(color_scheme="dark")
    page.locator(".instance .id").first.click()
    page.pdf(path="page.pdf", format="A4", print_background=False)
    text = " ".join(program("pdftotext", "-raw", "page.pdf", "-").split())
    for words in ("Detectable", "Invalid", "Line 59 of the history.", "accuracy 2 So."):
        assert words in text
    assert text.count("Grades 2 3 from") == 5
    assert len(re.findall(r"\bdata[:=]", text)) == len(runs) and "Scroll" not in text
    program("pdftocairo", "-svg", "page.pdf", "page.svg")
    strokes = re.findall(r"stroke\W+rgb\(([\d.]+)%, ?([\d.]+)%, ?([\d.]+)%", Path("page.svg").read_text())
    colours = {"#" + "".join(f"{round(float(share) * 2.55):02x}" for share in stroke) for stroke in strokes}
    assert {"#1f66c1", "#c4560c", "#12805c"} <= colours  # the intervals, in the light theme


def test_printing_leaves_out_a_note_that_was_closed_again(answered, visit, program):
    bmt_table()
    page = visit(answered("ann", 8))
    for position in (0, 1, 0):
        page.locator(".instance .id").nth(position).click()
    page.pdf(path="page.pdf", format="A4")
    text = program("pdftotext", "-raw", "page.pdf", "-")
    assert "visit 1." in text and text.count(SECRET) == 1


def test_a_unit_test_shows_its_question_and_its_failed_cases_print_unless_folded(cli, visit, program):
    cli("test", ROOT / "scenarios/unit_tests/history.tests.yaml", "--model", "baseline/majority", "--out", "r", code=1)
    page = visit("r", at="")
    expect(page.locator(".question pre").first).to_contain_text("[the note]\nDoes this note say")
    page.locator("td.fail a").last.click()
    expect(page.locator(".failures:has(.case) summary").last).to_be_in_viewport()
    page.pdf(path="page.pdf", format="A4")
    assert program("pdftotext", "-raw", "page.pdf", "-").count("Response:") == page.locator(".case").count() > 0
    for summary in page.locator(".failures[open] > summary").element_handles():
        summary.click()
    page.pdf(path="page.pdf", format="A4")
    assert "Response:" not in program("pdftotext", "-raw", "page.pdf", "-")


def test_printed_matrices_do_not_overlap(visit):
    runs = [minimed.evaluate("clear", Named(name, lambda _: "A"), data=FIXTURES / "clear") for name in ("ann", "bea")]
    page = visit(*(run.folder for run in runs), width=688)  # A4, less its margins
    page.emulate_media(media="print")
    page.add_style_tag(content="body { font-family: 'DejaVu Sans' }")
    overflows = "tables => tables.map(table => table.offsetWidth - table.parentElement.offsetWidth)"
    assert max(page.locator(".matrix").evaluate_all(overflows)) <= 1


def test_on_a_phone_no_part_of_a_ranking_or_a_grid_is_hidden(runs, visit):
    page = visit(*runs, width=390)
    edges = page.locator(".ranked td:visible, #grid td:visible").evaluate_all(
        "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    )
    assert len(edges) > 20 and max(edges) <= 390
    expect(page.locator(".ranked [data-title='Is the gap real?']").first).to_be_visible()


def test_printed_headings_are_not_broken_inside_a_word_to_fit_a_long_name(answered, visit, program):
    bmt_table()
    page = visit(answered("ann" * 30, 8, out="a"), answered("bea" * 30, 4, out="b"))
    page.pdf(path="page.pdf", format="A4")
    words = program("pdftotext", "-raw", "page.pdf", "-").split()
    assert {"Score", "Difference", "Detectable"} <= set(words[: words.index("Detail")])


def test_a_wide_grid_of_unit_tests_fits_a_phone(visit):
    tests = ROOT / "scenarios/unit_tests/history.tests.yaml"
    minimed.run_tests(tests, Named("ann" * 20, lambda _: "A"), out="r")
    page = visit("r", width=390)
    box = page.locator("td.fail").first.bounding_box()
    assert box["x"] + box["width"] <= 390 and page.evaluate(UNCUED) == []
