"""How long a report takes to open in Chromium, and to answer its controls."""

import shutil
import time

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
SEARCHES = ["p", "pain left", '"follow up" knee', "xylophone"]
# From the event to the end of the frame that shows its result.
TIMED = """async ([id, value]) => {
  const control = document.getElementById(id);
  control.value = value;
  const started = performance.now();
  control.dispatchEvent(new Event("input"));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return (performance.now() - started) / 1000;
}"""
CHOICES = """() => [...document.querySelectorAll("select")].flatMap(
  (select) => [...select.options].reverse().map((option) => [select.id, option.value]))"""


def browsed(report):
    """The seconds to open it, and those of the slowest among every option of every control and some searches."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        started = time.perf_counter()
        page.goto(f"{report.resolve().as_uri()}#instances")
        page.wait_for_selector(".instance")
        opened = time.perf_counter() - started
        changes = [*page.evaluate(CHOICES), *(["search", words] for words in SEARCHES)]
        return opened, max(page.evaluate(TIMED, change) for change in changes)
