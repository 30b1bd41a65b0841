"""Models that know nothing, to show what a score is worth."""

import re
from collections import Counter
from collections.abc import Sequence

from minimed.clients.replay import ReplayClient
from minimed.errors import InputError, describe_unknown
from minimed.types import Benchmark, Completion

COPIED_WORDS = 100


def make_baseline_client(name: str, benchmarks: Sequence[Benchmark]) -> ReplayClient:
    replies = {}
    for benchmark in benchmarks:
        for instance, text in zip(benchmark.instances, _replies(name, benchmark), strict=True):
            replies[benchmark.name, instance.id] = Completion(text)
    client = ReplayClient(name, replies)
    client.is_trivial = True
    return client


def _replies(name: str, benchmark: Benchmark) -> list[str]:
    if name not in ("baseline/majority", "baseline/copy"):
        raise InputError(describe_unknown("baseline", name, ["baseline/majority", "baseline/copy"]))
    suitable = "baseline/majority" if benchmark.classes else "baseline/copy"
    if name != suitable:
        raise InputError(f"{name} does not suit {benchmark.name}. Use {suitable}.")
    if benchmark.classes:
        labels = Counter(instance.truth for instance in benchmark.instances)
        commonest = max(sorted(labels), key=labels.__getitem__)
        example = next(instance for instance in benchmark.instances if instance.truth == commonest)
        reply = example.reference.split()[0] if example.label else commonest
        if reply.isdecimal():  # the claim of an error, which must name a sentence that this note has
            return [instance.input.split()[0] for instance in benchmark.instances]
        return [reply for _ in benchmark.instances]
    return ["".join(re.findall(r"\S+\s*", instance.input)[-COPIED_WORDS:]) for instance in benchmark.instances]
