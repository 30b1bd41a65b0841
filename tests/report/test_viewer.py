"""The report as a viewer: its views, the way from a score to its instances, and its names."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from kit import COMMAND, FIXTURES, SECRET, Named, bmt_table, by_probability, day_of, notes_folder, write_csv
from playwright.sync_api import expect

import minimed

SUITE = ["medec", "clear", "ehr_sql", "shc_bmt_med", "shc_gip_med", "shc_conf_med", "head_qa", "mimiciv_billing_code"]
QUESTION = {"label": "label", "choices": {"A": "yes", "B": "no"}, "prompt": "{note}"}


@pytest.fixture
def suite():
    models = {"ann": lambda _: "A", "bea": lambda _: "CORRECT"}
    return [minimed.evaluate(SUITE, model, name=name, data=FIXTURES).folder for name, model in models.items()]


def expect_ids(page, *ids):
    expect(page.locator(".instance .id")).to_have_text(list(ids))


def test_the_first_view_is_the_answer_and_the_navigation_and_the_grids_header_stay(suite, visit, settle):
    page = visit(*suite, at="")
    expect(page.locator("section:visible")).to_have_id("overview")
    expect(page.locator("#categories tbody tr")).to_have_count(5 + 1)  # and the mean win rate
    expect(page.locator("#categories")).to_be_in_viewport(ratio=1)
    shares = {
        row.locator("td").first.inner_text(): float(row.locator("a").first.get_attribute("title"))
        for row in page.locator("#categories tr:has(.heat)").all()
    }
    weakest = re.sub(r" \d.*", "", min(shares, key=shares.get))
    expect(page.locator(".weakest")).to_contain_text(f"The weakest category is {weakest}")
    expect(page.locator("#benchmarks tr", has_text="MEDEC").locator(".heat")).to_contain_text(["n = 5"] * 2)
    page.set_viewport_size({"width": 1280, "height": 250})
    settle(page)
    page.locator("#benchmarks tr").last.scroll_into_view_if_needed()
    for kept in ("nav", "#benchmarks thead th >> nth=1"):
        expect(page.locator(kept)).to_be_in_viewport(ratio=0.9)
    page.click("nav summary")
    page.click("nav >> text=MEDEC")
    expect(page.locator("section:visible h2")).to_have_text("MEDEC")
    page.go_back()
    expect(page.locator("section:visible")).to_have_id("overview")

    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colour = page.locator("#benchmarks .zero").first.evaluate("cell => getComputedStyle(cell).backgroundColor")
        red, green, blue, opacity = map(float, re.findall(r"[\d.]+", colour))
        assert red > 2 * max(green, blue) and opacity > 0.3
    assert not re.search("darker|lighter", page.locator("#overview").inner_text())


def test_every_score_opens_its_own_instances_under_the_name_that_the_grid_has(suite, visit):
    page = visit(*suite, at="")
    rows = page.locator("#benchmarks tr:has(.heat)").all()
    assert len(rows) == len(SUITE)
    for row in rows:
        title = row.locator("a").first.inner_text()
        row.locator(".heat a").last.click()
        expect(page.locator("#count")).to_contain_text(f"(model: bea; scenario: {title}; sort: Worst first")
        page.go_back()
        expect(page.locator("#overview")).to_be_visible()
    page.locator("#categories .heat a").first.click()
    expect(page.locator("#count")).to_contain_text("scenario: All of Clinical decision support")
    page.select_option("#scenario", label="MEDEC")
    expect(page.locator(".instance .score").nth(1)).to_have_text("✗ no error")


def test_no_internal_name_shows_and_a_printed_summary_is_short(suite, visit, program):
    page = visit(*suite)
    page.locator("details.run").evaluate_all("all => all.forEach(one => (one.open = true))")
    page.select_option("#scenario", label="EHRSQL")
    page.locator(".instance .id").first.click()
    shown = " ".join(page.locator("section:not(#setup, #instances), .reply .quiet, #columns").all_inner_texts())
    assert "an empty response would count as right" in shown
    assert not re.findall(r"silence_is_right|answer_match|exact_match|ehr_sql|error_flag", shown)
    visit(at="").pdf(path="page.pdf", format="A4")
    assert program("pdftotext", "page.pdf", "-").count("\f") <= 2


def test_a_versions_hash_shows_only_where_it_tells_two_runs_apart(visit):
    bmt_table()
    runs = []
    for name, letter in (("first", "A"), ("second", "A"), ("second", "B")):
        write_csv(f"{name}.csv", [["id", "response"], *([n, letter] for n in range(1, 13))])
        runs.append(minimed.score("shc_bmt", f"{name}.csv", data="bmt.csv").folder)
    names = visit(*runs).locator("#columns b").all_inner_texts()
    assert names[0] == "predictions/first" and len(set(names)) == 3


def test_a_score_is_in_one_table_and_in_one_form(answered, visit):
    bmt_table(25)
    page = visit(answered("ann", 8), at="")
    assert page.locator("#ranking .lead").inner_text() == "32%"
    assert "0.32" not in page.inner_text("main")
    expect(page.locator(".run td:first-child", has_text=re.compile("answer match|HELM's subset"))).to_have_count(0)


def test_a_group_and_another_metric_open_their_instances_worst_first(visit):
    write_csv("t.csv", [["note", "label", "sex"], *([f"{n}", "yes" if n else "no", "FM"[n % 2]] for n in range(24))])

    def size(instance, response):
        return -int(instance.input)

    run = minimed.evaluate(QUESTION, lambda note: "AB"[note == "7"], data="t.csv", by=["sex"], metrics=[size]).folder
    page = visit(run, at="")
    page.locator("tr", has_text="size").get_by_role("link").first.click()
    expect_ids(page, *map(str, range(24, 0, -1)))
    page.go_back()
    page.locator("tr", has_text="sex=M").get_by_role("link").first.click()
    expect_ids(page, *map(str, (8, 2, 4, 6, *range(10, 25, 2))))


def test_a_row_has_the_start_of_its_response_and_a_colour_and_the_models_keep_their_order(planned, visit):
    notes_folder(3)
    page = visit(planned("ann", lambda _: (4, 4)), planned("bea", lambda day: (5 - 2 * day,) * 2), at="")
    page.locator("#ranking tr", has_text="bea").get_by_role("link").first.click()
    expect_ids(page, "note-002.txt", "note-001.txt", "note-000.txt")
    expect(page.locator(".instance").first).to_contain_text("bea: Grades 1 1 from bea.")
    colours = page.locator(".score:last-child").evaluate_all("all => all.map(one => getComputedStyle(one).background)")
    assert len(set(colours)) == 3
    page.locator(".instance .id").first.click()
    expect(page.locator(".reply > h4")).to_have_text(["ann", "bea"])


def test_an_open_instance_starts_at_its_note_and_has_room(visit, settle):
    write_csv("t.csv", [["note", "label"], ["First line.\n" + "More.\n" * 60, "yes"], ["Well.", "no"]])
    run = minimed.evaluate(QUESTION | {"prompt": "Read with care.\n" * 60 + "{note}"}, lambda _: "A", data="t.csv")
    page = visit(run.folder, at="#instances")
    page.locator(".instance .id").first.click()
    settle(page)
    box, note = (page.locator(part).bounding_box() for part in (".prompt", ".prompt .note"))
    assert 0 <= note["y"] - box["y"] < 30 and box["height"] > 450


def test_a_filter_finds_the_labels_with_which_every_model_disagrees(visit):
    write_csv("t.csv", [["note", "label"], *([f"{n}", "yes" if n else "no"] for n in range(4))])
    answers = {"ann": "ABB?", "bea": "ABA?"}
    runs = [
        minimed.evaluate(QUESTION, Named(name, lambda note, its=its: its[int(note)]), data="t.csv").folder
        for name, its in answers.items()
    ]
    page = visit(*runs, at="#instances")
    page.select_option("#show", label="Every model disagrees with the label")
    expect_ids(page, "1", "2")


def test_a_search_of_the_file_finds_any_name_and_only_if_its_text_was_asked_for(cli, visit):
    names = ["O'Brien", "Müller", "王伟", "Smith & Sons"]
    run = minimed.evaluate("mtsamples_replicate", lambda p: names[day_of(p)], data=notes_folder(4), metrics="rouge")
    expect(visit(run.folder).locator(".instance")).to_contain_text(names)
    assert all(name in Path("page.html").read_text("utf-8") for name in names)
    cli("report", run.folder, "--out", "page.html")
    assert not any(name in Path("page.html").read_text("utf-8") for name in names)


def test_the_first_view_has_the_outcome_of_unit_tests_and_a_private_question_stays_out(answered, visit):
    bmt_table()
    write_csv("t.csv", [["note", "label"], ["Ill.", "yes"], ["Well.", "no"]])
    Path("s.yaml").write_text(f"table: t.csv\nlabel: label\nchoices: {{A: ill, B: well}}\nprompt: '{SECRET}? {{note}}'")
    Path("t.yaml").write_text("scenario: s.yaml\ntests:\n  t: {notes: [Fit.], expect: B}")
    minimed.run_tests("t.yaml", Named("ann", lambda _: "A"), out="tests")
    page = visit(answered("ann", 8), "tests", at="", text=False)
    expect(page.locator("#comparison")).to_contain_text("ann passes 0 of 1 test.")
    assert SECRET not in page.content()


@pytest.mark.parametrize("names", [SUITE, ["shc_bmt_med", "shc_gip_med"]])
def test_a_phone_starts_with_the_overall_verdict_and_the_lead_of_the_better_model(names, visit):
    models = {"bea": lambda _: "Perhaps.", "ann": lambda _: "A"}
    runs = [minimed.evaluate(names, model, name=name, data=FIXTURES).folder for name, model in models.items()]
    verdict = visit(*runs, at="", width=360).locator("#overview h2 + div > :first-child")
    expect(verdict).to_contain_text(re.compile(rf"Overall, on {len(names)} .* lead of ann over bea is \d+ points"))
    expect(verdict).to_be_in_viewport(ratio=1)


def test_names_notes_and_intervals_do_not_run_together(visit):
    write_csv("t.csv", [["note", "label"], *([f"{n / 20} {n}", "AB"[n < 8]] for n in range(20))])
    page = visit(minimed.evaluate(QUESTION, by_probability, data="t.csv", prevalence=0.05).folder)
    before = "one => getComputedStyle(one, '::before').content"
    assert page.locator("td", has_text="Brier score").locator(".quiet").evaluate(before) == '"· "'
    assert page.locator("td small.quiet").first.evaluate(before) == '"("'
    count_lines = "one => { const all = new Range(); all.selectNodeContents(one); return all.getClientRects().length }"
    assert page.locator(".matrix thead th").first.evaluate(count_lines) == 2  # one for the answers, one for the labels
    page.set_viewport_size({"width": 360, "height": 800})
    page.locator(".instance .id").first.click()
    assert {one.evaluate(count_lines) for one in page.locator(".reply .figure").all()} == {1}


def test_the_same_runs_give_the_same_bytes(suite):
    for seed in "12":
        words = [*COMMAND, "report", *suite, "--out", f"{seed}.html"]
        subprocess.run(words, check=True, env=os.environ | {"PYTHONHASHSEED": seed})
    assert Path("1.html").read_bytes() == Path("2.html").read_bytes()
