"""Locate the cache, create folders and files that only their owner can read, and write files atomically."""

import glob
import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

GITIGNORE = "# Written by minimed: this folder may hold notes.\n*\n"


def get_cache_folder() -> Path:
    """Return the path in MINIMED_CACHE, or else the platform's usual cache folder. It may not exist yet."""
    if override := os.environ.get("MINIMED_CACHE"):
        return Path(override).expanduser()
    from platformdirs import user_cache_path

    return user_cache_path("minimed", appauthor=False)


def make_cache_folder(part: str) -> Path:
    """Create the private subfolder `part` of the cache if it is missing, and return its path."""
    root = get_cache_folder()
    # MINIMED_CACHE may name a folder that holds other things, whose permissions are not ours to change.
    if not root.exists() or not any(root.iterdir()):
        make_private_folder(root)
    return make_private_folder(root / part)


def make_private_folder(folder: Path) -> Path:
    """Make sure that the folder exists, is readable only by its owner and has a .gitignore. Return its path."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", [GITIGNORE])
    return folder


def open_owner_only(path: str, flags: int) -> int:
    """Open a file, creating it with permissions for its owner alone. Pass this as the `opener` of open()."""
    return os.open(path, flags, 0o600)


def write_atomically(path: Path, parts: Iterable[str | bytes]) -> None:
    """Write a private file so that a reader finds the old contents or the new, and never a part of either."""
    temporary = path.with_name(f".{path.name}.{secrets.randbits(40)}.part")  # unique across processes and machines
    try:
        with open(temporary, "wb", opener=open_owner_only) as file:
            file.writelines(part.encode(errors="replace") if isinstance(part, str) else part for part in parts)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_temporary_files(folder: Path, name: str = "") -> None:
    """Delete the temporary files that `write_atomically` leaves if the process is killed. They may hold patient data.

    With a `name`, only the temporary files for that file are deleted.
    """
    for temporary in folder.glob(f".{glob.escape(name) or '*'}.[0-9]*.part"):
        with suppress(FileNotFoundError, PermissionError):  # Windows keeps a file that another writer has open
            temporary.unlink()
