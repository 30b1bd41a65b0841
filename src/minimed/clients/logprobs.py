"""Turn the probabilities of a response's possible first tokens into the probability of each option's letter."""

import math
from collections.abc import Iterable, Sequence


def match_option(token: str, options: Sequence[str]) -> str:
    """Return the option that a token spells, or "" if it spells none. "B", " B", "b" and "**B" all spell B."""
    letter = token.strip().strip("*().:").upper()
    return letter if letter in options else ""


def sum_by_option(tokens: Iterable[tuple[str, float]], options: Sequence[str]) -> dict[str, float]:
    """Return each option's total probability, given pairs of a token and its probability.

    Tokens that spell no option are left out, so the totals may add up to less than 1.
    """
    totals = dict.fromkeys(options, 0.0)
    for token, probability in tokens:
        if (option := match_option(token, options)) and math.isfinite(probability):
            totals[option] += probability
    return totals
