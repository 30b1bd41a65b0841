"""Load the prompts that HELM itself gives its judges, for `--rubric helm`.

Their wording is not ours to ship, so it is read from HELM's source code. That code is parsed, and never run.
"""

import ast
import hashlib
import importlib.util
from pathlib import Path

from minimed.errors import InputError
from minimed.files.templates import fill_template
from minimed.settings import DownloadSettings
from minimed.sources.downloads import fetch_file
from minimed.types import Benchmark

HELM_COMMIT = "63754d05db6f874e41a395880fb573890a13e791"
# HELM's name for each slot of a prompt template, and the minimed slot that replaces it.
HELM_SLOTS = {"QUESTION": "{input}", "RESPONSE": "{response}", "GOLD_RESPONSE": "{reference}"}


def load_helm_template(benchmark: Benchmark, downloads: DownloadSettings) -> str:
    """Return HELM's judge prompt for a benchmark, with minimed's slot names. Raise InputError if HELM has none.

    The source file comes from an installed copy of HELM if its hash is right, and otherwise from GitHub.
    """
    if not benchmark.about.helm_rubric:
        raise InputError(f"HELM has no rubric for {benchmark.name}. Leave out --rubric helm, or give a rubric file.")
    name, sha256 = benchmark.about.helm_rubric
    file = f"benchmark/annotation/{name}"
    advice = "With no route to GitHub, run: pip install --no-deps crfm-helm==0.5.16"
    location = f"stanford-crfm/helm/raw/{HELM_COMMIT}/src/helm/{file}"
    source = _read_installed_file(file, sha256) or fetch_file(location, sha256, advice, downloads)
    assignments = (node for node in ast.parse(source).body if isinstance(node, ast.Assign))
    template = next(node.value for node in assignments if ast.unparse(node.targets[0]) == "PROMPT_TEMPLATE")
    return fill_template(ast.literal_eval(template), HELM_SLOTS)


def _read_installed_file(file: str, sha256: str) -> bytes | None:
    """Return a file of the installed `helm` package, or None if it is missing or has another hash."""
    package = importlib.util.find_spec("helm")
    if not package or not package.submodule_search_locations:
        return None
    for folder in package.submodule_search_locations:
        path = Path(folder, file)
        if path.is_file() and hashlib.sha256(source := path.read_bytes()).hexdigest() == sha256:
            return source
    return None
