"""Split a text into statements, and find the passages of a source that bear on one."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from sentencex import get_sentence_boundaries

LINE = re.compile(r"[^\n\r\v\f\x85\u2028\u2029]+")
WORD = re.compile(r"[^\W\d_]+|\d+")
LIST_MARKER = re.compile(r"[\s:]*(?:(?:[-*+•◦▪\u2013]|\(?\d{1,2}[.)]|\(?[a-z]\))\s+)?")
# An export may put a whole list on one line: "Plan: - Rest - Fluids".
INLINE_LIST = re.compile(r": {1,3}[-•] ")
INLINE_BULLET = re.compile(r"(?<= )[-•] (?=[A-Z])")
SENTENCE_END = re.compile(r"[.!?…。\uff01\uff1f।؟][\"'\u201d\u2019)\]*_]*$")
SURROGATE = re.compile(r"[\ud800-\udfff]")  # JSON can hold one, and libraries written in Rust refuse it
SPEAKER = re.compile(r"\s*(\[\w[\w ]{0,24}\]:?|\w[\w .]{0,24}:)\s")
HEADING = re.compile(r"[^:\d]{1,60}:")
SECTION_NAMES = frozenset(
    "additional allergies and assessment cc chief clinical complaint course diagnoses diagnosis discharge exam "
    "examination family findings history hospital hpi illness imaging impression instructions labs medical medications "
    "note objective of past physical plan present results review ros signs soap social subjective summary surgical "
    "systems vital vitals".split()
)
# A transcript spells out the numbers that a note writes in digits.
DIGITS = {
    word: str(number)
    for number, word in enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())
}
FUNCTION_WORDS = frozenset(
    "a about also an and any are as at be been being but by can could did do does for from had has have he her him his "
    "i if in into is it its may me my no not of on or s she should so some such t than that the their them there these "
    "they this to was we were what when which while who will with would you your".split()
)
PASSAGE_WORDS = 40  # a longer line is divided


@dataclass(frozen=True)
class Statement:
    """A sentence or a list item. `text` is what lies between the offsets `start` and `end` of the whole text."""

    text: str
    start: int
    end: int


def split_statements(text: str) -> list[Statement]:
    """Return the sentences and list items of a text, without their list markers. A line break always ends one."""
    statements = []
    for line in LINE.finditer(text):
        cuts = {0, *(end for _, end in _split_sentences(line[0]))}
        if opening := INLINE_LIST.search(line[0]):
            cuts.update(bullet.start() for bullet in INLINE_BULLET.finditer(line[0], opening.start()))
        for start, end in pairwise(sorted(cuts)):
            marker = LIST_MARKER.match(line[0], start, end)
            start = marker.end() if marker else start
            if WORD.search(sentence := line[0][start:end].rstrip()):
                statements.append(Statement(sentence, line.start() + start, line.start() + start + len(sentence)))
    return statements


def _split_sentences(line: str) -> Iterator[tuple[int, int]]:
    """Yield the offsets of a line's sentences, which cover the whole line."""
    start = 0
    for piece in get_sentence_boundaries("en", SURROGATE.sub(" ", line))[:-1]:
        # The library also cuts after "1." and the "?" of "?UTI", and before "(2)" in the middle of a sentence.
        if any(map(str.isalpha, piece["text"])) and SENTENCE_END.search(piece["text"].rstrip()[-8:]):
            yield start, piece["end_index"]
            start = piece["end_index"]
    yield start, len(line)


def is_heading(statement: str) -> bool:
    """Return whether a statement is only a heading, such as "PLAN:" or "## Physical exam", and so claims nothing.

    Capitals or bold type are not enough, since "NKDA" and "**Pneumonia**" are claims.
    """
    text = statement.strip("#*_ \t")
    words = WORD.findall(text.lower())
    return (bool(HEADING.fullmatch(text)) and len(words) <= 5) or (bool(words) and SECTION_NAMES.issuperset(words))


def list_claims(text: str) -> list[Statement]:
    """Return the statements of a text that are not headings."""
    return [one for one in split_statements(text) if not is_heading(one.text)]


def list_content_words(text: str) -> list[str]:
    """Return a text's words and numbers other than function words, in lower case and with small numbers in digits."""
    return [DIGITS.get(word, word) for word in WORD.findall(text.casefold()) if word not in FUNCTION_WORDS]


