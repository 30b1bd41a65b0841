"""The SQLite cache of responses to public data, which all of a user's runs share."""

import json
import logging
import shutil
import sqlite3
import threading
from contextlib import suppress

from minimed.data.storage import get_cache_folder, make_cache_folder
from minimed.store.journal import JournalKey
from minimed.store.migrations import parse_completion
from minimed.store.results import to_dict
from minimed.types import Completion, digest

log = logging.getLogger("minimed")

FORMAT = 1
SUBFOLDERS = ("replies", "notes", "files")  # of the cache folder: this database, and two kinds of download


class Cache:
    """A connection to the response cache, which several threads may share.

    After any database error, it logs a warning and behaves as an empty cache. The run's journal still has the
    responses.
    """

    def __init__(self, writable: bool) -> None:
        """Open the database. Unless `writable` is set, a missing one is not created."""
        self.lock = threading.Lock()
        self.db: sqlite3.Connection | None = None
        path = get_cache_folder() / "replies" / "replies.sqlite"
        try:
            if writable:
                (make_cache_folder("replies") / path.name).touch(mode=0o600)
            elif not path.exists():
                return
            self.db = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            version = self.db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise sqlite3.DatabaseError("written by a newer minimed")
            if version == 0:
                self.db.executescript(
                    "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL);"
                    f"PRAGMA user_version = {FORMAT};"
                )
            if writable:
                # Earlier releases chose WAL, which fails across hosts. It stays while another process has it open.
                with suppress(sqlite3.OperationalError):
                    self.db.execute("PRAGMA journal_mode = TRUNCATE")
            self.db.execute("PRAGMA synchronous = OFF")  # to wait for the disk after each response would slow a run
        except (OSError, sqlite3.Error) as error:
            self._disable(error)

    def get(self, key: JournalKey) -> Completion | None:
        """Return the cached completion, or None if it is missing or damaged."""
        row = self._execute("SELECT reply FROM replies WHERE key = ?", digest(key))
        try:
            return parse_completion(json.loads(row[0])) if row else None
        except (ValueError, LookupError, TypeError):
            return None

    def put(self, key: JournalKey, completion: Completion) -> None:
        """Store a completion, but only if the model answered, even with an empty response."""
        # Whether a prompt is blocked or too long depends on the server's settings, which may change.
        if completion.status in ("ok", "empty"):
            self._execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", digest(key), json.dumps(to_dict(completion)))

    def set_aside(self, key: JournalKey) -> None:
        """Move any cached completion to a key that nothing looks up, so that a new one does not overwrite it."""
        self._execute("UPDATE replies SET key = key || ':' || hex(randomblob(8)) WHERE key = ?", digest(key))

    def count(self) -> int:
        """Return the number of cached responses."""
        return int((self._execute("SELECT count(*) FROM replies") or ["0"])[0])

    def close(self) -> None:
        with self.lock:
            if self.db:
                self.db.close()
            self.db = None

    def _execute(self, statement: str, *values: str) -> list[str] | None:
        """Run one SQL statement, and return its first row. Return None if there is none, or if the cache has failed."""
        with self.lock:
            try:
                return self.db.execute(statement, values).fetchone() if self.db else None
            except sqlite3.Error as error:
                self._disable(error)
                return None

    def _disable(self, error: Exception) -> None:
        """Log a warning, and stop using the database."""
        log.warning("Going on without the response cache (%s). `minimed cache --clear` resets it.", error)
        self.db = None


def measure_cache() -> dict[str, int]:
    """Return the size in bytes of each subfolder of the cache."""
    return {
        name: sum(path.stat().st_size for path in (get_cache_folder() / name).rglob("*") if path.is_file())
        for name in SUBFOLDERS
    }


def clear_responses() -> None:
    """Delete the cached responses, and keep the downloads."""
    if (folder := get_cache_folder() / "replies").exists():
        shutil.rmtree(folder)
