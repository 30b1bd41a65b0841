"""The instance browser: filters, search, and the address."""

from pathlib import Path

import pytest
from kit import ROOT, Named, bmt_table, day_of, notes_folder, write_csv
from playwright.sync_api import expect

import minimed


def listed(page, *names):
    expect(page.locator(".instance .id")).to_have_text([str(name) for name in names])


def notes(*days):
    return [f"note-{day:03}.txt" for day in days]


def offered(page):
    return [control.get_attribute("id") for control in page.locator("select:visible").all()]


@pytest.fixture
def three(planned):
    notes_folder(5)
    return [
        planned("ann", [(4, 4), None, (2, 2), (5, 5), (3, 3)].__getitem__),
        planned("bea", [(1, 1), (5, 5), (5, 5), (2, 5), (4, 5)].__getitem__),
        planned("cal", lambda _: (4, 4)),
    ]


def test_one_models_worst_replies_come_first_and_its_fallbacks_last(three, visit):
    page = visit(*three)
    assert offered(page) == ["model", "show", "fallbacks", "sort"]
    expect(page.locator("#columns b")).to_have_text(["ann", "bea", "cal"])
    page.select_option("#sort", "worst")
    page.select_option("#model", "ann")
    listed(page, *notes(2, 4, 0, 3, 1))
    page.select_option("#fallbacks", "only")
    listed(page, *notes(1))
    page.select_option("#fallbacks", "none")
    listed(page, *notes(2, 4, 0, 3))
    page.select_option("#model", "bea")
    listed(page, *notes(0, 3, 4, 1, 2))


def test_a_sort_says_how_large_the_disagreement_is_and_on_whose_reply(three, visit):
    page = visit(*three, at="#instances?sort=disagreement")
    expect(page.locator(".why").nth(0)).to_have_text("Judges are 3.00 apart on bea")
    expect(page.locator(".why").nth(1)).to_have_text("Judges are 1.00 apart on bea")
    page.select_option("#sort", "gap")
    expect(page.locator(".why").nth(0)).to_have_text("bea is 3.00 behind ann")


@pytest.mark.parametrize("width", [768, 1280])
def test_three_replies_stand_side_by_side(three, visit, settle, width):
    page = visit(*three, width=width)
    page.locator(".instance .id").first.click()
    settle(page)
    boxes = [reply.bounding_box() for reply in page.locator(".reply pre").all()]
    assert len(boxes) == 3 and len({box["y"] for box in boxes}) == 1
    assert boxes[-1]["x"] + boxes[-1]["width"] <= width


def test_choices_are_filtered_by_label_answer_and_group(answered, visit):
    rows = [["Relapsed?", f"At visit {n}.", "AAB"[n % 3], "FM"[n % 2]] for n in range(24)]
    write_csv("bmt.csv", [["prompt", "context", "label", "sex"], *rows])
    page = visit(answered("ann", 24, by=["sex"]), answered("bea", 12, by=["sex"]))
    assert offered(page) == ["model", "label", "answer", "group", "metric", "show", "sort"]
    ids = page.locator(".instance .id").all_inner_texts()[:24]
    page.select_option("#label", label="B: no")
    listed(page, *ids[2::3])
    page.select_option("#answer", "A")
    listed(page, *ids[14::3])
    page.select_option("#group", "sex=F")
    listed(page, ids[14], ids[20])
    page.select_option("#model", "ann")
    listed(page)
    page.click("#clear")
    page.select_option("#show", "wrong")
    listed(page, *ids[12:])


def test_search_takes_words_in_any_order_in_the_note_and_not_the_template(answered, visit):
    Path("notes").mkdir()
    for name, text in {"a": "Left\u00a0knee (swollen).", "b": "Knee is fine; left hip aches.", "c": "Cough."}.items():
        Path(f"notes/{name}.txt").write_text(f"{text}\nPLAN: Rest.", "utf-8")
    minimed.evaluate("mtsamples_replicate", Named("ann", lambda _: "Wait."), data="notes", metrics="rouge", out="r")
    bmt_table(3)
    page = visit("r", answered("bea", 3))
    for words, found in {
        "KNEE left": ["a.txt", "b.txt"],
        '"left knee"': ["a.txt"],
        "(swollen": ["a.txt"],
        "treatment": [],
        "replicate": [],
        "hip": ["b.txt"],
    }.items():
        page.fill("#search", words)
        listed(page, *found)
    page.click(".instance .id")
    expect(page.locator(".prompt mark")).to_have_text(["hip"])
    expect(page.locator(".prompt")).to_contain_text("treatment")


def test_a_link_a_reload_and_back_restore_the_filters_and_the_open_instance(three, visit):
    page = visit(*three)
    page.select_option("#model", "ann")
    page.select_option("#fallbacks", "none")
    page.locator("#search").press_sequentially("4 mg")
    page.click(".instance .id")
    page.reload()
    for shown in (page, visit(at=page.url[page.url.index("#") :])):
        listed(shown, *notes(0, 4))
        expect(shown.locator(".instance[open] .reply h4").first).to_have_text("ann")
        expect(shown.locator(".instance[open]")).to_be_in_viewport()
        expect(shown.locator("#search")).to_have_value("4 mg")
    page.go_back()
    expect(page.locator(".instance[open]")).to_have_count(0)
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    listed(page, *notes(0, 2, 3, 4))
    page.go_back()
    expect(page.locator("#fallbacks")).to_have_value("")
    listed(page, *notes(*range(5)))
    page.go_forward()
    page.click("nav >> text=Methods")
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#fallbacks")).to_have_value("none")
    listed(page, *notes(0, 2, 3, 4))


