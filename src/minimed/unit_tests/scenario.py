"""The scenario that a test file names. It puts a test's notes into its prompt, or supplies its own instances."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path

from minimed import registry
from minimed.data.plugins import is_plugin
from minimed.data.tables.rows import normalize_column
from minimed.data.text import is_yaml
from minimed.errors import InputError
from minimed.options import Options
from minimed.scenarios.loading import ScenarioChoice, convert_scenario_errors, load_benchmarks, resolve_scenario
from minimed.scenarios.scenario import BaseScenario, LoadContext, NotePrompt
from minimed.scenarios.selection import apply_selection
from minimed.scenarios.yaml_scenario import YamlScenario, parse_spec, read_spec
from minimed.types import Benchmark, Instance
from minimed.unit_tests.schema import UnitTestFile


class ScenarioUnderTest:
    """Reads the scenario's data only if a test needs them."""

    def __init__(self, file: UnitTestFile, options: Options) -> None:
        self.location, self.context = f"{file.location}: scenario", LoadContext(options)
        self.choice = _choose_scenario(file)
        built_in = registry.list_classes().get(self.choice) if isinstance(self.choice, str) else None
        self.open_arguments = built_in.arguments if built_in else ()  # such as CLEAR's condition, from `values`
        self.benchmarks: list[Benchmark] = []  # those used so far, perhaps without instances
        self.prompts: dict[tuple[str, bool], tuple[BaseScenario, NotePrompt]] = {}

    def get_prompt(self, values: Mapping[str, str]) -> NotePrompt:
        """Return how the scenario asks about a note. `values` must give any open arguments."""
        return self._resolve(values, shuffled=False)[1]

    def get_template(self, values: Mapping[str, str]) -> str:
        """Return the scenario's prompt before it is filled, or "" if it has no such text."""
        scenario = self._resolve(values, shuffled=False)[0]
        return scenario.spec.prompt if isinstance(scenario, YamlScenario) else getattr(scenario, "template", "")

    def make_instance(self, note: str, values: Mapping[str, str], shuffled: bool = False) -> Instance:
        """Return the instance that asks about a test's note."""
        scenario, prompt = self._resolve(values, shuffled)
        with convert_scenario_errors(scenario):
            return prompt.make_instance(note, values)

    def _resolve(self, values: Mapping[str, str], shuffled: bool) -> tuple[BaseScenario, NotePrompt]:
        """Return the scenario object that these values choose, and its prompt."""
        arguments = ",".join(f"{name}={normalize_column(values[name])}" for name in self.open_arguments)
        if (arguments, shuffled) not in self.prompts:
            choice = f"{self.choice}:{arguments}" if arguments else self.choice
            scenario, *others = (one for one, _ in resolve_scenario(choice, self.context))
            if others or not isinstance(scenario, BaseScenario):
                raise InputError("The scenario has no single prompt template for a note. Remove the test's `notes`.")
            scenario = scenario.configure(_ask_to_shuffle(scenario, self.context) if shuffled else self.context)
            with convert_scenario_errors(scenario):
                prompt = scenario.make_note_prompt()
            self.prompts[arguments, shuffled] = scenario, prompt
            self.benchmarks.append(prompt.benchmark)
        return self.prompts[arguments, shuffled]

    @cached_property
    def first_benchmark(self) -> Benchmark:
        """The first benchmark that was used, with its task type set. They all have the same."""
        benchmark = self.benchmarks[0] if self.benchmarks else Benchmark("", [])
        return replace(benchmark, about=replace(benchmark.about, task=registry.choose_task_name(benchmark)))

    @cached_property
    def whole_tables(self) -> list[Benchmark]:
        """The scenario's own benchmarks, with all their instances."""
        choice, has_data = self.choice, self.context.options.data is not None
        if isinstance(choice, YamlScenario) and (missing := choice.spec.describe_missing_data(has_data)):
            raise InputError(
                f"It has no `notes`, so it needs the scenario's data. Add notes, or in the scenario {missing}."
            )
        tables = load_benchmarks([choice], self.context)
        if any(instance.parts for table in tables for instance in table.instances):
            raise InputError("A test is about one note, so it needs `notes` if its scenario has `patient` or `chunk`.")
        return tables

    @cached_property
    def tables(self) -> list[Benchmark]:
        """The scenario's own benchmarks, after `--subset` and `--limit`."""
        selection = self.context.options.replace(truncate=None)  # notes are truncated after they are edited
        tables = [apply_selection(table, selection) if table.instances else table for table in self.whole_tables]
        self.benchmarks += tables
        return tables

    @cached_property
    def rows(self) -> dict[str, dict[str, str]]:
        """Where each of the scenario's instances stands, such as "row 7", by its benchmark's name and its id."""
        return {table.name: _number_rows(table) for table in self.whole_tables}

    @cached_property
    def shuffled_instances(self) -> dict[tuple[str, str], Instance]:
        """The scenario's instances with their options reordered, by their benchmark's name and their id."""
        instances: dict[tuple[str, str], Instance] = {}
        for scenario, context in resolve_scenario(self.choice, self.context):
            (benchmark,) = load_benchmarks([scenario], _ask_to_shuffle(scenario, context))
            instances |= {(benchmark.name, instance.id): instance for instance in benchmark.instances}
        return instances

    @cached_property
    def table_labels(self) -> Mapping[str, str]:
        """The letter for each label that the scenario accepts in its table."""
        scenario, _ = resolve_scenario(self.choice, self.context)[0]
        return scenario.make_note_prompt().labels if isinstance(scenario, BaseScenario) else {}

    @property
    def warnings(self) -> Sequence[str]:
        """The warnings on the scenario and on any data that were read."""
        return list(dict.fromkeys(warning for benchmark in self.benchmarks for warning in benchmark.about.warnings))


