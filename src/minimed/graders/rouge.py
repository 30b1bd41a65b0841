"""Compute ROUGE-1, ROUGE-2 and ROUGE-L, with the same values as the `rouge-score` package.

For speed, the longest common subsequence (LCS) comes from compiled code, and each word is stemmed only once.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from minimed.graders.grader import TextMetric, declare_score
from minimed.graders.stemming import stem
from minimed.store.results import Record
from minimed.types import About, Instance

ROUGE_L = declare_score("rouge_l", prominence="main")  # a "main" score comes first in a result
MAX_NON_ASCII_FRACTION = 0.2  # of a text's letters; accented letters in French or German stay well below this


class Rouge(TextMetric):
    """Gives the F-measure of the words, bigrams and LCS that a response shares with its reference."""

    name = "rouge"
    declares = (declare_score("rouge_1"), declare_score("rouge_2"), ROUGE_L)

    def __init__(self) -> None:
        self.word_ids: dict[str, int] = {}
        self.stem_ids: dict[str, int] = {}

    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[dict[str, float]]:
        from rapidfuzz.distance import LCSseq

        scores = []
        for instance, response in zip(instances, responses, strict=True):
            response_ids, reference_ids = self._tokenize(response), self._tokenize(instance.reference)
            total_length = len(response_ids) + len(reference_ids)
            shared_words = (Counter(response_ids) & Counter(reference_ids)).total()
            shared_bigrams = (Counter(pairwise(response_ids)) & Counter(pairwise(reference_ids))).total()
            lcs_length = LCSseq.similarity(response_ids, reference_ids)
            scores.append(
                {
                    "rouge_1": _compute_f_measure(shared_words, total_length),
                    "rouge_2": _compute_f_measure(shared_bigrams, total_length - 2),
                    "rouge_l": _compute_f_measure(lcs_length, total_length),
                }
            )
        return scores

    def finish(self, about: About, records: Sequence[Record], of_group: Sequence[Record]) -> Sequence[Record]:
        """Take ROUGE away where the reference is in a script that it cannot read, unless the protocol is HELM's."""
        if about.protocol == "helm":
            return records
        none = dict.fromkeys(score.name for score in self.declares)
        return [replace(r, scores=r.scores | none) if has_unsupported_letters(r.reference) else r for r in records]

    def _tokenize(self, text: str) -> list[int]:
        """Return an id for each word of the text. Words with the same stem get the same id."""
        words = re.findall(r"[a-z0-9]+", text.lower())
        for word in set(words).difference(self.word_ids):
            self.word_ids[word] = self.stem_ids.setdefault(stem(word) if len(word) > 3 else word, len(self.stem_ids))
        return [self.word_ids[word] for word in words]


def has_unsupported_letters(text: str) -> bool:
    """Return whether so many of the text's letters are not ASCII that its ROUGE scores would mislead.

    Like rouge-score, we drop every letter but a to z, and so we drop all of a Russian or Chinese text.
    """
    if text.isascii():
        return False
    # "Lm" holds the stress marks of a pronunciation, which Unicode counts as letters.
    are_ascii = [one.isascii() for one in text if one.isalpha() and unicodedata.category(one) != "Lm"]
    return are_ascii.count(False) > MAX_NON_ASCII_FRACTION * len(are_ascii)


def _compute_f_measure(shared: int, total_length: int) -> float:
    """Return the harmonic mean of precision and recall. `total_length` is the sum of the two texts' lengths."""
    return 2 * shared / total_length if shared else 0.0
