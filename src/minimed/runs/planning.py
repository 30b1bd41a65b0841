"""Everything that can be decided, and refused, before the first request."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.judges.jury import read_jury
from minimed.judges.rubric_files import load_rubric
from minimed.metrics.registry import choose_metrics
from minimed.runs.models import (
    JudgeHandle,
    ModelCall,
    ModelHandle,
    check_digits,
    check_prices,
    make_candidates,
    make_judges,
)
from minimed.runs.plan import Plan, PlannedBenchmark, PlannedInstance
from minimed.scenarios.registry import list_criteria
from minimed.settings import REASONING_MAX_TOKENS, Model, Settings
from minimed.store.folder import check_folder, check_parent_folder, has_other_instances
from minimed.store.identity import (
    list_related_folders,
    make_identity,
    name_default_folder,
    name_model_folders,
    name_partial_folder,
)
from minimed.store.journal import make_imported_key
from minimed.store.run import Run
from minimed.types import Benchmark, Instance, Request, digest

log = logging.getLogger("minimed")

CHOICE_TOKENS, TEXT_TOKENS = 1, 512


def make_plans(
    benchmarks: Sequence[Benchmark], models: Sequence[Model], settings: Settings, source: Run | None = None
) -> list[Plan]:
    """One for each model. They share their judges and metrics."""
    configs, rubric_choice = read_jury(settings.grading, settings.dry_run)
    if rubric_choice and not configs:
        raise InputError("A rubric needs judges. Pass --judge MODEL or --jury FILE.")
    gradings = choose_metrics(benchmarks, settings, bool(configs), download=not settings.dry_run)
    candidates = make_candidates(models, benchmarks, settings, source.summary.model if source else None)
    judged = [benchmark for benchmark in benchmarks if gradings[benchmark.name].judged]
    rubrics = {
        benchmark.name: load_rubric(benchmark, rubric_choice, list_criteria(), settings.downloads)
        for benchmark in judged
    }
    judges = make_judges(configs, models, judged, settings) if judged else []
    check_digits(judges, rubrics.values())
    check_prices([*candidates, *judges], configs, settings)
    if settings.request.probabilities and (without := [b.name for b in benchmarks if not b.choices]):
        log.info("No options, so no probabilities: %s.", join_truncated(without))
    plans = []
    for candidate, out in zip(candidates, _outs(candidates, settings.storage.out), strict=True):
        wants_probabilities = _weighed(benchmarks, candidate, settings)
        tasks = []
        for benchmark in benchmarks:
            name, budget = benchmark.name, _budget(benchmark, settings)
            asked = _as_asked(benchmark, budget, candidate, settings)
            tasks.append(
                PlannedBenchmark(asked, budget, gradings[name], rubrics.get(name), name in wants_probabilities)
            )
        plans.append(
            _plan(tasks, candidate, judges, source, replace(settings, storage=replace(settings.storage, out=out)))
        )
    return plans


def _outs(candidates: Sequence[ModelHandle], out: Path | None) -> Sequence[Path | None]:
    if not out or len(candidates) == 1:
        return [out] * len(candidates)
    check_parent_folder(out)
    return name_model_folders(out, [(handle.name, handle.client.endpoint) for handle in candidates])


def _plan(
    tasks: list[PlannedBenchmark],
    candidate: ModelHandle,
    judges: list[JudgeHandle],
    source: Run | None,
    settings: Settings,
) -> Plan:
    benchmarks = [task.benchmark for task in tasks]
    identity = make_identity(benchmarks, candidate.name, source)
    items = [_question(task, instance, candidate) for task in tasks for instance in task.benchmark.instances]
    usual = _default_folder(tasks, candidate, judges, source, identity, settings)
    folder, relatives = _place(usual, benchmarks, settings)
    if source and folder.resolve() == source.folder.resolve():
        raise InputError(f"{folder}: scoring keeps the original run. Give --out a new folder.")
    if source and not settings.storage.no_cache:
        relatives.append(source.folder)
    check_folder(folder, identity, (item.call.key for item in items))
    if settings.storage.out and has_other_instances(folder, benchmarks):
        log.warning("%s: results on other instances are replaced. Their command restores them at no cost.", folder)
    return Plan(tasks, items, candidate, judges, source, identity, folder, relatives, settings)


def _place(usual: Path, benchmarks: Sequence[Benchmark], settings: Settings) -> tuple[Path, list[Path]]:
    """The run's folder, and the other default folders that hold replies of the same run."""
    if settings.storage.out:
        return settings.storage.out, []
    folder = usual
    if has_other_instances(usual, benchmarks):
        folder = name_partial_folder(usual, [[b.about.subset, b.about.limit] for b in benchmarks])
    return folder, [other for other in list_related_folders(usual) if other != folder]