def _choose_scenario(file: UnitTestFile) -> ScenarioChoice:
    """Return a test file's scenario. One that is written in YAML is read without requiring a table."""
    choice, location = file.scenario, f"{file.location}: scenario"
    if isinstance(choice, dict):
        # It has no file of its own. The path only says where its relative paths start.
        return YamlScenario(file.folder / "scenario", spec=parse_spec(choice, location, needs_data=False))
    if not isinstance(choice, str):
        return choice  # type: ignore[no-any-return]  # `resolve_scenario` checks an object
    name, colon, arguments = choice.partition(":")
    if built_in := registry.find_name(name):
        return built_in + colon + arguments
    if is_plugin(choice) and not file.is_dict:
        raise InputError(f"{location}: a test file runs no code. Give a Python scenario to run_tests, in a dict.")
    if is_yaml(choice):
        path = file.folder / Path(choice).expanduser()
        return YamlScenario(path, spec=read_spec(path, needs_data=False))
    return choice


def _number_rows(table: Benchmark) -> dict[str, str]:
    """Return each instance's row by its id. Where the rows are not known, its position among the instances is given."""
    if table.about.numbered:
        return {instance.id: f"row {instance.id}" for instance in table.instances}
    dropped = {int(match[1]) for name in table.dropped if (match := re.match(r"row (\d+)", name))}
    has_rows = table.about.funnel.unit == "rows" and table.about.funnel.read == len(table.instances) + len(dropped)
    places = (f"row {n}" if has_rows else f"instance {n}" for n in count(1) if not (has_rows and n in dropped))
    return {instance.id: place for instance, place in zip(table.instances, places, strict=False)}


def _ask_to_shuffle(scenario: object, context: LoadContext) -> LoadContext:
    """Return a context in which the scenario reorders its options. Raise InputError if it cannot."""
    if isinstance(scenario, BaseScenario) and scenario.has_own_options:
        return replace(context, shuffles_options=True)
    raise InputError(
        "shuffle_options needs a scenario whose questions each have their own `options`, as medbullets does. "
        "This one has none, or has them written into its prompt. Remove the edit."
    )