def test_a_link_to_what_the_page_lacks_applies_no_filter(three, visit):
    page = visit(*three, at="#instances?model=nobody&sort=constructor&open=%zz")
    listed(page, *notes(*range(5)))
    expect(page.locator("#model")).to_have_value("")


def test_show_more_hands_the_keyboard_to_the_first_new_instance(planned, visit):
    notes_folder(45)
    page = visit(planned("ann", lambda _: (3, 3)))
    page.focus("#more")
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_contain_text("note-040.txt")
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_contain_text("note-040.txt")
    page.reload()
    expect(page.locator(".instance[open] .id")).to_have_text("note-040.txt")


def test_the_doses_that_a_metric_flags_stand_beside_the_response_and_can_be_found(visit):
    def model(prompt):
        return "Give 40mg, then 5 ML and 40 mg again." if day_of(prompt) == 1 else "Rest."

    def markup(instance, response):
        return minimed.Grade({"markup": None}, "<img src=x>" * (day_of(instance.input) == 1))

    metrics = [str(ROOT / "metrics/doses.py"), markup]
    run = minimed.evaluate("mtsamples_replicate", model, data=notes_folder(3), metrics=metrics)
    page = visit(run.folder, at="#instances?show=details")
    listed(page, *notes(1))
    page.click(".instance summary")
    shown = ["doses: Not in the note or the reference: 40 mg, 5 ml", "markup: <img src=x>"]
    expect(page.locator(".reply .details")).to_have_text(shown)
    expect(page.locator(".reply")).to_contain_text("markup does not apply")
    listed(visit(at="#instances?search=reference"), *notes(1))
    page = visit(run.folder, text=False)
    page.locator(".instance summary").nth(1).click()
    expect(page.locator(".reply .details")).to_have_count(0)


def test_an_instance_to_which_the_score_does_not_apply_is_neither_wrong_nor_best(visit):
    def graded(instance, response):
        return [0.9, None, 0.1][day_of(instance.input)]

    run = minimed.evaluate("mtsamples_replicate", str, data=notes_folder(3), metrics=[graded])
    page = visit(run.folder)
    expect(page.locator(".instance .score")).to_have_text(["0.90", "n/a", "0.10"])
    for order, days in (("worst", (2, 0, 1)), ("best", (0, 2, 1))):
        page.select_option("#sort", order)
        listed(page, *notes(*days))
    page.select_option("#show", "worst")
    listed(page, *notes(2))


def test_search_finds_whole_words_unless_a_star_asks_for_their_starts(visit):
    Path("notes").mkdir()
    for name, text in {"a": "Old MI, on 40mg.", "b": "Mild anemia, émigré.", "c": "患者吸烟。140 mg."}.items():
        Path(f"notes/{name}.txt").write_text(f"{text}\nPLAN: Rest.", "utf-8")
    minimed.evaluate("mtsamples_replicate", Named("ann", lambda _: "Wait."), data="notes", metrics="rouge", out="r")
    page = visit("r")
    for words, found in {"MI": "a", "mi*": "ab", "migré": "", "mg": "ac", "40": "a", "吸烟": "c", "*": ""}.items():
        page.fill("#search", words)
        listed(page, *(f"{name}.txt" for name in found))


def test_the_lists_header_never_stands_above_an_open_response(three, visit, settle):
    page = visit(*three)
    page.set_viewport_size({"width": 1280, "height": 300})
    page.locator(".instance .id").first.click()
    settle(page)
    page.locator(".reply pre").first.evaluate("response => response.scrollIntoView()")
    box = page.locator("#columns b").last.bounding_box()
    assert page.evaluate("({x, y}) => !!document.elementFromPoint(x + 5, y + 5).closest('.reply')", box)


def test_a_copied_link_opens_its_instance_and_a_link_to_several_lands_on_the_last(planned, visit):
    notes_folder(40)
    page = visit(planned("ann", lambda _: (3, 3)))
    for position in (0, 30):
        page.locator(".instance .id").nth(position).click()
    expect(visit(at=page.url[page.url.index("#") :]).locator(".instance").nth(30)).to_be_in_viewport()
    page.get_by_role("button", name="Copy a link to this instance").first.click()
    link = page.locator(".instance .share code").inner_text()
    opened = visit(at=link[link.index("#") :])
    expect(opened.locator(".instance[open] .id")).to_have_text(notes(0))
    expect(opened.locator("#unknown")).to_be_hidden()


def test_a_link_to_an_unknown_instance_says_so(three, visit):
    expect(visit(*three, at="#instances?open=0123456789").locator("#unknown")).to_be_in_viewport()
