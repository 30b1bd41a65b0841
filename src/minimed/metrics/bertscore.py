"""BERTScore with HELM's settings, on a CPU too."""

from collections.abc import Sequence
from functools import cached_property

from minimed.errors import require_extra
from minimed.local.bertscore import BERTScoreEncoder
from minimed.metrics.metric import InternalGrade, RunMetric, declare_score
from minimed.sources.hub import fetch_model
from minimed.types import Instance

MODEL, LAYER, MAX_TOKENS = "distilbert-base-uncased", 5, 512
METHOD = f"BERTScore used layer {LAYER} of {MODEL}, with no idf and no rescaling."


class BERTScore(RunMetric):
    name = "bertscore"
    declares = (
        declare_score("bertscore_p", prominence="detail"),
        declare_score("bertscore_r", prominence="detail"),
        declare_score("bertscore_f", prominence="main", method=METHOD),
    )

    def check(self, offline: bool, download: bool) -> None:
        require_extra("local", "BERTScore")
        if download:
            fetch_model(MODEL, offline)

    @cached_property
    def encoder(self) -> BERTScoreEncoder:
        return BERTScoreEncoder(fetch_model(MODEL, offline=True), MODEL, LAYER, MAX_TOKENS)

    def score(self, instances: Sequence[Instance], responses: Sequence[str]) -> list[InternalGrade]:
        pairs = [
            (_strip_braces(instance.reference), _strip_braces(response.strip()))
            for instance, response in zip(instances, responses, strict=True)
        ]
        compared = self.encoder.compare(pairs)
        names = [score.name for score in self.declares]
        return [
            InternalGrade(dict(zip(names, values, strict=True)), record_fields={"bertscore_cut": is_truncated})
            for values, is_truncated in compared
        ]


def _strip_braces(text: str) -> str:
    # HELM removes one brace from each end. ROUGE needs no such step, as it ignores punctuation.
    return text.removeprefix("{").removesuffix("}").strip()
