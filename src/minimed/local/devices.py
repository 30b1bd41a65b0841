"""Running transformers in this process: the device, the loading and the batches."""

import ctypes
import gc
import json
import os
import platform
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from minimed.errors import InputError

T = TypeVar("T")

# One model computes at a time: they would only fight over the cores, and heavy imports race between threads.
COMPUTE_LOCK = threading.RLock()

# Models that never read a linear layer's weights themselves.
REORDERABLE_MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "t5", "distilbert")


def choose_device() -> str:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


def free_memory() -> None:
    import torch

    gc.collect()  # a model's modules refer to each other
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":  # which keeps what a thread has freed for that thread alone
        ctypes.CDLL(None).malloc_trim(0)


def load_model(folder: Path, name: str, auto_class: str, **options: Any) -> tuple[Any, Any]:
    """A tokenizer, and its model on the best device."""
    # A kernel from the Hub is code from the network, and some models ask for one in the middle of a reply.
    os.environ["USE_HUB_KERNELS"] = "NO"
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safe_options = {"local_files_only": True, "trust_remote_code": False}
    try:
        with _force_hub_offline():
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safe_options)
            model, loading_info = getattr(transformers, auto_class).from_pretrained(
                folder, output_loading_info=True, **safe_options, **_choose_built_in_kernels(folder), **options
            )
        model = model.to(choose_device()).eval()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"Could not load {name} ({type(error).__name__}: {cause}).") from None
    if loading_info["missing_keys"]:  # transformers would fill them with random numbers
        raise InputError(f"{name} lacks some weights of a {type(model).__name__}. Choose a model that writes text.")
    if model.device.type == "cpu":
        _use_onednn(model)
    free_memory()
    return tokenizer, model


@contextmanager
def _force_hub_offline() -> Iterator[None]:
    from huggingface_hub import constants

    was_offline, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = was_offline


def _choose_built_in_kernels(folder: Path) -> dict[str, str | None]:
    """A config may name a kernel of the Hub. None leaves the choice to transformers, among its own."""
    config = json.loads((folder / "config.json").read_bytes())
    is_eager = "eager" in (config.get("attn_implementation"), config.get("_attn_implementation"))
    return {"attn_implementation": "eager" if is_eager else None, "experts_implementation": None}


def _use_onednn(model: Any) -> None:
    """The same float32 arithmetic, several times faster on AMD processors, where torch's default (MKL) is slow."""
    import torch

    ops = torch.ops.mkldnn
    if not (torch.backends.cpu.get_cpu_capability().startswith("AVX") and hasattr(ops, "_reorder_linear_weight")):
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32:
            weight = layer.weight
            # Weights laid out for the kernel are faster still. They replace the plain ones, to save a second copy.
            if model.config.model_type in REORDERABLE_MODEL_TYPES:
                weight = ops._reorder_linear_weight(weight.detach(), None)
                layer.weight = torch.nn.Parameter(torch.empty(0), requires_grad=False)
            layer.forward = partial(_apply_linear, ops._linear_pointwise, weight, layer.bias)  # type: ignore[method-assign]
    if model.config.model_type in REORDERABLE_MODEL_TYPES:
        for parameter in model.parameters():  # the last views of the weights' file, which stays mapped until they go
            parameter.data = parameter.data.clone()


def _apply_linear(kernel: Any, weight: Any, bias: Any, values: Any) -> Any:
    return kernel(values, weight, bias, "none", [], "")


def run_in_batches(
    lengths: Sequence[int], batch_tokens: int, compute: Callable[[list[int]], Sequence[T]]
) -> Iterator[tuple[int, T]]:
    """Run items of like length together, within a budget of tokens that halves when memory runs out."""
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    while waiting:
        batch = waiting[: max(1, batch_tokens // max(1, lengths[waiting[0]]))]
        try:
            with COMPUTE_LOCK:
                results = compute(batch)
        except (RuntimeError, MemoryError) as error:
            if not isinstance(error, MemoryError) and "memory" not in str(error).lower():
                raise
            if len(batch) == 1:
                raise MemoryError from None
            batch_tokens = len(batch) // 2 * lengths[batch[0]]
            continue
        del waiting[: len(batch)]
        yield from zip(batch, results, strict=True)
