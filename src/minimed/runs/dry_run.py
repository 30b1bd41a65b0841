"""What a run would send, and where, for --dry-run."""

from contextlib import closing
from dataclasses import dataclass, field

from minimed.runs.calls import list_calls
from minimed.runs.models import ModelCall
from minimed.runs.plan import Plan, PlannedInstance
from minimed.runs.responses import ResponseStore, follow_moved_servers

CHARACTERS_PER_TOKEN = 4


@dataclass
class ModelEstimate:
    model: str
    role: str
    hosts: list[str]  # empty inside this process
    data: dict[str, str] = field(default_factory=dict)  # each scenario that it sees: "public" or "private"
    instances: int = 0
    cached: int = 0
    requests: int = 0
    input_tokens: int = 0
    max_output_tokens: int = 0
    # In dollars: for the prompts alone, and if every reply also uses its whole budget. None when the price is unknown.
    input_cost: float | None = 0.0
    cost: float | None = 0.0


@dataclass(frozen=True)
class DryRun:
    dry_run: bool
    folder: str
    instances: dict[str, int]
    models: list[ModelEstimate]
    refused: list[str]
    warnings: list[str]


def estimate_run(plan: Plan) -> DryRun:
    demands = {
        handle: ModelEstimate(handle.name, "candidate" if handle is plan.candidate else "judge", handle.client.hosts)
        for handle in plan.handles
    }
    counted = set()
    with closing(ResponseStore(plan, writable=False)) as responses:
        follow_moved_servers(responses, None)
        for item in plan.items:
            outstanding = {call.handle: call for call in responses.outstanding(item)}
            for call in list_calls(plan, responses.journal, item):
                if call.handle in demands:
                    _count_instance(demands[call.handle], item, cached=call.handle not in outstanding)
            for call in outstanding.values():
                if call.key not in counted:  # the same request twice is paid for once
                    counted.add(call.key)
                    _count_request(demands[call.handle], item, call)
    instances = {task.benchmark.name: len(task.benchmark.instances) for task in plan.tasks}
    return DryRun(
        True,
        str(plan.folder),
        instances,
        list(demands.values()),
        plan.list_privacy_violations(),
        plan.list_missing_keys(),
    )


def _count_instance(demand: ModelEstimate, item: PlannedInstance, cached: bool) -> None:
    demand.instances += 1
    demand.cached += cached
    benchmark = item.task.benchmark
    name = benchmark.about.group or benchmark.name
    if benchmark.about.private:
        demand.data[name] = "private"
    demand.data.setdefault(name, "public")


def _count_request(demand: ModelEstimate, item: PlannedInstance, call: ModelCall) -> None:
    request, pricing = call.request, call.handle.pricing
    tokens = (len(request.system) + len(request.prompt)) // CHARACTERS_PER_TOKEN
    if call.provisional:  # it will hold a reply too
        tokens += item.task.max_tokens
    demand.requests += 1
    demand.input_tokens += tokens
    demand.max_output_tokens += request.max_tokens
    demand.input_cost = _plus(demand.input_cost, pricing.price_tokens(tokens, 0))
    demand.cost = _plus(demand.cost, pricing.price_tokens(tokens, request.max_tokens))


def _plus(total: float | None, cost: float | None) -> float | None:
    return None if total is None or cost is None else total + cost
