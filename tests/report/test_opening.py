"""The first screen of the page, which a clinician reads without instructions."""

import re

import pytest
from kit import FIXTURES, Named, bmt_table, by_probability, knowing, notes_folder, write_csv
from playwright.sync_api import expect

import minimed
from minimed.formatting import format_percent
from minimed.report.plain_words import BENCHMARK_TITLES
from minimed.scenarios.medhelm import BENCHMARKS

JARGON = re.compile(r"[a-z]_[a-z]|Holm|\bp\b|\b0\.\d{3}")


def test_the_card_and_its_warnings_name_no_metric_or_test(answered, visit):
    bmt_table(30)
    wordy = Named("wordy", lambda prompt: f"The answer is {knowing(30)(prompt)}.")
    card = visit(answered("ann", 9), minimed.evaluate("shc_bmt", wordy, data="bmt.csv").folder).locator("#comparison")
    expect(card).to_contain_text("wordy gets 100% right, against 30% for ann")
    expect(card).to_contain_text('ann: This model does worse than always answering "yes", which gets 67% right.')
    assert not JARGON.search(card.inner_text())


def test_a_figure_reads_the_same_in_the_verdict_and_in_the_warning_under_it(answered, visit):
    bmt_table(83)  # the commonest label's share is 0.6747, which is 68% if it is first rounded to three decimals
    card = visit(answered("ann", 9)).locator("#comparison")
    expect(card.locator(".verdict")).to_contain_text('always answering "yes" gets 67% right')
    expect(card.locator(".caveats")).to_contain_text('always answering "yes", which gets 67% right')


def test_a_jurys_score_comes_with_its_scale_and_its_judges(planned, visit):
    notes_folder(3)
    verdict = visit(planned("ann", lambda _: (3, 4))).locator(".verdict")
    expect(verdict).to_contain_text("ann averages 3.50 out of 5. That rests on 3 cases, graded 1 to 5 by two model")


def test_the_overview_is_plain_and_its_categories_keep_the_main_scores_whatever_the_metric(visit):
    runs = [
        minimed.evaluate(["clear", "shc_bmt_med"], Named(name, lambda _, letter=letter: letter), data=FIXTURES).folder
        for name, letter in (("ann", "A"), ("bea", "B"))
    ]
    page = visit(*runs)
    overview = page.locator("#overview").inner_text()
    assert "CLEAR" in overview and not JARGON.search(overview + page.locator("#comparison").inner_text())
    expect(page.locator("#s1")).to_contain_text("the share of right answers")
    categories = page.locator("#categories").inner_text()
    assert visit(*runs, "--metric", "sensitivity").locator("#categories").inner_text() == categories


def test_every_medhelm_benchmark_has_a_title():
    assert BENCHMARK_TITLES.keys() == set(BENCHMARKS)


@pytest.mark.parametrize(("share", "text"), [(0.314, "31%"), (0, "0%"), (1, "100%"), (0.997, "99.7%"), (0.002, "0.2%")])
def test_a_percentage_is_never_rounded_to_all_or_none(share, text):
    assert format_percent(share) == text


def test_many_benchmarks_with_one_verdict_share_a_sentence(visit):
    names = ["clear", "shc_bmt_med", "shc_sequoia_med", "shc_gip_med"]
    runs = [minimed.evaluate(names, Named(name, lambda _: "A"), data=FIXTURES).folder for name in ("ann", "bea")]
    verdicts = visit(*runs).locator("#overview .verdict")
    expect(verdicts.first).to_contain_text(re.compile(r"Overall, on 4 benchmarks, .* is 0 points on average \(likely"))
    expect(verdicts.locator("b").last).to_have_text(
        "On 4 benchmarks, ann and bea have the same score on the cases tested."
    )
    expect(verdicts).to_have_count(2)


def test_the_card_gives_the_figures_at_the_users_threshold_and_prevalence(visit):
    labelled = [(0.9, "yes")] * 6 + [(0.4, "yes")] * 2 + [(0.1, "yes")] * 2 + [(0.4, "no")] + [(0.1, "no")] * 9
    write_csv("notes.csv", [["note", "label"], *([f"{p} {n}", label] for n, (p, label) in enumerate(labelled))])
    scenario = {"label": "label", "choices": {"A": "yes", "B": "no"}, "prompt": "{note}"}
    run = minimed.evaluate(scenario, by_probability, name="ann", data="notes.csv", threshold=0.3, prevalence=0.05)
    page = visit(run.folder)
    card = page.locator("#comparison")
    expect(card).to_contain_text(
        "At the chosen threshold, ann finds 80% of the positive cases (likely range 49% to 94%)."
    )
    expect(card).to_contain_text("Where 5% of cases are positive, 30% of its alerts would be true")  # 0.04 / 0.135
    expect(page.locator("main")).to_contain_text("ignore the threshold that the screening figures use")
    assert not JARGON.search(card.inner_text())
