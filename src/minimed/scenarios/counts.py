"""What `minimed count` reports."""

from collections import Counter
from typing import Any

from minimed.scenarios.selection import select_helm_subset
from minimed.types import Benchmark

DROP_REASONS = {
    "no_header": "no header",
    "empty_sections": "every section empty, or on the next line",
    "header_case": "header only in another letter case",
    "bad_row": "bad row, skipped",
    "no_answer": "no answer",
    "padding": "no note",
    "repeat": "repeats an earlier row",
    "not_in_helm": "not in HELM's subset",
    "not_in_helm_run": "not in the HELM run",
    "over_limit": "over the limit",
}


def count_instances(benchmark: Benchmark, list_dropped: bool) -> dict[str, Any]:
    instances, about = benchmark.instances, benchmark.about
    counts: dict[str, Any] = {"scenario": benchmark.name, about.funnel.unit: about.funnel.read}
    counts |= {"instances": len(instances), "dropped": about.funnel.dropped}
    if sections := Counter(instance.section for instance in instances if instance.section):
        counts["reference_from"] = dict(sections.most_common())
    if benchmark.classes:
        labels = Counter(instance.truth for instance in instances)
        counts["labels"] = {name: labels[name] for name in benchmark.classes}
    else:
        counts["leaked"] = sum(instance.leaked for instance in instances)
    if about.funnel.unit == "rows":
        counts["repeats"] = about.funnel.repeats
    counts["helm_instances"] = len(select_helm_subset(instances)) or None
    if list_dropped:
        counts["dropped_items"] = dict(benchmark.dropped)
    return counts | {"commit": about.commit or None, "private": about.private}
