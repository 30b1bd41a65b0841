"""HELM's exact match, and for multiple choice the same as a careful reader would score it."""

from collections.abc import Sequence

from minimed.metrics.letters import extract_letter
from minimed.metrics.metric import RunMetric, declare_score
from minimed.types import Instance

METHOD = "exact_match takes only the bare answer, such as a capital letter."
EXACT_MATCH = declare_score("exact_match", proportion=True, prominence="main", method=METHOD)
ANSWER_MATCH = declare_score("answer_match", proportion=True)


class ExactMatch(RunMetric):
    name = "exact_match"
    declares = (EXACT_MATCH, ANSWER_MATCH)

    def read(self, instance: Instance, reply: str) -> str | None:
        return extract_letter(reply, instance.options) if instance.options else None

    def score(self, instances: Sequence[Instance], replies: Sequence[str]) -> list[dict[str, float]]:
        return [_matches(instance, reply) for instance, reply in zip(instances, replies, strict=True)]


def _matches(instance: Instance, reply: str) -> dict[str, float]:
    exact = reply.strip() == instance.reference.strip()
    if not instance.options:
        return {EXACT_MATCH.name: float(exact)}
    read = exact or extract_letter(reply, instance.options) == instance.reference
    return {EXACT_MATCH.name: float(exact), ANSWER_MATCH.name: float(read)}
