"""The letter that a careful reader would take from a reply."""

import re
from collections.abc import Iterator, Mapping

# What may follow a letter that is an answer, rather than "A review", "B cells", "B-cell" or "C. diff".
ALONE = r"""(?=[ \t]*(?:$|\n|[,;:!)\]}"'>(<]|\.(?! ?diff)|[-\u2013\u2014=](?:\s|$)|[\u2013\u2014]))"""
EXPLAINED = r"(?= (?:because|since|as|for|is (?:the )?(?:correct|right|best|answer))\b)"
LETTER = rf"""[(\[{{"']{{0,2}}([A-Za-z])(?:{ALONE}|{EXPLAINED})"""
ANNOUNCE = (
    r"\b(?:answer|choice|option|response)(?: (?:is|would be|should be|must be))?|\b(?:choose|select|pick|go with)"
)
STATED = re.compile(rf"(?i:(final )?(?:{ANNOUNCE}))[\s:=>\"-]{{1,8}}(?i:(?:option|choice) )?{LETTER}")
OPENING = re.compile(f"^{LETTER}")
MARKED = re.compile(r"\*\*\(?([A-Z])[.)]?\*\*|(?<![\w)])\(([A-Z])\)|\\boxed\{(?:\\text\{)?([A-Z])\}")
OWN_LINE = re.compile(r"^[ \t]*\(?([A-Z])(?:[.):](?: (?!diff)|$)|[ \t]*$)", re.MULTILINE)
EITHER = re.compile(r"\b([A-Z])\W{0,3}(?:,| or | and |/|, or )\W{0,3}([A-Z])\b(?! [a-z])")
NEGATED = re.compile(
    r"(?:\bnot|n't|\bnever|\bcannot|\bneither|\bnor|\bwrong|\bincorrect)\W+(?:\w+\W+)?$", re.IGNORECASE
)
DENIED = re.compile(r"\W{0,4}(?:is|would be) (?:not|wrong|incorrect)\b")
LEAD_IN = r"(?:(?:the |my )?(?:final |correct )?answer(?: is)?\W+)?(?:the patient )?"
WORD_ALONE = r"[ \t]*(?:$|\n|[.,;:!(\"'\u2013\u2014]|- )"
LONGEST = 20_000


def read_letter(reply: str, choices: Mapping[str, str]) -> str | None:
    """None when the reply names no option, or more than one."""
    reply = reply.strip()[-LONGEST:]
    plain = re.sub(r"[*_`#$]", "", reply).strip()
    stated = _affirmed(STATED, plain, choices)
    pairs = [match for match in EITHER.finditer(plain) if set(match.groups()) <= choices.keys()]
    if pairs and (not stated or {pair.start() for pair in pairs} & {match.start(2) for match in stated}):
        return None
    if final := [match for match in stated if match[1]]:
        return _letter(final[-1])
    listed = _affirmed(OWN_LINE, plain, choices)
    named = stated or [*listed, *_affirmed(MARKED, reply, choices)]
    found = set(map(_letter, named))
    if len(listed) < 2:  # else the reply only begins by listing the options
        opening = _affirmed(OPENING, plain, choices)
        found |= {*map(_letter, opening), *_by_text(plain[opening[0].end() :] if opening else plain, choices)}
    return found.pop() if len(found) == 1 else None


def _letter(match: re.Match[str]) -> str:
    return match[match.lastindex or 0].upper()


def _affirmed(pattern: re.Pattern[str], text: str, choices: Mapping[str, str]) -> list[re.Match[str]]:
    """Mentions of an option, less those like "not A" and "A is wrong"."""
    return [
        match
        for match in pattern.finditer(text)
        if _letter(match) in choices
        and not NEGATED.search(re.split(r"[.,;\n]", text[max(0, match.start() - 30) : match.start()])[-1])
        and not DENIED.match(text, match.end())
    ]


def _by_text(text: str, choices: Mapping[str, str]) -> Iterator[str]:
    """The option whose words open the reply. One word must stand alone: "No fever" is not "no"."""
    text = re.sub(r"^\W+", "", text.casefold())
    for letter, option in choices.items():
        words = re.escape(re.sub(r" \(\w+\)$", "", option.casefold().strip()))
        if re.match(LEAD_IN + words + (r"\b" if " " in option else WORD_ALONE), text):
            yield letter
