"""Compute the log-probability of each continuation after a prefilled start of the response.

The prefill is called a lead. For example, the lead "The number is" might have the continuations "1" to "5".
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

from minimed.models.local.devices import compute_log_softmax, converting_memory_errors
from minimed.models.local.model import LocalModel


@dataclass(frozen=True)
class ContinuationTokens:
    """The tokens of one lead's continuations, up to the first position at which they differ."""

    shared: list[int]  # the tokens before that position: the lead, and any start that the continuations share
    branches: list[int]  # each continuation's token at that position


def tokenize_continuations(local_model: LocalModel, lead: str, continuations: Sequence[str]) -> ContinuationTokens:
    """Tokenize the lead with each continuation, and return the tokens that they share and the first that differ."""
    # The two are tokenized together, since tokenizers differ on whether a digit's token includes the space before it.
    encodings = [local_model.encode(f"{lead} {continuation}", is_fragment=True) for continuation in continuations]
    branch_index = next(index for index, tokens in enumerate(zip(*encodings, strict=False)) if len(set(tokens)) > 1)
    return ContinuationTokens(encodings[0][:branch_index], [tokens[branch_index] for tokens in encodings])


def compute_logprobs(
    local_model: LocalModel, prompt: list[int], tokenized_leads: Sequence[ContinuationTokens]
) -> list[list[float]]:
    """Return, for each lead, the log-probability of each continuation's first differing token.

    Reading the prompt is nearly all of the work, so it is done once for all the leads if the model allows that. Raise
    MemoryError if the prompt does not fit in memory.
    """
    import torch

    with torch.inference_mode(), converting_memory_errors():
        logits_after = _read_prompt(local_model, prompt)
        return [compute_log_softmax(logits_after(lead.shared))[lead.branches].tolist() for lead in tokenized_leads]


def _read_prompt(local_model: LocalModel, prompt: list[int]) -> Callable[[list[int]], Any]:
    """Return a function from the start of a response to the next token's logits, in the way that suits the model."""
    model = local_model.model
    if local_model.seq2seq:
        return _read_prompt_seq2seq(model, prompt)
    if local_model.has_plain_cache:
        return _read_prompt_with_cache(model, prompt, local_model.cache_name)
    return _read_prompt_each_time(model, prompt)


def _read_prompt_seq2seq(model: Any, prompt: list[int]) -> Callable[[list[int]], Any]:
    """Run the encoder on the prompt. Return a function from the start of a response to the next token's logits."""
    encoder_outputs = model.get_encoder()(_to_batch(model, prompt))

    def logits_after(tokens: list[int]) -> Any:
        decoder_input = _to_batch(model, [model.generation_config.decoder_start_token_id, *tokens])
        return model(encoder_outputs=encoder_outputs, decoder_input_ids=decoder_input).logits[0, -1]

    return logits_after


def _read_prompt_with_cache(model: Any, prompt: list[int], cache_name: str) -> Callable[[list[int]], Any]:
    """Cache a decoder-only model's pass over the prompt. Return a function from further tokens to the next logits."""
    # base_model skips the logits, which are not needed here. The prompt's last token is held back, so that
    # `logits_after` has an input even when it is given no tokens.
    cache = model.base_model(_to_batch(model, prompt[:-1]), use_cache=True)[cache_name]

    def logits_after(tokens: list[int]) -> Any:
        return model(_to_batch(model, [prompt[-1], *tokens]), **{cache_name: copy.deepcopy(cache)}).logits[0, -1]

    return logits_after


def _read_prompt_each_time(model: Any, prompt: list[int]) -> Callable[[list[int]], Any]:
    """Return a function from further tokens to the next logits, which makes a whole forward pass with no cache."""
    last_only = {"logits_to_keep": 1} if "logits_to_keep" in signature(model.forward).parameters else {}

    def logits_after(tokens: list[int]) -> Any:
        return model(_to_batch(model, [*prompt, *tokens]), use_cache=False, **last_only).logits[0, -1]

    return logits_after


def _to_batch(model: Any, tokens: list[int]) -> Any:
    import torch

    return torch.tensor([tokens], device=model.device)
