"""Plans carried out, from claiming their folders to writing their results."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from threading import Event

from minimed.analysis.summary import GradedBenchmark, summarize_run
from minimed.clients.api_errors import FailureKind
from minimed.clients.pricing import Pricing
from minimed.errors import IncompleteRun, InputError, MinimedError
from minimed.formatting import pluralize
from minimed.local.devices import COMPUTE_LOCK
from minimed.runs.grading import Scorer
from minimed.runs.parallel import RunOutcome, run_in_parallel
from minimed.runs.plan import Plan, PlannedBenchmark
from minimed.runs.records import make_records, summarize_models, total_usage
from minimed.runs.responses import ResponseStore
from minimed.runs.scheduler import FailedCall, Scheduler
from minimed.store.folder import lock_folder, write_api_errors, write_results
from minimed.store.results import ModelSummary, Record
from minimed.store.run import Run

CAUSES_SHOWN = 3


def execute(plans: Sequence[Plan]) -> list[RunOutcome]:
    """Side by side. What can be refused for any of them is refused before the first request."""
    refusals = [text for plan in plans for text in plan.list_privacy_violations()]
    if refusals := refusals or [text for plan in plans for text in plan.list_missing_keys()]:
        raise InputError("\n".join(dict.fromkeys(refusals)))
    with ExitStack() as stack:
        for handle in dict.fromkeys(handle for plan in plans for handle in plan.handles):
            handle.client.prepare()
            stack.callback(handle.client.close)
        for plan in plans:
            requests = [item.call.key for item in plan.items]
            stack.enter_context(
                lock_folder(plan.folder, plan.identity, requests, [task.benchmark for task in plan.tasks])
            )
        if len(plans) == 1:
            return [_ending(plans[0], Event())]
        return run_in_parallel(plans, _ending)


def _ending(plan: Plan, interrupted: Event) -> RunOutcome:
    try:
        with closing(Scorer(plan)) as scorer:
            return RunOutcome(plan, *_carry_out(plan, scorer, interrupted))
    except OSError as error:
        cause = f"cannot be written ({error.strerror}). Make room, then run the same command to resume."
        return RunOutcome(plan, None, IncompleteRun(f"{plan.folder}: {cause}"))
    except MinimedError as error:
        return RunOutcome(plan, None, error)


def _carry_out(plan: Plan, scorer: Scorer, interrupted: Event) -> tuple[Run, MinimedError | None]:
    with closing(ResponseStore(plan, writable=True)) as responses:
        pipeline = Scheduler(plan, responses, scorer, interrupted)
        pipeline.run()
        journal = dict(responses.journal)  # a copy, since a stopped run may still have requests in flight
    advice = _keep_refusals(plan, list(pipeline.failed.values()))
    if isinstance(pipeline.stopped, InputError):
        raise InputError("\n".join([str(pipeline.stopped), *advice]))
    if not plan.settings.grading.floor_rejected and any(
        f.failure.kind is FailureKind.REJECTED for f in pipeline.failed.values()
    ):
        advice.append("If the server will never take these prompts, --floor-rejected gives them the floor score.")
    found = scorer.scored(make_records(plan, journal, pipeline.causes))
    model, *judges = summarize_models(plan, journal, pipeline.causes, responses.origins)
    if plan.source:  # which knows more of the model than its replies do
        model = _as_before(model, plan.source.summary.model, found)
    return _conclude(plan, found, model, judges, advice)


def _as_before(model: ModelSummary, before: ModelSummary, found: Sequence[Record]) -> ModelSummary:
    # Rows with one prompt were one request.
    once = {record.prompt: record.completion for record in found}
    usage = total_usage(list(once.values()), Pricing(before.name, before.endpoint, model.price))
    usage = replace(usage, median_seconds=before.usage.median_seconds, p95_seconds=before.usage.p95_seconds)
    return replace(before, received=0, from_cache=0, from_folder=len(found), usage=usage, price=model.price)


def _keep_refusals(plan: Plan, failed: Sequence[FailedCall]) -> list[str]:
    """Returns a line that says where the servers' own words are, if they said any."""
    refusals = []
    for one in failed:
        if one.failure.server_message:
            place = {"scenario": one.item.task.benchmark.name, "id": one.item.instance.id}
            refusals.append({"model": one.call.handle.name, **place, "said": one.failure.server_message})
    if not refusals:
        return []
    return [f"The server's own words, which may quote notes, are in {write_api_errors(plan.folder, refusals)}."]


def _conclude(
    plan: Plan, found: Sequence[Record], model: ModelSummary, judges: list[ModelSummary], advice: Sequence[str]
) -> tuple[Run, MinimedError | None]:
    failures = [
        f"{use.name}: {pluralize(n, 'reply')} missing: {cause}."
        for use in (model, *judges)
        for cause, n in list(use.missing.items())[:CAUSES_SHOWN]
    ]
    with COMPUTE_LOCK:  # it imports SciPy and scikit-learn
        summary = summarize_run(
            [_scored(task, found) for task in plan.tasks], model, judges, failures, plan.flags_not_to_suggest
        )
    run = Run(plan.folder, replace(summary, folder=str(plan.folder)))
    write_results(plan.folder, run.summary, found)
    if failures:
        resume = f"The replies so far are kept in {plan.folder}. Run the same command to resume."
        lines = ["The run is incomplete, so it has no scores.", *failures, *advice, resume]
        return run, IncompleteRun("\n".join(lines))
    if summary.problems:
        return run, InputError("\n".join(summary.problems))
    return run, None


def _scored(task: PlannedBenchmark, found: Sequence[Record]) -> GradedBenchmark:
    benchmark = task.benchmark
    its_records = [record for record in found if record.scenario == benchmark.name]
    own = tuple(metric.name for metric in task.grading.own)
    return GradedBenchmark(
        benchmark.name, benchmark.about, benchmark.choices, its_records, task.declared, task.rubric, own
    )
