"""Build a run's records, one for each instance, from its plan, its journal and its grades."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from minimed.engine.grading import Grades
from minimed.engine.plan import Plan, PlannedBenchmark, PlannedInstance
from minimed.engine.usage import sum_if_known
from minimed.engine.workers import NOT_SENT
from minimed.graders.grader import Grader, GraderInput, score_unanswered
from minimed.store.journal import Journal, JournalKey
from minimed.store.results import DECIDED, Record, arrange_grade_data
from minimed.tasks.choice.probabilities import normalize_probabilities
from minimed.tasks.patients.answers import Combined, combine_answers
from minimed.tasks.task import AnswerGrader
from minimed.types import CUSTOM, UNANSWERED, Completion, Grade, Instance

NO_RESPONSE = Completion("", "failed")


def make_records(plan: Plan, journal: Journal, grades: Grades, causes: Mapping[JournalKey, str]) -> list[Record]:
    """Return the records in the order of the plan. `causes` says why each failed call failed."""
    records = [_record_item(plan, item, journal, grades[item], causes) for item in plan.items]
    source = plan.rescored_run
    if source and source.summary.model.price == plan.candidate.pricing.user_price:
        # A record does not keep the date and the service tier on which its cost depended.
        costs = {part.key: part.cost for record in source.instances for part in record.asked}
        records = [replace(record, cost=costs[record.key]) for record in records]
    merged: list[Record] = []
    for _, pairs in groupby(zip(plan.items, records, strict=True), key=lambda pair: id(pair[0].whole)):
        items, its_records = zip(*pairs, strict=True)
        merged += [_record_whole(items[0].benchmark, items[0].whole, its_records)] if items[0].whole else its_records
    return merged


def finish_grading(plan: Plan, records: Sequence[Record]) -> list[Record]:
    """Return the records of a run that lacks no response, after each grader has seen all of its benchmark's."""
    groups = {benchmark.name: benchmark.about.group or benchmark.name for benchmark in plan.benchmarks}
    finished: list[Record] = []
    for benchmark in plan.benchmarks:
        its_records: Sequence[Record] = [record for record in records if record.scenario == benchmark.name]
        of_group = [record for record in records if groups[record.scenario] == groups[benchmark.name]]
        for grader in benchmark.graders:
            its_records = grader.finish(benchmark.about, its_records, of_group)
        finished += its_records
    return finished


def _record_item(
    plan: Plan,
    item: PlannedInstance,
    journal: Journal,
    grades: Mapping[Grader, Grade],
    causes: Mapping[JournalKey, str],
) -> Record:
    key = item.call.key
    response, error = journal.get(key, NO_RESPONSE), "" if key in journal else causes.get(key, NOT_SENT.cause)
    cost = plan.candidate.pricing.price_completion(response)
    record = _make_record(item.benchmark, item.instance, response, grades, error, cost)
    return _read_part(item, record, response) if item.whole else record


def _read_part(item: PlannedInstance, record: Record, response: Completion) -> Record:
    """Return the record of a part, such as a patient's note, with its answer and probabilities but no scores."""
    benchmark = item.benchmark
    (grade,) = AnswerGrader(benchmark.task, benchmark.about).grade([GraderInput(item.instance, response, {})])
    record = replace(record, answer=grade.data["answer"])
    if not (response.probabilities or benchmark.wants_probabilities):
        return record
    probabilities, off_options = normalize_probabilities(response, item.instance.options)
    return replace(record, probabilities=probabilities, off_options=off_options)


def _record_whole(benchmark: PlannedBenchmark, whole: Instance, parts: Sequence[Record]) -> Record:
    """Return the record of an instance that was asked about in parts, with the grades of their combined answer.

    The prompt and response are those of the part that decided. An extraction's response is its combined values.
    """
    combined = combine_answers(benchmark, parts)
    shown, likeliest = combined.shown, combined.likeliest
    response = replace(
        shown.completion,
        text=(benchmark.task.has_fields and combined.answer) or shown.response,
        probabilities=likeliest.completion.probabilities if likeliest else (),
        prompt_tokens=sum_if_known([part.input_tokens for part in parts]),
        output_tokens=sum_if_known([part.output_tokens for part in parts]),
    )
    one = GraderInput(replace(whole, prompt=shown.prompt, span=shown.span), response, {})

    def grade(grader: Grader) -> Grade:
        if isinstance(grader, AnswerGrader) and combined.answer:  # reading it again could change it
            return grader.task.grade_answer(one.instance, one.text, combined.answer)
        return grader.grade([one])[0]

    grades = {} if shown.status == "failed" else {grader: grade(grader) for grader in benchmark.graders}
    cost = sum_if_known([part.cost for part in parts])
    record = _make_record(benchmark, one.instance, response, grades, shown.error, cost)
    return replace(record, parts=list(_mark_deciding(parts, combined)))


def _mark_deciding(parts: Sequence[Record], combined: Combined) -> Iterator[Record]:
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


def _make_record(
    benchmark: PlannedBenchmark,
    instance: Instance,
    response: Completion,
    grades: Mapping[Grader, Grade],
    error: str,
    cost: float | None,
) -> Record:
    graded = _combine_grades(benchmark.graders, grades)
    if response.status in UNANSWERED:
        graded["scores"] = score_unanswered(graded["scores"], benchmark.declared)
    elif response.status == "empty":  # a custom metric that counts faults finds none in an empty text
        of_faults = [s for s in benchmark.declared if s.kind == CUSTOM and s.higher_is_better is False]
        graded["scores"] = score_unanswered(graded["scores"], of_faults)
    return Record(
        scenario=benchmark.name,
        id=instance.id,
        prompt=instance.prompt,
        reference=instance.reference,
        span=instance.span,
        section=instance.section,
        helm_position=instance.helm_position,
        options=dict(instance.options),
        tags=dict(instance.tags),
        cluster=instance.cluster,
        label=instance.label,
        metadata=dict(instance.metadata),
        trial=instance.trial,
        positive=benchmark.positive,
        response=response.text,
        status=response.status,
        error=error,
        thinking=response.thinking,
        cut=response.cut,
        model=response.model,
        adapted=response.adapted,
        input_tokens=response.prompt_tokens,
        output_tokens=response.output_tokens,
        cost=cost,
        **graded,
    )


def _combine_grades(graders: Sequence[Grader], grades: Mapping[Grader, Grade]) -> dict[str, Any]:
    """Return the fields of a Record that one instance's grades set."""
    scores: dict[str, float | None] = {}
    details: dict[str, str] = {}
    data: dict[str, Any] = {}
    for grader, grade in ((grader, grades[grader]) for grader in graders if grader in grades):
        scores |= grade.scores or dict.fromkeys(grader.list_score_names())
        data |= {name: data.get(name, []) + one if isinstance(one, list) else one for name, one in grade.data.items()}
        if grade.details:
            details[grader.title] = grade.details
    return {"scores": scores, "details": details, **arrange_grade_data(data)}
