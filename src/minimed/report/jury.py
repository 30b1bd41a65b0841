"""Make the tables of the report's view of the jury: its audits, and its calibrations against human raters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from minimed.formatting import humanize
from minimed.judge_checks.audit import Audit, make_audit_tables
from minimed.judge_checks.calibration import make_calibration_tables
from minimed.report.links import link_figure, make_link
from minimed.report.plain_words import Vocabulary
from minimed.results.compare.leaderboards import Leaderboard
from minimed.store.calibrations import CalibrationResult
from minimed.tables import Table, is_spanning, stack_tables


def make_audit_table(audit: Audit, label: str, boards: Sequence[Leaderboard], words: Vocabulary) -> Table:
    """Return one table of all the judges' checks. `label` is the audit's in the list of instances, if it is there."""
    tables = [(words.reword(table.title), table) for table in make_audit_tables(audit)]
    table, rows = stack_tables(f"Audit on {audit.scenario}", tables, "page").select("page"), []
    scenario = _name_scenario(audit.scenario, label, boards)
    for row in table.rows:
        if not is_spanning(row):
            check = row[0].value
            link = make_link(scenario, label, group=f"check={check}", sort="best") if label else ""
            row = [link_figure(column, cell, link) for column, cell in zip(table.columns, row, strict=True)]
            row[0] = replace(row[0], value=humanize(check))
        rows.append(row)
    notes = [
        f"Responses of known quality, made from the references of {audit.instances} instances. Each figure is the "
        "altered response's score minus its base's.",
        "It opens the altered responses, the best graded first."
        if label
        else "A report on the audit alone lists them.",
    ]
    return replace(table, rows=rows, notes=[" ".join(notes)])


def link_calibration_tables(result: CalibrationResult, boards: Sequence[Leaderboard]) -> Iterator[Table]:
    """Yield a calibration's tables, in which each figure leads to the run's instances."""
    link = make_link(_name_scenario(result.scenario, result.run, boards), result.run)
    for table in (table.select("page") for table in make_calibration_tables(result)):
        rows = [[link_figure(*pair, link) for pair in zip(table.columns, row, strict=True)] for row in table.rows]
        yield replace(table, rows=rows)
    yield Table("", notes=["A figure opens all the run's responses, since a run does not store which were rated."])


def _name_scenario(scenario: str, label: str, boards: Sequence[Leaderboard]) -> str:
    """Return the name under which a run's instances of a scenario are listed."""
    holding = (one for one in boards if any(e.label == label and scenario in e.scenarios for e in one.entries))
    return next((board.qualify_name(scenario) for board in holding), scenario)
