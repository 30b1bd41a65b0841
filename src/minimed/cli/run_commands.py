"""The commands that ask models."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from minimed import api
from minimed.cli import options
from minimed.cli.terminal import Progress, tell
from minimed.errors import InputError, require_extra
from minimed.scenarios.catalogue import HEADLINE, load_benchmarks
from minimed.settings import Settings, settings_from
from minimed.sources.fixtures import bundled

if TYPE_CHECKING:
    from minimed.runs.plan import Plan

DEMO_MODEL = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
DEMO_JUDGES = (DEMO_MODEL, "hf/HuggingFaceTB/SmolLM2-360M-Instruct", "hf/google/flan-t5-small")
DEMO_LIMIT, DEMO_TOKENS = 4, 48


@click.command()
@click.argument("scenarios", nargs=-1, required=True, metavar="SCENARIO...")
@click.option("--model", required=True, metavar="MODEL", help="The candidate, as provider/name.")
@click.option("--reasoning", is_flag=True, help="Give a model that thinks 4,000 tokens.")
@click.option("--max-tokens", type=int, metavar="N", help="The reply's budget.  [default: 1 for a letter, else 512]")
@click.option("--probabilities", is_flag=True, help="Get each option's probability, for AUROC and the Brier score.")
@options.data
@options.limit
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


@click.command()
@click.option("--out", metavar="DIR", help="The run folder.  [default: under runs/]")
@click.option("--offline", is_flag=True, help="Download nothing.")
@options.as_json
def demo(**flags: Any) -> None:
    """Try all five scenarios with tiny local models.

    Runs on bundled synthetic notes, with no key and no server. The first run downloads about 1.6 GB of models.

    \b
    Example:
      minimed demo
    """
    require_extra("local", "The demo")
    tell("Models this small only show the workings: their scores and verdicts mean nothing.")
    # Plans are kept short for speed. The fixtures' faults are there for the tests, and are no news here.
    benchmarks = [
        replace(b, about=replace(b.about, max_tokens=None if b.choices else DEMO_TOKENS, warnings=()))
        for b in load_benchmarks(list(HEADLINE), Settings(data=bundled("fixtures")))
    ]
    metrics = "exact_match,jury,rouge,bertscore"
    _carry_out(
        partial(api.plan_run, benchmarks, DEMO_MODEL), judges=DEMO_JUDGES, limit=DEMO_LIMIT, metrics=metrics, **flags
    )


def _carry_out(planner: Callable[[Settings, bool], Plan], as_json: bool, dry_run: bool = False, **flags: Any) -> None:
    from minimed.cli.tables import show_notes, show_summary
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
    from minimed.cli.tables import show_forecast
    from minimed.runs.forecast import forecast
    from minimed.store.folder import to_json

    expected = forecast(plan)
    if as_json:
        click.echo(to_json(expected, indent=2))
    else:
        show_forecast(expected)
    for warning in expected.warnings:
        tell(f"Warning: {warning}")
    if expected.refused:
        raise InputError("\n".join(expected.refused))
