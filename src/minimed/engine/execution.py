"""Execute plans: check privacy, lock the folders, make the calls, grade, and write the results."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from threading import Event

from minimed.engine.grading import GradingThread
from minimed.engine.plan import Plan, PlannedBenchmark
from minimed.engine.records import finish_grading, make_records
from minimed.engine.responses import ResponseStore
from minimed.engine.scheduler import FailedCall, Scheduler
from minimed.engine.usage import summarize_models, summarize_rescored_model
from minimed.errors import IncompleteRun, InputError, MinimedError, explain_resource_error
from minimed.formatting import pluralize
from minimed.models.api_errors import FailureKind
from minimed.models.local.devices import COMPUTE_LOCK
from minimed.options import Options
from minimed.results.graded import GradedBenchmark
from minimed.results.summary import summarize_run
from minimed.store.folder import lock_folder, write_api_errors, write_results
from minimed.store.journal import JournalWriter
from minimed.store.results import ModelSummary, Record
from minimed.store.run import Run

MAX_CAUSES_SHOWN = 3  # for each model


INTERRUPT_GRACE = 1.5  # seconds after Ctrl-C in which the runs can save responses that are already paid for


@dataclass(frozen=True)
class RunOutcome:
    """How one model's run ended."""

    plan: Plan
    run: Run | None  # None if it ended before its results were written
    error: MinimedError | None  # why it is not a complete result; None on success
    refreshed: Collection[str] = ()  # the models that were asked afresh, if no response is missing


def combine_errors(outcomes: Sequence[RunOutcome]) -> MinimedError | None:
    """Return one error that describes every failed run, or None if all succeeded.

    For several runs, it is an InputError if any of theirs is, and otherwise an IncompleteRun.
    """
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if len(outcomes) == 1 or not errors:
        return next(iter(errors), None)
    # A model has a run for each prompt, and they often fail alike.
    failures = dict.fromkeys((outcome.plan.candidate.name, str(outcome.error)) for outcome in outcomes if outcome.error)
    lines = [f"The run of {name}: {message.removeprefix(f'{name}: ')}" for name, message in failures]
    if complete_folders := [str(outcome.plan.folder) for outcome in outcomes if not outcome.error]:
        lines.append(f"The others are complete, in {', '.join(complete_folders)}.")
    error_class = InputError if any(isinstance(error, InputError) for error in errors) else IncompleteRun
    return error_class("\n".join(lines))


def _run_in_parallel(
    plans: Sequence[Plan], execute_plan: Callable[[Plan, threading.Event], RunOutcome]
) -> list[RunOutcome]:
    """Call `execute_plan` on a new thread for each plan, and return the outcomes in the plans' order.

    Ctrl-C reaches only the main thread, so it is passed on through the event that `execute_plan` receives. An exception
    from `execute_plan` is raised here, after every run has ended.
    """
    interrupted, progress = threading.Event(), _SummedProgress(plans[0].options)
    futures: list[Future[RunOutcome]] = [Future() for _ in plans]

    def work(index: int, plan: Plan) -> None:
        options = plan.options.replace(progress=partial(progress.report, index))
        try:
            futures[index].set_result(execute_plan(replace(plan, options=options), interrupted))
        except BaseException as error:
            futures[index].set_exception(error)

    try:
        for index_and_plan in enumerate(plans):
            # An executor's threads are not daemons, so with those Ctrl-C would have to wait for a slow metric.
            threading.Thread(target=work, args=index_and_plan, daemon=True).start()
        while wait(futures, timeout=0.2).not_done:
            pass
    except BaseException:
        interrupted.set()
        wait(futures, timeout=INTERRUPT_GRACE)
        raise
    return [future.result() for future in futures]


class _SummedProgress:
    """Adds up the progress of parallel runs by step, so that a judge that they share is shown once.

    Each run's thread calls `report`. `lock` guards `steps`, and keeps two threads from being in the progress callback
    at once.
    """

    def __init__(self, options: Options) -> None:
        self.options, self.lock = options, threading.Lock()
        # For each step's name, the (done, total) of each run by its index.
        self.steps: defaultdict[str, dict[int, tuple[int, int]]] = defaultdict(dict)

    def report(self, run_index: int, step: str, done: int, total: int) -> None:
        """Record one run's progress in a step, and report that step's sums over all runs."""
        with self.lock:
            self.steps[step][run_index] = done, total
            self.options.report(step, *map(sum, zip(*self.steps[step].values(), strict=True)))


def execute(plans: Sequence[Plan]) -> list[RunOutcome]:
    """Execute the plans at the same time. If any of them must be refused, nothing is sent for any."""
    violations = [text for plan in plans for text in plan.list_privacy_violations()]
    missing_keys = [text for plan in plans for text in plan.list_missing_keys()]
    if problems := violations or missing_keys:  # a key would not help while the privacy rules forbid the run
        raise InputError("\n".join(dict.fromkeys(problems)))
    with ExitStack() as stack:
        for handle in dict.fromkeys(handle for plan in plans for handle in plan.models_to_call):
            handle.client.prepare()
            stack.callback(handle.client.close)
        for plan in plans:
            keys = [item.call.key for item in plan.items]
            stack.enter_context(lock_folder(plan.folder, plan.identity, plan.scoring_hash, keys, plan.benchmarks))
        outcomes = [_execute_one(plans[0], Event())] if len(plans) == 1 else _run_in_parallel(plans, _execute_one)
        _end_fresh_runs(outcomes)
        return outcomes


