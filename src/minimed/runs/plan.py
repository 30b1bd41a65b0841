"""Everything that can be decided, and refused, before the first request."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from minimed.errors import InputError, several
from minimed.judges.jury import read_jury
from minimed.judges.rubric import Rubric
from minimed.judges.wording import rubric_for
from minimed.metrics import probabilities
from minimed.metrics.catalogue import Grading, choose_metrics
from minimed.metrics.metric import RunMetric
from minimed.runs.privacy import objection
from minimed.runs.roles import Job, Judge, Role, cast_candidate, cast_judges, check_prices
from minimed.settings import REASONING_TOKENS, Model, Settings
from minimed.store.folder import check_folder, holds_more
from minimed.store.identity import default_folder, family_of, identity_of, part_folder
from minimed.store.journal import Key, imported_key
from minimed.store.run import Run
from minimed.types import Benchmark, Completion, Instance, Request, Score, digest

log = logging.getLogger("minimed")

CHOICE_TOKENS, TEXT_TOKENS = 1, 512


@dataclass(frozen=True, eq=False)
class Task:
    """A benchmark, with the way in which this run asks and grades it."""

    benchmark: Benchmark
    max_tokens: int
    grading: Grading
    rubric: Rubric | None
    weighed: bool  # its options' probabilities are wanted

    @property
    def metrics(self) -> list[RunMetric]:
        return [*self.grading.built_in, *self.grading.own]

    @property
    def declared(self) -> list[Score]:
        scores = [score for metric in self.metrics for score in metric.declares]
        if self.weighed:
            scores += probabilities.declared(self.benchmark.choices)
        return [self.rubric.declares, *scores] if self.rubric else scores

    def read(self, instance: Instance, reply: Completion) -> str | None:
        if not self.benchmark.classes or reply.status != "ok":
            return None
        return self.grading.built_in[0].read(instance, reply.text)


@dataclass(frozen=True, eq=False)
class Question:
    """An instance, as it is put to the candidate."""

    task: Task
    instance: Instance
    job: Job


@dataclass(frozen=True)
class Plan:
    tasks: list[Task]
    questions: list[Question]
    candidate: Role
    judges: list[Judge]
    source: Run | None  # the run that this one scores again
    identity: dict[str, Any]
    folder: Path
    relatives: list[Path]  # folders whose replies are this run's too
    settings: Settings

    @property
    def roles(self) -> list[Role]:
        """The models that may be asked."""
        return [role for role in (self.candidate, *self.judges) if not role.client.recorded]

    @property
    def seed(self) -> dict[Key, Completion]:
        """What the journal starts with."""
        return {imported_key(*place): reply for place, reply in self.candidate.client.recorded.items()}

    @property
    def spent_flags(self) -> set[str]:
        """Those that were given, or that cannot change these replies."""
        settings, client = self.settings, self.candidate.client
        given = {
            "--truncate": settings.truncate or client.recorded or any(t.benchmark.about.truncate for t in self.tasks),
            "--max-tokens": settings.max_tokens or client.recorded or not client.obeys_budget,
            "--ask-again": settings.ask_again or client.recorded,
            "--probabilities": settings.probabilities or not client.gives_probabilities,
            "--no-cache": settings.no_cache,
        }
        return {flag for flag, is_spent in given.items() if is_spent}

    def objections(self) -> list[str]:
        return [text for role in self.roles if (text := objection(role.client, role.private, self.settings))]

    def missing_keys(self) -> list[str]:
        return [f"{r.name} needs a key. Set {r.client.missing_key}." for r in self.roles if r.client.missing_key]


def make_plan(
    benchmarks: Sequence[Benchmark], model: Model, settings: Settings, dry: bool, source: Run | None = None
) -> Plan:
    seats, rubric_choice = read_jury(settings, dry)
    if rubric_choice and not seats:
        raise InputError("A rubric needs judges. Pass --judge MODEL or --jury FILE.")
    gradings = choose_metrics(benchmarks, settings, bool(seats), download=not dry)
    candidate = cast_candidate(model, benchmarks, settings, source.summary.model if source else None)
    downloads = replace(settings, offline=settings.offline or dry)
    weighed = _weighed(benchmarks, candidate, settings)
    tasks = []
    for benchmark in benchmarks:
        budget, grading = _budget(benchmark, settings), gradings[benchmark.name]
        benchmark = _as_asked(benchmark, candidate, settings)
        rubric = rubric_for(benchmark, rubric_choice, downloads) if grading.judged else None
        about = replace(benchmark.about, max_tokens=budget if candidate.client.obeys_budget else None)
        about = replace(about, positive=benchmark.positive)
        tasks.append(Task(replace(benchmark, about=about), budget, grading, rubric, benchmark.name in weighed))
    judged = [task.benchmark for task in tasks if task.rubric]
    judges = cast_judges(seats, model, judged, settings) if judged else []
    check_prices([candidate, *judges], seats, settings)
    identity = identity_of([task.benchmark for task in tasks], candidate.name, source)
    questions = [_question(task, instance, candidate) for task in tasks for instance in task.benchmark.instances]
    usual = _default_folder(tasks, candidate, judges, source, identity, settings)
    folder, relatives = _place(usual, benchmarks, settings)
    if source and folder.resolve() == source.folder.resolve():
        raise InputError(f"{folder}: scoring keeps the original run. Give --out a new folder.")
    if source and not settings.no_cache:
        relatives.append(source.folder)
    check_folder(folder, identity, (question.job.key for question in questions))
    if settings.out and holds_more(folder, benchmarks):
        log.warning("%s: results on other instances are replaced. Their command restores them at no cost.", folder)
    return Plan(tasks, questions, candidate, judges, source, identity, folder, relatives, settings)


def _place(usual: Path, benchmarks: Sequence[Benchmark], settings: Settings) -> tuple[Path, list[Path]]:
    """The run's folder, and the other default folders that hold replies of the same run."""
    if settings.out:
        return settings.out, []
    folder = usual
    if holds_more(usual, benchmarks):
        folder = part_folder(usual, [[b.about.subset, b.about.limit] for b in benchmarks])
    return folder, [other for other in family_of(usual) if other != folder]


