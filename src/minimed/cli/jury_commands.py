"""The commands that test a jury."""

from pathlib import Path
from typing import Any

import click

from minimed.api import juries, running
from minimed.cli import options
from minimed.cli.run_commands import show_dry_run
from minimed.cli.terminal import Progress, inert, tell
from minimed.errors import counted
from minimed.options import settings_from


@click.command(cls=options.ByTopic)
@click.argument("scenario")
@options.option(options.DATA, "--limit", "N", f"The instances to alter.  [default: {juries.AUDITED}]", type=int)
@options.together(options.servers, options.data, options.truncate, options.cluster, options.judges, options.running)
def audit(scenario: str, as_json: bool, dry_run: bool, **flags: Any) -> None:
    """Test judges on replies of known quality.

    The replies are made from the scenario's references, so no model and no human label is needed.

    \b
    Example:
      minimed audit mtsamples_replicate --jury jury.yaml
    """
    from minimed.analysis.audit import audit_of
    from minimed.cli.juries import show_audit
    from minimed.cli.summaries import show_traffic
    from minimed.store.folder import to_json

    if dry_run:
        show_dry_run(juries.plan_audit(scenario, settings_from(flags), dry=True), as_json)
        return
    with Progress() as progress:
        (run,) = running.executed(juries.plan_audit(scenario, settings_from(flags | {"progress": progress})))
    found = audit_of(run)
    for warning in found.warnings:
        tell(f"Warning: {warning}")
    if as_json:
        click.echo(to_json(found, indent=2))
    else:
        show_audit(found)
    show_traffic([run])


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--ratings", required=True, multiple=True, metavar="TABLE", help="With id and each axis. Repeat for more."
)
@options.as_json
def calibrate(runs: tuple[str, ...], ratings: tuple[str, ...], as_json: bool) -> None:
    """Correct jury scores by human ratings of a sample.

    The sample must be random, as that of `minimed rate` is, and have at least 20 replies of each run.

    \b
    Example:
      minimed calibrate runs/a runs/b --ratings ratings.csv
    """
    from minimed.cli.juries import show_calibration
    from minimed.store.folder import to_json

    found = juries.calibrate(*runs, ratings=ratings)
    for warning in found.warnings:
        tell(f"Warning: {warning}")
    if as_json:
        click.echo(to_json(found, indent=2))
    else:
        show_calibration(found)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--sample",
    type=click.IntRange(1),
    default=60,
    metavar="N",
    help="Replies from each run and scenario.  [default: 60]",
)
@click.option("--out", required=True, type=Path, metavar="FILE.html", help="The page, which works offline.")
@click.option("--include-private-text", is_flag=True, help="Put private notes and replies in the page.")
def rate(runs: tuple[str, ...], sample: int, out: Path, include_private_text: bool) -> None:
    """Write a page on which a clinician grades replies, blind.

    It saves a table for `minimed calibrate`.

    \b
    Example:
      minimed rate runs/a runs/b --out rate.html
    """
    from minimed.analysis.calibration import FEWEST
    from minimed.importers.ratings import shared_jury
    from minimed.importers.stored import open_result
    from minimed.report.rating import write_rating_page

    opened = list(map(open_result, runs))
    replies = write_rating_page(opened, shared_jury(opened), sample, out, include_private_text)
    judged = [result for run in opened for result in run.results if result.jury]
    if min(sample, *(result.n for result in judged)) < FEWEST:
        tell(f"Warning: calibrate needs {FEWEST} rated replies of each run and scenario, and this page has fewer.")
    if any(result.about.private for result in judged):
        tell("Warning: The page holds private notes.")
    tell(f"The page has {counted(replies, 'reply')}. Give the file that it saves to `minimed calibrate`.")
    click.echo(inert(out))
