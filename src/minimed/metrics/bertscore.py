"""BERTScore with HELM's settings, on a CPU too."""

from collections.abc import Sequence
from functools import cached_property

from minimed.errors import require_extra
from minimed.local.similarity import Encoder
from minimed.metrics.metric import RunMetric, share
from minimed.settings import Settings
from minimed.sources.hub import model_folder
from minimed.types import Instance

MODEL, LAYER, MAX_TOKENS = "distilbert-base-uncased", 5, 512
METHOD = f"BERTScore used layer {LAYER} of {MODEL}, with no idf and no rescaling."
CUT = "bertscore_cut"  # 1 when either text was cut; a run counts these rather than scoring them


class BERTScore(RunMetric):
    name = "bertscore"
    declares = (
        share("bertscore_p", prominence="detail"),
        share("bertscore_r", prominence="detail"),
        share("bertscore_f", prominence="main", method=METHOD),
    )

    def check(self, settings: Settings, download: bool) -> None:
        require_extra("local", "BERTScore")
        if download:
            model_folder(MODEL, settings.offline)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(model_folder(MODEL, offline=True), MODEL, LAYER, MAX_TOKENS)

    def score(self, instances: Sequence[Instance], replies: Sequence[str]) -> list[dict[str, float]]:
        pairs = [(_bare(i.reference), _bare(reply.strip())) for i, reply in zip(instances, replies, strict=True)]
        compared = self.encoder.compare(pairs)
        names = [score.name for score in self.declares]
        return [dict(zip(names, values, strict=True)) | {CUT: float(cut)} for values, cut in compared]


def _bare(text: str) -> str:
    # HELM removes one brace from each end. ROUGE needs no such step, as it ignores punctuation.
    return text.removeprefix("{").removesuffix("}").strip()
