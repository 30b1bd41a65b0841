"""Give a model behind a server the room that it needs to answer, with as few requests as possible.

A large limit in every request would count against a rate limit, and on vLLM against the context too. So the first
requests have a small one. Once a response is cut off, it is asked for again with more, and so are all later ones.
If a refusal states the context, later limits are fitted to it. Only a server that states none needs a search.
"""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from minimed.models.api_errors import TOO_MANY_TOKENS, FailureKind, RequestFailure
from minimed.models.thinking import normalize_completion
from minimed.types import GENEROUS_MAX_TOKENS, MAX_TOKENS_WITH_THINKING, Completion, Request

CHARACTERS_PER_TOKEN = 4
SMALLEST_USEFUL_STEP = 1.25  # a limit that is not this many times the last one is not worth another request
TOO_LONG = Completion("", "too_long")
# The numbers in vLLM's and SGLang's refusals, such as "maximum context length is 4096 tokens ... (3700 in the messages"
STATED_COUNTS = {
    "stated_context": re.compile(r"maximum context length (?:is|of) (\d{1,9}) tokens"),
    "stated_prompt": re.compile(r"(?<!at least )\b(\d{1,9}) (?:in the messages|input tokens|tokens from the input)"),
}


def add_stated_counts(completion: Completion, error_message: str) -> Completion:
    """Return a refusal's completion with the sizes of the context and the prompt, if the server's error gives them."""
    matches = {name: pattern.search(error_message) for name, pattern in STATED_COUNTS.items()}
    return replace(completion, usage={name: int(match[1]) for name, match in matches.items() if match})


