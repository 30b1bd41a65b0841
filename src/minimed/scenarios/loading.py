"""From what the user typed to loaded benchmarks."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from minimed.errors import InputError, MinimedError, describe_unknown
from minimed.files.plugins import describe_exception, is_plugin, load_plugin
from minimed.files.text import is_yaml
from minimed.formatting import join_truncated
from minimed.scenarios.builtin.clear import CLEAR, CONDITIONS, conditions_in, unread_tables
from minimed.scenarios.builtin.medec import MEDEC
from minimed.scenarios.builtin.mtsamples import MTSamplesProcedures, MTSamplesReplicate
from minimed.scenarios.builtin.pubmed_qa import PubMedQA
from minimed.scenarios.builtin.shc import SHCBMT, SHCENT, SHCSequoia
from minimed.scenarios.columns import apply_grouping, copy_columns, find_missing_columns
from minimed.scenarios.provenance import add_checksum, forget_origin, has_valid_checksum
from minimed.scenarios.published import PUBLISHED
from minimed.scenarios.scenario import BaseScenario, add_pin_credit
from minimed.settings import DownloadSettings, SourceSettings
from minimed.sources.downloads import Pin, fetch_pinned
from minimed.sources.fixtures import get_bundled_folder
from minimed.types import About, Benchmark, Funnel, Instance, Scenario, digest

log = logging.getLogger("minimed")

HEADLINE: dict[str, type[BaseScenario]] = {
    "mtsamples_procedures": MTSamplesProcedures,
    "mtsamples_replicate": MTSamplesReplicate,
    "shc_bmt_med": SHCBMT,
    "shc_sequoia_med": SHCSequoia,
    "clear": CLEAR,
}
BUILT_IN = HEADLINE | {scenario.name: scenario for scenario in (MEDEC, PubMedQA, SHCENT)}
FILES = {path.stem: path for path in sorted(get_bundled_folder("scenarios/medhelm").glob("*.yaml"))}
NAMES = (*BUILT_IN, *FILES)
ALIASES = {name.removesuffix("_med"): name for name in NAMES if name.endswith("_med")}
PINS = {name: scenario.pin for name, scenario in HEADLINE.items() if scenario.pin} | PUBLISHED
ARGUMENTS = f"Conditions, as in clear:condition=NAME: {', '.join(CONDITIONS)}."

ScenarioChoice = str | Path | Scenario | Benchmark


def load_benchmarks(
    choices: Sequence[ScenarioChoice], settings: SourceSettings, downloads: DownloadSettings
) -> list[Benchmark]:
    """Every instance, before any subset or cap."""
    # Names first, so that a typo in the last one does not wait for a download.
    resolved = [found for choice in choices for found in _resolve(choice, settings, downloads)]
    benchmarks = [_checked(_load(scenario, data, settings, downloads)) for scenario, data in resolved]
    if repeated := [name for name, n in Counter(b.name for b in benchmarks).items() if n > 1]:
        raise InputError(f"{repeated[0]} is given twice. Run each set of data by itself.")
    if not benchmarks:
        raise InputError("Name at least one scenario. `minimed list` shows them.")
    return add_columns(benchmarks, settings, downloads)


def add_columns(
    benchmarks: Sequence[Benchmark], settings: SourceSettings, downloads: DownloadSettings
) -> list[Benchmark]:
    """A benchmark that was loaded without the user's columns reads them from its table again."""
    completed = []
    for benchmark in benchmarks:
        if columns := find_missing_columns(benchmark, settings.columns):
            benchmark = copy_columns(benchmark, _loaded_again(benchmark, columns, settings, downloads), columns)
        if columns := find_missing_columns(benchmark, settings.columns):
            raise InputError(f"{benchmark.name} has no column named {columns[0]}. --by and --cluster need a table.")
        completed.append(benchmark)
    return apply_grouping(completed, settings.by, settings.cluster)


