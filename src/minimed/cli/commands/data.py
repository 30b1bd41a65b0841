"""Define the commands that fetch and inspect data: `list`, `fetch`, `count`, `prompts` and `cache`."""

import json
from pathlib import Path
from typing import Any

import click

from minimed.cli import options
from minimed.cli.output.terminal import ProgressDisplay, print_json, print_line, print_message
from minimed.data.storage import get_cache_folder
from minimed.errors import InputError
from minimed.formatting import humanize, pluralize
from minimed.settings import DownloadSettings


@click.command("list")
@click.argument("folder", required=False, type=Path)
@options.as_json
def list_command(folder: Path | None, as_json: bool) -> None:
    """Show the scenarios and metrics, or the runs in FOLDER.

    \b
    Examples:
      minimed list
      minimed list runs
    """
    from minimed.cli.output.listing import show_listing, show_runs
    from minimed.results.listing import list_runs

    if folder and as_json:
        print_json({"runs": list_runs(folder.expanduser())})
    elif folder:
        show_runs(list_runs(folder.expanduser()))
    elif as_json:
        raise InputError("--json lists stored runs. Give their folder, as in `minimed list runs --json`.")
    else:
        show_listing()


@click.command()
@click.argument("scenarios", nargs=-1, metavar="[SCENARIO]...")
def fetch(scenarios: tuple[str, ...]) -> None:
    """Download public data into the cache. With no name, the MTSamples notes.

    `medhelm` gets all that MedHELM's benchmarks download, for a machine with no network.

    \b
    Examples:
      minimed fetch mtsamples_procedures
      minimed fetch medhelm
    """
    from minimed import registry

    public = registry.list_pins()
    names = scenarios or [name for name in registry.list_featured_names() if name in public]
    wanted = registry.list_downloads(names)
    for download in wanted:
        with ProgressDisplay() as progress:
            path = download.fetch(DownloadSettings(progress=progress))
        print_line(f"{download.name}: {path}")
    for credit in dict.fromkeys(download.credit for download in wanted if download.credit):
        print_message(credit)
    if not scenarios:
        others = ", ".join(name for name in public if name not in names)
        print_message(f"Name any of these to fetch them too: {others}. `minimed fetch medhelm` gets everything.")


@click.command("count", cls=options.OptionsCommand)
@click.argument("scenario")
@click.option("--dropped", is_flag=True, help="List each dropped file or row.")
@options.as_json
def count_command(scenario: str, dropped: bool, as_json: bool, **flags: Any) -> None:
    """Show how files or rows become instances.

    \b
    Example:
      minimed count mtsamples_replicate --subset helm
    """
    from minimed.api import loading
    from minimed.scenarios.selection import count_instances, describe_drop_reason

    with ProgressDisplay() as progress:
        suite = loading.load(scenario, progress=progress, **flags)
    benchmarks, is_medhelm = suite.benchmarks, suite.skipped is not None
    counts = [count_instances(benchmark, dropped) for benchmark in benchmarks]
    if as_json:
        name = scenario if is_medhelm else benchmarks[0].about.group
        totals = {"scenario": name, "instances": sum(c["instances"] for c in counts)}
        click.echo(json.dumps(counts[0] if len(counts) == 1 else totals | {"conditions": counts}, indent=2))
        return
    from minimed.cli.output.counts import show_conditions, show_counts

    if len(counts) == 1:
        show_counts(counts[0], benchmarks[0].about)
    elif is_medhelm:
        show_conditions(counts, "benchmark", [benchmark.name for benchmark in benchmarks])
    else:
        show_conditions(counts, benchmarks[0].about.part_kind, [humanize(one.about.part) for one in benchmarks])
    if dropped:
        for benchmark in benchmarks:
            prefix = f"{benchmark.name} " if len(benchmarks) > 1 else ""
            for item, reason in benchmark.dropped.items():
                print_line(f"{prefix}{item}: {describe_drop_reason(reason)}")


@click.command(cls=options.OptionsCommand)
@click.argument("scenario")
@click.option("--prompt", metavar="FILE", multiple=True, help="Replace the template, as in `run`.")
def prompts(scenario: str, **flags: Any) -> None:
    """Print each instance as a line of JSON.

    \b
    Example:
      minimed prompts shc_bmt_med --data bmt.csv --limit 3
    """
    from minimed.api import loading
    from minimed.scenarios.scenario import LoadContext

    if len(flags["prompt"]) > 1:
        raise InputError("`prompts` shows one --prompt at a time.")
    with options.parse_with_progress(flags) as parsed:
        suite = loading.load_selected(scenario, LoadContext(parsed, template_file=next(iter(parsed.prompt), None)))
    if not suite:
        raise InputError(f"{scenario} has no instances. `minimed count --dropped` says why.")
    for row in loading.list_prompt_rows(suite):
        click.echo(json.dumps(row))


@click.command()
@click.option("--clear", is_flag=True, help="Delete the cached responses. Run folders keep theirs.")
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
    print_line(get_cache_folder())
    click.echo(f"{pluralize(count, 'response')}: {sizes.pop('replies') / 1e6:.1f} MB")
    click.echo(f"downloads: {sum(sizes.values()) / 1e6:.1f} MB")
