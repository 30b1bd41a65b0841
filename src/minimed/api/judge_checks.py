"""The public functions that check whether judges can be trusted: `audit` and `calibrate`.

An audit tests the judges on responses of known quality. A calibration compares their grades with human ratings.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from minimed.api.keywords import Keywords
from minimed.api.loading import Scenarios, load_scenarios, select_instances
from minimed.api.running import execute_plans, isolate_python_models
from minimed.errors import InputError, convert_os_errors
from minimed.judge_checks.perturbations import AUDIT_CHECKS
from minimed.option_parsers import parse_table_source
from minimed.options import Options, document_options, parse_keywords
from minimed.scenarios.scenario import LoadContext
from minimed.settings import DEFAULT_AUDIT_SIZE
from minimed.types import JURY, Benchmark

if TYPE_CHECKING:
    from minimed.engine.plan import Plan
    from minimed.judge_checks.audit import Audit
    from minimed.judge_checks.calibration import Calibration
    from minimed.store.run import Run


@document_options
def audit(scenario: Scenarios, **keywords: Unpack[Keywords]) -> Audit:
    """Test judges on responses of known quality, before you rely on their grades.

    The responses are made from the references of `limit` instances, 30 by default. Each check alters a reference, for
    example by making a dose ten times as large, and tests whether each judge's grade changes as it should. Only the
    judges are called, so give `judges` or `jury`. The audit is stored in a folder, like a run.

    If the scenario's metric is `facts`, or `metrics` names it, the audit instead plants errors in the first column of
    `response`, or else in the references, and counts how many the judge finds.

    Args:
        scenario: One free-text scenario, in any form that `load` takes.

    Returns:
        An `Audit`, which says how each judge did on each check.

    Raises:
        InputError: An option or the data must change, there are no judges, or the scenario is not graded by judges.
        IncompleteRun: Some of the judges' responses are missing.

    Example:
        result = minimed.audit("mtsamples_replicate", jury="jury.yaml")
        print(result.conclusions)
    """
    from minimed.judge_checks.audit import summarize_audit

    options = parse_keywords(keywords, "audit")
    with convert_os_errors():
        (plan,) = plan_audit(scenario, options)
        # A judge that is a Python object must not reuse an earlier audit's verdicts.
        return summarize_audit(execute_plans([isolate_python_models(plan)])[0])


def plan_audit(scenario: Scenarios, options: Options, checks: Sequence[str] = tuple(AUDIT_CHECKS)) -> list[Plan]:
    """Return a list of one plan: a run in which the judges get altered texts instead of a model's responses."""
    from minimed.engine.planning import make_plans
    from minimed.facts.grader import NAME as FACTS
    from minimed.judge_checks.perturbations import make_audit_benchmark
    from minimed.judge_checks.planting import make_planted_benchmark

    if options.metrics is not None and list(options.metrics) not in ([JURY], [FACTS]):
        raise InputError("An audit tests the judges of one metric. Give --metrics jury or --metrics facts.")
    unlimited = options.replace(limit=None)
    first, *others = select_instances(load_scenarios(scenario, LoadContext(unlimited)).benchmarks, unlimited)
    size = options.limit or DEFAULT_AUDIT_SIZE
    metric = FACTS if first.task.is_free_text and FACTS in (options.metrics or first.about.metrics) else JURY
    if metric == FACTS:
        benchmark, replay_client = make_planted_benchmark(first, _read_responses(scenario, first, unlimited), size)
    else:
        benchmark, replay_client = make_audit_benchmark(first, size, checks)
    if others:
        raise InputError("An audit takes one scenario, since each has its own rubric. Audit them in turn.")
    return make_plans([benchmark], [replay_client], options.replace(metrics=(metric,)))


def _read_responses(scenario: Scenarios, benchmark: Benchmark, options: Options) -> dict[str, str]:
    """Return each instance's text in the scenario's first column of `response`, or else its reference, by id."""
    from minimed.importers.logged import find_logged_scenario, import_logged

    context = LoadContext(options)
    if not (logged := find_logged_scenario(scenario, context)):
        return {instance.id: instance.reference for instance in benchmark.instances}
    return {id: one.text for (_, id), one in import_logged(logged, benchmark, context)[0].imported_responses.items()}


def calibrate(*runs: Run | str | Path, ratings: Any) -> Calibration:
    """Correct the jury's scores with human ratings, and measure how well the jury agrees with the raters.

    The rated responses must be a random sample, of at least 20 from each run. `minimed rate` draws one. No model is
    called. The result is also saved in each run's folder, where `write_report` finds it.

    For runs of `facts`, give the marked sheet that `minimed rate RUN --out check.csv` wrote. The result then has
    the judge's sensitivity, specificity and kappa, and it is not saved.

    Args:
        *runs: One or more complete runs that a jury graded, each as a `Run` or its folder.
        ratings: The path of a table, a pandas DataFrame, or a list of them. A table has the column `id` and a column
            of whole numbers for each axis of the rubric. It also needs `rater`, `scenario` and `run` where it covers
            several. A row without scores counts as not rated.

    Returns:
        A `Calibration`, with an estimate of the score that the raters would have given each whole run, and the
        corrected differences between the runs.

    Raises:
        InputError: A run is incomplete or has no jury score, or the ratings are too few or do not match the runs.

    Example:
        calibration = minimed.calibrate("runs/llama", ratings="ratings.csv")
        print(calibration.results[0].corrected)
    """
    from minimed.data.tables.reader import TABLE_SUFFIXES
    from minimed.importers.stored import open_model_run
    from minimed.judge_checks.calibration import calibrate_runs

    tables = ratings if isinstance(ratings, list | tuple) else [ratings]
    # `--ratings a.csv b.csv` and `--ratings *.csv` leave all but the first table among the runs.
    more = [r for r in runs if isinstance(r, str) and r.lower().endswith(TABLE_SUFFIXES) and not Path(r).is_dir()]
    runs = tuple(run for run in runs if run not in more)
    sources = [parse_table_source("ratings", table) for table in (*tables, *more)]
    paths = [source.resolve() for source in sources if isinstance(source, Path)]
    if not runs or len(set(paths)) < len(paths):
        raise InputError("calibrate needs a run, and each table of ratings once.")
    with convert_os_errors():
        return calibrate_runs(list(map(open_model_run, runs)), sources)
