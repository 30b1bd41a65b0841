"""Write an output, unless that would lose a file that the user wrote or edited.

minimed knows its own unedited output by a checksum. Where the format has room, the checksum ends the file, and so
travels with it. A table stays clean for other programs, so its checksums are listed in a hidden file beside it.
"""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock

from minimed.data.storage import make_private_folder, open_owner_only, remove_temporary_files, write_atomically
from minimed.errors import InputError
from minimed.store.calibrations import CALIBRATION_FILE
from minimed.store.folder import HARMLESS_FILE_NAME
from minimed.store.journal import JOURNAL_FILE
from minimed.store.run import API_ERRORS_FILE, IDENTITY_FILE, INSTANCES_FILE, SUMMARY_FILE

RUN_FILES = (INSTANCES_FILE, JOURNAL_FILE, IDENTITY_FILE, SUMMARY_FILE, CALIBRATION_FILE, API_ERRORS_FILE)
# The ending that holds the checksum, by suffix.
ENDINGS = {
    **dict.fromkeys((".html", ".htm", ".md", ".svg"), b"\n\n<!-- minimed checksum %b -->\n"),
    ".tex": b"\n%% minimed checksum %b\n",
    ".json": b',\n "checksum": "%b"\n}\n',
}


def write_output(out: Path, kind: str, parts: Iterable[str | bytes]) -> None:
    """Write a file atomically, and create its folder. `kind` is a word such as "report", which replaces no other."""
    content = b"".join(part.encode(errors="replace") if isinstance(part, str) else part for part in parts)
    _check_replaceable(out, kind, content)
    out.parent.mkdir(parents=True, exist_ok=True)
    if _holds_checksum(out, kind):
        content = add_checksum(content, out.suffix.lower(), kind)
    elif (checksum := _compute_checksum(kind, content)) not in _read_checksums(out):
        # It is listed before the file is written, and never removed, so a second writer knows whichever file it finds.
        with open(_get_checksum_file(out), "ab", opener=open_owner_only) as file:
            file.write(checksum + b"\n")
    remove_temporary_files(out.parent, out.name)
    while True:
        try:
            return write_atomically(out, [content])
        except FileNotFoundError as error:
            if not error.filename2:  # otherwise the rename failed, because a second writer removed our temporary file
                raise


def write_output_folder(out: Path, kind: str, files: Mapping[str, bytes]) -> None:
    """Write these files into a private folder, or none of them if any would replace something of the user's."""
    names = {path.name for path in out.glob("*") if not HARMLESS_FILE_NAME.fullmatch(path.name)} - {".gitignore"}
    if names - files.keys() and not any(_read_checksums(out / name) for name in files):
        raise InputError(f"{out}: holds other files, so it is left as it is. Choose another name.")
    for name, content in files.items():
        _check_replaceable(out / name, kind, content)
    with FileLock(make_private_folder(out) / ".lock", mode=0o600):  # two writers must not mix their files
        for name, content in files.items():
            write_output(out / name, kind, [content])


def add_checksum(content: bytes, suffix: str, kind: str) -> bytes:
    """Return a file's content with the ending that holds its checksum."""
    body = content.rstrip().removesuffix(b"\n}" if suffix == ".json" else b"")
    return body + ENDINGS[suffix] % _compute_checksum(kind, body)


def _check_replaceable(out: Path, kind: str, content: bytes) -> None:
    """Raise InputError unless `out` is absent, empty, equal to `content`, or an unedited output of this kind."""
    if out.name in RUN_FILES and (out.parent / IDENTITY_FILE).exists():
        raise InputError(f"{out}: is part of a run. Choose another name.")
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"{out}: is {'a folder' if out.is_dir() else 'no ordinary file'}. Choose another name.")
    old = out.read_bytes()
    if _holds_checksum(out, kind):
        text, ending = _unify_line_endings(old), ENDINGS[out.suffix.lower()]
        body = text.rpartition((ending % b"|").partition(b"|")[0])[0]
        is_unedited = text == body + ending % _compute_checksum(kind, body)
    else:
        is_unedited = _compute_checksum(kind, old) in _read_checksums(out)
    if not is_unedited and old not in (b"", content):
        raise InputError(
            f"{out}: was edited, or is no {kind} with minimed's checksum, so it is left as it is. "
            "Choose another name, or delete it first."
        )


def _holds_checksum(out: Path, kind: str) -> bool:
    return out.suffix.lower() in ENDINGS and kind != "export"  # a dataset's JSON files must stay as they are


def _compute_checksum(kind: str, content: bytes) -> bytes:
    return hashlib.sha256(kind.encode() + _unify_line_endings(content)).hexdigest().encode()


def _unify_line_endings(content: bytes) -> bytes:
    """Drop the carriage returns, which git may add to a file or remove from it."""
    return content.replace(b"\r", b"")


def _get_checksum_file(out: Path) -> Path:
    return out.with_name(f".{out.name}.minimed")


def _read_checksums(out: Path) -> list[bytes]:
    path = _get_checksum_file(out)
    return path.read_bytes().split() if path.is_file() else []
