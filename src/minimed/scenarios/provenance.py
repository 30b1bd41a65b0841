"""Find a benchmark's tables, work out whether they are public, and detect later changes to its instances.

What a benchmark says of its data, such as that they are public, holds only for the instances that were loaded. Their
checksum is stored in `About.seal`, so that these claims can be dropped if a user's code changes them.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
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


def find_tables(data: Path, name: str, stems: Sequence[str], pins: Sequence[Pin], data_help: str) -> list[Path]:
    """Return the paths of a benchmark's tables. `stems` are the file names, without a suffix, that a table may have.

    If `data` is a file, or there are no stems, it is returned as it is. In a folder, a pin's published files are
    preferred. A folder that has the benchmark's name may also hold one table of any name.
    """
    if not data.is_dir() or not stems:
        return [data]
    folders = list_data_folders(data, name)
    for pin, folder in product(pins, (*folders, *(folder / stems[0] for folder in folders))):
        if any((folder / file).is_file() for file in pin.files):
            return [folder / file for file in pin.files]
    for folder in folders:
        if table := find_table(folder, stems, (*TABLE_SUFFIXES, ".json") if pins else TABLE_SUFFIXES):
            return [table]
    for folder in (folder for folder in folders if folder.name == name):
        tables = [path for path in folder.glob("[!.~]*") if path.suffix.lower() in TABLE_SUFFIXES]
        if len(tables) == 1:
            return tables
    wanted = join_truncated(list(pins[0].files)) if pins else stems[0]
    advice = data_help or "Pass the table's own path as --data."
    raise MissingData(f"{data}: holds no table named {wanted}. {advice}")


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


def add_warnings(benchmark: Benchmark, *warnings: str) -> Benchmark:
    """Return the benchmark with further warnings on its data, each only once."""
    unique = tuple(dict.fromkeys([*benchmark.about.warnings, *warnings]))
    return replace(benchmark, about=replace(benchmark.about, warnings=unique))


def add_checksum(benchmark: Benchmark) -> Benchmark:
    return replace(benchmark, about=replace(benchmark.about, seal=_compute_checksum(benchmark)))


def has_valid_checksum(benchmark: Benchmark) -> bool:
    return bool(benchmark.about.seal) and benchmark.about.seal == _compute_checksum(benchmark)


def forget_origin(benchmark: Benchmark) -> Benchmark:
    """Return the benchmark as a private one, without its origin and selection. It keeps its group and its columns."""
    about = benchmark.about
    origin = Origin(group=about.group, part=about.part, part_kind=about.part_kind)
    selection = Selection(by=about.by, cluster=about.cluster)
    return replace(benchmark, about=replace(about, **vars(origin), **vars(selection)), dropped={}, recipe=None)


def list_hashed_metadata(instance: Instance) -> list[dict[str, Any]]:
    """Return what an instance's metadata adds to a hash. Empty metadata adds nothing, so old hashes stay valid."""
    return [dict(instance.metadata)] if instance.metadata else []


def _compute_checksum(benchmark: Benchmark) -> str:
    hashed = hashlib.sha256()
    for instance in (one for whole in benchmark.instances for one in (whole, *whole.parts)):
        texts = [instance.id, instance.prompt, instance.reference, str(instance.span)]
        texts += [json.dumps(metadata, sort_keys=True) for metadata in list_hashed_metadata(instance)]
        for text in texts:
            hashed.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))
    return hashed.hexdigest()[:16]
