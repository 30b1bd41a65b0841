"""Decoding many prompts at once."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from minimed.local.devices import COMPUTE_LOCK, run_in_batches
from minimed.types import digest

PADDED_BATCH_TOKENS = {"cpu": 4_000, "mps": 12_000, "cuda": 128_000}
# Models whose layers all attend to the whole prompt in the plain way.
PLAIN_ATTENTION = ("llama", "mistral", "qwen2", "qwen3")
MAX_ROWS, MAX_CACHE_BYTES = 32, 2 << 30
MIN_PREFIX_TOKENS = 8  # tokens that are worth a pass of their own


@dataclass(frozen=True)
class DecodingConfig:
    max_tokens: int
    end_tokens: Collection[int]
    watched_tokens: Sequence[int] = ()  # tokens whose probability of coming first is wanted
    temperature: float = 0.0
    seed: int = 0

    def make_sampler(self, prompt: list[int]) -> Callable[[Any], Any]:
        """Adds Gumbel noise to one row's logits, so that taking the largest is a draw at this temperature.

        Each prompt has dice of its own, so its reply does not depend on the others.
        """
        import torch

        if not self.temperature:
            return lambda logits: logits
        rng = torch.Generator().manual_seed(int(digest([self.seed, prompt])[:15], 16))

        def add_noise(logits: Any) -> Any:
            noise = -torch.empty(logits.shape, dtype=torch.float64).exponential_(generator=rng).log()
            return logits + self.temperature * noise.float().to(logits.device)

        return add_noise


@dataclass(frozen=True)
class Generation:
    tokens: list[int]
    first: list[float]  # for each watched token


def decode(model: Any, prompts: Sequence[list[int]], config: DecodingConfig) -> Iterator[tuple[int, Generation]]:
    """With each prompt's index, in any order."""
    has_sliding_window = getattr(model.config, "sliding_window", None)
    has_plain_attention = model.config.model_type in PLAIN_ATTENTION and not has_sliding_window
    rope_parameters = str(getattr(model.config.get_text_config(), "rope_parameters", ""))
    # These kinds of rotary positions depend on the longest row in the batch, so each prompt goes alone.
    if any(kind in rope_parameters for kind in ("dynamic", "longrope")):
        return _decode_padded(model, prompts, config, batch_tokens=1)
    if model.device.type == "cpu" and has_plain_attention:
        return _decode_unpadded(model, prompts, config)
    return _decode_padded(model, prompts, config, PADDED_BATCH_TOKENS[model.device.type])


def _compute_watched_probabilities(logits: Any, config: DecodingConfig) -> Any:
    """A list for each row."""
    return logits.double().softmax(-1)[:, list(config.watched_tokens)].tolist()


def _decode_padded(
    model: Any, prompts: Sequence[list[int]], config: DecodingConfig, batch_tokens: int
) -> Iterator[tuple[int, Generation]]:
    import torch
    from torch.nn.utils.rnn import pad_sequence

    seq2seq = model.config.is_encoder_decoder
    side = "right" if seq2seq else "left"

    def generate_batch(batch: list[int]) -> list[Generation]:
        first_probabilities: list[list[float]] = []
        samplers = [config.make_sampler(prompts[index]) for index in batch]

        def process_logits(_: Any, logits: Any) -> Any:
            if not first_probabilities:
                first_probabilities.extend(_compute_watched_probabilities(logits.cpu(), config))
            return torch.stack([sampler(row) for sampler, row in zip(samplers, logits, strict=True)])

        rows = [torch.tensor(prompts[index], device=model.device) for index in batch]
        inputs = pad_sequence(rows, batch_first=True, padding_side=side)
        output = model.generate(
            input_ids=inputs,
            attention_mask=pad_sequence([torch.ones_like(row) for row in rows], batch_first=True, padding_side=side),
            max_new_tokens=config.max_tokens,
            do_sample=False,
            num_beams=1,
            use_cache=config.max_tokens > 1,
            pad_token_id=0,
            eos_token_id=sorted(config.end_tokens) or None,
            logits_processor=[process_logits],
        )
        return list(map(Generation, output[:, 1 if seq2seq else inputs.shape[1] :].tolist(), first_probabilities))

    return run_in_batches([len(prompt) + config.max_tokens for prompt in prompts], batch_tokens, generate_batch)


@dataclass(eq=False)
class _Row:
    index: int
    cache_size: int  # tokens whose keys and values are kept; 0 when no later step will read them
    prefix: "_Row | None" = None
    length: int = 0
    sampler: Callable[[Any], Any] = lambda logits: logits
    generated: list[int] = field(default_factory=list)
    first: list[float] = field(default_factory=list)
    cache: dict[int, Any] = field(default_factory=dict)  # each layer's keys and values


