"""The requests that a run still wants: a pure function of its plan and its journal."""

from collections.abc import Mapping

from minimed.runs.plan import Plan, Question
from minimed.runs.roles import Job
from minimed.store.journal import Key
from minimed.types import Completion


def wanted(plan: Plan, journal: Mapping[Key, Completion], question: Question) -> list[Job]:
    return [job for job in needed(plan, journal, question) if job.provisional or job.key not in journal]


def needed(plan: Plan, journal: Mapping[Key, Completion], question: Question) -> list[Job]:
    """Every request on which an instance's result rests: the candidate's, then each judge's."""
    jobs, rubric = [question.job], question.task.rubric
    reply = journal.get(question.job.key)
    if not rubric or (reply and reply.status != "ok"):  # with no answer there is nothing to grade
        return jobs
    # Judges that are asked alike share one request, so that a long note is filled in and hashed once.
    manners = {(judge.method, judge.max_tokens) for judge in plan.judges}
    requests = {manner: rubric.request(question.instance, reply.text if reply else "", *manner) for manner in manners}
    for judge in plan.judges:
        request = requests[judge.method, judge.max_tokens]
        jobs.append(Job(judge, request, question.job.private, provisional=reply is None))
    return jobs
