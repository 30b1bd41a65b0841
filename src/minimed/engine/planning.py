"""Build a plan for each model. Whatever can be refused without a request is refused here."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from minimed.data.templates import check_system_prompt, fill_template
from minimed.engine.folders import assign_folders, split_out_folder
from minimed.engine.metric_selection import MetricSelection, select_metrics
from minimed.engine.models import check_digit_judges, check_prices, make_candidates, make_judges
from minimed.engine.plan import Plan, PlannedBenchmark, PlannedInstance
from minimed.errors import InputError
from minimed.formatting import join_truncated, pluralize
from minimed.graders.jury.grader import JudgeHandle
from minimed.graders.jury.jury import read_jury
from minimed.graders.jury.rubric import Rubric
from minimed.graders.jury.rubric_files import list_criteria, load_rubric
from minimed.models.client import ModelClient
from minimed.models.handles import ModelCall, ModelHandle
from minimed.options import Options
from minimed.results.requirements import validate_requirements
from minimed.scenarios.medhelm import Skipped
from minimed.settings import Model
from minimed.stats.estimator import Estimator
from minimed.store.folder import is_from_before_0_3
from minimed.store.identity import make_identity
from minimed.store.journal import make_imported_key
from minimed.store.options import record_options
from minimed.store.results import add_trial
from minimed.store.run import Run
from minimed.tasks.choice.probabilities import ProbabilityGrader
from minimed.types import FIRST_MAX_TOKENS, GENEROUS_MAX_TOKENS, MESSAGES, Benchmark, Instance, Request, digest

log = logging.getLogger("minimed")


def make_plans(
    benchmarks: Sequence[Benchmark],
    models: Sequence[Model],
    options: Options,
    source: Run | None = None,
    skipped: Skipped | None = None,
    other_wordings: Sequence[Sequence[Benchmark]] = (),
) -> list[Plan]:
    """Return a plan for each model and wording, a model's wordings together. They share their judges and metrics.

    `source` is a run that is scored again. `skipped` is None unless the benchmarks are those of `medhelm`.
    `other_wordings` has the same benchmarks under each further `--prompt`.
    """
    judge_configs, rubric_choice = read_jury(options)
    if rubric_choice and not judge_configs:
        raise InputError("A rubric needs judges. Pass --judge MODEL or --jury FILE.")
    metrics = select_metrics(benchmarks, options, has_judges=bool(judge_configs))
    candidates = make_candidates(models, benchmarks, options, source.summary.model if source else None)
    judged = [benchmark for benchmark in benchmarks if metrics[benchmark.name].has_jury]
    rubrics = {
        b.name: load_rubric(b, rubric_choice, list_criteria(), options.downloads) for b in judged if b.task.has_rubric
    }
    asking = [b for b in benchmarks if metrics[b.name].has_jury or metrics[b.name].judged]
    judges = make_judges(judge_configs, models, asking, options) if asking and judge_configs else []
    for metric in (by_name := {one.name: one for b in asking for one in metrics[b.name].judged}).values():
        judges = list(metric.choose_judges(judges, options, is_alone=len(by_name) == 1 and not judged))
    check_digit_judges(judges, rubrics.values())
    check_prices([*candidates, *judges], judge_configs, options.prices)
    _check_options(benchmarks, candidates, options)
    labels = dict(zip(candidates, options.name, strict=False))
    runs = list(product(candidates, [benchmarks, *other_wordings]))
    plans = []
    for (candidate, wording), out in zip(runs, split_out_folder(runs, options.out), strict=True):
        with_probabilities = _choose_probabilities(wording, candidate.client, options)
        keeps_protocol = bool(out and is_from_before_0_3(out))
        if keeps_protocol and not options.subset:
            log.warning("%s: an earlier release made it, so it keeps HELM's token limits and main scores.", out)
        planned = [
            _plan_benchmark(
                _apply_scoring_settings(benchmark, options, benchmark.name in with_probabilities, keeps_protocol),
                candidate.client,
                options,
                metrics=metrics[benchmark.name],
                judges=judges,
                rubric=rubrics.get(benchmark.name),
                wants_probabilities=benchmark.name in with_probabilities,
            )
            for benchmark in wording
        ]
        if options.threshold is not None and all(b.about.threshold is None for b in planned):
            raise InputError(
                f"--threshold needs probabilities, and {candidate.name} has none. "
                "Leave it out, or run a model that gives them with --probabilities."
            )
        validate_requirements(options.require, [one for b in planned for one in _list_estimators(b)])
        items = [item for b in planned for instance in b.instances for item in _plan_parts(b, instance, candidate)]
        identity = make_identity(planned, candidate.name, source, is_medhelm=skipped is not None)
        label = labels.get(candidate, "")
        plans.append(
            Plan(planned, items, candidate, judges, source, identity, options.replace(out=out), skipped, label)
        )
    return assign_folders(plans)


def _check_options(benchmarks: Sequence[Benchmark], candidates: Sequence[ModelHandle], options: Options) -> None:
    """Raise InputError for an option that does not suit this run, and mention one that suits only a part of it."""
    names = options.name
    without_options = [benchmark.name for benchmark in benchmarks if not benchmark.task.has_options]
    if options.probabilities and without_options:
        log.info("No options, so no probabilities: %s.", join_truncated(without_options))
    if options.json_schema:
        if not any(benchmark.task.make_json_schema() for benchmark in benchmarks):
            raise InputError("--json-schema needs a scenario with `fields`. Leave it out.")
        for client in (handle.client for handle in candidates):
            if not client.takes_json_schema and not client.is_trivial:
                raise InputError(f"{client.name} cannot enforce a schema. Leave out --json-schema, or use a server.")
    if names and len(names) != len(candidates):
        raise InputError(
            f"Give one --name for each model, or none. You gave {len(names)} for {pluralize(len(candidates), 'model')}."
        )
    for flag, value in (("--threshold", options.threshold), ("--prevalence", options.prevalence)):
        if value is not None and not any(benchmark.positive for benchmark in benchmarks):
            raise InputError(
                f"{flag} needs a task with a positive class. Add `positive` to the scenario, or leave it out."
            )
    takes_parameters = any(handle.client.respects_max_tokens for handle in candidates)
    if (options.trials or 1) > 1 and takes_parameters and not options.params.get("temperature"):
        log.info("At temperature 0, trials show only a server's own noise. To sample, add --param temperature=0.7.")


def _apply_scoring_settings(
    benchmark: Benchmark, options: Options, has_probabilities: bool, keeps_protocol: bool
) -> Benchmark:
    """Record the protocol and the options. A stored run keeps its threshold and prevalence unless others are given."""
    about = record_options(benchmark.about, options)
    about = replace(about, protocol="helm" if keeps_protocol or about.is_helm_subset else "default")
    if benchmark.positive and has_probabilities and options.threshold is not None:
        about = replace(about, threshold=options.threshold)
    if benchmark.positive and options.prevalence is not None:
        about = replace(about, prevalence=options.prevalence)
    return replace(benchmark, about=about)


def _choose_probabilities(benchmarks: Sequence[Benchmark], client: ModelClient, options: Options) -> set[str]:
    """Return the names of the benchmarks for which this run will have the options' probabilities."""
    if client.imported_responses:
        stored = {scenario for (scenario, _), response in client.imported_responses.items() if response.probabilities}
        if options.probabilities and not stored:
            log.warning("%s has no probabilities, and goes without.", client.name)
        return stored
    if not options.probabilities and options.threshold is None:
        return set()
    names = {benchmark.name for benchmark in benchmarks if benchmark.task.has_options}
    if names and not client.gives_probabilities:
        raise InputError(
            f"{client.name} cannot give probabilities. "
            "Leave out --probabilities and --threshold, or use hf/ or openai/."
        )
    return names


