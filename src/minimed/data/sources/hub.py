"""Find a model's files on disk, or download them from the Hugging Face Hub."""

import json
import logging
import re
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from minimed.data.sources.network import explain_connection_error
from minimed.errors import InputError

log = logging.getLogger("minimed")

# Weights are downloaded only as safetensors. The other formats are pickles, which can run code.
MODEL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors", "adapter_model.safetensors"]
CHAT_TEMPLATE = "chat_template.jinja"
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
    from huggingface_hub import constants, try_to_load_from_cache

    with suppress(ValueError, LookupError):
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_download_complete(Path(config).parent):
            return Path(config).parent
    if offline:
        raise InputError(f"{name} is not downloaded, and --offline downloads nothing. Run once with a network.")
    log.info("Downloading %s from the Hugging Face Hub.", name)
    try:
        return _download_model(name)
    except Exception as error:
        hint = "Check the name, the network and, for a gated model, HF_TOKEN; or give a folder."
        raise InputError(
            f"Could not download {name}: {explain_connection_error(error, constants.ENDPOINT)}. {hint}"
        ) from None


def fetch_chat_template(name: str, folder: Path, offline: bool) -> None:
    """Download a cached model's chat template if it may lack one, or warn. Another program may have left it out."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    configs = b"".join(path.read_bytes() for path in folder.glob("*config.json"))
    needs_none = re.search(rb'"chat_template":\s*["\[{]|"is_encoder_decoder":\s*true', configs)
    if Path(name).expanduser().is_dir() or needs_none or any(folder.glob("chat_template.*")):
        return
    if try_to_load_from_cache(name, CHAT_TEMPLATE, revision=folder.name):  # the cache records that there is none
        return
    if not offline:
        with suppress(Exception):  # the model is here, so a network that fails must not stop the run
            with suppress(RemoteEntryNotFoundError):
                hf_hub_download(name, CHAT_TEMPLATE, revision=folder.name)
            return
    log.warning("%s runs without a chat template. If it should have one, run it once with a network.", name)


def _download_model(name: str) -> Path:
    """Download a model's files, all from one commit, and return their folder.

    They are fetched by name, as transformers does, since a mirror of the Hub may not serve the listing that
    `snapshot_download` needs. The weights come last, so that an interrupted download never looks complete.
    """
    from huggingface_hub import hf_hub_download, model_info

    folder = Path(hf_hub_download(name, "config.json")).parent  # it is named after the commit
    files = [file.rfilename for file in model_info(name, revision=folder.name).siblings or ()]
    needed = [file for file in files if "/" not in file and any(fnmatch(file, pattern) for pattern in MODEL_FILES)]
    for file in sorted(needed, key=lambda file: file.endswith(".safetensors")):
        hf_hub_download(name, file, revision=folder.name)
    return folder


def _is_download_complete(folder: Path) -> bool:
    """Return whether the folder has a tokenizer and every weight file. An interrupted download leaves only some."""
    weights = {"model.safetensors"}
    if (index := folder / "model.safetensors.index.json").exists():
        weights = set(json.loads(index.read_bytes())["weight_map"].values())
    if (folder / "adapter_config.json").exists():
        weights.add("adapter_model.safetensors")
    has_tokenizer = any(all((folder / name).exists() for name in names) for names in TOKENIZER_FILES)
    return has_tokenizer and all((folder / name).exists() for name in weights)
