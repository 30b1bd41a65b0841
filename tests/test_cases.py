"""The reference folder's small inputs with their right results, through its own checkers."""

import subprocess
import sys
from pathlib import Path

import pytest


def check(tool, *words):
    done = subprocess.run([sys.executable, tool, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("kind", ["letters", "verdicts", "servers"])
def test_what_models_and_servers_send(reference, kind):
    check(reference / "tools/check_cases.py", kind)


@pytest.mark.parametrize("folder", ["inputs", "cases/tables"])
def test_files_as_people_save_them(reference, folder):
    check(
        reference / "tools/check_inputs.py", reference / folder, "--command", Path(sys.executable).with_name("minimed")
    )
