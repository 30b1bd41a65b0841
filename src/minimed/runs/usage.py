"""Tokens, cost and latency."""

import math
from collections.abc import Sequence
from statistics import fmean, median

from minimed.clients.prices import Pricing, count_billed_tokens
from minimed.store.results import Usage
from minimed.types import UNANSWERED, Completion


def total_usage(replies: Sequence[Completion], tariff: Pricing, batched: bool = False) -> Usage:
    """A total that lacks some replies would pass for the whole, so it is unknown."""
    if all(reply.status in UNANSWERED for reply in replies):
        return Usage()
    tokens = list(map(count_billed_tokens, replies))
    # A refusal with no tokens names no model to price, and costs nothing.
    costs = [tariff.of_reply(reply) for reply, used in zip(replies, tokens, strict=True) if used != (0, 0)]
    seconds = sorted(reply.seconds for reply in replies if reply.seconds is not None and reply.status not in UNANSWERED)
    typical, slow = _latency(seconds, batched)
    return Usage(
        input_tokens=_total([tokens_in for tokens_in, _ in tokens]),
        output_tokens=_total([tokens_out for _, tokens_out in tokens]),
        cost=None if None in costs or not costs else math.fsum(filter(None, costs)),
        median_seconds=typical,
        p95_seconds=slow,
    )


def _latency(ordered: Sequence[float], batched: bool) -> tuple[float | None, float | None]:
    if not ordered:
        return None, None
    if batched:  # its replies end together, so each takes an equal share of the time
        return fmean(ordered), None
    return median(ordered), ordered[math.ceil(0.95 * len(ordered)) - 1]


def _total(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
