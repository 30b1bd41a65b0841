"""Every reply that a run has paid for, appended as it arrives."""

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
IMPORTED = "imported"


class JournalKey(NamedTuple):
    name: str
    endpoint: str
    request: str


def make_imported_key(scenario: str, id: str) -> JournalKey:
    """Two rows with one prompt may have been given different replies, so these are filed by instance."""
    return JournalKey(IMPORTED, "", digest([scenario, id]))


def read_journal(folder: Path) -> Iterator[tuple[JournalKey, Completion]]:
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
                    continue  # torn by a kill or a full disk: that request is asked again


class JournalWriter:
    def __init__(self, folder: Path) -> None:
        self.lock = threading.Lock()
        self.file = open(folder / JOURNAL_FILE, "a+b", buffering=0, opener=open_owner_only)  # noqa: SIM115
        self.file.seek(max(0, self.file.seek(0, os.SEEK_END) - 1))
        self.ends_mid_line = self.file.read(1) not in (b"", b"\n")

    def append(self, key: JournalKey, completion: Completion) -> None:
        line = json.dumps({**key._asdict(), "reply": to_dict(completion)}).encode() + b"\n"
        with self.lock:
            if self.file.closed:  # a reply that outlived an interrupted run
                return
            unwritten = b"\n" + line if self.ends_mid_line else line
            self.ends_mid_line = True
            while unwritten:
                unwritten = unwritten[self.file.write(unwritten) :]
            self.ends_mid_line = False

    def close(self) -> None:
        with self.lock, self.file:
            os.fsync(self.file.fileno())
