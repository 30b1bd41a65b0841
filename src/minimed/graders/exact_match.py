"""Score whether a response equals its reference, as HELM's exact match does."""

from collections.abc import Sequence

from minimed.graders.grader import TextMetric, declare_score
from minimed.types import Instance

METHOD = "exact_match takes only the bare answer, such as a capital letter."
EXACT_MATCH = declare_score("exact_match", proportion=True, prominence="main", method=METHOD)


class ExactMatch(TextMetric):
    """Exact match as a metric for free text. Multiple choice gives the same score through its task type."""

    name = "exact_match"
    declares = (EXACT_MATCH,)

    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[dict[str, float]]:
        pairs = zip(instances, responses, strict=True)
        return [{EXACT_MATCH.name: float(is_exact_match(instance, response))} for instance, response in pairs]


def is_exact_match(instance: Instance, response: str) -> bool:
    """Return whether the response is the reference, apart from spaces around either."""
    return response.strip() == instance.reference.strip()
