"""Generate tokens for many prompts at once with a transformers model.

There are two paths. The padded one passes batches to transformers' `generate`, and suits any model. The unpadded one is
a custom loop that is faster for Llama-like models on a CPU. A row is one prompt in a batch, and its cache holds the
attention keys and values of its tokens (the KV cache).
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from minimed.models.local.devices import COMPUTE_LOCK, compute_log_softmax, run_in_batches
from minimed.types import digest

# The most tokens in a padded batch on each device, counting the padding and the tokens to be generated.
PADDED_BATCH_TOKENS = {"cpu": 4_000, "mps": 12_000, "cuda": 128_000}
# Model types whose layers all use ordinary causal attention over the whole prompt, as the unpadded path requires.
PLAIN_ATTENTION_MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3")
MAX_ROWS, MAX_CACHE_BYTES = 32, 2 << 30  # limits on the rows that the unpadded path decodes together
CACHE_GROWTH = 256  # the tokens that are added to a row's cache when it is full
MIN_PREFIX_TOKENS = 8  # a shorter shared prefix is not worth a separate forward pass


@dataclass(frozen=True)
class DecodingConfig:
    """How to choose tokens, and when to stop. A temperature of 0 means greedy decoding."""

    max_tokens: int
    end_tokens: Collection[int]  # any of these ends a response
    watched_tokens: Sequence[int] = ()  # report the probability that each of these is the first token
    temperature: float = 0.0
    seed: int = 0
    context: float = math.inf  # the most tokens in a prompt and its response together
    expected_tokens: int | None = None  # the likely length of a response, if it is far below `max_tokens`
    should_stop: Callable[[int, list[int]], bool] | None = None  # gets a prompt's index and its tokens so far

    def get_limit(self, prompt: list[int]) -> int:
        """Return the most tokens that may follow this prompt."""
        return int(min(self.max_tokens, self.context - len(prompt)))

    def is_finished(self, index: int, prompt: list[int], tokens: list[int]) -> bool:
        """Return whether the response to the prompt with this index ends with these tokens."""
        if tokens[-1] in self.end_tokens or len(tokens) >= self.get_limit(prompt):
            return True
        return bool(self.should_stop and self.should_stop(index, tokens))

    def make_sampler(self, prompt: list[int]) -> Callable[[Any], Any]:
        """Return a sampler for one prompt. It is seeded by the prompt, so results do not depend on batching.

        The sampler adds Gumbel noise to a row's logits, so that their argmax is a random draw at this temperature.
        """
        import torch

        if not self.temperature:
            return lambda logits: logits
        rng = torch.Generator().manual_seed(int(digest([self.seed, prompt])[:15], 16))

        def add_noise(logits: Any) -> Any:
            noise = -torch.empty(logits.shape, dtype=torch.float64, device="cpu").exponential_(generator=rng).log()
            return logits + self.temperature * noise.float().to(logits.device)

        return add_noise


@dataclass(frozen=True)
class Generation:
    """What the model generated for one prompt."""

    tokens: list[int]  # includes the end token if one came
    first_token_probabilities: list[float]  # for each of `watched_tokens`, the probability that it is the first token


def decode(model: Any, prompts: Sequence[list[int]], config: DecodingConfig) -> Iterator[tuple[int, Generation]]:
    """Yield each prompt's index and generation, in any order, using the path that suits the model and its device."""
    has_sliding_window = getattr(model.config, "sliding_window", None)
    has_plain_attention = model.config.model_type in PLAIN_ATTENTION_MODEL_TYPES and not has_sliding_window
    rope_parameters = str(getattr(model.config.get_text_config(), "rope_parameters", ""))
    # These rotary position embeddings depend on the longest row in the batch, so each prompt is decoded alone.
    if any(kind in rope_parameters for kind in ("dynamic", "longrope")):
        return _decode_padded(model, prompts, config, batch_tokens=1)
    if model.device.type == "cpu" and has_plain_attention:
        return _decode_unpadded(model, prompts, config)
    return _decode_padded(model, prompts, config, PADDED_BATCH_TOKENS[model.device.type])


def _compute_watched_probabilities(logits: Any, config: DecodingConfig) -> Any:
    """Return a list of the watched tokens' probabilities for each row of logits."""
    return compute_log_softmax(logits)[:, list(config.watched_tokens)].exp().tolist()


