"""Find a benchmark's tables, work out whether they are public, and detect later changes to its instances.

A pin names the published version of a dataset, by commit and file hashes. What a benchmark says of its data, such as
that they are public, holds only for the instances that were loaded. A checksum of those instances is stored in
`About.seal`, so that these claims can be dropped if a user's code changes the instances.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from minimed.data.sources.downloads import Pin
from minimed.data.sources.fixtures import hash_file, is_fixture
from minimed.data.tables.reader import TABLE_SUFFIXES, find_table
from minimed.errors import MissingData
from minimed.formatting import join_truncated
from minimed.types import About, Benchmark, Instance, Origin, Selection


def list_data_folders(data: Path, name: str) -> list[Path]:
    """Return the folders in which a benchmark's files may be: `NAME/` in `data` or its `medhelm/`, then those two."""
    parents = [data, data / "medhelm"]
    return [folder for folder in (*(parent / name for parent in parents), *parents) if folder.is_dir()]


def find_tables(data: Path, name: str, stems: Sequence[str], pin: Pin | None, data_help: str = "") -> list[Path]:
    """Return the paths of a benchmark's tables. `stems` are the file names, without a suffix, that a table may have.

    If `data` is a file, or there are no stems, it is returned as it is. In a folder, the pin's published files are
    preferred. A folder that has the benchmark's name may also hold one table of any name.
    """
    if not data.is_dir() or not stems:
        return [data]
    folders, published = list_data_folders(data, name), list(pin.files) if pin else []
    for folder in (*folders, *(folder / stems[0] for folder in folders)):
        if published and any((folder / file).is_file() for file in published):
            return [folder / file for file in published]
    for folder in folders:
        if table := find_table(folder, stems, (*TABLE_SUFFIXES, ".json") if pin else TABLE_SUFFIXES):
            return [table]
    for folder in (folder for folder in folders if folder.name == name):
        tables = [path for path in folder.glob("[!.~]*") if path.suffix.lower() in TABLE_SUFFIXES]
        if len(tables) == 1:
            return tables
    advice = data_help or "Pass the table's own path as --data."
    raise MissingData(f"{data}: holds no table named {join_truncated(published) or stems[0]}. {advice}")


def identify_origin(paths: Sequence[Path], pins: Sequence[Pin]) -> About:
    """Return what the files' hashes say of their origin.

    They are public only if they are exactly a pin's files, or are all bundled synthetic fixtures. Other files given
    to a scenario with a pin get a warning.
    """
    hashes = list(map(hash_file, paths))
    for pin in pins:
        if hashes == list(pin.files.values()):
            return About(private=False, commit=pin.commit)
    if all(map(is_fixture, hashes)):
        return About(private=False)
    if pins:
        return About(warnings=(f"These are not the pinned {pins[0].title}, so this is not the published benchmark.",))
    return About()


def add_checksum(benchmark: Benchmark) -> Benchmark:
    """Return the benchmark with a checksum of its current instances in `about.seal`."""
    return replace(benchmark, about=replace(benchmark.about, seal=_compute_checksum(benchmark)))


def has_valid_checksum(benchmark: Benchmark) -> bool:
    """Return whether the benchmark has a checksum that still matches its instances."""
    return bool(benchmark.about.seal) and benchmark.about.seal == _compute_checksum(benchmark)


def forget_origin(benchmark: Benchmark) -> Benchmark:
    """Return the benchmark marked as private, without its origin, its selection or the arguments to load it again.

    It keeps how the task is asked and graded, the columns of `--by` and `--cluster`, and its group of benchmarks with
    its name in that group (`part`). The arguments to load it again are its `recipe`.
    """
    about = benchmark.about
    origin, selection = (
        Origin(group=about.group, part=about.part, part_kind=about.part_kind),
        Selection(by=about.by, cluster=about.cluster),
    )
    reset_fields = vars(origin) | vars(selection)
    return replace(benchmark, about=replace(about, **reset_fields), dropped={}, recipe=None)


def list_hashed_metadata(instance: Instance) -> list[dict[str, Any]]:
    """Return what an instance's metadata adds to a hash. Empty metadata adds nothing, so old hashes stay valid."""
    return [dict(instance.metadata)] if instance.metadata else []


def _compute_checksum(benchmark: Benchmark) -> str:
    """Return a short hash of each instance's id, prompt, reference, note span and metadata."""
    hashed = hashlib.sha256()
    for instance in (one for whole in benchmark.instances for one in (whole, *whole.parts)):
        texts = [instance.id, instance.prompt, instance.reference, str(instance.span)]
        texts += [json.dumps(metadata, sort_keys=True) for metadata in list_hashed_metadata(instance)]
        for text in texts:
            hashed.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))
    return hashed.hexdigest()[:16]
