"""Read and append to a run's journal: a JSONL file with each completion, written as soon as it arrives.

Responses cost money, so an interrupted run resumes from its journal and asks only for what is missing.
"""

import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from minimed.files.storage import open_owner_only
from minimed.store.migrations import parse_completion
from minimed.store.results import to_dict
from minimed.types import Completion, digest

JOURNAL_FILE = "journal.jsonl"
IMPORTED_MODEL_NAME = "imported"  # takes the place of the model's name in the key of a response that was made elsewhere


class JournalKey(NamedTuple):
    """What a completion is stored under, in the journal and in the cache.

    Attributes:
        name: The name of the model that was asked.
        endpoint: The URL of its server, or "" if it has none.
        request: The request's hash, which is `Request.key`.
    """

    name: str
    endpoint: str
    request: str


def make_imported_key(scenario: str, id: str) -> JournalKey:
    """Return the key of a response that was made elsewhere.

    It is made from the instance's id rather than its prompt, since two equal prompts may have different responses.
    """
    return JournalKey(IMPORTED_MODEL_NAME, "", digest([scenario, id]))


def read_journal(folder: Path) -> Iterator[tuple[JournalKey, Completion]]:
    """Yield each completion in a folder's journal with its key, skipping damaged lines. The journal may be missing."""
    if (folder / JOURNAL_FILE).exists():
        with (folder / JOURNAL_FILE).open("rb") as file:
            for line in file:
                try:
                    entry = json.loads(line)
                    yield (
                        JournalKey(entry["name"], entry["endpoint"], entry["request"]),
                        parse_completion(entry["reply"]),
                    )
                except (ValueError, LookupError, TypeError):
                    continue  # a kill or a full disk left this line unfinished, so its request is sent again


class JournalWriter:
    """Appends to a journal without buffering, from any thread."""

    def __init__(self, folder: Path) -> None:
        self.lock = threading.Lock()
        self.file = open(folder / JOURNAL_FILE, "a+b", buffering=0, opener=open_owner_only)  # noqa: SIM115
        size = self.file.seek(0, os.SEEK_END)
        self.file.seek(max(0, size - 1))
        self.ends_mid_line = self.file.read(1) not in (b"", b"\n")

    def append(self, key: JournalKey, completion: Completion) -> None:
        """Write one completion as a line. If the last line was left unfinished, end it first."""
        line = json.dumps({**key._asdict(), "reply": to_dict(completion)}).encode() + b"\n"
        with self.lock:
            if self.file.closed:  # this response arrived after the run was interrupted
                return
            unwritten = b"\n" + line if self.ends_mid_line else line
            self.ends_mid_line = True  # stays set if a write fails
            while unwritten:
                unwritten = unwritten[self.file.write(unwritten) :]
            self.ends_mid_line = False

    def close(self) -> None:
        """Flush the file to disk, and close it."""
        with self.lock, self.file:
            os.fsync(self.file.fileno())
