"""Choose which of a benchmark's instances to use, and count those that are kept and dropped.

HELM's subset is the instances that HELM itself evaluates. Each of those has a `helm_position`.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from minimed.errors import InputError
from minimed.formatting import join_truncated, pluralize
from minimed.options import Options
from minimed.scenarios.provenance import add_checksum, add_warnings
from minimed.types import Benchmark, Instance, is_any_label_rare

Item = TypeVar("Item")


def sample_like_helm(instances: Sequence[Item], cap: int) -> Sequence[Item]:
    """Return the random sample of `cap` instances that HELM would take, in the order drawn.

    A larger sample contains every smaller one. With no more than `cap` instances, all are returned in their order.
    """
    if len(instances) <= cap:
        return instances
    from numpy.random import RandomState

    return [instances[index] for index in RandomState(0).choice(len(instances), cap, replace=False)]


def keep_instances(benchmark: Benchmark, kept: Sequence[Instance], reason: str) -> Benchmark:
    """Return the benchmark with only the `kept` instances. Those whose ids are not among them count as dropped."""
    ids, funnel = {instance.id for instance in kept}, benchmark.about.funnel
    names = [f"row {i.id}" if benchmark.about.numbered else i.id for i in benchmark.instances if i.id not in ids]
    if names:
        funnel = replace(funnel, dropped={**funnel.dropped, reason: funnel.dropped.get(reason, 0) + len(names)})
    dropped = {**benchmark.dropped, **dict.fromkeys(names, reason)}
    return replace(benchmark, instances=kept, dropped=dropped, about=replace(benchmark.about, funnel=funnel))


def collapse_repeats(benchmark: Benchmark) -> Benchmark:
    """Merge the instances that have the same prompt, and warn if their labels differ.

    HELM keeps such rows in a dict by prompt, so the merged instance has the first one's position and the last one's
    label. It also keeps the first one's id.
    """
    kept: dict[str, Instance] = {}
    latest_ids: dict[str, str] = {}
    conflicts = []
    for instance in benchmark.instances:
        first = kept.setdefault(instance.prompt, instance)
        if first is not instance:
            kept[instance.prompt] = replace(instance, id=first.id)
        if first.reference != instance.reference:
            conflicts.append(f"rows {latest_ids[instance.prompt]} and {instance.id}")
        latest_ids[instance.prompt] = instance.id
    benchmark = keep_instances(benchmark, list(kept.values()), "repeat")
    if not conflicts:
        return benchmark
    row_list = f": {join_truncated(conflicts)}" if benchmark.about.numbered else ""
    warning = (
        f"The labels differ in {pluralize(len(conflicts), 'pair')} of repeated rows{row_list}. "
        "As in HELM, the last label counts."
    )
    return add_warnings(benchmark, warning)


def mark_helm_subset(benchmark: Benchmark, ids: Iterable[str]) -> Benchmark:
    """Return the benchmark with these instances, in this order, marked as HELM's subset."""
    positions = {id: position for position, id in enumerate(ids)}
    instances = [replace(i, helm_position=positions[i.id]) if i.id in positions else i for i in benchmark.instances]
    return replace(benchmark, instances=instances)


def mark_helm_sample(benchmark: Benchmark, cap: int) -> Benchmark:
    """Return the benchmark with HELM's sample of at most `cap` instances marked as HELM's subset."""
    marked = mark_helm_subset(benchmark, (instance.id for instance in sample_like_helm(benchmark.instances, cap)))
    return replace(marked, about=replace(marked.about, helm_is_sample=len(marked.instances) > cap))


def list_unselected_ids(benchmark: Benchmark) -> set[str]:
    """Return the ids of the instances that a subset or a limit has left out."""
    names = (name for name, reason in benchmark.dropped.items() if reason in ("over_limit", "not_in_helm", "no_answer"))
    return {name.removeprefix("row ") if benchmark.about.numbered else name for name in names}


def select_helm_subset(instances: Sequence[Instance]) -> list[Instance]:
    """Return the instances that are in HELM's subset, in HELM's order."""
    return sorted((i for i in instances if i.helm_position is not None), key=lambda i: i.helm_position or 0)