def _loaded_again(
    benchmark: Benchmark, columns: Sequence[str], settings: SourceSettings, downloads: DownloadSettings
) -> Benchmark:
    spec, stored = benchmark.recipe or (benchmark.name, "")
    data = settings.data or (Path(stored) if stored and not settings.rows else None)
    is_known = spec.partition(":")[0] in NAMES or is_yaml(spec)
    if not is_known or not (data or settings.rows or benchmark.recipe or spec in PINS) or (data and not data.exists()):
        cure = "Pass its table as --data" if is_known else "Add the option to the command or call that loaded it"
        raise InputError(f"{benchmark.name} was loaded without a column named {columns[0]}. {cure}.")
    skipped = "bad_row" in benchmark.about.funnel.dropped
    again = replace(settings, data=data, skip_bad_rows=skipped, by=columns, cluster=None)
    ((scenario, data),) = _resolve(spec, again, downloads)
    fuller = _load(scenario, data, again, downloads)
    if fuller.about.data_hash != benchmark.about.data_hash:
        raise InputError(f"{data or spec}: no longer holds the rows of {benchmark.name}. Pass that table as --data.")
    return fuller


def built_in(name: str) -> BaseScenario:
    if name in BUILT_IN:
        return BUILT_IN[name]()
    from minimed.scenarios.yaml_scenario import YamlScenario

    return YamlScenario(FILES[name], built_in=True)


def listing() -> dict[str, list[tuple[str, str]]]:
    """Each built-in scenario with its task, by what a user needs for it."""
    from minimed.scenarios.yaml_scenario import YamlScenario

    groups: dict[str, list[tuple[str, str]]] = {"nothing": [], "a jury": [], "a table of your own": []}
    for name in NAMES:
        if name in FILES:
            spec = YamlScenario(FILES[name]).spec
            task, is_judged = spec.description, bool(spec.reference)
        else:
            task, is_judged = BUILT_IN[name].__doc__, name in HEADLINE
        need = "a jury" if is_judged else "nothing"
        groups[need if name in PINS else "a table of your own"].append((name, task or ""))
    return groups


def pin_of(name: str) -> Pin:
    if name in PINS:
        return PINS[name]
    if ALIASES.get(name, name.partition(":")[0]) in NAMES:
        raise InputError(f"{name} is not published. Pass your own table as --data.")
    raise InputError(describe_unknown("scenario", name, PINS))


def described(name: str, about: About) -> About:
    """With what the scenario of this name says of itself, which the first release did not store."""
    if about.credit:
        return about
    if scenario := headline_named(name):
        return scenario.describe(about)
    return add_pin_credit(about, next((pin for pin in PINS.values() if pin.commit == about.commit), None))


def headline_named(name: str) -> BaseScenario | None:
    scenarios = [kind() for kind in HEADLINE.values() if kind is not CLEAR] + [CLEAR(c) for c in CONDITIONS]
    return next((scenario for scenario in scenarios if name in (scenario.name, scenario.group)), None)


def _resolve(
    choice: ScenarioChoice, settings: SourceSettings, downloads: DownloadSettings
) -> list[tuple[Scenario | Benchmark, Path | None]]:
    if isinstance(choice, Benchmark) or (isinstance(choice, Scenario) and not isinstance(choice, type)):
        return [(choice, settings.data)]
    if not isinstance(choice, str | Path):
        raise InputError("A scenario is a name, a path, or an object such as MTSamplesProcedures().")
    spec = str(choice)
    name, _, arguments = spec.partition(":")
    if (name := ALIASES.get(name, name)) in NAMES:
        if spec == "clear" and settings.rows is not None:
            raise InputError("A DataFrame holds one condition. Say which, as in clear:condition=chronic_pain.")
        return _named(name, arguments, settings.data)
    if is_plugin(spec):
        scenario, _ = load_plugin(spec, "scenario")
        if not isinstance(scenario, Scenario | Benchmark):
            raise InputError(f"{spec}: a scenario needs a method load(data, skip_bad_rows) that returns a Benchmark.")
        return [(scenario, settings.data)]
    if is_yaml(spec):
        from minimed.scenarios.yaml_scenario import YamlScenario

        file = YamlScenario(Path(spec).expanduser(), downloads.offline)
        if ALIASES.get(file.name, file.name) in HEADLINE:  # the other names were free in the first release
            raise InputError(f"{spec}: {file.name} is a built-in benchmark. Give yours another `name`.")
        return [(file, settings.data)]
    if Path(spec).is_file():
        raise InputError(f"{spec}: a scenario file ends in .yaml or .py. A table goes after --data.")
    raise InputError(describe_unknown("scenario", name, NAMES))


