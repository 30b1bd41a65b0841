"""Turn what the user gave as a scenario (a name, a file or an object) into loaded benchmarks."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from minimed import registry
from minimed.data.plugins import describe_exception, is_plugin, load_plugin
from minimed.data.sources.downloads import fetch_pinned
from minimed.data.text import MB, is_yaml, read_text
from minimed.errors import InputError, MinimedError, describe_unknown_name
from minimed.formatting import join_truncated
from minimed.option_parsers import Template
from minimed.scenarios.columns import apply_grouping, find_missing_columns
from minimed.scenarios.provenance import add_checksum, forget_origin, has_valid_checksum, list_hashed_metadata
from minimed.scenarios.scenario import MEDHELM_CREDIT, BaseScenario, LoadContext
from minimed.types import MEDHELM, About, Benchmark, Funnel, Instance, Scenario, digest

ScenarioChoice = str | Path | Mapping[str, Any] | Scenario | Benchmark
Resolved = tuple[Scenario | Benchmark, LoadContext]  # what to load, and from which data
OWN_PROMPT = "The prompt was replaced, so this is not MedHELM's benchmark as published."


def load_benchmarks(choices: Sequence[ScenarioChoice], context: LoadContext) -> list[Benchmark]:
    """Load every instance of each scenario. A subset or a limit is applied later."""
    # All names are resolved first, so that a typo in the last one does not wait for a download.
    resolved = [found for choice in choices for found in resolve_scenario(choice, context)]
    benchmarks = [_validate(_load(scenario, its_context)) for scenario, its_context in resolved]
    if repeated := [name for name, n in Counter(b.name for b in benchmarks).items() if n > 1]:
        raise InputError(f"{repeated[0]} is given twice. Run each set of data by itself.")
    if not benchmarks:
        raise InputError("Name at least one scenario. `minimed list` shows them.")
    return add_columns(benchmarks, context)


def resolve_scenario(choice: ScenarioChoice, context: LoadContext) -> list[Resolved]:
    """Return the scenario objects that a choice means, without reading their data."""
    if isinstance(choice, Benchmark) or (isinstance(choice, Scenario) and not isinstance(choice, type)):
        return [(choice, context)]
    if isinstance(choice, Mapping):
        return [(_parse_keys(choice, context), context)]
    if not isinstance(choice, str | Path):
        raise InputError("A scenario is a name, a path, a dict, or an object such as MTSamplesProcedures().")
    text = str(choice)
    name, _, arguments = text.partition(":")
    if built_in := registry.find_name(name):
        return _resolve_built_in(built_in, arguments, context)
    if is_plugin(text):
        scenario, _ = load_plugin(text, "scenario")
        if not isinstance(scenario, Scenario | Benchmark):
            raise InputError(f"{text}: a scenario needs a method load(data, skip_bad_rows) that returns a Benchmark.")
        return [(scenario, context)]
    if is_yaml(text):
        from minimed.scenarios.yaml_scenario import YamlScenario

        file = YamlScenario(Path(text).expanduser())
        # Only the five main names are reserved. The others came later, and users' files may already have them.
        if registry.find_name(file.name) in registry.list_featured_names():
            raise InputError(f"{text}: {file.name} is a built-in benchmark. Give yours another `name`.")
        return [(file, context)]
    if Path(text).is_file():
        raise InputError(f"{text}: a scenario file ends in .yaml or .py. A table goes after --data.")
    raise InputError(describe_unknown_name("scenario", name, [*registry.list_names(), MEDHELM]))


def _parse_keys(keys: Mapping[str, Any], context: LoadContext) -> BaseScenario:
    """Return the scenario of a dict that has a scenario file's keys. Its paths start from the current folder."""
    from minimed.data.config import convert_to_text
    from minimed.scenarios.yaml_scenario import YamlScenario, parse_spec

    spec = parse_spec(convert_to_text(keys), "The scenario", needs_data=False)
    if missing := spec.describe_missing_data(has_data=context.options.data is not None):
        raise InputError(f"The scenario: {missing}.")
    return YamlScenario(Path("scenario"), spec=spec)


