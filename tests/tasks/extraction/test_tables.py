"""Abstraction spreadsheets as people really save them, and the scenario files that describe them."""

import datetime
import json
from pathlib import Path

import pandas
import pytest
from kit import SECRET, write_jsonl, write_xlsx

import minimed

NUMBER, DATE, TEXT, LIST = ({"type": name} for name in ("number", "date", "text", "list"))


@pytest.mark.parametrize(
    ("field", "cells", "expected"),
    [
        (NUMBER, ["45.0", " 45 ", "45%", "None"], [45, 45, 45, None]),
        (NUMBER, ["1,250", "55,5", "1.250,0"], [1.25, 55.5, 1250]),
        (NUMBER, ["1,250", "55.5"], [1250, 55.5]),
        (
            {"choices": ["female", "male"], "synonyms": {"male": "M"}},
            ["male ", "FEMALE", "m"],
            ["male", "female", "male"],
        ),
        ({"choices": ["yes", "no"]}, ["TRUE", "n"], ["yes", "no"]),
        ({"choices": [1, 2]}, ["1.0", "2"], ["1", "2"]),
        ({"choices": ["none", "mild"]}, ["None", "mild"], ["none", "mild"]),
        (DATE, ["2024-03-04 00:00:00", "4 Mar 2024", "45355"], ["2024-03-04"] * 3),
        (LIST, [" a ;b ; ;A;", "none", "['a', 'b']", "[]", "[x] y"], [["a", "b"], None, ["a", "b"], None, ["[x] y"]]),
        (LIST, ['{a,"b, c"}', 'c("a", "b, c")', "{'a', 'b, c'}"], [["a", "b, c"]] * 3),
        (LIST, ["[a, b]", "{a}", "{}"], [["a", "b"], ["a"], None]),
        (LIST | {"separator": ",", "choices": ["a", "b"]}, ["A, b"], [["a", "b"]]),
    ],
)
def test_an_untidy_cell_gives_its_clean_value(values, field, cells, expected):
    assert values(field, cells, absent="none") == expected


def test_workbooks_records_and_dataframes_give_the_same_instances():
    fields = {"ef": NUMBER, "seen": DATE, "smoker": {"choices": ["yes", "no"]}, "drugs": LIST}
    Path("s.yaml").write_text(
        json.dumps({"table": "t.xlsx", "prompt": "{note} {fields}", "fields": fields, "blank": "absent"})
    )
    rows = [["One.", 45.0, datetime.date(2024, 3, 4), True, "a; b"], ["Two.", None, None, False, None]]
    write_xlsx("t.xlsx", sheet=[["Note", "EF", "seen", "smoker", "drugs"], *rows])
    first = {"note": "One.", "ef": 45, "seen": "2024-03-04", "smoker": "yes", "drugs": ["a", "b"]}
    records = [first, {"note": "Two.", "ef": None, "smoker": "no", "drugs": []}]
    frame = pandas.DataFrame(records).assign(seen=lambda table: pandas.to_datetime(table["seen"]))
    frame.to_parquet("t.parquet")
    loaded = [
        list(minimed.load("s.yaml", data=data)) for data in (None, write_jsonl("t.jsonl", records), frame, "t.parquet")
    ]
    assert json.loads(loaded[0][0].reference) == {name: first[name] for name in fields}
    assert loaded[1:] == loaded[:1] * 3


@pytest.mark.parametrize(
    ("field", "cell", "keys", "cause"),
    [
        (NUMBER, SECRET, {}, "is not a number"),
        (NUMBER, "55 or 60", {}, "is not a number"),
        ({"choices": ["yes", "no"]}, SECRET, {}, "is not yes or no"),
        (LIST | {"choices": ["a", "b"]}, f"a; {SECRET}", {}, "is not a or b"),
        (DATE, "03/04/2024", {}, "add `day_first"),
        (DATE, "March 24", {}, "is not a date"),
    ],
)
def test_a_cell_that_is_not_of_its_type_is_a_bad_row_named_with_its_column(cli, column, field, cell, keys, cause):
    file = column(field, ["", cell], blank="absent", **keys)
    error = " ".join(cli("count", file, code=2).err.split())
    assert "a value of x that" in error and cause in error and "row 2 (line 3)" in error and SECRET not in error
    assert cli("count", file, "--skip-bad-rows", "--json").json["dropped"] == {"bad_row": 1}


def test_a_date_that_contradicts_day_first_cannot_be_skipped(cli, column):
    file = column(DATE, ["3/4/2024", "3/14/2024"], day_first=True)
    assert "does not fit `day_first: true`" in " ".join(cli("count", file, "--skip-bad-rows", code=2).err.split())


@pytest.mark.parametrize("cells", [["5,5", "5.5", "1,250"], ["5,5", "1.125"]])
def test_a_column_with_decimal_commas_refuses_the_numbers_that_could_have_thousands(cli, column, cells):
    assert "decimals or thousands" in cli("count", column(NUMBER, cells), code=2).err


def test_a_code_for_absent_may_have_a_decimal_point(values):
    assert values(NUMBER, ["999", "999.0", "99"], absent="999") == [None, None, 99]


