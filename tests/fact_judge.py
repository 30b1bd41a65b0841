"""A judge for tests, which calls a text supported or present if the other text has its words."""

import json
import re


def read_tag(prompt, name):
    found = re.search(rf"<{name}>\n(.*?)\n</{name}>", prompt, re.DOTALL)
    return found and found[1]


def list_items(prompt, name):
    return [line.partition(". ")[2] for line in (read_tag(prompt, name) or "").splitlines()]


def is_major(text):
    return "mg" in text or "allergic" in text


def answer(prompt):
    """Return the object that an honest judge gives. Each line of a source is a key fact."""
    source, response = read_tag(prompt, "source"), read_tag(prompt, "response")
    if statements := list_items(prompt, "statements"):
        verdicts = [
            "no_claim" if s.endswith(":") else "supported" if s in source else "not_in_source" for s in statements
        ]
        entries = enumerate(zip(statements, verdicts, strict=True), 1)
        return {"statements": [{"n": n, "quote": s, "verdict": v, "major": is_major(s)} for n, (s, v) in entries]}
    if items := list_items(prompt, "items"):
        return {"items": [{"n": n, "quote": item, "met": item in response} for n, item in enumerate(items, 1)]}
    return {"facts": [{"fact": line, "quote": line, "major": is_major(line)} for line in source.splitlines() if line]}


def judge(prompt):
    return json.dumps(answer(prompt))
