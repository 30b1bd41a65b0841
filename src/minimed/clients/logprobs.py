"""From the tokens that could have come first to the probability of each option."""

import math
from collections.abc import Iterable, Sequence


def match_option(token: str, options: Sequence[str]) -> str:
    """The option that a token spells, as "B", " B", "b" and "**B" all do; else ""."""
    letter = token.strip().strip("*().:").upper()
    return letter if letter in options else ""


def sum_by_option(tokens: Iterable[tuple[str, float]], options: Sequence[str]) -> dict[str, float]:
    """Takes each token, or the option that it spells, with its probability."""
    totals = dict.fromkeys(options, 0.0)
    for token, probability in tokens:
        if (option := match_option(token, options)) and math.isfinite(probability):
            totals[option] += probability
    return totals
