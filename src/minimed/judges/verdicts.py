"""From a judge's text to scores."""

import re
from collections.abc import Sequence
from contextlib import suppress

from minimed.files.text import parse_json, well_formed
from minimed.types import Verdict


def parse_verdict(text: str, axes: Sequence[str], grades: range) -> Verdict:
    # As HELM does: from the first "{" to the last "}", and once more with a "}" added.
    span = text[text.find("{") : text.rfind("}") + 1] if "{" in text else ""
    for attempt in (span, span + "}"):
        with suppress(ValueError):
            found = parse_json(attempt)
            break
    else:
        return Verdict(invalid="no_json")
    if not all(isinstance(found.get(axis), dict) and {"score", "explanation"} <= found[axis].keys() for axis in axes):
        return Verdict(invalid="missing_field")
    scores = {axis: _grade(found[axis]["score"], grades) for axis in axes}
    if None in scores.values():
        return Verdict(invalid="bad_score")
    explanations = {axis: well_formed(str(found[axis]["explanation"] or "")) for axis in axes}
    return Verdict({axis: score for axis, score in scores.items() if score is not None}, explanations)


def _grade(value: object, grades: range) -> int | None:
    # Through text, so that "4" and 4.0 pass while true, 4.5 and "4/5" do not.
    text = re.sub(r"\.0+$", "", str(value).strip())
    return next((grade for grade in grades if str(grade) == text), None)
