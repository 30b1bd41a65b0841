"""The commands that look at data."""

import json
from typing import Any

import click

from minimed import api
from minimed.cli import options
from minimed.cli.terminal import Progress, inert, tell
from minimed.errors import InputError, counted, unknown
from minimed.files.storage import cache_folder
from minimed.scenarios.catalogue import ALIASES, BUILT_IN
from minimed.scenarios.clear import CONDITIONS
from minimed.scenarios.counts import DROPS, count
from minimed.settings import Settings
from minimed.sources.downloads import CREDIT, fetch_notes


@click.command("list")
def list_command() -> None:
    """Show the scenarios, providers and metrics.

    \b
    Example:
      minimed list
    """
    from minimed.cli.tables import say, show_table

    rows = [(name, s.__doc__, "public" if getattr(s, "pin", None) else "yours") for name, s in BUILT_IN.items()]
    show_table(["scenario", "task", ">data"], rows)
    say(f"\nConditions, as in clear:condition=NAME: {', '.join(CONDITIONS)}.")
    say("\nModels: openai/NAME (any compatible server), azure/NAME, anthropic/NAME, hf/NAME, FILE.py.")
    say("Baselines, as models: baseline/majority, baseline/copy.")
    say("Metrics: exact_match, jury, rouge, bertscore, FILE.py.")


@click.command()
@click.argument("scenarios", nargs=-1, metavar="[SCENARIO]...")
def fetch(scenarios: tuple[str, ...]) -> None:
    """Download the MTSamples notes into the cache.

    \b
    Example:
      minimed fetch mtsamples_procedures
    """
    pins = {name: pin for name, scenario in BUILT_IN.items() if (pin := getattr(scenario, "pin", None))}
    for name in scenarios:
        if name not in pins:
            private = ALIASES.get(name, name.partition(":")[0]) in BUILT_IN
            raise InputError(
                f"{name} is not published. Pass your own table as --data."
                if private
                else unknown("scenario", name, pins)
            )
    with Progress() as progress:
        folders = {
            name: fetch_notes(pins[name], Settings(progress=progress), credit=False) for name in scenarios or pins
        }
    for name, folder in folders.items():
        click.echo(inert(f"{name}: {folder}"))
    tell(CREDIT)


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
    with Progress() as progress:
        benchmarks = api.load(scenario, progress=progress, **flags).benchmarks
    counts = [count(benchmark, dropped) for benchmark in benchmarks]
    if as_json:
        whole = {"scenario": benchmarks[0].about.group, "instances": sum(c["instances"] for c in counts)}
        click.echo(json.dumps(counts[0] if len(counts) == 1 else whole | {"conditions": counts}, indent=2))
        return
    from minimed.cli.tables import show_conditions, show_counts

    if len(counts) == 1:
        show_counts(counts[0])
    else:
        show_conditions(counts)
    for benchmark in benchmarks if dropped else ():
        for item, reason in benchmark.dropped.items():
            click.echo(inert(f"{benchmark.name} " * (len(counts) > 1) + f"{item}: {DROPS[reason]}"))


@click.command()
@click.argument("scenario")
@options.data
@options.limit
def prompts(scenario: str, **flags: Any) -> None:
    """Print each instance as a line of JSON.

    \b
    Example:
      minimed prompts shc_bmt_med --data bmt.csv --limit 3
    """
    with Progress() as progress:
        suite = api.load(scenario, progress=progress, **flags)
    if not suite:
        raise InputError(f"{scenario} has no instances. `minimed count --dropped` says why.")
    for row in api.prompt_rows(suite):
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

    from minimed.store.cache import Cache, cache_sizes, clear_replies

    if clear:
        clear_replies()
    with closing(Cache(writable=False)) as replies:
        stored = replies.count()
    sizes = cache_sizes()
    click.echo(inert(cache_folder()))
    click.echo(f"{counted(stored, 'reply')}: {sizes.pop('replies') / 1e6:.1f} MB")
    click.echo(f"downloads: {sum(sizes.values()) / 1e6:.1f} MB")