def _plan_benchmark(
    benchmark: Benchmark,
    client: ModelClient,
    options: Options,
    *,
    metrics: MetricSelection,
    judges: Sequence[JudgeHandle],
    rubric: Rubric | None,
    wants_probabilities: bool,
) -> PlannedBenchmark:
    """Decide how one benchmark is asked, and create its graders."""
    task = benchmark.task
    max_tokens, first_max_tokens = _choose_max_tokens(benchmark, client, options)
    if not client.imported_responses:
        benchmark = replace(benchmark, about=replace(benchmark.about, has_room=bool(first_max_tokens)))
    metric_graders = [*task.make_graders(benchmark, options.downloads), *metrics.built_in, *metrics.custom]
    judged = [metric.make_grader(benchmark, judges) for metric in metrics.judged]
    jury = [task.make_jury(judges, rubric)] if metrics.has_jury else []
    may_have_probabilities = wants_probabilities or (task.has_options and not client.respects_max_tokens)
    probabilities = [ProbabilityGrader(benchmark.choices, wants_probabilities)] if may_have_probabilities else []
    json_schema = task.make_json_schema(client.max_unions) if options.json_schema and client.takes_json_schema else {}
    return PlannedBenchmark(
        **vars(_apply_request_settings(benchmark, max_tokens, json_schema, client, options)),
        max_tokens=max_tokens,
        first_max_tokens=first_max_tokens,
        json_schema=json_schema,
        wants_probabilities=wants_probabilities,
        graders=[*judged, *jury, *probabilities, *metric_graders],
        rubric=rubric,
        metric_names=[grader.name for grader in (*judged, *metric_graders)],
        custom_metric_names=tuple(metric.name for metric in metrics.custom),
    )


