"""Read the probabilities of a response's possible first tokens, and turn them into those of the options' letters."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

# Some servers give a tokenizer's raw pieces, in which these stand for a space or a line break.
RAW_WHITESPACE = str.maketrans({"\u0120": " ", "\u2581": " ", "\u010a": "\n"})
MAX_MASS = 1.05  # rounded probabilities may add up to a little more than 1
MIN_MASS_WITHOUT_SAMPLED = 0.5  # with less, the sampled token was probably the likeliest


class _Candidate(NamedTuple):
    """A token that could have come first."""

    text: str
    probability: float
    id: object = None  # the token's id, if the server gives it


def read_first_token(logprobs: Mapping[str, Any] | None) -> list[tuple[str, float]]:
    """Return each possible first token with its probability, from the `logprobs` of an OpenAI-compatible response.

    The token that was sampled is included exactly once, though some servers leave it out of the top tokens and others
    list it twice. The list is empty if there are no top tokens, or if their numbers cannot be probabilities.
    """
    sampled_entry, top_entries = _find_entries(logprobs or {})
    sampled, top = _parse_entry(sampled_entry), list(filter(None, map(_parse_entry, top_entries)))
    if top and sampled:
        twins = [one for one in top if (one.text, one.probability) == (sampled.text, sampled.probability)]
        if not any(_is_same_token(candidate, sampled) for candidate in top):
            top.append(sampled)
        # Two tokens that are spelled alike are still different if their ids differ, or if the total with both is 1.
        elif len(twins) > 1 and twins[0].id == twins[1].id and not math.isclose(_sum_mass(top), 1):
            top.remove(twins[1])
    # Without the sampled token's number, the other tokens would share all the probability, however unlikely they were.
    sampled_text = str(sampled_entry.get("token") or "").translate(RAW_WHITESPACE).strip()
    lacks_sampled = sampled_text and not any(one.text.strip() == sampled_text and one.probability for one in top)
    if _sum_mass(top) > MAX_MASS or (lacks_sampled and _sum_mass(top) < MIN_MASS_WITHOUT_SAMPLED):
        return []
    return [(candidate.text, candidate.probability) for candidate in top]


def _find_entries(logprobs: Mapping[str, Any]) -> tuple[Mapping[str, Any], Sequence[Mapping[str, Any]]]:
    """Return the entries of the sampled first token and of the top tokens, in the form of the chat API."""
    if content := logprobs.get("content"):
        return content[0], content[0].get("top_logprobs") or []
    if top := next(iter(logprobs.get("top_logprobs") or ()), None):  # the form of the older completions API
        token, logprob = (next(iter(logprobs.get(name) or ()), None) for name in ("tokens", "token_logprobs"))
        entries = [{"token": text, "logprob": value} for text, value in top.items()] if isinstance(top, dict) else top
        return {"token": token, "logprob": logprob}, entries
    return {}, []


def _parse_entry(entry: Mapping[str, Any]) -> _Candidate | None:
    text, logprob = entry.get("token"), entry.get("logprob")
    if not isinstance(text, str) or not isinstance(logprob, int | float) or logprob != logprob:  # NaN
        return None
    # The limits prevent an overflow. A value above 0 still gives a mass that is too large.
    return _Candidate(text.translate(RAW_WHITESPACE), math.exp(max(-9999, min(1, logprob))), entry.get("id"))


def _is_same_token(candidate: _Candidate, sampled: _Candidate) -> bool:
    """Return whether a top token is the sampled one, whose own entry may lack a leading space."""
    is_alike = candidate.text.strip() == sampled.text.strip()
    return candidate.text == sampled.text or (is_alike and math.isclose(candidate.probability, sampled.probability))


def _sum_mass(candidates: Iterable[_Candidate]) -> float:
    return math.fsum(candidate.probability for candidate in candidates)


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
