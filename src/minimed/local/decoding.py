"""Greedy decoding of many prompts at once. Both ways give each prompt's index and its new tokens."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from minimed.local.devices import COMPUTE, in_batches

Decoded = Iterator[tuple[int, list[int]]]

PADDED_TOKENS = {"cpu": 4_000, "mps": 12_000, "cuda": 128_000}
# Models whose layers all attend to the whole prompt in the plain way.
PLAIN_ATTENTION = ("llama", "mistral", "qwen2", "qwen3")
ROWS, ROWS_BYTES = 32, 2 << 30


def decode(model: Any, prompts: Sequence[list[int]], budget: int, ends: Collection[int]) -> Decoded:
    config = model.config
    plain = config.model_type in PLAIN_ATTENTION and not getattr(config, "sliding_window", None)
    # These kinds of rotary positions depend on the longest row in the batch, so each prompt goes alone.
    if any(kind in str(getattr(config.get_text_config(), "rope_parameters", "")) for kind in ("dynamic", "longrope")):
        return _padded(model, prompts, budget, ends, batch_tokens=1)
    if model.device.type == "cpu" and plain:
        return _unpadded(model, prompts, budget, ends)
    return _padded(model, prompts, budget, ends, PADDED_TOKENS[model.device.type])


def _padded(model: Any, prompts: Sequence[list[int]], budget: int, ends: Collection[int], batch_tokens: int) -> Decoded:
    import torch
    from torch.nn.utils.rnn import pad_sequence

    seq2seq = model.config.is_encoder_decoder
    side = "right" if seq2seq else "left"

    def write(batch: list[int]) -> Any:
        rows = [torch.tensor(prompts[index], device=model.device) for index in batch]
        inputs = pad_sequence(rows, batch_first=True, padding_side=side)
        output = model.generate(
            input_ids=inputs,
            attention_mask=pad_sequence([torch.ones_like(row) for row in rows], batch_first=True, padding_side=side),
            max_new_tokens=budget,
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            pad_token_id=0,
            eos_token_id=sorted(ends) or None,
        )
        return output[:, 1 if seq2seq else inputs.shape[1] :].tolist()

    return in_batches([len(prompt) + budget for prompt in prompts], batch_tokens, write)


@dataclass(eq=False)
class _Row:
    index: int
    room: int
    length: int = 0
    written: list[int] = field(default_factory=list)
    memory: dict[int, Any] = field(default_factory=dict)  # each layer's keys and values


def _unpadded(model: Any, prompts: Sequence[list[int]], budget: int, ends: Collection[int]) -> Decoded:
    """On a CPU, padding and the copying of a growing cache cost more than a batch saves.

    So each prompt is read alone and keeps its own keys and values, and only the weights' products are shared.
    """
    _use_own_attention(model)
    token_bytes = sum(8 * layer.self_attn.k_proj.out_features for layer in model.base_model.layers)
    waiting = deque(_Row(index, len(prompt) + budget) for index, prompt in enumerate(prompts))
    active: list[_Row] = []
    while waiting or active:
        if waiting and _has_room(active, waiting[0], token_bytes):
            row = waiting.popleft()
            active.append(row)
            _step(model, [row], [prompts[row.index]])
        else:
            _step(model, active, [row.written[-1:] for row in active])
        finished = [row for row in active if row.written[-1] in ends or len(row.written) == budget]
        for row in finished:
            active.remove(row)
            yield row.index, row.written


def _use_own_attention(model: Any) -> None:
    import transformers

    with COMPUTE:
        transformers.AttentionInterface.register("minimed", _attend)
        transformers.AttentionMaskInterface.register("minimed", transformers.AttentionMaskInterface()["sdpa"])
        model.set_attn_implementation("minimed")


def _has_room(active: Sequence[_Row], row: _Row, token_bytes: int) -> bool:
    if not active:
        return True
    return len(active) < ROWS and token_bytes * sum(r.room for r in (*active, row)) <= ROWS_BYTES


def _step(model: Any, rows: list[_Row], tokens: list[list[int]]) -> None:
    """Feed each row its tokens, and note the likeliest next one."""
    import torch

    positions = torch.tensor([[row.length] for row in rows]) + torch.arange(len(tokens[0]))
    with COMPUTE, torch.inference_mode():
        output = model(torch.tensor(tokens), position_ids=positions, use_cache=False, logits_to_keep=1, rows=rows)
    for row, token in zip(rows, output.logits[:, -1].argmax(-1).tolist(), strict=True):
        row.length += len(tokens[0])
        row.written.append(token)


def _attend(module: Any, query: Any, key: Any, value: Any, mask: Any, rows: Sequence[_Row] = (), **options: Any) -> Any:
    """An attention function for transformers. Tensors are (row, head, token, feature)."""
    import torch
    import transformers

    if not rows:
        return transformers.AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    outputs, new = [], query.shape[2]
    for at, row in enumerate(rows):
        if not row.length:
            row.memory[module.layer_idx] = key.new_empty(2, 1, key.shape[1], row.room, key.shape[3])
        keys, values = row.memory[module.layer_idx][:, :, :, : row.length + new]
        keys[0, :, row.length :], values[0, :, row.length :] = key[at], value[at]
        settings = {"is_causal": new > 1, "scale": options.get("scaling"), "enable_gqa": True}
        outputs.append(torch.nn.functional.scaled_dot_product_attention(query[at : at + 1], keys, values, **settings))
    return torch.cat(outputs).transpose(1, 2).contiguous(), None
