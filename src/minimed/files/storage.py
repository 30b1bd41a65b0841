"""Folders and files that only their owner can read."""

import glob
import os
import threading
from collections.abc import Iterable
from pathlib import Path

GITIGNORE = "# Written by minimed: this folder may hold notes.\n*\n"


def get_cache_folder() -> Path:
    if override := os.environ.get("MINIMED_CACHE"):
        return Path(override).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("minimed", appauthor=False)


def make_cache_folder(part: str) -> Path:
    root = get_cache_folder()
    # MINIMED_CACHE may name a folder that holds other things, whose permissions are not ours to change.
    if not root.exists() or not any(root.iterdir()):
        make_private_folder(root)
    return make_private_folder(root / part)


def make_private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", [GITIGNORE])
    return folder


def open_owner_only(path: str, flags: int) -> int:
    """An `opener` for open()."""
    return os.open(path, flags, 0o600)


def write_atomically(path: Path, parts: Iterable[str | bytes]) -> None:
    """A reader finds the old file or the new one, never half of either."""
    temporary = path.with_name(f".{path.name}.{threading.get_native_id()}.part")  # no other thread or process has it
    try:
        with open(temporary, "wb", opener=open_owner_only) as file:
            file.writelines(part.encode(errors="replace") if isinstance(part, str) else part for part in parts)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_temporary_files(folder: Path, name: str = "") -> None:
    """What a kill in the middle of `write_whole` left, of one file or of all. It may hold notes."""
    for temporary in folder.glob(f".{glob.escape(name) or '*'}.[0-9]*.part"):
        temporary.unlink(missing_ok=True)
