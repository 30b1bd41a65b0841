"""From the name of a scenario to its instances."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from minimed.errors import InputError, convert_os_errors
from minimed.formatting import join_truncated
from minimed.options import DataOptions, accept_options, parse_settings
from minimed.scenarios.loading import ScenarioChoice, load_benchmarks
from minimed.scenarios.selection import apply_selection
from minimed.settings import SelectionSettings, Settings
from minimed.sources.hub import to_dataset
from minimed.types import Benchmark, Instance

log = logging.getLogger("minimed")


@dataclass(frozen=True)
class Suite:
    """Loaded instances: one benchmark, or one for each condition of CLEAR."""

    benchmarks: list[Benchmark]

    @property
    def instances(self) -> list[Instance]:
        return list(self)

    def __iter__(self) -> Iterator[Instance]:
        return (instance for benchmark in self.benchmarks for instance in benchmark.instances)

    def __len__(self) -> int:
        return sum(len(benchmark.instances) for benchmark in self.benchmarks)

    def __getitem__(self, index: int) -> Instance:
        return self.instances[index]

    def to_dataset(self) -> Any:
        """A datasets.Dataset with the fields of `minimed prompts`."""
        return to_dataset(list(list_prompt_rows(self)))


Scenarios = ScenarioChoice | Suite | Sequence[ScenarioChoice | Suite]


@accept_options(DataOptions)
def load(scenario: Scenarios, **options: Unpack[DataOptions]) -> Suite:
    """A scenario's instances."""
    settings = parse_settings(options)
    with convert_os_errors():
        return Suite(select_instances(load_scenarios(scenario, settings), settings.selection, allow_empty=True))


def list_prompt_rows(suite: Suite) -> Iterator[dict[str, str]]:
    for benchmark in suite.benchmarks:
        # Ids repeat between CLEAR's conditions.
        scenario_column = {"scenario": benchmark.name} if len(suite.benchmarks) > 1 else {}
        for instance in benchmark.instances:
            yield {**scenario_column, "id": instance.id, "prompt": instance.prompt, "reference": instance.reference}


def load_scenarios(scenario: Scenarios, settings: Settings) -> list[Benchmark]:
    items = scenario if isinstance(scenario, Sequence) and not isinstance(scenario, str) else [scenario]
    choices: list[ScenarioChoice] = []
    for item in items:
        choices += item.benchmarks if isinstance(item, Suite) else [item]
    return load_benchmarks(choices, settings.source, settings.downloads)


def select_instances(
    benchmarks: Sequence[Benchmark], selection: SelectionSettings, allow_empty: bool = False
) -> list[Benchmark]:
    for warning in dict.fromkeys(warning for benchmark in benchmarks for warning in benchmark.about.warnings):
        log.warning("%s: %s", join_truncated([b.name for b in benchmarks if warning in b.about.warnings]), warning)
    for benchmark in benchmarks:
        if not benchmark.instances and not allow_empty:
            raise InputError(f"{benchmark.name} has no instances. `minimed count --dropped` says why.")
    return [apply_selection(benchmark, selection) if benchmark.instances else benchmark for benchmark in benchmarks]