def _resolve_built_in(name: str, text: str, context: LoadContext) -> list[Resolved]:
    """Return the scenarios for a built-in name. `text` is what follows its colon, such as "data_path=bmt.csv"."""
    scenario_class = registry.list_classes().get(name)
    known = ["data_path", *((*scenario_class.optional_arguments, *scenario_class.arguments) if scenario_class else ())]
    # A path may hold commas.
    pairs = [argument.partition("=") for argument in re.split(r",(?=\w+=)", text) if argument]
    arguments = {key: value for key, _, value in pairs}
    for key, value in arguments.items():
        if key not in known or not value:
            raise InputError(
                f"{describe_unknown_name(f'argument of {name}', key, known)} Write {name}:{known[-1]}=VALUE."
            )
    if "data_path" in arguments:
        context = context.with_options(data=Path(arguments["data_path"]).expanduser())
    if scenario_class:
        return [(scenario, context) for scenario in scenario_class.create_all(arguments, context)]
    from minimed.scenarios.yaml_scenario import YamlScenario

    return [(YamlScenario(registry.list_yaml_files()[name], built_in=True), context)]


def _load(scenario: Scenario | Benchmark, context: LoadContext) -> Benchmark:
    """Read a DataFrame, the given path or the pinned download, and note how to load the same data again."""
    if context.template_file:
        return _load_with_template(scenario, context.template_file, replace(context, template_file=None))
    if isinstance(scenario, Benchmark):
        return scenario
    data, skip_bad_rows = context.data, context.options.skip_bad_rows
    with convert_scenario_errors(scenario):
        if not isinstance(scenario, BaseScenario):
            if context.rows is not None:
                raise InputError("A scenario of your own takes a path as `data`. Give it the DataFrame yourself.")
            return scenario.load(data, skip_bad_rows)
        scenario = scenario.configure(context)
        if context.rows is not None:
            return scenario.from_records(context.rows, "The DataFrame", skip_bad_rows)
        recipe = scenario.spelling, str(data.resolve()) if data else ""
        if data is None and scenario.pin:
            data = fetch_pinned(scenario.pins[0], context.options.downloads)
        return replace(scenario.load(data, skip_bad_rows), recipe=recipe)


def _load_with_template(scenario: Scenario | Benchmark, template: Template, context: LoadContext) -> Benchmark:
    """Read a scenario's data into another template. One in a file loses its final line break."""
    if not isinstance(scenario, BaseScenario):
        raise InputError("--prompt needs a scenario with a template. Give its name or its file, not loaded instances.")
    if isinstance(template.source, Path):
        text, location = read_text(template.source, MB)[0].removesuffix("\n"), str(template.source)
    else:
        text, location = template.source, f"`prompt` {template.name}"
    benchmark = _load(scenario.with_template(text, location), context)
    about = benchmark.about
    caveats = (*about.caveats, OWN_PROMPT) if MEDHELM_CREDIT in about.credit else about.caveats
    return replace(benchmark, about=replace(about, prompt_name=template.name, caveats=caveats))


@contextmanager
def convert_scenario_errors(scenario: object) -> Iterator[None]:
    """Turn an exception from a user's own scenario into an InputError that quotes none of its text."""
    try:
        yield
    except (MinimedError, OSError):
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"The scenario {type(scenario).__name__} raised {describe_exception(error)}.") from error


def _validate(benchmark: Benchmark) -> Benchmark:
    """Refuse a benchmark that could not be scored, and fill in what a user's own scenario leaves out."""
    if not isinstance(benchmark, Benchmark):
        raise InputError("A scenario's load() must return a minimed.Benchmark.")
    instances = list(benchmark.instances)
    if not all(isinstance(i, Instance) and {type(i.id), type(i.prompt), type(i.reference)} == {str} for i in instances):
        raise InputError(f"{benchmark.name}: each instance must be a minimed.Instance of three strings.")
    instances = [_normalize_metadata(benchmark.name, number, i) for number, i in enumerate(instances, 1)]
    benchmark = replace(benchmark, instances=instances, choices=dict(benchmark.choices))
    if not has_valid_checksum(benchmark):
        benchmark = _check_and_hash(benchmark)
    if choices := benchmark.choices:
        instances = [instance if instance.options else replace(instance, options=choices) for instance in instances]
    about = replace(benchmark.about, task=registry.choose_task_name(benchmark))
    return replace(benchmark, instances=instances, about=about)


