"""HELM's own rubrics. Their wording is not ours to ship, so it is read out of HELM's source, which is never run."""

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
HELM_SLOTS = {"QUESTION": "{input}", "RESPONSE": "{response}", "GOLD_RESPONSE": "{reference}"}


def load_helm_template(benchmark: Benchmark, downloads: DownloadSettings) -> str:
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
    package = importlib.util.find_spec("helm")
    if not package or not package.submodule_search_locations:
        return None
    for folder in package.submodule_search_locations:
        path = Path(folder, file)
        if path.is_file() and hashlib.sha256(source := path.read_bytes()).hexdigest() == sha256:
            return source
    return None
