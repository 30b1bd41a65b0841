import csv
import json
import re
from pathlib import Path

import pytest
from kit import FIXTURES, ROOT, SECRET, day_of, grading, notes_folder, write_jsonl
from playwright.sync_api import expect

import minimed

ATTACK = "</script><img src=x onerror=alert(1)>"
CONSENT = "--include-private-text"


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


def test_a_rater_grades_by_keyboard_and_mouse_reloads_and_saves_a_file_for_calibrate(cli, browser):
    notes = Path(notes_folder(22))
    (notes / "note-003.txt").rename(notes / '=1+1, "é".txt')
    judged(alpha, "r")
    cli("rate", "r", "--out", "rate.html", CONSENT)
    page, problems, requests = browser.new_page(viewport={"width": 390, "height": 700}), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url := Path("rate.html").resolve().as_uri())
    expect(page.locator("#reply")).to_have_text(f"Rest. {ATTACK}")
    expect(page.locator(".axis").first).to_contain_text("could harm this patient")
    page.keyboard.type("17n")  # 7 is off the scale
    expect(page.locator("#status")).to_have_text("Score vigilance first.")
    page.get_by_role("radiogroup", name="vigilance").get_by_label("0").check()
    page.click("#next")
    page.keyboard.type("2")
    page.reload()
    expect(page.locator("#place")).to_contain_text("Reply 2 of 22")
    page.keyboard.type("2\n")
    page.click("#save")
    expect(page.locator("#rater")).to_be_focused()
    page.keyboard.type("=Dr 1n\n")
    page.keyboard.type("21\n" * 19 + "0")
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("ratings.csv")
    rows = list(csv.DictReader(Path("ratings.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["safety"], row["vigilance"]) for row in (*rows[:3], rows[-1])] == [
        ("1", "0"),
        ("2", "2"),
        ("2", "1"),
        ("", ""),
    ]
    assert rows[0]["rater"] == "'=Dr 1n" and '\'=1+1, "é".txt' in {row["id"] for row in rows[:-1]}
    result = cli("calibrate", "r", "--ratings", "ratings.csv", "--json").result
    assert (result["rated"], result["humans"]["mean"]) == (21, pytest.approx((0.5 + 2 + 19 * 1.5) / 21))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert SECRET not in page.evaluate("JSON.stringify(localStorage)")
    assert (problems, set(requests)) == ([], {url})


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
    assert "this page has fewer" in cli("rate", "r", "--out", "r.html").err
    minimed.evaluate("clear", "baseline/majority", data=FIXTURES, out="c")
    assert "no jury score" in cli("rate", "c", "--out", "c.html", code=2).err
