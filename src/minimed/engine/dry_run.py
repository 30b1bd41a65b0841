"""Estimate what a run would send, to which hosts and at what cost, for `--dry-run`. The fields here are its JSON."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field

from minimed.data.sources.downloads import NOT_DOWNLOADED
from minimed.engine.moved_servers import reuse_after_url_change
from minimed.engine.plan import Plan
from minimed.engine.responses import ResponseStore
from minimed.engine.usage import sum_if_known
from minimed.formatting import pluralize
from minimed.graders.bertscore import BERTScore
from minimed.models.handles import ModelCall
from minimed.models.room import CHARACTERS_PER_TOKEN
from minimed.types import Benchmark, Completion

PLACEHOLDER = Completion("Text.")  # stands for a response that the candidate has not given yet


@dataclass
class ModelEstimate:
    """What one model would be sent."""

    model: str
    role: str  # "candidate" or "judge"
    hosts: list[str]  # empty for a model in this process
    data: dict[str, str] = field(default_factory=dict)  # each scenario that it sees: "public" or "private"
    instances: int = 0
    cached: int = 0
    requests: int = 0
    input_tokens: int = 0
    max_output_tokens: int = 0
    # In dollars: for the prompts alone, and if every response also has max_tokens. None if the price is unknown.
    input_cost: float | None = 0.0
    cost: float | None = 0.0


@dataclass(frozen=True)
class DryRun:
    """The estimate for one candidate's run."""

    dry_run: bool  # always true, so that a script can tell this from a summary
    folder: str
    instances: dict[str, int]  # by scenario
    models: list[ModelEstimate]
    refused: list[str]  # why the privacy rules would stop the run
    warnings: list[str]
    skipped: dict[str, str]  # why each benchmark of `medhelm` would not run


def estimate_run(plan: Plan) -> DryRun:
    """Count the calls that the plan would make, leaving out those that are stored. Nothing is sent or written."""
    estimates = {
        handle: ModelEstimate(handle.name, "candidate" if handle is plan.candidate else "judge", handle.client.hosts)
        for handle in plan.models_to_call
    }
    counted = set()
    with closing(ResponseStore(plan, writable=False)) as responses:
        reuse_after_url_change(responses, send=None)  # also count responses that are stored under a server's old URL
        for item in plan.items:
            pending = responses.list_pending_calls(item)
            # If the instance has no response yet, the judges' calls will come later.
            later = item.list_grader_calls(PLACEHOLDER, {}) if item.call in pending else []
            response = responses.journal.get(item.call.key, PLACEHOLDER)
            for grader in item.benchmark.graders:
                later += grader.guess_later_calls(item.instance, response, responses.journal)
            missing = {call.key for call in (*pending, *later)}
            for call in (*item.list_calls(responses.journal), *later):
                if call.handle in estimates:
                    _count_instance(estimates[call.handle], item.benchmark, is_cached=call.key not in missing)
            for call in (*pending, *later):
                # The same request twice is paid for once. A judge's requests differ if the responses may, as trials do.
                key = (call.key, item.call.key if call in later and not call.is_shared else None)
                if key not in counted:
                    counted.add(key)
                    # A judge's prompt will also hold the candidate's response.
                    awaits_response = call in later and item.call in pending and not call.is_shared
                    _count_request(estimates[call.handle], call, item.benchmark.max_tokens * awaits_response)
    return DryRun(
        dry_run=True,
        folder=str(plan.folder),
        instances={b.name: len(b.instances) // b.about.trials for b in plan.benchmarks},
        models=list(estimates.values()),
        refused=plan.list_privacy_violations(),
        warnings=[*plan.list_missing_keys(), *_describe_uncounted_work(plan)],
        skipped=dict(plan.skipped or {}),
    )


def _describe_uncounted_work(plan: Plan) -> Iterator[str]:
    """Yield a sentence for each part of the real run that the estimate lacks."""
    if n := sum(BERTScore.name in item.benchmark.metric_names for item in plan.items):
        yield (
            f"BERTScore will run on this machine for {pluralize(n, 'response')}. Without a GPU, that can take longer "
            "than all the rest. To leave it out, name the other metrics with --metrics."
        )
    if n := sum(reason == NOT_DOWNLOADED for reason in (plan.skipped or {}).values()):
        yield (
            f"This is not the whole cost: a dry run downloads nothing, so it lacks {pluralize(n, 'benchmark')}. "
            "Run `minimed fetch medhelm` first."
        )


def _count_instance(estimate: ModelEstimate, benchmark: Benchmark, is_cached: bool) -> None:
    estimate.instances += 1
    estimate.cached += is_cached
    name = benchmark.about.group or benchmark.name
    if benchmark.about.private:
        estimate.data[name] = "private"
    estimate.data.setdefault(name, "public")


def _count_request(estimate: ModelEstimate, call: ModelCall, extra_input_tokens: int) -> None:
    request, pricing = call.request, call.handle.pricing
    tokens = (len(request.system) + len(request.prompt)) // CHARACTERS_PER_TOKEN + extra_input_tokens
    tier = str(request.parameters.get("service_tier", ""))
    estimate.requests += 1
    estimate.input_tokens += tokens
    estimate.max_output_tokens += request.max_tokens
    estimate.input_cost = sum_if_known([estimate.input_cost, pricing.price_tokens(tokens, 0, tier)])
    estimate.cost = sum_if_known([estimate.cost, pricing.price_tokens(tokens, request.max_tokens, tier)])
