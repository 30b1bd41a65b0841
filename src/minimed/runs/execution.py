"""A plan carried out, from claiming its folder to writing its results."""

from contextlib import ExitStack, closing
from dataclasses import replace

from minimed.analysis.summary import Scored, summarise
from minimed.clients.failures import Failure
from minimed.errors import IncompleteRun, InputError, MinimedError, counted
from minimed.metrics.bertscore import CUT
from minimed.metrics.letters import read_letter
from minimed.runs.lane import NOT_ASKED
from minimed.runs.pipeline import Pipeline
from minimed.runs.plan import Given, Plan, Speaker, Task
from minimed.runs.replies import Replies
from minimed.store.folder import claim, write_results
from minimed.store.results import ModelUse, Record
from minimed.store.run import Run
from minimed.types import Completion


def execute(plan: Plan) -> tuple[Run, MinimedError | None]:
    """The run, and the error that keeps it from being a result."""
    if refusals := plan.objections() or plan.missing_keys():
        raise InputError("\n".join(refusals))
    for speaker in plan.speakers:
        speaker.client.prepare()
    with ExitStack() as stack:
        stack.enter_context(claim(plan.folder, plan.identity))
        for speaker in plan.speakers:
            stack.callback(speaker.client.close)
        try:
            with closing(Replies(plan, writable=True)) as replies:
                pipeline = Pipeline(plan, replies)
                pipeline.run()
            if isinstance(pipeline.stopped, InputError):
                raise pipeline.stopped
            return _conclude(plan, pipeline)
        except OSError as error:
            raise IncompleteRun(
                f"{plan.folder}: cannot be written ({error.strerror}). Make room, then run the same command to resume."
            ) from None


def _conclude(plan: Plan, pipeline: Pipeline) -> tuple[Run, MinimedError | None]:
    model = plan.candidate.model if isinstance(plan.candidate, Given) else _use(plan.candidate, pipeline)
    judges = [_use(judge, pipeline) for judge in plan.judges]
    scored = [_scored(task, pipeline) for task in plan.tasks]
    failures = [
        f"{use.name}: {counted(n, 'reply')} missing: {cause}."
        for use in (model, *judges)
        for cause, n in list(use.missing.items())[:3]
    ]
    summary = replace(summarise(scored, model, judges, failures), folder=str(plan.folder))
    write_results(plan.folder, summary, [record for part in scored for record in part.records])
    error: MinimedError | None = None
    if failures:
        resume = f"The replies so far are kept in {plan.folder}. Run the same command to resume."
        error = IncompleteRun("\n".join(["The run is incomplete, so it has no scores.", *failures, resume]))
    elif summary.problems:
        error = InputError("\n".join(summary.problems))
    return Run(plan.folder, summary), error


def _use(speaker: Speaker, pipeline: Pipeline) -> ModelUse:
    ledger = pipeline.ledgers[speaker]
    completions = [result for result in ledger.by_request.values() if isinstance(result, Completion)]
    return ModelUse(
        name=speaker.name,
        endpoint=speaker.client.endpoint,
        served=tuple(sorted({completion.model for completion in completions} - {""})),
        adapted=tuple(sorted({parameter for completion in completions for parameter in completion.adapted})),
        received=ledger.counts["received"],
        from_folder=ledger.counts["from_folder"],
        from_cache=ledger.counts["from_cache"],
        short_reads=ledger.counts["short_reads"],
        missing=pipeline.missing(speaker),
        method="" if speaker.max_tokens is None else "digits" if speaker.by_digits else "json",
        max_tokens=speaker.max_tokens,
    )


def _scored(task: Task, pipeline: Pipeline) -> Scored:
    benchmark = task.benchmark
    records = [_record(task, index, pipeline) for index in range(len(benchmark.instances))]
    declared = [score for metric in task.metrics for score in metric.declares]
    if task.rubric:
        declared.insert(0, task.rubric.declares)
    return Scored(benchmark.name, benchmark.about, benchmark.choices, records, declared, task.rubric, task.own)


def _record(task: Task, index: int, pipeline: Pipeline) -> Record:
    benchmark, instance = task.benchmark, task.benchmark.instances[index]
    result = pipeline.candidate.results.get((task, index), NOT_ASKED)
    reply = result if isinstance(result, Completion) else Completion("", "failed")
    verdicts = {
        judge.name: task.rubric.read(graded, "digits" if judge.by_digits else "json")
        for judge in pipeline.plan.judges
        if task.rubric and isinstance(graded := pipeline.ledgers[judge].results.get((task, index)), Completion)
    }
    # A mean over the judges that happened to answer would pass for the jury's.
    decided = reply.status != "failed" and (reply.status != "ok" or len(verdicts) == len(pipeline.plan.judges))
    scores = {"jury": task.rubric.score(verdicts.values())} if task.rubric and decided else {}
    scores |= pipeline.scorer.scores.get((task, index), {})
    bertscore_cut = bool(scores.pop(CUT, 0))
    return Record(
        scenario=benchmark.name,
        id=instance.id,
        prompt=instance.prompt,
        reference=instance.reference,
        response=reply.text,
        status=reply.status,
        scores=scores,
        verdicts=verdicts,
        answer=read_letter(reply.text, instance.options) if benchmark.choices and reply.status == "ok" else None,
        error=result.cause if isinstance(result, Failure) else "",
        thinking=reply.thinking,
        cut=reply.cut,
        bertscore_cut=bertscore_cut,
        model=reply.model,
        adapted=reply.adapted,
        span=instance.span,
        section=instance.section,
        helm_position=instance.helm_position,
        options=dict(instance.options),
        tags=dict(instance.tags),
        cluster=instance.cluster,
    )