def _end_fresh_runs(outcomes: Sequence[RunOutcome]) -> None:
    """Record which models have been asked afresh for everything, so that the next fresh run starts over.

    If one model's fresh run must be resumed, the others stay open too. Otherwise the same command would pay
    for them again.
    """
    if outcomes[0].plan.asks_afresh and any(isinstance(one.error, IncompleteRun) for one in outcomes):
        return
    for outcome in (outcome for outcome in outcomes if outcome.refreshed):
        with closing(JournalWriter(outcome.plan.folder)) as journal:
            for name in sorted(outcome.refreshed):
                journal.mark_fresh(name, "ended")


def _execute_one(plan: Plan, interrupted: Event) -> RunOutcome:
    """Execute one plan. An error is returned rather than raised, so that other models' runs go on."""
    try:
        with closing(GradingThread(plan)) as grading:
            return _call_and_grade(plan, grading, interrupted)
    except OSError as error:
        advice = explain_resource_error(error) or "Check the folder"
        cause = f"cannot be written ({error.strerror}). {advice}, then run the same command to resume."
        return RunOutcome(plan, None, IncompleteRun(f"{plan.folder}: {cause}"))
    except MinimedError as error:
        return RunOutcome(plan, None, error)


def _call_and_grade(plan: Plan, grading: GradingThread, interrupted: Event) -> RunOutcome:
    """Fill the journal, wait for the grades, and write the results."""
    with closing(ResponseStore(plan, writable=True)) as responses:
        scheduler = Scheduler(plan, responses, grading, interrupted)
        scheduler.run()
        journal = dict(responses.journal)  # a copy, since a stopped run may still have requests in flight
    is_complete = not any(item.list_pending_calls(journal) for item in plan.items)
    failed = list(scheduler.failed.values())
    advice = _save_api_errors(plan, failed)
    if isinstance(scheduler.stop_reason, InputError):
        raise InputError("\n".join([str(scheduler.stop_reason), *advice]))
    if not plan.options.floor_rejected and any(one.failure.kind is FailureKind.REJECTED for one in failed):
        advice.append("If the server will never take these prompts, --floor-rejected gives them the worst score.")
    causes = {one.call.key: one.failure.cause for one in failed}
    records = make_records(plan, journal, grading.finish(journal), causes)
    if is_complete:
        records = finish_grading(plan, records)
    model, *judges = summarize_models(plan, journal, causes, responses.sources_by_key)
    if plan.rescored_run:  # the stored run knows more about the model than its responses do
        model = summarize_rescored_model(plan.rescored_run.summary.model, records, model.price)
    outcome = _write_run(plan, records, replace(model, label=plan.label or model.label), judges, advice)
    return replace(outcome, refreshed=responses.being_refreshed) if is_complete else outcome


def _save_api_errors(plan: Plan, failed: Sequence[FailedCall]) -> list[str]:
    """Write the servers' error messages to the run's folder. Return a line that says where, if there were any."""
    errors = []
    for one in failed:
        if one.failure.server_message:
            instance = {"scenario": one.item.benchmark.name, "id": one.item.instance.id}
            errors.append({"model": one.call.handle.name, **instance, "said": one.failure.server_message})
    if not errors:
        return []
    return [f"The server's own words, which may quote notes, are in {write_api_errors(plan.folder, errors)}."]


def _write_run(
    plan: Plan, records: Sequence[Record], model: ModelSummary, judges: list[ModelSummary], advice: Sequence[str]
) -> RunOutcome:
    """Summarise the records and write both. The outcome has an error if the run has no scores."""
    failures = [
        f"{summary.name}: {pluralize(n, 'response')} missing: {cause}."
        for summary in (model, *judges)
        for cause, n in list(summary.missing.items())[:MAX_CAUSES_SHOWN]
    ]
    graded = [_attach_records(benchmark, records) for benchmark in plan.benchmarks]
    with COMPUTE_LOCK:  # it may import SciPy and scikit-learn, and such imports race between threads
        summary = summarize_run(graded, model, judges, failures, plan.options.require, plan.skipped)
    run = Run(plan.folder, replace(summary, folder=str(plan.folder)))
    write_results(plan.folder, run.summary, records)
    if failures:
        resume = f"The responses so far are kept in {plan.folder}. Run the same command to resume."
        lines = ["The run is incomplete, so it has no scores.", *failures, *advice, resume]
        return RunOutcome(plan, run, IncompleteRun("\n".join(lines)))
    return RunOutcome(plan, run, InputError("\n".join(summary.problems)) if summary.problems else None)


def _attach_records(benchmark: PlannedBenchmark, records: Sequence[Record]) -> GradedBenchmark:
    return GradedBenchmark(
        scenario=benchmark.name,
        about=benchmark.about,
        choices=benchmark.choices,
        records=[record for record in records if record.scenario == benchmark.name],
        declared=benchmark.declared,
        rubric=benchmark.rubric,
        graders=benchmark.graders,
        custom_metrics=benchmark.custom_metric_names,
    )
