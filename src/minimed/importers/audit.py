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
    shuffled = [instance for instance in benchmark.instances if instance.reference.strip()]
    shuffled.sort(key=lambda instance: digest([instance.id]))  # a shuffle that is the same in every release
    if len({_normalize_reference(instance) for instance in shuffled}) < 2:
        raise InputError(f"{benchmark.name}: an audit needs instances with different references. Give it more.")
    variant_names = {name for check in checks for name in (check, AUDIT_CHECKS[check].base)}
    instances, responses = [], {}
    for index in _sample_indices(shuffled, size):
        instance = shuffled[index]
        # From the whole order, so that a larger audit asks nothing anew of a smaller one's instances.
        other = next(
            other
            for other in chain(shuffled[index:], shuffled)
            if _normalize_reference(other) != _normalize_reference(instance)
        )
        for name, text in make_variants(instance, other.reference).items():
            if name in variant_names:
                id, metadata = f"{name}:{instance.id}", {"variant": name, "instance": instance.id}
                instances.append(replace(instance, id=id, helm_position=None, tags={}, metadata=metadata))
                responses[benchmark.name, id] = Completion(text)
    about = replace(
        benchmark.about,
        checks=tuple(checks),
        limit=size if size < len(shuffled) else None,
        by=(),
        numbered=False,
        funnel=Funnel(read=len(instances)),
    )
    audit = replace(benchmark, instances=instances, about=about, dropped={}, recipe=None)
    return audit, ReplayClient(AUDIT_MODEL, responses)


def _sample_indices(shuffled: Sequence[Instance], size: int) -> list[int]:
    """Up to half are chosen for having a dose, since few references do."""
    with_dose = [index for index, instance in enumerate(shuffled) if DOSE.search(instance.reference)]
    return sorted(list(dict.fromkeys([*with_dose[: size // 2], *range(len(shuffled))]))[:size])


def _normalize_reference(instance: Instance) -> str:
    return " ".join(instance.reference.casefold().split())
