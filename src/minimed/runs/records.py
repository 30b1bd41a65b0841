"""Tokens, cost and latency."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from minimed.analysis.diagnostics.truncation import count_truncated_prompts
from minimed.clients.pricing import Pricing, count_billed_tokens
from minimed.metrics import probabilities
from minimed.runs.calls import list_calls
from minimed.runs.models import JudgeHandle, ModelCall, ModelHandle
from minimed.runs.plan import Plan, PlannedInstance
from minimed.runs.workers import NOT_ASKED
from minimed.store.journal import JournalKey
from minimed.store.migrations import is_outdated
from minimed.store.results import ModelSummary, Record, Usage
from minimed.types import JURY, UNANSWERED, Completion, Verdict

NO_RESPONSE = Completion("", "failed")


def make_records(
    plan: Plan, journal: Mapping[JournalKey, Completion], causes: Mapping[JournalKey, str]
) -> list[Record]:
    """One for each question, with its verdicts and jury score. `causes` says why a reply is missing."""
    return [_record(plan, journal, item, causes) for item in plan.items]


def _record(
    plan: Plan, journal: Mapping[JournalKey, Completion], item: PlannedInstance, causes: Mapping[JournalKey, str]
) -> Record:
    instance, task, key = item.instance, item.task, item.call.key
    response = journal.get(key, NO_RESPONSE)
    verdicts, scores = _judged(plan, journal, item)
    shares: dict[str, float] = {}
    off_options = None
    if task.wants_probabilities and key in journal:
        shares, off_options = probabilities.normalize_probabilities(response, instance.options)
        even = probabilities.default_to_uniform(shares, instance.options)
        scores |= probabilities.score_probabilities(even, instance.reference, task.benchmark.choices)
    return Record(
        scenario=task.benchmark.name,
        id=instance.id,
        prompt=instance.prompt,
        reference=instance.reference,
        response=response.text,
        status=response.status,
        scores=scores,
        verdicts=verdicts,
        answer=task.read(instance, response),
        error="" if key in journal else causes.get(key, NOT_ASKED.cause),
        thinking=response.thinking,
        cut=response.cut,
        model=response.model,
        adapted=response.adapted,
        span=instance.span,
        section=instance.section,
        helm_position=instance.helm_position,
        options=dict(instance.options),
        tags=dict(instance.tags),
        cluster=instance.cluster,
        label=instance.label,
        positive=task.benchmark.positive,
        probabilities=shares,
        off_options=off_options,
        input_tokens=response.prompt_tokens,
        output_tokens=response.output_tokens,
        cost=plan.candidate.pricing.price_completion(response),
    )


def _judged(
    plan: Plan, journal: Mapping[JournalKey, Completion], item: PlannedInstance
) -> tuple[dict[str, Verdict], dict[str, float]]:
    """The verdicts so far, and the jury's score once they are all in."""
    rubric, response = item.task.rubric, journal.get(item.call.key)
    if not rubric or not response:
        return {}, {}
    _, *gradings = list_calls(plan, journal, item)
    verdicts = {}
    for judge, call in zip(plan.judges, gradings, strict=False):
        if call.key in journal:
            verdicts[judge.name] = rubric.read_verdict(journal[call.key], judge.method, response.text)
    # A mean over the judges that happened to answer would pass for the jury's.
    return verdicts, {JURY: rubric.score_verdicts(verdicts.values())} if len(verdicts) == len(gradings) else {}


def summarize_models(
    plan: Plan,
    journal: Mapping[JournalKey, Completion],
    causes: Mapping[JournalKey, str],
    origins: Mapping[JournalKey, str],
) -> list[ModelSummary]:
    """The candidate's part in the run, then each judge's. `origins` says where each reply came from."""
    calls: dict[ModelHandle, list[ModelCall]] = {handle: [] for handle in (plan.candidate, *plan.judges)}
    for item in plan.items:
        for call in list_calls(plan, journal, item):
            if not call.provisional:
                calls[call.handle].append(call)
    return [_use(handle, its_jobs, journal, causes, origins) for handle, its_jobs in calls.items()]


def _use(
    handle: ModelHandle,
    calls: list[ModelCall],
    journal: Mapping[JournalKey, Completion],
    causes: Mapping[JournalKey, str],
    origins: Mapping[JournalKey, str],
) -> ModelSummary:
    answered = {call.key: (call.request, journal[call.key]) for call in calls if call.key in journal}
    responses = [response for _, response in answered.values()]
    came = Counter(origins[key] for key in answered)
    missing = Counter(causes.get(call.key, NOT_ASKED.cause) for call in calls if call.key not in journal)
    counts = [
        (request.prompt, response.prompt_tokens) for request, response in answered.values() if response.prompt_tokens
    ]
    return ModelSummary(
        name=handle.name,
        endpoint=handle.client.endpoint,
        served=tuple(sorted({response.model for response in responses} - {""})),
        adapted=tuple(sorted({parameter for response in responses for parameter in response.adapted})),
        received=came["received"],
        from_folder=came["from_folder"],
        from_cache=came["from_cache"],
        short_reads=count_truncated_prompts(counts) if handle.client.endpoint else 0,
        outdated=sum(is_outdated(handle.name, response) for response in responses),
        missing=dict(missing.most_common()),
        method=handle.method if isinstance(handle, JudgeHandle) else "",
        max_tokens=handle.max_tokens if isinstance(handle, JudgeHandle) else None,
        usage=total_usage(responses, handle.pricing, batched=handle.client.is_local),
        price=handle.pricing.given,
        dates=tuple(sorted({response.date for response in responses} - {""})),
        undated=sum(not response.date for response in responses),
        is_trivial=handle.client.is_trivial,
    )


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