def _decode_padded(
    model: Any, prompts: Sequence[list[int]], config: DecodingConfig, batch_tokens: int
) -> Iterator[tuple[int, Generation]]:
    """Decode with transformers' `generate`, in padded batches of about `batch_tokens` tokens at most."""
    import torch
    from torch.nn.utils.rnn import pad_sequence

    seq2seq = model.config.is_encoder_decoder
    side = "right" if seq2seq else "left"

    def generate_batch(batch: list[int]) -> list[Generation]:
        first_probabilities: list[list[float]] = []
        samplers = [config.make_sampler(prompts[index]) for index in batch]

        def process_logits(_: Any, logits: Any) -> Any:
            """Record the watched tokens' probabilities at the first step, and apply each row's sampler."""
            if not first_probabilities:
                first_probabilities.extend(_compute_watched_probabilities(logits, config))
            return torch.stack([sampler(row) for sampler, row in zip(samplers, logits, strict=True)])

        finished: dict[int, list[int]] = {}

        def find_finished(ids: Any, *_: Any, **__: Any) -> Any:
            """Keep the tokens of each row that has just finished, and return whether each row has."""
            for index, tokens in zip(batch, ids[:, 1 if seq2seq else inputs.shape[1] :].tolist(), strict=True):
                if index not in finished and config.is_finished(index, prompts[index], tokens):
                    finished[index] = tokens
            return torch.tensor([index in finished for index in batch], device=ids.device)

        rows = [torch.tensor(prompts[index], device=model.device) for index in batch]
        inputs = pad_sequence(rows, batch_first=True, padding_side=side)
        model.generate(
            input_ids=inputs,
            attention_mask=pad_sequence([torch.ones_like(row) for row in rows], batch_first=True, padding_side=side),
            max_new_tokens=min(config.get_limit(prompts[index]) for index in batch),
            do_sample=False,
            num_beams=1,
            use_cache=config.max_tokens > 1,
            pad_token_id=0,
            eos_token_id=sorted(config.end_tokens) or None,
            logits_processor=[process_logits],
            stopping_criteria=[find_finished],
        )
        # The longest prompt may have filled the context before another row was finished. That row then goes alone.
        return [
            Generation(finished[index], probabilities) if index in finished else generate_batch([index])[0]
            for index, probabilities in zip(batch, first_probabilities, strict=True)
        ]

    lengths = [len(prompt) + (config.expected_tokens or config.max_tokens) for prompt in prompts]
    return run_in_batches(lengths, batch_tokens, generate_batch)


@dataclass(eq=False)
class _Row:
    """The state of one prompt on the unpadded path."""

    index: int  # the prompt's, or -1 for the shared prefix
    cache_size: int  # in tokens. It is 0 when no later step will read the cache.
    prefix: "_Row | None" = None  # the row that caches the tokens with which all the prompts start
    length: int = 0  # the tokens that the model has read, including the prefix
    sampler: Callable[[Any], Any] = lambda logits: logits
    generated: list[int] = field(default_factory=list)
    first_token_probabilities: list[float] = field(default_factory=list)
    cache: dict[int, Any] = field(default_factory=dict)  # the keys and values, by layer


def _decode_unpadded(
    model: Any, prompts: Sequence[list[int]], config: DecodingConfig
) -> Iterator[tuple[int, Generation]]:
    """Decode without padding, starting a waiting prompt whenever there is room for it.

    On a CPU, padding and the copying of a growing cache cost more than a batch saves. So each prompt is read alone and
    keeps a separate cache. The active rows then generate together, sharing the multiplications by the weights.
    """
    _use_custom_attention(model)
    # One token's size in the cache. Each feature has a key and a value, of 4 bytes each.
    token_bytes = sum(8 * layer.self_attn.k_proj.out_features for layer in model.base_model.layers)
    prefix = _cache_shared_prefix(model, prompts)
    waiting: deque[_Row] = deque()
    for index, prompt in enumerate(prompts):
        cache_size = len(prompt) + (config.expected_tokens or config.max_tokens) if config.max_tokens > 1 else 0
        waiting.append(_Row(index, cache_size, prefix, prefix.length if prefix else 0, config.make_sampler(prompt)))
    active: list[_Row] = []
    while waiting or active:
        if waiting and _has_room(active, waiting[0], token_bytes):
            rows = [row := waiting.popleft()]
            active.append(row)
            logits = _run_step(model, rows, [prompts[row.index][row.length :]])
            (row.first_token_probabilities,) = _compute_watched_probabilities(logits, config)
        else:
            # If the caches have outgrown the memory, the oldest rows finish first.
            rows = active if token_bytes * sum(row.cache_size for row in active) <= MAX_CACHE_BYTES else active[:2]
            for row in rows:
                row.cache_size += CACHE_GROWTH * (row.length >= row.cache_size)
            _run_step(model, rows, [row.generated[-1:] for row in rows])
        for row in [row for row in rows if config.is_finished(row.index, prompts[row.index], row.generated)]:
            active.remove(row)
            yield row.index, Generation(row.generated, row.first_token_probabilities)


