"""Read tables of human ratings, and match each rating to a response in a stored run.

A rating gives a whole-number grade on each axis (criterion) of the jury's rubric. A row's `run` cell may name the run
by its token, which is a hash of the run's responses. The rating page uses tokens so that raters cannot tell the model.
One rater may send several files, such as a partial and a final one. Their comments are never read.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import combinations
from pathlib import Path
from typing import Any

from minimed.data.tables.csv import unescape_formula
from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row, is_missing_marker, normalize_label
from minimed.errors import InputError, quote_cell
from minimed.formatting import join_truncated, join_words, pluralize
from minimed.graders.jury.parsing import parse_grade
from minimed.store.calibrations import make_blind_run_name
from minimed.store.results import JuryStats
from minimed.store.run import Run

log = logging.getLogger("minimed")

Source = Path | Sequence[Mapping[str, Any]]  # a table, as a file or as dicts
Rating = dict[str, int]  # the grade on each axis
Ratings = dict[tuple[str, str], dict[str, Rating]]  # by scenario and id, then rater
ResponseKey = tuple[int, str, str]  # the run's position, the scenario and the id
RUN_TOKEN = re.compile(r"run-[0-9a-f]{10}")


class _BadRow(Exception):
    """A problem with one row. The arguments are the kind of problem and, optionally, a detail that is safe to show."""


@dataclass
class _Target:
    """A run that rows may rate."""

    number: int  # its position among the runs
    names: set[str]  # what a `run` cell may call this run
    scenarios: dict[str, list[str]]  # for each instance id, the scenarios that have it
    padded_ids: dict[str, list[str]]  # the numeric ids with leading zeros, by what a spreadsheet leaves of them


@dataclass
class _Submission:
    """One rater's rows in one table.

    The rating page writes the two times. Files with the same `started_at` are saves of the same work in one browser.
    """

    source: str
    rater: str
    started_at: datetime | None
    saved_at: datetime | None
    ratings: dict[ResponseKey, Rating] = field(default_factory=dict)
    unrated: set[ResponseKey] = field(default_factory=set)  # what the rating page showed and got no scores for

    def is_replaced_by(self, other: "_Submission") -> bool:
        """Return whether `other` is a later save of the same work."""
        if not (self.started_at and self.saved_at and other.saved_at):
            return False
        return (self.rater, self.started_at) == (other.rater, other.started_at) and self.saved_at < other.saved_at


def find_juries(runs: Sequence[Run]) -> dict[str, JuryStats]:
    """Return the jury of each judged scenario.

    Raise InputError if a run has no jury, or if two runs graded one scenario on different axes or scales.
    """
    juries: dict[str, JuryStats] = {}
    for run in runs:
        if not (its_juries := {result.scenario: result.jury for result in run.results if result.jury}):
            raise InputError(f"{run.folder}: has no jury score to check. Grade it with: minimed score RUN --jury FILE")
        for scenario, jury in its_juries.items():
            first = juries.setdefault(scenario, jury)
            if (set(jury.axes), jury.scale) != (set(first.axes), first.scale):
                raise InputError(
                    f"These runs differ in their rubrics' axes or scale on {scenario}. "
                    "Grade them under one --rubric first."
                )
    return juries


def read_ratings(sources: Sequence[Source], runs: Sequence[Run], labels: Sequence[str]) -> list[Ratings]:
    """Return the ratings of each run, in the order of `runs`.

    A `run` cell may name a run by its item in `labels`, as well as by its folder or its model. The rows of a table that
    name no rater all count as one rater's.
    """
    juries = find_juries(runs)
    targets = [_make_target(number, run, label) for number, (run, label) in enumerate(zip(runs, labels, strict=True))]
    by_rater = defaultdict(list)
    for number, source in enumerate(sources, 1):
        for submission in _read_table(source, number, juries, targets):
            by_rater[submission.rater].append(submission)
    ratings: list[Ratings] = [{} for _ in runs]
    for rater, submissions in by_rater.items():
        for (run_number, scenario, id), rating in _merge_submissions(submissions).items():
            ratings[run_number].setdefault((scenario, id), {})[rater] = rating
    return ratings


def _merge_submissions(submissions: Sequence[_Submission]) -> dict[ResponseKey, Rating]:
    """Join one rater's tables. Raise InputError if two of them disagree and neither is a later save."""
    current = []
    for submission in submissions:
        if later := [other for other in submissions if submission.is_replaced_by(other)]:
            log.warning("%s: left out, because its rater saved %s later.", submission.source, later[-1].source)
        else:
            current.append(submission)
    for first, second in combinations(current, 2):
        shared = first.ratings.keys() & second.ratings.keys()
        if changed := sum(first.ratings[key] != second.ratings[key] for key in shared):
            raise InputError(
                f"{first.source} and {second.source} have the same rater, but different scores for "
                f"{pluralize(changed, 'response')}. Keep only the one that the rater saved last. If two people used "
                "one name, change it under `rater` in one file."
            )
        if shared:
            log.warning(
                "%s and %s have the same rater, so the ratings that they share count once.", first.source, second.source
            )
    ratings = {key: rating for submission in current for key, rating in submission.ratings.items()}
    if unrated := {key for submission in current for key in submission.unrated} - ratings.keys():
        log.warning(
            "%s: its rater skipped %s, or stopped early. If the hard ones were left out, the correction is biased. "
            "Ask for the rest.",
            max(current, key=lambda submission: len(submission.unrated)).source,
            pluralize(len(unrated), "response"),
        )
    return ratings


