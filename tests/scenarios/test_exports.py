"""Tables as hospital systems export them."""

import json
from base64 import b64encode
from pathlib import Path

import pytest
from kit import write_csv, write_jsonl

import minimed

QUESTION = {"table": "t.csv", "label": "fell", "choices": {"A": "yes", "B": "no"}, "prompt": "{text}"}
SPLIT = QUESTION | {"id": "note_id", "join": "line"}
HEADER = ["NOTE_ID", "LINE", "TEXT", "FELL"]


def references(rows, **keys):
    write_csv("t.csv", rows)
    return [json.loads(one.reference) for one in minimed.load({"table": "t.csv", "prompt": "{note} {fields}"} | keys)]


def test_lines_are_joined_in_the_order_of_their_numbers():
    lines = [[7, number, f"w{number}{'!' * number}", ""] for number in range(11, 1, -1)]
    write_csv("t.csv", [HEADER, *lines, [8, 1, "Well.\n", "no"], [7, 1, "w1!", "yes"], [8, 2, "Home.", "no"]])
    whole = " ".join(f"w{number}{'!' * number}" for number in range(1, 12))
    assert [(i.id, i.prompt, i.reference) for i in minimed.load(SPLIT)] == [
        ("7", whole, "A"),
        ("8", "Well.\nHome.", "B"),
    ]
    with pytest.raises(minimed.InputError, match="Add `id: NOTE_ID` and `join: LINE`"):
        minimed.load(QUESTION)


def test_a_note_that_was_cut_at_a_fixed_length_gains_no_space_inside_a_word():
    note = "Found on the bathroom floor at night, with a bruised hip and no loss of consciousness."
    write_csv("t.csv", [HEADER, *([7, n + 1, note[n * 20 : n * 20 + 20].rstrip(), "yes"] for n in range(5))])
    assert minimed.load(SPLIT)[0].prompt == note


@pytest.mark.parametrize(
    ("line", "label", "message"),
    [(3, "yes", "missing, repeated"), (1, "yes", "missing, repeated"), (2, "no", "different values of fell")],
)
def test_lines_that_make_no_whole_note_are_refused(line, label, message):
    write_csv("t.csv", [HEADER, [7, 1, "Fell", "yes"], [7, line, "twice", label]])
    with pytest.raises(minimed.InputError, match=message):
        minimed.load(SPLIT)


def test_a_databases_null_on_a_line_of_a_note_is_blank():
    write_csv("t.csv", [HEADER, [7, 1, "Fell.", "NULL"], [7, 2, "NULL", "yes"], [7, 3, "Bruised.", "NULL"]])
    assert [(one.prompt, one.reference) for one in minimed.load(SPLIT)] == [("Fell. Bruised.", "A")]


@pytest.mark.parametrize("id", ["NOTE_CSN_ID", "ORDER_PROC_ID"])
def test_lines_under_epics_other_ids_need_join_too(id):
    write_csv("t.csv", [[id, *HEADER[1:]], [7, 1, "Fell", "yes"], [7, 2, "twice.", "yes"]])
    with pytest.raises(minimed.InputError, match=f"Add `id: {id}` and `join: LINE`"):
        minimed.load(QUESTION)
    assert minimed.load(SPLIT | {"id": id})[0].prompt == "Fell twice."


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("(2 rows affected)", "too few cells"),
        ("The first line of a note", "too few cells"),
        ("------,--,---", "only dashes"),
        ("Total,95,", "the word Total"),
    ],
)
def test_a_line_that_is_no_row_does_not_pass_as_one_with_absent_fields(line, cause):
    keys = {"fields": {"ef": "number", "hr": "number"}, "blank": "absent"}
    rows = [["note", "ef", "hr"], ["EF 55.", 55, 70], ["EF 40.", 40]]
    assert references(rows, **keys) == [{"ef": 55, "hr": 70}, {"ef": 40, "hr": None}]
    with pytest.raises(minimed.InputError, match=cause):
        references([*rows, line.split(",")], **keys)


@pytest.mark.parametrize("dates", [("03142024", "12012023"), ("3142024", "12012023"), ("3.2024", "11.2023")])
def test_dates_with_the_year_last_are_not_sorted_as_numbers(dates):
    write_csv("t.csv", [["mrn", "day", "text", "fell"], *([1, day, "Fell.", "yes"] for day in dates)])
    with pytest.raises(minimed.InputError, match="Write dates as 2024-03-04"):
        minimed.load(QUESTION | {"patient": "mrn", "combine": "latest", "order": "day"})


