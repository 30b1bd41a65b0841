"""Decide when an `hf/` model that has room to answer has written enough. Small models rarely stop by themselves."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from minimed.clients.thinking import split_thinking
from minimed.types import Request

MAX_ANSWER_TOKENS = 1024  # in a short answer with its reasons, apart from any thinking
CHECK_EVERY = 8  # tokens
SETTLED_AFTER = 24  # tokens, by which a response that only lists the options has reached the second
MIN_LOOP_TOKENS = 48
FIRST_SENTENCE = re.compile(r"\s*\S.*?(?:(?<=\w\w)[.!]\s|\n)")


@dataclass
class StopRule:
    """Watches one response grow.

    Attributes:
        read: Returns the text of the tokens so far.
        count_tokens: Returns the number of tokens in a text.
        is_settled: Whether it was stopped because its answer is known, rather than cut off.
    """

    request: Request
    read: Callable[[list[int]], str]
    count_tokens: Callable[[str], int]
    is_settled: bool = False

    def should_stop(self, tokens: list[int]) -> bool:
        """Return whether the answer has reached its limit, is settled, or will never come."""
        request, is_short = self.request, self.request.first_max_tokens < self.request.max_tokens
        limit = min(request.max_tokens, max(MAX_ANSWER_TOKENS, 2 * request.first_max_tokens))
        if len(tokens) < limit and (not is_short or len(tokens) % CHECK_EVERY):
            return False
        answer, thinking = split_thinking(self.read(tokens))
        length = self.count_tokens(answer) if thinking or not answer else len(tokens)
        self.is_settled = length >= SETTLED_AFTER and self._keeps_to_its_opening(answer)
        return self.is_settled or length >= limit or ((is_short or not answer) and _is_looping(tokens))

    def _keeps_to_its_opening(self, answer: str) -> bool:
        """Return whether the first sentence chooses an option, and all that follows leaves that choice as it is."""
        read_choice, opening = self.request.read_choice, FIRST_SENTENCE.match(answer)
        if not (read_choice and opening and (choice := read_choice(opening[0]))):
            return False
        return len(answer) > 1.5 * len(opening[0]) and read_choice(answer) == choice


def _is_looping(tokens: list[int]) -> bool:
    """Return whether the tokens end with a long stretch that only repeats itself."""
    spans = ((period, max(period, MIN_LOOP_TOKENS - period)) for period in range(1, len(tokens) // 2 + 1))
    return any(
        tokens[-1] == tokens[-1 - period] and tokens[-span:] == tokens[-span - period : -period]
        for period, span in spans
        if span + period <= len(tokens)
    )
