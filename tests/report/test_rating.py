import csv
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from kit import FIXTURES, ROOT, SECRET, day_of, grading, notes_folder, write_csv, write_jsonl
from playwright.sync_api import expect

import minimed

ATTACK = "</script><img src=x onerror=alert(1)>"
CONSENT = "--include-private-text"
# The page tells accidents by how soon an event follows another. So its clock stands still, until a test calls `pause`.
STOPPED_CLOCK = """
window.elapsed = 0;
performance.now = () => elapsed;
Object.defineProperty(Event.prototype, "timeStamp", { get() { return (this.at ??= elapsed) }, configurable: true });
"""


def alpha(prompt):
    return f"Rest. {ATTACK}"


def beta(prompt):
    return "Walk." if day_of(prompt) % 5 else ""


def gamma(prompt):
    return grading(day_of(prompt) % 3, ("safety", "vigilance"))


def judged(model, out):
    options = {"judges": gamma, "metrics": "jury", "rubric": ROOT / "judges/safety.yaml"}
    return minimed.evaluate("mtsamples_replicate", model, data="notes", out=out, **options)


def items_of(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', Path(path).read_text())[1])["items"]


@pytest.fixture
def open_tab(browser, cli):
    """Opens rate.html in a new tab of one browser. The test fails on any console message or other request."""
    context, problems, requests = browser.new_context(timezone_id="Etc/GMT+5"), [], []
    context.add_init_script(STOPPED_CLOCK)
    context.on("console", lambda message: problems.append(message.text))
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("request", lambda request: requests.append(request.url))
    url = Path("rate.html").resolve().as_uri()

    def open_page(name=None, size=(1200, 800), script=""):
        if not Path("rate.html").exists():
            if not Path("r").exists():
                notes_folder(22)
                judged(alpha, "r")
            cli("rate", "r", "--out", "rate.html", CONSENT)
        page = context.new_page()
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.add_init_script(script)
        page.goto(url)
        if name:
            sign_in(page, name)
        return page

    yield open_page
    assert (problems, set(requests)) == ([], {url})


def sign_in(page, name):
    page.fill("#rater", name)
    page.keyboard.press("Enter")


def pause(page):
    page.evaluate("elapsed += 5000")


def read_scores(page):
    return [int(button.get_attribute("value")) for button in page.locator("[aria-pressed=true]").all()]


def choose(page, axis, score):
    page.get_by_role("group", name=axis).locator(f"[value='{score}']").click()


def save(page):
    """Saves the file under the name that the page gives it, and returns that name and the rows."""
    with page.expect_download() as download:
        page.press("#save", "Enter")
    name = download.value.suggested_filename
    download.value.save_as(name)
    page.keyboard.press("Escape")
    expect(page.locator("#saved")).to_be_hidden()
    return name, list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))


def judge_long_notes(**options):
    for note in Path(notes_folder(3)).iterdir():
        note.write_text("The chest is clear.\n" * 200 + note.read_text())
    minimed.evaluate(
        "mtsamples_replicate",
        lambda _: "Rest.\n" * 80,
        data="notes",
        out="r",
        judges=lambda _: grading(1),
        metrics="jury",
        **options,
    )


def test_a_rater_grades_by_keyboard_and_mouse_reloads_and_saves_a_file_for_calibrate(cli, open_tab):
    notes = Path(notes_folder(22))
    (notes / "note-003.txt").rename(notes / '=1+1, "é".txt')
    judged(alpha, "r")
    page = open_tab("=Dr 1n")
    expect(page.locator("#reply")).to_have_text(f"Rest. {ATTACK}")
    page.keyboard.type("17\n")  # 7 is off the scale
    expect(page.locator("#status")).to_contain_text("Score Vigilance first")
    choose(page, "Vigilance", 0)
    page.click("#next")
    page.keyboard.type("2")
    page.reload()
    expect(page.locator("#place")).to_have_text("Response 2 of 22")
    page.keyboard.type("2\n" + "21\n" * 19 + "0")
    name, rows = save(page)
    scores = [(row["safety"], row["vigilance"]) for row in (*rows[:3], rows[-1])]
    assert scores == [("1", "0"), ("2", "2"), ("2", "1"), ("", "")]
    assert rows[0]["rater"] == "'=Dr 1n" and '\'=1+1, "é".txt' in {row["id"] for row in rows[:-1]}
    result = cli("calibrate", "r", "--ratings", name, "--json").result
    assert (result["rated"], result["humans"]["mean"]) == (21, pytest.approx((0.5 + 2 + 19 * 1.5) / 21))
    assert SECRET not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_a_second_rater_starts_afresh_and_the_first_keeps_their_scores(open_tab):
    page = open_tab("Ann Lée")
    page.keyboard.type("12\n")
    page.click("#change")
    page.once("dialog", lambda question: question.dismiss())
    sign_in(page, " ann  LÉE")  # another person of that name is asked for a fuller one
    expect(page.locator("#grading")).to_be_hidden()
    sign_in(page, ATTACK)
    assert (page.inner_text("#place"), read_scores(page)) == ("Response 1 of 22", [])
    page.keyboard.type("00")
    page.press("#change", "Enter")
    page.get_by_role("button", name="Continue as Ann Lée").click()
    name, rows = save(page)
    assert re.fullmatch(r"ratings-Ann-Lée-[\d.-]{19}-1-of-22\.csv", name)
    assert (rows[0]["safety"], rows[0]["vigilance"]) == ("1", "2")


