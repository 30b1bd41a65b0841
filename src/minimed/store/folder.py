"""A run's folder: whose it is, and who may write to it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from minimed.errors import InputError, several
from minimed.files.storage import IGNORE_ALL, make_private, write_whole
from minimed.store.journal import read_journal
from minimed.store.results import FORMAT, Record, Summary, as_json
from minimed.store.run import IDENTITY, INSTANCES, SUMMARY
from minimed.types import digest

# What a kill during the first moment leaves, and what file managers add.
HARMLESS = re.compile(r"\.lock|\..+\.\d+\.part|\.DS_Store|Thumbs\.db|desktop\.ini")


def default_folder(words: Sequence[str], distinct: object) -> Path:
    slug = "--".join(re.sub(r"[^\w.]+", "-", word).strip("-.")[:48] for word in words)
    return Path("runs", f"{slug}--{digest([distinct])[:8]}")


def check_folder(folder: Path, identity: Mapping[str, Any]) -> None:
    """Refuse a folder that is not this run's, without touching it."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file. Give --out a new folder.")
    if not (folder / IDENTITY).exists():
        strangers = [p for p in sorted(folder.iterdir()) if not HARMLESS.fullmatch(p.name)]
        if names := [p.name for p in strangers if p.name != ".gitignore" or p.read_bytes() != IGNORE_ALL.encode()]:
            raise InputError(f"{folder}: holds other files ({several(names)}). Give --out a new or empty folder.")
        return
    try:
        stored = json.loads((folder / IDENTITY).read_bytes())
        newer, theirs = stored["format"] > FORMAT, dict(stored["identity"])
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{folder}: its {IDENTITY} is damaged or not minimed's. Give --out a new folder.") from None
    if newer:
        raise InputError(f"{folder}: written by a newer minimed. Upgrade, or give --out a new folder.")
    keys = ["scenarios"] if theirs.get("scenarios") != identity["scenarios"] else []
    keys += [
        key for key in {**identity, **theirs} if key != "scenarios" and (not keys or key in theirs.keys() & identity)
    ]
    differences = [
        f"{k} ({theirs.get(k)} there, {identity.get(k)} here)" for k in keys if theirs.get(k) != identity.get(k)
    ]
    if differences and _holds_work(folder):
        raise InputError(f"{folder}: holds another run. These differ: {several(differences)}. Give --out a new folder.")


def _holds_work(folder: Path) -> bool:
    """A run that stopped before any answer, on a typo or for want of --reasoning, leaves its folder to the next."""
    if any(completion.status == "ok" for _, completion in read_journal(folder)):
        return True
    return (folder / SUMMARY).exists() and b'"complete": false' not in (folder / SUMMARY).read_bytes()[:100]


@contextmanager
def claim(folder: Path, identity: Mapping[str, Any]) -> Iterator[None]:
    check_folder(folder, identity)
    lock = FileLock(make_private(folder) / ".lock", timeout=0, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder}: another process is writing to it. Wait for it, or use another --out.") from None
    try:
        check_folder(folder, identity)  # another process may have come and gone since the first look
        content = json.dumps({"format": FORMAT, "identity": identity}, indent=2) + "\n"
        if not (folder / IDENTITY).exists() or (folder / IDENTITY).read_text() != content:
            (folder / SUMMARY).unlink(missing_ok=True)
            write_whole(folder / IDENTITY, [content])
        yield
    finally:
        lock.release()


def write_results(folder: Path, summary: Summary, records: Sequence[Record]) -> None:
    # The summary goes first and comes back last, so it never stands beside another run's instances.
    (folder / SUMMARY).unlink(missing_ok=True)
    write_whole(folder / INSTANCES, (to_json(record) + "\n" for record in records))
    write_whole(folder / SUMMARY, [to_json(summary, indent=2), "\n"])


def to_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, default=as_json, allow_nan=False, indent=indent)
