"""The public functions that produce runs: `evaluate` calls a model, and `score` grades responses that already exist.

Each first builds a plan, which lists the calls to make and the folder to use, and then executes it. The command line
uses these two steps separately, so that a dry run can stop after the first.
"""

from __future__ import annotations

import logging
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack, overload

from minimed.api.keywords import Keywords
from minimed.api.loading import Scenarios, Suite, load_scenarios, require_benchmarks, select_instances
from minimed.data.text import is_yaml
from minimed.engine.execution import combine_errors, execute
from minimed.engine.plan import Plan
from minimed.engine.planning import make_plans
from minimed.errors import InputError, convert_os_errors
from minimed.graders.registry import TEXT_METRICS
from minimed.importers.baselines import make_baseline_client
from minimed.importers.helm import HELM_STATE_FILE, import_helm_run
from minimed.importers.logged import find_logged_scenario, import_logged
from minimed.importers.predictions import import_predictions, list_series_rows, locate_rows
from minimed.importers.stored import import_run, open_run
from minimed.option_parsers import FrameRows, parse_table_source
from minimed.options import Options, document_options, parse_keywords
from minimed.registry import JUDGED_METRICS
from minimed.scenarios.loading import add_columns
from minimed.scenarios.medhelm import BENCHMARKS, Skipped
from minimed.scenarios.scenario import LoadContext
from minimed.settings import Model
from minimed.store.run import Run
from minimed.types import JURY, Benchmark

log = logging.getLogger("minimed")


