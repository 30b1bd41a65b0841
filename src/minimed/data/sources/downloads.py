"""Download data from GitHub at pinned commits. Each download's hash is checked before it enters the cache.

The functions here take a `hint`, which is a sentence that ends their error messages and tells the user what to do.
"""

import hashlib
import io
import logging
import os
import tarfile
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from minimed.data.notes import hash_tree, read_notes
from minimed.data.sources.fixtures import hash_file
from minimed.data.sources.network import explain_connection_error, find_proxy, make_tls_context
from minimed.data.storage import get_cache_folder, make_cache_folder, make_private_folder, write_atomically
from minimed.data.text import MAX_BYTES, MB
from minimed.errors import InputError, MissingData
from minimed.formatting import join_truncated
from minimed.settings import DownloadSettings

log = logging.getLogger("minimed")

MAX_DOWNLOAD = 500 * MB
DOWNLOAD_FAILED, NOT_DOWNLOADED = "a download failed", "not downloaded (run `minimed fetch medhelm`)"


@dataclass(frozen=True)
class Pin:
    """Where a benchmark's data are published: a folder of notes with its `tree_hash`, or tables with their `files`."""

    repository: str  # on GitHub, as "owner/name"
    commit: str
    folder: str
    tree_hash: str = ""  # Git's hash of the notes, since the bytes of GitHub's archives can change
    title: str = "notes"  # what messages and reports call the data
    download_message: str = ""
    credit: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    files: Mapping[str, str] = field(default_factory=dict)  # the SHA-256 by name, in the order of reading
    elsewhere: Mapping[str, str] = field(default_factory=dict)  # the path on GitHub of those in another repository


def pin_tables(
    *, title: str, authors: str, licence: str, repository: str, commit: str, folder: str, files: Mapping[str, str]
) -> Pin:
    """Return the pin of a benchmark's published tables, with its credit. `files` has each table's SHA-256."""
    credit = f"{title} is by {authors} (github.com/{repository}; {licence})."
    caveat = f"{title} has been on the open web for years, so any model may have trained on it."
    return Pin(
        repository,
        commit,
        folder,
        title=f"{title} data",
        download_message=credit,
        credit=(credit,),
        caveats=(caveat,),
        files=files,
    )


def fetch_pinned(pin: Pin, settings: DownloadSettings, credit: bool = True) -> Path:
    """Return the cached folder of a pin's data, downloading them first if they are missing or have changed.

    With `credit`, the pin's `download_message` is logged after a download.
    """
    target = get_cache_folder() / "notes" / f"{pin.folder.rpartition('/')[2] or 'data'}-{pin.commit[:12]}"
    what = join_truncated(list(pin.files)) if pin.files else f"the folder {pin.folder}"
    hint = (
        f"Try `minimed fetch SCENARIO` with a network, or copy {what} of github.com/{pin.repository} "
        f"at commit {pin.commit} to this machine and pass --data FOLDER."
    )
    fetch = _fetch_tables if pin.files else _fetch_notes
    if fetch(pin, target, hint, settings) and credit and pin.download_message:
        log.info(pin.download_message)
    return target


def _fetch_tables(pin: Pin, target: Path, hint: str, settings: DownloadSettings) -> bool:
    """Download each table that `target` lacks or holds with the wrong hash. Return whether there were any."""
    missing = {name: sha256 for name, sha256 in pin.files.items() if not _has_hash(target / name, sha256)}
    for name, sha256 in missing.items():
        location = "/".join(filter(None, (pin.repository, "raw", pin.commit, pin.folder, name)))
        content = _download_verified(pin.elsewhere.get(name, location), sha256, hint, settings)
        write_atomically(make_private_folder(make_cache_folder("notes") / target.name) / name, [content])
    return bool(missing)


