"""Write the page of `minimed rate`, on which a clinician grades a random sample of responses.

The rating is blind: nothing in the page says which model wrote a response, or what score it got.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from minimed.data.tables.rows import normalize_column
from minimed.data.templates import find_slots
from minimed.errors import InputError
from minimed.graders.jury.rubric_files import list_criteria
from minimed.report.rendering import write_page
from minimed.store.calibrations import make_blind_run_name
from minimed.store.results import JuryStats, Record, Result
from minimed.store.run import Run
from minimed.types import CUSTOM, digest

SCRIPTS = ["rating_store.js", "rating_file.js", "rating_welcome.js", "rating_input.js", "rating.js"]
EXTRA_COLUMNS = ("comment", "started_at", "saved_at")  # in the saved file, after the axes
# The meanings of the scores between the lowest and the highest, by how many there are. A longer scale shares five.
MIDDLE_MEANINGS = {
    1: ["Some faults"],
    2: ["Major faults", "Minor faults"],
    3: ["Major faults", "Some faults", "Minor faults"],
    4: ["Severe faults", "Major faults", "Some faults", "Minor faults"],
    5: ["Severe faults", "Major faults", "Some faults", "Minor faults", "Trivial faults"],
}


def write_rating_page(
    runs: Sequence[Run], juries: Mapping[str, JuryStats], size: int, out: Path, include_private_text: bool
) -> int:
    """Write the page, and return the number of responses on it. `size` is the sample for each run and scenario.

    `juries` has the jury of each scenario. Raise InputError if the notes are private and
    `include_private_text` is not set.
    """
    judged = {result.scenario: result for run in runs for result in run.results if result.jury}
    if not include_private_text and any(r.jury and r.about.private for run in runs for r in run.results):
        raise InputError("The page would hold private notes. If its raters may read them, pass --include-private-text.")
    items = []
    for token, run in sorted({make_blind_run_name(run): run for run in runs}.items()):
        for record in _sample_records(run, size):
            note = record.instance.get_judge_input(judged[record.scenario].about.judge_trim)
            item = {"run": token, "scenario": record.scenario, "id": record.id, "note": note}
            reference = record.reference if _shows_reference(juries[record.scenario]) else ""
            items.append(item | {"reference": reference, "reply": record.response})
    # Shuffle by a different hash from the sample's, so that a rater who stops early has still rated a random sample.
    items.sort(key=lambda item: digest(["order", item["run"], item["scenario"], item["id"]]))
    axis_columns = {normalize_column(axis): axis for jury in juries.values() for axis in jury.axes}
    guides = {scenario: _make_guide(result, list(axis_columns)) for scenario, result in judged.items()}
    columns = {"axes": list(axis_columns.values()), "extra": _name_extra_columns(list(axis_columns))}
    # The browser keeps a rating under a hash of what was rated and how, so a page with a larger sample finds it.
    rating_keys = [digest([item, guides[item["scenario"]]])[:16] for item in items]
    data = {"columns": columns, "guides": guides, "items": items, "ratingKeys": rating_keys}
    write_page(out, "rating page", "rating.html", SCRIPTS, data=data | {"key": digest(rating_keys)[:16]})
    return len(items)


def _sample_records(run: Run, size: int) -> list[Record]:
    """Return up to `size` records from each judged scenario, chosen by a hash of their ids.

    Runs on the same instances therefore get the same sample, and a larger sample contains a smaller one. Of several
    trials, only the first is rated.
    """
    chosen = []
    for result in run.results:
        if result.jury:
            records = [record for record in run.instances if record.scenario == result.scenario and not record.trial]
            chosen += sorted(records, key=lambda record: digest(["sample", record.id]))[:size]
    return chosen


def _shows_reference(jury: JuryStats) -> bool:
    """Return whether the judges saw the reference, so that raters should too. Version 0.1 stored no template."""
    return not jury.template or "reference" in find_slots(jury.template)


def _name_extra_columns(axis_columns: Sequence[str]) -> list[str]:
    """Return the names of the saved file's last columns. One that a custom axis has taken gets an underscore first."""
    return [f"_{name}" if name in axis_columns else name for name in EXTRA_COLUMNS]


def _make_guide(result: Result, axis_columns: Sequence[str]) -> dict[str, object]:
    """Return the instructions for raters, which are taken from the judges' criteria.

    Each line of the form "- axis: meaning" moves to its axis, and the remaining text is "task".
    """
    assert result.jury
    task, meanings = result.jury.criteria, {}
    if not task and result.jury.rubric_source != CUSTOM:  # HELM's prompt, or a run of version 0.1
        task = criteria.text if (criteria := list_criteria().get(result.about.criteria)) else ""
    for axis in result.jury.axes:
        if line := re.search(rf"^- {re.escape(axis)}(?:: (.*))?$\n?", task, re.MULTILINE):
            task, meanings[axis] = task.replace(line[0], "", 1), line[1] or ""
    axes = [
        {
            "label": axis[0].upper() + axis[1:].replace("_", " "),
            "meaning": meanings.get(axis, ""),
            "column": axis_columns.index(normalize_column(axis)),
        }
        for axis in result.jury.axes
    ]
    return {
        "task": task.strip() or "Grade the response on each of these qualities.",
        "axes": axes,
        "grades": _describe_grades(*result.jury.scale),
        "is_custom": result.jury.rubric_source == CUSTOM,
    }


def _describe_grades(low: int, high: int) -> list[dict[str, object]]:
    """Return each score with its meaning. Judges are told that the ends mean "unusable" and "nothing to improve"."""
    middle_count = high - low - 1
    if middle_count:
        words = MIDDLE_MEANINGS[min(middle_count, 5)]
        middle = [words[int((index + 0.5) * len(words) / middle_count)] for index in range(middle_count)]
        meanings = ["Unusable", *middle, "No faults"]
    else:
        meanings = ["Not met", "Met"]
    return [{"score": score, "meaning": meaning} for score, meaning in enumerate(meanings, low)]
