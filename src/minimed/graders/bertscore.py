"""Compute BERTScore with HELM's settings. It runs on a CPU as well as on a GPU."""

from collections.abc import Sequence
from functools import cached_property

from minimed.data.sources.hub import fetch_model
from minimed.errors import require_extra
from minimed.graders.grader import TextMetric, declare_score
from minimed.models.local.bertscore import BERTScoreEncoder
from minimed.types import Grade, Instance

MODEL, LAYER, MAX_TOKENS = "distilbert-base-uncased", 5, 512
METHOD = f"BERTScore used layer {LAYER} of {MODEL}, with no idf and no rescaling."


class BERTScore(TextMetric):
    """Gives the precision, recall and F1 of a response against its reference, from their tokens' embeddings."""

    name = "bertscore"
    declares = (
        declare_score("bertscore_p", prominence="detail"),  # left out of short tables
        declare_score("bertscore_r", prominence="detail"),
        declare_score("bertscore_f", prominence="main", method=METHOD),
    )

    def check(self, offline: bool, download: bool) -> None:
        """Raise InputError if the "local" extra is not installed. If `download` is true, also fetch the model."""
        require_extra("local", "BERTScore")
        if download:
            fetch_model(MODEL, offline)

    @cached_property
    def encoder(self) -> BERTScoreEncoder:
        """The embedding model, which is loaded on first use from the files that `check` fetched."""
        return BERTScoreEncoder(fetch_model(MODEL, offline=True), MODEL, LAYER, MAX_TOKENS)

    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[Grade]:
        """Return each response's scores. `bertscore_cut` records whether a text was truncated to MAX_TOKENS."""
        pairs = [
            (_strip_braces(instance.reference), _strip_braces(response.strip()))
            for instance, response in zip(instances, responses, strict=True)
        ]
        compared = self.encoder.compare(pairs)
        names = [score.name for score in self.declares]
        return [
            Grade(dict(zip(names, values, strict=True)), data={"bertscore_cut": is_truncated})
            for values, is_truncated in compared
        ]


def _strip_braces(text: str) -> str:
    """Remove one brace from each end, as HELM does, and then the whitespace."""
    return text.removeprefix("{").removesuffix("}").strip()
