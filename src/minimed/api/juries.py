"""Whether a jury deserves belief."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from minimed.api.loading import Scenarios, loaded, selected
from minimed.api.running import executed, never_resumed
from minimed.errors import InputError, file_errors, unknown
from minimed.judges.checks import CHECKS
from minimed.options import AuditOptions, settings_from, source_of, taking
from minimed.settings import Settings
from minimed.types import JURY

if TYPE_CHECKING:
    from minimed.analysis.audit import Audit
    from minimed.analysis.calibration import Calibration
    from minimed.runs.plan import Plan
    from minimed.store.run import Run

log = logging.getLogger("minimed")

AUDITED = 30  # instances


@taking(AuditOptions)
def audit(scenario: Scenarios, **options: Unpack[AuditOptions]) -> Audit:
    """Test judges on replies of known quality, made from the references of `limit` instances."""
    from minimed.analysis.audit import audit_of

    if strays := [name for name in options if name not in AuditOptions.__annotations__]:
        raise InputError(unknown("option", strays[0], AuditOptions.__annotations__))
    settings = settings_from(options)
    with file_errors():
        (plan,) = plan_audit(scenario, settings)
        if not settings.out and not all(isinstance(judge, str) for judge in settings.judges):
            plan = never_resumed(plan)
        return audit_of(executed([plan])[0])


def plan_audit(
    scenario: Scenarios, settings: Settings, dry: bool = False, checks: Sequence[str] = tuple(CHECKS)
) -> list[Plan]:
    from minimed.importers.audited import from_references
    from minimed.runs.planning import make_plans

    first, *others = selected(loaded(scenario, settings, dry), replace(settings, limit=None))
    benchmark, recording = from_references(first, settings.limit or AUDITED, checks)
    if others:
        raise InputError("An audit takes one scenario, since each has its own rubric. Audit them in turn.")
    return make_plans([benchmark], [recording], replace(settings, metrics=[JURY]), dry)


def calibrate(*runs: Run | str | Path, ratings: Any) -> Calibration:
    """Correct jury scores by human `ratings` of a random sample: a table, a DataFrame or a list of them."""
    from minimed.analysis.calibration import calibration_of
    from minimed.analysis.comparison import run_labels
    from minimed.importers.ratings import read_ratings
    from minimed.importers.stored import open_result

    sources = [source_of("ratings", one) for one in (ratings if isinstance(ratings, list | tuple) else [ratings])]
    paths = [source.resolve() for source in sources if isinstance(source, Path)]
    if not runs or len(set(paths)) < len(paths):
        raise InputError("calibrate needs a run, and each table of ratings once.")
    with file_errors():
        opened = list(map(open_result, runs))
        labels = run_labels(opened)
        found = calibration_of(opened, labels, read_ratings(sources, opened, labels))
    _keep(found, dict(zip(labels, opened, strict=True)))
    return found


def _keep(found: Calibration, runs: Mapping[str, Run]) -> None:
    from minimed.store.calibrations import fingerprint_of, write_calibration

    prints = {label: fingerprint_of(run) for label, run in runs.items()}
    for label, run in runs.items():
        results = [replace(result, run=prints[label]) for result in found.results if result.run == label]
        pairs = [replace(pair, a=prints[pair.a], b=prints[pair.b]) for pair in found.comparisons if pair.b == label]
        try:
            write_calibration(run, results, pairs)
        except OSError as error:
            log.warning("%s: cannot be written (%s), so its report will lack this.", run.folder, error.strerror)
