"""Load the prompts that HELM itself gives its judges, for `--rubric helm`."""

from minimed.data.sources.helm import HelmFile
from minimed.data.templates import fill_template
from minimed.errors import InputError
from minimed.settings import DownloadSettings
from minimed.types import Benchmark

# HELM's name for each slot of a prompt template, and the minimed slot that replaces it.
HELM_SLOTS = {"QUESTION": "{input}", "RESPONSE": "{response}", "GOLD_RESPONSE": "{reference}"}


def load_helm_template(benchmark: Benchmark, downloads: DownloadSettings) -> str:
    """Return HELM's judge prompt for a benchmark, with minimed's slot names. Raise InputError if HELM has none."""
    if not benchmark.about.helm_rubric:
        raise InputError(f"HELM has no rubric for {benchmark.name}. Leave out --rubric helm, or give a rubric file.")
    name, sha256 = benchmark.about.helm_rubric
    constants = HelmFile(f"annotation/{name}", sha256).read_constants(downloads)
    return fill_template(constants["PROMPT_TEMPLATE"], HELM_SLOTS)
