"""Build the benchmark and the responses for an audit, which tests whether judges notice a bad response.

An audit is an ordinary run that replays responses of known quality instead of calling a model. Each response is a
variant: the reference itself, or an alteration such as a wrong dose. A check compares the scores of two variants.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from minimed.errors import InputError
from minimed.judge_checks.perturbations import AUDIT_CHECKS, DOSE, make_variants
from minimed.models.client import ReplayClient
from minimed.types import Benchmark, Completion, Funnel, Instance, digest

AUDIT_MODEL = "audit/references"


def make_audit_benchmark(benchmark: Benchmark, size: int, checks: Sequence[str]) -> tuple[Benchmark, ReplayClient]:
    """Return a benchmark with one instance for each variant, and a client that has the variants as its responses.

    Up to `size` of the original instances are sampled. Each gets the variants that `checks` need, where those can be
    made.
    """
    if not benchmark.task.is_free_text:
        raise InputError(f"{benchmark.name} is scored without judges. Audit them on a scenario that has a jury.")
    shuffled = [instance for instance in benchmark.instances if instance.reference.strip()]
    shuffled.sort(key=lambda instance: digest([instance.id]))  # a shuffle that is the same in every release
    if len({_normalize_reference(instance) for instance in shuffled}) < 2:
        raise InputError(f"{benchmark.name}: an audit needs instances with different references. Give it more.")
    variant_names = {name for check in checks for name in (check, AUDIT_CHECKS[check].base)}
    instances, responses = [], {}
    for index in _sample_indices(shuffled, size):
        instance = shuffled[index]
        # Take the next instance with a different reference. It comes from the whole list rather than the sample, so
        # that a larger audit can reuse the cached verdicts of a smaller one.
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
        numbered=False,  # the ids are no longer row numbers
        funnel=Funnel(read=len(instances)),  # the counts of what was read and dropped
    )
    # It has no `recipe`: no arguments would load it again.
    audit = replace(benchmark, instances=instances, about=about, dropped={}, recipe=None)
    return audit, ReplayClient(AUDIT_MODEL, responses)


def _sample_indices(shuffled: Sequence[Instance], size: int) -> list[int]:
    """Return the sorted indices of up to `size` instances.

    Few references mention a dose, so up to half of the sample is reserved for those. The rest are the earliest others.
    """
    with_dose = [index for index, instance in enumerate(shuffled) if DOSE.search(instance.reference)]
    return sorted(list(dict.fromkeys([*with_dose[: size // 2], *range(len(shuffled))]))[:size])


def _normalize_reference(instance: Instance) -> str:
    """Return the reference in a form that ignores case and spacing."""
    return " ".join(instance.reference.casefold().split())
