"""Detect prompts that a server truncated without saying so, from the number of prompt tokens that it reported.

The model's tokenizer is not available, so the expected number of tokens is estimated from the run's shorter prompts.
"""

import re
from collections.abc import Sequence

MIN_PROMPT_CHARACTERS = 2000  # a shorter prompt fits in any server's context
# A prompt with less than this share of its expected tokens counts as truncated. When Ollama truncates, it keeps half
# at most, while intact notes differ from the expected number by about a fifth.
TRUNCATED_RATIO = 0.65
NEIGHBOURS = 9  # how many shorter prompts each prompt is compared with
TEMPLATE_TOKENS = 100  # the most tokens that a chat template is assumed to add
PROSE_RATE, DENSE_RATE = 1 / 4, 1 / 2.5  # tokens per character, in plain prose and in dense text
MAX_CHARACTERS_PER_TOKEN, MIN_TOKENS_PER_WORD = 6, 0.7  # no prose takes fewer tokens than both of these allow


def count_truncated_prompts(counts: Sequence[tuple[str, int]]) -> int:
    """Return how many prompts seem to have been truncated. `counts` has each prompt with its reported tokens.

    Only long prompts get truncated, so each one is compared with the next shorter ones that seem intact.
    """
    intact: list[tuple[int, int]] = []
    for prompt, tokens in sorted(counts, key=lambda count: len(count[0])):
        if not _is_truncated(prompt, tokens, intact[-NEIGHBOURS:]):
            intact.append((len(prompt), tokens))
    return len(counts) - len(intact)


def _is_truncated(prompt: str, tokens: int, shorter: Sequence[tuple[int, int]]) -> bool:
    """Return whether `tokens` is too few for this prompt. `shorter` has intact prompts' (characters, tokens)."""
    if len(prompt) < MIN_PROMPT_CHARACTERS:
        return False
    # This test needs no neighbours, so it works even if every prompt was truncated.
    if tokens <= len(prompt) / MAX_CHARACTERS_PER_TOKEN and tokens < MIN_TOKENS_PER_WORD * len(prompt.split()):
        return True
    if tokens >= _estimate_min_tokens(len(prompt), shorter):
        return False
    # A run of spaces or dashes, as in a table of lab values, takes few tokens. So try again without such runs.
    return tokens < _estimate_min_tokens(len(re.sub(r"([\W_])\1+", r"\1", prompt)), shorter)


def _estimate_min_tokens(length: int, shorter: Sequence[tuple[int, int]]) -> float:
    """Return the fewest tokens that an intact prompt of `length` characters could plausibly have.

    This extrapolates from a neighbour, which is one of the `shorter` prompts:

        TRUNCATED_RATIO * (the neighbour's tokens + rate * the extra characters)

    The rate is the neighbour's tokens per character, at most DENSE_RATE. Tokens that may belong to the chat template
    are left out of it, as long as that does not take it below PROSE_RATE. The result is at least one token for every 12
    characters.
    """
    if not shorter:
        return length / 12
    # Use the one with the fewest tokens per character, so that a few dense notes do not make plain ones look truncated.
    neighbour_length, neighbour_tokens = min(shorter, key=lambda count: count[1] / max(1, count[0]))
    size = max(1, neighbour_length)
    rate_without_template = (neighbour_tokens - TEMPLATE_TOKENS) / size
    lowest_rate = min(neighbour_tokens / size, PROSE_RATE)
    rate = min(max(rate_without_template, lowest_rate), DENSE_RATE)
    return max(length / 12, TRUNCATED_RATIO * (neighbour_tokens + rate * (length - neighbour_length)))