def _cache_shared_prefix(model: Any, prompts: Sequence[list[int]]) -> _Row | None:
    """Read the tokens with which all the prompts start, and return a row that holds their cache.

    These are usually the chat template and the instructions. Return None if too little is shared.
    """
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
    """Return whether this row can join the active ones within MAX_ROWS and MAX_CACHE_BYTES. The first always can."""
    if not active:
        return True
    return len(active) < MAX_ROWS and token_bytes * sum(other.cache_size for other in (*active, row)) <= MAX_CACHE_BYTES


def _run_step(model: Any, rows: list[_Row], tokens: list[list[int]]) -> Any:
    """Feed each row its tokens, and append its next token to `generated`. Return the logits for that token.

    Every row must be given the same number of tokens.
    """
    import torch

    positions = torch.tensor([[row.length] for row in rows]) + torch.arange(len(tokens[0]))
    with COMPUTE_LOCK, torch.inference_mode():
        output = model(torch.tensor(tokens), position_ids=positions, use_cache=False, logits_to_keep=1, rows=rows)
    for row, logits in zip(rows, output.logits[:, -1], strict=True):
        row.length += len(tokens[0])
        row.generated.append(int(row.sampler(logits).argmax()))
    return output.logits[:, -1]


def _attend(module: Any, query: Any, key: Any, value: Any, mask: Any, rows: Sequence[_Row] = (), **options: Any) -> Any:
    """Compute attention for each row separately, over that row's cache. transformers calls this in each layer.

    Tensors have the shape (row, head, token, feature). Without `rows`, this is transformers' usual attention.
    """
    import torch
    import transformers
    from torch.nn.functional import pad, scaled_dot_product_attention

    if not rows:
        return transformers.AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    outputs, new_tokens = [], query.shape[2]
    for index, row in enumerate(rows):
        keys_and_values = torch.stack((key[index : index + 1], value[index : index + 1]))
        keys, values = _update_cache(row, module.layer_idx, keys_and_values)
        # The fast causal kernel starts its mask at the first token, so the cached tokens get all-zero queries.
        queries = pad(query[index : index + 1], (0, 0, row.length, 0)) if new_tokens > 1 else query[index : index + 1]
        settings = {"is_causal": new_tokens > 1, "scale": options.get("scaling"), "enable_gqa": True}
        outputs.append(scaled_dot_product_attention(queries, keys, values, **settings)[:, :, -new_tokens:])
    return torch.cat(outputs).transpose(1, 2).contiguous(), None


def _update_cache(row: _Row, layer: int, new: Any) -> Any:
    """Add new tokens' keys and values to a row's cache for one layer, and return those of all its tokens.

    `new` and the result have the shape (2, 1, head, token, feature), with the keys first and the values second.
    """
    end = row.length + new.shape[3]
    cache = row.cache.get(layer)
    if cache is None or cache.shape[3] < end:
        earlier = row.prefix.cache[layer] if cache is None and row.prefix else cache
        cache = new.new_empty(*new.shape[:3], max(row.cache_size, end), new.shape[4])
        if earlier is not None:
            cache[:, :, :, : row.length] = earlier
        if row.cache_size:
            row.cache[layer] = cache
    cache[:, :, :, row.length : end] = new
    return cache[:, :, :, :end]
