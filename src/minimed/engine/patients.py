"""Make one record of the records of an instance's parts, such as a patient's notes, and grade it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from minimed.engine.plan import PlannedBenchmark
from minimed.graders.grader import Grader, GraderInput
from minimed.store.results import DECIDED, Record
from minimed.tasks.choice.probabilities import normalize_probabilities
from minimed.tasks.patients.answers import Combined
from minimed.tasks.task import AnswerGrader
from minimed.types import Completion, Grade, Instance


def read_part(benchmark: PlannedBenchmark, record: Record, instance: Instance, response: Completion) -> Record:
    """Return a part's record with its answer and probabilities. A part has no scores."""
    (grade,) = AnswerGrader(benchmark.task, benchmark.about).grade([GraderInput(instance, response, {})])
    answer = grade.data["answer"]
    if not (response.probabilities or benchmark.wants_probabilities):
        return replace(record, answer=answer)
    probabilities, off_options = normalize_probabilities(response, instance.options)
    return replace(record, answer=answer, probabilities=probabilities, off_options=off_options)


def grade_whole(
    benchmark: PlannedBenchmark, whole: Instance, combined: Combined, parts: Sequence[Record]
) -> tuple[GraderInput, dict[Grader, Grade]]:
    """Return an instance with the response that stands for those of its parts, and its grades.

    The prompt and response are those of the part that decided. An extraction's response is its combined values.
    """
    shown, likeliest = combined.shown, combined.likeliest
    response = replace(
        shown.completion,
        text=(benchmark.task.has_fields and combined.answer) or shown.response,
        probabilities=likeliest.completion.probabilities if likeliest else (),
        prompt_tokens=_add_up([part.input_tokens for part in parts]),
        output_tokens=_add_up([part.output_tokens for part in parts]),
    )
    one = GraderInput(replace(whole, prompt=shown.prompt, span=shown.span), response, {})

    def grade(grader: Grader) -> Grade:
        if isinstance(grader, AnswerGrader) and combined.answer:  # reading it again could change it
            return grader.task.grade_answer(one.instance, one.text, combined.answer)
        return grader.grade([one])[0]

    return one, {} if shown.status == "failed" else {grader: grade(grader) for grader in benchmark.graders}


def add_costs(parts: Sequence[Record]) -> float | None:
    """Return the cost of all the parts, or None if that of any is unknown."""
    costs = [part.cost for part in parts]
    return None if None in costs else math.fsum(filter(None, costs))


def _add_up(counts: Sequence[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def mark_deciding(parts: Sequence[Record], combined: Combined) -> Iterator[Record]:
    """Yield the parts. One that decided says where it stands, as in "note 2 of 5 (row 17), for ef"."""
    notes = [list(pieces) for _, pieces in groupby(parts, key=lambda part: part.cluster)]
    for note_number, pieces in enumerate(notes, 1):
        for number, part in enumerate(pieces, 1):
            fields = ", ".join(name for name, ids in combined.sources.items() if part.id in ids)
            if fields or (part is combined.shown and not combined.sources):
                piece = f"piece {number} of {len(pieces)} of " if len(pieces) > 1 else ""
                place = f"{piece}note {note_number} of {len(notes)} ({part.cluster})"
                part = replace(part, data={DECIDED: f"{place}, for {fields}" if fields else place})
            yield part
