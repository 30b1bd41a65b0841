"""How probable each of a few continuations is, after an opening that is put in the model's mouth."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

from minimed.local.model import LocalModel


@dataclass(frozen=True)
class ContinuationTokens:
    """The tokens that the continuations of one lead share, and the one at which each parts from the rest."""

    shared: list[int]
    branches: list[int]


def tokenize_continuations(weights: LocalModel, lead: str, continuations: Sequence[str]) -> ContinuationTokens:
    # Spelled whole, since tokenizers differ on whether a digit takes the space before it.
    spelled = [weights.encode(f"{lead} {continuation}", whole=False) for continuation in continuations]
    at = next(n for n, tokens in enumerate(zip(*spelled, strict=False)) if len(set(tokens)) > 1)
    return ContinuationTokens(spelled[0][:at], [tokens[at] for tokens in spelled])


def compute_logprobs(weights: LocalModel, prompt: list[int], forks: Sequence[ContinuationTokens]) -> list[list[float]]:
    """The log-probability of each branch of each fork. The prompt, which is nearly all of the work, is read once."""
    import torch

    with torch.inference_mode():
        logits_after = _encoded(weights.model, prompt) if weights.seq2seq else _cached(weights.model, prompt)
        return [logits_after(fork.shared).double().log_softmax(-1)[fork.branches].tolist() for fork in forks]


def _encoded(model: Any, prompt: list[int]) -> Callable[[list[int]], Any]:
    read = model.get_encoder()(_batch(model, prompt))

    def logits_after(tokens: list[int]) -> Any:
        written = _batch(model, [model.generation_config.decoder_start_token_id, *tokens])
        return model(encoder_outputs=read, decoder_input_ids=written).logits[0, -1]

    return logits_after


def _cached(model: Any, prompt: list[int]) -> Callable[[list[int]], Any]:
    # The name differs between releases of transformers 5.
    cache = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
    # base_model leaves out the logits, which nobody reads here. The last token waits, as a fork may share none.
    read = model.base_model(_batch(model, prompt[:-1]), use_cache=True)[cache]

    def logits_after(tokens: list[int]) -> Any:
        return model(_batch(model, [prompt[-1], *tokens]), **{cache: copy.deepcopy(read)}).logits[0, -1]

    return logits_after


def _batch(model: Any, tokens: list[int]) -> Any:
    import torch

    return torch.tensor([tokens], device=model.device)
