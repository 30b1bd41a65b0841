"""The rows of the instance browser. Private text is left out here, so it never reaches the page."""

from collections.abc import Sequence
from typing import Any

from minimed.store.results import Record, Result
from minimed.store.run import Run
from minimed.types import Score


def browser_rows(runs: Sequence[Run], include_private_text: bool) -> list[dict[str, Any]]:
    """One row for each instance, holding each run's reply to it."""
    rows: dict[tuple[str, str, str], dict[str, Any]] = {}
    for number, run in enumerate(runs):
        results = {result.scenario: result for result in run.results}
        for record in run.instances:
            result = results[record.scenario]
            shown = include_private_text or not result.about.private
            key = record.scenario, result.about.data_hash, record.id
            if key not in rows:
                rows[key] = _row(record, result, shown, position=len(rows) + 1)
            rows[key]["replies"].append({"run": number, **_reply(record, result.main, shown)})
    return list(rows.values())


def _row(record: Record, result: Result, shown: bool, position: int) -> dict[str, Any]:
    lettered = bool(result.choices)
    note = record.prompt if lettered else record.instance.input
    return {
        "scenario": record.scenario,
        # A file's name or an id column may name a patient.
        "id": record.id if shown or result.about.numbered else f"#{position}",
        "note": note if shown else None,
        "reference": record.reference if shown or lettered else None,
        "leaked": not lettered and record.instance.leaked,
        "replies": [],
    }


def _reply(record: Record, main: Score, shown: bool) -> dict[str, Any]:
    means = record.grades.values()
    score = record.scores[main.name]
    worst, best = main.scale or (0, 1)
    if main.higher_is_better is False:
        worst, best = best, worst
    return {
        "text": record.response if shown else None,
        "thinking": record.thinking if shown else None,
        "status": record.status,
        "answer": record.answer,
        "score": score,
        "share": (score - worst) / (best - worst),
        "scores": {name: round(value, 3) for name, value in record.scores.items()},
        "probabilities": {letter: round(share, 3) for letter, share in record.probabilities.items()},
        "fallback": record.fallback,
        "spread": max(means) - min(means) if means else 0,
        "verdicts": [
            {"judge": judge, "scores": v.scores, "invalid": v.invalid, "reasons": v.explanations if shown else {}}
            for judge, v in record.verdicts.items()
        ],
    }
