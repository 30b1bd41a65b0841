"""The commands that ask models."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from minimed import api
from minimed.cli import options
from minimed.cli.terminal import Progress, tell
from minimed.errors import InputError
from minimed.settings import Settings, settings_from

if TYPE_CHECKING:
    from minimed.runs.plan import Plan


@click.command()
@click.argument("scenarios", nargs=-1, required=True, metavar="SCENARIO...")
@click.option("--model", required=True, metavar="MODEL", help="The candidate, as provider/name.")
@click.option("--reasoning", is_flag=True, help="Give a model that thinks 4,000 tokens.")
@click.option("--max-tokens", type=int, metavar="N", help="The reply's budget.  [default: 1 for a letter, else 512]")
@click.option("--probabilities", is_flag=True, help="Get each option's probability, for AUROC and the Brier score.")
@click.option("--system", metavar="TEXT", help="A system prompt for the candidate.")
@click.option(
    "--param", "params", metavar="KEY=VALUE", multiple=True, help="For its requests, such as temperature=0.7."
)
@options.data
@options.limit
@options.columns
@options.grading
@options.running
def run(scenarios: tuple[str, ...], model: str, **flags: Any) -> None:
    """Run a model on scenarios. The same command resumes.

    \b
    Examples:
      minimed run clear --data tables/ --model openai/llama3.2 \\
          --base-url http://localhost:11434/v1
      minimed run mtsamples_procedures --model openai/gpt-4.1 --jury jury.yaml
    """
    _carry_out(partial(api.plan_run, scenarios, model), **flags)


@click.command()
@click.argument("source", metavar="RUN|SCENARIO")
@click.option("--predictions", metavar="PATH", help="A table with id and response, or a HELM run folder.")
@options.data
@options.limit
@options.columns
@options.grading
@options.running
def score(source: str, predictions: str | None, **flags: Any) -> None:
    """Score a stored run again, or replies made elsewhere.

    \b
    Examples:
      minimed score runs/mine --jury jury.yaml
      minimed score shc_bmt_med --data bmt.csv --predictions replies.csv
    """
    _carry_out(partial(api.plan_scoring, source, predictions), **flags)


def _carry_out(planner: Callable[[Settings, bool], Plan], as_json: bool, dry_run: bool = False, **flags: Any) -> None:
    from minimed.cli.summaries import show_notes, show_summary
    from minimed.runs.execution import execute
    from minimed.store.folder import to_json

    if dry_run:
        _show_dry_run(planner(settings_from(flags), True), as_json)
        return
    with Progress() as progress:
        run, error = execute(planner(settings_from(flags | {"progress": progress}), False))
    if as_json:
        click.echo(to_json(run.summary, indent=2))
    elif run.summary.complete:
        show_summary(run.summary)
    if error:
        raise error
    show_notes(run.summary)


def _show_dry_run(plan: Plan, as_json: bool) -> None:
    from minimed.cli.forecasts import show_forecasts
    from minimed.runs.forecast import forecast
    from minimed.store.folder import to_json

    expected = forecast(plan)
    if as_json:
        click.echo(to_json(expected, indent=2))
    else:
        show_forecasts([expected])
    for warning in expected.warnings:
        tell(f"Warning: {warning}")
    if expected.refused:
        raise InputError("\n".join(expected.refused))
