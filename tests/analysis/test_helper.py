import json
import os
import subprocess
from pathlib import Path

import pytest
from kit import COMMAND, FIXTURES, JUDGES

# Python runs this at the start of the command and of its helper, which alone is started with -c.
AT_START = """
import atexit, sys
if "-c" in sys.orig_argv:
    {in_helper}
else:
    atexit.register(lambda: print("computed in place:", "sklearn" in sys.modules, file=sys.stderr))
"""


@pytest.mark.parametrize(
    ("in_helper", "in_place"),
    [("pass", False), ("import os; os._exit(1)", True), ("print('Welcome', flush=True)", True)],
    ids=["healthy", "dead", "noisy"],
)
def test_the_statistics_are_the_same_whatever_becomes_of_the_helper(cli, standin, in_helper, in_place):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(AT_START.format(in_helper=in_helper))
    run = ["run", "mtsamples_replicate", "clear", "--data", FIXTURES, "--metrics", "jury,exact_match", "--json"]
    run += ["--model", "openai/candidate", "--base-url", standin().url, *JUDGES]
    expected = cli(*run).json

    done = subprocess.run([*COMMAND, *run], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": "site"})

    assert f"computed in place: {in_place}" in done.stderr
    assert json.loads(done.stdout)["results"] == expected["results"]
    assert json.loads(done.stdout)["means"] == expected["means"]
