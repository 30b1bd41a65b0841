"""Several models' runs at once, each of which ends in its own way."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import partial

from minimed.errors import IncompleteRun, InputError, MinimedError
from minimed.runs.plan import Plan
from minimed.settings import Settings
from minimed.store.run import Run

INTERRUPT_GRACE = 1.5  # seconds for each run to keep the replies that are already paid for


@dataclass(frozen=True)
class RunOutcome:
    plan: Plan
    run: Run | None
    error: MinimedError | None  # which keeps it from being a result


def combine_errors(outcomes: Sequence[RunOutcome]) -> MinimedError | None:
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if len(outcomes) == 1 or not errors:
        return next(iter(errors), None)
    lines = [f"The run of {outcome.plan.candidate.name}: {outcome.error}" for outcome in outcomes if outcome.error]
    if complete_folders := [str(outcome.plan.folder) for outcome in outcomes if not outcome.error]:
        lines.append(f"The others are complete, in {', '.join(complete_folders)}.")
    error_class = InputError if any(isinstance(error, InputError) for error in errors) else IncompleteRun
    return error_class("\n".join(lines))


def run_in_parallel(
    plans: Sequence[Plan], execute_plan: Callable[[Plan, threading.Event], RunOutcome]
) -> list[RunOutcome]:
    interrupted, progress = threading.Event(), _SummedProgress(plans[0].settings)
    futures: list[Future[RunOutcome]] = [Future() for _ in plans]

    def work(index: int, plan: Plan) -> None:
        settings = replace(plan.settings, progress=partial(progress.report, index))
        try:
            futures[index].set_result(execute_plan(replace(plan, settings=settings), interrupted))
        except BaseException as error:
            futures[index].set_exception(error)

    try:
        for index_and_plan in enumerate(plans):
            # Daemons, unlike an executor's threads, so that Ctrl-C need not wait for a slow metric.
            threading.Thread(target=work, args=index_and_plan, daemon=True).start()
        while wait(futures, timeout=0.2).not_done:
            pass
    except BaseException:
        interrupted.set()
        wait(futures, timeout=INTERRUPT_GRACE)
        raise
    return [future.result() for future in futures]


class _SummedProgress:
    """A judge has one step in every run."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.lock = settings, threading.Lock()
        self.steps: defaultdict[str, dict[int, tuple[int, int]]] = defaultdict(dict)

    def report(self, run_index: int, step: str, done: int, total: int) -> None:
        with self.lock:
            self.steps[step][run_index] = done, total
            self.settings.report(step, *map(sum, zip(*self.steps[step].values(), strict=True)))
