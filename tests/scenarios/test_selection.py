from pathlib import Path

from kit import write_csv

FALLS = """
import minimed

class Falls(minimed.RowScenario):
    name, template, fields, note, answer = "falls", "Did they fall? {note}", ("note",), "note", "fell"

    def drop(self, row):
        return "a child" if "child" in row.cells["note"] else ""

scenario = Falls()
"""


def test_count_shows_a_custom_scenarios_reason_for_dropping_a_row(cli):
    Path("falls.py").write_text(FALLS)
    write_csv("falls.csv", [["note", "fell"], ["An adult slipped.", "yes"], ["A child ran.", "no"]])
    shown = cli("count", "falls.py", "--data", "falls.csv", "--dropped").out
    assert "dropped: a child" in shown and "row 2 (line 3): a child" in shown
