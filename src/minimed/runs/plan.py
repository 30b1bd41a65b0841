"""Everything that can be decided, and refused, before the first request."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from minimed.clients.client import ModelClient
from minimed.clients.providers import make_client, remote_provider
from minimed.errors import InputError
from minimed.judges.jury import Seat, read_jury
from minimed.judges.rubric import DIGITS, JSON, Rubric
from minimed.judges.wording import rubric_for
from minimed.metrics.catalogue import choose_metrics
from minimed.metrics.metric import RunMetric
from minimed.runs.privacy import objection
from minimed.settings import REASONING_TOKENS, Model, Settings
from minimed.store.folder import check_folder, default_folder
from minimed.store.results import ModelUse
from minimed.types import Benchmark, Completion, Instance, Request, digest

CHOICE_TOKENS, PLAN_TOKENS = 1, 512


@dataclass(frozen=True)
class Given:
    """Replies that need no request: a baseline's, an imported file's or a stored run's."""

    model: ModelUse
    replies: Mapping[tuple[str, str], Completion] = field(repr=False)  # by scenario and id
    source: Path | None = None  # the stored run, whose verdicts can be reused


@dataclass(frozen=True, eq=False)
class Speaker:
    """A client in its role, as the candidate or as one judge."""

    name: str
    client: ModelClient
    concurrency: int | None
    private: list[str]  # the private scenarios that it sees
    max_tokens: int | None = None  # a judge's

    @property
    def by_digits(self) -> bool:
        return self.client.gives_probabilities

    @property
    def cacheable(self) -> bool:
        return self.client.cacheable

    def grading(self, rubric: Rubric, instance: Instance, reply: str) -> Request:
        return rubric.request(instance, reply, DIGITS if self.by_digits else JSON, self.max_tokens or 1)


@dataclass(frozen=True, eq=False)
class Task:
    benchmark: Benchmark
    max_tokens: int
    metrics: Sequence[RunMetric]
    rubric: Rubric | None
    own: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    tasks: list[Task]
    candidate: Speaker | Given
    judges: list[Speaker]
    identity: dict[str, Any]
    folder: Path
    settings: Settings

    @property
    def speakers(self) -> list[Speaker]:
        return [self.candidate, *self.judges] if isinstance(self.candidate, Speaker) else self.judges

    def objections(self) -> list[str]:
        return [text for s in self.speakers if (text := objection(s.client, s.private, self.settings))]

    def missing_keys(self) -> list[str]:
        return [f"{s.name} needs a key. Set {name}." for s in self.speakers if (name := s.client.missing_key)]


def make_plan(benchmarks: Sequence[Benchmark], model: Model | Given, settings: Settings, dry: bool = False) -> Plan:
    seats, rubric = read_jury(settings, dry)
    if rubric and not seats:
        raise InputError("A rubric needs judges. Pass --judge MODEL or --jury FILE.")
    metrics = choose_metrics(benchmarks, settings, bool(seats), download=not dry)
    judged = [benchmark for benchmark in benchmarks if metrics[benchmark.name].judged]
    candidate = model if isinstance(model, Given) else _speaker(Seat(model, settings.base_url), benchmarks, settings)
    downloads = replace(settings, offline=settings.offline or dry)
    tasks = []
    for benchmark in benchmarks:
        budget = _budget(benchmark, settings)
        if not isinstance(candidate, Given) or not candidate.source:
            decodes = isinstance(candidate, Speaker) and candidate.client.obeys_budget
            benchmark = replace(benchmark, about=replace(benchmark.about, max_tokens=budget if decodes else None))
        g = metrics[benchmark.name]
        chosen = rubric_for(benchmark, rubric, downloads) if g.judged else None
        tasks.append(Task(benchmark, budget, [*g.built_in, *g.own], chosen, tuple(m.name for m in g.own)))
    judges = _judges(seats, model, judged, settings) if judged else []
    identity = _identity(tasks, candidate)
    folder = settings.out or _default_folder(tasks, candidate, judges, identity, settings)
    if isinstance(candidate, Given) and candidate.source and folder.resolve() == candidate.source.resolve():
        raise InputError(f"{folder}: scoring keeps the original run. Give --out a new folder.")
    check_folder(folder, identity)
    return Plan(tasks, candidate, judges, identity, folder, settings)