def _fetch_notes(pin: Pin, target: Path, hint: str, settings: DownloadSettings) -> bool:
    """Replace `target` with the downloaded notes, unless it has the pinned hash. Return whether it was replaced."""
    with suppress(InputError):
        if hash_tree(read_notes(target, "utf-8-sig")[0]) == pin.tree_hash:
            return False
    archive = _download(f"{pin.repository}/archive/{pin.commit}.tar.gz", pin.folder, hint, settings)
    try:
        notes = _unpack_notes(archive, pin.folder)
    except (tarfile.TarError, EOFError, OSError, zlib.error, UnicodeError):
        raise InputError(f"The download of {pin.folder} is cut short or damaged. {hint}") from None
    if hash_tree(notes) != pin.tree_hash:
        raise InputError(f"The downloaded {pin.folder} does not match its pinned hash, so it was not kept. {hint}")
    with tempfile.TemporaryDirectory(dir=make_cache_folder("notes"), prefix=".") as scratch:
        staging = Path(scratch, "notes")
        staging.mkdir(mode=0o700)
        for name, text in notes.items():
            (staging / name).touch(mode=0o600)
            (staging / name).write_bytes(text.encode())
        with suppress(FileNotFoundError):
            target.rename(Path(scratch, "stale"))
        try:
            staging.rename(target)
        except OSError:
            if not target.is_dir():  # if it is there, another process has just downloaded the same notes
                raise
    return True


def fetch_file(
    name: str, location: str, sha256: str, hint: str, settings: DownloadSettings, copies: Iterable[Path], keep: bool
) -> Path:
    """Return the path of a file: `name` in the cache, or one of `copies` that has the hash, or else a new download.

    With `keep`, even a copy goes into the cache, which can then be taken to a machine with no network.
    """
    cached = get_cache_folder() / "files" / name
    found = next((path for path in (cached, *copies) if _has_hash(path, sha256)), None)
    if found and not keep:
        return found
    content = found.read_bytes() if found else _download_verified(location, sha256, hint, settings)
    write_atomically(make_cache_folder("files") / name, [content])
    return cached


def _has_hash(path: Path, sha256: str) -> bool:
    return path.is_file() and hash_file(path) == sha256


def _download_verified(location: str, sha256: str, hint: str, settings: DownloadSettings) -> bytes:
    name = location.rpartition("/")[2]
    content = _download(location, name, hint, settings)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(f"The downloaded {name} does not match its pinned hash, so it was not kept. {hint}")
    return content


def _download(location: str, name: str, hint: str, settings: DownloadSettings) -> bytes:
    """Return the contents at `location`, a URL, or a path on GitHub or on the mirror that MINIMED_GITHUB names.

    `name` is what the progress display and error messages call the download.
    """
    if settings.offline:
        message = f"{name} is not in the cache, and --offline and --dry-run download nothing. {hint}"
        raise MissingData(message, NOT_DOWNLOADED)
    import httpx

    github = os.environ.get("MINIMED_GITHUB", "https://github.com").rstrip("/")
    url = location if location.startswith("https://") else f"{github}/{location}"
    content = io.BytesIO()
    try:
        transport = httpx.HTTPTransport(verify=make_tls_context(), proxy=find_proxy(url))
        # httpx logs each URL whole, so a mirror's password is given apart from it.
        address = httpx.URL(url)
        auth = (address.username, address.password) if address.userinfo else None
        with (
            httpx.Client(transport=transport, auth=auth, follow_redirects=True, timeout=30) as http,
            http.stream("GET", address.copy_with(userinfo=b"")) as response,
        ):
            if response.status_code != 200:
                raise MissingData(f"Could not download {name}: HTTP {response.status_code}. {hint}", DOWNLOAD_FAILED)
            for chunk in response.iter_bytes():
                content.write(chunk)
                if content.tell() > MAX_DOWNLOAD:
                    raise InputError(f"The download of {name} is past the limit of {MAX_DOWNLOAD // MB} MB. {hint}")
                if settings.progress:
                    total = int(response.headers.get("content-length", 0))
                    settings.progress(f"{name} (kB)", content.tell() >> 10, total >> 10)
    except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
        message = f"Could not download {name}: {explain_connection_error(error, url)}. {hint}"
        raise MissingData(message, DOWNLOAD_FAILED) from None
    if settings.progress:
        settings.progress(f"{name} (kB)", content.tell() >> 10, content.tell() >> 10)
    return content.getvalue()


def _unpack_notes(archive: bytes, folder: str) -> dict[str, str]:
    """Return the text of each .txt file in one top-level folder of a repository's archive, by file name.

    Nothing is extracted to disk, and paths are dropped. The caller writes the notes only after checking their hash.
    """
    notes, size = {}, 0
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r|gz") as tar:
        for member in tar:
            parts = member.name.split("/")
            if member.isfile() and parts[1:-1] == [folder] and parts[-1].endswith(".txt"):
                size += member.size
                if size > MAX_BYTES or not (file := tar.extractfile(member)):
                    raise tarfile.TarError
                notes[parts[-1]] = file.read().decode()
    return notes
