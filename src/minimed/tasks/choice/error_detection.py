"""Error detection, as in MEDEC: say that a note is correct, or give the number of its one wrong sentence."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from minimed.formatting import shorten_middle
from minimed.graders.grader import declare_score
from minimed.store.results import Result
from minimed.tasks.choice.classification import ANSWER_MATCH, Classification
from minimed.tasks.choice.cues import CHANGE_OF_MIND
from minimed.tasks.final import find_final_answer
from minimed.tasks.task import Json, find_commonest
from minimed.types import Instance

CLASSES = ("error", "correct")
NO_ERROR_RESPONSE = "CORRECT"  # also the reference of a note without an error
METHOD = "error_flag takes any response but exactly CORRECT for the claim of an error."
FLAG = declare_score("error_flag", proportion=True, method=METHOD)
SENTENCE = declare_score("error_sentence", proportion=True)

# The patterns that read a response. Each is followed by texts that it matches.
ANSWER_PREFIX = r"^\W{0,9}(?:(?:final )?(?:answer|output)(?: is)?\W+)?"  # "Final answer: ", or nothing
CLAUSE, TEXT = r"(?:^|\. |\b(?:therefore|thus|so|overall|conclusion)[,:]? )", "(?:text|note|narrative)"
NO_ERROR = re.compile(
    rf"{ANSWER_PREFIX}correct(?:[^\w\s:]*\s*$|[.!] | [-\u2013\u2014] )"
    rf"|{CLAUSE}(?:the|this) (?:\w+ )?{TEXT} (?:is|appears(?: to be)?) (?:\w+ly )?correct(?:\.|$| and)"
    r"|\b(?:the|my) (?:final )?(?:answer|output) is\W{1,4}correct\W{0,4}$|[.:] (?-i:CORRECT)\.?\Z"
    rf"|{CLAUSE}(?:there (?:is|are) |I (?:find|found|see) )?no (?:medical )?errors?(?: \w+)?(?: in the \w+)?(?:\.|$)",
    re.IGNORECASE | re.MULTILINE,
)  # "Correct.", "The note is medically correct.", "There are no errors."
NUMBERED = re.compile(
    rf"{ANSWER_PREFIX}(?:(?:error )?sentence(?: id)?\W+)?(\d{{1,3}})(?:[.:)]? +(?!correct\W*$|is correct)\S|[.:)]?$)"
    r"|\b(?:the|an) error (?:is |lies )?in sentence(?: id)?\W+(\d{1,3})\b"
    r"|\bsentence(?: id)? (\d{1,3}) (?:is (?:incorrect|wrong)|(?:contains|has) (?:an|a medical|the) error)",
    re.IGNORECASE | re.MULTILINE,
)  # "3 Start aspirin.", "The error is in sentence 3", "Sentence 3 is wrong"
UNLOCATED = re.compile(
    rf"{CLAUSE}(?:the|this) {TEXT} (?:is incorrect|(?:contains|has) (?:an|one|a medical) error)",
    re.IGNORECASE | re.MULTILINE,
)  # "The note contains an error"
AS_ASKED = re.compile(
    r"^(?:\d{1,3}(?: (?![a-z]|(?i:correct)\W*$)\w.*)?|CORRECT\.?)$", re.MULTILINE
)  # "3 Start aspirin.", "CORRECT"
ITEM = re.compile(r"(\W{0,3}(?:sentence (?:id )?)?)(\d{1,3})([.:)]?) (?=\S)", re.IGNORECASE)  # "1. ", "Sentence 1: "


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
    declares = (ANSWER_MATCH, FLAG, SENTENCE)
    helm_score = FLAG.name
    default_metrics = (FLAG.name,)

    def list_classes(self, choices: Mapping[str, str]) -> Sequence[str]:
        return CLASSES

    def make_browser_scenario(self, result: Result) -> Json:
        # Beside a cross, the class "correct" would read as a verdict on the response.
        return super().make_browser_scenario(result) | {"classTitles": {"error": "an error", "correct": "no error"}}

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        claim = extract_claim(response, instance.input)
        return claim.kind if claim else None

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        number = instance.reference.partition(" ")[0]
        right = Claim("error", int(number)) if number.isdecimal() else Claim("correct")
        return {
            FLAG.name: float((response.strip() == NO_ERROR_RESPONSE) == (right.kind == "correct")),
            ANSWER_MATCH.name: float(answer == right.kind),
            SENTENCE.name: float(bool(answer) and extract_claim(response, instance.input) == right),
        }

    def make_baseline_responses(self, instances: Sequence[Instance]) -> list[str]:
        """Always give the commoner class. To claim an error, name the note's first sentence."""
        if find_commonest([instance.truth for instance in instances]) == "correct":
            return [NO_ERROR_RESPONSE] * len(instances)
        return [instance.input.split()[0] for instance in instances]


def extract_claim(response: str, note: str) -> Claim | None:
    """Return what a response claims. An announced answer, or one after a change of mind, replaces what came before."""
    lines = (" ".join(line.split()) for line in re.sub(r"[*`#]", "", shorten_middle(response, 20_000)).split("\n"))
    text = "\n".join(filter(None, lines))
    parts = dict.fromkeys([find_final_answer(text), CHANGE_OF_MIND.split(text)[-1], text])
    claims = (_read_claim(_hide_reasons(_hide_lists(part), note), note) for part in parts)
    return next(filter(None, claims), None)


def _hide_lists(text: str) -> str:
    """Return the text with its lists blanked out, but for any words in them that name the wrong sentence.

    A list is lines of one form whose numbers count up, such as reasons, steps or a review of each sentence.
    """
    lines = text.split("\n")
    hidden: set[int] = set()
    latest: dict[tuple[str, str], tuple[int, int]] = {}  # by form, the last item's number and line
    for index, item in ((index, item) for index, line in enumerate(lines) if (item := ITEM.match(line))):
        form, number = (item[1], item[3]), int(item[2])
        if form in latest and latest[form][0] == number - 1:
            hidden.update(range(latest[form][1], index + 1))
        latest[form] = number, index
    for index in hidden:
        located = (match[0] for match in NUMBERED.finditer(f"Item {lines[index]}"))
        lines[index] = ". ".join(["Item", *located])
    return "\n".join(lines)


def _hide_reasons(text: str, note: str) -> str:
    """If a line has the form that the prompt asks for, drop the text before it and hide the numbers of later items."""
    sentences = {" ".join(line.split()) for line in note.split("\n")}
    if not (answer := next((line for line in AS_ASKED.finditer(text) if line[0] not in sentences), None)):
        return text
    return answer[0] + re.sub(r"(?<=\n)(?=\d+[.)] |\d+ [a-z]|Sentence \d+:)", "Item ", text[answer.end() :])


def _read_claim(text: str, note: str) -> Claim | None:
    """Return what a text claims. Return None if it claims both, neither, or an error in several sentences."""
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
