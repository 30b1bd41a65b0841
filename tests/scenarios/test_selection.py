from pathlib import Path

import pytest
from kit import bmt_table, write_csv

import minimed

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


@pytest.mark.parametrize("lengths", [(5, 500), (500, 5), (5, 5), (10, 5)])
def test_notes_that_are_truncated_twice_report_the_shorter_length(lengths):
    first = minimed.load("shc_bmt_med", data=bmt_table(12), truncate=lengths[0])
    (benchmark,) = minimed.load(first, truncate=lengths[1]).benchmarks
    assert (benchmark.about.truncate, benchmark.about.truncated) == (5, 12)


def test_a_scenario_class_may_say_that_its_responses_add_to_their_source():
    class Plans(minimed.RowScenario):
        name, template, fields, note, answer = "plans", "Plan for {note}", ("note",), "note", ""
        grounded = False

    table = write_csv("t.csv", [["note"], ["A sprained ankle."]])
    with pytest.raises(minimed.InputError, match="`facts` needs a `reference`"):
        minimed.evaluate(Plans(), pytest.fail, data=table, metrics="facts", judges=[pytest.fail])


def test_a_scenario_class_keeps_an_attribute_of_its_own_named_context():
    class Falls(minimed.RowScenario):
        name, template, fields, note, answer = "falls", "{ward}: {note}", ("note",), "note", "fell"
        context = "Ward 3"

        def values(self, row, counter):
            return {**row.cells, "ward": self.context}

    table = write_csv("t.csv", [["note", "fell"], ["She slipped.", "yes"]])
    assert minimed.load(Falls(), data=table)[0].prompt == "Ward 3: She slipped."
