from pathlib import Path

import pytest
from kit import SECRET, SMOKING, write_csv


@pytest.fixture
def file():
    """Writes a test file on the smoking scenario, whose private table has six notes, and returns its name."""
    rows = [
        [f"mrn{n}", f"{SECRET} {n} {'smokes' if n % 2 else 'never smoked'}.", "yes" if n % 2 else "no"]
        for n in range(6)
    ]
    write_csv("notes.csv", [["mrn", "note", "smoker"], *rows])
    Path("smoking.yaml").write_text(
        f"table: notes.csv\nid: mrn\nlabel: smoker\nchoices: {{A: yes, B: no}}\nprompt: '{SMOKING['prompt']}'"
    )

    def write(*tests, head="scenario: smoking.yaml\nsynthetic: true"):
        Path("t.yaml").write_text(f"{head}\ntests:\n" + "".join(f"  {test}\n" for test in tests))
        return "t.yaml"

    return write
