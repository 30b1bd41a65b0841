"""Detect prompts that a server truncated without saying so, from the number of prompt tokens that it reported.

The model's tokenizer is not available, so a prompt's size is measured both in characters and in words. Languages and
tables differ widely in each, so a count is too low only if it is too low for both. A false alarm stops a sound run.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from math import isclose
from os.path import commonprefix
from typing import NamedTuple

MIN_CONTEXT = 200  # no server truncates to so few tokens, so such a count is a placeholder or leaves out a cached part
MIN_CHARACTERS = 2000  # a shorter text is too small a sample of its tokens per character
NEIGHBOURS = 9  # how many shorter prompts each prompt is compared with
MANY = 5  # prompts, which are too many to agree by chance
# The share of its expected tokens below which a prompt was truncated. Intact notes differ from the expected number by
# about a fifth, so one count must be far too low. Less will do if the longest prompts all have that count, and less
# again if it is as round as a context's length.
RATIO_ALONE, RATIO_AT_CEILING, RATIO_AT_CONTEXT = 0.65, 0.85, 0.9
RATIO_IF_MOST = 0.97  # at such a round count, if most of the prompts have it
RATIO_IF_POSSIBLE = 0.78  # at any other ceiling, if some real note of that size has so few tokens
TEMPLATE_TOKENS = 100  # the most tokens that a chat template is assumed to add
RUN = re.compile(r"([\W_])\1+")  # of spaces or dashes, as in a table of lab values. It takes few tokens.
WORD = re.compile(r"[^\w\s]?[^\W\d_]+|\d{1,3}|[^\w\s]+")  # tokenizers split a text like this, and then split further


class Size(NamedTuple):
    characters: float
    words: float


# Tokens for each character and each word: the fewest in any real note, and the usual in plain and in dense text.
FEWEST, PLAIN, DENSE = Size(1 / 5.4, 0.95), Size(1 / 4, 1.2), Size(1 / 3, 4)


@dataclass
class Prompt:
    """A prompt with its reported tokens. `similar` has the other prompts that share the most of its start."""

    text: str
    tokens: int
    similar: Sequence[str]

    @cached_property
    def size(self) -> Size:
        return _measure(self.text)

    @cached_property
    def own_text(self) -> str:
        """The part after the start that another prompt has too. Some servers do not count a start that they cached."""
        return self.text[max((len(_find_start([self.text, other])) for other in self.similar), default=0) :]


def count_truncated_prompts(counts: Sequence[tuple[str, int]]) -> int:
    """Return how many prompts were truncated. `counts` has each prompt with its reported tokens."""
    tokens = dict(sorted(counts))  # the highest count of a repeated prompt, since the repeats may have been cached
    # One count for all, which some prompt is too short to have, is a placeholder.
    if len(set(tokens.values())) == 1 and any(len(text.encode()) < 3 * count for text, count in tokens.items()):
        return 0
    texts = list(tokens)
    prompts = [
        Prompt(text, tokens[text], texts[max(0, at - 1) : at] + texts[at + 1 : at + 2]) for at, text in enumerate(texts)
    ]
    prompts.sort(key=lambda prompt: len(prompt.text))
    truncated = {prompt.text for prompt in _find_ceiling(prompts)}
    intact: list[Prompt] = []
    for prompt in prompts:
        if _has_fewer_tokens_than_words(prompt) or (
            _has_too_few_tokens(prompt, intact[-NEIGHBOURS:], RATIO_ALONE)
            and _is_below_any_note(prompt.tokens, _measure(prompt.own_text))  # even if only this start was cached
        ):
            truncated.add(prompt.text)
        else:
            intact.append(prompt)
    return sum(text in truncated for text, _ in counts)


def _find_ceiling(prompts: Sequence[Prompt]) -> list[Prompt]:
    """Return those of the sorted prompts whose counts have stopped growing with their size."""
    most = max((prompt.tokens for prompt in prompts), default=0)
    level = [prompt for prompt in prompts if prompt.tokens == most]
    if len(level) < 3:  # the longest may still share a lower count, since Ollama can truncate to half its context
        level = list(takewhile(lambda one: isclose(one.tokens, prompts[-1].tokens, rel_tol=0.01), prompts[::-1]))[::-1]
    if not level or (last := level[-1]).tokens <= MIN_CONTEXT:
        return []
    equal = [prompt for prompt in level if prompt.tokens == last.tokens]
    if (last.tokens + 4) % 1024 <= 8 or last.tokens.bit_count() == 1:
        ratio = RATIO_IF_MOST if len(equal) >= max(MANY, len(prompts) / 2) else RATIO_AT_CONTEXT
    elif (len(level) >= MANY or len(equal) > 1) and _is_sparsest(last, prompts):
        ratio = RATIO_AT_CEILING
    else:  # such as notes that were shortened to one number of tokens before they reached minimed
        return []
    # Long instructions that all of them start with would hide how much they differ. A fair sample must remain.
    shared = len(_find_start([prompt.text for prompt in level])) if len(equal) >= 3 else 0
    start = max(0, min(shared, len(level[0].text) - MIN_CHARACTERS))
    first_text, last_text = level[0].text[start:], last.text[start:]
    sizes = zip((len(first_text), *_measure(first_text)), (len(last_text), *_measure(last_text)), strict=True)
    shorter = [prompt for prompt in prompts if len(prompt.text) < len(level[0].text)][-NEIGHBOURS:]
    return level if all(low < ratio * high for low, high in sizes) or _has_too_few_tokens(last, shorter, ratio) else []


def _is_sparsest(prompt: Prompt, prompts: Sequence[Prompt]) -> bool:
    """Return whether a prompt has too few tokens for any real note, or far fewer for its length than all below it."""
    rates = [one.tokens / len(one.text) for one in prompts if MIN_CONTEXT < one.tokens < 0.99 * prompt.tokens]
    is_far_below = prompt.tokens < RATIO_IF_POSSIBLE * min(rates, default=0) * len(prompt.text)
    return is_far_below or _is_below_any_note(prompt.tokens, prompt.size)


def _is_below_any_note(tokens: int, size: Size) -> bool:
    """Return whether no real note of this size has so few tokens."""
    return any(tokens < rate * units for rate, units in zip(FEWEST, size, strict=True))


def _has_fewer_tokens_than_words(prompt: Prompt) -> bool:
    """Return whether no tokenizer could give so low a count. This works even if every prompt was truncated."""
    if not MIN_CONTEXT < prompt.tokens <= len(prompt.text) / 6:
        return False
    text = prompt.own_text
    return prompt.tokens <= len(text) / 6 and prompt.tokens < 0.7 * len(re.findall(r"\w\S*", text))


def _has_too_few_tokens(prompt: Prompt, shorter: Sequence[Prompt], ratio: float) -> bool:
    """Return whether the count is too low for a real note, and under `ratio` of what each shorter one predicts."""
    if not shorter or prompt.tokens <= MIN_CONTEXT or len(prompt.text) < MIN_CHARACTERS:
        return False
    shorter = [one for one in shorter if len(one.text) >= MIN_CHARACTERS] or shorter
    # Measuring a long note is slow, and its length alone clears nearly every one.
    length = len(prompt.text)
    if any(prompt.tokens >= ratio * one.tokens * max(1, length / max(1, len(one.text))) for one in shorter):
        return False
    # If the server left out a start that so many prompts have, their counts are low too.
    start = _find_start([one.text for one in (prompt, *shorter)]) if len(shorter) >= MANY else ""
    size = _measure(start + prompt.own_text)
    if not _is_below_any_note(prompt.tokens, size):
        return False
    return all(prompt.tokens < ratio * _predict_tokens(size, neighbour) for neighbour in shorter)


def _predict_tokens(size: Size, neighbour: Prompt) -> float:
    """Return the tokens that a text of this size would have, by whichever measure predicts fewer:

        the neighbour's tokens + rate * (size - the neighbour's size)

    The rate is the neighbour's own, and at most DENSE. Tokens that may belong to the chat template are left out of it,
    as long as that does not take it below PLAIN.
    """
    predictions = []
    for units, known, plain, dense in zip(size, neighbour.size, PLAIN, DENSE, strict=True):
        rate = max((neighbour.tokens - TEMPLATE_TOKENS) / known, min(neighbour.tokens / known, plain))
        predictions.append(neighbour.tokens + min(rate, dense) * (units - known))
    return min(predictions)


def _find_start(texts: list[str]) -> str:
    return commonprefix(texts)  # noqa: RUF071  # these are not paths


def _measure(text: str) -> Size:
    text = RUN.sub(r"\1", text)
    return Size(max(1, len(text)), max(1, len(WORD.findall(text))))
