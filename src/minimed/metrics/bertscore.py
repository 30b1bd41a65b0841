"""BERTScore with HELM's settings, on a CPU too."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from minimed.errors import require_extra
from minimed.local.devices import in_batches, load_model
from minimed.sources.hub import model_folder
from minimed.types import Instance

MODEL, LAYER, MAX_TOKENS = "distilbert-base-uncased", 5, 512
NAMES = ("bertscore_p", "bertscore_r", "bertscore_f")
CUT = "bertscore_cut"  # 1 when either text was cut; a run counts these rather than scoring them
GPU_TOKENS = 64 * MAX_TOKENS


class BERTScore:
    name = "bertscore"

    def __init__(self, offline: bool) -> None:
        require_extra("local", "BERTScore")
        self.offline = offline

    def prepare(self) -> None:
        model_folder(MODEL, self.offline)

    @cached_property
    def loaded(self) -> tuple[Any, Any]:
        tokenizer, model = load_model(model_folder(MODEL, self.offline), MODEL, "AutoModel", n_layers=LAYER)
        tokenizer.model_max_length = MAX_TOKENS
        return tokenizer, model

    def score(self, instances: Sequence[Instance], replies: Sequence[str]) -> list[dict[str, float]]:
        from bert_score.utils import bert_cos_score_idf

        tokenizer, model = self.loaded
        pairs = [(_bare(i.reference), _bare(reply.strip())) for i, reply in zip(instances, replies, strict=True)]
        lengths = [[len(tokenizer.encode(text)) for text in pair] for pair in pairs]
        # Two tokens are the markers alone. bert-score would crash on such a text.
        filled = [n for n, both in enumerate(lengths) if min(both) > 2]
        weights = defaultdict(lambda: 1.0, {tokenizer.cls_token_id: 0.0, tokenizer.sep_token_id: 0.0})
        on_cpu = model.device.type == "cpu"

        def compare(batch: list[int]) -> Any:
            references, texts = map(list, zip(*(pairs[filled[at]] for at in batch), strict=True))
            # On a CPU, padding costs more than batching saves; alone, a text also scores the same on every run.
            size = 1 if on_cpu else len(batch)
            return bert_cos_score_idf(model, references, texts, tokenizer, weights, False, size, model.device).tolist()

        scores = [dict.fromkeys(NAMES, 0.0) | {CUT: float(max(both) > MAX_TOKENS)} for both in lengths]
        for at, values in in_batches([min(max(lengths[n]), MAX_TOKENS) for n in filled], GPU_TOKENS, compare):
            scores[filled[at]] |= zip(NAMES, values, strict=True)
        return scores


def _bare(text: str) -> str:
    # HELM removes one brace from each end. ROUGE needs no such step, as it ignores punctuation.
    return text.removeprefix("{").removesuffix("}").strip()
