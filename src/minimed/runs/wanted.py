"""The requests that a run still wants: a pure function of its plan and its journal."""

from collections.abc import Mapping

from minimed.judges.rubric import Rubric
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
    if reply is None:
        return [*jobs, *_judge_jobs(plan, question, rubric, "", provisional=True)]
    if reply.text not in question.gradings:
        question.gradings[reply.text] = _judge_jobs(plan, question, rubric, reply.text, provisional=False)
    return [*jobs, *question.gradings[reply.text]]


def _judge_jobs(plan: Plan, question: Question, rubric: Rubric, text: str, provisional: bool) -> list[Job]:
    # Judges that are asked alike share one request.
    forms = {(judge.method, judge.max_tokens) for judge in plan.judges}
    requests = {form: rubric.request(question.instance, text, *form) for form in forms}
    return [
        Job(judge, requests[judge.method, judge.max_tokens], question.job.private, provisional) for judge in plan.judges
    ]
