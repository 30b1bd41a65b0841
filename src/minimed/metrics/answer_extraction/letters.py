"""The letter that a careful reader would take from a reply. An unparsed reply is better than a wrong letter.

1. Whatever comes before a change of mind is withdrawn.
2. The last explicit answer counts, unless what follows speaks against it.
3. Failing that, the reply must lean to one option alone: by opening with it, giving it a line, or concluding with it.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping

from minimed.metrics.answer_extraction import cues
from minimed.metrics.answer_extraction.mentions import REASON, Mention, find_mention

LONGEST = 20_000
NEARBY = 400  # characters that are read around a cue

BOXED = re.compile(
    r"\\(?:boxed|fbox)\s*\{((?:[^{}]|\{[^{}]*\}){0,200})\}|<answer>([^<]{0,200})</answer>", re.IGNORECASE
)
MARKUP = re.compile(
    r"```\w*(?=\n)|\\(?:text|math)\w*|\\[()\[\] ]|</?(?:b|p|strong|response|output)>"
    r"|[*`#$\u200b]|\A- |\b_+|(?<!_)_+\b"
)
NEXT_QUESTION = re.compile(r"\n(?:Question|Q|Clinical Scenario)(?: \d+)?:")
SENTENCE_END = re.compile(r"[.!?;]\s|\n")
OPTION_LINE = re.compile(r"^[^\w\n]*(?:[Oo]ption )?([A-Z])[.):]", re.MULTILINE)


def extract_letter(reply: str, choices: Mapping[str, str]) -> str | None:
    if reply.strip() in choices:
        return reply.strip()
    text = _plain(reply[-LONGEST:])
    # A base model answers, and then makes up the next question.
    if next_question := NEXT_QUESTION.search(text):
        return _read(text[: next_question.start()], choices) or _read(text, choices)
    return _read(text, choices)


def _plain(reply: str) -> str:
    text = unicodedata.normalize("NFKC", reply).replace("。", ". ").replace("\r\n", "\n").replace("\u2019", "'")
    text = BOXED.sub(lambda box: f" Answer: {(box[1] or box[2] or '').strip()}", text)
    lines = (" ".join(line.split()) for line in MARKUP.sub("", text).split("\n"))
    return "\n".join(filter(None, lines))


def _read(text: str, choices: Mapping[str, str]) -> str | None:
    *withdrawn, text = cues.CHANGE_OF_MIND.split(text)
    if answers := list(_after(cues.EXPLICIT, text, choices)):
        start, letter = answers[-1]
        text = text[start:]
        letters = {letter, *_leanings(text, choices)}
    elif any(withdrawn):
        letters = {*_leanings(text, choices), *_bare(text.lstrip(",:.! "), choices)}
    else:
        letters = _with_opening(set(_leanings(text, choices)), text, choices)
    if len(letters) != 1:
        return None
    (letter,) = letters
    return None if _is_contradicted(letter, text, choices) else letter


def _after(pattern: re.Pattern[str], text: str, choices: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    """Where each cue that is meant ends, and the option that it leads to."""
    for cue in pattern.finditer(text):
        found = find_mention(text[cue.end() : cue.end() + NEARBY], choices)
        if found and _stands(found) and not _is_supposed(text, cue):
            yield cue.end(), found.letter


def _is_supposed(text: str, cue: re.Match[str]) -> bool:
    sentence = SENTENCE_END.split(text[max(0, cue.start() - NEARBY) : cue.start()])[-1]
    if cues.CONDITION.match(sentence):
        return True
    opens_a_clause = cue[0].lower().startswith(("so", "but", "leaving", ",", ";"))
    return not opens_a_clause and bool(cues.SUPPOSED.search(re.split(r",|\b(?:but|so)\b", sentence)[-1]))


def _stands(found: Mention) -> bool:
    begins_a_list = found.letter == "A" and re.match(r"[^\n]*\n\W*B[.):]|[^\n]* B[.)] \w", found.rest)
    return not (begins_a_list or cues.UNSURE.match(found.rest) or cues.REJECTED.match(found.rest))


def _leanings(text: str, choices: Mapping[str, str]) -> Iterator[str]:
    yield from (letter for _, letter in _after(cues.LEANING, text, choices))
    yield from (cue[1] for cue in cues.APPROVED.finditer(text) if cue[1] in choices and not _is_supposed(text, cue))
    yield from _closing(text, choices)


def _bare(text: str, choices: Mapping[str, str]) -> Iterator[str]:
    """The letter, if the text is nothing more."""
    found = find_mention(text, choices)
    if found and found.by_letter and not found.rest.strip(" .)]"):
        yield found.letter


def _closing(text: str, choices: Mapping[str, str]) -> Iterator[str]:
    """An option alone at the end, unless it belongs to the line above: a heading, a question or a list of options."""
    above, _, last = text.rpartition("\n")
    if sentence := re.search(r"\w\w[.!] ([A-Z]\.?)$", last):
        yield from _bare(sentence[1], choices)
    found = find_mention(last, choices)
    if not above or not found or found.rest.strip(" .)]"):
        return
    line = above.rpartition("\n")[2]
    if line.endswith(":") and not re.search(r"(?i)conclu|final|based on|therefore|decision", line):
        return
    if found.by_words and (line.endswith("?") or re.search(r"(?m)(?:^|:)\W{0,3}[A-Z][.):]", above)):
        return
    if not re.fullmatch(r"\W*[A-Z]\W*", line):
        yield found.letter


def _with_opening(leanings: set[str], text: str, choices: Mapping[str, str]) -> set[str]:
    found = find_mention(text[:NEARBY], choices)
    if not found or not _stands(found):
        return leanings
    # An opening that is no answer by itself still casts doubt on a later one.
    if _opens_with_an_answer(found, text, choices) or (leanings and found.by_letter and not found.by_words):
        return {*leanings, found.letter}
    return leanings


def _opens_with_an_answer(found: Mention, text: str, choices: Mapping[str, str]) -> bool:
    line = found.rest.partition("\n")[0]
    labelled = set(OPTION_LINE.findall(text.partition("\n")[2] + ".")) - {found.letter}
    if labelled and (found.letter == "A" or line.strip(" .)")):  # it takes the options one by one
        return False
    if not line.strip(" .!)]}\"'") or REASON.match(line):
        return True
    if not found.by_words:
        return bool(re.match(r"\s*[,(\u2013\u2014-]", line) or cues.NEW_SENTENCE.match(line))
    if found.in_sentence:
        return not re.search(r"\b(?:but|or|although)\b", SENTENCE_END.split(line)[0])
    if choices[found.letter].strip().lower() in ("yes", "no"):
        return found.by_letter or not re.match(r"\W+I (?:can|am|will|do)", line)  # "No, I cannot say"
    return line.startswith(". ")  # else it may go on to say what is wrong with the option


def _is_contradicted(letter: str, text: str, choices: Mapping[str, str]) -> bool:
    if any(cues.REJECTED.match(text, named.end()) for named in re.finditer(rf"\b{letter}\b", text)):
        return True
    for final in re.finditer(r"(?i)\bfinal answer(?: is|:)", text):
        if not find_mention(text[final.end() : final.end() + NEARBY].lstrip(":"), choices):
            return True
    for sentence in SENTENCE_END.split(text):
        rival = re.search(r"(?:^|[ :])([A-Z])(?:\.?$| (?:is )?(?:the )?(?:better|best|instead)\b)", sentence)
        is_label = rival and rival.start() == 0 and rival.end() == len(sentence)  # "A. Unsafe here"
        if rival and rival[1] in choices.keys() - {letter} and not is_label and not cues.DISMISSIVE.search(sentence):
            return True
    return False
