"""Extract the letter of the option that a multiple-choice response chooses, as a careful reader would.

It is better to find no answer than a wrong one. A cue is a phrase such as "the answer is", and cues.py defines them
all. The rules are:

1. Whatever comes before a change of mind is ignored.
2. The last explicit answer counts, unless the text after it contradicts it.
3. With no explicit answer, the response must imply exactly one option: by opening with it, by putting it alone on the
   last line, or by concluding with it.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from minimed.tasks.choice import cues

MAX_CHARACTERS = 20_000  # only the end of a longer response is read
CONTEXT_CHARACTERS = 400  # how far to read before or after a cue

BOXED = re.compile(
    r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\}){0,200})\}|<answer>([^<]{0,200})</answer>", re.IGNORECASE
)
MARKUP = re.compile(
    r"```\w*(?=\n)|\\(?:text|math)\w*|\\[()\[\] ]|</?(?:b|p|strong|response|output)>|<\|(?:begin|end)_of_box\|>"
    r"|[*`#$\u200b✅✔👉\ufe0f]|\A- |\b_+|(?<!_)_+\b"
)
NEXT_QUESTION = re.compile(r"\n(?:Question|Q|Clinical Scenario)(?: \d+)?:")
SENTENCE_END = re.compile(r"[.!?;]\s|\n")
OPTION_LINE = re.compile(r"^[^\w\n]*(?:[Oo]ption )?([A-Z])[.):]", re.MULTILINE)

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
PHRASE = re.compile(r"[^.,;:!?()\n]+?(?= is | because |[.,;:!?()\n]|$)")
NEGATIONS = {"no", "not", "non", "never", "without", "avoid", "stop", "hold"}
SYNONYMS = {"yes": "true", "true": "yes", "no": "false", "false": "no"}


@dataclass(frozen=True)
class Mention:
    """An option that is named at the start of a text, by its letter, its words or both."""

    letter: str
    rest: str  # the text after the mention
    by_letter: bool
    by_option_text: bool
    in_sentence: bool = False  # the words follow a subject, as in "The patient has a history of pain"


def extract_letter(response: str, choices: Mapping[str, str]) -> str | None:
    """Return the letter that the response chooses, or None if it is unclear. `choices` maps letters to option texts."""
    if response.strip() in choices:
        return response.strip()
    text = _normalize_text(response[-MAX_CHARACTERS:])
    # A base model, with no instruction tuning, may answer and then make up another question.
    if next_question := NEXT_QUESTION.search(text):
        return _find_answer(text[: next_question.start()], choices) or _find_answer(text, choices)
    return _find_answer(text, choices)


def _normalize_text(response: str) -> str:
    """Return the response without markup, blank lines or extra spaces. A boxed or tagged answer becomes "Answer: X"."""
    text = unicodedata.normalize("NFKC", response).replace("。", ". ").replace("\r\n", "\n").replace("\u2019", "'")
    text = BOXED.sub(lambda box: f" Answer: {(box[1] or box[2] or '').strip()}", text)
    lines = (" ".join(line.split()) for line in MARKUP.sub("", text).split("\n"))
    return "\n".join(filter(None, lines))


def _find_answer(text: str, choices: Mapping[str, str]) -> str | None:
    """Return the one letter that a normalized text chooses, by the rules at the top of this file, or None."""
    *withdrawn, text = cues.CHANGE_OF_MIND.split(text)
    if answers := list(_find_cued_answers(cues.EXPLICIT, text, choices)):
        start, letter = answers[-1]
        text = text[start:]
        letters = {letter, *_find_implied_answers(text, choices)}
    elif any(withdrawn):
        letters = {*_find_implied_answers(text, choices), *_find_lone_letter(text.lstrip(",:.! "), choices)}
    else:
        letters = _add_opening_answer(set(_find_implied_answers(text, choices)), text, choices)
    if len(letters) != 1:
        return None
    (letter,) = letters
    return None if _is_contradicted(letter, text, choices) else letter


def _find_cued_answers(pattern: re.Pattern[str], text: str, choices: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """Yield the end position and the letter for each match of a cue that is followed by a real choice of an option."""
    for cue in pattern.finditer(text):
        mention = _find_mention(text[cue.end() : cue.end() + CONTEXT_CHARACTERS], choices)
        if mention and _is_asserted(mention) and not _is_hypothetical(text, cue):
            yield cue.end(), mention.letter


def _is_hypothetical(text: str, cue: re.Match[str]) -> bool:
    """Return whether the words before a cue in its sentence make it hypothetical, negated or someone else's answer."""
    sentence = SENTENCE_END.split(text[max(0, cue.start() - CONTEXT_CHARACTERS) : cue.start()])[-1]
    if cues.CONDITION.match(sentence):
        return True
    opens_a_clause = cue[0].lower().startswith(("so", "but", "leaving", ",", ";"))
    return not opens_a_clause and bool(cues.HYPOTHETICAL.search(re.split(r",|\b(?:but|so)\b", sentence)[-1]))


