"""How a response is read, and when its values equal the table's."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minimed.tasks.extraction.dates import parse_date
from minimed.tasks.extraction.numbers import parse_number
from minimed.tasks.extraction.task import Extraction
from minimed.types import ExtractionRules, FieldDefinition, Instance

FIELDS = (
    FieldDefinition("smoker", "choice", choices=("yes", "no")),
    FieldDefinition("ef", "number", tolerance=0.1),
    FieldDefinition("seen", "date"),
    FieldDefinition("main code", "text", synonyms={"heart attack": ("MI",)}),
    FieldDefinition("drugs", "list", synonyms={"paracetamol": ("acetaminophen",)}),
    FieldDefinition("doses", "records", fields=(FieldDefinition("x", "text"), FieldDefinition("value", "number"))),
)
TASK = Extraction(ExtractionRules(FIELDS, absent=("not stated",)))


def read(response):
    answer = TASK.parse_answer(Instance("", "", ""), response)
    return answer and json.loads(answer)


def count(name, expected, written):
    instance = Instance("", "", json.dumps({name: expected}))
    return TASK.count_values(instance, TASK.parse_answer(instance, json.dumps({name: written})))[name]


@pytest.mark.parametrize(
    ("number", "texts"),
    [
        (55, ["55", "55.0", "55%", " 55 % ", "+55", "~55", "about 55%", "55 years", "55-year-old", "55.", "55 kg/m2"]),
        (55, ["55 mL/min/1.73 m2", "55 x 10^9/L", "55/min", "5.5e1", "55 (biplane)", "55 g/100 mL", "55\u00a0mg"]),
        (1200, ["1,200", "1 200", "1,200.0 mg", "$1,200"]),
        (0.5, [".5", "0,5", "0,500", "0.50"]),
        (None, ["1\u00bd", "10\u00b3", "2k", "2x3", "55 and up", "55 at least", "55% at most"]),
        (-2.5, ["-2.5", "\u22122.5"]),
        (
            None,
            ["55-60", "55 - 60%", "55% to 60%", "<40", "over 55", "55 or more", "55+", "55?", "120/80", "5 ft 4 in"],
        ),
        (
            None,
            ["9-month", "normal", "1.2.3", "1,20,0", "NaN", "1e999", "2 million", "55 60", "9" * 20, "12:30", "1/2"],
        ),
    ],
)
def test_a_number_is_read_despite_its_unit_but_a_range_or_a_limit_is_not(number, texts):
    assert {text: (parse_number(text) or [None])[0] for text in texts} == dict.fromkeys(texts, number)


@pytest.mark.parametrize(
    ("date", "texts"),
    [
        ("2024-03-14", ["2024-03-14", "2024/3/14", "20240314", "2024-03-14 00:00:00", "2024-03-14T09:30:00Z"]),
        ("2024-03-14", ["14 March 2024", "March 14, 2024", "Mar. 14th, 2024", "14-Mar-2024", "14MAR2024:00:00:00"]),
        ("2024-03-14", ["Thursday, the 14th of March 2024", "3/14/2024", "14.03.2024", "3/14/2024 9:30 AM"]),
        ("2024-03-14", ["14 March 2024 at 9am", "2024-03-14 09:30 EST", "3/14/2024 9:30 p.m.", "2024-03-14 09:30+01"]),
        (None, ["24-03-14"]),
        ("2024-08-01", ["1st August 2024", "August 1 2024"]),
        ("2024-03-03", ["03/03/2024"]),
        ("??24-03-14", ["14-Mar-24", "3/14/24"]),
        (
            None,
            ["03/04/2024", "03.04.2024", "March 2024", "2024", "2024-02-30", "yesterday", "2024-03-14 or 15", "45355"],
        ),
    ],
)
def test_a_date_is_read_in_its_usual_spellings_and_never_guessed(date, texts):
    assert {text: parse_date(text, None) for text in texts} == dict.fromkeys(texts, date)


def test_day_first_settles_the_order():
    assert [parse_date("03/04/2024", order) for order in (True, False)] == ["2024-04-03", "2024-03-04"]
    assert parse_date("24-03-14", True) == "??14-03-24"


@pytest.mark.parametrize(
    "response",
    [
        '{"smoker": "yes", "ef": 55}',
        'Here you are:\n```json\n{"smoker": "Yes ", "ef": "55%"}\n```\nI hope {this} helps.',
        'I will fill in {fields}. {"SMOKER": true, "ef": 55.0, "other": 1}',
        "{'smoker': 'yes', 'ef': 55%,}",
        '{smoker: yes, // she said so\n "ef": 55 /* biplane */}',
        '{"result": {"smoker": ["yes"], "ef": {"value": 55, "unit": "%"}}}',
        '[{"smoker": "yes"}, {"ef": 55}]',
        'It starts with { as asked.\n{"smoker": "yes", "ef": 55}',
        '{"smoker": "yes", "echo": {"ef": 55}}',
        '{"ef": 55  # biplane, not 60\n, "smoker": "yes"}',
        '{"smoker": "yes", "ef": 55, "evidence": {"smoker": "Smokes {a lot}"}}',
        '{"smoker": "yes", "ef": 55} Again: {"smoker": "yes", "ef": 55} And again: {"smoker": "y',
    ],
)
def test_the_object_is_read_despite_what_is_around_it(response):
    assert read(response) == {"smoker": "yes", "ef": 55}


@pytest.mark.parametrize(
    "response",
    ["I cannot tell.", '{"smoker": "yes", "ef": 5', '{"error": "busy"}', "null", "{" * 5000, '{"a":' * 5000, "{...}"],
    ids=lambda response: response[:30],
)
def test_a_response_without_a_whole_object_of_the_fields_is_unreadable(response):
    assert read(response) is None


@pytest.mark.parametrize("value", ['"60-55"', "55 or 60", "[55, 60]", '{"low": 55}', "Infinity", '55, "ef": 60'])
def test_an_unreadable_value_loses_its_field_alone(value):
    answer = read(f'{{"smoker": "no", "ef": {value}}}')
    assert answer["smoker"] == "no" and list(answer["ef"]) == ["unreadable"]


def test_a_value_may_be_given_twice_in_other_words():
    assert read('{"main code": "MI", "drugs": ["a", "b"]} {"main code": "Heart attack", "drugs": ["B", "A"]}') == {
        "main code": "MI",
        "drugs": ["a", "b"],
    }


def test_a_repair_changes_no_value():
    answer = read('{"seen": 4 March 2024, "main_code": 250.00, "ef": 1,200, "drugs": ["a: 5, b"],}')
    assert answer == {"seen": "2024-03-04", "main code": "250.00", "ef": 1200, "drugs": ["a: 5, b"]}
    assert [read(f'{{"ef": {bare}}}')["ef"] for bare in ("<55", "55 to 60", "120/80")] == ["<55", "55-60", "120/80"]


@pytest.mark.parametrize(
    ("name", "expected", "written", "counts"),
    [
        ("ef", 1.0, 1.1, (1, 0, 0, 0)),
        ("ef", 1.0, 1.11, (0, 1, 0, 0)),
        ("ef", 0, None, (0, 0, 1, 0)),
        ("ef", None, 0, (0, 0, 0, 1)),
        ("ef", None, "Not  Stated", (0, 0, 0, 0)),
        ("ef", None, "null", (0, 0, 0, 0)),
        ("ef", None, "unknown", (0, 0, 0, 0)),
        ("ef", 55, "normal", (0, 1, 0, 0)),
        ("smoker", "no", False, (1, 0, 0, 0)),
        ("smoker", "no", "former", (0, 1, 0, 0)),
        ("seen", "??45-03-14", "1945-03-14", (1, 0, 0, 0)),
        ("seen", "2045-03-14", "1945-03-14", (0, 1, 0, 0)),
        ("seen", "2024-03-04", "03/04/2024", (0, 1, 0, 0)),
        ("main code", "Crohn\u2019s  disease", "crohn's disease ", (1, 0, 0, 0)),
        ("main code", "5 mg", "5MG", (1, 0, 0, 0)),
        ("main code", "heart failure", "heart_failure", (1, 0, 0, 0)),
        ("main code", "1 2", "12", (0, 1, 0, 0)),
        ("main code", "mi", "Heart attack", (1, 0, 0, 0)),
        ("main code", "hypertension", "hypotension", (0, 1, 0, 0)),
        ("drugs", ["paracetamol", "a", "b"], ["A ", "a", "Acetaminophen", "paracetamol", "c"], (2, 0, 1, 1)),
        ("drugs", ["a", "b"], "b; a", (2, 0, 0, 0)),
        ("drugs", None, ["not stated", None, ""], (0, 0, 0, 0)),
        ("drugs", ["a", "b"], [{"name": "a"}], (1, 0, 1, 0)),
    ],
)
def test_each_value_is_correct_incorrect_missing_or_spurious(name, expected, written, counts):
    assert count(name, expected, written) == counts


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["value", "ef", "x"]), inner),
    max_leaves=6,
)


@given(
    st.dictionaries(st.sampled_from([field.name for field in FIELDS]), JSON), st.text(max_size=3), st.integers(0, 60)
)
def test_no_response_makes_the_reader_fail(values, noise, position):
    reference = {"ef": 5, "drugs": ["a"], "seen": "2024-01-01", "doses": [{"x": "0", "value": "1-2 mg"}]}
    text, instance = json.dumps(values), Instance("", "", json.dumps(reference))
    for response in (text, text[:position] + noise + text[position:]):
        scores = TASK.score_answer(instance, response, TASK.parse_answer(instance, response)).scores
        assert 0 <= scores["all_fields"] <= scores["field_accuracy"] <= 1 and scores["smoker"] is None
