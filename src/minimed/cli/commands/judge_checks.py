"""Define the commands that test whether a jury of model judges can be trusted: `audit`, `calibrate` and `rate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from minimed.cli import options
from minimed.cli.commands.run import show_dry_run
from minimed.cli.output.terminal import print_json, print_line, print_message, print_warnings
from minimed.errors import InputError
from minimed.formatting import pluralize
from minimed.settings import DEFAULT_AUDIT_SIZE

if TYPE_CHECKING:
    from minimed.judge_checks.audit import Audit
    from minimed.judge_checks.calibration import Calibration
    from minimed.store.run import Run
    from minimed.tables import Table


@click.command(cls=options.GroupedHelpCommand)
@click.argument("scenario")
@options.make_option(
    "Data", "--limit", "N", f"How many instances to test the judges on.  [default: {DEFAULT_AUDIT_SIZE}]", type=int
)
@options.as_json
def audit(scenario: str, as_json: bool, **flags: Any) -> None:
    """Test judges on responses of known quality.

    The responses are made from the scenario's references, so no model and no human label is needed. For the metric
    facts, errors are planted in the scenario's responses.

    \b
    Example:
      minimed audit mtsamples_replicate --jury jury.yaml
    """
    from minimed.api import judge_checks, running
    from minimed.cli.output.summary import show_request_counts
    from minimed.judge_checks.audit import make_audit_tables, summarize_audit
    from minimed.render.terminal import print_text

    if flags["dry_run"]:
        show_dry_run(partial(judge_checks.plan_audit, scenario), flags, as_json)
        return
    with options.parse_with_progress(flags) as parsed:
        (run,) = running.execute_plans(judge_checks.plan_audit(scenario, parsed))
    summary = summarize_audit(run)
    if summary.jury and not as_json:
        instances = pluralize(summary.instances, "instance")
        print_text(f"{summary.scenario}: each altered response's score minus its base's, on {instances}\n")
    _show_check(summary, list(make_audit_tables(summary)), as_json)
    show_request_counts([run])


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--ratings",
    required=True,
    multiple=True,
    metavar="TABLE",
    help="A table with an id column and a column for each axis, or a marked sheet. Repeat it for more tables.",
)
@options.as_json
def calibrate(runs: tuple[str, ...], ratings: tuple[str, ...], as_json: bool) -> None:
    """Correct jury scores by human ratings of a sample.

    The sample must be random, as that of `minimed rate` is, and have at least 20 responses of each run. For the metric
    facts, it gives the judge's sensitivity, specificity and kappa.

    \b
    Example:
      minimed calibrate runs/a runs/b --ratings ratings.csv
    """
    from minimed.api import judge_checks
    from minimed.judge_checks.calibration import make_calibration_tables

    calibration = judge_checks.calibrate(*runs, ratings=ratings)
    _show_check(calibration, [table for one in calibration.results for table in make_calibration_tables(one)], as_json)


def _show_check(check: "Audit | Calibration", tables: "list[Table]", as_json: bool) -> None:
    from minimed.render.terminal import print_tables, print_text

    if as_json:
        print_json(check)
    else:
        print_tables(*tables)
        print_text("", *check.conclusions)
    print_warnings(*check.warnings)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option(
    "--sample",
    type=click.IntRange(1),
    default=60,
    metavar="N",
    help="Responses from each run and scenario.  [default: 60]",
)
@click.option("--out", required=True, type=Path, metavar="FILE", help="An .html page, or a .csv sheet for facts.")
@click.option("--include-private-text", is_flag=True, help="Put private notes and responses in the page.")
def rate(runs: tuple[str, ...], sample: int, out: Path, include_private_text: bool) -> None:
    """Write a page on which a clinician grades responses, blind.

    It saves a table for `minimed calibrate`. For the metric facts, write a .csv sheet of statements to mark instead.

    \b
    Example:
      minimed rate runs/a runs/b --out rate.html
    """
    from minimed.importers.stored import open_model_run
    from minimed.judge_checks.fact_marks import has_statements

    opened = list(map(open_model_run, runs))
    has_jury = any(result.jury for run in opened for result in run.results)
    is_sheet = any(map(has_statements, opened)) and (out.suffix.lower() == ".csv" or not has_jury)
    (_write_sheet if is_sheet else _write_page)(opened, sample, out, include_private_text)
    print_line(out)


def _write_page(runs: "list[Run]", sample: int, out: Path, include_private_text: bool) -> None:
    from minimed.judge_checks.ppi import MIN_RATINGS
    from minimed.judge_checks.ratings import find_juries
    from minimed.report.rating import write_rating_page

    count = write_rating_page(runs, find_juries(runs), sample, out, include_private_text)
    judged = [result for run in runs for result in run.results if result.jury]
    if min(sample, *(result.n for result in judged)) < MIN_RATINGS:
        print_warnings(f"calibrate needs {MIN_RATINGS} rated responses of each run and scenario. This page has fewer.")
    if any(result.about.private for result in judged):
        print_warnings("The page holds private notes.")
    print_message(f"The page has {pluralize(count, 'response')}. Give the file that it saves to `minimed calibrate`.")


def _write_sheet(runs: "list[Run]", sample: int, out: Path, include_private_text: bool) -> None:
    from minimed.judge_checks.fact_marks import make_sheet
    from minimed.render.csv import format_csv
    from minimed.report.overwriting import write_output

    if out.suffix.lower() != ".csv":
        raise InputError(f"{out}: the statements that `facts` checked are marked in a sheet. End the name in .csv.")
    rows = make_sheet(runs, sample, include_private_text)
    write_output(out, "sheet of statements", format_csv(rows))
    if any(result.about.private for run in runs for result in run.results):
        print_warnings("The sheet holds private notes.")
    print_message(
        f"The sheet has {pluralize(len(rows), 'statement')}. Under `supported`, put yes if the source supports all of "
        "one, no if it does not, or skip if it claims nothing. Then give the file to `minimed calibrate`."
    )
