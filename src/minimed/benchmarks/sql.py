"""Run a model's SQL, which is untrusted, and compare its rows with those of a reference query.

The queries run in a process of their own, `sql_worker.py`, which has the limits. SQLite's limit on memory holds for a
whole process, and only a process can be stopped in the middle of a slow function.
"""

import json
import subprocess
import sys
import weakref
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from minimed.errors import IncompleteRun, InputError

WORKER = Path(__file__).with_name("sql_worker.py")


@dataclass(frozen=True)
class QueryOutcome:
    """How a query stands to the reference query."""

    status: str  # "valid", "invalid" if it is empty or has an error, or "refused" for a write or a passed limit
    is_equal: bool  # whether both give the same set of rows. A query that is not valid gives none.
    is_close: bool  # likewise, but a float need agree only in its first 12 digits
    reference_has_rows: bool
    reference_is_informative: bool  # whether it gives anything but a lone 0 or NULL


class Database:
    """A SQLite file on which queries are compared. Use it from one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._start()

    def compare(self, reference: str, query: str) -> QueryOutcome:
        """Run both queries. If the model's is so slow that the worker ends, it counts as refused."""
        if outcome := self._ask(reference, query):
            return outcome
        self._start()
        if not (outcome := self._ask(reference, "")):
            raise IncompleteRun("The process that runs SQL stopped on a reference query. Run the same command again.")
        return replace(outcome, status="refused")

    def _start(self) -> None:
        """Start the worker. It ends when its input is closed, as it is when this object or this process ends."""
        command = [sys.executable, "-I", "-S", "-u", str(WORKER), str(self.path.resolve())]
        pipe = subprocess.PIPE
        self.worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)
        weakref.finalize(self, _stop, self.worker)
        if self._read_line().strip() != "ready":
            raise InputError(f"{self.path}: cannot be opened as a SQLite database. Copy it again.")

    def _ask(self, reference: str, query: str) -> QueryOutcome | None:
        """Return the worker's answer, or None if it has ended."""
        assert self.worker.stdin
        with suppress(OSError):
            print(json.dumps([reference, query]), file=self.worker.stdin, flush=True)
        line = self._read_line()
        return QueryOutcome(**json.loads(line)) if line else None

    def _read_line(self) -> str:
        assert self.worker.stdout
        return self.worker.stdout.readline()


def _stop(worker: "subprocess.Popen[str]") -> None:
    worker.kill()
    with suppress(OSError), worker:  # this closes its pipes, and waits for it
        pass
