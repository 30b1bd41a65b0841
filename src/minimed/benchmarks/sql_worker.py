"""The process that runs a model's SQL. `sql.py` starts it as a script, so it imports only the standard library.

Each line of its input is a JSON pair of a reference query and the model's query. It answers with a line of JSON.
"""

import faulthandler
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path, PurePath
from typing import Any

MAX_STEPS = 50_000_000  # of SQLite's virtual machine. This limit, unlike one on time, is the same on any machine.
STEPS_PER_CHECK = 10_000
MAX_SECONDS = 10  # for the few functions that can be slow within one step
MAX_ROWS, MAX_VALUE_BYTES, MAX_RESULT_CHARACTERS, MAX_HEAP_BYTES = 100_000, 100_000, 20_000_000, 200_000_000
READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
REFUSAL_CODES = (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_INTERRUPT, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_READONLY)

Rows = set[tuple[Any, ...]]


def make_uri(database: PurePath) -> str:
    """Return a file's URI. SQLite allows no host in one, so that of a Windows share becomes a part of the path."""
    uri = database.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def connect(database: Path) -> sqlite3.Connection:
    """Open the database so that a query can only read it, within the limits, and can create no file."""
    connection = sqlite3.connect(f"{make_uri(database)}?mode=ro&immutable=1", uri=True, isolation_level=None)
    connection.executescript(f"PRAGMA temp_store = MEMORY; PRAGMA hard_heap_limit = {MAX_HEAP_BYTES};")
    connection.execute("SELECT count(*) FROM sqlite_master")  # this fails if the file is no database
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY)
    return connection


def run_query(connection: sqlite3.Connection, query: str) -> tuple[str, Rows]:
    """Return "valid" with a query's rows, or else "invalid" or "refused" with none."""
    checks = iter(range(MAX_STEPS // STEPS_PER_CHECK))
    connection.set_progress_handler(lambda: next(checks, None) is None, STEPS_PER_CHECK)
    rows: Rows = set()
    characters = 0
    try:
        with closing(connection.execute(query)) as cursor:
            for number, row in enumerate(cursor, 1):
                characters += sum(len(str(value)) for value in row)
                if number > MAX_ROWS or characters > MAX_RESULT_CHARACTERS:
                    return "refused", set()
                rows.add(row)
    except MemoryError:
        return "refused", set()
    except (sqlite3.Error, sqlite3.Warning, ValueError, OverflowError) as error:
        return "refused" if getattr(error, "sqlite_errorcode", None) in REFUSAL_CODES else "invalid", set()
    return "valid" if query else "invalid", rows


def round_floats(rows: Rows) -> Rows:
    """Return the rows without their floats' last digits, which depend on the order of the arithmetic."""
    return {tuple(float(f"{value:.12g}") if isinstance(value, float) else value for value in row) for row in rows}


def main() -> None:
    connection = connect(Path(sys.argv[1]))
    sys.stdout.write("ready\n")
    for line in sys.stdin:
        reference, query = json.loads(line)
        faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)  # this ends the process, even inside SQLite
        (_, expected), (status, rows) = run_query(connection, reference), run_query(connection, query)
        faulthandler.cancel_dump_traceback_later()
        outcome = {
            "status": status,
            "is_equal": rows == expected,
            "is_close": rows == expected or round_floats(rows) == round_floats(expected),
            "reference_has_rows": bool(expected),
            "reference_is_informative": expected not in (set(), {(0,)}, {(None,)}),
        }
        sys.stdout.write(json.dumps(outcome) + "\n")


if __name__ == "__main__":
    main()
