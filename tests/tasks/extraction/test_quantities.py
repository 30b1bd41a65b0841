"""Units, ranges, limits, pairs and parts of dates: equal values score as equal, and different ones never do."""

import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kit import write_jsonl
from servers import Raw

from minimed.tasks.extraction.requests import make_json_schema
from minimed.tasks.extraction.rows import FieldRows
from minimed.tasks.extraction.schema import FieldsSpec
from minimed.types import FieldDefinition

WORDINGS = {
    "one": ["{a}{u}", "{a} {u}", "about {a} {u}"],
    "range": ["{a}-{b}{u}", "{a} \u2013 {b} {u}", "{a} to {b} {u}", "{a}{u}\u2014{b}{u}", "between {a} and {b} {u}"],
    "pair": ["{a}/{b} {u}", "{a} / {b}{u}", "{a} {u}/{b} {u}", "{a} over {b} {u}"],
    "below": ["<{a}{u}", "< {a} {u}", "less than {a} {u}", "Under {a} {u}"],
    "at most": ["<={a}{u}", "≤ {a} {u}", "{a} {u} or less", "no more than {a} {u}"],
    "above": [">{a}{u}", "greater than {a} {u}", "over {a} {u}"],
    "at least": [">={a}{u}", "≥{a} {u}", "at least {a} {u}", "{a}+ {u}"],
}
UNITS = {"mass": {"mg": 1, "milligrams": 1, "g": "0.001", "mcg": 1000, "µg": 1000}, "volume": {"mL": 1, "L": "0.001"}}
STEPS = st.sampled_from(["0.5", "5", "50", "100", "1000"]).map(Decimal)
AMOUNTS = st.fixed_dictionaries(
    {"form": st.sampled_from(list(WORDINGS)), "kind": st.sampled_from(list(UNITS)), "start": STEPS, "width": STEPS}
)


def is_right(field, cell, written):
    """Return whether a response's value scores as right against a table's cell."""
    spec = FieldsSpec(prompt="{note} {fields}", fields={"x": field})
    benchmark = FieldRows(spec, "s", None, False).from_records([{"note": "A note.", "x": cell}], "rows", False)
    task, instance = benchmark.task, benchmark.instances[0]
    return task.count_values(instance, task.parse_answer(instance, json.dumps({"x": written})))["x"].is_right


def spell_amount(draw, amount):
    unit, factor = draw(st.sampled_from(list(UNITS[amount["kind"]].items())))
    a, b = (f"{(one * Decimal(factor)).normalize():f}" for one in (amount["start"], amount["start"] + amount["width"]))
    return draw(st.sampled_from(WORDINGS[amount["form"]])).format(a=a, b=b, u=unit)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(AMOUNTS, AMOUNTS, st.sampled_from([None, None, "form", "kind", "start", "width"]), st.booleans(), st.data())
def test_two_amounts_match_exactly_if_they_are_equal(amount, source, changed, names_unit, data):
    other = amount | ({changed: source[changed]} if changed else {})
    is_equal = other == amount or (changed == "width" and amount["form"] not in ("range", "pair"))
    field = {"type": "number", "unit": next(iter(UNITS[amount["kind"]]))} if names_unit else "number"
    assert is_right(field, spell_amount(data.draw, amount), spell_amount(data.draw, other)) == is_equal


DATE_FORMATS = [  # for a year, a month and a day
    ["%Y", "in %Y"],
    ["%B %Y", "%Y-%m", "%m/%Y", "%b-%Y", "%b. %Y"],
    ["%Y-%m-%d", "%d %B %Y", "%d-%b-%Y 09.30.00.000000 PM", "%Y%m%d093000-0500", "%Y%m%d0930", "%a %d %b %Y 09:30"],
]
DAYS = st.builds(date, st.sampled_from([1924, 2024]), st.sampled_from([1, 10]), st.sampled_from([1, 13]))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(DAYS, DAYS, st.integers(1, 3), st.integers(1, 3), st.booleans(), st.data())
def test_a_date_matches_only_if_it_has_every_part_that_the_table_has(day, other, parts, other_parts, is_same, data):
    other = day if is_same else other
    cell = day.strftime(data.draw(st.sampled_from(DATE_FORMATS[parts - 1])))
    written = other.strftime(data.draw(st.sampled_from(DATE_FORMATS[other_parts - 1])))
    assert is_right("date", cell, written) == (
        other_parts >= parts and day.timetuple()[:parts] == other.timetuple()[:parts]
    )


