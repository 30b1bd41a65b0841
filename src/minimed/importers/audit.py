"""An audit as an ordinary run, whose candidate is a recording of altered references."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from minimed.clients.replay import ReplayClient
from minimed.errors import InputError
from minimed.judges.perturbations import AUDIT_CHECKS, DOSE, make_variants
from minimed.scenarios.registry import get_task_type
from minimed.types import Benchmark, Completion, Funnel, Instance, digest

AUDIT_MODEL = "audit/references"


def make_audit_benchmark(benchmark: Benchmark, size: int, checks: Sequence[str]) -> tuple[Benchmark, ReplayClient]:
    if not get_task_type(benchmark.about).is_free_text:
        raise InputError(f"{benchmark.name} is scored without judges. Audit them on a scenario that has a jury.")
    order = [instance for instance in benchmark.instances if instance.reference.strip()]
    order.sort(key=lambda instance: digest([instance.id]))  # a shuffle that is the same in every release
    if len({_wording(instance) for instance in order}) < 2:
        raise InputError(f"{benchmark.name}: an audit needs instances with different references. Give it more.")
    wanted = {name for check in checks for name in (check, AUDIT_CHECKS[check].base)}
    instances, replies = [], {}
    for at in _sample(order, size):
        instance = order[at]
        # From the whole order, so that a larger audit asks nothing anew of a smaller one's instances.
        other = next(other for other in chain(order[at:], order) if _wording(other) != _wording(instance))
        for name, text in make_variants(instance, other.reference).items():
            if name in wanted:
                id, metadata = f"{name}:{instance.id}", {"variant": name, "instance": instance.id}
                instances.append(replace(instance, id=id, helm_position=None, tags={}, metadata=metadata))
                replies[benchmark.name, id] = Completion(text)
    about = replace(
        benchmark.about,
        checks=tuple(checks),
        limit=size if size < len(order) else None,
        by=(),
        numbered=False,
        funnel=Funnel(read=len(instances)),
    )
    return replace(benchmark, instances=instances, about=about, dropped={}, recipe=None), ReplayClient(
        AUDIT_MODEL, replies
    )


def _sample(order: Sequence[Instance], size: int) -> list[int]:
    """Up to half are chosen for having a dose, since few references do."""
    dosed = [at for at, instance in enumerate(order) if DOSE.search(instance.reference)]
    return sorted(list(dict.fromkeys([*dosed[: size // 2], *range(len(order))]))[:size])


def _wording(instance: Instance) -> str:
    return " ".join(instance.reference.casefold().split())
