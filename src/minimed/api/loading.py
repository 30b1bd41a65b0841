"""The public function `load`, and the steps of loading and selecting instances that the other functions share."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from minimed.errors import InputError, convert_os_errors
from minimed.formatting import join_truncated
from minimed.options import DataOptions, accept_options, drop_unused_options, parse_settings
from minimed.scenarios.loading import ScenarioChoice, load_benchmarks
from minimed.scenarios.selection import apply_selection
from minimed.settings import SelectionSettings, Settings
from minimed.sources.datasets import to_dataset
from minimed.types import Benchmark, Instance

log = logging.getLogger("minimed")


@dataclass(frozen=True)
class Suite:
    """The instances that `load` returns. Pass it to `evaluate` or `score` in place of a scenario.

    It supports `len`, iteration and indexing over the instances of all its benchmarks.

    Attributes:
        benchmarks: The loaded data. Most scenarios give one benchmark, and CLEAR gives one for each medical condition.
    """

    benchmarks: list[Benchmark]

    @property
    def instances(self) -> list[Instance]:
        """The instances of all the benchmarks, in order."""
        return list(self)

    def __iter__(self) -> Iterator[Instance]:
        return (instance for benchmark in self.benchmarks for instance in benchmark.instances)

    def __len__(self) -> int:
        return sum(len(benchmark.instances) for benchmark in self.benchmarks)

    def __getitem__(self, index: int) -> Instance:
        return self.instances[index]

    def to_dataset(self) -> Any:
        """Return a Hugging Face `datasets.Dataset` with a row for each instance.

        Its columns are `id`, `prompt` and `reference`, and also `scenario` if there are several benchmarks.

        Raises:
            InputError: The `datasets` extra is not installed.
        """
        return to_dataset(list(list_prompt_rows(self)))


Scenarios = ScenarioChoice | Suite | Sequence[ScenarioChoice | Suite]


@accept_options(DataOptions)
def load(scenario: Scenarios, **options: Unpack[DataOptions]) -> Suite:
    """Load a scenario's instances, without calling any model.

    Args:
        scenario: The name of a built-in benchmark (`minimed list` shows them), the path of a .yaml or .py scenario
            file, a `Scenario` object, a `Benchmark` or a `Suite`. It may also be a list of these.

    Returns:
        A `Suite` of the instances, after any subset, limit and truncation.

    Raises:
        InputError: The scenario is unknown, an option is wrong, or the data cannot be found or read.

    Example:
        suite = minimed.load("shc_bmt_med", data="fixtures")
        print(len(suite), suite[0].prompt)
    """
    settings = parse_settings(drop_unused_options(options, DataOptions, "load"))
    with convert_os_errors():
        return Suite(select_instances(load_scenarios(scenario, settings), settings.selection, allow_empty=True))


def list_prompt_rows(suite: Suite) -> Iterator[dict[str, str]]:
    """Yield each instance as a row of `minimed prompts`: its id, prompt and reference."""
    for benchmark in suite.benchmarks:
        # An id is unique only within its benchmark, so several benchmarks need a column that tells them apart.
        scenario_column = {"scenario": benchmark.name} if len(suite.benchmarks) > 1 else {}
        for instance in benchmark.instances:
            yield {**scenario_column, "id": instance.id, "prompt": instance.prompt, "reference": instance.reference}


def load_scenarios(scenario: Scenarios, settings: Settings) -> list[Benchmark]:
    """Return the benchmarks of one scenario or a list of them, with all their instances."""
    items = scenario if isinstance(scenario, Sequence) and not isinstance(scenario, str) else [scenario]
    choices: list[ScenarioChoice] = []
    for item in items:
        choices += item.benchmarks if isinstance(item, Suite) else [item]
    return load_benchmarks(choices, settings.source, settings.downloads)


def select_instances(
    benchmarks: Sequence[Benchmark], selection: SelectionSettings, allow_empty: bool = False
) -> list[Benchmark]:
    """Apply the subset, limit and truncation to each benchmark, and log any warnings about its data.

    Raise InputError for a benchmark that has no instances, unless `allow_empty` is set.
    """
    distinct_warnings = dict.fromkeys(warning for benchmark in benchmarks for warning in benchmark.about.warnings)
    for warning in distinct_warnings:
        names = [benchmark.name for benchmark in benchmarks if warning in benchmark.about.warnings]
        log.warning("%s: %s", join_truncated(names), warning)
    for benchmark in benchmarks:
        if not benchmark.instances and not allow_empty:
            raise InputError(f"{benchmark.name} has no instances. `minimed count --dropped` says why.")
    return [apply_selection(benchmark, selection) if benchmark.instances else benchmark for benchmark in benchmarks]
