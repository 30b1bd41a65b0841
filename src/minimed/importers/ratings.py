"""Read tables of human ratings, and match each rating to a response in a stored run.

A rating gives a whole-number grade on each axis (criterion) of the jury's rubric. A row's `run` cell may name the run
by its token, which is a hash of the run's responses. The rating page uses tokens so that raters cannot tell the model.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from minimed.errors import InputError, quote_cell
from minimed.files.tables.csv import unescape_formula
from minimed.files.tables.reader import Table
from minimed.files.tables.rows import Row, is_missing_marker, normalize_label
from minimed.formatting import join_truncated, join_words, pluralize
from minimed.judges.parsing import parse_grade
from minimed.store.calibrations import make_blind_run_name
from minimed.store.results import JuryStats
from minimed.store.run import Run

log = logging.getLogger("minimed")

Source = Path | Sequence[Mapping[str, Any]]  # a table, as a file or as dicts
Rating = dict[str, int]  # the grade on each axis
Ratings = dict[tuple[str, str], dict[str, Rating]]  # by scenario and id, then rater
RUN_TOKEN = re.compile(r"run-[0-9a-f]{10}")


class _BadRow(Exception):
    """A problem with one row. The arguments are the kind of problem and, optionally, a detail that is safe to show."""


@dataclass
class _Target:
    """A run that rows may rate, and the ratings that have been read for it so far."""

    names: set[str]  # what a `run` cell may call this run
    scenarios: dict[str, list[str]]  # for each instance id, the scenarios that have it
    ratings: Ratings = field(default_factory=dict)


def find_shared_jury(runs: Sequence[Run]) -> JuryStats:
    """Return the first jury of these runs. Raise InputError unless each run has one, with the same axes and scale."""
    for run in runs:
        if not any(result.jury for result in run.results):
            raise InputError(f"{run.folder}: has no jury score to check. Grade it with: minimed score RUN --jury FILE")
    first, *others = (result.jury for run in runs for result in run.results if result.jury)
    if any((set(jury.axes), jury.scale) != (set(first.axes), first.scale) for jury in others):
        raise InputError("These results differ in their rubrics' axes or scale. Grade them under one --rubric first.")
    return first


def read_ratings(sources: Sequence[Source], runs: Sequence[Run], labels: Sequence[str]) -> list[Ratings]:
    """Return the ratings of each run, in the order of `runs`.

    A `run` cell may name a run by its item in `labels`, as well as by its folder or its model. The rows of a table that
    name no rater all count as one rater's.
    """
    jury = find_shared_jury(runs)
    targets = [_make_target(run, label) for run, label in zip(runs, labels, strict=True)]
    for number, source in enumerate(sources):
        _read_table(source, f"table {number}", jury, targets)
    return [target.ratings for target in targets]


def _make_target(run: Run, label: str) -> _Target:
    """Return a run's target, with no ratings yet. Only scenarios that a jury graded can be rated."""
    judged = {result.scenario for result in run.results if result.jury}
    scenarios = defaultdict(list)
    for record in run.instances:
        if record.scenario in judged:
            scenarios[record.id].append(record.scenario)
    names = {make_blind_run_name(run), label, run.summary.model.name, str(run.folder), run.folder.resolve().name}
    return _Target(names, dict(scenarios))


def _read_table(source: Source, default_rater: str, jury: JuryStats, targets: Sequence[_Target]) -> None:
    """Add one table's ratings to the targets. Raise InputError with every bad row, if there are any.

    Rows with the token of a run that was not given are left out with a warning. If all are, that is an error.
    """
    path = source if isinstance(source, Path) else Path("DataFrame")
    table = Table(path, ["id", *jury.axes], optional=["rater", "scenario", "run"])
    problems: defaultdict[str, list[str]] = defaultdict(list)
    kept_count, other_run_rows = 0, []
    for row in table if isinstance(source, Path) else table.read_records(source):
        try:
            if not (rating := _parse_rating(row, jury)):
                continue
            chosen = _find_targets(row, targets)
            for target in chosen:
                _add_rating(target, row, _get_cell(row, "rater").casefold() or default_rater, rating)
            if chosen:
                kept_count += 1
            else:
                other_run_rows.append(str(row))
        except _BadRow as error:
            problems[error.args[0]].append(" ".join([str(row), *error.args[1:]]))
    if other_run_rows and not kept_count:
        problems["the token of another run, or of this one before its replies changed"] = other_run_rows
    if problems:
        lines = [
            f"{path}: {pluralize(len(rows), 'row')} with {kind}: {join_truncated(rows)}."
            for kind, rows in problems.items()
        ]
        raise InputError("\n".join([*lines, "Correct them, or leave their scores blank."]))
    if other_run_rows:
        log.warning("%s: left out %s on runs that were not given.", path, pluralize(len(other_run_rows), "rating"))
    for warning in table.warnings:
        log.warning("%s: %s", path, warning)


def _get_cell(row: Row, column: str) -> str:
    """Return a cell's stripped text, without the ' that the rating page puts before text that looks like a formula."""
    return unescape_formula(row.cells.get(column, "").strip())


def _parse_rating(row: Row, jury: JuryStats) -> Rating:
    """Return the row's grade on each axis, or an empty dict if it has none. Raise _BadRow if they are invalid."""
    if row.fault:
        raise _BadRow(row.fault)
    cells = {axis: cell for axis in jury.axes if (cell := _get_cell(row, axis)) and not is_missing_marker(cell)}
    low, high = jury.scale
    rating = {}
    for axis, cell in cells.items():
        if (grade := parse_grade(normalize_label(cell), range(low, high + 1))) is None:
            raise _BadRow(f"a score off the scale of whole numbers from {low} to {high}", f"has {quote_cell(cell)}")
        rating[axis] = grade
    if rating and len(rating) < len(jury.axes):
        raise _BadRow(f"a score for only some of {join_words(jury.axes)}")
    return rating


def _find_targets(row: Row, targets: Sequence[_Target]) -> Sequence[_Target]:
    """Return the runs that a row rates. Raise _BadRow if its `run` cell is unknown or ambiguous.

    A token matches several runs if they have the same responses, and none if its run was not given.
    """
    name = _get_cell(row, "run")
    chosen = [target for target in targets if not name or name in target.names or str(Path(name)) in target.names]
    if not chosen and not RUN_TOKEN.fullmatch(name):
        raise _BadRow("an unknown run (give its folder, its model's name or the rating page's token)")
    if len(chosen) > 1 and not RUN_TOKEN.fullmatch(name):
        raise _BadRow("no `run` cell that says whose reply it rates")
    return chosen


def _add_rating(target: _Target, row: Row, rater: str, rating: Rating) -> None:
    """Store a rating in the target. Raise _BadRow if the id is unknown, ambiguous or already rated by this rater."""
    id, named_scenario = _get_cell(row, "id"), _get_cell(row, "scenario")
    if id not in target.scenarios:
        id = next((form for form in (normalize_label(id), row.cells.get("id", "")) if form in target.scenarios), id)
    scenarios = [scenario for scenario in target.scenarios.get(id, ()) if named_scenario in ("", scenario)]
    if not scenarios:
        raise _BadRow("an unknown id for that scenario" if id in target.scenarios else "an unknown id")
    if len(scenarios) > 1:
        raise _BadRow("an id that several scenarios have, and no `scenario` cell")
    raters = target.ratings.setdefault((scenarios[0], id), {})
    if rater in raters:
        raise _BadRow("a repeated rating, which needs another name under `rater`")
    raters[rater] = rating
