"""Whether a piece of text opens by naming one option: by its letter, its words or both."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

LETTER = re.compile(
    r"""[\s(\[{"'\u201c\u2018>]*(?i:(?:option|choice|letter) )?[(\["']?"""
    r"""([A-Za-z])(?![\w+]|-\w|'[a-z])[)\]}"'\u201d]*"""
)
SEPARATOR = re.compile(r"[ \t]*[.:,=(\u2013\u2014-]?[ \t]*")
# What may follow an answer, rather than "A review", "B cells" or "No fever".
ENDS = re.compile(r"""[ \t]*(?:$|\n|[.,;:!()\]}"'<\u2013\u2014]|[-=](?:\s|$))""")
REASON = re.compile(r" (?:because|since|as|given|based on|due to|for yes|for no|is (?:the )?(?:correct|right|best))\b")
# "A. fib" and "B. fragilis" are not options.
ABBREVIATION = re.compile(r"\. ?(?:(?!(?:because|since|as|the)\b)[a-z]|(?:Fib\w*|Flutter|Diff|Difficile|Coli)\b)")
SUBJECT = re.compile(r"(?:the |this )?patient |s?he ", re.IGNORECASE)
EMPHASIS = re.compile(r"an? (?:clear|definite|firm|resounding) ", re.IGNORECASE)
GOES_ON = re.compile(r" (?:and|or|over|rather than) ")
JOINER = re.compile(r"\W{0,3}(?:,? or|,? and|,|/|&)\s*")


@dataclass(frozen=True)
class Mention:
    letter: str
    rest: str  # the text after it
    by_letter: bool
    by_words: bool
    in_sentence: bool = False  # as in "The patient has a history of pain"


def find_mention(text: str, choices: Mapping[str, str]) -> Mention | None:
    """None too when it names two, as "A or B" and "A. No" do."""
    found = _by_words(text, choices) or _by_letter(text, choices)
    if not found:
        return None
    if bracketed := re.match(r" ?\(([A-Z])\)", found.rest):  # "Insulin (B)"
        if bracketed[1] != found.letter:
            return None
        found = replace(found, rest=found.rest[bracketed.end() :])
    joiner = JOINER.match(found.rest)
    after = found.rest[joiner.end() :] if joiner else ""
    other = _by_words(after, choices) or _by_letter(after, choices)
    is_either = joiner and "or" in joiner[0] and (LETTER.match(after) or _words_at(after, choices))
    return None if is_either or (other and other.letter != found.letter) else found


def _by_letter(text: str, choices: Mapping[str, str]) -> Mention | None:
    match = LETTER.match(text)
    if not match or match[1].upper() not in choices:
        return None
    letter, rest = match[1].upper(), text[match.end() :]
    rest = re.sub(rf"\A\. {letter}(?=\.?(?:\n|$))", "", rest)  # the SHC prompts list their options as "B. B"
    separator = SEPARATOR.match(rest)
    if separator and (words := _by_words(rest[separator.end() :].partition("\n")[0], choices)):
        if words.letter != letter:
            return None
        if match[1].isupper() or separator[0].strip() or not match[0].endswith(letter.lower()):  # not "a yes"
            line_after = rest[len(rest.partition("\n")[0]) :]
            return Mention(letter, words.rest + line_after, by_letter=True, by_words=True)
    if ABBREVIATION.match(rest) or not (ENDS.match(rest) or REASON.match(rest) or GOES_ON.match(rest)):
        return None
    return Mention(letter, rest, by_letter=True, by_words=False)


def _by_words(text: str, choices: Mapping[str, str]) -> Mention | None:
    text = text.lstrip(" \t\n\"'([{\u201c\u2018")
    if emphasis := EMPHASIS.match(text):
        text = text[emphasis.end() :]
    if (found := _words_at(text, choices)) and (ENDS.match(found.rest) or REASON.match(found.rest)):
        return found
    # An option that is itself a sentence about the patient may go on: "She has a history of pain in the hip".
    if (subject := SUBJECT.match(text)) and (found := _words_at(text[subject.end() :], choices)):
        return replace(found, in_sentence=True) if " " in choices[found.letter] else None
    return None


def _words_at(text: str, choices: Mapping[str, str]) -> Mention | None:
    fits = [(match.end(), letter) for letter, words in _spellings(choices) if (match := words.match(text))]
    longest = [letter for end, letter in fits if end == max(fits)[0]]
    if len(set(longest)) != 1:
        return None
    return Mention(longest[0], text[max(fits)[0] :], by_letter=False, by_words=True)


def _spellings(choices: Mapping[str, str]) -> Iterator[tuple[str, re.Pattern[str]]]:
    for letter, option in choices.items():
        if len(option.strip()) > 1 or option.strip().isdigit():  # else it could be taken for a letter
            yield letter, _pattern(option)


@lru_cache(maxsize=256)
def _pattern(option: str) -> re.Pattern[str]:
    """Its words, with or without a closing abbreviation such as "(PTSD)"."""
    words, abbreviation = re.findall(r"(.*?)( \(\w+\))?$", option.strip().rstrip("."), re.DOTALL)[0]
    return re.compile(rf"{re.escape(words)}(?:{re.escape(abbreviation)})?(?!\w|[.,]\d)", re.IGNORECASE)
