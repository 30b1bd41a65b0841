"""Summarise each model's part in a run: where its completions came from, and their tokens, cost and latency."""

import math
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import TypeVar

from minimed.engine.plan import Plan
from minimed.engine.workers import NOT_SENT
from minimed.graders.jury.grader import JudgeHandle
from minimed.models.handles import ModelCall, ModelHandle
from minimed.models.pricing import count_billed_tokens
from minimed.results.diagnostics.truncation import count_truncated_prompts
from minimed.store.journal import Journal, JournalKey
from minimed.store.migrations import is_outdated
from minimed.store.results import ModelSummary, Record, Usage
from minimed.types import UNANSWERED, Completion

Number = TypeVar("Number", int, float)


def summarize_models(
    plan: Plan, journal: Journal, causes: Mapping[JournalKey, str], sources_by_key: Mapping[JournalKey, str]
) -> list[ModelSummary]:
    """Return the candidate's summary, then each judge's.

    `causes` says why each failed call failed, and `sources_by_key` where each completion came from.
    """
    calls: dict[ModelHandle, list[ModelCall]] = {handle: [] for handle in (plan.candidate, *plan.judges)}
    for item in plan.items:
        for call in item.list_calls(journal):
            calls[call.handle].append(call)
    model, *judges = (_summarize_model(handle, its, journal, causes, sources_by_key) for handle, its in calls.items())
    is_fresh = plan.candidate in plan.fresh_models or bool(model.received and not model.from_folder + model.from_cache)
    return [replace(model, is_fresh=is_fresh, execution_id=secrets.token_hex(8)), *judges]


def _summarize_model(
    handle: ModelHandle,
    calls: list[ModelCall],
    journal: Journal,
    causes: Mapping[JournalKey, str],
    sources_by_key: Mapping[JournalKey, str],
) -> ModelSummary:
    """Return one model's summary. `ModelSummary` explains each field."""
    prompts = {call.key: call.request.prompt for call in calls if call.key in journal}  # equal calls count once
    completions = [journal[key] for key in prompts]
    sources = Counter(sources_by_key[key] for key in prompts)
    missing = Counter(causes.get(call.key, NOT_SENT.cause) for call in calls if call.key not in journal)
    token_counts = [(prompt, tokens) for key, prompt in prompts.items() if (tokens := journal[key].prompt_tokens)]
    return ModelSummary(
        name=handle.name,
        endpoint=handle.client.endpoint,
        served=tuple(sorted({completion.model for completion in completions} - {""})),
        adapted=tuple(sorted({parameter for completion in completions for parameter in completion.adapted})),
        received=sources["received"],
        from_folder=sources["from_folder"],
        from_cache=sources["from_cache"],
        short_reads=count_truncated_prompts(token_counts) if handle.client.endpoint else 0,
        outdated=sum(is_outdated(handle.name, completion) for completion in completions),
        missing=dict(missing.most_common()),
        method=handle.method if isinstance(handle, JudgeHandle) else "",
        max_tokens=handle.max_tokens if isinstance(handle, JudgeHandle) else None,
        usage=_sum_usage(completions, map(handle.pricing.price_completion, completions), handle.client.is_local),
        price=handle.pricing.user_price,
        dates=tuple(sorted({completion.date for completion in completions} - {""})),
        undated=sum(not completion.date for completion in completions),
        is_trivial=handle.client.is_trivial,
    )


def summarize_rescored_model(
    original: ModelSummary, records: Sequence[Record], price: tuple[float, float] | None
) -> ModelSummary:
    """Return the candidate's summary for a run that is scored again: the original's, with these records' usage."""
    asked = [part for record in records for part in record.asked]
    distinct = {(record.prompt, record.trial): record for record in asked}.values()  # equal prompts were one request
    usage = _sum_usage(
        [record.completion for record in distinct], [record.cost for record in distinct], is_batched=False
    )
    usage = replace(usage, median_seconds=original.usage.median_seconds, p95_seconds=original.usage.p95_seconds)
    return replace(original, received=0, from_cache=0, from_folder=len(asked), usage=usage, price=price)


def _sum_usage(completions: Sequence[Completion], costs: Iterable[float | None], is_batched: bool) -> Usage:
    """Add up tokens and cost, and find the latency. A total that lacks some completions is unknown, not smaller."""
    answered = [completion for completion in completions if completion.status not in UNANSWERED]
    if not answered:
        return Usage()
    tokens = list(map(count_billed_tokens, completions))
    # A refusal with no tokens names no model to price, and costs nothing.
    billed = [cost for cost, used in zip(costs, tokens, strict=True) if used != (0, 0)]
    seconds = sorted(completion.seconds for completion in answered if completion.seconds is not None)
    median_seconds, p95_seconds = _summarize_latency(seconds, is_batched)
    return Usage(
        input_tokens=sum_if_known([input_tokens for input_tokens, _ in tokens]),
        output_tokens=sum_if_known([output_tokens for _, output_tokens in tokens]),
        cost=None if None in billed or not billed else math.fsum(filter(None, billed)),
        median_seconds=median_seconds,
        p95_seconds=p95_seconds,
    )


def _summarize_latency(sorted_seconds: Sequence[float], is_batched: bool) -> tuple[float | None, float | None]:
    """Return the median and the 95th percentile. Completions in a batch end together, so they get the mean instead."""
    if not sorted_seconds:
        return None, None
    if is_batched:
        return fmean(sorted_seconds), None
    return median(sorted_seconds), sorted_seconds[math.ceil(0.95 * len(sorted_seconds)) - 1]


def sum_if_known(numbers: Sequence[Number | None]) -> Number | None:
    """Return the sum, or None if any number is unknown."""
    return None if None in numbers else sum(number for number in numbers if number is not None)
