"""Build a run's records, one for each instance, from its plan, its journal and its grades."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from minimed.engine.grading import Grades
from minimed.engine.plan import Plan, PlannedInstance
from minimed.engine.workers import NOT_SENT
from minimed.graders.grader import Grader, score_unanswered
from minimed.store.journal import Journal, JournalKey
from minimed.store.results import Record, arrange_grade_data
from minimed.types import CUSTOM, UNANSWERED, Completion, Grade

NO_RESPONSE = Completion("", "failed")


def make_records(plan: Plan, journal: Journal, grades: Grades, causes: Mapping[JournalKey, str]) -> list[Record]:
    """Return the records in the order of the plan. `causes` says why each failed call failed."""
    records = [_make_record(plan, item, journal, grades[item], causes) for item in plan.items]
    source = plan.rescored_run
    if not source or source.summary.model.price != plan.candidate.pricing.user_price:
        return records
    # A record does not keep the date and the service tier on which its cost depended.
    costs = {record.key: record.cost for record in source.instances}
    return [replace(record, cost=costs[record.key]) for record in records]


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


def _make_record(
    plan: Plan,
    item: PlannedInstance,
    journal: Journal,
    grades: Mapping[Grader, Grade],
    causes: Mapping[JournalKey, str],
) -> Record:
    instance, key = item.instance, item.call.key
    response = journal.get(key, NO_RESPONSE)
    graded = _combine_grades(item.benchmark.graders, grades)
    if response.status in UNANSWERED:
        graded["scores"] = score_unanswered(graded["scores"], item.benchmark.declared)
    elif response.status == "empty":  # a custom metric that counts faults finds none in an empty text
        of_faults = [s for s in item.benchmark.declared if s.kind == CUSTOM and s.higher_is_better is False]
        graded["scores"] = score_unanswered(graded["scores"], of_faults)
    return Record(
        scenario=item.benchmark.name,
        id=instance.id,
        prompt=instance.prompt,
        reference=instance.reference,
        span=instance.span,  # the note's position in the prompt
        section=instance.section,  # the note's section that the reference came from
        helm_position=instance.helm_position,
        options=dict(instance.options),
        tags=dict(instance.tags),
        cluster=instance.cluster,
        label=instance.label,  # the reference's class, if it is not itself one
        metadata=dict(instance.metadata),
        trial=instance.trial,
        positive=item.benchmark.positive,
        response=response.text,
        status=response.status,
        error="" if key in journal else causes.get(key, NOT_SENT.cause),
        thinking=response.thinking,
        cut=response.cut,  # truncated by the token limit
        model=response.model,
        adapted=response.adapted,  # the parameters that the server refused
        input_tokens=response.prompt_tokens,
        output_tokens=response.output_tokens,
        cost=plan.candidate.pricing.price_completion(response),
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
