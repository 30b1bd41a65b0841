"""Load models and datasets from the Hugging Face Hub or from disk, and convert rows to a Hugging Face Dataset."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from minimed.errors import InputError, describe_unknown_name, require_extra
from minimed.sources.network import explain_connection_error

log = logging.getLogger("minimed")

# Weights are downloaded only as safetensors. The other formats are pickles, which can run code.
MODEL_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "model*.safetensors", "adapter_model.safetensors"]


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
    has_tokenizer = any((folder / name).exists() for name in ("tokenizer.json", "tokenizer.model", "vocab.txt"))
    return has_tokenizer and all((folder / name).exists() for name in weights)


def read_dataset(
    source: str,
    config: str | None,
    split: str | None,
    offline: bool,
    uses_class_numbers: Callable[[str, Sequence[str]], bool],
) -> Iterator[Mapping[str, Any]]:
    """Return the rows of a dataset as dicts.

    A ClassLabel column stores a number for each class. These are replaced by the classes' names, unless
    `uses_class_numbers(column, names)` is true.
    """
    dataset = _load_dataset(source, config, split, offline)
    classes = {
        column: feature.names for column, feature in (dataset.features or {}).items() if hasattr(feature, "int2str")
    }
    named = {
        column: dict(enumerate(names)) for column, names in classes.items() if not uses_class_numbers(column, names)
    }
    # A class of -1, which marks a row with no label, has no name.
    return (row | {column: names.get(row[column]) for column, names in named.items()} for row in dataset)


def _load_dataset(source: str, config: str | None, split: str | None, offline: bool) -> Any:
    """Return one split of a dataset on the Hub or on disk. The default is its only split, or else "test"."""
    require_extra("datasets", "A `dataset:` source")
    is_local = Path(source).exists()
    import datasets
    from huggingface_hub import constants

    # Even a local load reports to the Hub unless both libraries are told not to.
    previous = datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE
    if offline or is_local:
        datasets.config.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE = True
    try:
        is_saved_to_disk = is_local and {"state.json", "dataset_dict.json"} & set(os.listdir(source))  # noqa: PTH208
        # Streaming leaves no copy of local notes in the library's own cache.
        loaded = (
            datasets.load_from_disk(source)
            if is_saved_to_disk
            else datasets.load_dataset(source, config, streaming=is_local)
        )
    except Exception as error:
        cause = type(error).__name__ if offline or is_local else explain_connection_error(error, constants.ENDPOINT)
        network = "the network, which --offline forbids" if offline else "the network"
        hint = f"Check its name or path, its `config`, and {network}."
        raise InputError(f"Could not load the dataset {source}: {cause}. {hint}") from None
    finally:
        datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE = previous
    if isinstance(loaded, dict):
        split = split or (next(iter(loaded)) if len(loaded) == 1 else "test")
        if split not in loaded:
            raise InputError(f"{source}: {describe_unknown_name('split', split, loaded)} Set `split:`.")
        loaded = loaded[split]
    return loaded


def to_dataset(rows: list[dict[str, Any]]) -> Any:
    """Return the rows as a Dataset. A row that lacks a column gets None in it."""
    require_extra("datasets", "Converting to a Dataset or Parquet")
    import datasets

    # from_list would take its columns from the first row alone.
    columns = dict.fromkeys(name for row in rows for name in row)
    return datasets.Dataset.from_dict({name: [row.get(name) for row in rows] for name in columns})
