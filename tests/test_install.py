"""The package as users get it: away from the checkout, and perhaps without its extras."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

import pytest
from kit import COMMAND, FIXTURES, ROOT

from minimed.errors import EXTRAS, describe_missing_extra

NOTES = ["run", "mtsamples_replicate", "--data", FIXTURES]


def install_command(extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return "pip install " + " ".join(f'"{package}"' for package in project["optional-dependencies"][extra])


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
    assert install_command("local") in done.stderr.splitlines()[-1]


def test_the_core_install_runs_and_says_what_it_left_out(core_only, serve):
    done = core_only(*NOTES, "--model", "openai/m", "--base-url", serve().url, "--out", "r")
    assert (done.returncode, "rouge_l" in done.stdout, "Left out bertscore" in done.stderr) == (0, True, True)
    assert install_command("datasets") in core_only("export", "r", "--out", "r.parquet").stderr


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_advice_for_an_extra_names_its_packages(extra):
    assert describe_missing_extra(extra).endswith(install_command(extra))


@pytest.fixture
def installed():
    """The environment in which minimed comes from a built wheel."""
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path.cwd()], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(Path().glob("*.whl"))) as wheel:
        wheel.extractall("site")
    installed = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    where = subprocess.check_output([sys.executable, "-c", "import minimed; print(minimed.__file__)"], env=installed)
    assert where.decode().startswith(installed["PYTHONPATH"])
    return installed


def test_the_readmes_first_use_runs_from_a_wheel(installed):
    (name,) = re.findall(r"^minimed test (\S+) --model", (ROOT / "README.md").read_text(), re.MULTILINE)
    Path("no.py").write_text("def model(prompt):\n    return 'no'\n")
    done = subprocess.run([*COMMAND, "test", name, "--model", "no.py"], env=installed, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert re.search(r"plain mention +12 +FAIL 12", done.stdout) and re.search(r"family history +12 +pass", done.stdout)


@pytest.mark.models
def test_the_demo_runs_from_a_wheel(installed):
    summary = json.loads(subprocess.check_output([*COMMAND, "demo", "--json", "--out", "r"], env=installed))
    assert len({result["scenario"].partition(":")[0] for result in summary["results"]}) == 5
    assert [judge["valid"] for judge in summary["results"][-1]["jury"]["judges"]] == [3, 3, 3]
    by_name = {result["scenario"]: result for result in (*summary["results"], *summary["means"])}
    assert by_name["shc_bmt_med"]["choice"]["auroc"]["ci"] and Path("r/report.html").exists()
    assert by_name["clear"]["choice"]["auroc"] is None  # the model repeats the instructions, and names no option
    screen = subprocess.check_output([*COMMAND, "demo", "--out", "r"], env=installed, text=True).splitlines()
    assert len(screen) <= 24 and screen[-1].endswith("r/report.html")
    assert screen[1].startswith("In unit tests") and "Unit tests: history.tests" in Path("r/report.html").read_text()
    assert re.search(
        'least support to: "(No known drug allergies|Continue atorvastatin)', " ".join(" ".join(screen).split())
    )
    assert [line.split()[0] for line in screen if "_match" in line] == ["shc_bmt_med", "shc_sequoia_med"]
    assert "The jury fails" in " ".join(screen) and "<td>less<td>10<td>" in Path("r/report.html").read_text()
    assert subprocess.run([*COMMAND, "count", "medbullets", "--data", FIXTURES], env=installed).returncode == 0


FAKE_PYTHON = """#!/bin/sh
echo "$0 $*" >> {log}
case "$*" in
    *base_prefix*) echo {name} ;;
    *"version_info <"*) [ {name} != old ] ;;
    -V) echo Python {name} ;;
    *"-m venv"*) rm -rf .venv; mkdir -p .venv/bin; cp "$0" .venv/bin/python; cp "$0" .venv/bin/minimed ;;
    *torch==*) [ {name} != odd ] ;;
esac
"""


def test_dev_installs_only_what_the_demo_needs_and_names_what_stands_in_its_way():
    for name in ("dev", "pyproject.toml"):
        shutil.copy(ROOT / name, name)

    def demo(name):
        Path(name).write_text(FAKE_PYTHON.format(name=name, log=Path("log").resolve()))
        Path(name).chmod(0o755)
        Path("log").write_text("")
        done = subprocess.run(
            ["./dev", "demo"], env=os.environ | {"PYTHON": f"./{name}"}, capture_output=True, text=True
        )
        return done.stderr + Path("log").read_text()

    assert "Python old is too old" in demo("old")
    assert "no build for Python odd" in demo("odd")
    first = demo("good")
    assert "-m venv" in first and first.count("--editable .[local]\n") == 1 and "--group" not in first
    assert "pip" not in demo("good")
