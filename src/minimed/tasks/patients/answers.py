"""Combine the answers about a patient's notes, or about a note's pieces, into one.

Each task has one rule, which is that of `combine: any`. It is applied to the pieces of each note, and then to the
notes. `combine: latest` applies it to the last note alone.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

from minimed.store.results import Record
from minimed.tasks.choice.probabilities import reaches_threshold
from minimed.tasks.extraction.task import Extraction, dump_values
from minimed.tasks.extraction.values import is_unreadable
from minimed.tasks.task import find_commonest
from minimed.types import Benchmark

LIST_TYPES: Sequence[str] = ("list", "records")


@dataclass(frozen=True)
class Combined:
    """The answer that some parts give together."""

    answer: str | None
    shown: Record  # the part that decided, or that left the question open
    likeliest: Record | None = None  # the part whose probabilities count
    sources: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by field, the ids of the parts that gave it


def combine_answers(benchmark: Benchmark, parts: Sequence[Record]) -> Combined:
    """Return the answer of an instance, given the answers of its parts from the first to the last."""
    if failed := [part for part in parts if part.status == "failed"]:  # the run is incomplete
        return Combined(None, failed[0])
    task = benchmark.task
    rule = partial(_combine_fields, task) if isinstance(task, Extraction) else partial(_combine_choices, benchmark)
    notes = [
        rule([Combined(piece.answer, piece, piece if piece.probabilities else None) for piece in pieces])
        for _, pieces in groupby(parts, key=lambda part: part.cluster)
    ]
    return notes[-1] if benchmark.about.combine == "latest" else rule(notes)


def _combine_choices(benchmark: Benchmark, parts: Sequence[Combined]) -> Combined:
    """Return the positive class if any part has it, no answer if any part has none, and otherwise the commonest."""
    positive, threshold = benchmark.positive, benchmark.about.threshold
    answers = [part.answer for part in parts]
    if positive in answers:
        answer: str | None = positive
    else:
        answer = None if None in answers else find_commonest(list(filter(None, answers)))

    def get_probability(part: Combined) -> float:
        return part.likeliest.probabilities.get(positive, 0.0) if part.likeliest else -1.0

    shown = max((part for part in parts if part.answer == answer), key=get_probability).shown
    top = max(parts, key=get_probability)
    is_settled = answer == positive if threshold is None else reaches_threshold(get_probability(top), threshold)
    # A part without probabilities might have had the highest.
    return Combined(answer, shown, top.likeliest if is_settled or all(part.likeliest for part in parts) else None)


def _combine_fields(task: Extraction, parts: Sequence[Combined]) -> Combined:
    """Return the union of each list, and the latest value of each other field that is not absent.

    There is no answer if a part that has none could have changed some field.
    """
    answers = [None if part.answer is None else json.loads(part.answer) for part in parts]
    values: dict[str, Any] = {}
    sources: dict[str, list[str]] = {}
    for definition in task.rules.fields:
        name, is_list = definition.name, definition.type in LIST_TYPES
        for part, answer in zip(reversed(parts), reversed(answers), strict=True):
            if answer is None:
                return Combined(None, part.shown)
            if name not in answer:
                continue
            later, value = values.get(name), answer[name]
            is_final = value is not None and (not is_list or is_unreadable(value))
            values[name] = value if is_final or not later else _unite(task, name, later, value or [])
            if values[name] != later:
                sources[name] = [*sources.get(name, ()), *part.sources.get(name, [part.shown.id])]
            if is_final:
                break
    deciding = {id for ids in sources.values() for id in ids}
    shown = next((part.shown for part in reversed(parts) if part.shown.id in deciding), parts[-1].shown)
    return Combined(dump_values(values), shown, sources=sources)


def _unite(task: Extraction, name: str, later: list[Any], earlier: list[Any]) -> list[Any]:
    """Return the items of two lists, without any that an item of the other list repeats or completes."""

    def covers(item: Any, other: Any) -> bool:
        if isinstance(item, dict) and isinstance(other, dict):
            item = {key: None if other.get(key) is None else value for key, value in item.items()}
        return bool(item == other) or task.readers[name].is_equal([other], [item])

    added = [item for item in earlier if item not in later and not any(covers(kept, item) for kept in later)]
    return [*(item for item in later if not any(covers(new, item) for new in added)), *added]
