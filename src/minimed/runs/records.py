"""What a run found: pure functions of its plan and its journal."""

from collections import Counter
from collections.abc import Mapping

from minimed.analysis.short_reads import count_truncated_prompts
from minimed.metrics import probabilities
from minimed.runs.lane import NOT_ASKED
from minimed.runs.plan import Plan, PlannedInstance
from minimed.runs.roles import JudgeHandle, ModelCall, ModelHandle
from minimed.runs.usage import total_usage
from minimed.runs.wanted import list_calls
from minimed.store.journal import JournalKey
from minimed.store.results import ModelSummary, Record
from minimed.types import JURY, Completion, Verdict

NO_RESPONSE = Completion("", "failed")


def make_records(
    plan: Plan, journal: Mapping[JournalKey, Completion], causes: Mapping[JournalKey, str]
) -> list[Record]:
    """One for each question, with its verdicts and jury score. `causes` says why a reply is missing."""
    return [_record(plan, journal, question, causes) for question in plan.questions]


def _record(
    plan: Plan, journal: Mapping[JournalKey, Completion], question: PlannedInstance, causes: Mapping[JournalKey, str]
) -> Record:
    instance, task, key = question.instance, question.task, question.job.key
    reply = journal.get(key, NO_RESPONSE)
    verdicts, scores = _judged(plan, journal, question)
    shares: dict[str, float] = {}
    off_options = None
    if task.weighed and key in journal:
        shares, off_options = probabilities.normalize_probabilities(reply, instance.options)
        even = probabilities.default_to_uniform(shares, instance.options)
        scores |= probabilities.score_probabilities(even, instance.reference, task.benchmark.choices)
    return Record(
        scenario=task.benchmark.name,
        id=instance.id,
        prompt=instance.prompt,
        reference=instance.reference,
        response=reply.text,
        status=reply.status,
        scores=scores,
        verdicts=verdicts,
        answer=task.read(instance, reply),
        error="" if key in journal else causes.get(key, NOT_ASKED.cause),
        thinking=reply.thinking,
        cut=reply.cut,
        model=reply.model,
        adapted=reply.adapted,
        span=instance.span,
        section=instance.section,
        helm_position=instance.helm_position,
        options=dict(instance.options),
        tags=dict(instance.tags),
        cluster=instance.cluster,
        label=instance.label,
        positive=task.benchmark.positive,
        probabilities=shares,
        off_options=off_options,
        input_tokens=reply.prompt_tokens,
        output_tokens=reply.output_tokens,
        cost=plan.candidate.tariff.of_reply(reply),
    )


def _judged(
    plan: Plan, journal: Mapping[JournalKey, Completion], question: PlannedInstance
) -> tuple[dict[str, Verdict], dict[str, float]]:
    """The verdicts so far, and the jury's score once they are all in."""
    rubric, reply = question.task.rubric, journal.get(question.job.key)
    if not rubric or not reply:
        return {}, {}
    _, *gradings = list_calls(plan, journal, question)
    verdicts = {}
    for judge, job in zip(plan.judges, gradings, strict=False):
        if job.key in journal:
            verdicts[judge.name] = rubric.read(journal[job.key], judge.method, reply.text)
    # A mean over the judges that happened to answer would pass for the jury's.
    return verdicts, {JURY: rubric.score(verdicts.values())} if len(verdicts) == len(gradings) else {}


def summarize_models(
    plan: Plan,
    journal: Mapping[JournalKey, Completion],
    causes: Mapping[JournalKey, str],
    origins: Mapping[JournalKey, str],
) -> list[ModelSummary]:
    """The candidate's part in the run, then each judge's. `origins` says where each reply came from."""
    jobs: dict[ModelHandle, list[ModelCall]] = {role: [] for role in (plan.candidate, *plan.judges)}
    for question in plan.questions:
        for job in list_calls(plan, journal, question):
            if not job.provisional:
                jobs[job.role].append(job)
    return [_use(role, its_jobs, journal, causes, origins) for role, its_jobs in jobs.items()]


def _use(
    role: ModelHandle,
    jobs: list[ModelCall],
    journal: Mapping[JournalKey, Completion],
    causes: Mapping[JournalKey, str],
    origins: Mapping[JournalKey, str],
) -> ModelSummary:
    answered = {job.key: (job.request, journal[job.key]) for job in jobs if job.key in journal}
    replies = [reply for _, reply in answered.values()]
    came = Counter(origins[key] for key in answered)
    missing = Counter(causes.get(job.key, NOT_ASKED.cause) for job in jobs if job.key not in journal)
    counts = [(request.prompt, reply.prompt_tokens) for request, reply in answered.values() if reply.prompt_tokens]
    return ModelSummary(
        name=role.name,
        endpoint=role.client.endpoint,
        served=tuple(sorted({reply.model for reply in replies} - {""})),
        adapted=tuple(sorted({parameter for reply in replies for parameter in reply.adapted})),
        received=came["received"],
        from_folder=came["from_folder"],
        from_cache=came["from_cache"],
        short_reads=count_truncated_prompts(counts) if role.client.endpoint else 0,
        outdated=sum(map(role.client.is_outdated, replies)),
        missing=dict(missing.most_common()),
        method=role.method if isinstance(role, JudgeHandle) else "",
        max_tokens=role.max_tokens if isinstance(role, JudgeHandle) else None,
        usage=total_usage(replies, role.tariff, batched=role.client.batch_size > 1),
        price=role.tariff.given,
        dates=tuple(sorted({reply.date for reply in replies} - {""})),
        undated=sum(not reply.date for reply in replies),
    )