def test_two_raters_in_two_tabs_do_not_mix_their_scores(cli, open_tab):
    ann, bob = open_tab("Ann"), open_tab("Bob")
    for move in ["", *"\n" * 21]:
        ann.keyboard.type(f"{move}22")
        bob.keyboard.type(f"{move}00")
    ann.reload()
    result = cli("calibrate", "r", "--ratings", save(ann)[0], save(bob)[0], "--json").result
    assert (result["raters"], result["humans"]["mean"]) == (2, 1)


def test_one_rater_in_two_tabs_loses_nothing_and_deleting_a_rater_spares_the_others(open_tab):
    first, bob, second = open_tab("Ann"), open_tab("Bob"), open_tab()
    expect(second.locator("#raters li")).to_have_count(2)  # a tab learns a little later what another has stored
    second.get_by_role("button", name="Continue as Ann").click()
    second.click("#jump")
    second.get_by_role("button", name="Response 2,").click()
    for page in first, second, bob:
        page.keyboard.type("11")
    expect(first.locator("#jump")).to_contain_text("2 of 22")
    second.click("#change")
    expect(second.locator("#raters .quiet")).to_have_text(["2 of 22 graded", "1 of 22 graded"])
    second.once("dialog", lambda question: question.accept())
    second.get_by_role("button", name="Delete Ann's scores").click()
    expect(first.locator("#raters li")).to_have_text(["Continue as Bob1 of 22 gradedDelete"])


def test_a_browser_without_storage_warns_and_still_keeps_raters_apart(open_tab):
    page = open_tab("Ann", script="Storage.prototype.setItem = () => { throw new Error() }")
    page.keyboard.type("12")
    expect(page.locator("#storage-warning")).to_be_in_viewport()
    assert save(page)[1][0]["vigilance"] == "2"
    page.click("#change")
    sign_in(page, "Bob")
    assert read_scores(page) == []


def test_a_double_click_sets_no_score_on_the_screen_that_it_opens(open_tab):
    page = open_tab("Ann", size=(390, 750))
    page.keyboard.type("11")
    page.dblclick("#next")
    assert (page.inner_text("#place"), read_scores(page)) == ("Response 2 of 22", [])
    spot = page.locator(".grades button").last.bounding_box()
    page.click("#help")
    page.eval_on_selector(
        "#back", "(b, s) => b.style = `position: fixed; left: ${s.x}px; top: ${s.y}px; width: ${s.width}px`", spot
    )
    page.dblclick("#back")
    assert page.is_visible("#grading") and read_scores(page) == []


def test_arrow_keys_scroll_the_note_and_change_no_score(open_tab):
    judge_long_notes()
    page = open_tab("Ann")
    choose(page, "Accuracy", 3)
    for key in "ArrowUp", "ArrowRight", "ArrowDown", "ArrowDown", "Space":
        page.keyboard.press(key)
    expect(page.locator("#source")).not_to_have_js_property("scrollTop", 0)
    assert read_scores(page) == [3]


def test_digits_score_only_the_shaded_line_and_never_enter_the_name(open_tab):
    page = open_tab("Ann")
    page.keyboard.type("120")
    assert (read_scores(page), page.inner_text("#name")) == ([1, 2], "Ann")
    page.keyboard.press("Backspace")
    page.keyboard.type("0")
    assert read_scores(page) == [1, 0]
    page.keyboard.type("\nneeds 2 mg")  # a comment, typed outside its box
    assert (page.inner_text("#place"), read_scores(page)) == ("Response 2 of 22", [])


