"""The requests that a run still wants: a pure function of its plan and its journal."""

from collections.abc import Mapping

from minimed.judges.rubric import Rubric
from minimed.runs.plan import Plan, PlannedInstance
from minimed.runs.roles import ModelCall
from minimed.store.journal import JournalKey
from minimed.types import Completion


def list_pending_calls(
    plan: Plan, journal: Mapping[JournalKey, Completion], question: PlannedInstance
) -> list[ModelCall]:
    return [job for job in list_calls(plan, journal, question) if job.provisional or job.key not in journal]


def list_calls(plan: Plan, journal: Mapping[JournalKey, Completion], question: PlannedInstance) -> list[ModelCall]:
    """Every request on which an instance's result rests: the candidate's, then each judge's."""
    jobs, rubric = [question.job], question.task.rubric
    reply = journal.get(question.job.key)
    if not rubric or (reply and reply.status != "ok"):  # with no answer there is nothing to grade
        return jobs
    if reply is None:
        return [*jobs, *_judge_jobs(plan, question, rubric, "", provisional=True)]
    if reply.text not in question.gradings:
        question.gradings[reply.text] = _judge_jobs(plan, question, rubric, reply.text, provisional=False)
    return [*jobs, *question.gradings[reply.text]]


def _judge_jobs(plan: Plan, question: PlannedInstance, rubric: Rubric, text: str, provisional: bool) -> list[ModelCall]:
    # Judges that are asked alike share one request.
    forms = {(judge.method, judge.max_tokens) for judge in plan.judges}
    requests = {form: rubric.request(question.instance, text, *form) for form in forms}
    return [
        ModelCall(judge, requests[judge.method, judge.max_tokens], question.job.private, provisional)
        for judge in plan.judges
    ]
