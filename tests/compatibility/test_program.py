import subprocess
import sys
from pathlib import Path


def test_a_program_written_against_the_release_runs_unchanged():
    program = Path(__file__).parent / "a0e2c03/program.py"
    done = subprocess.run([sys.executable, program], capture_output=True, text=True)
    assert done.stdout == "The program ran.\n", done.stderr
