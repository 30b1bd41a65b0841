"""Remove from a private run what must not reach a report, an export or a baseline file, which people pass on."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from minimed.registry import get_task_type
from minimed.results.subgroups import find_subgroups
from minimed.store.identity import hide_predictions_file
from minimed.store.results import Record, Result, Summary, count_instances
from minimed.store.run import Run, flatten_record
from minimed.types import About
from minimed.unit_tests.task import read_case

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
        scenarios = {one.scenario for one in summary.conditions_of(result) or [result]}
        records = [record for record in run.instances if record.scenario in scenarios]
        return _drop_small_groups(replace(result, signature=result.signature.replace(name, shown_name)), records)

    results, means = list(map(redact, summary.results)), list(map(redact, summary.means))
    model = replace(summary.model, name=shown_name)
    return replace_summary(run, replace(summary, model=model, results=results, means=means))


def replace_summary(run: Run, summary: Summary) -> Run:
    """Return the run with another summary. It shares its records, which take long to read."""
    copy = Run(run.folder, summary)
    vars(copy)["instances"] = run.instances  # where `cached_property` keeps them
    return copy


def _drop_small_groups(result: Result, records: Sequence[Record]) -> Result:
    """Return the result without each column that has a group which could be one patient, as older releases allowed."""
    allowed = {
        (name, count_instances(group))
        for groups in find_subgroups(records, result.about).values()
        for name, group in groups.items()
    }
    prefixes = tuple(
        f"{column}="
        for column in {column for record in records for column in record.tags}
        if any((name, group.n) not in allowed for name, group in result.groups_by(column).items())
    )
    if not prefixes:
        return result
    if result.task.has_classes:
        statistics = result.choice
        assert statistics
        kept = {name: one for name, one in statistics.screening_by_group.items() if not name.startswith(prefixes)}
        result = replace(result, choice=replace(statistics, screening_by_group=kept))
    slices = {name: subgroup for name, subgroup in result.slices.items() if not name.startswith(prefixes)}
    notices = tuple(notice for notice in result.notices if not any(prefix in notice.text for prefix in prefixes))
    figures = [figure for figure in result.statistics if not figure.slice.startswith(prefixes)]
    warnings = tuple(notice.text for notice in notices)
    return replace(result, slices=slices, statistics=figures, notices=notices, warnings=warnings)


def number_rows(records: Sequence[Record], about: About) -> dict[str, int]:
    """Return the number that stands in for each id of one scenario: its row in the table, or else its position."""
    ids = dict.fromkeys(record.id for record in records)
    return {id: int(id) if about.numbered and id.isdecimal() else position for position, id in enumerate(ids, 1)}


def list_export_rows(run: Run, include_private_text: bool, no_text: bool) -> Iterator[dict[str, Any]]:
    """Yield a flat row for each record. With `no_text` none has text, and without either flag no private one has."""
    for result in run.results:
        records, about = [record for record in run.instances if record.scenario == result.scenario], result.about
        numbers, public_tests = number_rows(records, about), {test.name for test in about.tests if not test.private}
        for record in records:
            is_public = not about.private or (bool(public_tests) and read_case(record).test in public_tests)
            if not no_text and (is_public or include_private_text):
                yield flatten_record(record, about)
            else:
                yield _flatten_without_text(record, about, numbers[record.id])


def _flatten_without_text(record: Record, about: About, number: int) -> dict[str, Any]:
    """Return a record's row with only its classes and figures.

    It has no groups, since several together can describe one patient. It has no `id`, so that `--predictions` cannot
    take it for an empty response.
    """
    has_classes = get_task_type(about).has_classes
    kept_metadata = ("test", "is_control") if about.tests else ("variant",) if about.checks else ()
    # A new field of Record could hold private text, so it stays out until it is listed here.
    bare = Record(
        scenario=record.scenario,
        id="",
        prompt="",
        reference=record.truth if has_classes else "",
        response="",
        status=record.status,
        scores=record.scores,
        verdicts={judge: replace(verdict, explanations={}) for judge, verdict in record.verdicts.items()},
        answer=record.answer if has_classes else None,
        probabilities=record.probabilities,
        input_tokens=record.input_tokens,
        output_tokens=record.output_tokens,
        cost=record.cost,
        metadata={name: value for name, value in record.metadata.items() if name in kept_metadata},
        trial=record.trial,
        flagged=record.flagged,
    )
    row = {name: value for name, value in flatten_record(bare, replace(about, cluster="")).items() if value != ""}
    if "row" in row:  # a custom score
        row["score_row"] = row.pop("row")
    return {"scenario": record.scenario, "row": number} | row
