"""Runs: of a model, of replies made elsewhere, or of a stored run again."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from minimed.api.loading import Scenarios, loaded, selected
from minimed.errors import InputError, file_errors
from minimed.options import GradingOptions, Options, settings_from, source_of, taking
from minimed.scenarios.catalogue import with_columns
from minimed.settings import Model, Settings

if TYPE_CHECKING:
    from minimed.runs.plan import Plan
    from minimed.store.run import Run

log = logging.getLogger("minimed")


@overload
def evaluate(scenario: Scenarios, model: Model, **options: Unpack[Options]) -> Run: ...
@overload
def evaluate(scenario: Scenarios, model: list[Model], **options: Unpack[Options]) -> list[Run]: ...
@taking(Options)
def evaluate(scenario: Scenarios, model: Model | list[Model], **options: Unpack[Options]) -> Run | list[Run]:
    """Run a model, or resume its run. A list of models runs side by side, and gives a list of runs."""
    settings = settings_from(options)
    models = list(model) if isinstance(model, list | tuple) else [model]
    with file_errors():
        plans = plan_run(scenario, models, settings)
        for number, candidate in enumerate(models):
            if not settings.out and not all(isinstance(one, str) for one in (candidate, *settings.judges)):
                plans[number] = never_resumed(plans[number])
        runs = executed(plans)
    return runs if isinstance(model, list | tuple) else runs[0]


def never_resumed(plan: Plan) -> Plan:
    """A function can change with no trace in its code, so only a named folder is resumed."""
    return replace(plan, folder=plan.folder.with_name(f"{plan.folder.name}-{uuid.uuid4().hex[:8]}"), relatives=[])


@taking(GradingOptions)
def score(source: Run | Scenarios, predictions: Any = None, **options: Unpack[GradingOptions]) -> Run:
    """Score a stored run again, or a scenario's `predictions`: a table, a DataFrame or a HELM run folder."""
    with file_errors():
        return executed(plan_scoring(source, predictions, settings_from(options)))[0]


def plan_run(scenario: Scenarios, models: Sequence[Model], settings: Settings, dry: bool = False) -> list[Plan]:
    from minimed.importers.baselines import from_baseline
    from minimed.runs.planning import make_plans

    if not models:
        raise InputError("Name at least one model.")
    benchmarks = selected(loaded(scenario, settings, dry), settings)
    candidates = [
        from_baseline(model, benchmarks) if isinstance(model, str) and model.startswith("baseline/") else model
        for model in models
    ]
    return make_plans(benchmarks, candidates, settings, dry)


def plan_scoring(source: Run | Scenarios, predictions: Any, settings: Settings, dry: bool = False) -> list[Plan]:
    from minimed.store.run import Run

    for name in ("reasoning", "max_tokens", "probabilities", "system", "params"):
        if getattr(settings, name):
            raise InputError(f"Scoring writes no replies, so `{name}` does not apply.")
    if predictions is not None and not isinstance(source, Run):
        return _plan_predictions(source, source_of("predictions", predictions), settings, dry)
    if predictions is None and (isinstance(source, Run) or (isinstance(source, str | Path) and Path(source).exists())):
        return _plan_rescoring(source, settings, dry)
    raise InputError("Give either a run folder, or a scenario with --predictions PATH.")


def _plan_rescoring(source: Run | str | Path, settings: Settings, dry: bool) -> list[Plan]:
    from minimed.importers.stored import from_run, open_run
    from minimed.runs.planning import make_plans

    if ((settings.data or settings.rows) and not settings.columns) or settings.truncate or settings.skip_bad_rows:
        raise InputError("A run holds its own prompts, so --data, --truncate and --skip-bad-rows do not apply.")
    run = open_run(source)
    benchmarks, recording = from_run(run)
    benchmarks = with_columns(benchmarks, replace(settings, offline=settings.offline or dry))
    return make_plans(selected(benchmarks, settings), [recording], settings, dry, run)


def _plan_predictions(
    scenario: Scenarios, source: Path | list[dict[str, Any]], settings: Settings, dry: bool
) -> list[Plan]:
    from minimed.importers.helm import STATE, from_helm
    from minimed.importers.predictions import from_table
    from minimed.runs.planning import make_plans

    everything = loaded(scenario, settings, dry)
    if isinstance(source, Path) and (source.is_dir() or source.name == STATE):
        ran, recording = from_helm(source, everything)
        return make_plans(selected(ran, settings), [recording], settings, dry)
    benchmarks = selected(everything, settings)
    recording, warnings = from_table(source, everything, benchmarks)
    for warning in warnings:
        log.warning(warning)
    return make_plans(benchmarks, [recording], settings, dry)


def executed(plans: Sequence[Plan]) -> list[Run]:
    from minimed.runs.execution import execute
    from minimed.runs.several import error_of

    endings = execute(plans)
    if error := error_of(endings):
        raise error
    return [ending.run for ending in endings if ending.run]
