"""Lists of records: their counts, their tables, and their way through every output."""

import csv
import json
import random
import re
from collections import Counter
from itertools import permutations
from pathlib import Path

import openpyxl
import pandas
import pytest
from kit import SECRET, write_jsonl

import minimed

SCENARIO = """\
table: t.csv
blank: absent
day_first: true
fields:
  medicines:
    type: records
    fields:
      drug: {type: text, synonyms: {paracetamol: [acetaminophen]}}
      dose: number
      frequency: {choices: [daily, twice daily], synonyms: {twice daily: [BID, bd]}}
      since: date
prompt: "{note} {fields}"
"""
PARTS, OUTCOMES = ("drug", "dose", "frequency", "since"), ("correct", "incorrect", "missing", "spurious")


def write_table(cells, title=(), encoding="utf-8", delimiter=","):
    Path("s.yaml").write_text(SCENARIO)
    with Path("t.csv").open("w", newline="", encoding=encoding) as file:
        rows = [[f"Note {number}.", cell] for number, cell in enumerate(cells)]
        csv.writer(file, delimiter=delimiter).writerows([*title, ["note", "medicines"], *rows])


def run_with(responses, **options):
    return minimed.evaluate("s.yaml", lambda prompt: responses[int(re.search(r"\d+", prompt)[0])], **options)


def test_a_unit_under_a_key_of_its_own_belongs_to_the_number_before_it():
    doses = [{"dose": 75, "unit": "mcg"}, {"dose": 0.075, "dose_unit": "g"}, {"dose": "75 mg", "unit": None}]
    write_table(["aspirin | 75 mg"] * 3)
    run = run_with([json.dumps({"medicines": [{"drug": "aspirin", **dose}]}) for dose in doses])
    assert [one.scores["medicines.dose"] for one in run.instances] == [0, 1, 1]


def count_plainly(expected, extracted):
    """Return the counts of every best pairing, by trying them all. A record is a tuple, with None for no value."""
    nothing, size = (None,) * len(PARTS), len(expected) + len(extracted)
    candidates = []
    for order in set(permutations([*range(len(extracted)), *[None] * len(expected)], len(expected))) if size else [()]:
        pairs = [
            (one, nothing if index is None else extracted[index]) for one, index in zip(expected, order, strict=True)
        ]
        if any(other is not nothing and one[0] != other[0] for one, other in pairs):
            continue
        counts = Counter()
        for one, other in [*pairs, *((nothing, other) for index, other in enumerate(extracted) if index not in order)]:
            for name, wanted, given in zip(PARTS, one, other, strict=True):
                if wanted or given:
                    both = "correct" if wanted == given else "incorrect"
                    counts[name, "spurious" if not wanted else "missing" if not given else both] += 1
        correct = sum(counts[name, "correct"] for name in PARTS)
        candidates.append(((correct, correct - counts.total()), counts))
    best = max(merit for merit, _ in candidates)
    return [counts for merit, counts in candidates if merit == best]


@pytest.mark.parametrize("seed", range(3))
def test_the_counts_equal_a_plain_calculation(seed):
    dice = random.Random(seed)
    spellings = {
        "paracetamol": ["Paracetamol", "acetaminophen"],
        "aspirin": ["aspirin", "ASPIRIN"],
        "500": ["500 mg", "0.5 g"],
        "75": ["75mg", "75000 mcg"],
        "5 to 10": ["5-10 mg", "5 to 10 mg"],
        "twice": ["twice daily", "BID"],
        "once": ["daily"],
        "march": ["2024-03-04", "4 March 2024"],
        None: [None],
    }
    pools = [["paracetamol", "aspirin"], ["500", "75", "5 to 10", None], ["twice", "once", None], ["march", None]]

    def draw():
        return [[tuple(map(dice.choice, pools)) for _ in range(dice.randrange(5))] for _ in range(60)]

    def spell(records):
        return [
            {name: dice.choice(spellings[one]) for name, one in zip(PARTS, record, strict=True)} for record in records
        ]

    table, answers = draw(), draw()
    in_parts = ["; ".join(" | ".join(text or "" for text in one.values()) for one in spell(cell)) for cell in table]
    write_table([dice.choice([text, json.dumps(spell(cell))]) for text, cell in zip(in_parts, table, strict=True)])
    run, totals = run_with([json.dumps({"medicines": spell(answer)}) for answer in answers]), Counter()
    for record, expected, extracted in zip(run.instances, table, answers, strict=True):
        ours = Counter(
            {(name, one): getattr(record.counts[f"medicines.{name}"], one) for name in PARTS for one in OUTCOMES}
        )
        assert ours in count_plainly(expected, extracted)
        totals += ours
    fields = run.results[0].fields
    assert totals == Counter(
        {(name, one): getattr(fields[f"medicines.{name}"], one) for name in PARTS for one in OUTCOMES}
    )
    assert all(totals["dose", one] for one in OUTCOMES)


