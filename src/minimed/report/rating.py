"""Write the page of `minimed rate`, on which a clinician grades a random sample of responses.

The rating is blind: nothing in the page says which model wrote a response, or what score it got.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from minimed.errors import InputError
from minimed.report.overwriting import RATING_PAGE
from minimed.report.rendering import write_page
from minimed.scenarios.registry import list_criteria
from minimed.store.calibrations import make_blind_run_name
from minimed.store.results import JuryStats, Record, Result
from minimed.store.run import Run
from minimed.types import CUSTOM, digest


def write_rating_page(runs: Sequence[Run], jury: JuryStats, size: int, out: Path, include_private_text: bool) -> int:
    """Write the page, and return the number of responses on it. `size` is the sample for each run and scenario.

    Raise InputError if the notes are private and `include_private_text` is not set.
    """
    judged = {result.scenario: result for run in runs for result in run.results if result.jury}
    if not include_private_text and any(r.jury and r.about.private for run in runs for r in run.results):
        raise InputError("The page would hold private notes. If its raters may read them, pass --include-private-text.")
    items = []
    for token, run in sorted({make_blind_run_name(run): run for run in runs}.items()):
        for record in _sample_records(run, size):
            note = record.instance.get_judge_input(judged[record.scenario].about.judge_trim)
            item = {"run": token, "scenario": record.scenario, "id": record.id, "note": note}
            items.append(item | {"reference": record.reference, "reply": record.response})
    # Shuffle by a different hash from the sample's, so that a rater who stops early has still rated a random sample.
    items.sort(key=lambda item: digest(["order", item["run"], item["scenario"], item["id"]]))
    guides = {scenario: _make_guide(result) for scenario, result in judged.items()}
    data = {"axes": jury.axes, "scale": jury.scale, "guides": guides, "items": items}
    storage_key = digest([data])[:16]  # the browser keeps the ratings under it
    write_page(out, RATING_PAGE, "rating.html", ["rating.js"], data=data | {"key": storage_key})
    return len(items)


def _sample_records(run: Run, size: int) -> list[Record]:
    """Return up to `size` records from each judged scenario, chosen by a hash of their ids.

    Runs on the same instances therefore get the same sample, and a larger sample contains a smaller one.
    """
    chosen = []
    for result in run.results:
        if result.jury:
            records = [record for record in run.instances if record.scenario == result.scenario]
            chosen += sorted(records, key=lambda record: digest(["sample", record.id]))[:size]
    return chosen


def _make_guide(result: Result) -> dict[str, object]:
    """Return the instructions for raters, which are taken from the judges' criteria.

    Each line of the form "- axis: meaning" moves to "meanings", and the remaining text is "task".
    """
    assert result.jury
    task, meanings = result.jury.criteria, {}
    if not task and result.jury.rubric_source != CUSTOM:  # HELM's prompt, or a run of version 0.1
        task = criteria.text if (criteria := list_criteria().get(result.about.criteria)) else ""
    for axis in result.jury.axes:
        if line := re.search(rf"^- {re.escape(axis)}(?:: (.*))?$\n?", task, re.MULTILINE):
            task, meanings[axis] = task.replace(line[0], "", 1), line[1] or ""
    return {"task": task.strip(), "meanings": meanings}
