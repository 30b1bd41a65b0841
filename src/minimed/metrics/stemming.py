"""Porter's stemmer (1980), in the variant that `rouge-score` gets from NLTK.

NLTK itself takes longer to import than a whole run takes to score. The tests hold this file to its results.
"""

import re

IRREGULAR = {"skies": "sky", "dying": "die", "lying": "lie", "tying": "tie"}
IRREGULAR |= {word + ending: word for word in ("inning", "outing", "canning") for ending in ("", "s")}
IRREGULAR |= {word: word for word in ("news", "howe", "proceed", "exceed", "succeed")}


def _table(text: str) -> dict[str, str]:
    return {ending: new for ending, _, new in (rule.partition(">") for rule in text.split())}


# In each table, the first ending that fits decides.
DOUBLE_ENDINGS = _table(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble entli>ent eli>e ousli>ous ization>ize ation>ate "
    "ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive biliti>ble fulli>ful"
)
ADJECTIVES = _table("icate>ic ative> alize>al iciti>ic ical>ic ful> ness>")
SUFFIXES = _table("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")


def stem(word: str) -> str:
    """For lower-case words of four letters or more."""
    if word in IRREGULAR:
        return IRREGULAR[word]
    word = _uninflected(word)
    if word.endswith("y") and len(word) > 2 and _shape(word)[-2] == "c":
        word = word[:-1] + "i"
    word = _replaced(word, {"alli": "al"}, 1)
    word = word[:-1] if word.endswith("logi") and _measure(word[:-3]) else _replaced(word, DOUBLE_ENDINGS, 1)
    word = _replaced(word, ADJECTIVES, 1)
    word = _replaced(word, {"ion": ""} if word.endswith(("sion", "tion")) else SUFFIXES, 2)
    if word.endswith("e") and _measure(word[:-1]) and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word[:-1]) > 1 else word


def _uninflected(word: str) -> str:
    if len(word) == 4 and word.endswith(("ies", "ied")):
        return word[:-1]
    word = re.sub(r"(?<=ss)es$|(?<=i)es$|(?<!s)s$", "", word)
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return _replaced(word, {"eed": "ee"}, 1)
    root = re.sub(r"(ed|ing)$", "", word)
    if root == word or "v" not in _shape(root):
        return word
    if root[-2:] == root[-1] * 2 and _shape(root)[-1] == "c":
        return root if root[-1] in "lsz" else root[:-1]
    return root + "e" if root.endswith(("at", "bl", "iz")) or _is_short(root) else root


def _replaced(word: str, table: dict[str, str], least_measure: int) -> str:
    ending = next((ending for ending in table if word.endswith(ending)), "")
    root = word.removesuffix(ending)
    return root + table[ending] if ending and _measure(root) >= least_measure else word


def _shape(word: str) -> str:
    """A "v" for each vowel and a "c" for the rest. A y after a consonant is a vowel."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _is_short(word: str) -> bool:
    """One syllable that ends like "hop" or "at"."""
    shape = _shape(word)
    return shape.count("vc") == 1 and (shape == "vc" or (shape.endswith("cvc") and word[-1] not in "wxy"))
