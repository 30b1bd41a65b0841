"""Workbooks whose cells would pass as values that nobody entered."""

import datetime
import json
import zipfile

import openpyxl
import pytest
from kit import write_xlsx

import minimed


def load(kind):
    scenario = {"table": "t.xlsx", "prompt": "{note} {fields}", "fields": {"x": kind}, "blank": "absent"}
    return [json.loads(one.reference)["x"] for one in minimed.load(scenario)]


def open_book(*cells):
    return openpyxl.load_workbook(write_xlsx("t.xlsx", sheet=[["note", "x"], *(["Seen.", cell] for cell in cells)]))


def test_a_date_that_is_shown_without_its_day_is_a_month():
    book = open_book(*(datetime.date(2024, 3, day) for day in (1, 1, 14)))
    book.active["B2"].number_format = book.active["B4"].number_format = "mmm-yy"
    book.save("t.xlsx")
    assert load("date") == ["2024-03", "2024-03-01", "2024-03-14"]


def test_a_banner_is_no_note_with_absent_fields():
    book = open_book(None, "a")
    book.active.merge_cells("B3:C3")
    book.save("t.xlsx")
    assert load("text") == [None, "a"]
    book.active.merge_cells("A2:B2")
    book.save("t.xlsx")
    with pytest.raises(minimed.InputError, match="1 row with a field that a merged cell covers"):
        load("text")


def test_a_text_formula_with_no_value_differs_from_one_that_gave_a_blank():
    def write(value):
        open_book("a", "b").save("plain.xlsx")
        cell = f'<c r="B4" t="str"><f>T(B9)</f>{value}</c>'
        row = f'<row r="4"><c r="A4" t="inlineStr"><is><t>Seen.</t></is></c>{cell}</row></sheetData>'
        with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("t.xlsx", "w") as changed:
            for name in plain.namelist():
                changed.writestr(name, plain.read(name).replace(b"</sheetData>", row.encode()))

    write("<v></v>")
    assert load("text") == ["a", "b", None]
    write("")
    with pytest.raises(minimed.InputError, match="never calculated"):
        load("text")