def _weighed(benchmarks: Sequence[Benchmark], candidate: Role, settings: Settings) -> set[str]:
    """The benchmarks whose options' probabilities this run has."""
    client = candidate.client
    if client.recorded:
        stored = {scenario for (scenario, _), reply in client.recorded.items() if reply.probabilities}
        if settings.probabilities and not stored:
            log.warning("%s has no probabilities, and goes without.", client.name)
        return stored
    if not settings.probabilities:
        return set()
    if without := [benchmark.name for benchmark in benchmarks if not benchmark.choices]:
        log.info("No options, so no probabilities: %s.", several(without))
    weighed = {benchmark.name for benchmark in benchmarks if benchmark.choices}
    if weighed and not client.gives_probabilities:
        raise InputError(f"{client.name} cannot give probabilities. Leave out --probabilities, or use hf/ or openai/.")
    return weighed


def _budget(benchmark: Benchmark, settings: Settings) -> int:
    if settings.max_tokens:
        return settings.max_tokens
    usual = benchmark.about.max_tokens or (CHOICE_TOKENS if benchmark.choices else TEXT_TOKENS)
    return max(usual, REASONING_TOKENS) if settings.reasoning else usual


def _as_asked(benchmark: Benchmark, candidate: Role, settings: Settings) -> Benchmark:
    """With the system prompt and parameters of this run. Replies made elsewhere keep what is known of theirs."""
    if candidate.client.recorded:
        return benchmark
    system, parameters = settings.system or benchmark.system, dict(settings.params)
    candidate.client.check(Request("", 1, system=system, parameters=parameters))
    about = replace(benchmark.about, system_hash=digest([system]) if system else "", parameters=parameters)
    return replace(benchmark, about=about, system=system)


def _question(task: Task, instance: Instance, candidate: Role) -> Question:
    place = task.benchmark.name, instance.id
    key = imported_key(*place) if place in candidate.client.recorded else None
    request = Request(
        instance.prompt,
        task.max_tokens,
        continuations=tuple(instance.options) if task.weighed else (),
        system=task.benchmark.system,
        parameters=task.benchmark.about.parameters,
    )
    job = Job(candidate, request, task.benchmark.about.private, filed_as=key)
    return Question(task, instance, job)


def _default_folder(
    tasks: Sequence[Task],
    candidate: Role,
    judges: Sequence[Judge],
    source: Run | None,
    identity: object,
    settings: Settings,
) -> Path:
    words, distinct = [candidate.name], identity
    if source:  # each way of grading a run again gets a folder of its own
        words.append("rescored")
        grading = [
            [t.rubric and t.rubric.label, [m.name for m in t.metrics], len(t.benchmark.instances)] for t in tasks
        ]
        distinct = [identity, [judge.name for judge in judges], grading]
    elif not candidate.client.recorded:
        distinct = [identity, candidate.client.endpoint]
    if settings.no_cache:  # asks for new replies, which the usual folder's journal would not give
        words.append("no-cache")
    return default_folder([task.benchmark for task in tasks], words, distinct)
