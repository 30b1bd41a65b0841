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


def tokenize_continuations(local_model: LocalModel, lead: str, continuations: Sequence[str]) -> ContinuationTokens:
    # Spelled whole, since tokenizers differ on whether a digit takes the space before it.
    encodings = [local_model.encode(f"{lead} {continuation}", whole=False) for continuation in continuations]
    branch_index = next(index for index, tokens in enumerate(zip(*encodings, strict=False)) if len(set(tokens)) > 1)
    return ContinuationTokens(encodings[0][:branch_index], [tokens[branch_index] for tokens in encodings])


def compute_logprobs(
    local_model: LocalModel, prompt: list[int], tokenized_leads: Sequence[ContinuationTokens]
) -> list[list[float]]:
    """The log-probability of each branch of each fork. The prompt, which is nearly all of the work, is read once."""
    import torch

    with torch.inference_mode():
        read_prompt = _read_prompt_seq2seq if local_model.seq2seq else _read_prompt_causal
        logits_after = read_prompt(local_model.model, prompt)
        return [
            logits_after(tokenized.shared).double().log_softmax(-1)[tokenized.branches].tolist()
            for tokenized in tokenized_leads
        ]


def _read_prompt_seq2seq(model: Any, prompt: list[int]) -> Callable[[list[int]], Any]:
    encoder_outputs = model.get_encoder()(_to_batch(model, prompt))

    def logits_after(tokens: list[int]) -> Any:
        decoder_input = _to_batch(model, [model.generation_config.decoder_start_token_id, *tokens])
        return model(encoder_outputs=encoder_outputs, decoder_input_ids=decoder_input).logits[0, -1]

    return logits_after


def _read_prompt_causal(model: Any, prompt: list[int]) -> Callable[[list[int]], Any]:
    # The name differs between releases of transformers 5.
    cache_name = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
    # base_model leaves out the logits, which nobody reads here. The last token waits, as a fork may share none.
    prompt_cache = model.base_model(_to_batch(model, prompt[:-1]), use_cache=True)[cache_name]

    def logits_after(tokens: list[int]) -> Any:
        return model(_to_batch(model, [prompt[-1], *tokens]), **{cache_name: copy.deepcopy(prompt_cache)}).logits[0, -1]

    return logits_after


def _to_batch(model: Any, tokens: list[int]) -> Any:
    import torch

    return torch.tensor([tokens], device=model.device)
