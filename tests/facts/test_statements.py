import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minimed.facts.statements import SourceIndex, is_heading, split_statements

SMALL_TALK = "".join(f"Doctor: How was the weather on day {day}?\nPatient: Rather cloudy.\n" for day in range(20, 60))
VISIT = f"{SMALL_TALK}Doctor: Any pain in your abdomen?\nPatient: Never.\n{SMALL_TALK}Patient: I take warfarin.\n"


def split(text):
    return [statement.text for statement in split_statements(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Take 2.5 mg b.i.d. for 5 days. Dr. Lee agrees.", ["Take 2.5 mg b.i.d. for 5 days.", "Dr. Lee agrees."]),
        ("1. Start aspirin. 2. Stop ibuprofen.", ["Start aspirin.", "Stop ibuprofen."]),
        ("PLAN:\r\n- Rest\r\n  * Fluids\r\n\r\n---\r\n3) Review", ["PLAN:", "Rest", "Fluids", "Review"]),
        ("Plan: - Rest - Fluids", ["Plan:", "Rest", "Fluids"]),
        ("Impression - Asthma", ["Impression - Asthma"]),
        ("no fever\nno cough. no rash", ["no fever", "no cough.", "no rash"]),
        ("?UTI", ["?UTI"]),
        ("-2 base excess\n2.5 mg daily\n120/80", ["-2 base excess", "2.5 mg daily", "120/80"]),
        ("Goals: (1) Walk daily, and (2) Sleep more.", ["Goals: (1) Walk daily, and (2) Sleep more."]),
        ("Café 😀 visit. Très bien.", ["Café 😀 visit.", "Très bien."]),
        ("患者发热。没有咳嗽。", ["患者发热。", "没有咳嗽。"]),
        (" \n\n", []),
    ],
)
def test_a_text_is_split_into_sentences_and_list_items(text, expected):
    assert split(text) == expected


@given(st.lists(st.sampled_from([*"aB1.?!:-(\"' \n\r\té😀。", "Dr. ", " Well. ", "2) ", "\ud800"])).map("".join))
def test_offsets_are_right_and_no_word_is_lost(text):
    statements = split_statements(text)
    assert [text[each.start : each.end] for each in statements] == [each.text for each in statements]
    assert sum(each.text.count("B") for each in statements) == text.count("B")
    start, end = SourceIndex(text).find_nearest_passage("Well")
    assert ("Well" in text[start:end]) == ("Well" in text)


@pytest.mark.parametrize("name", ["primock57", "tn-eval"])
def test_one_labelled_statement_on_each_line_stays_as_it_is(reference, name):
    for line in (reference / f"data/facts/{name}.jsonl").read_text(encoding="utf-8").splitlines():
        texts = [statement["text"].strip() for statement in json.loads(line)["statements"]]
        assert split("\n".join(texts)) == texts


@pytest.mark.parametrize("unit", ["He is well. ", "1. ", " ", ".", '("x ', "word ", "a\n", ": - A"])
def test_a_long_text_takes_little_time(unit):
    text = unit * (200_000 // len(unit))
    start = time.process_time()
    split_statements(text)
    SourceIndex(text).gather_evidence("He is well, word x.", 150)
    assert time.process_time() - start < 5


@pytest.mark.parametrize("text", ["PLAN:", "## Physical exam", "**Assessment and Plan**", "Long-term goals:"])
def test_a_heading_is_recognised(text):
    assert is_heading(text)


@pytest.mark.parametrize("text", ["NKDA", "**Pneumonia**", "Plan: rest", "He stopped warfarin for these reasons:", ""])
def test_a_claim_is_not_a_heading(text):
    assert not is_heading(text)


def test_the_nearest_passage_is_a_question_with_its_answer():
    start, end = SourceIndex(VISIT).find_nearest_passage("No abdo pain.")
    assert VISIT[start:end] == "Doctor: Any pain in your abdomen?\nPatient: Never."
    assert SourceIndex(VISIT).find_nearest_passage("Gout") == SourceIndex("").find_nearest_passage("Gout") == (0, 0)


def test_evidence_covers_each_part_of_a_statement_within_its_limit():
    evidence = SourceIndex(VISIT).gather_evidence("Takes warfarin, and has no abdominal pain.", 40)
    assert "abdomen?\nPatient: Never." in evidence
    assert evidence.endswith("I take warfarin.")
    assert len(evidence.split()) <= 40


def test_evidence_from_a_long_turn_keeps_its_speaker():
    source = "Patient: " + "It was a long week. " * 100 + "I take warfarin."
    evidence = SourceIndex(source).gather_evidence("Takes warfarin.", 50)
    assert evidence.startswith("Patient: ")
    assert evidence.endswith("I take warfarin.")


def test_a_short_source_is_all_evidence():
    assert SourceIndex("Sick to my stomach.\nSince Monday.").gather_evidence("Nausea.", 50).count("\n") == 1
