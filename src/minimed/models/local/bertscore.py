"""Compute BERTScore, the similarity of two texts' token embeddings, with the `bert-score` package."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minimed.models.local.devices import load_model, run_in_batches

TEXTS_PER_BATCH = 64  # at the full length of max_tokens; a batch holds more if they are shorter


class BERTScoreEncoder:
    """The model that embeds the texts. It is loaded up to `layer`, and reads at most `max_tokens` of each text."""

    def __init__(self, folder: Path, name: str, layer: int, max_tokens: int) -> None:
        self.tokenizer, self.model = load_model(folder, name, "AutoModel", n_layers=layer)
        self.tokenizer.model_max_length = self.max_tokens = max_tokens

    def compare(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[list[float], bool]]:
        """Return [precision, recall, F1] for each (reference, text) pair, and whether either text was truncated.

        A pair with an empty text gets zeros.
        """
        from bert_score.utils import bert_cos_score_idf

        tokenizer, model = self.tokenizer, self.model
        encoded = [[tokenizer.encode(text) for text in pair] for pair in pairs]
        lengths = [list(map(len, pair)) for pair in encoded]
        # There is no IDF weighting: every token counts the same, except [CLS] and [SEP].
        uncounted = {tokenizer.cls_token_id, tokenizer.sep_token_id}
        token_weights = defaultdict(lambda: 1.0, dict.fromkeys(uncounted, 0.0))
        # A text with no other tokens counts as empty. bert-score would crash on it.
        non_empty = [
            index
            for index, pair in enumerate(encoded)
            if all(set(tokens[: self.max_tokens - 1]) - uncounted for tokens in pair)
        ]
        to_score = [pairs[index] for index in non_empty]

        def compute(batch: list[int]) -> Any:
            references = [to_score[position][0] for position in batch]
            texts = [to_score[position][1] for position in batch]
            # On a CPU, padding costs more than batching saves. Unbatched, a text also scores the same on every run.
            size = 1 if model.device.type == "cpu" else len(batch)
            return bert_cos_score_idf(
                model, references, texts, tokenizer, token_weights, verbose=False, batch_size=size, device=model.device
            ).tolist()

        values = [[0.0, 0.0, 0.0] for _ in pairs]
        sizes = [min(max(lengths[index]), self.max_tokens) for index in non_empty]
        for position, computed in run_in_batches(sizes, TEXTS_PER_BATCH * self.max_tokens, compute):
            values[non_empty[position]] = computed
        return [
            (scores, max(pair_lengths) > self.max_tokens) for scores, pair_lengths in zip(values, lengths, strict=True)
        ]