def _decode_unpadded(
    model: Any, prompts: Sequence[list[int]], config: DecodingConfig
) -> Iterator[tuple[int, Generation]]:
    """On a CPU, padding and the copying of a growing cache cost more than a batch saves.

    So each prompt is read alone and keeps its own keys and values, and only the weights' products are shared.
    """
    _use_custom_attention(model)
    token_bytes = sum(8 * layer.self_attn.k_proj.out_features for layer in model.base_model.layers)
    prefix = _cache_shared_prefix(model, prompts)
    waiting: deque[_Row] = deque()
    for index, prompt in enumerate(prompts):
        cache_size = len(prompt) + config.max_tokens if config.max_tokens > 1 else 0
        waiting.append(_Row(index, cache_size, prefix, prefix.length if prefix else 0, config.make_sampler(prompt)))
    active: list[_Row] = []
    while waiting or active:
        if waiting and _has_room(active, waiting[0], token_bytes):
            row = waiting.popleft()
            active.append(row)
            logits = _run_step(model, [row], [prompts[row.index][row.length :]])
            (row.first,) = _compute_watched_probabilities(logits, config)
        else:
            _run_step(model, active, [row.generated[-1:] for row in active])
        finished = [
            row for row in active if row.generated[-1] in config.end_tokens or len(row.generated) == config.max_tokens
        ]
        for row in finished:
            active.remove(row)
            yield row.index, Generation(row.generated, row.first)


def _cache_shared_prefix(model: Any, prompts: Sequence[list[int]]) -> _Row | None:
    """The chat template and the instructions, read once."""
    columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
    tokens = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
    if len(prompts) < 2 or len(tokens) < MIN_PREFIX_TOKENS:
        return None
    prefix = _Row(-1, len(tokens))
    _run_step(model, [prefix], [tokens])
    return prefix


def _use_custom_attention(model: Any) -> None:
    import transformers

    with COMPUTE_LOCK:
        transformers.AttentionInterface.register("minimed", _attend)
        transformers.AttentionMaskInterface.register("minimed", transformers.AttentionMaskInterface()["sdpa"])
        model.set_attn_implementation("minimed")


def _has_room(active: Sequence[_Row], row: _Row, token_bytes: int) -> bool:
    if not active:
        return True
    return len(active) < MAX_ROWS and token_bytes * sum(other.cache_size for other in (*active, row)) <= MAX_CACHE_BYTES


def _run_step(model: Any, rows: list[_Row], tokens: list[list[int]]) -> Any:
    """Feed each row its tokens, and choose its next one. Returns the logits that it was chosen from."""
    import torch

    positions = torch.tensor([[row.length] for row in rows]) + torch.arange(len(tokens[0]))
    with COMPUTE_LOCK, torch.inference_mode():
        output = model(torch.tensor(tokens), position_ids=positions, use_cache=False, logits_to_keep=1, rows=rows)
    for row, logits in zip(rows, output.logits[:, -1], strict=True):
        row.length += len(tokens[0])
        row.generated.append(int(row.sampler(logits).argmax()))
    return output.logits[:, -1]


def _attend(module: Any, query: Any, key: Any, value: Any, mask: Any, rows: Sequence[_Row] = (), **options: Any) -> Any:
    """An attention function for transformers. Tensors are (row, head, token, feature)."""
    import torch
    import transformers
    from torch.nn.functional import pad, scaled_dot_product_attention

    if not rows:
        return transformers.AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    outputs, new_tokens = [], query.shape[2]
    for index, row in enumerate(rows):
        keys_and_values = torch.stack((key[index : index + 1], value[index : index + 1]))
        keys, values = _update_cache(row, module.layer_idx, keys_and_values)
        # The fast causal kernel starts its mask at the first token, so blank queries stand in for the prefix.
        queries = pad(query[index : index + 1], (0, 0, row.length, 0)) if new_tokens > 1 else query[index : index + 1]
        settings = {"is_causal": new_tokens > 1, "scale": options.get("scaling"), "enable_gqa": True}
        outputs.append(scaled_dot_product_attention(queries, keys, values, **settings)[:, :, -new_tokens:])
    return torch.cat(outputs).transpose(1, 2).contiguous(), None


def _update_cache(row: _Row, layer: int, new: Any) -> Any:
    """The keys and values of all of a row's tokens, with these new ones at the end."""
    end = row.length + new.shape[3]
    cache = row.cache.get(layer)
    if cache is None:
        cache = new.new_empty(*new.shape[:3], max(row.cache_size, end), new.shape[4])
        if row.prefix:
            cache[:, :, :, : row.length] = row.prefix.cache[layer]
        if row.cache_size:
            row.cache[layer] = cache
    cache[:, :, :, row.length : end] = new
    return cache[:, :, :, :end]
