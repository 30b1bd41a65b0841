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
    if whole := [str(outcome.plan.folder) for outcome in outcomes if not outcome.error]:
        lines.append(f"The others are complete, in {', '.join(whole)}.")
    kind = InputError if any(isinstance(error, InputError) for error in errors) else IncompleteRun
    return kind("\n".join(lines))


def run_in_parallel(
    plans: Sequence[Plan], carry_out: Callable[[Plan, threading.Event], RunOutcome]
) -> list[RunOutcome]:
    interrupted, progress = threading.Event(), _SummedProgress(plans[0].settings)
    outcomes: list[Future[RunOutcome]] = [Future() for _ in plans]

    def work(number: int, plan: Plan) -> None:
        settings = replace(plan.settings, progress=partial(progress.report, number))
        try:
            outcomes[number].set_result(carry_out(replace(plan, settings=settings), interrupted))
        except BaseException as error:
            outcomes[number].set_exception(error)

    try:
        for numbered in enumerate(plans):
            # Daemons, unlike an executor's threads, so that Ctrl-C need not wait for a slow metric.
            threading.Thread(target=work, args=numbered, daemon=True).start()
        while wait(outcomes, timeout=0.2).not_done:
            pass
    except BaseException:
        interrupted.set()
        wait(outcomes, timeout=INTERRUPT_GRACE)
        raise
    return [outcome.result() for outcome in outcomes]


class _SummedProgress:
    """A judge has one step in every run."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.lock = settings, threading.Lock()
        self.steps: defaultdict[str, dict[int, tuple[int, int]]] = defaultdict(dict)

    def report(self, run: int, step: str, done: int, total: int) -> None:
        with self.lock:
            self.steps[step][run] = done, total
            self.settings.report(step, *map(sum, zip(*self.steps[step].values(), strict=True)))
