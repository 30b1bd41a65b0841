"""Patients in the instance browser."""

import pytest
from kit import write_csv

import minimed


@pytest.mark.parametrize("has_text", [True, False])
def test_a_patient_shows_the_note_that_decided(visit, has_text):
    write_csv("t.csv", [["mrn", "note", "smoker"], [7, "Well.", "yes"], [7, "<b>Smokes</b>.", ""], [8, "Fit.", "no"]])
    keys = {"table": "t.csv", "patient": "mrn", "combine": "any", "label": "smoker", "prompt": "{note}"}
    minimed.evaluate(keys | {"choices": {"A": "yes", "B": "no"}}, lambda prompt: "BA"["Smokes" in prompt], out="r")
    page = visit("r", text=has_text)
    for line in page.locator("details.instance > summary").all():
        line.click()
    decided = page.get_by_text("Decided by note 2 of 2 (row 2)")
    decided.click()
    assert ("<b>Smokes</b>." if has_text else "Private, so left out.") in decided.locator("..").inner_text()
