"""Prompts that a server cut in silence, found by the tokens that it says it read."""

import re
from collections.abc import Sequence

MIN_PROMPT_CHARACTERS = 2000  # characters; no server's context is smaller
TRUNCATED_RATIO = 0.65  # of the expected tokens. Ollama keeps half at most, and notes differ by about a fifth
NEIGHBOURS = 9
TEMPLATE_TOKENS = 100  # at most, from the chat template
PROSE_RATE, DENSE_RATE = 1 / 4, 1 / 2.5  # tokens for a character


def count_truncated_prompts(counts: Sequence[tuple[str, int]]) -> int:
    """Takes each prompt with its reported tokens. Only long prompts are cut, so each is held against shorter ones."""
    intact: list[tuple[int, int]] = []
    for prompt, tokens in sorted(counts, key=lambda count: len(count[0])):
        if not _is_truncated(prompt, tokens, intact[-NEIGHBOURS:]):
            intact.append((len(prompt), tokens))
    return len(counts) - len(intact)


def _is_truncated(prompt: str, tokens: int, shorter: Sequence[tuple[int, int]]) -> bool:
    if len(prompt) < MIN_PROMPT_CHARACTERS:
        return False
    # Too few for any prose, which shows even when every prompt was cut.
    if tokens <= len(prompt) / 6 and tokens < 0.7 * len(prompt.split()):
        return True
    if tokens >= _estimate_min_tokens(len(prompt), shorter):
        return False
    # A run of spaces or dashes, as in a table of lab values, takes few tokens.
    return tokens < _estimate_min_tokens(len(re.sub(r"([\W_])\1+", r"\1", prompt)), shorter)


def _estimate_min_tokens(length: int, shorter: Sequence[tuple[int, int]]) -> float:
    if not shorter:
        return length / 12
    # The thinnest of them, so that a few dense notes do not make the plain ones look cut.
    neighbour_length, neighbour_tokens = min(shorter, key=lambda count: count[1] / max(1, count[0]))
    size = max(1, neighbour_length)
    rate = min(DENSE_RATE, max((neighbour_tokens - TEMPLATE_TOKENS) / size, min(neighbour_tokens / size, PROSE_RATE)))
    return max(length / 12, TRUNCATED_RATIO * (neighbour_tokens + rate * (length - neighbour_length)))
