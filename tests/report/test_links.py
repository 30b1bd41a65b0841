"""From any score, one click reaches its instances, if the page has them."""

import re

import pytest
from abstraction import drop_last_drug, run_charts, write_charts
from fact_judge import judge as check_facts
from kit import FIXTURES, Named, by_probability, day_of, grading, notes_folder, tagged, write_csv
from playwright.sync_api import expect

import minimed

# A score has decimals, a percent sign or points. An interval that stands alone is none.
SCORE_CELLS = r"""() => [...document.querySelectorAll("main td:not(:first-child), .value > div")]
  .filter((cell) => /^[-−+]?\d+(\.\d+|%|(\.\d+)? points?)(?![\d%]| to )/.test(cell.textContent.trim()))
  .map((cell) => ({
    row: cell.parentElement.cells?.[0].textContent.trim() ?? "",
    column: cell.closest("table")?.rows[0].cells[cell.cellIndex].textContent.trim() ?? "",
    link: cell.querySelector("a")?.getAttribute("href"),
  }))"""
# Follow each link, and return those that list nothing or lose their model, scenario or sort.
BROKEN_LINKS = """(links) => links.filter((link) => {
  document.querySelector(`a[href="${link}"]`).click();
  const asked = new URLSearchParams(link.split("?")[1]);
  const isLost = (select) => select.options.length > 1 && select.value !== asked.get(select.id);
  const selects = [...document.querySelectorAll("#model, #scenario, #sort")];
  return !document.querySelector(".instance") || selects.some(isLost);
})"""
NO_SCORES = {"p (Holm)", "Detectable", "Flag from", "Median seconds", "95th percentile"}
BASELINES = {"Majority", "Copy"}  # whose responses are in no page


def judge(prompt):
    return grading(5 if tagged(prompt, "reply") == tagged(prompt, "reference") else 1 + day_of(prompt) % 3)


def run_suite(cli):
    names = ["medec", "clear", "ehr_sql", "shc_bmt_med"]
    return [minimed.evaluate(names, lambda _, one=one: one, name=one, data=FIXTURES).folder for one in "AB"]


def run_screening(cli):
    rows = ([f"{n / 40} {n}", "yes" if n > 20 or n % 7 == 0 else "no", "FM"[n % 2]] for n in range(40))
    write_csv("t.csv", [["note", "label", "sex"], *rows])
    scenario = {"table": "t.csv", "label": "label", "choices": {"A": "yes", "B": "no"}, "prompt": "{note}"}
    models = {"ann": by_probability, "bea": lambda _: "A"}
    options = {"by": ["sex"], "prevalence": 0.05}
    return [minimed.evaluate(scenario, model, name=name, **options).folder for name, model in models.items()]


def run_extraction(cli):
    write_charts(30, by="sex")
    run_charts("ann", lambda _, values: values), run_charts("bea", drop_last_drug)
    return ["ann", "bea"]


def run_facts(cli):
    write_csv("t.csv", [["note", "summary"], ["She takes 5 mg.", "She takes 50 mg."], ["He is well.", "He is well."]])
    return [minimed.score({"table": "t.csv", "note": "note", "response": "summary"}, judges=[check_facts]).folder]


def run_calibration(cli):
    notes_folder(22)
    options = {"data": "notes", "judges": judge, "metrics": "jury,rouge"}
    for name in "ab":
        minimed.evaluate("mtsamples_replicate", Named(name, lambda _, name=name: f"Rest, {name}."), out=name, **options)
    rows = [[f"note-{n:03}.txt", run, *[2 + n % 3] * 3] for run in "ab" for n in range(21)]
    write_csv("ratings.csv", [["id", "run", "accuracy", "completeness", "clarity"], *rows])
    cli("calibrate", "a", "b", "--ratings", "ratings.csv")
    return ["a", "b"]


def run_audit(cli):
    return [minimed.audit("mtsamples_replicate", data=notes_folder(12), judges=judge).folder]


@pytest.mark.parametrize("make", [run_suite, run_screening, run_extraction, run_facts, run_calibration, run_audit])
def test_every_score_has_a_link_that_lists_instances_with_or_without_consent(cli, visit, make):
    runs = make(cli)
    for text in (True, False):
        page = visit(*runs, text=text)
        cells = [cell for cell in page.evaluate(SCORE_CELLS) if cell["column"] not in NO_SCORES | BASELINES]
        scores = [cell for cell in cells if not cell["row"].startswith("majority baseline")]
        assert scores and [cell for cell in scores if not cell["link"]] == []
        assert page.evaluate(BROKEN_LINKS, list({cell["link"] for cell in scores})) == []


def test_a_difference_opens_the_instances_on_which_that_pair_differs_most(planned, visit):
    notes_folder(3)
    grades = {"ann": (5, 5, 5), "bea": (4, 1, 5), "cal": (2, 1, 2)}
    page = visit(*(planned(name, lambda day, its=its: (its[day],) * 2) for name, its in grades.items()))
    page.locator("#ranking tr", has_text="cal").get_by_role("link").last.click()
    expect(page.locator(".why")).to_have_text([f"cal is {n}.00 behind ann" for n in (4, 3, 3)])
    page.go_back()
    page.click("text=Every pair's difference")
    page.locator("tr", has_text="cal minus bea").get_by_role("link").click()
    expect(page.locator(".instance .id")).to_have_text(["note-002.txt", "note-000.txt", "note-001.txt"])
    expect(page.locator(".why")).to_have_text(["cal is 3.00 behind bea", "cal is 2.00 behind bea"])


def test_a_private_groups_score_opens_all_the_instances_and_says_so(cli, visit):
    runs = run_screening(cli)
    for text, count in (True, 20), (False, 40):
        page = visit(runs[0], text=text)
        page.locator("tr", has_text="sex=M").get_by_role("link").first.click()
        expect(page.locator(".instance")).to_have_count(count)
        expect(page.locator("#ungrouped")).to_be_visible(visible=not text)
    assert "sex" not in page.text_content("#data-rows")
    page.select_option("#sort", "best")
    expect(page.locator("#ungrouped")).to_be_hidden()


def test_an_audits_check_opens_its_altered_responses_only_where_the_page_may_name_them(cli, visit):
    (audit,) = run_audit(cli)
    page = visit(audit)
    page.locator("#trust tr", has_text="wrong dose").get_by_role("link").click()
    expect(page.locator(".instance .id").first).to_contain_text("wrong_dose:")
    expect(page.locator(".instance .id").filter(has_not_text=re.compile("^wrong_dose:"))).to_have_count(0)
    assert "wrong_dose" not in visit(audit, text=False).text_content("#data-rows")
    run = minimed.evaluate("mtsamples_replicate", lambda _: "Rest.", data="notes", judges=judge, metrics="jury")
    page = visit(run.folder, audit)
    expect(page.locator("#trust")).to_contain_text("A report on the audit alone lists them.")
    expect(page.locator("#trust a")).to_have_count(0)