def _list_fragments(text: str) -> list[str]:
    """Return the distinct runs of four characters in a text's words, by which "abdo" matches "abdomen"."""
    padded = [f" {word} " for word in list_content_words(text)]
    return list(dict.fromkeys(word[at : at + 4] for word in padded for at in range(max(1, len(word) - 3))))


@dataclass(frozen=True)
class _Passage:
    """A line of a source, or a part of a long one. `speaker` is the line's label, such as "Doctor:", if it has one."""

    start: int
    end: int
    words: int
    line_start: int
    speaker: str


def _split_passages(source: str) -> Iterator[_Passage]:
    """Yield the lines of a source, with long ones divided, at the end of a sentence if possible."""
    for line in LINE.finditer(source):
        speaker = match[1] if (match := SPEAKER.match(line[0])) else ""
        parts: list[list[re.Match[str]]] = []
        for start, end in _split_sentences(line[0]):
            words = list(re.compile(r"\S{1,30}").finditer(source, line.start() + start, line.start() + end))
            if parts and len(parts[-1]) + len(words) <= PASSAGE_WORDS:
                parts[-1] += words
            else:
                parts += [words[at : at + PASSAGE_WORDS] for at in range(0, len(words), PASSAGE_WORDS)]
        for part in parts:
            yield _Passage(part[0].start(), part[-1].end(), len(part), line.start(), speaker)


class SourceIndex:
    """Finds the passages of one source that share the most rare words, or parts of words, with a statement."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._passages = list(_split_passages(source))
        self._positions: defaultdict[str, list[int]] = defaultdict(list)
        for position, passage in enumerate(self._passages):
            for fragment in _list_fragments(source[passage.start : passage.end]):
                self._positions[fragment].append(position)

    def find_nearest_passage(self, statement: str) -> tuple[int, int]:
        """Return the offsets of the passage most like a statement, or (0, 0) if none has anything in common with it.

        A question comes with its answer.
        """
        position = next(self._rank_passages(statement), None)
        if position is None:
            return 0, 0
        first = self._passages[position]
        is_answered = self._source[first.end - 1] == "?" and position + 1 < len(self._passages)
        return first.start, self._passages[position + is_answered].end

    def gather_evidence(self, statement: str, max_words: int) -> str:
        """Return the passages most like a statement, with their neighbours, in the source's order.

        They have at most `max_words` in all, not counting speakers' labels. A source that fits is returned whole.
        """
        passages = self._passages
        chosen: set[int] = set()
        if sum(passage.words for passage in passages) <= max_words:
            chosen.update(range(len(passages)))
        else:
            for best in self._rank_passages(statement):
                if best not in chosen and passages[best].words > max_words:
                    break
                for position in (best, best + 1, best - 1):
                    is_new = 0 <= position < len(passages) and position not in chosen
                    # What follows may be the answer. What precedes matters if this passage is itself a short answer.
                    is_wanted = position >= best or passages[best].words < PASSAGE_WORDS / 2
                    if is_new and is_wanted and passages[position].words <= max_words:
                        chosen.add(position)
                        max_words -= passages[position].words
        lines: dict[int, str] = {}
        for passage in (passages[position] for position in sorted(chosen)):
            text = self._source[passage.start : passage.end]
            before = lines.get(passage.line_start, "" if text.startswith(passage.speaker) else passage.speaker)
            lines[passage.line_start] = f"{before} {text}".lstrip()
        return "\n".join(lines.values())

    def _rank_passages(self, statement: str) -> Iterator[int]:
        """Yield the positions of the passages that match a statement, best first.

        What a passage matches counts half for those after it, so that each part of a long statement gets evidence.
        """
        weights = {
            fragment: math.log(1 + len(self._passages) / len(self._positions[fragment])) ** 2
            for fragment in _list_fragments(statement)
            if fragment in self._positions
        }
        yielded: set[int] = set()
        while True:
            scores: defaultdict[int, float] = defaultdict(float)
            for fragment, weight in weights.items():
                for position in self._positions[fragment]:
                    if position not in yielded:
                        scores[position] += weight / math.sqrt(PASSAGE_WORDS + self._passages[position].words)
            if not scores:
                return
            best = max(scores, key=scores.__getitem__)
            yield best
            yielded.add(best)
            for fragment in weights:
                if best in self._positions[fragment]:
                    weights[fragment] /= 2