def _normalize_metadata(name: str, number: int, instance: Instance) -> Instance:
    """Return the instance with its metadata as a stored run gives it back, so that a metric always sees the same."""
    if type(instance.metadata) is dict and not instance.metadata:
        return instance
    try:
        return replace(instance, metadata=json.loads(json.dumps({**instance.metadata}, allow_nan=False)))
    except (TypeError, ValueError, RecursionError):
        raise InputError(
            f"{name}: the metadata of instance {number} cannot be stored. "
            "Make it a dict of JSON values: text, finite numbers, True, False, None, lists and dicts."
        ) from None


def _check_and_hash(benchmark: Benchmark) -> Benchmark:
    """Check and hash instances that the user made or changed."""
    instances = benchmark.instances
    if benchmark.about.data_hash:  # it was loaded before, and its instances have been replaced since
        benchmark = forget_origin(benchmark)
    ids, choices = Counter(instance.id for instance in instances), benchmark.choices
    problems = {
        "ids must be unique, but these repeat": [ids[i.id] > 1 for i in instances],
        "the reference is not a letter of `choices`": [bool(choices) and i.reference not in choices for i in instances],
        "`choices` must hold every letter of the options": [not i.options.keys() <= choices.keys() for i in instances],
    }
    for problem, has_it in problems.items():  # an id may be a patient's, so the instances are named by their numbers
        if numbers := [f"instance {number}" for number, is_wrong in enumerate(has_it, 1) if is_wrong]:
            raise InputError(f"{benchmark.name}: {problem}: {join_truncated(numbers)}.")
    data_hash = digest([i.id, i.prompt, i.reference, i.span, *list_hashed_metadata(i)] for i in benchmark.asked)
    about = replace(benchmark.about, data_hash=data_hash, prompt_hash=data_hash, funnel=Funnel(read=len(instances)))
    return add_checksum(replace(benchmark, about=about if about.credit else _describe_by_name(benchmark.name, about)))


def _describe_by_name(name: str, about: About) -> About:
    """Return `about`, with the credit and rubric of a main scenario added if `name` is one of those five."""
    for featured in registry.list_featured_names():
        if scenario := registry.list_classes()[featured].create_named(name):
            return scenario.describe(about)
    return about


def add_columns(benchmarks: Sequence[Benchmark], context: LoadContext) -> list[Benchmark]:
    """Apply `by` and `cluster`. A benchmark that was loaded without those columns reads them from its table again."""
    completed = []
    for benchmark in benchmarks:
        if columns := find_missing_columns(benchmark, context.options.columns):
            benchmark = _reload_columns(benchmark, columns, context)
        if columns := find_missing_columns(benchmark, context.options.columns):
            raise InputError(f"{benchmark.name} has no column named {columns[0]}. --by and --cluster need a table.")
        completed.append(benchmark)
    return apply_grouping(completed, context.options.by, context.options.cluster)


def _reload_columns(benchmark: Benchmark, columns: Sequence[str], context: LoadContext) -> Benchmark:
    """Return the benchmark with more columns from its data. Raise InputError if those are gone or have changed."""
    name, stored_path = benchmark.recipe or (benchmark.name, "")
    data = context.data or (Path(stored_path) if stored_path and not context.rows else None)
    is_known = name.partition(":")[0] in registry.list_names() or is_yaml(name)
    has_source = data or context.rows or benchmark.recipe or name in registry.list_pins()
    if not is_known or not has_source or (data and not data.exists()):
        hint = "Pass its table as --data" if is_known else "Add the option to the command or call that loaded it"
        raise InputError(f"{benchmark.name} was loaded without a column named {columns[0]}. {hint}.")
    skipped_rows = "bad_row" in benchmark.about.funnel.dropped
    with_columns = context.with_options(data=data or context.rows, skip_bad_rows=skipped_rows, by=columns, cluster=None)
    if benchmark.about.commit in (pin.commit for pin in registry.list_pins().values()):
        with_columns = replace(with_columns, original_labels=True)
    ((scenario, its_context),) = resolve_scenario(name, with_columns)  # a benchmark's own name means one scenario
    reloaded = _load(scenario, its_context)
    if reloaded.about.data_hash != benchmark.about.data_hash:
        raise InputError(
            f"{its_context.data or name}: no longer holds the rows of {benchmark.name}. Pass that table as --data."
        )
    tags = {i.id: {name: i.tags[name] for name in columns if name in i.tags} for i in reloaded.instances}
    return replace(benchmark, instances=[replace(i, tags={**i.tags, **tags[i.id]}) for i in benchmark.instances])
