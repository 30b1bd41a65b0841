"""Find which multiple-choice option a piece of text names at its start, by its letter, its words or both."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

# A single letter, with any brackets, quotes or word such as "option" around it.
LETTER = re.compile(
    r"""[\s(\[{"'\u201c\u2018>]*(?i:(?:option|choice|letter) )?[(\["']?"""
    r"""([A-Za-z])(?![\w+]|-\w|'[a-z])[)\]}"'\u201d]*"""
)
# What stands between a letter and its option's words.
SEPARATOR = re.compile(r"[ \t]*[.:,=(\u2013\u2014-]?[ \t]*")
# An answer is followed by punctuation, the end of a line or a reason, unlike "A review", "B cells" or "No fever".
ENDS_ANSWER = re.compile(r"""[ \t]*(?:$|\n|[.,;:!()\]}"'<\u2013\u2014]|[-=](?:\s|$))""")
REASON = re.compile(r" (?:because|since|as|given|based on|due to|for yes|for no|is (?:the )?(?:correct|right|best))\b")
# "A. fib" and "B. fragilis" are not options.
ABBREVIATION = re.compile(r"\. ?(?:(?!(?:because|since|as|the)\b)[a-z]|(?:Fib\w*|Flutter|Diff|Difficile|Coli)\b)")
# What shows that an "I" is the pronoun: an aside after which its sentence goes on, as in "I, as a model, cannot".
AFTER_PRONOUN = re.compile(
    r"(?:,| ?[(\u2013\u2014-])(?! ?(?:because|since))[^.,\n]{1,60}[,)\u2013\u2014-] ?[a-z]"
    r"|,? as an? | and (?:my|other) "
)
SUBJECT = re.compile(r"(?:the |this )?patient |s?he ", re.IGNORECASE)
EMPHASIS = re.compile(r"an? (?:clear|definite|firm|resounding) ", re.IGNORECASE)
CONJUNCTION = re.compile(r" (?:and|or|over|rather than) ")
# What joins two options, as in "A or B" and "A/B".
JOINER = re.compile(r"\W{0,3}(?:,? or|,? and|,|/|&)\s*")
SYNONYMS = {"yes": "true", "true": "yes", "no": "false", "false": "no"}


@dataclass(frozen=True)
class Mention:
    """An option that is named at the start of a text.

    Attributes:
        letter: The option's letter.
        rest: The text after the mention.
        by_letter: The text gives the option's letter.
        by_option_text: The text gives the option's words.
        in_sentence: The words follow a subject, as in "The patient has a history of pain".
    """

    letter: str
    rest: str
    by_letter: bool
    by_option_text: bool
    in_sentence: bool = False


def find_mention(text: str, choices: Mapping[str, str]) -> Mention | None:
    """Return the option that the text starts by naming, or None.

    It is also None if the text names two options, as in "A or B", or in "A. No" when "No" is another option's text.
    """
    mention = _match_by_option_text(text, choices) or _match_by_letter(text, choices)
    if not mention:
        return None
    if bracketed := re.match(r" ?\(([A-Z])\)", mention.rest):  # "Insulin (B)"
        if bracketed[1] != mention.letter:
            return None
        mention = replace(mention, rest=mention.rest[bracketed.end() :])
    # A text that goes on to another option, as in "A or B" and "A, B", names no single one.
    joiner = JOINER.match(mention.rest)
    after = mention.rest[joiner.end() :] if joiner else ""
    other = _match_by_option_text(after, choices) or _match_by_letter(after, choices)
    is_either = joiner and "or" in joiner[0] and (LETTER.match(after) or _match_longest_option(after, choices))
    return None if is_either or (other and other.letter != mention.letter) else mention


def _match_by_letter(text: str, choices: Mapping[str, str]) -> Mention | None:
    """Return the mention if the text starts with an option's letter, which that option's words may follow."""
    match = LETTER.match(text)
    if not match or match[1].upper() not in choices:
        return None
    letter, rest = match[1].upper(), text[match.end() :]
    rest = re.sub(rf"\A\. {letter}(?=\.?(?:\n|$))", "", rest)  # some prompts list their options as "B. B"
    separator = SEPARATOR.match(rest)
    if separator and (words := _match_by_option_text(rest[separator.end() :].partition("\n")[0], choices)):
        if words.letter != letter:
            return None
        # In "a yes", the bare lower-case letter before a space is a word rather than an option.
        is_word = not match[1].isupper() and not separator[0].strip() and match[0].endswith(letter.lower())
        if not is_word:
            line_after = rest[len(rest.partition("\n")[0]) :]
            return Mention(letter, words.rest + line_after, by_letter=True, by_option_text=True)
    if match[0].endswith(("I", "i")) and AFTER_PRONOUN.match(rest):
        return None
    if ABBREVIATION.match(rest) or not (ENDS_ANSWER.match(rest) or REASON.match(rest) or CONJUNCTION.match(rest)):
        return None
    return Mention(letter, rest, by_letter=True, by_option_text=False)


def _match_by_option_text(text: str, choices: Mapping[str, str]) -> Mention | None:
    """Return the mention if the text starts with an option's words, used as an answer and not in a longer phrase."""
    text = text.lstrip(" \t\n\"'([{\u201c\u2018")
    if emphasis := EMPHASIS.match(text):
        text = text[emphasis.end() :]
    mention = _match_longest_option(text, choices)
    if mention and (ENDS_ANSWER.match(mention.rest) or REASON.match(mention.rest)):
        return mention
    # An option that is itself a sentence about the patient may go on: "She has a history of pain in the hip".
    if (subject := SUBJECT.match(text)) and (mention := _match_longest_option(text[subject.end() :], choices)):
        return replace(mention, in_sentence=True) if " " in choices[mention.letter] else None
    return None


def _match_longest_option(text: str, choices: Mapping[str, str]) -> Mention | None:
    """Return the option whose words match the most text at the start. Return None if none matches, or if two tie."""
    matches = [
        (match.end(), letter) for letter, pattern in _iterate_option_patterns(choices) if (match := pattern.match(text))
    ]
    longest = [letter for end, letter in matches if end == max(matches)[0]]
    if len(set(longest)) != 1:
        return None
    return Mention(longest[0], text[max(matches)[0] :], by_letter=False, by_option_text=True)


def _iterate_option_patterns(choices: Mapping[str, str]) -> Iterator[tuple[str, re.Pattern[str]]]:
    """Yield each option's letter, and a pattern that matches its words."""
    for letter, option in choices.items():
        if len(option.strip()) > 1 or option.strip().isdigit():  # a one-letter text would be mistaken for a letter
            yield letter, _compile_option_pattern(option)
        if (synonym := SYNONYMS.get(option.strip().lower())) and synonym not in map(str.lower, choices.values()):
            yield letter, _compile_option_pattern(synonym)


def _compile_option_pattern(option: str) -> re.Pattern[str]:
    """Return a pattern for an option's words, with or without a closing abbreviation such as "(PTSD)"."""
    words, abbreviation = re.findall(r"(.*?)( \(\w+\))?$", option.strip().rstrip("."), re.DOTALL)[0]
    return re.compile(rf"{re.escape(words)}(?:{re.escape(abbreviation)})?(?!\w|[.,]\d)", re.IGNORECASE)