def test_a_blank_cell_needs_a_meaning(cli, column, values):
    error = cli("count", column(TEXT, ["a", " "]), "--skip-bad-rows", code=2).err
    assert "x is blank in row 2" in error and "blank: unlabelled" in " ".join(error.split())
    assert values(TEXT, ["a", " "], blank="absent") == ["a", None]
    counts = cli("count", column(TEXT, ["a", " "], blank="unlabelled"), "--json").json
    assert (counts["dropped"], counts["fields"]) == (
        {"no_answer": 1},
        {"x": {"present": 1, "absent": 0, "unlabelled": 0}},
    )


@pytest.mark.parametrize(
    ("field", "cells", "words"),
    [
        (TEXT, ["a", "None"], "list it under `absent`"),
        (LIST, ["a, b", "c; d"], 'has "," in 1 row (row 1)'),
        (NUMBER, ["45", "50", "9 months"], "unit in 1 row (row 3)"),
        (NUMBER, ["0.45", "0.5", "55%"], "unit in 1 row (row 3)"),
        (NUMBER, ["1,250"], "read as separating thousands"),
        (DATE, ["45355"], "Excel's count of days"),
    ],
)
def test_a_column_that_may_be_misread_gets_a_warning(cli, column, field, cells, words):
    assert words in " ".join(cli("count", column(field, cells)).err.split())


@pytest.mark.parametrize(
    ("field", "cells", "keys", "words"),
    [
        (LIST, ["a, b", "c"], {}, 'has "," in 1 row (row 1), and never a semicolon'),
        (LIST, ["c", "a\nb"], {}, '`separator` to "\\n"'),
        (DATE, ["23449", "23500"], {}, "may not be Excel's count of days"),
        (DATE, ["45355", "99999"], {}, "number in 1 row (row 2)"),
        (NUMBER, ["5", "NA"], {"blank": "unlabelled"}, "has NA in 1 row (row 2)"),
        (TEXT, ["NULL", "a"], {"blank": "unlabelled"}, "in place of a blank"),
    ],
)
def test_a_column_whose_meaning_is_in_doubt_stops_the_run(cli, column, field, cells, keys, words):
    assert words in " ".join(cli("count", column(field, cells, **keys), "--skip-bad-rows", code=2).err.split())


@pytest.mark.parametrize(
    ("field", "cells", "keys", "expected"),
    [
        (LIST | {"separator": ";"}, ["a, b"], {}, [["a, b"]]),
        (LIST, ['["a, b"]'], {}, [["a, b"]]),
        (DATE, ["23449", "45355", "99999"], {"absent": "99999"}, ["1964-03-13", "2024-03-04", None]),
        (NUMBER, ["5", "NA"], {"blank": "unlabelled", "absent": "na"}, [5, None]),
        (NUMBER, ["5", "NA", ""], {"blank": "unlabelled"}, [5, None]),
        (NUMBER, ["5", "NA"], {"blank": "absent"}, [5, None]),
    ],
)
def test_a_key_or_another_cell_settles_the_doubt(values, field, cells, keys, expected):
    assert values(field, cells, **keys) == expected


def test_a_clean_column_gets_no_warning(cli, column):
    assert not cli("count", column(NUMBER, ["55%", "60", "65"])).err + cli("count", column(LIST, ["a, b; c"])).err


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("fields: {x: {tolerance: 2}}", "give its `type`"),
        ("fields: {x: {type: integer}}", "'number'"),
        ("fields: {x: {type: number, tolerence: 2}}", "Did you mean tolerance"),
        ("fields: {x: {type: text, description: Age, in years}}", "has a comma in quotes"),
        ("fields: {x: {type: date, tolerance: 2}}", "`tolerance` does not apply to a date field"),
        ("fields: {x: {type: number, tolerance: -1}}", "greater than or equal to 0"),
        ("fields: {x: {choices: [yes, Yes]}}", "different values"),
        ("fields: {x: {choices: [a, b], synonyms: {c: d}}}", "none of the `choices`"),
        ("fields: {x: {type: text, synonyms: {a: [c], b: [C]}}}", "two meanings"),
        ("fields: {all_fields: text}", "is taken"),
        ("fields: {x: text, X: text}", "is taken"),
        ("fields: {note: text}", "gives the answer away"),
        ("fields: {}", "add `fields`"),
        ("fields: {x: text}\nlabel: x", "`label` does not apply"),
        ("fields: {y: text}", "no column named y"),
        ("reference: x\nnote: note\nblank: absent", "`blank` does not apply"),
    ],
)
def test_a_mistake_in_the_scenario_file_gets_one_clear_error(cli, column, keys, words):
    Path(column(TEXT, ["a"])).write_text(f"table: t.csv\nprompt: '{{note}} {{fields}}'\n{keys}")
    assert words in " ".join(cli("count", "s.yaml", code=2).err.split())


def test_a_prompt_that_never_asks_for_a_field_is_refused(cli, column):
    assert "does not ask for x" in cli("count", column(TEXT, ["a"], prompt="{note}"), code=2).err
    assert not cli("count", column(TEXT, ["a"], prompt='{note} Give {"x": ...}')).err
