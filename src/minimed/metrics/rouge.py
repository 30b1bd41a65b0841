"""ROUGE F-measures with the values of `rouge-score`, from a compiled LCS and a cached stemmer."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from minimed.metrics.metric import RunMetric, declare_score
from minimed.metrics.stemming import stem
from minimed.types import Instance

ROUGE_L = declare_score("rouge_l", prominence="main")
UNREAD = 0.2  # of a text's letters; French and German have far fewer accents


class Rouge(RunMetric):
    name = "rouge"
    declares = (declare_score("rouge_1"), declare_score("rouge_2"), ROUGE_L)

    def __init__(self) -> None:
        self.words: dict[str, int] = {}
        self.stems: dict[str, int] = {}

    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[dict[str, float]]:
        from rapidfuzz.distance import LCSseq

        scores = []
        for instance, response in zip(instances, responses, strict=True):
            ours, theirs = self._tokens(response), self._tokens(instance.reference)
            size = len(ours) + len(theirs)
            words = (Counter(ours) & Counter(theirs)).total()
            pairs = (Counter(pairwise(ours)) & Counter(pairwise(theirs))).total()
            longest = LCSseq.similarity(ours, theirs)
            scores.append({"rouge_1": _f(words, size), "rouge_2": _f(pairs, size - 2), "rouge_l": _f(longest, size)})
        return scores

    def _tokens(self, text: str) -> list[int]:
        words = re.findall(r"[a-z0-9]+", text.lower())
        for word in set(words).difference(self.words):
            self.words[word] = self.stems.setdefault(stem(word) if len(word) > 3 else word, len(self.stems))
        return [self.words[word] for word in words]


def has_unsupported_letters(text: str) -> bool:
    """Like rouge-score, we drop every letter but a to z, and so all of a Russian or Chinese text."""
    if text.isascii():
        return False
    letters = [character.isascii() for character in text if character.isalpha()]
    return letters.count(False) > UNREAD * len(letters)


def _f(shared: int, size: int) -> float:
    """The harmonic mean of precision and recall, given the two texts' sizes added together."""
    return 2 * shared / size if shared else 0.0
