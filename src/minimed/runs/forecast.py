"""What a run would send, and where, for --dry-run."""

from contextlib import closing
from dataclasses import dataclass, field

from minimed.runs.lane import Job
from minimed.runs.plan import Given, Plan, Speaker, Task
from minimed.runs.replies import Replies
from minimed.types import Completion, Request

CHARACTERS_PER_TOKEN = 4


@dataclass
class Demand:
    model: str
    role: str
    hosts: list[str]  # empty inside this process
    data: dict[str, str] = field(default_factory=dict)  # each scenario that it sees: "public" or "private"
    instances: int = 0
    cached: int = 0
    requests: int = 0
    input_tokens: int = 0
    max_output_tokens: int = 0


@dataclass(frozen=True)
class Forecast:
    dry_run: bool
    folder: str
    instances: dict[str, int]
    models: list[Demand]
    refused: list[str]
    warnings: list[str]


def forecast(plan: Plan) -> Forecast:
    demands = {s: Demand(s.name, "judge" if s in plan.judges else "candidate", s.client.hosts) for s in plan.speakers}
    asked: set[tuple[Speaker, str]] = set()

    def want(speaker: Speaker, task: Task, request: Request, unwritten: int = 0) -> Completion | None:
        """`unwritten` is the size in tokens of a reply that the request will hold, and that does not exist yet."""
        demand, about, job = (
            demands[speaker],
            task.benchmark.about,
            Job(request, request.key, task.benchmark.about.private),
        )
        demand.instances += 1
        name = about.group or task.benchmark.name
        demand.data[name] = "private" if about.private else demand.data.get(name, "public")
        if not unwritten and (found := replies.find(speaker, job)):
            demand.cached += 1
            return found[0]
        if (speaker, job.key) not in asked:
            asked.add((speaker, job.key))
            demand.requests += 1
            demand.input_tokens += len(request.prompt) // CHARACTERS_PER_TOKEN + unwritten
            demand.max_output_tokens += request.max_tokens
        return None

    with closing(Replies(plan, writable=False)) as replies:
        replies.follow_moves(None)
        for task in plan.tasks:
            for instance in task.benchmark.instances:
                reply: Completion | None
                if isinstance(plan.candidate, Given):
                    reply = plan.candidate.replies[task.benchmark.name, instance.id]
                else:
                    reply = want(plan.candidate, task, Request(instance.prompt, task.max_tokens))
                if task.rubric and (reply is None or reply.status == "ok"):
                    for judge in plan.judges:
                        request = judge.grading(task.rubric, instance, reply.text if reply else "")
                        want(judge, task, request, 0 if reply else task.max_tokens)
    instances = {task.benchmark.name: len(task.benchmark.instances) for task in plan.tasks}
    return Forecast(True, str(plan.folder), instances, list(demands.values()), plan.objections(), plan.missing_keys())
