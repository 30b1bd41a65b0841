"""Tokens, cost and latency."""

import math
from collections.abc import Sequence
from statistics import fmean, median

from minimed.clients.pricing import Pricing, count_billed_tokens
from minimed.store.results import Usage
from minimed.types import UNANSWERED, Completion


def total_usage(responses: Sequence[Completion], pricing: Pricing, batched: bool = False) -> Usage:
    """A total that lacks some replies would pass for the whole, so it is unknown."""
    if all(response.status in UNANSWERED for response in responses):
        return Usage()
    tokens = list(map(count_billed_tokens, responses))
    # A refusal with no tokens names no model to price, and costs nothing.
    costs = [
        pricing.price_completion(response) for response, used in zip(responses, tokens, strict=True) if used != (0, 0)
    ]
    seconds = sorted(
        response.seconds for response in responses if response.seconds is not None and response.status not in UNANSWERED
    )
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