def _is_asserted(mention: Mention) -> bool:
    """Return whether a mention is neither the start of a list of options, nor doubted, nor rejected."""
    begins_a_list = mention.letter == "A" and re.match(r"[^\n]*\n\W*B[.):]|[^\n]* B[.)] \w", mention.rest)
    return not (begins_a_list or cues.UNSURE.match(mention.rest) or cues.REJECTED.match(mention.rest))


def _find_implied_answers(text: str, choices: Mapping[str, str]) -> Iterator[str]:
    """Yield each letter that the text implies, as in "I would choose B", "B is correct" or a last line of "B"."""
    yield from (letter for _, letter in _find_cued_answers(cues.IMPLIED_ANSWER, text, choices))
    for cue in cues.CALLED_CORRECT.finditer(text):
        if cue["aside"]:  # it may name another option, or make the answer conditional
            mention = _find_mention(text[cue.start("letter") : cue.end()], choices)
            if not mention or not _is_asserted(mention):
                continue
        if cue["letter"] in choices and not _is_hypothetical(text, cue):
            yield cue["letter"]
    yield from _find_closing_answers(text, choices)
    # "The patient does not have sepsis (B)." The letter counts only if its option, yes or no, agrees with the sentence.
    if (statement := cues.LABELLED_STATEMENT.fullmatch(text)) and not cues.HEDGED_OR_LETTERED.search(text):
        letter, is_denial = statement["letter"], bool(statement["denial"])
        if choices.get(letter, "").strip().lower() == ("no" if is_denial else "yes"):
            yield letter


def _find_lone_letter(text: str, choices: Mapping[str, str]) -> Iterator[str]:
    """Yield the letter if the text is only an option's letter, with or without that option's words."""
    mention = _find_mention(text, choices)
    if mention and mention.by_letter and not mention.rest.strip(" .)]"):
        yield mention.letter


def _find_closing_answers(text: str, choices: Mapping[str, str]) -> Iterator[str]:
    """Yield the letter of an option that stands alone as the last sentence or the last line.

    A last line does not count if it belongs to the line above, which may be a heading, a question or a list of options.
    """
    above, _, last = text.rpartition("\n")
    if sentence := re.search(r"\w\w[.!] ([A-Z]\.?)$", last):  # "The marrow is clear. B."
        yield from _find_lone_letter(sentence[1], choices)
    mention = _find_mention(last, choices)
    if not above or not mention or mention.rest.strip(" .)]"):
        return
    previous_line = above.rpartition("\n")[2]
    if previous_line.endswith(":") and not re.search(r"(?i)conclu|final|based on|therefore|decision", previous_line):
        return  # it follows a heading that announces no answer
    follows_lettered_options = re.search(r"(?m)(?:^|:)\W{0,3}[A-Z][.):]", above)
    if mention.by_option_text and (previous_line.endswith("?") or follows_lettered_options):
        return
    if not re.fullmatch(r"\W*[A-Z]\W*", previous_line):  # it does not end a list of bare letters
        yield mention.letter


def _add_opening_answer(implied: set[str], text: str, choices: Mapping[str, str]) -> set[str]:
    """Return the implied letters, together with the option that opens the text if that may be an answer."""
    mention = _find_mention(text[:CONTEXT_CHARACTERS], choices)
    if not mention or not _is_asserted(mention):
        return implied
    # An opening letter that is not an answer by itself still makes a different, later answer ambiguous.
    if _opens_with_an_answer(mention, text, choices) or (implied and mention.by_letter and not mention.by_option_text):
        return {*implied, mention.letter}
    return implied


