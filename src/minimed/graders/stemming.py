"""Stem English words with Porter's algorithm (1980), in the variant that `rouge-score` gets from NLTK.

NLTK itself takes longer to import than a whole run takes to score. The tests check that this file gives NLTK's results.
"""

import re
from functools import lru_cache

IRREGULAR = {"skies": "sky", "dying": "die", "lying": "lie", "tying": "tie"}
IRREGULAR |= {word + ending: word for word in ("inning", "outing", "canning") for ending in ("", "s")}
IRREGULAR |= {word: word for word in ("news", "howe", "proceed", "exceed", "succeed")}


def _parse_rules(text: str) -> dict[str, str]:
    """Return each ending's replacement, from rules such as "izer>ize". An ending with no replacement is removed."""
    return {ending: replacement for ending, _, replacement in (rule.partition(">") for rule in text.split())}


# The rules of Porter's steps 2, 3 and 4. In each table, only the first ending that matches is tried.
STEP_2_RULES = _parse_rules(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble entli>ent eli>e ousli>ous ization>ize ation>ate "
    "ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive biliti>ble fulli>ful"
)
STEP_3_RULES = _parse_rules("icate>ic ative> alize>al iciti>ic ical>ic ful> ness>")
STEP_4_RULES = _parse_rules("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")


@lru_cache(maxsize=100_000)  # a run's benchmarks and their copy baselines share most of their words
def stem(word: str) -> str:
    """Return the stem of a lower-case word of four letters or more."""
    if word in IRREGULAR:
        return IRREGULAR[word]
    word = _strip_inflection(word)
    if word.endswith("y") and len(word) > 2 and _mark_vowels(word)[-2] == "c":
        word = word[:-1] + "i"
    word = _replace_ending(word, {"alli": "al"}, 1)
    is_logi = word.endswith("logi") and _compute_measure(word[:-3])
    word = word[:-1] if is_logi else _replace_ending(word, STEP_2_RULES, 1)
    word = _replace_ending(word, STEP_3_RULES, 1)
    word = _replace_ending(word, {"ion": ""} if word.endswith(("sion", "tion")) else STEP_4_RULES, 2)
    if word.endswith("e") and _compute_measure(word[:-1]) and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _compute_measure(word[:-1]) > 1 else word


def _strip_inflection(word: str) -> str:
    """Remove a plural ending, and then "ed" or "ing". These are Porter's steps 1a and 1b."""
    if len(word) == 4 and word.endswith(("ies", "ied")):
        return word[:-1]
    word = re.sub(r"(?<=ss)es$|(?<=i)es$|(?<!s)s$", "", word)
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return _replace_ending(word, {"eed": "ee"}, 1)
    root = re.sub(r"(ed|ing)$", "", word)
    if root == word or "v" not in _mark_vowels(root):
        return word
    if root[-2:] == root[-1] * 2 and _mark_vowels(root)[-1] == "c":
        return root if root[-1] in "lsz" else root[:-1]
    return root + "e" if root.endswith(("at", "bl", "iz")) or _is_short(root) else root


def _replace_ending(word: str, table: dict[str, str], min_measure: int) -> str:
    """Replace the first ending in the table that matches, if the rest of the word has at least `min_measure`."""
    ending = next((ending for ending in table if word.endswith(ending)), "")
    root = word.removesuffix(ending)
    return root + table[ending] if ending and _compute_measure(root) >= min_measure else word


def _mark_vowels(word: str) -> str:
    """Return a "v" for each vowel and a "c" for each other character. A y after a consonant is a vowel."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _compute_measure(word: str) -> int:
    """Return Porter's measure m, which is how many times a vowel is followed by a consonant."""
    return _mark_vowels(word).count("vc")


def _is_short(word: str) -> bool:
    """Return whether the word has one syllable and ends like "hop" or "at"."""
    shape = _mark_vowels(word)
    return shape.count("vc") == 1 and (shape == "vc" or (shape.endswith("cvc") and word[-1] not in "wxy"))