def _budget(benchmark: Benchmark, settings: Settings) -> int:
    usual = benchmark.about.max_tokens or (CHOICE_TOKENS if benchmark.choices else PLAN_TOKENS)
    return settings.max_tokens or (max(usual, REASONING_TOKENS) if settings.reasoning else usual)


def _speaker(seat: Seat, sees: Sequence[Benchmark], settings: Settings) -> Speaker:
    private = list(dict.fromkeys(b.about.group or b.name for b in sees if b.about.private))
    client = make_client(seat.model, seat.base_url, seat.api_key_env, settings, bool(private))
    return Speaker(client.name, client, seat.concurrency or settings.concurrency, private)


def _judges(seats: list[Seat], model: Model | Given, judged: list[Benchmark], settings: Settings) -> list[Speaker]:
    judges: list[Speaker] = []
    names: Counter[str] = Counter()
    for seat in seats:
        # --base-url must not draw another provider's key to the candidate's server.
        shares = remote_provider(model) in ("", remote_provider(seat.model))
        url = seat.base_url or settings.judge_base_url or (settings.base_url if shares else None)
        judge = _speaker(replace(seat, base_url=url), judged, settings)
        twins = [j for j in judges if (j.client.name, j.client.endpoint) == (judge.name, judge.client.endpoint)]
        if twins and isinstance(seat.model, str):
            raise InputError(f"The judge {judge.name} is given twice. Name each judge once.")
        names[judge.name] += 1
        name = judge.name + (f"#{names[judge.name]}" if names[judge.name] > 1 else "")
        judges.append(replace(judge, name=name, max_tokens=seat.max_tokens))
    return judges


def _identity(tasks: Sequence[Task], candidate: Speaker | Given) -> dict[str, Any]:
    """What must stay the same for a folder's replies to be this run's. The endpoint is checked by its replies."""
    abouts = {task.benchmark.name: task.benchmark.about for task in tasks}
    identity: dict[str, Any] = {"scenarios": " ".join(sorted(abouts))}
    identity["model"] = candidate.name if isinstance(candidate, Speaker) else candidate.model.name
    for name, about in sorted(abouts.items()):
        identity[f"data of {name}"], identity[f"prompt of {name}"] = about.data_hash[:16], about.prompt_hash[:16]
        identity[f"max_tokens of {name}"], identity["truncate"] = about.max_tokens, about.truncate
    if isinstance(candidate, Given) and candidate.source:
        identity["rescores"] = digest([*key, reply.text] for key, reply in candidate.replies.items())[:16]
    return identity


def _default_folder(
    tasks: Sequence[Task], candidate: Speaker | Given, judges: Sequence[Speaker], identity: object, settings: Settings
) -> Path:
    names = list(dict.fromkeys(task.benchmark.about.group or task.benchmark.name for task in tasks))
    title = names[0] if len(names) == 1 else f"{len(names)}-scenarios"
    # --no-cache asks for new replies, which the usual folder's journal would not give.
    fresh = ["no-cache"] * settings.no_cache
    if isinstance(candidate, Speaker):
        return default_folder([title, candidate.name, *fresh], [identity, candidate.client.endpoint])
    grading = [[t.rubric and t.rubric.label, [m.name for m in t.metrics], len(t.benchmark.instances)] for t in tasks]
    distinct = [identity, [judge.name for judge in judges], grading] if candidate.source else identity
    return default_folder([title, candidate.model.name, *["rescored"] * bool(candidate.source), *fresh], distinct)
