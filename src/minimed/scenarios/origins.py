"""Which files --data means for a scenario of rows, and whether they are published ones."""

from collections.abc import Sequence
from pathlib import Path

from minimed.errors import InputError
from minimed.files.tables.reader import SUFFIXES, find_table
from minimed.formatting import join_truncated
from minimed.sources.downloads import Pin
from minimed.sources.fixtures import hash_file, is_fixture
from minimed.types import About


def find_tables(data: Path, stems: Sequence[str], pin: Pin | None) -> list[Path]:
    """A folder may hold them itself, or in `medhelm/`, or in a folder named for the scenario."""
    if not data.is_dir() or not stems:
        return [data]
    folders = [folder for folder in (data, data / "medhelm") if folder.is_dir()]
    published = list(pin.files) if pin else []
    for folder in (*folders, *(folder / stems[0] for folder in folders)):
        if published and any((folder / name).is_file() for name in published):
            return [folder / name for name in published]
    for folder in folders:
        if table := find_table(folder, stems, (*SUFFIXES, ".json") if pin else SUFFIXES):
            return [table]
    raise InputError(
        f"{data}: holds no table named {join_truncated(published) or stems[0]}. Pass the table's own path as --data."
    )


def identify_origin(paths: Sequence[Path], pin: Pin | None) -> About:
    hashes = list(map(hash_file, paths))
    if pin and hashes == list(pin.files.values()):
        return About(private=False, commit=pin.commit)
    if all(map(is_fixture, hashes)):
        return About(private=False)
    if pin:
        return About(warnings=(f"These are not the pinned {pin.title}, so this is not the published benchmark.",))
    return About()
