"""Whether a jury deserves belief."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from minimed.api.loading import Scenarios, load_scenarios, select_instances
from minimed.api.running import execute_plans, use_new_folder
from minimed.errors import InputError, convert_os_errors, describe_unknown
from minimed.judges.perturbations import AUDIT_CHECKS
from minimed.option_parsers import parse_table_source
from minimed.options import AuditOptions, accept_options, parse_settings
from minimed.settings import Settings
from minimed.types import JURY

if TYPE_CHECKING:
    from minimed.analysis.judge_checks.audit import Audit
    from minimed.analysis.judge_checks.calibration import Calibration
    from minimed.runs.plan import Plan
    from minimed.store.run import Run

log = logging.getLogger("minimed")

DEFAULT_AUDIT_SIZE = 30  # instances


@accept_options(AuditOptions)
def audit(scenario: Scenarios, **options: Unpack[AuditOptions]) -> Audit:
    """Test judges on replies of known quality, made from the references of `limit` instances."""
    from minimed.analysis.judge_checks.audit import summarize_audit

    if unknown := [name for name in options if name not in AuditOptions.__annotations__]:
        raise InputError(describe_unknown("option", unknown[0], AuditOptions.__annotations__))
    settings = parse_settings(options)
    with convert_os_errors():
        (plan,) = plan_audit(scenario, settings)
        if not settings.storage.out and not all(isinstance(judge, str) for judge in settings.grading.judges):
            plan = use_new_folder(plan)
        return summarize_audit(execute_plans([plan])[0])


def plan_audit(scenario: Scenarios, settings: Settings, checks: Sequence[str] = tuple(AUDIT_CHECKS)) -> list[Plan]:
    from minimed.importers.audit import make_audit_benchmark
    from minimed.runs.planning import make_plans

    first, *others = select_instances(load_scenarios(scenario, settings), replace(settings.selection, limit=None))
    benchmark, replay_client = make_audit_benchmark(first, settings.selection.limit or DEFAULT_AUDIT_SIZE, checks)
    if others:
        raise InputError("An audit takes one scenario, since each has its own rubric. Audit them in turn.")
    return make_plans(
        [benchmark], [replay_client], replace(settings, grading=replace(settings.grading, metrics=[JURY]))
    )


def calibrate(*runs: Run | str | Path, ratings: Any) -> Calibration:
    """Correct jury scores by human `ratings` of a random sample: a table, a DataFrame or a list of them."""
    from minimed.analysis.compare.inputs import label_runs
    from minimed.analysis.judge_checks.calibration import calibrate_runs
    from minimed.importers.ratings import read_ratings
    from minimed.importers.stored import open_model_run

    tables = ratings if isinstance(ratings, list | tuple) else [ratings]
    sources = [parse_table_source("ratings", table) for table in tables]
    paths = [source.resolve() for source in sources if isinstance(source, Path)]
    if not runs or len(set(paths)) < len(paths):
        raise InputError("calibrate needs a run, and each table of ratings once.")
    with convert_os_errors():
        opened = list(map(open_model_run, runs))
        labels = label_runs(opened)
        calibration = calibrate_runs(opened, labels, read_ratings(sources, opened, labels))
    _save_calibration(calibration, dict(zip(labels, opened, strict=True)))
    return calibration


def _save_calibration(calibration: Calibration, runs: Mapping[str, Run]) -> None:
    from minimed.store.calibrations import make_run_fingerprint, write_calibration

    fingerprints = {label: make_run_fingerprint(run) for label, run in runs.items()}
    for label, run in runs.items():
        results = [replace(result, run=fingerprints[label]) for result in calibration.results if result.run == label]
        pairs = [
            replace(pair, a=fingerprints[pair.a], b=fingerprints[pair.b])
            for pair in calibration.comparisons
            if pair.b == label
        ]
        try:
            write_calibration(run, results, pairs)
        except OSError as error:
            log.warning("%s: cannot be written (%s), so its report will lack this.", run.folder, error.strerror)
