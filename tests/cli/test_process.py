"""How the process starts and ends."""

import gzip
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from kit import COMMAND, bmt_table

LOGGING_MODEL = """
import atexit, gzip, os, signal, sys, time, types

log, packed = open("asked.log", "w"), gzip.open("asked.gz", "wt")
atexit.register(log.write, "Done.")
if TORCH:
    sys.modules["torch"] = types.ModuleType("torch")


def model(prompt):
    log.write("Asked.")
    packed.write("Asked.")
    if CODE == 130:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(60)
    return "B" if CODE != 3 or "visit 0" in prompt else 1 / 0
"""
# Python imports this at start-up. It presses Ctrl-C at the first import of a module.
PRESSING = """
import os, signal, sys

sys.addaudithook(lambda event, args: event == "import" and args[0] == MODULE and os.kill(os.getpid(), signal.SIGINT))
"""


def run(command, handler=signal.SIG_DFL, **options):
    return subprocess.run(
        command, capture_output=True, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, handler), **options
    )


@pytest.mark.parametrize(("code", "has_torch"), [(0, False), (1, False), (3, True), (130, False)])
def test_what_a_plugin_wrote_is_kept_whatever_the_exit_code(code, has_torch):
    Path("own.py").write_text(f"CODE, TORCH = {code}, {has_torch}\n{LOGGING_MODEL}")
    words = ["run", "shc_bmt", "--data", bmt_table(2), "--model", "own.py"]
    done = run([*COMMAND, *words, *(["--require", "exact_match=0.9"] if code == 1 else [])])
    assert done.returncode == code, done.stderr
    assert Path("asked.log").read_text() == "Asked." * (1 if code == 130 else 2) + "Done."
    if code < 2:
        assert gzip.decompress(Path("asked.gz").read_bytes()) == b"Asked.Asked."


def press_ctrl_c_at(module):
    Path("sitecustomize.py").write_text(f"MODULE = {module!r}\n{PRESSING}")
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(Path.cwd()), os.environ.get("PYTHONPATH", "")])}


@pytest.mark.parametrize("module", ["click", "minimed.formatting"])
@pytest.mark.parametrize("command", [COMMAND, [sys.executable, "-c", "from minimed.cli.main import main; main()"]])
def test_ctrl_c_during_start_up_prints_no_traceback(command, module):
    done = run([*command, "list"], env=press_ctrl_c_at(module))
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


def test_a_background_job_ignores_ctrl_c_during_start_up():
    done = run([*COMMAND, "--version"], signal.SIG_IGN, env=press_ctrl_c_at("click"))
    assert (done.returncode, done.stdout.split()[0]) == (0, "minimed,")
