"""Read datasets from the Hugging Face Hub or from disk, and convert rows to a Hugging Face Dataset."""

import glob
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from minimed.data.sources.network import explain_connection_error
from minimed.data.tables.arrow import BATCH_ROWS, list_arrow_rows
from minimed.errors import InputError, describe_unknown_name, require_extra

TEXT_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")
READER_SETTINGS = ("column_names", "names", "header", "skiprows", "field", "encoding", "quotechar", "quoting")


def find_dataset_tables(folder: Path, config: str | None, split: str | None) -> list[Path]:
    """Return the text files that hold one split of a dataset folder, or [] if the library must read it instead.

    The library guesses each column's type, which turns the id 007 into 7 and the option "None" into a missing value. So
    minimed reads such files itself, unless the dataset declares classes or says how its files are to be read.
    """
    if not folder.is_dir() or _is_saved_to_disk(folder):
        return []
    with _opening_dataset(str(folder), offline=True) as datasets:
        builder = datasets.load_dataset_builder(str(folder), config)
    paths = [Path(file) for file in _choose_split(builder.config.data_files, split, str(folder))]
    are_text = all(path.suffix.lower() in TEXT_TABLE_SUFFIXES for path in paths)
    defaults = type(builder.config)
    has_settings = any(getattr(builder.config, name, None) != getattr(defaults, name, None) for name in READER_SETTINGS)
    return paths if are_text and not has_settings and not _list_classes(builder.info.features) else []


def read_dataset(
    source: str,
    config: str | None,
    split: str | None,
    offline: bool,
    uses_class_numbers: Callable[[str, Sequence[str]], bool],
) -> Generator[Mapping[str, Any], None, None]:
    """Yield the rows of a dataset as dicts. `source` is a name on the Hub, a folder or a Parquet file.

    A ClassLabel column stores a number for each class. These are replaced by the classes' names, unless
    `uses_class_numbers(column, names)` is true.
    """
    dataset = _load_dataset(source, config, split, offline)
    classes = _list_classes(dataset.features)
    named = {
        column: dict(enumerate(names)) for column, names in classes.items() if not uses_class_numbers(column, names)
    }
    with _opening_dataset(source, offline):
        # This also overrides any format that the dataset was saved with, such as torch.
        for batch in dataset.with_format("arrow").iter(BATCH_ROWS):
            for row in list_arrow_rows(batch):
                # A class of -1, which marks a row with no label, has no name.
                yield row | {column: names.get(row[column]) for column, names in named.items()}


def _list_classes(features: Mapping[str, Any] | None) -> dict[str, list[str]]:
    """Return the names of the classes in each ClassLabel column."""
    return {column: feature.names for column, feature in (features or {}).items() if hasattr(feature, "int2str")}


def _load_dataset(source: str, config: str | None, split: str | None, offline: bool) -> Any:
    """Return one split of a dataset on the Hub or on disk."""
    path = Path(source)
    # Streaming leaves no copy of local notes in the library's own cache.
    with _opening_dataset(source, offline) as datasets:
        if path.is_file():
            return datasets.load_dataset("parquet", data_files=glob.escape(source), split="train", streaming=True)
        if _is_saved_to_disk(path):
            loaded = datasets.load_from_disk(source)
        else:
            loaded = datasets.load_dataset(source, config, streaming=path.exists())
    return _choose_split(loaded, split, source) if isinstance(loaded, dict) else loaded


def _is_saved_to_disk(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("state.json", "dataset_dict.json"))


def _choose_split(by_split: Mapping[str, Any], split: str | None, source: str) -> Any:
    """Return the value for the requested split. The default is the only split, or else "test"."""
    split = split or (next(iter(by_split)) if len(by_split) == 1 else "test")
    if split not in by_split:
        raise InputError(f"{source}: {describe_unknown_name('split', split, map(str, by_split))} Set `split:`.")
    return by_split[split]


@contextmanager
def _opening_dataset(source: str, offline: bool) -> Iterator[Any]:
    """Yield the `datasets` module, which is kept offline for a local source. Any error becomes an InputError."""
    require_extra("datasets", "A `dataset:` source")
    import datasets
    from huggingface_hub import constants

    is_local = Path(source).exists()
    # Even a local load reports to the Hub unless both libraries are told not to.
    previous = datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE
    if offline or is_local:
        datasets.config.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE = True
    try:
        yield datasets
    except Exception as error:
        cause = type(error).__name__ if offline or is_local else explain_connection_error(error, constants.ENDPOINT)
        network = "the network, which --offline forbids" if offline else "the network"
        hint = (
            "Check its files and its `config`." if is_local else f"Check its name or path, its `config`, and {network}."
        )
        raise InputError(f"Could not load the dataset {source}: {cause}. {hint}") from None
    finally:
        datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE = previous


def to_dataset(rows: list[dict[str, Any]]) -> Any:
    """Return the rows as a Dataset. A row that lacks a column gets None in it."""
    require_extra("datasets", "Converting to a Dataset or Parquet")
    import datasets

    # from_list would take its columns from the first row alone.
    columns = dict.fromkeys(name for row in rows for name in row)
    return datasets.Dataset.from_dict({name: [row.get(name) for row in rows] for name in columns})


def to_dataframe(rows: Iterable[Mapping[str, Any]]) -> Any:
    """Return the rows as a pandas DataFrame. Raise InputError if pandas is not installed."""
    if not find_spec("pandas"):
        raise InputError("to_pandas needs pandas: run pip install pandas.")
    import pandas

    return pandas.DataFrame(rows)


def join_frames(flat: Any, rows: Any) -> Any:
    """Return a run's DataFrame with the index and the columns of the user's, which has the same rows in order.

    A column whose name is taken gets the prefix "column_". An index loses a name that a column has, since pandas would
    refuse to group or sort by it.
    """
    flat = flat.set_axis(rows.index)
    for name in rows.columns:
        is_repeat = name in flat and flat[name].astype(str).tolist() == rows[name].astype(str).tolist()
        if not is_repeat:
            flat[f"column_{name}" if name in flat else name] = rows[name].array
    return flat.rename_axis([None if name in flat else name for name in flat.index.names])
