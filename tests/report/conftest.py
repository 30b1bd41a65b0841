import os
import shutil
import subprocess
from pathlib import Path

import pytest
from kit import Named, day_of, grading, knowing, tagged
from playwright.sync_api import expect, sync_playwright

import minimed

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)  # as long as an action waits, since the machine may be busy


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program and not os.environ.get("CI"):
        pytest.skip("install Chromium to test the pages in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=[*QUIET, "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.fixture
def browser(chromium):
    """Chromium, which is started once. Each page has its own storage, and is closed after the test."""
    yield chromium
    for context in chromium.contexts:
        context.close()


@pytest.fixture
def settle():
    """Waits until a page's layout is final. A box is measured in one frame, and gets its hint to scroll in the next."""
    return lambda page: page.evaluate(
        "async () => { for (let n = 0; n < 4; n++) await new Promise(requestAnimationFrame) }"
    )


@pytest.fixture
def visit(browser, cli, settle):
    """Writes a report and opens it. By default that is with all its views on one page.

    The test fails on any console message, and on any request but the page's own.
    """
    problems, requests = [], []

    def opened(*runs, at="#all", width=1280, text=True):
        if runs:
            cli("report", *runs, "--out", "page.html", *["--include-private-text"] * text)
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
        page.goto(Path("page.html").resolve().as_uri() + at)
        settle(page)
        return page

    yield opened
    assert (problems, set(requests)) == ([], {Path("page.html").resolve().as_uri()})


@pytest.fixture
def program():
    """Runs one of the programs that a report is meant for, and gives its output."""

    def run(name, *words):
        if not shutil.which(name) and not os.environ.get("CI"):
            pytest.skip(f"install {name} to test what it makes of a report")
        done = subprocess.run([name, *words], capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def answered():
    """A run on bmt_table by a model that is right on its first rows alone."""

    def run(name, right, out=None, **options):
        model = Named(name, knowing(right))
        return minimed.evaluate("shc_bmt_med", model, data="bmt.csv", out=out or name, **options).folder

    return run


@pytest.fixture
def planned():
    """A run on notes_folder. `grades` gives for a note's number the grade of each judge, or None for no reply."""

    def judge(at):
        return Named(f"judge-{at}", lambda prompt: grading(int(tagged(prompt, "reply").split()[at + 1])))

    def run(name, grades, out=None, judges=(0, 1), **options):
        def model(prompt):
            own = grades(day_of(prompt))
            return f"Grades {own[0]} {own[1]} from {name}." if own else ""

        jury = {"judges": list(map(judge, judges)), "metrics": "jury"}
        out = out or name
        return minimed.evaluate(
            "mtsamples_replicate", Named(name, model), data="notes", out=out, **jury, **options
        ).folder

    return run
