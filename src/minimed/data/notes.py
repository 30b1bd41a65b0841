"""Read a folder of clinical notes, and hash it to tell whether it is an exact copy of a published one."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from minimed.data.text import LEGACY_ENCODING, MAX_BYTES, MB, describe_legacy_encoding, read_text
from minimed.errors import InputError
from minimed.formatting import pluralize

MAX_NOTE = 10 * MB


def read_notes(folder: Path, encoding: str | None = None) -> tuple[dict[str, str], list[str]]:
    """Return the text of each .txt file by file name, and any warnings. The names are sorted, as HELM sorts them.

    Without `encoding`, each note's is detected.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: {'not a' if folder.exists() else 'no such'} folder. Give a folder of notes.")
    # macOS and Office leave "._a.txt" and "~$a.txt" beside the real files.
    names = sorted(
        p.name for p in folder.iterdir() if p.suffix.lower() == ".txt" and not p.name.startswith((".", "~$"))
    )
    notes, legacy_count, size = {}, 0, 0
    for name in names:
        notes[name], its_encoding = read_text(folder / name, MAX_NOTE, encoding)
        legacy_count += its_encoding == LEGACY_ENCODING
        size += len(notes[name])
        if size > MAX_BYTES:
            raise InputError(f"{folder}: holds more than the limit of {MAX_BYTES // MB} MB of notes. Split it.")
    if not notes:
        raise InputError(f"{folder}: holds no .txt notes. Give the folder that holds them.")
    return notes, [describe_legacy_encoding(pluralize(legacy_count, "note"))] if legacy_count else []


def hash_tree(notes: Mapping[str, str]) -> str:
    """Return the hash that git would give a folder with these notes.

    Anyone can therefore check a pinned hash with `git rev-parse COMMIT:FOLDER`.
    """

    def hash_git_object(kind: bytes, body: bytes) -> bytes:
        return hashlib.sha1(b"%s %d\0%s" % (kind, len(body), body)).digest()

    files = sorted((name.encode(errors="surrogateescape"), text) for name, text in notes.items())
    entries = (b"100644 %s\0%s" % (name, hash_git_object(b"blob", text.encode())) for name, text in files)
    return hash_git_object(b"tree", b"".join(entries)).hex()