@overload
def evaluate(scenario: Scenarios, model: Model, **keywords: Unpack[Keywords]) -> Run: ...
@overload
def evaluate(scenario: Scenarios, model: list[Model], **keywords: Unpack[Keywords]) -> list[Run]: ...
@document_options
def evaluate(scenario: Scenarios, model: Model | list[Model], **keywords: Unpack[Keywords]) -> Run | list[Run]:
    """Run a model on a scenario, score its responses, and store the run in a folder.

    Each response is saved as it arrives. The same call resumes the run, and asks only for what is missing. If the
    model or a judge is a Python object rather than a name, each call starts a new folder unless you give `out`. One in
    a .py file is asked afresh after a complete run, unless you give `out`.

    Args:
        scenario: The name of a built-in benchmark (`minimed list` shows them), the path of a .yaml or .py scenario
            file, a dict with such a file's keys, a `Scenario` object, a `Benchmark`, or a `Suite` from `load`. It may
            also be a list of these. "medhelm" means each of MedHELM's benchmarks that can run.
        model: A name such as "openai/NAME", "hf/NAME" or "baseline/majority", the path of a .py file, a function
            of the prompt, or a `Client`. A function returns text, a label, a bool, the positive class's probability,
            or a dict of probabilities or fields. A name may end in "@URL" to give its server. The models of a list
            run side by side, each in a folder of its own.

    Returns:
        The complete `Run`. For a list of models or several prompts, a list of runs in the same order.

    Raises:
        InputError: The call must change. For example, the data cannot be read, an API key is missing or refused,
            private notes would go to a host that is not allowed, or the model gave no usable response.
        IncompleteRun: Some responses are missing, as after an outage. Those that arrived are kept. If one of several
            models fails, the others' runs are still complete in their folders.

    Example:
        run = minimed.evaluate("shc_bmt_med", "baseline/majority", data="fixtures")
        print(run.results[0].metrics["exact_match"].mean)
    """
    options = parse_keywords(keywords, "evaluate")
    models = list(model) if isinstance(model, list | tuple) else [model]
    with convert_os_errors():
        plans = plan_run(scenario, models, options)
        candidates = [one for one in models for _ in range(len(plans) // len(models))]  # one for each prompt
        runs = execute_plans([isolate_python_models(plan, one) for plan, one in zip(plans, candidates, strict=True)])
    return runs if isinstance(model, list | tuple) or len(runs) > 1 else runs[0]


def isolate_python_models(plan: Plan, *candidates: Model) -> Plan:
    """Give the plan a new, randomly named folder if a candidate or a judge is a Python object, unless `out` is set.

    An object's behaviour can change while its name and code do not, so its earlier responses must not be reused.
    """
    if plan.options.out or all(isinstance(one, str) for one in (*candidates, *plan.options.judges)):
        return plan
    folder = plan.folder.with_name(f"{plan.folder.name}-{uuid.uuid4().hex[:8]}")
    return replace(plan, folder=folder, reusable_folders=(), related_folders=())


@document_options
def score(source: Run | Scenarios, predictions: Any = None, **keywords: Unpack[Keywords]) -> Any:
    """Score responses that already exist: those of a stored run, or predictions that were made elsewhere.

    The model that wrote the responses is not called, though any judges are. A stored run is left as it is, and the
    new scores go into another folder.

    Args:
        source: A `Run` or its folder, to score it again with other metrics or judges. With `predictions`, it is
            instead the scenario that they answer, in any form that `load` takes. A scenario file with `response`
            needs no `predictions`.
        predictions: The path of a table, a pandas DataFrame, or the folder of a HELM run. A table has the columns `id`
            and `response`, with a row for each instance. It also needs `scenario` if there are several benchmarks.
            A pandas Series has the index of the DataFrame in `data`, or is indexed by id.

    Returns:
        A new, complete `Run`. For several columns of `response`, a list of runs in the same order.

    Raises:
        InputError: An option is wrong, the stored run lacks responses, or the predictions do not match the instances.
        IncompleteRun: Some of the judges' responses are missing. The same call resumes the scoring.

    Example:
        rescored = minimed.score("runs/llama", metrics=["rouge"])
        imported = minimed.score("mtsamples_replicate", predictions="responses.csv", jury="jury.yaml")
    """
    with convert_os_errors():
        runs = execute_plans(plan_scoring(source, predictions, parse_keywords(keywords, "score")))
    return runs if len(runs) > 1 else runs[0]


def plan_run(scenario: Scenarios, models: Sequence[Model], options: Options) -> list[Plan]:
    """Load the scenario, and return a plan for each model and prompt."""
    templates = options.prompt
    if len({template.name for template in templates}) < len(templates):
        raise InputError("Two --prompt files have the same name, by which their runs are known. Rename one.")
    contexts = [LoadContext(options, template_file=template) for template in templates] or [LoadContext(options)]
    suite, *others = (load_scenarios(scenario, context, _can_score_free_text(options)) for context in contexts)
    if bare := next((b.name for b in suite.benchmarks if b.about.lacks_prompt and not options.prompt), ""):
        raise InputError(f"{bare} has no `prompt` to ask a model with. Add one, or grade its `response` with `score`.")
    if suite.skipped is not None:
        suite = _skip_unsuited(suite, [model for model in models if isinstance(model, str)])
        log.info("%d of MedHELM's %d benchmarks can run.", len(BENCHMARKS) - len(suite.skipped or {}), len(BENCHMARKS))
    # One selection serves all the prompts, so that each warning about the data is logged once.
    selected = select_instances([b for one in (suite, *others) for b in one.benchmarks], options)
    n = len(suite.benchmarks)
    benchmarks, *wordings = (selected[start : start + n] for start in range(0, len(selected), n))
    return plan_models(benchmarks, models, options, suite.skipped, wordings)


def _can_score_free_text(options: Options) -> bool:
    """Return whether there are judges, or the user has named a metric for free text."""
    scores = [score.name for metric in TEXT_METRICS for score in metric.declares]
    names = [JURY, *JUDGED_METRICS, *(metric.name for metric in TEXT_METRICS), *scores]
    return bool(options.judges or options.jury or any(metric in names for metric in options.metrics or ()))


def _skip_unsuited(suite: Suite, models: Sequence[str]) -> Suite:
    """Return MedHELM's benchmarks without those that a trivial baseline among the models cannot answer."""
    baselines = {benchmark.task.baseline for benchmark in suite.benchmarks}.intersection(models)
    kept, skipped = [], dict(suite.skipped or {})
    for benchmark in suite.benchmarks:
        if unsuited := baselines - {benchmark.task.baseline}:
            skipped[benchmark.about.group or benchmark.name] = f"not for {min(unsuited)}"
        else:
            kept.append(benchmark)
    return require_benchmarks(Suite(kept, skipped))


def plan_models(
    benchmarks: Sequence[Benchmark],
    models: Sequence[Model],
    options: Options,
    skipped: Skipped | None = None,
    other_wordings: Sequence[Sequence[Benchmark]] = (),
) -> list[Plan]:
    """Return a plan for each model and wording. A name that starts with "baseline/" is a trivial model."""
    if not models:
        raise InputError("Name at least one model.")
    candidates = [
        make_baseline_client(model, benchmarks, options.trials or 1)
        if isinstance(model, str) and model.startswith("baseline/")
        else model
        for model in models
    ]
    return make_plans(benchmarks, candidates, options, skipped=skipped, other_wordings=other_wordings)


def plan_scoring(source: Run | Scenarios, predictions: Any, options: Options) -> list[Plan]:
    """Return the plan that scores a stored run or a scenario's predictions, or one for each column of `response`."""
    if isinstance(source, Run):
        if predictions is not None:
            raise InputError("A run has its own responses. Give `predictions` with their scenario instead.")
        return _plan_rescoring(source, options)
    if predictions is not None:
        return _plan_predictions(source, predictions, options)
    context = LoadContext(options)
    if logged := find_logged_scenario(source, context):
        (benchmark,) = load_scenarios(source, context).benchmarks
        labelled = options.replace(name=options.name or tuple(dict.fromkeys(logged.spec.response)))
        return make_plans(select_instances([benchmark], options), import_logged(logged, benchmark, context), labelled)
    if not isinstance(source, str | Path) or is_yaml(str(source)):
        raise InputError("The scenario has no `response` to score. Add that key, or give --predictions PATH.")
    if not Path(source).expanduser().exists():
        raise InputError(
            f"{source}: no such run folder. `minimed list runs` lists them. For a scenario, give --predictions PATH."
        )
    return _plan_rescoring(source, options)


def _plan_rescoring(source: Run | str | Path, options: Options) -> list[Plan]:
    # Data are allowed only with --by or --cluster, whose `columns` may have to be read from the table again.
    if (options.data and not options.columns) or options.truncate or options.skip_bad_rows:
        raise InputError("A run holds its own prompts, so --data, --truncate and --skip-bad-rows do not apply.")
    run = open_run(source)
    benchmarks, replay_client = import_run(run)
    benchmarks = add_columns(benchmarks, LoadContext(options))
    overview, names = run.summary.overview, {benchmark.about.group or benchmark.name for benchmark in benchmarks}
    skipped = None
    if overview and overview.is_of_medhelm:  # one that ran without a jury may get one now
        skipped = {name: reason for name, reason in overview.skipped.items() if name not in names}
    return make_plans(select_instances(benchmarks, options), [replay_client], options, run, skipped)


def _plan_predictions(scenario: Scenarios, predictions: Any, options: Options) -> list[Plan]:
    """Plan a run that takes its responses from a HELM run's folder, a table or a pandas Series."""
    is_series = getattr(predictions, "ndim", 0) == 1 and hasattr(predictions, "notna")
    source = [] if is_series else parse_table_source("predictions", predictions)
    is_helm_run = isinstance(source, Path) and (source.is_dir() or source.name == HELM_STATE_FILE)
    # The prompts of a HELM run are those of HELM's data.
    suite = load_scenarios(scenario, LoadContext(options, original_labels=is_helm_run), _can_score_free_text(options))
    loaded = suite.benchmarks
    if isinstance(source, Path) and is_helm_run:
        helm_benchmarks, replay_client = import_helm_run(source, loaded)
        return make_plans(select_instances(helm_benchmarks, options), [replay_client], options)
    if is_series:
        source = list_series_rows(predictions, options.data, loaded)
    benchmarks = select_instances(loaded, options)
    replay_client, warnings = import_predictions(source, loaded, benchmarks)
    for warning in warnings:
        log.warning(warning)
    return make_plans(benchmarks, [replay_client], options, skipped=suite.skipped)


def execute_plans(plans: Sequence[Plan]) -> list[Run]:
    """Execute the plans, and return their runs. If any fails, raise one error once all of them have ended."""
    outcomes = execute(plans)
    if error := combine_errors(outcomes):
        raise error
    return [_attach_frame(outcome.run, plan) for outcome, plan in zip(outcomes, plans, strict=True) if outcome.run]


def _attach_frame(run: Run, plan: Plan) -> Run:
    """Give a run the DataFrame that its instances came from, if any, for `to_pandas`."""
    rows = plan.options.data
    if isinstance(rows, FrameRows) and (positions := locate_rows(rows, plan.benchmarks)):
        return replace(run, _source=(rows.frame, positions))
    return run
