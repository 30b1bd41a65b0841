"""Logged responses, which stand in the same table as their notes."""

from pathlib import Path

import openpyxl
import pytest
from kit import write_csv, write_xlsx

import minimed

LOGGED = {"note": "note", "label": "fell", "choices": {"A": "yes", "B": "no"}, "response": "bot"}
HEADER = ["note", "fell", "bot"]


def pair(table, skip_bad_rows=False, **keys):
    run = minimed.score(LOGGED | {"table": table} | keys, skip_bad_rows=skip_bad_rows)
    return [(record.prompt, record.response) for record in run.instances]


def test_a_title_that_names_the_column_does_not_shift_the_responses():
    write_csv("t.csv", [["Model:", "bot"], HEADER, ["Fell.", "yes", "yes"], ["Well.", "no", "no"]])
    assert pair("t.csv") == [("Fell.", "yes"), ("Well.", "no")]


def test_merged_cells_do_not_shift_the_responses():
    rows = [HEADER, ["Fell.", "yes", "yes"], [None, None, "Yes."], ["Well.", "no", "no"]]
    book = openpyxl.load_workbook(write_xlsx("t.xlsx", sheet=rows))
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("B2:B3")
    book.save("t.xlsx")
    assert pair("t.xlsx") == [("Fell.", "yes"), ("Fell.", "Yes."), ("Well.", "no")]


def test_a_dropped_row_does_not_lend_its_response_to_another_with_its_id():
    write_csv("t.csv", [["id", *HEADER], [1, "Draft.", "", "no"], [1, "Fell.", "yes", "yes"]])
    assert pair("t.csv", id="id", drop=[""]) == [("Fell.", "yes")]


@pytest.mark.parametrize(("cell", "cause"), [("#NAME?", "error #NAME. in bot"), ("=B2", "never calculated")])
def test_a_response_that_a_spreadsheet_lost_is_not_scored(cell, cause):
    write_xlsx("t.xlsx", sheet=[HEADER, ["Fell.", "yes", cell], ["Well.", "no", "no"]])
    with pytest.raises(minimed.InputError, match=cause):
        pair("t.xlsx")
    assert pair("t.xlsx", skip_bad_rows=True) == [("Well.", "no")]


def test_a_piece_of_an_unquoted_note_is_no_empty_response():
    Path("t.csv").write_text("fell,note,bot\nno,Well.,no\nyes,Fell.\n")
    with pytest.raises(minimed.InputError, match="too few cells"):
        pair("t.csv")


def test_a_response_that_excel_cut_is_pointed_out():
    write_csv("t.csv", [HEADER, ["Fell.", "yes", "yes".ljust(32_767, ".")]])
    assert "Excel probably cut 1 row" in " ".join(minimed.score(LOGGED | {"table": "t.csv"}).results[0].about.warnings)