@pytest.mark.parametrize(
    ("field", "cell", "right", "wrong"),
    [
        ({"type": "number"}, "55-60%", ["55 to 60", "55% - 60%", {"value": "55-60", "unit": "%"}], [55, 57.5, "60-55"]),
        ({"type": "number", "tolerance": 3}, "55-60", [57, 58, "56-61"], [55, 59, "50-60", "55/60"]),
        ({"type": "number", "tolerance": 3}, "57", ["55-60"], ["50-60", "<57", "57/57"]),
        ({"type": "number", "tolerance": 5}, "<40", ["below 40%"], [39, 40, "<=40", ">40"]),
        ({"type": "number"}, "-2 to -1", ["-2--1", "from \u22122 to \u22121"], ["1-2", "-2-1"]),
        ({"type": "number"}, "1-1,5 mg", ["1 to 1.5"], ["1-15"]),
        ({"type": "number"}, "50 mg", ["5e1", "0.05 g"], ["50 mg-100 mg", "50 mg/100 mg", "50 mg-100 mL"]),
        ({"type": "number"}, "1000/200 mg", ["1 g/200 mg"], ["200/1000", "5", "2 g/400 mg", "1000 mg"]),
        ({"type": "number"}, "5 mg/5 mL", ["1 mg/mL"], ["5/5"]),
        ({"type": "number"}, "<140/90", ["under 140/90 mmHg"], ["140/90"]),
        ({"type": "number", "unit": "mg"}, "500", [500, "0.5 g"], ["500 mcg", "500 mL", 0.5]),
        ({"type": "number", "unit": "mg", "tolerance": 1}, "1 g", [1000, 1001], [1, "2 g"]),
        ("number", "10 mg/day", ["10 mg daily"], ["10 mg twice daily", "10 mg three times a day"]),
        ("number", "10 mg", ["10 mg q12h", "10 mg twice daily"], ["10 mg%", "10 mg per 5 mL"]),
        ("number", "5 mL", ["1 tsp"], ["5 teaspoons", "5 tbsp"]),
        ("number", "12 kg", [], ["12 stone"]),
        ("number", "4.5 M/uL", ["4.5 x 10^12/L", "4500 thou/cumm"], ["4.5 K/uL"]),
        ("number", "2 mg/mL", ["10 mg per 5 mL", "200 mg%"], ["2 mg per 5 mL"]),
        ("date", "14-MAR-24 09.30.00.000000000 AM US/EASTERN", ["2024-03-14"], ["March 2024", "2024-03-15"]),
        ("date", "20240314233000.1234+0100", ["14.03.24 09:30:00,000000"], ["2024-03-15", "1710408600"]),
        ("date", "March 2024", ["14-MAR-24", "3/2024"], ["March 24", "2024", "March 2024 or April 2024"]),
    ],
)
def test_values_as_they_are_written(field, cell, right, wrong):
    assert [written for written in [*right, *wrong] if is_right(field, cell, written)] == right


@pytest.mark.parametrize(
    ("response", "score"),
    [
        ('{"x": 25, "unit": "mg"}', 0),
        ('{"x": 0.025, "x_units": "mg"}', 1),
        ('{"x": 25, "unit": null}', 1),
        ('{"x": "25 mcg", "unit": "ICU"}', 1),
        ('{"x": 25, "weight": 70, "unit": "kg"}', 1),
    ],
)
def test_a_spare_key_for_a_unit_belongs_to_the_number_before_it(cli, serve, response, score):
    server = serve(lambda seen: response)
    done = cli("run", write_scenario("number", ["25 mcg"]), "--model", f"openai/m@{server.url}", "--json")
    assert done.json["results"][0]["metrics"]["field_accuracy"]["mean"] == score


def write_scenario(field, cells):
    write_jsonl("t.jsonl", [{"note": f"Note {number}.", "x": cell} for number, cell in enumerate(cells)])
    keys = {"table": "t.jsonl", "prompt": "{note} {fields}", "fields": {"x": field}}
    Path("s.yaml").write_text(json.dumps(keys))
    return "s.yaml"


def test_a_model_is_told_the_unit_and_is_offered_ranges_only_if_the_table_has_one(cli, serve):
    server = serve(lambda seen: '{"x": null}')
    for cells in (["5"], ["5", "5-10"]):
        scenario = write_scenario({"type": "number", "unit": "mg"}, cells)
        cli("run", scenario, "--model", f"openai/m@{server.url}", "--json-schema")
    plain, *ranged = server.seen
    assert '"x": a number in mg\n' in plain.prompt and ["a range" in seen.prompt for seen in ranged] == [True, True]
    schemas = [seen.body["response_format"]["json_schema"]["schema"] for seen in server.seen]
    assert [schema["properties"]["x"]["anyOf"][0]["type"] for schema in schemas] == ["number", "string", "string"]


def test_a_cell_in_a_unit_of_another_kind_is_refused(cli):
    assert (
        "cannot be converted to mg"
        in cli("count", write_scenario({"type": "number", "unit": "mg"}, ["5 mL"]), code=2).err
    )


def test_a_schema_has_no_unions_if_it_would_have_more_than_the_server_allows():
    parts = (FieldDefinition("drug", "choice", choices=("a",)), FieldDefinition("dose", "number"))
    fields = [FieldDefinition("m", "records", fields=parts), *(FieldDefinition(f"d{n}", "date") for n in range(14))]
    unions = [
        json.dumps(make_json_schema(*one)).count("anyOf") for one in [(fields[:-1], 16), (fields, 16), (fields, None)]
    ]
    assert unions == [16, 0, 17]
    assert make_json_schema(fields, 16)["properties"]["m"]["items"]["properties"] == {
        "drug": {"type": "string", "enum": ["a", ""]},
        "dose": {"type": "string"},
    }


def test_only_anthropic_gets_a_schema_without_unions_for_many_fields(cli, serve):
    fields = {f"x{number}": "number" for number in range(17)}
    write_jsonl("t.jsonl", [{"note": "A note.", **dict.fromkeys(fields, "-")}])
    Path("s.yaml").write_text(json.dumps({"table": "t.jsonl", "prompt": "{note} {fields}", "fields": fields}))
    answer = json.dumps(dict.fromkeys(fields, ""))
    theirs, other = (
        serve(lambda seen: Raw(200, {"content": [{"type": "text", "text": answer}]})),
        serve(lambda seen: answer),
    )
    for model in (f"anthropic/m@{theirs.root}", f"openai/m@{other.url}"):
        assert cli("run", "s.yaml", "--model", model, "--json-schema", "--json").mean("field_accuracy") == 1
    assert [json.dumps(server.seen[0].body).count("anyOf") for server in (theirs, other)] == [0, 17]
