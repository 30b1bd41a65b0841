import json
from pathlib import Path

import pytest
from kit import write_csv

import minimed


@pytest.fixture
def column():
    """Writes a table with one field, `x`, and returns the name of its scenario file."""

    def write(field, cells, **keys):
        write_csv("t.csv", [["note", "x"], *([f"Note {n}.", cell] for n, cell in enumerate(cells))])
        Path("s.yaml").write_text(
            json.dumps({"table": "t.csv", "prompt": "{note} {fields}", "fields": {"x": field}} | keys)
        )
        return "s.yaml"

    return write


@pytest.fixture
def values(column):
    """The expected values that a column's cells give."""
    return lambda *given, **keys: [json.loads(i.reference).get("x", ...) for i in minimed.load(column(*given, **keys))]
