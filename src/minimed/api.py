"""What the commands do, for Python. Nothing here prints or exits."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from minimed.errors import InputError, several
from minimed.options import DataOptions, GradingOptions, Options, settings_from, source_of, taking
from minimed.scenarios.catalogue import ScenarioChoice, load_benchmarks, with_columns
from minimed.scenarios.selection import select
from minimed.settings import Model, Settings
from minimed.sources.hub import to_dataset
from minimed.types import Benchmark, Instance

# The layers that run and analyse are imported on use, so that `count` and `--help` start at once.
if TYPE_CHECKING:
    from minimed.analysis.comparison import Comparison
    from minimed.runs.plan import Plan
    from minimed.store.run import Run

log = logging.getLogger("minimed")


@dataclass(frozen=True)
class Suite:
    """Loaded instances: one benchmark, or one for each condition of CLEAR."""

    benchmarks: list[Benchmark]

    @property
    def instances(self) -> list[Instance]:
        return list(self)

    def __iter__(self) -> Iterator[Instance]:
        return (instance for benchmark in self.benchmarks for instance in benchmark.instances)

    def __len__(self) -> int:
        return sum(len(benchmark.instances) for benchmark in self.benchmarks)

    def __getitem__(self, index: int) -> Instance:
        return self.instances[index]

    def to_dataset(self) -> Any:
        """A datasets.Dataset with the fields of `minimed prompts`."""
        return to_dataset(list(prompt_rows(self)))


Scenarios = ScenarioChoice | Suite | Sequence[ScenarioChoice | Suite]


@taking(DataOptions)
def load(scenario: Scenarios, **options: Unpack[DataOptions]) -> Suite:
    """A scenario's instances."""
    settings = settings_from(options)
    with _file_errors():
        return Suite(_selected(_loaded(scenario, settings), settings, allow_empty=True))


@overload
def evaluate(scenario: Scenarios, model: Model, **options: Unpack[Options]) -> Run: ...
@overload
def evaluate(scenario: Scenarios, model: list[Model], **options: Unpack[Options]) -> list[Run]: ...
@taking(Options)
def evaluate(scenario: Scenarios, model: Model | list[Model], **options: Unpack[Options]) -> Run | list[Run]:
    """Run a model, or resume its run. A list of models runs side by side, and gives a list of runs."""
    settings = settings_from(options)
    models = list(model) if isinstance(model, list | tuple) else [model]
    with _file_errors():
        plans = plan_run(scenario, models, settings)
        for number, candidate in enumerate(models):
            if not settings.out and not all(isinstance(one, str) for one in (candidate, *settings.judges)):
                plans[number] = _never_resumed(plans[number])
        runs = _executed(plans)
    return runs if isinstance(model, list | tuple) else runs[0]


def _never_resumed(plan: Plan) -> Plan:
    """A function can change with no trace in its code, so only a named folder is resumed."""
    return replace(plan, folder=plan.folder.with_name(f"{plan.folder.name}-{uuid.uuid4().hex[:8]}"), relatives=[])


@taking(GradingOptions)
def score(source: Run | Scenarios, predictions: Any = None, **options: Unpack[GradingOptions]) -> Run:
    """Score a stored run again, or a scenario's `predictions`: a table, a DataFrame or a HELM run folder."""
    with _file_errors():
        return _executed(plan_scoring(source, predictions, settings_from(options)))[0]


def compare(*runs: Run | str | Path, metric: str | None = None, require_no_worse: float | None = None) -> Comparison:
    """Each later run minus each earlier one, on the main metric unless another is named."""
    from minimed.analysis.comparison import compare_runs
    from minimed.importers.stored import open_comparable

    with _file_errors():
        return compare_runs([open_comparable(run) for run in runs], metric, margin=require_no_worse)


def prompt_rows(suite: Suite) -> Iterator[dict[str, str]]:
    for benchmark in suite.benchmarks:
        # Ids repeat between CLEAR's conditions.
        named = {"scenario": benchmark.name} if len(suite.benchmarks) > 1 else {}
        for instance in benchmark.instances:
            yield {**named, "id": instance.id, "prompt": instance.prompt, "reference": instance.reference}


def plan_run(scenario: Scenarios, models: Sequence[Model], settings: Settings, dry: bool = False) -> list[Plan]:
    from minimed.importers.baselines import from_baseline
    from minimed.runs.planning import make_plans

    if not models:
        raise InputError("Name at least one model.")
    benchmarks = _selected(_loaded(scenario, settings, dry), settings)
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
    return make_plans(_selected(benchmarks, settings), [recording], settings, dry, run)


def _plan_predictions(
    scenario: Scenarios, source: Path | list[dict[str, Any]], settings: Settings, dry: bool
) -> list[Plan]:
    from minimed.importers.helm import STATE, from_helm
    from minimed.importers.predictions import from_table
    from minimed.runs.planning import make_plans

    everything = _loaded(scenario, settings, dry)
    if isinstance(source, Path) and (source.is_dir() or source.name == STATE):
        ran, recording = from_helm(source, everything)
        return make_plans(_selected(ran, settings), [recording], settings, dry)
    benchmarks = _selected(everything, settings)
    recording, warnings = from_table(source, everything, benchmarks)
    for warning in warnings:
        log.warning(warning)
    return make_plans(benchmarks, [recording], settings, dry)


def _loaded(scenario: Scenarios, settings: Settings, dry: bool = False) -> list[Benchmark]:
    items = scenario if isinstance(scenario, Sequence) and not isinstance(scenario, str) else [scenario]
    choices: list[ScenarioChoice] = []
    for item in items:
        choices += item.benchmarks if isinstance(item, Suite) else [item]
    return load_benchmarks(choices, replace(settings, offline=settings.offline or dry))


def _selected(benchmarks: Sequence[Benchmark], settings: Settings, allow_empty: bool = False) -> list[Benchmark]:
    for warning in dict.fromkeys(warning for benchmark in benchmarks for warning in benchmark.about.warnings):
        log.warning("%s: %s", several([b.name for b in benchmarks if warning in b.about.warnings]), warning)
    for benchmark in benchmarks:
        if not benchmark.instances and not allow_empty:
            raise InputError(f"{benchmark.name} has no instances. `minimed count --dropped` says why.")
    return [select(benchmark, settings) if benchmark.instances else benchmark for benchmark in benchmarks]


def _executed(plans: Sequence[Plan]) -> list[Run]:
    from minimed.runs.execution import execute
    from minimed.runs.several import error_of

    endings = execute(plans)
    if error := error_of(endings):
        raise error
    return [ending.run for ending in endings if ending.run]


@contextmanager
def _file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or 'A file'}: {error.strerror or type(error).__name__}.") from None