def _opens_with_an_answer(mention: Mention, text: str, choices: Mapping[str, str]) -> bool:
    """Return whether the mention that opens the text is an answer, and not just the start of a discussion."""
    line = mention.rest.partition("\n")[0]
    other_labels = set(OPTION_LINE.findall(text.partition("\n")[2] + ".")) - {mention.letter}
    if other_labels and (mention.letter == "A" or line.strip(" .)")):  # it discusses each option in turn
        return False
    if not line.strip(" .!)]}\"'") or REASON.match(line):  # "B." or "B because ..."
        return True
    if not mention.by_option_text:  # "B, as the note says" or "B. The marrow is clear"
        return bool(re.match(r"\s*[,(\u2013\u2014-]", line) or cues.NEW_SENTENCE.match(line))
    if mention.in_sentence:  # the option's text runs on into a sentence, which must not qualify it
        return not re.search(r"\b(?:but|or|although)\b", SENTENCE_END.split(line)[0])
    if choices[mention.letter].strip().lower() in ("yes", "no"):
        return mention.by_letter or not re.match(r"\W+I (?:can|am|will|do)", line)  # not "No, I cannot say"
    return line.startswith(". ")  # otherwise the line may go on to say what is wrong with the option


def _is_contradicted(letter: str, text: str, choices: Mapping[str, str]) -> bool:
    """Return whether the text rejects this letter, gives an unreadable final answer, or favours another letter."""
    if any(cues.REJECTED.match(text, named.end()) for named in re.finditer(rf"\b{letter}\b", text)):
        return True
    for final in re.finditer(r"(?i)\bfinal answer(?: is|:)", text):
        if not _find_mention(text[final.end() : final.end() + CONTEXT_CHARACTERS].lstrip(":"), choices):
            return True
    for sentence in SENTENCE_END.split(text):
        other = re.search(r"(?:^|[ :])([A-Z])(?:\.?$| (?:is )?(?:the )?(?:better|best|instead)\b)", sentence)
        is_label = re.fullmatch(r"\W*(?:Option |Choice )?[A-Z]\.?", sentence)  # as in "- A. Unsafe here"
        if other and other[1] in choices.keys() - {letter} and not is_label and not cues.DISMISSIVE.search(sentence):
            return True
    return False


def _find_mention(text: str, choices: Mapping[str, str]) -> Mention | None:
    """Return the option that the text starts by naming, or None.

    It is also None if the text names two options, as in "A or B", or in "A. No" when "No" is another option's text.
    """
    mention = _match_by_option_text(text, choices) or _match_by_letter(text, choices)
    if not mention:
        return None
    if bracketed := re.match(r" ?\((?i:option |choice )?([A-Z])\)", mention.rest):  # "Insulin (B)"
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
    after = SEPARATOR.sub("", rest, count=1)
    is_punctuated = bool(rest.removesuffix(after).strip())
    if words := _match_by_option_text(after.partition("\n")[0], choices):
        if words.letter != letter:
            return None
        # In "a yes", the bare lower-case letter before a space is a word rather than an option.
        is_word = not match[1].isupper() and not is_punctuated and match[0].endswith(letter.lower())
        if not is_word:
            line_after = rest[len(rest.partition("\n")[0]) :]
            return Mention(letter, words.rest + line_after, by_letter=True, by_option_text=True)
    is_label = is_punctuated or match[0].endswith(")")  # unlike the "A" in "A heparin drip"
    if is_label and (reworded := _match_reworded_option(letter, after, choices)):
        return reworded
    if match[0].endswith(("I", "i")) and AFTER_PRONOUN.match(rest):
        return None
    if ABBREVIATION.match(rest) or not (ENDS_ANSWER.match(rest) or REASON.match(rest) or CONJUNCTION.match(rest)):
        return None
    return Mention(letter, rest, by_letter=True, by_option_text=False)


def _match_reworded_option(letter: str, text: str, choices: Mapping[str, str]) -> Mention | None:
    """Return the mention if the text after a letter shortens its option, as "IV heparin" does "Intravenous heparin".

    At least half of its words must be that option's, and no other option may have more of them.
    """
    if not (phrase := PHRASE.match(text)):
        return None
    words, rest = _list_words(phrase[0]), text[phrase.end() :]
    shared = {name: words & _list_words(option) for name, option in choices.items()}
    own = shared[letter]
    if not own or len(own) < max(len(words) / 2, *map(len, shared.values())) or (words - own) & NEGATIONS:
        return None
    ends = ENDS_ANSWER.match(rest) or REASON.match(rest)
    return Mention(letter, rest, by_letter=True, by_option_text=True) if ends else None


def _list_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) - {"a", "an", "the"}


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
