"""From a judge's text to scores, as HELM reads it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from minimed.files.text import fix_surrogates, parse_json
from minimed.types import Verdict

Entry = tuple[object, object]  # an axis's score and explanation, as written


def parse_verdict(text: str, axes: Sequence[str], grades: range) -> Verdict:
    # From the first "{" to the last "}", and once more with a "}" added.
    span = text[text.find("{") : text.rfind("}") + 1] if "{" in text else ""
    for attempt in (span, span + "}"):
        with suppress(ValueError):
            found = parse_json(attempt)
            break
    else:
        return Verdict(invalid="no_json")
    if not all(isinstance(found.get(axis), dict) and {"score", "explanation"} <= found[axis].keys() for axis in axes):
        return Verdict(invalid="missing_field")
    return make_verdict({axis: (found[axis]["score"], found[axis]["explanation"]) for axis in axes}, grades)


def make_verdict(entries: Mapping[str, Entry], grades: range) -> Verdict:
    scores = {axis: grade for axis, (score, _) in entries.items() if (grade := parse_grade(score, grades)) is not None}
    if len(scores) < len(entries):
        return Verdict(invalid="bad_score")
    return Verdict(scores, {axis: fix_surrogates(str(why or "")) for axis, (_, why) in entries.items()})


def parse_grade(value: object, grades: range) -> int | None:
    # Through text, so that "4" and 4.0 pass while true, 4.5 and "4/5" do not.
    text = re.sub(r"\.0+$", "", str(value).strip())
    return next((grade for grade in grades if str(grade) == text), None)