def _list_estimators(benchmark: PlannedBenchmark) -> list[Estimator]:
    """Return an estimator for each declared score and each statistic that the benchmark's result will have."""
    aggregates = benchmark.task.list_aggregates(benchmark.wants_probabilities)
    return [*map(Estimator, benchmark.declared), *aggregates]


def _choose_max_tokens(benchmark: Benchmark, client: ModelClient, options: Options) -> tuple[int, int]:
    """Return the most tokens in an answer, and the limit to try first. The second is 0 if the limit is fixed."""
    about, task = benchmark.about, benchmark.task
    usual = about.max_tokens or about.estimated_tokens or task.max_tokens
    if options.max_tokens or options.reasoning:
        return options.max_tokens or max(usual, GENEROUS_MAX_TOKENS), 0
    if about.protocol == "helm" or client.imported_responses or not client.respects_max_tokens:
        return usual, 0
    if not task.has_short_answer:
        return usual, usual
    if about.max_tokens:  # the user's scenario sets it
        return usual, 0
    return max(2 * usual, GENEROUS_MAX_TOKENS), max(usual, FIRST_MAX_TOKENS)


def _apply_request_settings(
    benchmark: Benchmark, max_tokens: int, json_schema: Mapping[str, Any], client: ModelClient, options: Options
) -> Benchmark:
    """Record how the model is asked in the benchmark, so that the result states it."""
    stated_max_tokens = max_tokens if client.respects_max_tokens else None
    about = replace(benchmark.about, max_tokens=stated_max_tokens, positive=benchmark.positive)
    system = benchmark.system
    if not client.imported_responses:  # imported responses keep what is known of their system prompt and parameters
        check_system_prompt(options.system or system)
        system, parameters = fill_template(options.system or system, {}), dict(options.params)
        client.check(Request("", max_tokens, system=system, parameters=parameters, json_schema=json_schema))
        system_hash = digest([system]) if system else ""
        about = replace(about, system_hash=system_hash, parameters=parameters, json_schema=bool(json_schema))
    if client.is_trivial or not client.imported_responses:
        about = replace(about, trials=options.trials or 1)
    name, instances, choices = benchmark.name, benchmark.instances, benchmark.choices
    if about.trials > 1:
        instances = [replace(instance, trial=trial) for instance in instances for trial in range(about.trials)]
    return Benchmark(name, instances, choices, about, benchmark.dropped, system=system, recipe=benchmark.recipe)


def _plan_parts(benchmark: PlannedBenchmark, instance: Instance, candidate: ModelHandle) -> list[PlannedInstance]:
    items = (_plan_instance(benchmark, replace(part, trial=instance.trial), candidate) for part in instance.parts)
    return [replace(item, whole=instance) for item in items] or [_plan_instance(benchmark, instance, candidate)]


def _plan_instance(benchmark: PlannedBenchmark, instance: Instance, candidate: ModelHandle) -> PlannedInstance:
    id = add_trial(instance.id, instance.trial)
    is_imported = (benchmark.name, id) in candidate.client.imported_responses
    request = Request(
        instance.prompt,
        benchmark.max_tokens,
        continuations=tuple(instance.options) if benchmark.wants_probabilities else (),
        system=benchmark.system,
        parameters=benchmark.about.parameters,
        trial=instance.trial,
        json_schema=benchmark.json_schema,
        first_max_tokens=benchmark.first_max_tokens,
        options=instance.options,
        positive=benchmark.positive,
        turns=tuple(map(tuple, instance.metadata.get(MESSAGES, ()))),
        read_choice=partial(benchmark.task.parse_answer, instance) if benchmark.task.has_options else None,
    )
    imported_key = make_imported_key(benchmark.name, id) if is_imported else None
    return PlannedInstance(benchmark, instance, ModelCall(candidate, request, benchmark.about.private, imported_key))