def test_a_cluster_whose_id_excel_rounded_is_refused():
    write_csv("t.csv", [["mrn", "text", "fell"], ["1.23457E+11", "Fell.", "yes"], ["1.23457E+11", "Well.", "no"]])
    with pytest.raises(minimed.InputError, match="cluster column mrn was rounded"):
        minimed.load(QUESTION | {"cluster": "mrn"})


def test_a_checklist_may_be_a_real_list_but_not_a_null():
    criteria = [{"criterion": "Advises rest", "points": -2.5, "tags": ["care"]}, {"criterion": "Asks", "points": 5}]
    write_jsonl("t.jsonl", [{"text": "Cough?", "points": criteria}, {"text": "Rash?", "points": ["Refers"]}])
    scenario = {"table": "t.jsonl", "checklist": "points", "prompt": "{text}"}
    assert [[c["points"] for c in one.metadata["checklist"]] for one in minimed.load(scenario)] == [[-2.5, 5], [1]]
    with pytest.raises(minimed.InputError, match="no criterion"):
        minimed.load(scenario, data=write_csv("t.csv", [["text", "points"], ["Cough?", "NULL"]]))


def test_a_statistics_programs_own_file_is_named_as_such():
    Path("t.sav").write_bytes(b"$FL2@(#) \2\0\0\0\xff")
    with pytest.raises(minimed.InputError, match="Export the table as CSV"):
        minimed.load(QUESTION | {"table": "t.sav"})


def test_a_fhir_attachment_is_decoded_if_it_is_text():
    def load(content):
        write_jsonl("t.ndjson", [{"fell": "yes", "content": [{"attachment": {"data": b64encode(content).decode()}}]}])
        return minimed.load(QUESTION | {"table": "t.ndjson", "prompt": "{content[0].attachment.data}"})

    assert load("Fell in the café.\r\nWell.".encode())[0].prompt == "Fell in the café.\nWell."
    for content in (b"%PDF-1.7 and so on", b"\x89PNG\xff"):
        with pytest.raises(minimed.InputError, match="not plain UTF-8 text"):
            load(content)


def test_blank_labels_can_be_dropped_but_a_cut_row_cannot():
    write_csv("t.csv", [["text", "fell"], ["Fell.", "yes"], ["Unread.", " "], ["Well.", "no"]])
    with pytest.raises(minimed.InputError, match=r'add `drop: \[""\]`'):
        minimed.load(QUESTION)
    assert [one.id for one in minimed.load(QUESTION | {"drop": [""]})] == ["1", "3"]
    Path("t.csv").write_text("text,fell\nFell on the\nstairs.,yes\nWell.,no\n")
    with pytest.raises(minimed.InputError, match="Other notes may be cut too"):
        minimed.load(QUESTION | {"drop": [""]})


def test_redcap_checkboxes():
    fields = {"past___1": {"choices": ["yes", "no"]}}
    rows = [["note", "past____1", "past___1"], ["a", "Unchecked", "Checked"], ["b", "Checked", "Unchecked"]]
    assert references(rows, fields=fields) == [{"past___1": "yes"}, {"past___1": "no"}]
    with pytest.raises(minimed.InputError, match=r"synonyms: \{yes: \[1\], no: \[0\]\}"):
        references([["note", "past___1"], ["a", 1], ["b", 0]], fields=fields)


def test_label_studio_choices():
    rows = [["note", "signs"], ["a", '{"choices": ["rash", "fever, high"]}'], ["b", "rash"]]
    assert references(rows, fields={"signs": "list"}) == [{"signs": ["rash", "fever, high"]}, {"signs": ["rash"]}]


def test_a_null_from_spss_is_absent_if_the_scenario_says_so():
    rows = [["note", "ef"], ["a", 55], ["b", "#NULL!"]]
    assert references(rows, fields={"ef": "number"}, absent=["#NULL!"]) == [{"ef": 55}, {"ef": None}]
    with pytest.raises(minimed.InputError, match='add `absent: \\["#NULL!"'):
        references(rows, fields={"ef": "number"})
