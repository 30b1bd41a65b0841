"""Define what a comparison needs of each run, and choose the labels that tell the runs apart."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from minimed.store.identity import hide_predictions_file
from minimed.store.results import Record, Result, Summary
from minimed.store.run import Run

VERSION_HASH = re.compile(r"@[0-9a-f]{8}(-[0-9a-f]+)?(?=$| \()")
BOUND_VALUES = re.compile(r"(?<=@[0-9a-f]{8})-[0-9a-f]{6}")  # the end of a closure's name


@dataclass(frozen=True)
class ComparedRun:
    """A run, a part of one, or a baseline file, in memory. Pairing makes adjusted copies, which are never stored."""

    folder: Path  # or the path of the baseline file
    summary: Summary
    instances: Sequence[Record]
    has_text: bool = True  # a baseline file has no prompts, responses or ids
    # The scenarios that `align_runs` has given the first run's name, and its positive class.
    reworded: frozenset[str] = frozenset()
    with_other_positive: frozenset[str] = frozenset()

    @classmethod
    def from_run(cls, run: Run) -> "ComparedRun":
        """Read a stored run's instances."""
        return cls(run.folder, run.summary, run.instances)

    @property
    def results(self) -> list[Result]:
        return self.summary.results

    def with_results(self, results: list[Result], instances: Sequence[Record]) -> "ComparedRun":
        """Return a copy that has these results and instances."""
        return replace(self, summary=replace(self.summary, results=results), instances=instances)


def label_runs(runs: Sequence[Run | ComparedRun]) -> list[str]:
    """Return a name for each run, of the shortest kind that tells them apart: the model's, or else the folder's."""
    models, short = ([name_run(run.summary, runs, is_short) for run in runs] for is_short in (False, True))
    folders = [hide_predictions_file(run.folder.resolve().name) for run in runs]
    # Closures of one function differ only in a hash, so the folders that the user named say more.
    are_closures = len({BOUND_VALUES.sub("", model) for model in models}) < len(runs)
    if are_closures and not any("python-" in folder for folder in folders):
        short = folders
    for labels in (short, models, folders, [hide_predictions_file(str(run.folder)) for run in runs]):
        if len(set(labels)) == len(runs):
            return labels
    return [f"{folder} ({number})" for number, folder in enumerate(folders, 1)]


def shorten_names(names: Iterable[str]) -> dict[str, str]:
    """Return each model's name without the hash of its version, unless it needs that to differ from another."""
    short = {name: VERSION_HASH.sub("", name) for name in names}
    return {name: one if list(short.values()).count(one) == 1 else name for name, one in short.items()}


def name_run(summary: Summary, among: Sequence[Run | ComparedRun], is_short: bool = False) -> str:
    """Return the name of a run's model. If the runs have different `--prompt` files, the name of its own follows."""
    name = summary.model.title
    if is_short and not summary.model.label and name.count("/") > 1:
        name = name.rpartition("/")[2]  # hf/OWNER/NAME -> NAME
    prompt = summary.results[0].about.prompt_name
    prompts_differ = any(run.results[0].about.prompt_name != prompt for run in among)
    return f"{name} ({prompt})" if prompt and prompts_differ else name
