"""List the stored runs under a folder, with the settings that tell them apart."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from minimed.errors import InputError
from minimed.store.run import IDENTITY_FILE, SUMMARY_FILE, Run
from minimed.types import digest

log = logging.getLogger("minimed")


@dataclass(frozen=True)
class MainScore:
    scenario: str
    metric: str
    mean: float | None


@dataclass(frozen=True)
class ListedRun:
    """One run. `date` is when its results were written."""

    folder: str
    date: str
    scenarios: list[str]
    model: str
    complete: bool
    scores: list[MainScore]
    settings: dict[str, str]


def list_runs(folder: Path) -> list[ListedRun]:
    """Return the runs at any depth, oldest first, with the settings that differ among those of the same scenarios."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give one that holds runs, such as runs.")
    runs = []
    for path in sorted(folder.rglob(IDENTITY_FILE)):
        try:
            runs.append(_describe_run(Run.open(path.parent)))
        except InputError as error:
            log.warning("%s", error)
    listed = []
    for run in sorted(runs, key=lambda run: run.date):
        peers = [other.settings for other in runs if other.scenarios == run.scenarios]
        differing = {key: value for key, value in run.settings.items() if any(one.get(key) != value for one in peers)}
        listed.append(replace(run, settings=differing))
    return listed


def _describe_run(run: Run) -> ListedRun:
    summary = run.summary
    values: defaultdict[str, set[str]] = defaultdict(set)
    for result in summary.results:
        for key, _, value in (part.partition(":") for part in result.signature.split("|")[1:]):
            values[key].add(result.about.prompt_name or value if key == "prompt" else value)
    values.pop("model", None)
    scored = [result for result in summary.headlines if result.metrics]
    written = datetime.fromtimestamp((run.folder / SUMMARY_FILE).stat().st_mtime, UTC).astimezone()
    return ListedRun(
        folder=str(run.folder),
        date=written.isoformat(timespec="seconds"),
        scenarios=[result.scenario for result in summary.headlines],
        model=summary.model.title,
        complete=summary.complete,
        scores=[MainScore(one.scenario, one.main.name, one.metrics[one.main.name].mean) for one in scored],
        # A setting with a value for each benchmark, such as the data's hash, gets one hash.
        settings={key: min(found) if len(found) == 1 else digest(sorted(found))[:8] for key, found in values.items()},
    )
