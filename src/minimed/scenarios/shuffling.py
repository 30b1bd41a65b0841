"""Reorder a question's options without changing what any of them means."""

import re
from collections.abc import Mapping
from itertools import groupby

from minimed.types import digest

# An option that speaks of the others as a whole, such as "None of the above", "All of these" or just "Neither".
SUMMARY_OPTION = re.compile(
    r"\b(?:all|none|both|neither|any|either|each)\b(?: of)?(?: the)?(?: (?:answer|choice|option)s?(?: listed)?)? "
    r"(?:above|below|these|those|them|others?|following|preceding|listed|answers|choices|options)\b"
    r"(?: (?:answer|choice|option|statement)s?)?(?: (?:is|are) \w+)?\W*$"
    r"|^\W*(?:all|none|both|neither)(?: (?:is|are) (?:correct|true|false))?\W*$",
    re.IGNORECASE,
)
# An option that names others by their letters, such as "A and C", "Both (a) and (b)" or "Option B only".
LETTER = r"\(?[a-h]\)?"
CROSS_REFERENCE = re.compile(
    rf"^(?:(?:both|either|neither|only|answers?|choices?|options?) )*{LETTER}(?:(?: ?[,&+]| and| or| nor)+ ?{LETTER})+"
    r"(?: only| (?:is|are) \w+)?\W*$"
    rf"|\b(?:answer|choice|option)s? {LETTER}(?!\w)",
    re.IGNORECASE,
)


def shuffle_options(options: Mapping[str, str]) -> dict[str, str]:
    """Return, for each letter, the letter of the option that moves there. The same options always move alike.

    Every option that can move does, so a model that prefers one position cannot keep its answer by luck. An option such
    as "none of the above" stays in place, and no other passes it. If an option names others by letter, none moves.
    """
    sources = {letter: letter for letter in options}
    if any(CROSS_REFERENCE.search(text) for text in options.values()):
        return sources
    for is_fixed, group in groupby(options, key=lambda letter: bool(SUMMARY_OPTION.search(options[letter]))):
        if not is_fixed:
            # Put the letters in a ring in a random order, and move each option one step along it.
            ring = sorted(group, key=lambda letter: digest([letter, *options.values()]))
            sources |= dict(zip(ring, [*ring[1:], ring[0]], strict=True))
    return sources
