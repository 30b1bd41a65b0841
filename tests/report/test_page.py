from pathlib import Path

from kit import FIXTURES, SECRET, notes_folder
from playwright.sync_api import expect
from servers import VERDICT

import minimed

ATTACK = "</script><script>document.title = 'ran'</script><img src=x onerror=alert(1)>"


def model(prompt):
    if "wheeze" in prompt:
        return ""
    return ATTACK if "furosemide" in prompt else "Rest and review."


def lenient(prompt):
    return VERDICT.replace("Sound.", f"<b>Fine</b> for {SECRET}.")


def harsh(prompt):
    return VERDICT.replace("4", "1") if "meniscus" in prompt else VERDICT


def test_the_report_works_in_a_browser(cli, browser):
    options = {"data": FIXTURES, "judges": [lenient, harsh], "metrics": "jury,rouge"}
    minimed.evaluate(["mtsamples_replicate", "clear"], model, out="a", **options | {"metrics": "jury"})
    minimed.evaluate("mtsamples_replicate", "baseline/copy", out="b", **options)
    cli("report", "a", "b", "--out", "page.html")
    page, problems, requests = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url := Path("page.html").resolve().as_uri())
    ids = page.locator(".instance > summary > span:first-child")
    expect(ids).to_have_count(5 + 13)
    expect(page.locator(".verdict")).to_contain_text("too close to call")
    page.select_option("#scenario", "mtsamples_replicate")
    for choice, names in {
        "worst": ["Asthma Follow-up.txt"],
        "fallback": ["Asthma Follow-up.txt"],
        "disagreement": ["Knee MRI.txt"],
        "leak": ["Chest Radiograph.txt", "Heart Failure Discharge.txt", "Knee MRI.txt"],
    }.items():
        page.select_option("#filter", choice)
        expect(ids).to_have_text(names)
    page.select_option("#sort", "lowest")
    expect(ids.first).to_have_text("Knee MRI.txt")
    page.fill("#search", "FUROSEMIDE")
    expect(ids).to_have_text(["Heart Failure Discharge.txt"])
    ids.click()
    expect(page.locator(".reply pre").first).to_have_text(ATTACK)
    expect(page.locator(".reply").first).to_contain_text("<b>Fine</b>")
    assert page.title() != "ran"
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (problems, requests) == ([], [url])


def test_private_text_and_file_names_stay_out_unless_asked_for(cli):
    Path(notes_folder(2), f"{SECRET}.txt").write_text(f"Cough.\nPLAN: Call {SECRET}.")
    reply = f"<think>{SECRET}?</think>Ask {SECRET}."
    minimed.evaluate("mtsamples_replicate", lambda _: reply, data="notes", judges=lenient, metrics="jury", out="r")
    cli("report", "r")
    assert SECRET not in Path("r/report.html").read_text()
    assert "private notes" in cli("report", "r", "--include-private-text").err
    assert f"Ask {SECRET}." in Path("r/report.html").read_text()
