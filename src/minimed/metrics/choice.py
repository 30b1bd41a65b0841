"""Multiple choice: HELM's exact match, and the letter that a careful reader would take."""

import re
from collections.abc import Mapping, Sequence

from minimed.types import Instance

# What may follow a letter that is an answer, rather than "A review", "B cells", "B-cell" or "C. diff".
ALONE = r"""(?=[ \t]*(?:$|\n|[,;:!)\]}"'>(<]|\.(?! ?diff)|[-\u2013\u2014=](?:\s|$)|[\u2013\u2014]))"""
EXPLAINED = r"(?= (?:because|since|as|for|is (?:the )?(?:correct|right|best|answer))\b)"
LETTER = rf"""[(\[{{"']{{0,2}}([A-Za-z])(?:{ALONE}|{EXPLAINED})"""
ANNOUNCE = (
    r"\b(?:answer|choice|option|response)(?: (?:is|would be|should be|must be))?|\b(?:choose|select|pick|go with)"
)
STATED = re.compile(rf"(?i:(final )?(?:{ANNOUNCE}))[\s:=>\"-]{{1,8}}(?i:(?:option|choice) )?{LETTER}")
OPENING = re.compile(LETTER)
MARKED = re.compile(r"\*\*\(?([A-Z])[.)]?\*\*|(?<![\w)])\(([A-Z])\)|\\boxed\{(?:\\text\{)?([A-Z])\}")
OWN_LINE = re.compile(r"^[ \t]*\(?([A-Z])(?:[.):](?: (?!diff)|$)|[ \t]*$)", re.MULTILINE)
EITHER = re.compile(r"\b([A-Z])\W{0,3}(?:,| or | and |/|, or )\W{0,3}([A-Z])\b(?! [a-z])")
NEGATED = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|\bneither|\bnor|\bwrong|\bincorrect)\W+(?:\w+\W+)?$", re.IGNORECASE
)
DENIED = re.compile(r"\W{0,4}(?:is|would be) (?:not|wrong|incorrect)\b")
LEAD_IN = re.compile(r"(?:(?:the |my )?(?:final |correct )?answer(?: is)?\W+)?(?:the patient )?")
LONGEST = 20_000


def read_letter(reply: str, choices: Mapping[str, str]) -> str | None:
    """None when the reply names no option, or more than one."""
    reply = reply.strip()[-LONGEST:]
    plain = re.sub(r"[*_`#$]", "", reply).strip()

    def letters(pattern: re.Pattern[str], text: str) -> set[str]:
        affirmed = (
            match
            for match in pattern.finditer(text)
            if not NEGATED.search(text[max(0, match.start() - 30) : match.start()].rpartition(".")[2])
            and not DENIED.match(text, match.end())
        )
        return {match[match.lastindex or 0].upper() for match in affirmed} & choices.keys()

    stated = [match for match in STATED.finditer(plain) if match[2].upper() in choices]
    if stated and any(EITHER.match(plain, match.start(2)) for match in stated):
        return None
    if final := [match[2].upper() for match in stated if match[1]]:
        return final[-1]
    opening = OPENING.match(plain)
    # "a" opens a reply only as the whole of it, or as in "a) yes".
    first = {opening[1].upper()} & choices.keys() if opening and not DENIED.match(plain, opening.end()) else set()
    found = letters(STATED, plain)
    if not found:
        if any(set(match.groups()) <= choices.keys() for match in EITHER.finditer(plain)):
            return None
        found = first | letters(MARKED, reply) | letters(OWN_LINE, plain)
    elif len(letters(OWN_LINE, plain)) < 2:  # else the reply begins by listing the options
        found |= first
    found |= _by_text(plain[opening.end() :] if opening and first else plain, choices) if len(found) < 2 else set()
    return found.pop() if len(found) == 1 else None


def _by_text(text: str, choices: Mapping[str, str]) -> set[str]:
    """The option whose words open the reply. One word must stand alone: "No fever" is not "no"."""
    text = re.sub(r"^\W+", "", text.casefold())
    starts = {text, text[LEAD_IN.match(text).end() :]}  # type: ignore[union-attr]
    found = set()
    for letter, option in choices.items():
        words = re.escape(re.sub(r" \(\w+\)$", "", option.casefold().strip()))
        ending = r"\b" if " " in option else r"[ \t]*(?:$|\n|[.,;:!(\"'\u2013\u2014]|- )"
        if any(re.match(words + ending, start) for start in starts):
            found.add(letter)
    return found


class ChoiceMetric:
    name = "exact_match"

    def __init__(self, choices: Mapping[str, str]) -> None:
        self.choices = choices

    def score(self, instances: Sequence[Instance], replies: Sequence[str]) -> list[dict[str, float]]:
        scores = []
        for instance, reply in zip(instances, replies, strict=True):
            exact = reply.strip() == instance.reference.strip()
            scores.append({"exact_match": float(exact)})
            if self.choices:
                scores[-1]["answer_match"] = float(exact or read_letter(reply, self.choices) == instance.reference)
        return scores
