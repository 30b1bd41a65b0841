"""Open stored runs, so that they can be compared, reported on or scored again.

An audit is also stored as a run, but it tests judges on altered references and has no model's responses.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from minimed.errors import InputError
from minimed.formatting import pluralize
from minimed.models.client import ReplayClient
from minimed.results.compare.inputs import ComparedRun
from minimed.store.baseline import read_baseline_file
from minimed.store.folder import read_load_arguments
from minimed.store.identity import RUNS_FOLDER
from minimed.store.run import INSTANCES_FILE, SUMMARY_FILE, Run
from minimed.types import Benchmark

log = logging.getLogger("minimed")


def open_run(run: Run | str | Path) -> Run:
    """Return the run that is stored at a path. A Run is returned as it is."""
    if isinstance(run, Run):
        return run
    opened = Run.open(run)
    # A run's folder gains others when models are added to its command.
    if inner := list(opened.folder.glob(f"*/{SUMMARY_FILE}")):
        log.warning(
            "%s: only its own run of %s is used. To use the %s in its subfolders, give %s/*/",
            opened.folder,
            opened.summary.model.title,
            pluralize(len(inner), "run"),
            opened.folder,
        )
    return opened


def open_complete_run(run: Run | str | Path) -> Run:
    """Open a run, and raise InputError if it is incomplete."""
    run = open_run(run)
    if not run.summary.complete:
        raise InputError(f"{run.folder}: the run is incomplete, so it has no scores. Run its command again first.")
    return run


def open_model_run(run: Run | str | Path) -> Run:
    """Open a run, and raise InputError if it is incomplete, is an audit or holds unit tests."""
    run = open_complete_run(run)
    _require_benchmark_run(run)
    return run


def _require_benchmark_run(run: Run) -> None:
    if run.summary.is_unit_test:
        raise InputError(
            f"{run.folder}: holds unit tests, which give counts and no score. `minimed report` shows them."
        )
    if run.summary.is_audit:
        command = "report" if run.results[0].jury else "audit"
        raise InputError(f"{run.folder}: is an audit of judges, and no model's run. `minimed {command}` shows it.")


def find_nearby_audits(runs: Sequence[Run]) -> Iterator[Run]:
    """Yield the complete, readable audits that are stored beside these runs or in the default runs folder."""
    for parent in dict.fromkeys([*(run.folder.resolve().parent for run in runs), RUNS_FOLDER.resolve()]):
        for path in sorted(parent.glob(f"*/{SUMMARY_FILE}")):
            with suppress(InputError, OSError):
                if (audit := Run.open(path)).summary.is_audit and audit.summary.complete:
                    yield audit


def open_comparable(run: Run | str | Path) -> ComparedRun:
    """Open one side of a comparison: a model's complete run, or a baseline file that was exported from one."""
    if not isinstance(run, Run) and (path := Path(run).expanduser()).is_file() and not _is_summary(path):
        return ComparedRun(path, *read_baseline_file(path), has_text=False)
    return ComparedRun.from_run(open_model_run(run))


def _is_summary(path: Path) -> bool:
    """Return whether the file is the summary inside a run folder, rather than a baseline file."""
    return path.name == SUMMARY_FILE and (path.parent / INSTANCES_FILE).exists()


def import_run(run: Run) -> tuple[list[Benchmark], ReplayClient]:
    """Return a stored run's benchmarks and a client that replays its responses, so that it can be scored again.

    Raise InputError if the run is an audit or holds unit tests, or if any request for a response failed.
    """
    _require_benchmark_run(run)
    if failed := sum(record.status == "failed" for record in run.instances):
        raise InputError(
            f"{run.folder}: lacks {pluralize(failed, 'response')}. Run its command again to resume it first."
        )
    benchmarks, load_arguments = [], read_load_arguments(run.folder)
    for result in run.results:
        instances = [
            record.instance for record in run.instances if record.scenario == result.scenario and not record.trial
        ]
        benchmark = Benchmark(
            result.scenario, instances, result.choices, result.about, recipe=load_arguments.get(result.scenario)
        )
        benchmarks.append(benchmark)
    responses = {part.key: part.completion for record in run.instances for part in record.asked}
    had_max_tokens = any(result.about.max_tokens for result in run.results)
    return benchmarks, ReplayClient(run.summary.model.name, responses, had_max_tokens)