def _weighed(benchmarks: Sequence[Benchmark], candidate: ModelHandle, settings: Settings) -> set[str]:
    """The benchmarks whose options' probabilities this run has."""
    client = candidate.client
    if client.recorded:
        stored = {scenario for (scenario, _), response in client.recorded.items() if response.probabilities}
        if settings.request.probabilities and not stored:
            log.warning("%s has no probabilities, and goes without.", client.name)
        return stored
    if not settings.request.probabilities:
        return set()
    wants_probabilities = {benchmark.name for benchmark in benchmarks if benchmark.choices}
    if wants_probabilities and not client.gives_probabilities:
        raise InputError(f"{client.name} cannot give probabilities. Leave out --probabilities, or use hf/ or openai/.")
    return wants_probabilities


def _budget(benchmark: Benchmark, settings: Settings) -> int:
    if settings.request.max_tokens:
        return settings.request.max_tokens
    usual = benchmark.about.max_tokens or (CHOICE_TOKENS if benchmark.choices else TEXT_TOKENS)
    return max(usual, REASONING_MAX_TOKENS) if settings.request.reasoning else usual


def _as_asked(benchmark: Benchmark, budget: int, candidate: ModelHandle, settings: Settings) -> Benchmark:
    client = candidate.client
    about = replace(
        benchmark.about, max_tokens=budget if client.respects_max_tokens else None, positive=benchmark.positive
    )
    if client.recorded:  # replies made elsewhere keep what is known of their system prompt and parameters
        return replace(benchmark, about=about)
    system, parameters = settings.request.system or benchmark.system, dict(settings.request.params)
    client.check(Request("", budget, system=system, parameters=parameters))
    about = replace(about, system_hash=digest([system]) if system else "", parameters=parameters)
    return replace(benchmark, about=about, system=system)


def _question(task: PlannedBenchmark, instance: Instance, candidate: ModelHandle) -> PlannedInstance:
    place = task.benchmark.name, instance.id
    key = make_imported_key(*place) if place in candidate.client.recorded else None
    request = Request(
        instance.prompt,
        task.max_tokens,
        continuations=tuple(instance.options) if task.wants_probabilities else (),
        system=task.benchmark.system,
        parameters=task.benchmark.about.parameters,
    )
    call = ModelCall(candidate, request, task.benchmark.about.private, imported_key=key)
    return PlannedInstance(task, instance, call)


def _default_folder(
    tasks: Sequence[PlannedBenchmark],
    candidate: ModelHandle,
    judges: Sequence[JudgeHandle],
    source: Run | None,
    identity: object,
    settings: Settings,
) -> Path:
    words, distinct = [candidate.name], identity
    if source:  # each way of grading a run again gets a folder of its own
        words.append("rescored")
        grading = [
            [t.rubric and t.rubric.label, [m.name for m in t.metrics], len(t.benchmark.instances)] for t in tasks
        ]
        distinct = [identity, [judge.name for judge in judges], grading]
    elif tasks[0].benchmark.about.checks:  # and so does each jury's audit
        distinct = [identity, sorted(judge.name for judge in judges), tasks[0].rubric and tasks[0].rubric.label]
    elif not candidate.client.recorded:
        distinct = [identity, candidate.client.endpoint]
    if settings.storage.no_cache:  # asks for new replies, which the usual folder's journal would not give
        words.append("no-cache")
    return name_default_folder([task.benchmark for task in tasks], words, distinct)
