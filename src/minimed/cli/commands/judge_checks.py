"""Define the commands that test whether a jury of model judges can be trusted: `audit`, `calibrate` and `rate`."""

from pathlib import Path
from typing import Any

import click

from minimed.cli import options
from minimed.cli.commands.run import show_dry_run
from minimed.cli.output.terminal import ProgressDisplay, print_message
from minimed.formatting import escape_controls, pluralize
from minimed.settings import DEFAULT_AUDIT_SIZE


@click.command(cls=options.GroupedHelpCommand)
@click.argument("scenario")
@options.make_option(
    "Data",
    "--limit",
    "N",
    f"How many instances to test the judges on.  [default: {DEFAULT_AUDIT_SIZE}]",
    type=int,
)
@options.as_json
def audit(scenario: str, as_json: bool, **flags: Any) -> None:
    """Test judges on replies of known quality.

    The replies are made from the scenario's references, so no model and no human label is needed.

    \b
    Example:
      minimed audit mtsamples_replicate --jury jury.yaml
    """
    from minimed.api import judge_checks, running
    from minimed.cli.output.judge_checks import show_audit
    from minimed.cli.output.summary import show_request_counts
    from minimed.judge_checks.audit import summarize_audit
    from minimed.options import parse_options
    from minimed.store.folder import to_json

    if flags["dry_run"]:
        show_dry_run(judge_checks.plan_audit(scenario, parse_options(flags)), as_json)
        return
    with ProgressDisplay() as progress:
        (run,) = running.execute_plans(judge_checks.plan_audit(scenario, parse_options(flags | {"progress": progress})))
    summary = summarize_audit(run)
    for warning in summary.warnings:
        print_message(f"Warning: {warning}")
    if as_json:
        click.echo(to_json(summary, indent=2))
    else:
        show_audit(summary)
    show_request_counts([run])


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--ratings",
    required=True,
    multiple=True,
    metavar="TABLE",
    help="A table with an id column and a column for each axis. Repeat it for more tables.",
)
@options.as_json
def calibrate(runs: tuple[str, ...], ratings: tuple[str, ...], as_json: bool) -> None:
    """Correct jury scores by human ratings of a sample.

    The sample must be random, as that of `minimed rate` is, and have at least 20 replies of each run.

    \b
    Example:
      minimed calibrate runs/a runs/b --ratings ratings.csv
    """
    from minimed.api import judge_checks
    from minimed.cli.output.judge_checks import show_calibration
    from minimed.store.folder import to_json

    calibration = judge_checks.calibrate(*runs, ratings=ratings)
    for warning in calibration.warnings:
        print_message(f"Warning: {warning}")
    if as_json:
        click.echo(to_json(calibration, indent=2))
    else:
        show_calibration(calibration)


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
    from minimed.importers.stored import open_model_run
    from minimed.judge_checks.calibration import MIN_RATINGS
    from minimed.judge_checks.ratings import find_juries
    from minimed.report.rating import write_rating_page

    opened = list(map(open_model_run, runs))
    response_count = write_rating_page(opened, find_juries(opened), sample, out, include_private_text)
    judged = [result for run in opened for result in run.results if result.jury]
    if min(sample, *(result.n for result in judged)) < MIN_RATINGS:
        print_message(
            f"Warning: calibrate needs {MIN_RATINGS} rated replies of each run and scenario, and this page has fewer."
        )
    if any(result.about.private for result in judged):
        print_message("Warning: The page holds private notes.")
    print_message(
        f"The page has {pluralize(response_count, 'reply')}. Give the file that it saves to `minimed calibrate`."
    )
    click.echo(escape_controls(out))