def _make_target(number: int, run: Run, label: str) -> _Target:
    """Return a run's target. Only scenarios that a jury graded can be rated."""
    judged = {result.scenario for result in run.results if result.jury}
    scenarios = defaultdict(list)
    for record in run.instances:
        if record.scenario in judged and not record.trial:  # only the first trial is rated
            scenarios[record.id].append(record.scenario)
    model = run.summary.model
    names = {make_blind_run_name(run), label, model.name, model.title, str(run.folder), run.folder.resolve().name}
    padded_ids = defaultdict(list)
    for id in scenarios:
        if re.fullmatch(r"0\d+", id):
            padded_ids[id.lstrip("0") or "0"].append(id)
    return _Target(number, names, dict(scenarios), dict(padded_ids))


def _read_table(
    source: Source, number: int, juries: Mapping[str, JuryStats], targets: Sequence[_Target]
) -> list[_Submission]:
    """Return one table's ratings, by rater. Raise InputError with every bad row, if there are any.

    Rows with the token of a run that was not given are left out with a warning. If all are, that is an error.
    """
    path = source if isinstance(source, Path) else Path("DataFrame" if number == 1 else f"DataFrame {number}")
    axes = list(dict.fromkeys(axis for jury in juries.values() for axis in jury.axes))
    # A table may cover only some scenarios, so it needs only the axes that all of them have.
    shared_axes = [axis for axis in axes if all(axis in jury.axes for jury in juries.values())]
    table = Table(path, ["id", *shared_axes], optional=[*axes, "rater", "scenario", "run", "started_at", "saved_at"])
    problems: defaultdict[str, list[str]] = defaultdict(list)
    submissions: dict[str, _Submission] = {}
    unrated: defaultdict[str, set[ResponseKey]] = defaultdict(set)
    other_run_rows = []
    for row in table if isinstance(source, Path) else table.read_records(source):
        rater = _get_cell(row, "rater").casefold() or f"table {number}"
        try:
            if row.fault:
                raise _BadRow(row.fault)
            if not _get_score_cells(row, axes):
                if _get_cell(row, "saved_at"):  # other tables may list a whole run, and rate a sample of it
                    with suppress(_BadRow):
                        unrated[rater].update((t.number, *_find_response(row, t)) for t in _find_targets(row, targets))
                continue
            chosen = _find_targets(row, targets)
            if not chosen:
                other_run_rows.append(str(row))
            for target in chosen:
                scenario, id = _find_response(row, target)
                rating = _parse_rating(row, juries[scenario])
                if rater not in submissions:
                    times = _parse_time(row, "started_at"), _parse_time(row, "saved_at")
                    submissions[rater] = _Submission(str(path), rater, *times, unrated=unrated[rater])
                _add_rating(submissions[rater], row, (target.number, scenario, id), rating)
        except _BadRow as error:
            problems[error.args[0]].append(" ".join([str(row), *error.args[1:]]))
    if other_run_rows and not submissions:
        problems["the token of another run, or of this one before its responses changed"] = other_run_rows
    reject_bad_rows(path, problems)
    if other_run_rows:
        log.warning("%s: left out %s on runs that were not given.", path, pluralize(len(other_run_rows), "rating"))
    for warning in table.warnings:
        log.warning("%s: %s", path, warning)
    return list(submissions.values())