RECORDS = [
    {"drug": "lévothyroxine", "dose": "12.5 µg", "frequency": "daily", "since": "2024-03-04"},
    {"drug": "aspirin", "dose": "75 mg", "frequency": None, "since": "2023-12"},
]
CELLS = [
    "lévothyroxine | 12.5 µg | daily | 2024-03-04; aspirin | 75 mg | | December 2023",
    "lévothyroxine|12,5 µg|Daily|04/03/2024\naspirin|75 mg|not stated|12/2023;",
    "lévothyroxine | 12.5 µg | daily | 04-MAR-2024 09.30.00.000000 AM | ;\r\naspirin | 75 mg | - | Dec-2023",
    json.dumps(RECORDS, indent=1),
    repr(RECORDS),  # as pandas writes it
]


@pytest.mark.parametrize("cell", CELLS, ids=range(len(CELLS)))
@pytest.mark.parametrize(
    "form",
    [
        {},
        {"delimiter": ";", "encoding": "cp1252"},
        {"delimiter": "\t", "encoding": "utf-16"},
        {"delimiter": "|", "encoding": "utf-8-sig"},
        {"title": [["Medicines audit"], []]},
        "xlsx",
    ],
    ids=str,
)
def test_a_table_of_records_is_read_alike_in_every_form(cell, form):
    write_table([cell, "", "none", "[]"], **({} if form == "xlsx" else form))
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in csv.reader(Path("t.csv").read_text("utf-8").splitlines(keepends=True)):
            book.active.append(row)
        book.save("t.xlsx")
    run = run_with(["{}"] * 4, data="t.xlsx" if form == "xlsx" else "t.csv")
    first, *others = (json.loads(record.reference)["medicines"] for record in run.instances)
    assert first == [{name: value for name, value in one.items() if value} for one in RECORDS] and others == [None] * 3


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (f"{SECRET} | lots", "has a record whose dose is not a number"),
        (f"{SECRET} | 5 | weekly", "whose frequency is not daily or twice daily"),
        ("| 5 mg", "has a record with no drug"),
        (f"{SECRET} | 5 | daily | 2024 | oral", 'as JSON or as "drug | dose | frequency | since"'),
        (f'[{{"drug": "{SECRET}"}}, {{"drug": "asp', "is not a list of records"),
        (f'[{{"name": "{SECRET}"}}]', "is not a list of records"),
        (f'[{{"drug": ["{SECRET}"]}}]', "whose drug is a list or an object"),
        (f"{SECRET} 5 mg; aspirin 75 mg", 'only records with no "|"'),
        (f'[{{"drug": "{SECRET}", "dosage": 5}}]', "no record of medicines has dose, frequency or since"),
    ],
)
def test_a_cell_that_cannot_be_read_is_named_and_not_quoted(cli, cell, cause):
    write_table(["aspirin", cell])
    message = " ".join(cli("count", "s.yaml", code=2).err.split())
    assert cause in message and "row 2" in message and SECRET not in message


def test_records_that_may_be_misread_get_a_warning():
    write_table(["aspirin, 75 mg", "ramipril | 5 mg | daily"])
    run = run_with(['{"medicines": [{"drug": "a", "dosage": 5, "frequency": "often"}]}'] * 2)
    warnings = " ".join([*run.results[0].about.warnings, *run.results[0].warnings])
    assert 'no "|" in 1 row (row 1)' in warnings and "No record in the table has medicines.since" in warnings
    assert "medicines.frequency (2)" in warnings and "count as absent: medicines.dose" in warnings


