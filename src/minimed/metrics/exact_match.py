"""HELM's exact match, and for multiple choice the same as a careful reader would score it."""

from collections.abc import Sequence

from minimed.metrics.answer_extraction.letters import extract_letter
from minimed.metrics.metric import RunMetric, declare_score
from minimed.types import Instance

METHOD = "exact_match takes only the bare answer, such as a capital letter."
EXACT_MATCH = declare_score("exact_match", proportion=True, prominence="main", method=METHOD)
ANSWER_MATCH = declare_score("answer_match", proportion=True)


class ExactMatch(RunMetric):
    name = "exact_match"
    declares = (EXACT_MATCH, ANSWER_MATCH)

    def read(self, instance: Instance, response: str) -> str | None:
        return extract_letter(response, instance.options) if instance.options else None

    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[dict[str, float]]:
        return [_matches(instance, response) for instance, response in zip(instances, responses, strict=True)]


def _matches(instance: Instance, response: str) -> dict[str, float]:
    exact = response.strip() == instance.reference.strip()
    if not instance.options:
        return {EXACT_MATCH.name: float(exact)}
    read = exact or extract_letter(response, instance.options) == instance.reference
    return {EXACT_MATCH.name: float(exact), ANSWER_MATCH.name: float(read)}
