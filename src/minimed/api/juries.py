"""Whether a jury deserves belief."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

from minimed.api.loading import Scenarios, loaded, selected
from minimed.api.running import executed, never_resumed
from minimed.errors import InputError, file_errors, unknown
from minimed.judges.checks import CHECKS
from minimed.options import AuditOptions, settings_from, taking
from minimed.settings import Settings
from minimed.types import JURY

if TYPE_CHECKING:
    from minimed.analysis.audit import Audit
    from minimed.runs.plan import Plan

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
