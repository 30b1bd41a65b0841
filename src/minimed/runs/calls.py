"""The requests that a run still wants: a pure function of its plan and its journal."""

from collections.abc import Mapping

from minimed.judges.rubric import Rubric
from minimed.runs.models import ModelCall
from minimed.runs.plan import Plan, PlannedInstance
from minimed.store.journal import JournalKey
from minimed.types import Completion


def list_pending_calls(plan: Plan, journal: Mapping[JournalKey, Completion], item: PlannedInstance) -> list[ModelCall]:
    return [call for call in list_calls(plan, journal, item) if call.provisional or call.key not in journal]


def list_calls(plan: Plan, journal: Mapping[JournalKey, Completion], item: PlannedInstance) -> list[ModelCall]:
    """Every request on which an instance's result rests: the candidate's, then each judge's."""
    calls, rubric = [item.call], item.task.rubric
    response = journal.get(item.call.key)
    if not rubric or (response and response.status != "ok"):  # with no answer there is nothing to grade
        return calls
    if response is None:
        return [*calls, *_judge_jobs(plan, item, rubric, "", provisional=True)]
    if response.text not in item.gradings:
        item.gradings[response.text] = _judge_jobs(plan, item, rubric, response.text, provisional=False)
    return [*calls, *item.gradings[response.text]]


def _judge_jobs(plan: Plan, item: PlannedInstance, rubric: Rubric, text: str, provisional: bool) -> list[ModelCall]:
    # Judges that are asked alike share one request.
    forms = {(judge.method, judge.max_tokens) for judge in plan.judges}
    requests = {form: rubric.make_request(item.instance, text, *form) for form in forms}
    return [
        ModelCall(judge, requests[judge.method, judge.max_tokens], item.call.private, provisional)
        for judge in plan.judges
    ]
