"""Whether a reply finds a note's one wrong sentence: HELM's flag, and the same as a careful reader would score it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from minimed.metrics.exact_match import ANSWER_MATCH
from minimed.metrics.metric import RunMetric, declare_score
from minimed.types import Instance

METHOD = "error_flag takes any reply but exactly CORRECT for the claim of an error."
FLAG = declare_score("error_flag", proportion=True, prominence="main", method=METHOD)
SENTENCE = declare_score("error_sentence", proportion=True)

LEAD = r"^\W*(?:(?:final )?(?:answer|output)(?: is)?\W+)?"
NO_ERROR = re.compile(
    rf"{LEAD}correct(?:[^\w\s:]*\s*$|[.!] | [-\u2013\u2014] )"
    r"|(?:^|\. )(?:the|this) (?:\w+ )?(?:text|note|narrative) (?:is|appears(?: to be)?) (?:\w+ly )?correct(?:\.|$| and)"
    r"|(?:^|\. )(?:there (?:is|are) |I (?:find|found|see) )?no (?:medical )?errors?(?: \w+)?(?: in the \w+)?(?:\.|$)",
    re.IGNORECASE | re.MULTILINE,
)
NUMBERED = re.compile(
    rf"{LEAD}(?:(?:error )?sentence(?: id)?\W+)?(\d{{1,3}})(?:[.:)]? +(?!correct\W*$|is correct)\S|[.:)]?$)"
    r"|\b(?:the|an) error (?:is |lies )?in sentence(?: id)?\W+(\d{1,3})\b"
    r"|\bsentence(?: id)? (\d{1,3}) (?:is (?:incorrect|wrong)|(?:contains|has) (?:an|a medical|the) error)",
    re.IGNORECASE | re.MULTILINE,
)
UNLOCATED = re.compile(
    r"(?:^|\. )(?:the|this) (?:text|note|narrative) (?:is incorrect|(?:contains|has) (?:an|one|a medical) error)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Claim:
    kind: str  # "error" or "correct"
    sentence: int | None = None


class ErrorFlag(RunMetric):
    name = "error_flag"
    declares = (FLAG, ANSWER_MATCH, SENTENCE)

    def read(self, instance: Instance, response: str) -> str | None:
        claim = extract_claim(response, instance.input)
        return claim.kind if claim else None

    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[dict[str, float]]:
        return [_scores(instance, response) for instance, response in zip(instances, responses, strict=True)]


def _scores(instance: Instance, response: str) -> dict[str, float]:
    number = instance.reference.partition(" ")[0]
    right = Claim("error", int(number)) if number.isdecimal() else Claim("correct")
    claim = extract_claim(response, instance.input)
    return {
        FLAG.name: float((response.strip() == "CORRECT") == (right.kind == "correct")),
        ANSWER_MATCH.name: float(claim is not None and claim.kind == right.kind),
        SENTENCE.name: float(claim == right),
    }


def extract_claim(response: str, note: str) -> Claim | None:
    """None for a reply that says both, or neither, or goes through several sentences."""
    lines = (" ".join(line.split()) for line in re.sub(r"[*`#]", "", response[:20_000]).split("\n"))
    text = "\n".join(filter(None, lines))
    numbers = {int("".join(groups)) for groups in NUMBERED.findall(text)}
    claims_error = bool(numbers or UNLOCATED.search(text))
    if claims_error == bool(NO_ERROR.search(text)) or len(numbers) > 1:
        return None
    if not claims_error:
        return Claim("correct")
    if not numbers:
        return Claim("error")
    (number,) = numbers
    return Claim("error", number) if re.search(rf"^\s*{number}\b", note, re.MULTILINE) else None
