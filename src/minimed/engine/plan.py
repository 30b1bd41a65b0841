"""The plan of one model's run: what will be asked, of which models, how it is graded and where it is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minimed.data.sources.network import is_host_allowed, is_loopback
from minimed.graders.grader import Grader
from minimed.graders.jury.grader import JudgeHandle
from minimed.graders.jury.rubric import Rubric
from minimed.models.handles import ModelCall, ModelHandle
from minimed.options import Options
from minimed.store.journal import Journal
from minimed.store.run import Run
from minimed.tasks.choice.probabilities import ProbabilityGrader
from minimed.types import Benchmark, Completion, Instance, Score


@dataclass(frozen=True, kw_only=True)
class PlannedBenchmark(Benchmark):
    """A benchmark, with the way in which this run asks and grades it."""

    max_tokens: int
    first_max_tokens: int  # as in Request
    wants_probabilities: bool
    json_schema: Mapping[str, Any]  # empty unless it is sent
    graders: list[Grader]  # in the order of an export's columns
    rubric: Rubric | None  # None if no jury grades it
    metric_names: list[str]  # of every metric but the jury
    custom_metric_names: tuple[str, ...]

    @property
    def declared(self) -> list[Score]:
        """A description of each of the graders' scores, in the order in which a result shows them."""
        ordered = sorted(self.graders, key=lambda grader: grader.name == ProbabilityGrader.name)
        return [score for grader in ordered for score in grader.declares]


@dataclass(frozen=True, eq=False)
class PlannedInstance:
    """An instance, with the call that puts it to the candidate. Other modules call one of these an `item`."""

    benchmark: PlannedBenchmark
    instance: Instance
    call: ModelCall
    whole: Instance | None = None  # the instance of which this is a part, such as the patient of a note

    @property
    def graders(self) -> list[Grader]:
        """The graders of its response. A part has none, since only the combined answer is graded."""
        return [] if self.whole else self.benchmark.graders

    @property
    def is_judged(self) -> bool:
        """Whether the judges are asked about a usable response to this instance."""
        return any(grader.is_judged(self.instance) for grader in self.graders)

    def list_grader_calls(self, response: Completion, journal: Journal) -> list[ModelCall]:
        """Return the calls, such as those to judges, that grading this response is known to need so far."""
        return [call for grader in self.graders for call in grader.list_calls(self.instance, response, journal)]

    def list_calls(self, journal: Journal) -> list[ModelCall]:
        """Return the candidate's call and, once the journal has its response, the graders' calls."""
        response = journal.get(self.call.key)
        return [self.call, *self.list_grader_calls(response, journal)] if response else [self.call]

    def list_pending_calls(self, journal: Journal) -> list[ModelCall]:
        """Return the calls that can be made now and are not in the journal."""
        return [call for call in self.list_calls(journal) if call.key not in journal]


@dataclass(frozen=True)
class Plan:
    """Everything that is decided before the first request."""

    benchmarks: list[PlannedBenchmark]
    items: list[PlannedInstance]
    candidate: ModelHandle
    judges: list[JudgeHandle]
    rescored_run: Run | None  # the stored run that this one scores again
    identity: dict[str, Any]  # what a folder must match to be this run's
    options: Options  # with this run's own `out`
    skipped: Mapping[str, str] | None  # why each benchmark was left out, if this is a run of `medhelm`
    label: str  # the candidate's `--name`
    # folders.py sets the rest.
    folder: Path = Path()
    scoring_hash: str = ""  # of the other settings that shape the result; "" in a folder from before release 0.3
    reusable_folders: Sequence[Path] = ()  # other folders of this same run, whose responses it may reuse
    related_folders: Sequence[Path] = ()  # those of similar runs, which are searched for any missing response

    @property
    def models_to_call(self) -> list[ModelHandle]:
        """The models that may be sent requests. A candidate whose responses were imported is not among them."""
        return [handle for handle in (self.candidate, *self.judges) if not handle.client.imported_responses]

    @property
    def is_unit_test(self) -> bool:
        """Whether the instances are the cases of a test file."""
        return any(benchmark.about.tests for benchmark in self.benchmarks)

    @property
    def asks_afresh(self) -> bool:
        """Whether the run must show the candidate as it is now: under `--fresh`, and whenever it can pass or fail."""
        is_gate = self.is_unit_test or bool(self.options.require)
        return self.options.fresh or (is_gate and not self.candidate.client.has_fixed_weights)

    @property
    def fresh_models(self) -> list[ModelHandle]:
        """The models that are asked for everything again, unless the run only resumes.

        That is the candidate, if `asks_afresh`. In unit tests, or without `--out`, it is also any model in Python,
        whose behaviour can change while its name does not.
        """
        trusts_folder = self.options.out and not self.is_unit_test
        return [
            handle
            for handle in self.models_to_call
            if (self.asks_afresh and handle is self.candidate) or (handle.client.may_change and not trusts_folder)
        ]

    def list_privacy_violations(self) -> list[str]:
        """Return a message for each model that would get text which it may not have."""
        return list(filter(None, map(self._find_privacy_violation, self.models_to_call)))

    def _find_privacy_violation(self, handle: ModelHandle) -> str:
        """Return why a model may not be sent its prompts, or "" if it may. One on this machine always may."""
        name, private = handle.client.name, ", ".join(handle.private_scenarios)
        for host in (host for host in handle.client.hosts if not is_loopback(host)):
            if self.options.offline:
                return f"{name} runs on {host}, and --offline allows only this machine."
            if handle.private_scenarios and not is_host_allowed(host, self.options.allow_hosts):
                return (
                    f"{name} would send the private notes of {private} to {host}. Nothing was sent. "
                    f"If that host may have them, pass --allow-host {host} or set MINIMED_ALLOW_HOSTS."
                )
        return ""

    def list_missing_keys(self) -> list[str]:
        """Return a message for each model whose API key is not set."""
        lacking = [handle for handle in self.models_to_call if handle.client.missing_key]
        return [f"{handle.name} needs a key. Set {handle.client.missing_key}." for handle in lacking]
