"""The cores on which a run's threads work."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from minimed.runs.plan import Plan


@contextmanager
def cores_for(plan: Plan) -> Iterator[None]:
    """Keep this thread, and those that it starts meanwhile, on one core, unless the plan is heavy. Linux only.

    Python runs one thread at a time, and passing that turn from core to core takes a fifth of a fast server's run.
    """
    if plan.heavy or not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    with suppress(OSError):
        os.sched_setaffinity(0, [cores[os.getpid() % len(cores)]])  # so that several commands spread out
    try:
        yield
    finally:
        with suppress(OSError):
            os.sched_setaffinity(0, cores)
