"""Stored runs, opened to be compared, reported or scored again."""

from dataclasses import replace
from pathlib import Path

from minimed.clients.recording import Recording
from minimed.errors import InputError, counted
from minimed.judges.rubric import Rubric
from minimed.metrics.catalogue import SCORES
from minimed.scenarios.catalogue import described, with_options
from minimed.store.results import Result
from minimed.store.run import Run
from minimed.types import JURY, Benchmark, Score


def open_run(run: Run | str | Path) -> Run:
    if not isinstance(run, Run):
        run = Run.open(run)
    summary = run.summary
    results, means = list(map(_described, summary.results)), list(map(_described, summary.means))
    return Run(run.folder, replace(summary, results=results, means=means))


def open_complete(run: Run | str | Path) -> Run:
    run = open_run(run)
    if not run.summary.complete:
        raise InputError(f"{run.folder}: the run is incomplete, so it has no scores. Run its command again first.")
    return run


def from_run(run: Run) -> tuple[list[Benchmark], Recording]:
    if failed := sum(record.status == "failed" for record in run.instances):
        raise InputError(f"{run.folder}: lacks {counted(failed, 'reply')}. Run its command again to resume it first.")
    benchmarks = []
    for result in run.results:
        instances = [record.instance for record in run.instances if record.scenario == result.scenario]
        benchmarks.append(with_options(Benchmark(result.scenario, instances, result.choices, result.about)))
    replies = {(record.scenario, record.id): record.completion for record in run.instances}
    had_budget = any(result.about.max_tokens for result in run.results)
    return benchmarks, Recording(run.summary.model.name, replies, had_budget)


def _described(result: Result) -> Result:
    """The first release stored no declarations, so its scenarios, rubric and metrics are asked for theirs."""
    if result.declared:
        return result
    rubric = Rubric("", "")  # all of its rubrics had the default axes and scale
    known = {JURY: rubric.declares, **SCORES}
    return replace(
        result,
        about=described(result.scenario, result.about),
        jury=result.jury and replace(result.jury, axes=rubric.axes, scale=rubric.scale),
        declared={name: known.get(name, Score(name)) for name in result.metrics},
    )