def reject_bad_rows(name: object, problems: Mapping[str, Sequence[str]]) -> None:
    """Raise InputError if the table called `name` has any problems. Each kind has the rows that it is in."""
    lines = [
        f"{name}: {pluralize(len(rows), 'row')} with {kind}: {join_truncated(rows)}." for kind, rows in problems.items()
    ]
    if lines:
        raise InputError("\n".join([*lines, "Correct them, or leave their ratings blank."]))


def _get_cell(row: Row, column: str) -> str:
    """Return a cell's stripped text, without the ' that the rating page puts before text that looks like a formula."""
    return unescape_formula(row.cells.get(column, "").strip())


def _get_score_cells(row: Row, axes: Sequence[str]) -> dict[str, str]:
    return {axis: cell for axis in axes if (cell := _get_cell(row, axis)) and not is_missing_marker(cell)}


def _parse_rating(row: Row, jury: JuryStats) -> Rating:
    cells = _get_score_cells(row, jury.axes)
    low, high = jury.scale
    rating = {}
    for axis, cell in cells.items():
        if (grade := parse_grade(normalize_label(cell), range(low, high + 1))) is None:
            raise _BadRow(f"a score off the scale of whole numbers from {low} to {high}", f"has {quote_cell(cell)}")
        rating[axis] = grade
    if len(rating) < len(jury.axes):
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
        raise _BadRow("no `run` cell that says whose response it rates")
    return chosen


def _find_response(row: Row, target: _Target) -> tuple[str, str]:
    """Return the scenario and id of the response that a row rates. Raise _BadRow if it is unknown or ambiguous."""
    id, named_scenario = _get_cell(row, "id"), _get_cell(row, "scenario")
    if id not in target.scenarios:
        id = next((form for form in (normalize_label(id), row.cells.get("id", "")) if form in target.scenarios), id)
    if id not in target.scenarios and (padded := target.padded_ids.get(normalize_label(id))):
        if len(padded) > 1:
            raise _BadRow("an id whose leading zeros a spreadsheet dropped (use the file as the page saved it)")
        id = padded[0]
    if id not in target.scenarios and re.fullmatch(r"\d([.,]\d+)?E\+\d+", id):
        raise _BadRow("a long id that a spreadsheet rounded (use the file as the page saved it)")
    scenarios = [scenario for scenario in target.scenarios.get(id, ()) if named_scenario in ("", scenario)]
    if not scenarios:
        raise _BadRow("an unknown id for that scenario" if id in target.scenarios else "an unknown id")
    if len(scenarios) > 1:
        raise _BadRow("an id that several scenarios have, and no `scenario` cell")
    return scenarios[0], id


def _add_rating(submission: _Submission, row: Row, key: ResponseKey, rating: Rating) -> None:
    if key in submission.ratings:
        raise _BadRow("a repeated rating (keep one row, or name each person under `rater`)")
    submission.ratings[key] = rating
    # A table that was pasted together from several files is no single save, so nothing may replace it.
    if _parse_time(row, "started_at") != submission.started_at:
        submission.started_at = None


def _parse_time(row: Row, column: str) -> datetime | None:
    """Return the time that the rating page wrote in a cell, or None if there is none or a spreadsheet changed it."""
    try:
        time = datetime.fromisoformat(_get_cell(row, column))
    except ValueError:
        return None
    return time if time.tzinfo else None
