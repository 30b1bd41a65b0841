"""The package as users get it: away from the checkout, and perhaps without its extras."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from kit import COMMAND, FIXTURES, ROOT

NOTES = ["run", "mtsamples_replicate", "--data", FIXTURES]


@pytest.fixture
def core_only():
    """Runs the command with every installed package but those of the extras."""
    Path("site").mkdir()
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith(("torch", "transformers", "bert_score", "datasets", "huggingface", "pandas")):
            Path("site", package.name).symlink_to(package)
    command = [sys.executable, "-S", "-m", "minimed"]
    environment = os.environ | {"PYTHONPATH": f"{ROOT / 'src'}{os.pathsep}site"}
    return lambda *words: subprocess.run([*command, *words], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("needs", [["--judge", "hf/any/model"], ["--metrics", "bertscore"]])
def test_a_missing_extra_is_one_line_before_any_request(core_only, serve, needs):
    server = serve()
    done = core_only(*NOTES, "--model", "openai/m", "--base-url", server.url, *needs)
    assert (done.returncode, server.seen) == (2, [])
    assert 'pip install ".[local]"' in done.stderr.splitlines()[-1]


def test_the_core_install_runs_and_says_what_it_left_out(core_only, serve):
    done = core_only(*NOTES, "--model", "openai/m", "--base-url", serve().url, "--out", "r")
    assert (done.returncode, "rouge_l" in done.stdout, "Left out bertscore" in done.stderr) == (0, True, True)
    assert 'pip install ".[datasets]"' in core_only("export", "r", "--out", "r.parquet").stderr


@pytest.mark.models
def test_the_demo_runs_from_a_wheel():
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
    installed = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    where = subprocess.check_output([sys.executable, "-c", "import minimed; print(minimed.__file__)"], env=installed)
    assert where.decode().startswith(installed["PYTHONPATH"])
    summary = json.loads(subprocess.check_output([*COMMAND, "demo", "--json", "--out", "r"], env=installed))
    assert len({result["scenario"].partition(":")[0] for result in summary["results"]}) == 5
    assert [judge["valid"] for judge in summary["results"][0]["jury"]["judges"]] == [4, 4, 4]
    assert subprocess.run([*COMMAND, "report", "r"], env=installed).returncode == 0
