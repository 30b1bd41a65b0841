"""What a run will ask, of whom, and where it is kept."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from minimed.judges.rubric import Rubric
from minimed.metrics import probabilities
from minimed.metrics.metric import RunMetric
from minimed.metrics.registry import Grading
from minimed.runs.models import JudgeHandle, ModelCall, ModelHandle
from minimed.runs.privacy import find_privacy_violation
from minimed.settings import Settings
from minimed.store.journal import JournalKey, make_imported_key
from minimed.store.run import Run
from minimed.types import Benchmark, Completion, Instance, Score


@dataclass(frozen=True, eq=False)
class PlannedBenchmark:
    """A benchmark, with the way in which this run asks and grades it."""

    benchmark: Benchmark
    max_tokens: int
    grading: Grading
    rubric: Rubric | None
    wants_probabilities: bool  # its options' probabilities are wanted

    @property
    def metrics(self) -> list[RunMetric]:
        return [*self.grading.built_in, *self.grading.own]

    @property
    def declared(self) -> list[Score]:
        scores = [score for metric in self.metrics for score in metric.declares]
        if self.wants_probabilities:
            scores += probabilities.declare_probability_scores(self.benchmark.choices)
        return [self.rubric.declares, *scores] if self.rubric else scores

    def read(self, instance: Instance, response: Completion) -> str | None:
        if not self.benchmark.classes or response.status != "ok":
            return None
        return self.grading.built_in[0].read(instance, response.text)


@dataclass(frozen=True, eq=False)
class PlannedInstance:
    """An instance, as it is put to the candidate."""

    task: PlannedBenchmark
    instance: Instance
    call: ModelCall
    # The judges' requests, by the text that they grade. Filling in and hashing a long note is slow, so it is done once.
    gradings: dict[str, list[ModelCall]] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Plan:
    tasks: list[PlannedBenchmark]
    items: list[PlannedInstance]
    candidate: ModelHandle
    judges: list[JudgeHandle]
    source: Run | None  # the run that this one scores again
    identity: dict[str, Any]
    folder: Path
    relatives: list[Path]  # folders whose replies are this run's too
    settings: Settings

    @property
    def handles(self) -> list[ModelHandle]:
        """The models that may be asked."""
        return [handle for handle in (self.candidate, *self.judges) if not handle.client.recorded]

    @property
    def seed(self) -> dict[JournalKey, Completion]:
        """What the journal starts with."""
        return {make_imported_key(*place): response for place, response in self.candidate.client.recorded.items()}

    @property
    def flags_not_to_suggest(self) -> set[str]:
        """Those that were given, or that cannot change these replies."""
        settings, client = self.settings, self.candidate.client
        given = {
            "--truncate": settings.selection.truncate
            or client.recorded
            or any(t.benchmark.about.truncate for t in self.tasks),
            "--max-tokens": settings.request.max_tokens or client.recorded or not client.respects_max_tokens,
            "--ask-again": settings.storage.ask_again or client.recorded,
            "--probabilities": settings.request.probabilities or not client.gives_probabilities,
            "--no-cache": settings.storage.no_cache,
        }
        return {flag for flag, is_spent in given.items() if is_spent}

    def list_privacy_violations(self) -> list[str]:
        return [
            text
            for handle in self.handles
            if (text := find_privacy_violation(handle.client, handle.private, self.settings.network))
        ]

    def list_missing_keys(self) -> list[str]:
        return [f"{r.name} needs a key. Set {r.client.missing_key}." for r in self.handles if r.client.missing_key]
