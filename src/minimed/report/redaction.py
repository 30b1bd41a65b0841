"""Remove from a private run's summary what must not reach a report or a baseline file, which people pass on."""

import logging
from dataclasses import replace

from minimed.analysis.subgroups import SMALL_GROUPS_NAME, SMALLEST_PRIVATE_GROUP
from minimed.scenarios.registry import get_task_type
from minimed.store.identity import hide_predictions_file
from minimed.store.results import Result, get_class_statistics
from minimed.store.run import Run

log = logging.getLogger("minimed")


def redact_run(run: Run) -> Run:
    """Return the run without the name of its predictions file, or any subgroup that could be one patient.

    A run on public data is returned as it is.
    """
    summary = run.summary
    if not any(result.about.private for result in summary.results):
        return run
    name, shown_name = summary.model.name, hide_predictions_file(summary.model.name)
    if shown_name != name:
        log.info("%s appears as %s, since the name of a private file may identify a patient.", name, shown_name)

    def redact(result: Result) -> Result:
        return _drop_tiny_pools(replace(result, signature=result.signature.replace(name, shown_name)))

    results, means = list(map(redact, summary.results)), list(map(redact, summary.means))
    return Run(
        run.folder, replace(summary, model=replace(summary.model, name=shown_name), results=results, means=means)
    )


def _drop_tiny_pools(result: Result) -> Result:
    """Return the result without each column whose pool of small groups is itself small, as older releases allowed."""
    prefixes = tuple(
        name.removesuffix(SMALL_GROUPS_NAME)
        for name, subgroup in result.slices.items()
        if name.endswith(f"={SMALL_GROUPS_NAME}") and subgroup.n < SMALLEST_PRIVATE_GROUP
    )
    if get_task_type(result.about).has_classes:
        statistics = get_class_statistics(result)
        kept = {name: one for name, one in statistics.screening_by_group.items() if not name.startswith(prefixes)}
        result = replace(result, choice=replace(statistics, screening_by_group=kept))
    slices = {name: subgroup for name, subgroup in result.slices.items() if not name.startswith(prefixes)}
    return replace(result, slices=slices)
