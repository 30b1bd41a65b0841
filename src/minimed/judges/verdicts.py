"""From a judge's reply to scores."""

import re
from collections.abc import Iterable
from contextlib import suppress
from statistics import fmean

from minimed.files.text import parse_json, well_formed
from minimed.types import Completion, Verdict

AXES = ("accuracy", "completeness", "clarity")
FLOOR, CEILING = 1.0, 5.0


def read_verdict(completion: Completion, by_digits: bool = False) -> Verdict:
    if completion.status != "ok":
        return Verdict(invalid="out_of_tokens" if completion.starved else completion.status)
    if by_digits:
        valid = re.fullmatch("[1-5]{3}", completion.text)
        return Verdict(dict(zip(AXES, map(int, valid[0]), strict=True))) if valid else Verdict(invalid="bad_score")
    verdict = parse_verdict(completion.text)
    return Verdict(invalid="out_of_tokens") if verdict.invalid == "no_json" and completion.cut else verdict


def parse_verdict(text: str) -> Verdict:
    # As HELM does: from the first "{" to the last "}", and once more with a "}" added.
    span = text[text.find("{") : text.rfind("}") + 1] if "{" in text else ""
    for attempt in (span, span + "}"):
        with suppress(ValueError):
            found = parse_json(attempt)
            break
    else:
        return Verdict(invalid="no_json")
    if not all(isinstance(found.get(axis), dict) and {"score", "explanation"} <= found[axis].keys() for axis in AXES):
        return Verdict(invalid="missing_field")
    # Through text, so that "4" and 4.0 pass while true, 4.5 and "4/5" do not.
    scores = {axis: re.fullmatch(r"\s*([1-5])(\.0+)?\s*", str(found[axis]["score"])) for axis in AXES}
    if not all(scores.values()):
        return Verdict(invalid="bad_score")
    explanations = {axis: well_formed(str(found[axis]["explanation"] or "")) for axis in AXES}
    return Verdict({axis: int(score[1]) for axis, score in scores.items() if score}, explanations)


def jury_score(verdicts: Iterable[Verdict]) -> float:
    """Mean of every axis score from every valid verdict."""
    scores = [score for verdict in verdicts for score in verdict.scores.values()]
    # MedHELM gives the floor of the scale, rather than no score, when no judge could grade.
    return fmean(scores) if scores else FLOOR
