"""Execute several models' runs at the same time, each on its own thread.

A run that fails does not stop the others. The calling thread only waits for them, and passes on Ctrl-C.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import partial

from minimed.engine.plan import Plan
from minimed.errors import IncompleteRun, InputError, MinimedError
from minimed.options import Options
from minimed.store.run import Run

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


def run_in_parallel(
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
