"""Build a run's records, one for each instance, from its plan, its journal and its grades."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from minimed.metrics.metric import score_unanswered
from minimed.metrics.probabilities import BRIER, LIKELIEST_OPTION_MATCH
from minimed.runs.graders import Grader, ProbabilityGrader
from minimed.runs.grading import Grades
from minimed.runs.plan import Plan, PlannedInstance
from minimed.runs.workers import NOT_SENT
from minimed.scenarios.registry import get_task_type
from minimed.stats.thresholds import apply_threshold
from minimed.store.journal import Journal, JournalKey
from minimed.store.results import Record
from minimed.types import CUSTOM, UNANSWERED, About, Completion, Grade

NO_RESPONSE = Completion("", "failed")
MAX_SHARE_WITHOUT_PROBABILITIES = 0.25
OPENING_LETTER = re.compile(r"\s*[*(]*(?![AaI] (?!because|is\b|since)\w)([A-Za-z])\b")


def make_records(plan: Plan, journal: Journal, grades: Grades, causes: Mapping[JournalKey, str]) -> list[Record]:
    """Return the records in the order of the plan. `causes` says why each failed call failed."""
    records = [_make_record(plan, item, journal, grades[item], causes) for item in plan.items]
    source = plan.rescored_run
    if not source or source.summary.model.price != plan.candidate.pricing.user_price:
        return records
    # A record does not keep the date and the service tier on which its cost depended.
    costs = {record.key: record.cost for record in source.instances}
    return [replace(record, cost=costs[record.key]) for record in records]


def add_unasked_probabilities(plan: Plan, journal: Journal, records: Sequence[Record]) -> tuple[Plan, list[Record]]:
    """Score the probabilities that a function returned although the run did not ask for them.

    The plan that is returned declares those scores. `records` must be complete, and in the order of the plan.
    """
    with_options = {b.name for b in plan.benchmarks if get_task_type(b.about).has_options and not b.wants_probabilities}
    unasked = [item for item in plan.items if item.benchmark.name in with_options]
    names = {item.benchmark.name for item in unasked if journal[item.call.key].probabilities}
    if plan.is_unit_test or plan.candidate.client.respects_max_tokens or not names:
        return plan, list(records)
    graders = {b.name: ProbabilityGrader(b.choices) for b in plan.benchmarks if b.name in names}
    scored = []
    for item, record in zip(plan.items, records, strict=True):
        if grader := graders.get(record.scenario):
            fields = grader.get_record_fields(grader.grade_response(item.instance, journal[item.call.key]))
            record = replace(record, **fields | {"scores": record.scores | fields["scores"]})
        scored.append(record)
    benchmarks = [
        replace(b, declared=[*b.declared, *graders[b.name].declares]) if b.name in names else b for b in plan.benchmarks
    ]
    return replace(plan, benchmarks=benchmarks), scored


def add_joint_scores(plan: Plan, records: Sequence[Record]) -> list[Record]:
    """Return the records of a run that lacks no response, with any threshold and any scores that span instances."""
    groups = {benchmark.name: benchmark.about.group or benchmark.name for benchmark in plan.benchmarks}
    scored: list[Record] = []
    for benchmark in plan.benchmarks:
        its_records = [record for record in records if record.scenario == benchmark.name]
        of_group = [record for record in records if groups[record.scenario] == groups[benchmark.name]]
        if its_records[0].off_options is not None and not _has_usable_probabilities(of_group, benchmark.about):
            its_records = list(map(_drop_probabilities, its_records))
        if benchmark.about.threshold is not None:
            its_records = apply_threshold(its_records, benchmark.about.threshold)
        scored += get_task_type(benchmark.about).score_together(its_records)
    return scored


def _has_usable_probabilities(records: Sequence[Record], about: About) -> bool:
    """Return whether nearly all responses have probabilities that are about their answers.

    A model that minimed asked gave those of its first token, which say nothing if that starts a sentence.
    """
    answered = [record for record in records if record.status not in UNANSWERED]
    lacking = sum(not r.probabilities or bool(about.max_tokens and not _starts_with_option(r)) for r in answered)
    return lacking <= MAX_SHARE_WITHOUT_PROBABILITIES * len(answered)


def _starts_with_option(record: Record) -> bool:
    """Return whether a response opens with an option's letter, and not with the word "A" or "I"."""
    opening = OPENING_LETTER.match(record.response)
    return bool(opening and opening[1].upper() in record.options)


def _drop_probabilities(record: Record) -> Record:
    names = (LIKELIEST_OPTION_MATCH.name, BRIER.name)
    scores = {name: score for name, score in record.scores.items() if name not in names}
    return replace(record, scores=scores, probabilities={}, off_options=None)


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
    """Return the fields of a Record that one instance's grades set. Several graders add to `scores` and `details`."""
    combined: dict[str, Any] = {"scores": {}, "details": {}}
    for grader in graders:
        fields = grader.get_record_fields(grades[grader]) if grader in grades else {}
        combined["scores"] |= fields.pop("scores", {})
        combined["details"] |= fields.pop("details", {})
        combined |= fields
    return combined