class Room:
    """Finds the token limit that one model needs for one kind of request, and remembers it for the next.

    Worker threads share it without a lock. A lost update costs one request at most.
    """

    def __init__(self, send: Callable[[Request], Completion], first_limit: int) -> None:
        self.send, self.limit = send, first_limit
        self.longest = 0  # the most tokens in a whole response so far
        self.context = 0  # in tokens, once the server has stated it
        self.largest_prompt = 0, 0  # its characters and tokens

    def complete(self, request: Request) -> Completion:
        """Return a whole response or, if there is none, the longest that the limits allow."""
        limit: int | None = self._choose_first_limit(request)
        cut: list[tuple[int, Completion]] = []  # each limit that was too small, with its completion
        refused: list[int] = []  # the limits that were too large
        prompt_tokens = 0
        while limit:
            completion = self._send_with_limit(request, limit)
            prompt_tokens = completion.prompt_tokens or prompt_tokens or completion.usage.get("stated_prompt", 0)
            self.context = completion.usage.get("stated_context", self.context)
            if prompt_tokens:
                self.largest_prompt = max(self.largest_prompt, (_count_characters(request), prompt_tokens))
            room = self.context - prompt_tokens if self.context and prompt_tokens else None
            if completion.status == "too_long":
                refused.append(limit)
            elif completion.cut and limit < _get_largest_limit(request, completion):
                cut.append((limit, completion))
            else:
                if not completion.cut:
                    self.longest = max(self.longest, completion.output_tokens or 0)
                if refused and (room is None or refused[-1] <= room):
                    self.limit = max(limit, self.longest)
                return _finish(request, completion, limit, [one for _, one in cut])
            if room is not None and all(room < one for one in refused):  # the context explains every refusal
                limit = self._fit_limit(request, room, cut)
            else:
                limit = self._raise_limit(request, *cut[-1], refused) if cut else self._lower_limit(request, refused)
        if not cut:
            return completion
        return _finish(request, cut[-1][1], cut[-1][0], [one for _, one in cut[:-1]])

    def _choose_first_limit(self, request: Request) -> int:
        """Return a limit that should hold the response and fit in the context. The prompt's tokens are an estimate."""
        characters, tokens = self.largest_prompt
        if not (self.context and self.longest and characters):
            return self.limit
        room = self.context - _count_characters(request) * tokens // characters
        return min(self.limit, max((room + self.longest) // 2, self.longest + 1, request.least_max_tokens))

    def _fit_limit(self, request: Request, room: int, cut: list[tuple[int, Completion]]) -> int | None:
        """Return the next limit within the room that the prompt leaves, or None if that is too little."""
        if not cut:
            return room if room >= request.least_max_tokens else None
        return min(room, self._raise_limit(request, *cut[-1], refused=[]) or room) if room > cut[-1][0] else None

    def _send_with_limit(self, request: Request, limit: int) -> Completion:
        """Make one attempt. If the server refuses a limit that was raised, that counts as too long."""
        try:
            return self.send(replace(request, max_tokens=limit, first_max_tokens=0))
        except RequestFailure as failure:
            is_refusal = failure.kind in (FailureKind.REJECTED, FailureKind.OVER_TOKEN_QUOTA)
            if limit > request.first_max_tokens and (is_refusal or failure.cause.startswith(TOO_MANY_TOKENS)):
                return TOO_LONG
            raise

    def _raise_limit(self, request: Request, limit: int, completion: Completion, refused: list[int]) -> int | None:
        """Return the limit to try after this one cut off the completion, or None if the server has no more room."""
        if refused:
            between = math.isqrt(limit * refused[-1])
            return between if between > limit * SMALLEST_USEFUL_STEP**0.5 else None
        raised = min(max(GENEROUS_MAX_TOKENS, 4 * limit), _get_largest_limit(request, completion))
        self.limit = max(self.limit, raised)
        return raised

    def _lower_limit(self, request: Request, refused: list[int]) -> int | None:
        """Return the limit to try when all so far were too large, or None if the prompt is too long with any."""
        steps = [request.least_max_tokens, request.first_max_tokens, self.longest]
        steps.append(math.isqrt(refused[0] * max(self.longest, request.least_max_tokens)))
        worth_trying = (step for step in steps if step == request.least_max_tokens or step >= 16)
        return max((step for step in worth_trying if request.least_max_tokens <= step < refused[-1]), default=None)


def suits_request(completion: Completion, request: Request) -> bool:
    """Return whether a stored completion answers this request. One with room has the key of one without."""
    if not request.first_max_tokens:
        return not completion.had_room
    return completion.had_room or not (completion.cut and _thinks(completion))


def _count_characters(request: Request) -> int:
    return len(request.system) + len(request.prompt)


def _get_largest_limit(request: Request, completion: Completion) -> int:
    return max(request.max_tokens, MAX_TOKENS_WITH_THINKING) if _thinks(completion) else request.max_tokens


def _thinks(completion: Completion) -> bool:
    """Return whether some of the completion's tokens went into thinking, whether the server shows it or not."""
    normalized = normalize_completion(completion)
    return bool(normalized.thinking or normalized.starved or _count_hidden_tokens(completion))


def _count_hidden_tokens(completion: Completion) -> int:
    """Return the tokens that the server says went into thinking. Some leave them out of `completion_tokens`."""
    usage, total = completion.usage, completion.output_tokens or 0
    details = usage.get("completion_tokens_details")
    stated = details.get("reasoning_tokens", 0) if isinstance(details, dict) else 0
    return int(stated or total - usage.get("completion_tokens", total))


def _finish(request: Request, completion: Completion, limit: int, discarded: list[Completion]) -> Completion:
    """Return the completion with its answer within the request's limit, and with what the earlier attempts cost."""
    had_room = limit > request.max_tokens or (completion.cut and (limit < request.max_tokens or _thinks(completion)))
    if limit > request.max_tokens and completion.status == "ok":
        completion = _shorten_answer(completion, request.max_tokens)
    tokens = sum(one.prompt_tokens or 0 for one in discarded), sum(one.output_tokens or 0 for one in discarded)
    return replace(completion, had_room=had_room, discarded_tokens=tokens)


def _shorten_answer(completion: Completion, max_tokens: int) -> Completion:
    """Cut off an answer that used the room that was meant for thinking. With no tokenizer, the place is estimated."""
    normalized = normalize_completion(completion)
    text, total = normalized.text, completion.output_tokens
    tokens = len(text) / CHARACTERS_PER_TOKEN
    if total and (hidden := _count_hidden_tokens(completion)):
        tokens = total - hidden
    elif total and text:
        tokens = min(tokens, total * len(text) / (len(text) + len(normalized.thinking)))
    if tokens <= max_tokens:
        return completion
    return replace(normalized, text=text[: round(len(text) * max_tokens / tokens)], cut=True)
