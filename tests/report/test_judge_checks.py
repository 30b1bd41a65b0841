import html
import re
from pathlib import Path

from kit import SECRET, day_of, grading, notes_folder, tagged, write_csv

import minimed


def judge(prompt):
    return grading(5 if tagged(prompt, "reply") == tagged(prompt, "reference") else 1 + day_of(prompt) % 3)


def judged(out, reply="Rest.", judges=judge):
    return minimed.evaluate(
        "mtsamples_replicate", lambda _: reply, data="notes", judges=judges, metrics="jury", out=out
    )


def words(*runs):
    page = minimed.write_report(runs, "page.html").read_text()
    assert SECRET not in page and str(Path.cwd()) not in page
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


def test_a_report_finds_the_audit_of_its_own_jury_and_no_other():
    notes_folder(30)
    minimed.audit("mtsamples_replicate", data="notes", judges=judge, limit=11)
    audit = minimed.audit("mtsamples_replicate", data="notes", judges=judge, out="audit")
    page = words(judged("r"))
    assert page.count("Audit on") == 1 and "passes 6 of 6 checks" in page and "a floor and no proof" in page
    assert "Verdict python/judge other patient" in page  # without the hash of its version
    assert "We audited the jury on altered references of 30 instances" in page
    assert (
        'passed "other patient"' in html.unescape(page) and "other_patient" not in page.partition("Instances Search")[0]
    )
    other = judged("other", judges=lambda prompt: grading(4))
    assert "Audit on" not in words(other)
    assert "Audit on" in words(other, audit.folder) and "We audited" not in words(other, audit.folder)
    assert "We audited" in words("audit") and "Mean jury score" not in words("audit")


def test_a_report_shows_a_calibration_until_the_run_is_graded_otherwise(cli):
    notes_folder(30)
    judged("a"), judged("b", "Walk.")
    rows = [
        [f"note-{n:03}.txt", run, SECRET, *[n % 3 + more] * 3] for run, more in (("a", 2), ("b", 3)) for n in range(21)
    ]
    write_csv("ratings.csv", [["id", "run", "rater", "accuracy", "completeness", "clarity"], *rows])
    cli("calibrate", Path("a").resolve(), "b", "--ratings", "ratings.csv")
    page = words("a", "b")
    assert "would have given a 3.000" in page and "b is better than a: the difference is +1.000" in page
    assert "Human ratings of a on MTSamples," in page
    assert "1 rater graded 21 of the 30 responses" in page and "PPI++" in page
    assert "Kappa" in page and "Raters' kappa" not in html.unescape(page) and "Tokens in" not in page
    assert "is better than a:" not in words("b") and "4.000" in words("b")
    judged("a", judges=lambda prompt: grading(4))
    assert "PPI++" not in words("a")
    Path("b/calibration.json").write_text("{")
    assert "Run calibrate again" in cli("report", "b", code=2).err
