"""Plans carried out, from claiming their folders to writing their results."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from threading import Event

from minimed.analysis.summary import Scored, summarise
from minimed.clients.failures import Fault
from minimed.clients.prices import Tariff
from minimed.errors import IncompleteRun, InputError, MinimedError, counted
from minimed.local.devices import COMPUTE
from minimed.runs.pipeline import Failed, Pipeline
from minimed.runs.plan import Plan, Task
from minimed.runs.records import model_uses, records
from minimed.runs.replies import Replies
from minimed.runs.scoring import Scorer
from minimed.runs.several import Ending, side_by_side
from minimed.runs.usage import usage_of
from minimed.store.folder import claim, write_refusals, write_results
from minimed.store.results import ModelUse, Record
from minimed.store.run import Run

CAUSES_SHOWN = 3


def execute(plans: Sequence[Plan]) -> list[Ending]:
    """Side by side. What can be refused for any of them is refused before the first request."""
    refusals = [text for plan in plans for text in plan.objections()]
    if refusals := refusals or [text for plan in plans for text in plan.missing_keys()]:
        raise InputError("\n".join(dict.fromkeys(refusals)))
    with ExitStack() as stack:
        for role in dict.fromkeys(role for plan in plans for role in plan.roles):
            role.client.prepare()
            stack.callback(role.client.close)
        for plan in plans:
            requests = [question.job.key for question in plan.questions]
            stack.enter_context(claim(plan.folder, plan.identity, requests, [task.benchmark for task in plan.tasks]))
        if len(plans) == 1:
            return [_ending(plans[0], Event())]
        return side_by_side(plans, _ending)


def _ending(plan: Plan, interrupted: Event) -> Ending:
    try:
        with closing(Scorer(plan)) as scorer:
            return Ending(plan, *_carry_out(plan, scorer, interrupted))
    except OSError as error:
        cause = f"cannot be written ({error.strerror}). Make room, then run the same command to resume."
        return Ending(plan, None, IncompleteRun(f"{plan.folder}: {cause}"))
    except MinimedError as error:
        return Ending(plan, None, error)


def _carry_out(plan: Plan, scorer: Scorer, interrupted: Event) -> tuple[Run, MinimedError | None]:
    with closing(Replies(plan, writable=True)) as replies:
        pipeline = Pipeline(plan, replies, scorer, interrupted)
        pipeline.run()
        journal = dict(replies.journal)  # a copy, since a stopped run may still have requests in flight
    advice = _keep_refusals(plan, list(pipeline.failed.values()))
    if isinstance(pipeline.stopped, InputError):
        raise InputError("\n".join([str(pipeline.stopped), *advice]))
    if not plan.settings.floor_rejected and any(f.failure.fault is Fault.REJECTED for f in pipeline.failed.values()):
        advice.append("If the server will never take these prompts, --floor-rejected gives them the floor score.")
    found = scorer.scored(records(plan, journal, pipeline.causes))
    model, *judges = model_uses(plan, journal, pipeline.causes, replies.origins)
    if plan.source:  # which knows more of the model than its replies do
        model = _as_before(model, plan.source.summary.model, found)
    return _conclude(plan, found, model, judges, advice)


def _as_before(model: ModelUse, before: ModelUse, found: Sequence[Record]) -> ModelUse:
    # Rows with one prompt were one request.
    once = {record.prompt: record.completion for record in found}
    usage = usage_of(list(once.values()), Tariff(before.name, before.endpoint, model.price))
    usage = replace(usage, median_seconds=before.usage.median_seconds, p95_seconds=before.usage.p95_seconds)
    return replace(before, received=0, from_cache=0, from_folder=len(found), usage=usage, price=model.price)


def _keep_refusals(plan: Plan, failed: Sequence[Failed]) -> list[str]:
    """Returns a line that says where the servers' own words are, if they said any."""
    refusals = []
    for one in failed:
        if one.failure.words:
            place = {"scenario": one.question.task.benchmark.name, "id": one.question.instance.id}
            refusals.append({"model": one.job.role.name, **place, "said": one.failure.words})
    if not refusals:
        return []
    return [f"The server's own words, which may quote notes, are in {write_refusals(plan.folder, refusals)}."]


def _conclude(
    plan: Plan, found: Sequence[Record], model: ModelUse, judges: list[ModelUse], advice: Sequence[str]
) -> tuple[Run, MinimedError | None]:
    failures = [
        f"{use.name}: {counted(n, 'reply')} missing: {cause}."
        for use in (model, *judges)
        for cause, n in list(use.missing.items())[:CAUSES_SHOWN]
    ]
    with COMPUTE:  # it imports SciPy and scikit-learn
        summary = summarise([_scored(task, found) for task in plan.tasks], model, judges, failures, plan.spent_flags)
    run = Run(plan.folder, replace(summary, folder=str(plan.folder)))
    write_results(plan.folder, run.summary, found)
    if failures:
        resume = f"The replies so far are kept in {plan.folder}. Run the same command to resume."
        lines = ["The run is incomplete, so it has no scores.", *failures, *advice, resume]
        return run, IncompleteRun("\n".join(lines))
    if summary.problems:
        return run, InputError("\n".join(summary.problems))
    return run, None


def _scored(task: Task, found: Sequence[Record]) -> Scored:
    benchmark = task.benchmark
    its_records = [record for record in found if record.scenario == benchmark.name]
    own = tuple(metric.name for metric in task.grading.own)
    return Scored(benchmark.name, benchmark.about, benchmark.choices, its_records, task.declared, task.rubric, own)
