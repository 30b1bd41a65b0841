import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("commit", ["a0e2c03", "3a781e3", "7dce956"])
def test_a_program_written_against_a_release_runs_unchanged(commit):
    program = Path(__file__).parent / commit / "program.py"
    done = subprocess.run([sys.executable, program], capture_output=True, text=True)
    assert done.stdout == "The program ran.\n", done.stderr
