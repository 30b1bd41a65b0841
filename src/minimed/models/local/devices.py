"""Load transformers models onto the best device, and run their work in batches that fit in memory."""

import ctypes
import gc
import json
import os
import platform
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from minimed.errors import InputError

T = TypeVar("T")

# Only one model computes at a time. Several would compete for the same cores, and heavy imports race between threads.
COMPUTE_LOCK = threading.RLock()

# As CUDA, the CPU's allocator and Apple's MPS word it.
OUT_OF_MEMORY = re.compile(
    r"out of memory|alloc_failed|allocate memory|not enough memory|invalid buffer size", re.IGNORECASE
)
# The config that unpacks the weights, by each method of quantization whose kernels would come from the Hub.
DEQUANTIZING_CONFIGS = {"mxfp4": "Mxfp4Config", "fp8": "FineGrainedFP8Config"}
# Model types that only call their linear layers and never read `.weight`, so `_use_onednn` may replace the weights.
REORDERABLE_MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3", "t5", "distilbert")


def choose_device() -> str:
    """Return "cuda" or "mps" if such a GPU is available, and "cpu" otherwise."""
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


def free_memory() -> None:
    """Give unused memory back to the operating system and the GPU."""
    import torch

    gc.collect()  # a model's modules form reference cycles
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":  # glibc otherwise keeps freed memory for the thread that freed it
        ctypes.CDLL(None).malloc_trim(0)


def load_model(folder: Path, name: str, auto_class: str, **options: Any) -> tuple[Any, Any]:
    """Return the tokenizer and the model in a folder, with the model on the best device.

    `auto_class` names a transformers class such as "AutoModel", and `options` go to its `from_pretrained`. Nothing is
    downloaded, and no code in the folder is run. Raise InputError, which mentions `name`, if loading fails.
    """
    # A compute kernel from the Hugging Face Hub is downloaded code, and some models ask for one while they generate.
    os.environ["USE_HUB_KERNELS"] = "NO"
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safe_options = {"local_files_only": True, "trust_remote_code": False}
    try:
        with _force_hub_offline():
            # If mistral-common is installed, Mistral's models would otherwise get a tokenizer with no chat template.
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, mistral_format=False, **safe_options)
            model, loading_info = getattr(transformers, auto_class).from_pretrained(
                folder, output_loading_info=True, **safe_options, **_choose_built_in_kernels(folder), **options
            )
        model = model.to(choose_device()).eval()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        needs_more = isinstance(error, ImportError) or OUT_OF_MEMORY.search(cause)
        hint = " A large or quantized model may run better on a server such as vLLM." if needs_more else ""
        raise InputError(f"Could not load {name} ({type(error).__name__}: {cause}).{hint}") from None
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


def _choose_built_in_kernels(folder: Path) -> dict[str, Any]:
    """Return `from_pretrained` options that override any kernel from the Hub that the model's config names.

    None lets transformers choose among its built-in kernels. A config that asks for eager attention keeps it.
    Weights in FP8 or MXFP4, such as gpt-oss's, are unpacked, since only kernels from the Hub compute with them.
    """
    import transformers

    config = json.loads((folder / "config.json").read_bytes())
    is_eager = "eager" in (config.get("attn_implementation"), config.get("_attn_implementation"))
    options: dict[str, Any] = {"attn_implementation": "eager" if is_eager else None, "experts_implementation": None}
    if name := DEQUANTIZING_CONFIGS.get((config.get("quantization_config") or {}).get("quant_method", "")):
        options["quantization_config"] = getattr(transformers, name)(dequantize=True)
    return options


def _use_onednn(model: Any) -> None:
    """Make the model's float32 linear layers use oneDNN, if this CPU and this build of torch support it.

    The arithmetic is the same, but several times faster on AMD processors, where torch's default (MKL) is slow.
    """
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
        # The other parameters are views of the memory-mapped weights file. Copying them lets it be unmapped.
        for parameter in model.parameters():
            parameter.data = parameter.data.clone()


def _apply_linear(kernel: Any, weight: Any, bias: Any, values: Any) -> Any:
    """Run oneDNN's linear kernel with no fused activation."""
    return kernel(values, weight, bias, "none", [], "")


def compute_log_softmax(logits: Any) -> Any:
    """Return the log-probabilities of logits, in float64 and on the CPU. Apple's GPUs have no float64."""
    return logits.cpu().double().log_softmax(-1)


@contextmanager
def converting_memory_errors() -> Iterator[None]:
    """Raise MemoryError in place of the RuntimeError with which torch says that a device's memory ran out."""
    try:
        yield
    except RuntimeError as error:
        if OUT_OF_MEMORY.search(str(error)):
            raise MemoryError from None
        raise


def run_in_batches(
    lengths: Sequence[int], batch_tokens: int, compute: Callable[[list[int]], Sequence[T]]
) -> Iterator[tuple[int, T]]:
    """Call `compute` on batches of items of similar length, and yield each item's index and result, longest first.

    `compute` takes a list of indices into `lengths`. A batch holds at most `batch_tokens` tokens with its padding, or
    else a single item. The batch is halved when memory runs out. Raise MemoryError if even one item does not fit.
    """
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    while waiting:
        batch = waiting[: max(1, batch_tokens // max(1, lengths[waiting[0]]))]
        try:
            with COMPUTE_LOCK, converting_memory_errors():
                results = compute(batch)
        except MemoryError:
            if len(batch) == 1:
                raise
            batch_tokens = len(batch) // 2 * lengths[batch[0]]
            continue
        del waiting[: len(batch)]
        yield from zip(batch, results, strict=True)
