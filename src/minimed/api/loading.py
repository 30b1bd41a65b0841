"""The public function `load`, and the steps of loading and selecting instances that the other functions share."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from minimed.api.keywords import Keywords
from minimed.data.sources.datasets import to_dataset
from minimed.errors import InputError, convert_os_errors
from minimed.formatting import join_truncated
from minimed.options import Options, document_options, parse_keywords
from minimed.scenarios.loading import ScenarioChoice, load_benchmarks
from minimed.scenarios.medhelm import describe_skipped, load_medhelm
from minimed.scenarios.scenario import LoadContext
from minimed.scenarios.selection import apply_selection
from minimed.types import MEDHELM, Benchmark, Instance

log = logging.getLogger("minimed")


@dataclass(frozen=True)
class Suite:
    """The instances that `load` returns. Pass it to `evaluate` or `score` in place of a scenario.

    It supports `len`, iteration and indexing over the instances of all its benchmarks.

    Attributes:
        benchmarks: The loaded data. Most scenarios give one benchmark, and CLEAR gives one for each medical condition.
        skipped: For "medhelm", why each benchmark that is not here was left out. It is None for other scenarios.
    """

    benchmarks: list[Benchmark]
    skipped: Mapping[str, str] | None = field(default=None, repr=False)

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


@document_options
def load(scenario: Scenarios, **keywords: Unpack[Keywords]) -> Suite:
    """Load a scenario's instances, without calling any model.

    Args:
        scenario: The name of a built-in benchmark (`minimed list` shows them), the path of a .yaml or .py scenario
            file, a dict with such a file's keys, a `Scenario` object, a `Benchmark` or a `Suite`. It may also be a
            list of these. "medhelm" means each of MedHELM's benchmarks whose data can be had.

    Returns:
        A `Suite` of the instances, after any subset, limit and truncation.

    Raises:
        InputError: The scenario is unknown, an option is wrong, or the data cannot be found or read.

    Example:
        suite = minimed.load("shc_bmt_med", data="fixtures")
        print(len(suite), suite[0].prompt)
    """
    options = parse_keywords(keywords, "load")
    with convert_os_errors():
        return load_selected(scenario, LoadContext(options))


def load_selected(scenario: Scenarios, context: LoadContext) -> Suite:
    """Return the instances that the options select, and log what was skipped."""
    suite = load_scenarios(scenario, context)
    for sentence in describe_skipped(suite.skipped or {}):
        log.warning("%s", sentence)
    return replace(suite, benchmarks=select_instances(suite.benchmarks, context.options, allow_empty=True))


def list_prompt_rows(suite: Suite) -> Iterator[dict[str, str]]:
    """Yield each instance as a row of `minimed prompts`: its id, prompt and reference."""
    for benchmark in suite.benchmarks:
        # An id is unique only within its benchmark, so several benchmarks need a column that tells them apart.
        scenario_column = {"scenario": benchmark.name} if len(suite.benchmarks) > 1 else {}
        for instance in benchmark.asked:
            yield {**scenario_column, "id": instance.id, "prompt": instance.prompt, "reference": instance.reference}


def load_scenarios(scenario: Scenarios, context: LoadContext, with_free_text: bool = True) -> Suite:
    """Return the benchmarks of one scenario or a list of them. Only the very large ones have the selection applied.

    Without `with_free_text`, "medhelm" skips the benchmarks that need a jury.
    """
    items = list(scenario) if isinstance(scenario, Sequence) and not isinstance(scenario, str) else [scenario]
    if out := context.options.out:
        from minimed.store.folder import is_from_before_0_3

        if any(map(is_from_before_0_3, [out, *out.glob("*/")])):  # its runs go on with the labels that they had
            context = replace(context, original_labels=True)
    if any(isinstance(item, str) and item.partition(":")[0] == MEDHELM for item in items):
        if items != [MEDHELM]:
            raise InputError(f"{MEDHELM} takes no arguments and no other scenario. Give its folder as --data.")
        if context.template_file:
            raise InputError(f"One --prompt cannot serve all of {MEDHELM}. Name a single scenario.")
        return require_benchmarks(Suite(*load_medhelm(context, with_free_text)))
    choices: list[ScenarioChoice] = []
    for item in items:
        choices += item.benchmarks if isinstance(item, Suite) else [item]
    skipped = items[0].skipped if len(items) == 1 and isinstance(items[0], Suite) else None
    return Suite(load_benchmarks(choices, context), skipped)


def require_benchmarks(suite: Suite) -> Suite:
    """Return the suite, or raise InputError if every one of MedHELM's benchmarks was skipped."""
    if not suite.benchmarks:
        raise InputError("\n".join(["None of MedHELM's benchmarks can run.", *describe_skipped(suite.skipped or {})]))
    return suite


def select_instances(benchmarks: Sequence[Benchmark], options: Options, allow_empty: bool = False) -> list[Benchmark]:
    """Apply the subset, limit and truncation to each benchmark, and log any warnings about its data.

    Raise InputError for a benchmark that has no instances, unless `allow_empty` is set.
    """
    distinct_warnings = dict.fromkeys(warning for benchmark in benchmarks for warning in benchmark.about.warnings)
    for warning in distinct_warnings:
        names = list(dict.fromkeys(b.name for b in benchmarks if warning in b.about.warnings))
        log.warning("%s: %s", join_truncated(names), warning)
    for benchmark in benchmarks:
        if not benchmark.instances and not allow_empty:
            raise InputError(f"{benchmark.name} has no instances. `minimed count --dropped` says why.")
    return [apply_selection(benchmark, options) if benchmark.instances else benchmark for benchmark in benchmarks]