def _named(name: str, text: str, data: Path | None) -> list[tuple[Scenario | Benchmark, Path | None]]:
    known = ["data_path", "condition"] if name == "clear" else ["data_path"]
    # A path may hold commas.
    pairs = [argument.partition("=") for argument in re.split(r",(?=\w+=)", text) if argument]
    arguments = {key: value for key, _, value in pairs}
    for key, value in arguments.items():
        if key not in known or not value:
            raise InputError(f"{describe_unknown(f'argument of {name}', key, known)} Write {name}:{known[-1]}=VALUE.")
    data = Path(arguments["data_path"]).expanduser() if "data_path" in arguments else data
    if name != "clear":
        return [(built_in(name), data)]
    if "condition" in arguments:
        return [(CLEAR(arguments["condition"]), data)]
    conditions = conditions_in(data)
    if data and (unread := unread_tables(data)):
        log.warning("Not named for a CLEAR condition, so not read: %s.", join_truncated(unread))
    return [(CLEAR(condition), data) for condition in conditions]


def _load(
    scenario: Scenario | Benchmark, data: Path | None, settings: SourceSettings, downloads: DownloadSettings
) -> Benchmark:
    if isinstance(scenario, Benchmark):
        return scenario
    try:
        if isinstance(scenario, BaseScenario):
            return _load_described(scenario.keeping(settings.columns), data, settings, downloads)
        if settings.rows is not None:
            raise InputError("A scenario of your own takes a path as `data`. Give it the DataFrame yourself.")
        return scenario.load(data, settings.skip_bad_rows)
    except (MinimedError, OSError):
        raise
    except Exception as error:
        raise InputError(f"The scenario {type(scenario).__name__} raised {describe_exception(error)}.") from error


def _load_described(
    scenario: BaseScenario, data: Path | None, settings: SourceSettings, downloads: DownloadSettings
) -> Benchmark:
    if settings.rows is not None:
        return scenario.from_records(settings.rows, "The DataFrame", settings.skip_bad_rows)
    recipe = scenario.spelling, str(data.resolve()) if data else ""
    if data is None and scenario.pin:
        data = fetch_pinned(scenario.pin, downloads)
    return replace(scenario.load(data, settings.skip_bad_rows), recipe=recipe)


def _checked(benchmark: Benchmark) -> Benchmark:
    """Fill in what a user's own scenario leaves out, and refuse what could not be scored."""
    if not isinstance(benchmark, Benchmark):
        raise InputError("A scenario's load() must return a minimed.Benchmark.")
    instances = list(benchmark.instances)
    if not all(isinstance(i, Instance) and {type(i.id), type(i.prompt), type(i.reference)} == {str} for i in instances):
        raise InputError(f"{benchmark.name}: each instance must be a minimed.Instance of three strings.")
    benchmark = replace(benchmark, instances=instances)
    if has_valid_checksum(benchmark):
        return fill_options(benchmark)
    if benchmark.about.data_hash:  # its instances have been replaced since it was loaded
        benchmark = forget_origin(benchmark)
    if repeated := [id for id, n in Counter(i.id for i in instances).items() if n > 1]:
        raise InputError(f"{benchmark.name}: these ids repeat: {join_truncated(repeated)}. Make each one unique.")
    if benchmark.choices and (wrong := [i.id for i in instances if i.reference not in benchmark.choices]):
        raise InputError(f"{benchmark.name}: the reference is not a letter of `choices` for: {join_truncated(wrong)}.")
    if wrong := [i.id for i in instances if not i.options.keys() <= benchmark.choices.keys()]:
        raise InputError(
            f"{benchmark.name}: `choices` must hold every letter of the options of: {join_truncated(wrong)}."
        )
    data_hash = digest([i.id, i.prompt, i.reference, i.span] for i in instances)
    about = replace(benchmark.about, data_hash=data_hash, prompt_hash=data_hash, funnel=Funnel(read=len(instances)))
    about = described(benchmark.name, about)
    return fill_options(add_checksum(replace(benchmark, choices=dict(benchmark.choices), about=about)))


def fill_options(benchmark: Benchmark) -> Benchmark:
    """An instance with no options of its own has its benchmark's."""
    if not benchmark.choices:
        return benchmark
    options = dict(benchmark.choices)
    return replace(benchmark, instances=[i if i.options else replace(i, options=options) for i in benchmark.instances])