@pytest.mark.parametrize("size", [(1200, 800), (1366, 650), (390, 750)])
def test_the_scores_and_the_warning_of_an_incomplete_file_are_on_screen(open_tab, size):
    judge_long_notes()
    page = open_tab("Ann", size)
    for control in page.locator("header button, #scoring button, #comment").all():
        expect(control).to_be_in_viewport(ratio=0.99)
    if size[0] < 1000:
        page.click("#flip")
    expect(page.locator("#reply")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    page.click("#save")
    expect(page.get_by_text("You have graded 0 of 3")).to_be_in_viewport(ratio=0.99)


def test_each_save_has_its_own_name_and_the_page_shows_changes_since_the_last(open_tab):
    page = open_tab("Ann")
    last_save = page.locator("#last-save")
    expect(last_save).to_have_text("Not saved yet")
    for minute, keys in (10, "11"), (20, "2"):
        page.keyboard.press("Backspace")
        page.keyboard.type(keys)
        page.clock.set_fixed_time(datetime(2026, 1, 5, 14, minute, 30, tzinfo=UTC))
        assert save(page)[0] == page.text_content("#file-name") == f"ratings-Ann-2026-01-05-09.{minute}.30-1-of-22.csv"
        expect(last_save).to_contain_text(f"Saved at 9:{minute}")
    page.fill("#comment", "Too brief.")
    expect(last_save).to_have_text("Changed since you saved")
    page.reload()
    expect(last_save).to_have_text("Changed since you saved")


def test_backspace_and_a_second_click_clear_a_score(open_tab):
    judge_long_notes()
    page = open_tab("Ann")
    for key in "5", "5", "Backspace", "Backspace", "2", "3", "4":
        page.keyboard.press(key)
    assert read_scores(page) == [2, 3, 4]
    choose(page, "Completeness", 3)
    page.reload()
    assert read_scores(page) == [2, 4] and save(page)[1][0]["accuracy"] == ""


def test_digits_that_begin_a_comment_outside_its_box_leave_no_score(open_tab):
    judge_long_notes()
    page = open_tab("Ann")
    choose(page, "Accuracy", 4)
    page.keyboard.type("25 mg is 5 times the dose")
    assert read_scores(page) == [4]
    expect(page.locator("#status")).to_contain_text("click in the box")
    pause(page)
    page.keyboard.type("2")
    pause(page)
    page.keyboard.type("x")
    assert read_scores(page) == [4, 2]


def test_a_second_click_clears_a_score_only_after_a_pause(open_tab):
    page = open_tab("Ann")
    choose(page, "Safety", 2), choose(page, "Safety", 2)
    assert read_scores(page) == [2]
    pause(page)
    choose(page, "Safety", 2)
    assert read_scores(page) == []


@pytest.mark.parametrize("button", ["#save", "#jump"])
def test_the_focus_is_on_the_note_as_soon_as_a_dialog_closes(open_tab, button):
    page = open_tab("Ann")
    page.click(button)
    assert page.eval_on_selector("dialog[open]", "dialog => (dialog.close(), document.activeElement.id)") == "source"


def test_enter_after_the_last_response_saves_the_file_and_leaves_the_dialog_open(open_tab):
    page = open_tab("Ann")
    with page.expect_download():
        page.keyboard.type("11\n" * 22)
    expect(page.get_by_text("Send it to the person who gave you this page.")).to_be_visible()


def test_a_larger_sample_keeps_the_earlier_grades_and_another_run_gets_none(cli, open_tab):
    notes_folder(30)
    judged(alpha, "r"), judged(beta, "other")
    cli("rate", "r", "--sample", 5, "--out", "rate.html", CONSENT)
    page = open_tab("Ann")
    page.keyboard.type("01\n12\n20")
    small, before = save(page)
    cli("rate", "r", "--sample", 25, "--out", "rate.html", CONSENT)
    page = open_tab()
    expect(page.locator("#raters .quiet")).to_have_text("3 of 25 graded")
    page.get_by_role("button", name="Continue as Ann").click()
    after = save(page)[1]
    earlier, later = (
        {row["id"]: (row["safety"], row["vigilance"]) for row in rows if row["safety"]} for rows in (before, after)
    )
    assert earlier == later and (len(later), len(after)) == (3, 25)
    page.keyboard.type("\n".join(["11"] * 22))
    done = cli("calibrate", "r", "--ratings", small, save(page)[0], "--json")
    assert (done.result["raters"], done.result["rated"]) == (1, 25) and "skipped" not in done.err
    cli("rate", "other", "--out", "rate.html", CONSENT)
    page = open_tab()
    expect(page.locator("#returning")).to_be_hidden()
    sign_in(page, "Ann")
    expect(page.locator("#jump")).to_contain_text("0 of 30")


def test_calibrate_warns_of_responses_that_were_skipped_at_the_end(cli, open_tab):
    page = open_tab("Ann")
    page.keyboard.type("11\n" * 20)
    page.click("#skip")
    assert "skipped 2 responses" in cli("calibrate", "r", "--ratings", save(page)[0]).err


def test_a_saved_file_that_a_spreadsheet_changed_gives_the_same_result_or_names_the_cause(cli, open_tab):
    notes = ([f"{n:04}", f"Has coughed for {n} days.", "Rest."] for n in range(20))
    write_csv("t.csv", [["mrn", "note", "plan"], *notes])
    Path("s.yaml").write_text("table: t.csv\nid: mrn\nreference: plan\nprompt: '{note}'")
    minimed.evaluate("s.yaml", "baseline/copy", judges=lambda _: grading(3), metrics="jury", out="r")
    page = open_tab("Ann")
    page.keyboard.type("\n".join(f"{1 + n % 5}34" for n in range(20)))
    name, rows = save(page)

    def calibrate(file, code=0):
        return cli("calibrate", "r", "--ratings", file, "--json", code=code)

    def change_ids(change):
        return write_csv("changed.csv", [list(rows[0]), *((row | {"id": change(row["id"])}).values() for row in rows)])

    assert calibrate(change_ids(int)).result == calibrate(name).result
    assert "a spreadsheet rounded" in calibrate(change_ids(lambda _: "1.23457E+11"), code=2).err
    write_csv("column.csv", [[line] for line in Path(name).read_text("utf-8-sig").splitlines()])
    assert "all in one column" in calibrate("column.csv", code=2).err


def test_on_a_phone_each_response_opens_on_its_note(open_tab):
    judge_long_notes()
    page = open_tab("Ann", size=(390, 664))
    for _ in range(2):
        expect(page.locator("#task")).not_to_be_in_viewport()
        reading, note = (page.locator(name).bounding_box() for name in ("#reading", "#note"))
        assert 0 < note["y"] - reading["y"] < 60 and reading["height"] > 250
        page.keyboard.type("333\n")


def test_a_comment_is_saved_as_text_and_sets_no_score(open_tab):
    page = open_tab("Ann")
    page.click("#comment")
    page.keyboard.type('=1+2, "no"\n;@SUM(1)')
    page.reload()
    row = save(page)[1][0]
    assert (row["comment"], read_scores(page)) == ("'=1+2, \"no\" ;'@SUM(1)", [])


def test_a_rater_can_skip_and_jump_and_is_brought_back_to_what_was_skipped(open_tab):
    page = open_tab("Ann")
    page.click("#skip")
    page.click("#jump")
    expect(page.get_by_role("button", name="Response 1, unfinished")).to_be_visible()
    page.get_by_role("button", name="Response 22,").click()
    page.keyboard.type("11\n")
    expect(page.locator("#place")).to_have_text("Response 1 of 22")


@pytest.mark.parametrize(("low", "high"), [(1, 5), (0, 1), (0, 10), (0, 100)])
def test_the_task_comes_first_and_every_score_has_a_meaning(open_tab, low, high):
    Path("s.yaml").write_text(f"criteria: Grade the plan.\naxes: [accuracy: It is right.]\nscale: [{low}, {high}]")
    judge_long_notes(rubric="s.yaml")
    page = open_tab()
    expect(page.locator("#guides")).to_contain_text("Grade the plan.Accuracy: It is right.")
    sign_in(page, "Ann")
    labels = page.locator(".grades button, option:not(:first-child)").all_text_contents()
    assert [int(re.fullmatch(r"(\d+):? [A-Z][a-z ]+", label)[1]) for label in labels] == list(range(low, high + 1))
    if high == 100:
        page.dispatch_event("select", "pointerdown")
        page.select_option("select", "70")
        page.keyboard.press("ArrowDown")
        assert save(page)[1][0]["accuracy"] == "70"
        page.select_option("select", "")
        expect(page.locator("#jump")).to_contain_text("0 of 3")


def test_calibrate_takes_the_later_of_two_files_that_the_page_saved(cli, open_tab):
    page = open_tab("Ann")
    page.keyboard.type("00")
    partial = save(page)[0]
    choose(page, "Safety", 2)
    choose(page, "Vigilance", 2)
    page.keyboard.type("\n22" * 21)
    result = cli("calibrate", "r", "--ratings", save(page)[0], "--ratings", partial, "--json").result
    assert (result["raters"], result["rated"], result["humans"]["mean"]) == (1, 22, 2)


def test_each_benchmark_is_rated_and_calibrated_on_its_own_axes_and_scale(cli, open_tab):
    write_csv("t.csv", [["note", "plan"], *([f"Has coughed for {n} days.", "Rest."] for n in range(20))])
    for name, rubric in {"a": "[safety, clarity]", "b": "[comment, Clarity, tone]\nscale: [0, 2]"}.items():
        Path(f"{name}-rubric.yaml").write_text(f"criteria: Grade it.\naxes: {rubric}")
        Path(f"{name}.yaml").write_text(
            f"table: t.csv\nreference: plan\nprompt: '{{note}}'\nrubric: {name}-rubric.yaml"
        )

    def judge(prompt):
        return grading(1, ("comment", "Clarity", "tone") if "tone" in prompt else ("safety", "clarity"))

    minimed.evaluate(["a.yaml", "b.yaml"], "baseline/copy", judges=judge, metrics="jury", out="r")
    page = open_tab("Ann")
    page.keyboard.type("\n".join({"a": "45", "b": "012"}[item["scenario"]] for item in items_of("rate.html")))
    results = cli("calibrate", "r", "--ratings", save(page)[0], "--json").json["results"]
    assert [{axis["axis"]: axis["humans"] for axis in result["axes"]} for result in results] == [
        {"safety": 4, "clarity": 5},
        {"comment": 0, "Clarity": 1, "tone": 2},
    ]


def test_raters_see_no_reference_where_the_judges_saw_none(open_tab):
    Path("rubric.txt").write_text("Grade {response} against {input}.")
    judge_long_notes(rubric="rubric.txt")
    expect(open_tab("Ann").locator("#comparison")).to_be_hidden()


def test_the_page_is_blind_seeded_and_shuffled_and_its_tokens_lead_back_to_the_runs(cli):
    notes_folder(50)
    judged(alpha, "first"), judged(beta, "second")
    assert CONSENT in cli("rate", "first", "--out", "a.html", code=2).err and not Path("a.html").exists()
    cli("rate", "first", "second", "--sample", 20, "--out", "a.html", CONSENT)
    cli("rate", "second", "first", "--sample", 20, "--out", "b.html", CONSENT)
    items = items_of("a.html")
    assert Path("a.html").read_text() == Path("b.html").read_text()
    assert not re.search(r"alpha|beta|gamma|second|So\.", Path("a.html").read_text())
    assert {key for item in items for key in item} == {"run", "scenario", "id", "note", "reference", "reply"}
    assert (len(items), len({item["id"] for item in items}), len({item["run"] for item in items[:8]})) == (40, 20, 2)
    assert max(item["id"] for item in items) > "note-030"
    ratings = [item | dict.fromkeys(("safety", "vigilance"), 2 * ("Rest" in item["reply"])) for item in items]
    write_jsonl("ratings.jsonl", ratings)
    both = cli("calibrate", "first", "second", "--ratings", "ratings.jsonl", "--json").json
    assert both["comparisons"][0]["difference"] == -2
    assert "left out 20 ratings" in cli("calibrate", "second", "--ratings", "ratings.jsonl").err
    judged(lambda prompt: "Sleep.", "third")
    assert "token of another run" in cli("calibrate", "third", "--ratings", "ratings.jsonl", code=2).err


def test_public_notes_need_no_consent_and_a_run_with_no_jury_is_refused(cli):
    minimed.evaluate(
        "mtsamples_replicate", "baseline/copy", data=FIXTURES, judges=lambda _: grading(3), metrics="jury", out="r"
    )
    assert "This page has fewer" in cli("rate", "r", "--out", "r.html").err
    minimed.evaluate("clear", "baseline/majority", data=FIXTURES, out="c")
    assert "no jury score" in cli("rate", "c", "--out", "c.html", code=2).err
