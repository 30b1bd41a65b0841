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
