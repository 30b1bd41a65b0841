"""Make clients for the trivial baselines, which are models that know nothing and so show what a score is worth."""

from collections.abc import Sequence
from itertools import product

from minimed.errors import InputError, describe_unknown_name
from minimed.models.client import ReplayClient
from minimed.registry import list_task_types
from minimed.store.results import add_trial
from minimed.types import Benchmark, Completion


def make_baseline_client(name: str, benchmarks: Sequence[Benchmark], trials: int) -> ReplayClient:
    """Return a client that has the baseline's response to each instance. Each task type says what that is."""
    known = list(dict.fromkeys(task.baseline for task in list_task_types().values()))
    if name not in known:
        raise InputError(describe_unknown_name("baseline", name, known))
    responses = {}
    for benchmark in benchmarks:
        task = benchmark.task
        if name != task.baseline:
            raise InputError(f"{name} does not suit {benchmark.name}. Use {task.baseline}.")
        for instance, text in zip(benchmark.instances, task.make_baseline_responses(benchmark.instances), strict=True):
            for part, trial in product(instance.parts or [instance], range(trials)):
                responses[benchmark.name, add_trial(part.id, trial)] = Completion(text)
    return ReplayClient(name, responses, is_trivial=True)
