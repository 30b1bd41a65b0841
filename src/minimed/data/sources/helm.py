"""Read texts from HELM's source code: its prompts for judges, and the long parts of four benchmarks' prompts.

Their wording is not ours to ship. The code is checked by its hash and parsed, and is never run.
"""

import ast
import importlib.util
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from minimed.data.sources.downloads import fetch_file
from minimed.settings import DownloadSettings

HELM_COMMIT = "63754d05db6f874e41a395880fb573890a13e791"
ADVICE = "With no route to GitHub, run: pip install --no-deps crfm-helm==0.5.16"


class HelmFile(NamedTuple):
    """A file of HELM, by its path under `benchmark/` and its SHA-256."""

    path: str
    sha256: str

    def fetch(self, downloads: DownloadSettings, keep: bool = False) -> Path:
        """Return the file's path, as `fetch_file` does. An installed copy of HELM saves the download."""
        package = importlib.util.find_spec("helm")
        folders = (package and package.submodule_search_locations) or ()
        installed = [Path(folder, "benchmark", self.path) for folder in folders]
        location = f"stanford-crfm/helm/raw/{HELM_COMMIT}/src/helm/benchmark/{self.path}"
        return fetch_file(self.sha256, location, self.sha256, ADVICE, downloads, installed, keep)

    def parse(self, downloads: DownloadSettings) -> ast.Module:
        return ast.parse(self.fetch(downloads).read_bytes())

    def read_constants(self, downloads: DownloadSettings) -> dict[str, Any]:
        """Return the literal values that the file assigns at its top level, as `NAME = ...` or `NAME["key"] = ...`."""
        constants: dict[str, Any] = {}
        for node in self.parse(downloads).body:
            with suppress(ValueError):  # the value is no literal
                match node:
                    case ast.Assign([ast.Name(name)], value):
                        constants[name] = ast.literal_eval(value)
                    case ast.Assign([ast.Subscript(ast.Name(name), ast.Constant(key))], value):
                        constants[name][key] = ast.literal_eval(value)
        return constants

    def list_nodes(self, function: str, downloads: DownloadSettings) -> list[ast.AST]:
        """Return every node in one of the file's top-level functions."""
        functions = (node for node in self.parse(downloads).body if isinstance(node, ast.FunctionDef))
        return list(ast.walk(next(node for node in functions if node.name == function)))
