"""Error detection, as in MEDEC: say that a note is correct, or give the number of its one wrong sentence."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from minimed.metrics.metric import declare_score
from minimed.tasks.classification import ANSWER_MATCH, Classification
from minimed.tasks.task import find_commonest
from minimed.types import Instance

CLASSES = ("error", "correct")
NO_ERROR_RESPONSE = "CORRECT"  # also the reference of a note without an error
METHOD = "error_flag takes any reply but exactly CORRECT for the claim of an error."
FLAG = declare_score("error_flag", proportion=True, prominence="main", method=METHOD)
SENTENCE = declare_score("error_sentence", proportion=True)

# The patterns that read a response. Each is followed by texts that it matches.
ANSWER_PREFIX = r"^\W*(?:(?:final )?(?:answer|output)(?: is)?\W+)?"  # "Final answer: ", or nothing
NO_ERROR = re.compile(
    rf"{ANSWER_PREFIX}correct(?:[^\w\s:]*\s*$|[.!] | [-\u2013\u2014] )"
    r"|(?:^|\. )(?:the|this) (?:\w+ )?(?:text|note|narrative) (?:is|appears(?: to be)?) (?:\w+ly )?correct(?:\.|$| and)"
    r"|(?:^|\. )(?:there (?:is|are) |I (?:find|found|see) )?no (?:medical )?errors?(?: \w+)?(?: in the \w+)?(?:\.|$)",
    re.IGNORECASE | re.MULTILINE,
)  # "Correct.", "The note is medically correct.", "There are no errors."
NUMBERED = re.compile(
    rf"{ANSWER_PREFIX}(?:(?:error )?sentence(?: id)?\W+)?(\d{{1,3}})(?:[.:)]? +(?!correct\W*$|is correct)\S|[.:)]?$)"
    r"|\b(?:the|an) error (?:is |lies )?in sentence(?: id)?\W+(\d{1,3})\b"
    r"|\bsentence(?: id)? (\d{1,3}) (?:is (?:incorrect|wrong)|(?:contains|has) (?:an|a medical|the) error)",
    re.IGNORECASE | re.MULTILINE,
)  # "3 Start aspirin.", "The error is in sentence 3", "Sentence 3 is wrong"
UNLOCATED = re.compile(
    r"(?:^|\. )(?:the|this) (?:text|note|narrative) (?:is incorrect|(?:contains|has) (?:an|one|a medical) error)",
    re.IGNORECASE | re.MULTILINE,
)  # "The note contains an error"


@dataclass(frozen=True)
class Claim:
    """What a response says about a note."""

    kind: str  # one of CLASSES
    sentence: int | None = None  # the number of the wrong sentence, if the response gives one


class ErrorDetection(Classification):
    """The reference is "CORRECT", or a sentence's number followed by its correction.

    `error_flag` is HELM's score. `answer_match` reads the response as a person would, and `error_sentence` also
    requires the right sentence.
    """

    name = "error_detection"
    max_tokens = 256
    declares = (FLAG, ANSWER_MATCH, SENTENCE)
    helm_score = FLAG.name
    default_metrics = (FLAG.name,)

    def list_classes(self, choices: Mapping[str, str]) -> Sequence[str]:
        return CLASSES

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        claim = extract_claim(response, instance.input)
        return claim.kind if claim else None

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        number = instance.reference.partition(" ")[0]
        right = Claim("error", int(number)) if number.isdecimal() else Claim("correct")
        return {
            FLAG.name: float((response.strip() == NO_ERROR_RESPONSE) == (right.kind == "correct")),
            ANSWER_MATCH.name: float(answer == right.kind),
            SENTENCE.name: float(extract_claim(response, instance.input) == right),
        }

    def make_baseline_responses(self, instances: Sequence[Instance]) -> list[str]:
        """Always give the commoner class. To claim an error, name the note's first sentence."""
        if find_commonest([instance.truth for instance in instances]) == "correct":
            return [NO_ERROR_RESPONSE] * len(instances)
        return [instance.input.split()[0] for instance in instances]


def extract_claim(response: str, note: str) -> Claim | None:
    """Return what a response claims. Return None if it claims both, neither, or an error in several sentences."""
    lines = (" ".join(line.split()) for line in re.sub(r"[*`#]", "", response[:20_000]).split("\n"))
    text = "\n".join(filter(None, lines))
    numbers = {int("".join(groups)) for groups in NUMBERED.findall(text)}
    claims_error = bool(numbers or UNLOCATED.search(text))
    claims_correct = bool(NO_ERROR.search(text))
    if claims_error == claims_correct or len(numbers) > 1:  # both, neither, or several sentences
        return None
    if not claims_error:
        return Claim("correct")
    if not numbers:
        return Claim("error")
    (number,) = numbers
    return Claim("error", number) if re.search(rf"^\s*{number}\b", note, re.MULTILINE) else None
