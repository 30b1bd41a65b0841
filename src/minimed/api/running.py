"""Runs: of a model, of replies made elsewhere, or of a stored run again."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from minimed.api.loading import Scenarios, load_scenarios, select_instances
from minimed.errors import InputError, convert_os_errors
from minimed.option_parsers import parse_table_source
from minimed.options import GradingOptions, Options, accept_options, parse_settings
from minimed.scenarios.loading import add_columns
from minimed.settings import Model, Settings

if TYPE_CHECKING:
    from minimed.runs.plan import Plan
    from minimed.store.run import Run

log = logging.getLogger("minimed")


@overload
def evaluate(scenario: Scenarios, model: Model, **options: Unpack[Options]) -> Run: ...
@overload
def evaluate(scenario: Scenarios, model: list[Model], **options: Unpack[Options]) -> list[Run]: ...
@accept_options(Options)
def evaluate(scenario: Scenarios, model: Model | list[Model], **options: Unpack[Options]) -> Run | list[Run]:
    """Run a model, or resume its run. A list of models runs side by side, and gives a list of runs."""
    settings = parse_settings(options)
    models = list(model) if isinstance(model, list | tuple) else [model]
    with convert_os_errors():
        plans = plan_run(scenario, models, settings)
        for index, candidate in enumerate(models):
            has_python_model = not all(isinstance(one, str) for one in (candidate, *settings.grading.judges))
            if has_python_model and not settings.storage.out:
                plans[index] = use_new_folder(plans[index])
        runs = execute_plans(plans)
    return runs if isinstance(model, list | tuple) else runs[0]


def use_new_folder(plan: Plan) -> Plan:
    """A function can change with no trace in its code, so only a named folder is resumed."""
    return replace(plan, folder=plan.folder.with_name(f"{plan.folder.name}-{uuid.uuid4().hex[:8]}"), related_folders=[])


@accept_options(GradingOptions)
def score(source: Run | Scenarios, predictions: Any = None, **options: Unpack[GradingOptions]) -> Run:
    """Score a stored run again, or a scenario's `predictions`: a table, a DataFrame or a HELM run folder."""
    with convert_os_errors():
        return execute_plans(plan_scoring(source, predictions, parse_settings(options)))[0]


def plan_run(scenario: Scenarios, models: Sequence[Model], settings: Settings) -> list[Plan]:
    from minimed.importers.baselines import make_baseline_client
    from minimed.runs.planning import make_plans

    if not models:
        raise InputError("Name at least one model.")
    benchmarks = select_instances(load_scenarios(scenario, settings), settings.selection)
    candidates = [
        make_baseline_client(model, benchmarks) if isinstance(model, str) and model.startswith("baseline/") else model
        for model in models
    ]
    return make_plans(benchmarks, candidates, settings)


def plan_scoring(source: Run | Scenarios, predictions: Any, settings: Settings) -> list[Plan]:
    from minimed.store.run import Run

    for name, value in vars(settings.request).items():
        if value:
            raise InputError(f"Scoring writes no replies, so `{name}` does not apply.")
    if predictions is not None and not isinstance(source, Run):
        return _plan_predictions(source, parse_table_source("predictions", predictions), settings)
    if predictions is None and (isinstance(source, Run) or (isinstance(source, str | Path) and Path(source).exists())):
        return _plan_rescoring(source, settings)
    raise InputError("Give either a run folder, or a scenario with --predictions PATH.")


def _plan_rescoring(source: Run | str | Path, settings: Settings) -> list[Plan]:
    from minimed.importers.stored import import_run, open_run
    from minimed.runs.planning import make_plans

    if (
        ((settings.source.data or settings.source.rows) and not settings.source.columns)
        or settings.selection.truncate
        or settings.source.skip_bad_rows
    ):
        raise InputError("A run holds its own prompts, so --data, --truncate and --skip-bad-rows do not apply.")
    run = open_run(source)
    benchmarks, replay_client = import_run(run)
    benchmarks = add_columns(benchmarks, settings.source, settings.downloads)
    return make_plans(select_instances(benchmarks, settings.selection), [replay_client], settings, run)


def _plan_predictions(scenario: Scenarios, source: Path | list[dict[str, Any]], settings: Settings) -> list[Plan]:
    from minimed.importers.helm import HELM_STATE_FILE, import_helm_run
    from minimed.importers.predictions import import_predictions
    from minimed.runs.planning import make_plans

    loaded = load_scenarios(scenario, settings)
    if isinstance(source, Path) and (source.is_dir() or source.name == HELM_STATE_FILE):
        helm_benchmarks, replay_client = import_helm_run(source, loaded)
        return make_plans(select_instances(helm_benchmarks, settings.selection), [replay_client], settings)
    benchmarks = select_instances(loaded, settings.selection)
    replay_client, warnings = import_predictions(source, loaded, benchmarks)
    for warning in warnings:
        log.warning(warning)
    return make_plans(benchmarks, [replay_client], settings)


def execute_plans(plans: Sequence[Plan]) -> list[Run]:
    from minimed.runs.execution import execute
    from minimed.runs.parallel import combine_errors

    outcomes = execute(plans)
    if error := combine_errors(outcomes):
        raise error
    return [outcome.run for outcome in outcomes if outcome.run]