def apply_selection(benchmark: Benchmark, options: Options) -> Benchmark:
    """Apply `--subset`, `--limit` and `--truncate`, in that order, and record them in the benchmark's `about`."""
    if benchmark.about.task and not benchmark.about.limit:  # a sample could hide a rare label, or make one
        benchmark = replace(benchmark, about=replace(benchmark.about, has_rare_label=_has_rare_label(benchmark)))
    if options.subset and benchmark.about.subset != "helm":
        if not (kept := select_helm_subset(benchmark.instances)):
            raise InputError(f"{benchmark.name} has no instance in HELM's subset. Leave out --subset.")
        earlier_steps = _describe_selection(benchmark)
        benchmark = keep_instances(benchmark, kept, "not_in_helm")
        subset = f"{earlier_steps}+helm".lstrip("+")
        benchmark = replace(benchmark, about=replace(benchmark.about, subset=subset, limit=None))
    if options.limit and options.limit < len(benchmark.instances):
        earlier_steps = _describe_selection(benchmark)
        sample = sample_like_helm(benchmark.instances, options.limit)
        if benchmark.about.subset == "helm" and benchmark.about.helm_is_sample:
            sample = benchmark.instances[: options.limit]
        benchmark = keep_instances(benchmark, sample, "over_limit")
        benchmark = replace(benchmark, about=replace(benchmark.about, subset=earlier_steps, limit=options.limit))
    # If the notes were already truncated to fewer characters, that limit stays.
    if options.truncate and options.truncate < (benchmark.about.truncate or math.inf):
        if benchmark.about.chunk:
            raise InputError(f"{benchmark.name} has `chunk`, so it asks about whole notes. Leave out --truncate.")
        instances = [_truncate_note(instance, options.truncate) for instance in benchmark.instances]
        truncated = sum(new is not old for new, old in zip(instances, benchmark.instances, strict=True))
        about = replace(benchmark.about, truncate=options.truncate, truncated=truncated)
        benchmark = replace(benchmark, instances=instances, about=about)
    return add_checksum(benchmark) if options.subset or options.limit or options.truncate else benchmark


def _has_rare_label(benchmark: Benchmark) -> bool:
    """Return whether a label is rare. If the options vary between instances, a letter has no one meaning."""
    instances = benchmark.instances
    if not benchmark.task.has_classes or len({tuple(i.options.values()) for i in instances}) > 1:
        return False
    return is_any_label_rare(Counter(instance.truth for instance in instances), benchmark.positive)


def _describe_selection(benchmark: Benchmark) -> str:
    """Return the subset and limit that were already applied, such as "helm+limit50", or "" if there are none.

    A stored run may be narrowed again, and its results must then show both steps.
    """
    about = benchmark.about
    return "+".join(filter(None, (about.subset, f"limit{about.limit}" if about.limit else "")))


def _truncate_note(instance: Instance, length: int) -> Instance:
    """Return the instance with its note shortened to `length` characters, or the same object if the note fits.

    The rest of the prompt is kept. Without a `span`, the whole prompt counts as the note.
    """
    if any(len(part.input) > length for part in instance.parts):
        instance = replace(instance, parts=tuple(_truncate_note(part, length) for part in instance.parts))
    start, end = instance.span or (0, len(instance.prompt))
    if end - start <= length:
        return instance
    prompt = instance.prompt[: start + length] + instance.prompt[end:]
    return replace(instance, prompt=prompt, span=(start, start + length))


# The words that the user sees for each stored reason for dropping a row or a note.
DROP_REASONS = {
    "no_header": "no header",
    "empty_sections": "no text on a header's own line",
    "header_case": "header only in another letter case",
    "bad_row": "bad row, skipped",
    "no_answer": "no answer",
    "padding": "no note",
    "repeat": "repeats an earlier row",
    "not_in_helm": "not in HELM's subset",
    "not_in_helm_run": "not in the HELM run",
    "has_image": "needs an image",
    "failed_qc": "not passed by quality control",
    "incomplete": "lacks a part",
    "over_max_length": "longer than max_length",
    "over_limit": "over the limit",
}


def describe_drop_reason(reason: str) -> str:
    """Return the words for a reason to drop a row or a note. A custom scenario's reason is shown as it is."""
    return DROP_REASONS.get(reason, reason)


def count_instances(benchmark: Benchmark, list_dropped: bool) -> dict[str, Any]:
    """Return what `minimed count` reports for a benchmark. `list_dropped` adds each dropped item with its reason."""
    instances, about = benchmark.instances, benchmark.about
    counts: dict[str, Any] = {"scenario": benchmark.name, about.funnel.unit: about.funnel.read}
    counts |= {"instances": len(instances), "dropped": about.funnel.dropped}
    if parts := [part for instance in instances for part in instance.parts]:
        counts |= {"notes": len({part.cluster for part in parts}), "prompts": len(parts)}
    if sections := Counter(instance.section for instance in instances if instance.section):
        counts["reference_from"] = dict(sections.most_common())
    counts |= benchmark.task.count_references(benchmark)
    if about.funnel.unit == "rows":
        counts["repeats"] = about.funnel.repeats
    counts["helm_instances"] = len(select_helm_subset(instances)) or None
    if list_dropped:
        counts["dropped_items"] = dict(benchmark.dropped)
    return counts | {"commit": about.commit or None, "private": about.private}
