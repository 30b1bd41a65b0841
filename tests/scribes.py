"""A judge of scenarios/scribes/, which knows the errors that were planted in it."""

import csv
import json
import re

from fact_judge import list_items, read_tag
from kit import ROOT

from minimed.facts.statements import split_statements

SCRIBES = ROOT / "scenarios/scribes"
VISITS = {row["transcript"]: row for row in csv.DictReader((SCRIBES / "visits.csv").read_text().splitlines(True))}


def judge_scribes(prompt):
    if items := list_items(prompt, "items"):
        note = read_tag(prompt, "response")
        return json.dumps({"items": [{"n": n, "quote": one, "met": one in note} for n, one in enumerate(items, 1)]})
    source = read_tag(prompt, "source")
    invented, omitted = (
        {text: size == "major" for size, text in re.findall(rf"{verb} \((\w+)\): (.*)", VISITS[source]["planted"])}
        for verb in ("invents", "omits")
    )
    quote = source.splitlines()[1]
    if statements := list_items(prompt, "statements"):
        verdicts = [
            {"n": n, "verdict": "not_in_source", "major": invented[one]}
            if one in invented
            else {"n": n, "verdict": "no_claim" if one.endswith(":") else "supported", "quote": quote}
            for n, one in enumerate(statements, 1)
        ]
        return json.dumps({"statements": verdicts})
    facts = {one.text: True for one in split_statements(VISITS[source]["scribe_a"]) if one.text not in invented}
    return json.dumps({"facts": [{"fact": f, "quote": quote, "major": m} for f, m in (facts | omitted).items()]})
