"""Define the commands that fetch and inspect data: `list`, `fetch`, `count`, `prompts` and `cache`."""

import json
from typing import Any

import click

from minimed.api import loading
from minimed.cli import options
from minimed.cli.output.terminal import ProgressDisplay, print_message
from minimed.errors import InputError
from minimed.files.storage import get_cache_folder
from minimed.formatting import escape_controls, pluralize
from minimed.scenarios import registry
from minimed.scenarios.selection import count_instances, describe_drop_reason
from minimed.settings import DownloadSettings
from minimed.sources import downloads


@click.command("list")
def list_command() -> None:
    """Show the scenarios, providers and metrics.

    \b
    Example:
      minimed list
    """
    from minimed.cli.output.tables import print_text, show_table
    from minimed.runs.metric_selection import list_metric_names

    featured = registry.list_featured_names()
    for need, scenarios in _group_by_need().items():
        show_table(
            [f"needs {need}", "task"], ((f"{name} *" if name in featured else name, task) for name, task in scenarios)
        )
        print_text()
    arguments = [scenario.arguments_help for scenario in registry.list_classes().values() if scenario.arguments_help]
    print_text(" ".join(["* One of the five main scenarios.", *arguments]))
    print_text("\nModels: openai/NAME (any compatible server), azure/NAME, anthropic/NAME, hf/NAME, FILE.py.")
    print_text("Baselines, as models: baseline/majority, baseline/copy.")
    print_text(f"Metrics: {', '.join(list_metric_names())}, FILE.py.")


def _group_by_need() -> dict[str, list[tuple[str, str]]]:
    """Return each built-in scenario's name and description, grouped by what a user needs to run it."""
    from minimed.scenarios.yaml_scenario import YamlScenario

    groups: dict[str, list[tuple[str, str]]] = {"nothing": [], "a jury": [], "a table of your own": []}
    for name, scenario in registry.list_classes().items():
        need = "a jury" if scenario.criteria_text else "nothing"
        groups[need if scenario.pin else "a table of your own"].append((name, (scenario.__doc__ or "").split("\n")[0]))
    for name, path in registry.list_yaml_files().items():
        groups["a table of your own"].append((name, YamlScenario(path).spec.description or ""))
    return groups


@click.command()
@click.argument("scenarios", nargs=-1, metavar="[SCENARIO]...")
def fetch(scenarios: tuple[str, ...]) -> None:
    """Download public data into the cache. With no name, the MTSamples notes.

    \b
    Example:
      minimed fetch mtsamples_procedures
    """
    public = registry.list_pins()
    default = [name for name in registry.list_featured_names() if name in public]
    pins = {name: registry.get_pin(name) for name in scenarios or default}
    with ProgressDisplay() as progress:
        folders = {
            name: downloads.fetch_pinned(pin, DownloadSettings(progress=progress), credit=False)
            for name, pin in pins.items()
        }
    for name, folder in folders.items():
        click.echo(escape_controls(f"{name}: {folder}"))
    for message in dict.fromkeys(pin.download_message for pin in pins.values()):
        print_message(message)
    if not scenarios:
        print_message(f"Name any of these to fetch them too: {', '.join(name for name in public if name not in pins)}.")


@click.command("count")
@click.argument("scenario")
@options.data
@click.option("--dropped", is_flag=True, help="List each dropped file or row.")
@options.as_json
def count_command(scenario: str, dropped: bool, as_json: bool, **flags: Any) -> None:
    """Show how files or rows become instances.

    \b
    Example:
      minimed count mtsamples_replicate --subset helm
    """
    with ProgressDisplay() as progress:
        benchmarks = loading.load(scenario, progress=progress, **flags).benchmarks
    counts = [count_instances(benchmark, dropped) for benchmark in benchmarks]
    if as_json:
        totals = {"scenario": benchmarks[0].about.group, "instances": sum(c["instances"] for c in counts)}
        click.echo(json.dumps(counts[0] if len(counts) == 1 else totals | {"conditions": counts}, indent=2))
        return
    from minimed.cli.output.counts import show_conditions, show_counts

    if len(counts) == 1:
        show_counts(counts[0], benchmarks[0].about)
    else:
        show_conditions(counts, [benchmark.about.part for benchmark in benchmarks])
    if dropped:
        for benchmark in benchmarks:
            prefix = f"{benchmark.name} " if len(benchmarks) > 1 else ""
            for item, reason in benchmark.dropped.items():
                click.echo(escape_controls(f"{prefix}{item}: {describe_drop_reason(reason)}"))


@click.command()
@click.argument("scenario")
@options.data
@options.limit_and_truncate
def prompts(scenario: str, **flags: Any) -> None:
    """Print each instance as a line of JSON.

    \b
    Example:
      minimed prompts shc_bmt_med --data bmt.csv --limit 3
    """
    with ProgressDisplay() as progress:
        suite = loading.load(scenario, progress=progress, **flags)
    if not suite:
        raise InputError(f"{scenario} has no instances. `minimed count --dropped` says why.")
    for row in loading.list_prompt_rows(suite):
        click.echo(json.dumps(row))


@click.command()
@click.option("--clear", is_flag=True, help="Delete the cached replies. Run folders keep theirs.")
def cache(clear: bool) -> None:
    """Show the cache's place and size, or clear it.

    \b
    Example:
      minimed cache --clear
    """
    from contextlib import closing

    from minimed.store.cache import Cache, clear_responses, measure_cache

    if clear:
        clear_responses()
    with closing(Cache(writable=False)) as response_cache:
        count = response_cache.count()
    sizes = measure_cache()
    click.echo(escape_controls(get_cache_folder()))
    click.echo(f"{pluralize(count, 'reply')}: {sizes.pop('replies') / 1e6:.1f} MB")
    click.echo(f"downloads: {sum(sizes.values()) / 1e6:.1f} MB")
