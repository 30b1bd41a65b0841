"""The findings of `facts` and `checklist` in the report's instance browser."""

import json

import pytest
from fact_judge import judge
from kit import write_csv
from playwright.sync_api import expect

import minimed
from minimed.facts.offline import OfflineChecker

SOURCE = "The knee is sore.\nShe takes 5 mg of ramipril.\nShe is allergic to latex."
# The emoji is two units of a JavaScript string, so it would shift every mark after it.
INVENTED = "She has a <b>cat</b> \N{CAT}.\nThe knee is sore.\n- She takes 50 mg of ramipril.\nShe is allergic to latex."
CHECKLIST = json.dumps(["latex", {"criterion": "50 mg", "points": -2}])


def score(judges=(judge,), **keys):
    notes = [SOURCE, f"{SOURCE}\nShe sings.", INVENTED]
    write_csv(
        "visits.csv",
        [("transcript", "list", "a"), *((f"{SOURCE}\n" + "\n" * n, CHECKLIST, note) for n, note in enumerate(notes))],
    )
    return minimed.score(
        {"table": "visits.csv", "note": "transcript", "response": "a"} | keys, judges=list(judges)
    ).folder


@pytest.mark.parametrize("width", [1280, 360])
def test_major_errors_come_first_and_a_marked_statement_opens_its_nearest_passage(visit, width):
    page = visit(score(), width=width)
    expect(page.locator(".instance .id")).to_have_text(["3", "2", "1"])
    page.locator(".instance .id").first.click()
    expect(page.locator(".checked pre")).to_have_text(INVENTED)
    expect(page.locator(".statement")).to_have_text(["She has a <b>cat</b> \N{CAT}.", "She takes 50 mg of ramipril."])
    expect(page.locator(".finding > summary > b")).to_have_text(
        ["major: not in the source", "major: omitted", "not in the source"]
    )
    expect(page.locator(".source h4")).to_have_text(["Prompt"])
    expect(page.locator("blockquote:visible")).to_have_count(0)
    page.locator(".statement.major").click()
    expect(page.locator("blockquote:visible")).to_have_text(
        "The nearest passage of the sourceShe takes 5 mg of ramipril."
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_without_private_text_the_worst_still_come_first(visit):
    page = visit(score(), text=False, at="#instances?show=unsupported")
    expect(page.locator(".instance .id")).to_have_text(["3", "2"])
    page.locator(".instance .id").first.click()
    assert "ramipril" not in page.content() and not page.locator(".finding").count()


def test_an_offline_check_lists_the_least_supported_first_and_shades_it_most(visit, monkeypatch):
    def estimate(self, source, statements):
        return [0.9 if one in source else 0.1 if "mg" in one else 0.5 for one in statements]

    monkeypatch.setattr(OfflineChecker, "check", lambda *_, **__: None)
    monkeypatch.setattr(OfflineChecker, "estimate_support", estimate)
    page = visit(score(judges=()))
    page.locator(".instance .id").first.click()
    expect(page.locator(".finding summary > b")).to_have_text([f"{n}% supported" for n in (10, 50, 90, 90)])
    shades = page.locator(".statement").evaluate_all("all => all.map(one => one.style.getPropertyValue('--doubt'))")
    assert shades == ["25%", "1%", "81%", "1%"]


def test_a_checklist_starts_with_the_criteria_that_cost_points(visit):
    page = visit(score(checklist="list"))
    expect(page.locator(".verdict")).to_contain_text("earns 33% of the checklist's points")
    page.locator(".instance .id").last.click()
    expect(page.locator(".finding summary")).to_have_text(["met (-2) 50 mg", "met (+1) latex"])


def test_a_long_finding_takes_two_lines_of_its_row_is_not_printed_and_opens_with_room_to_read(visit):
    keys = {"table": "visits.csv", "note": "transcript"}
    write_csv("visits.csv", [("transcript", "a", "b"), (SOURCE, "She takes 9 mg" + " and more" * 200, SOURCE)])
    page = visit(*(minimed.score(keys | {"response": name}, judges=[judge], out=name).folder for name in "ab"))
    assert page.locator(".worst").bounding_box()["height"] < 50
    page.emulate_media(media="print")
    expect(page.locator(".worst")).to_be_hidden()
    page.emulate_media(media="screen")
    page.locator(".instance .id").click()
    assert min(box.bounding_box()["width"] for box in page.locator(".checked > div").all()) > 400


def test_a_checklist_that_earns_nothing_has_the_colour_of_the_worst_score(visit):
    write_csv("visits.csv", [("transcript", "list", "a"), (SOURCE, CHECKLIST, "Well.")])
    keys = {"table": "visits.csv", "note": "transcript", "response": "a", "checklist": "list"}
    cell = visit(minimed.score(keys, judges=[judge]).folder).locator(".score")
    assert (cell.inner_text(), cell.evaluate("cell => cell.style.getPropertyValue('--good')")) == ("0.00", "0%")