@pytest.mark.parametrize(
    ("response", "drugs", "doses"),
    [
        ('{"Medicines": [{"Drug": "aspirin", "dose": {"value": 75, "unit": "mg"}, "route": "oral"}]}', (1, 0, 0, 0), 1),
        ('```json\n[{"drug": "aspirin", "dose": 75}]\n```', (1, 0, 0, 0), 1),
        ('{"medicines": {"drug": "aspirin", "dose": 75}}', (1, 0, 0, 0), 1),
        ('{"medicines": ["aspirin", null, {"drug": null}]}', (1, 0, 0, 0), 0),
        ('{"medicines": [{"dose": 75}]}', (0, 0, 1, 0), 0),
        ('{"medicines": [{"name": "aspirin"}, [1]]}', (0, 0, 1, 2), 0),
        ('{"medicines": [{"drug": "aspirin"}], "medicines": [{"drug": "other"}]}', (0, 0, 1, 1), 0),
        ('{"medicines": [{"drug": "aspirin", "dose": 75}, {"drug": "ram', (0, 0, 1, 0), 0),
    ],
)
def test_a_response_is_read_in_its_usual_forms(response, drugs, doses):
    write_table(["aspirin | 75 mg"])
    counts = run_with([response]).instances[0].counts
    assert (counts["medicines.drug"], counts["medicines.dose"].correct) == (drugs, doses)


def test_records_reach_every_output_and_stay_private(cli):
    write_table([f"{SECRET} | 7654321 mg | daily"] * 40)
    for name, dose in (("good", 7654321), ("bad", 1234567)):
        response = json.dumps({"medicines": [{"drug": SECRET, "dose": dose, "frequency": "daily"}]})
        write_jsonl(f"{name}.jsonl", [{"id": number, "response": response} for number in range(1, 41)])
        shown = cli("score", "s.yaml", "--predictions", f"{name}.jsonl", "--out", name).out
    assert re.search(r"medicines\.dose +0 +40 +0 +0", shown)
    cli("export", "good", "--out", "baseline.json", "--no-text")
    gate = ["compare", "baseline.json", "bad", "--fail-if-worse", "--metric"]
    cli(*gate, "medicines.drug.f1")
    shown += cli(*gate, "medicines.dose.f1", code=1).out + cli("compare", "good", "bad").out
    assert "on medicines.dose (F1 1.00 against 0.00)" in " ".join(shown.split())
    cli("report", "good", "bad", "--out", "public.html")
    cli("export", "bad", "--out", "public.csv", "--no-text")
    for text in (shown, *(Path(name).read_text("utf-8") for name in ("baseline.json", "public.html", "public.csv"))):
        assert "medicines.dose" in text and not re.search(f"{SECRET}|7654321|1234567", text)
    cli("report", "bad", "--out", "private.html", "--include-private-text")
    assert f"{SECRET}: 7654321 mg" in Path("private.html").read_text("utf-8")
    row = minimed.Run.open("bad").to_pandas().iloc[0]
    assert (row["medicines.dose extracted"], row["medicines.dose"], row["medicines.drug"]) == (
        f"{SECRET}: 1234567",
        0,
        1,
    )


@pytest.mark.parametrize(
    ("expect", "failure"),
    [
        ('{medicines: "aspirin | {mg} mg; ramipril"}', ""),
        ('{medicines: [{drug: ramipril, dose: ~}, {drug: aspirin, dose: "{mg}"}]}', ""),
        ("{medicines.drug: [ramipril, aspirin], medicines.dose: 0.075 g, medicines.since: null}", ""),
        ("{medicines.drug: aspirin}", "Expected medicines.drug to be aspirin, but got aspirin; ramipril."),
        ('{medicines: "aspirin; ramipril | 75"}', "medicines.dose to be ramipril: 75, but got aspirin: 75 mg."),
    ],
)
def test_a_unit_test_expects_whole_records_or_one_of_their_fields(cli, serve, expect, failure):
    write_table(["aspirin"])
    test = f'{{notes: ["Aspirin {{mg}} mg and ramipril."], values: {{mg: [75]}}, expect: {expect}}}'
    Path("t.yaml").write_text(f"scenario: s.yaml\nsynthetic: true\ntests:\n  doses: {test}\n")
    server = serve(lambda seen: '{"medicines": [{"drug": "aspirin", "dose": "75 mg"}, {"drug": "ramipril"}]}')
    shown = cli("test", "t.yaml", "--model", f"openai/m@{server.url}", code=1 if failure else 0).out
    assert failure in " ".join(shown.split())


@pytest.mark.parametrize("form", ["jsonl", "parquet", "frame"])
def test_a_cell_may_be_a_real_list_of_records(form):
    write_table([])
    rows = [{"note": "Note 0.", "medicines": RECORDS}, {"note": "Note 1.", "medicines": []}]
    write_jsonl("t.jsonl", rows)
    pandas.DataFrame(rows).to_parquet("t.parquet")
    run = run_with(
        [json.dumps({"medicines": RECORDS}), "{}"],
        data=pandas.read_parquet("t.parquet") if form == "frame" else f"t.{form}",
    )
    assert [field.correct for field in run.results[0].fields.values()] == [2, 2, 1, 2]
