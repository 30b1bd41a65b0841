"""Find a model's files on disk, or download them from the Hugging Face Hub."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from minimed.errors import InputError
from minimed.sources.network import explain_connection_error

log = logging.getLogger("minimed")

# Weights are downloaded only as safetensors. The other formats are pickles, which can run code.
MODEL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors", "adapter_model.safetensors"]
# Each of these sets of files is a whole tokenizer.
TOKENIZER_FILES = (
    ("tokenizer.json",),
    ("tokenizer.model",),
    ("spiece.model",),
    ("sentencepiece.bpe.model",),
    ("vocab.txt",),
    ("vocab.json", "merges.txt"),
)


def fetch_model(name: str, offline: bool) -> Path:
    """Return the folder of a model's files, downloading them if needed. `name` is a folder or a name on the Hub.

    A model that is fully downloaded is used without contacting the Hub.
    """
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    from huggingface_hub import constants, snapshot_download, try_to_load_from_cache

    with suppress(ValueError, LookupError):
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_download_complete(Path(config).parent):
            return Path(config).parent
    if offline:
        raise InputError(f"{name} is not downloaded, and --offline downloads nothing. Run once with a network.")
    log.info("Downloading %s from the Hugging Face Hub.", name)
    try:
        return Path(snapshot_download(name, allow_patterns=MODEL_FILES, ignore_patterns=["*/*"]))
    except Exception as error:
        hint = "Check the name, the network and, for a gated model, HF_TOKEN; or give a folder."
        raise InputError(
            f"Could not download {name}: {explain_connection_error(error, constants.ENDPOINT)}. {hint}"
        ) from None


def _is_download_complete(folder: Path) -> bool:
    """Return whether the folder has a tokenizer and every weight file. An interrupted download leaves only some."""
    weights = {"model.safetensors"}
    if (index := folder / "model.safetensors.index.json").exists():
        weights = set(json.loads(index.read_bytes())["weight_map"].values())
    if (folder / "adapter_config.json").exists():
        weights.add("adapter_model.safetensors")
    has_tokenizer = any(all((folder / name).exists() for name in names) for names in TOKENIZER_FILES)
    return has_tokenizer and all((folder / name).exists() for name in weights)
