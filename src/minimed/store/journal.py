"""Read and append to a run's journal: a JSONL file with each completion, written as soon as it arrives.

Responses cost money, so an interrupted run resumes from its journal and asks only for what is missing. Nothing is
ever deleted from a journal. When a model is asked afresh, a line marks the start, and its earlier lines stop counting.
"""

import json
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from minimed.data.storage import open_owner_only
from minimed.store.migrations import parse_completion
from minimed.store.results import to_dict
from minimed.types import Completion, digest

JOURNAL_FILE = "journal.jsonl"
IMPORTED_MODEL_NAME = "imported"  # takes the place of the model's name in the key of a response that was made elsewhere


class JournalKey(NamedTuple):
    """What a completion is stored under, in the journal and in the cache."""

    name: str  # of the model that was asked
    endpoint: str
    request: str  # `Request.key`


Journal = Mapping[JournalKey, Completion]  # the completions that a run has so far


def make_imported_key(scenario: str, id: str) -> JournalKey:
    """Return the key of a response that was made elsewhere.

    It is made from the instance's id rather than its prompt, since two equal prompts may have different responses.
    """
    return JournalKey(IMPORTED_MODEL_NAME, "", digest([scenario, id]))


@dataclass
class StoredJournal:
    """What a journal holds for a run that goes on in its folder."""

    completions: dict[JournalKey, Completion] = field(default_factory=dict)  # since each model was last asked afresh
    being_refreshed: set[str] = field(default_factory=set)  # the models that an unfinished run is asking afresh

    def start_afresh(self, name: str) -> None:
        """Set a model's completions aside."""
        self.completions = {key: completion for key, completion in self.completions.items() if key.name != name}
        self.being_refreshed.add(name)


def read_journal(folder: Path) -> StoredJournal:
    """Read a folder's journal, which may be missing."""
    stored = StoredJournal()
    if not (folder / JOURNAL_FILE).exists():
        return stored
    with (folder / JOURNAL_FILE).open("rb") as file:
        for line in file:
            # A kill or a full disk may have left this line unfinished. Its request is then sent again.
            with suppress(ValueError, LookupError, TypeError):
                entry = json.loads(line)
                if "fresh" not in entry:
                    key = JournalKey(entry["name"], entry["endpoint"], entry["request"])
                    stored.completions[key] = parse_completion(entry["reply"])
                elif entry["fresh"] == "started":
                    stored.start_afresh(entry["name"])
                else:
                    stored.being_refreshed.discard(entry["name"])
    return stored


class JournalWriter:
    """Appends to a journal without buffering, from any thread."""

    def __init__(self, folder: Path) -> None:
        self.lock = threading.Lock()
        self.file = open(folder / JOURNAL_FILE, "a+b", buffering=0, opener=open_owner_only)  # noqa: SIM115
        size = self.file.seek(0, os.SEEK_END)
        self.file.seek(max(0, size - 1))
        self.ends_mid_line = self.file.read(1) not in (b"", b"\n")

    def append(self, key: JournalKey, completion: Completion) -> None:
        """Write one completion."""
        self._write_line({**key._asdict(), "reply": to_dict(completion)})

    def mark_fresh(self, name: str, event: Literal["started", "ended"]) -> None:
        """Record that a run has started to ask this model afresh, or has all its responses."""
        self._write_line({"fresh": event, "name": name})

    def _write_line(self, entry: dict[str, Any]) -> None:
        """Write an entry as a line. If the last line was left unfinished, end it first."""
        line = json.dumps(entry).encode() + b"\n"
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
