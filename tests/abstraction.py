"""Synthetic abstraction tables, and models that extract their fields with planted errors."""

import csv
import json
import random
import re
from pathlib import Path

from kit import ROOT, SECRET, Named, write_csv

import minimed

DRUGS = [f"zolamide{n}" for n in range(12)]
SCENARIO = {
    "table": "charts.csv",
    "blank": "absent",
    "fields": {
        "smoker": {"choices": ["current", "former"]},
        "ef": {"type": "number", "tolerance": 2},
        "drugs": {"type": "list", "synonyms": {"zolamide0": ["zolamax"]}},
    },
    "prompt": "{note}\n{fields}",
}


def get_truth(number):
    dice = random.Random(number)
    smoker, ef = dice.choice(["current", "former", None]), dice.choice([None, dice.randrange(20, 70)])
    return {"smoker": smoker, "ef": ef, "drugs": dice.sample(DRUGS, dice.randrange(5))}


def write_charts(n=60, **keys):
    """A private table with three notes to a patient, and its scenario file."""
    rows = [["patient", "sex", "note", "smoker", "ef", "drugs"]]
    for number in range(n):
        smoker, ef, drugs = get_truth(number).values()
        rows.append(
            [f"P{number // 3}", "FM"[number // 3 % 2], f"{SECRET}, chart {number}.", smoker, ef, "; ".join(drugs)]
        )
    write_csv("charts.csv", rows)
    Path("charts.yaml").write_text(json.dumps(SCENARIO | keys))
    return "charts.yaml"


def extract(prompt, change=lambda number, values: values):
    """The right response to a chart, after `change`. That may also return the response itself."""
    number = int(re.search(r"chart (\d+)", prompt)[1])
    values = change(number, get_truth(number))
    return values if isinstance(values, str) else json.dumps(values)


def drop_last_drug(number, values):
    return values | {"drugs": values["drugs"][:-1]}


def run_charts(name, change=lambda number, values: values, **options):
    return minimed.evaluate("charts.yaml", Named(name, lambda prompt: extract(prompt, change)), out=name, **options)


def answer_echo(seen):
    """Two models for scenarios/echo.csv. One misses the last of several drugs, and the other invents one EF."""
    rows = csv.DictReader((ROOT / "scenarios/echo.csv").read_text().splitlines())
    (row,) = (row for row in rows if row["note"] in seen.prompt)
    values = {name: row[name] or None for name in ("smoker", "ef", "seen")} | {"drugs": row["drugs"].split(";")}
    if seen.model == "llama3.2":
        values["drugs"] = values["drugs"][:-1] or values["drugs"]
    elif "still to be done" in row["note"]:
        values["ef"] = 60
    return json.dumps(values)
