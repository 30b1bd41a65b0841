"""Define the commands that produce a scored run: `run`, `score` and `demo`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from minimed.cli import options
from minimed.cli.output.terminal import print_json, print_warnings
from minimed.errors import InputError

if TYPE_CHECKING:
    from minimed.engine.plan import Plan
    from minimed.options import Options
    from minimed.store.run import Run

    Planner = Callable[[Options], list[Plan]]


@click.command(cls=options.GroupedHelpCommand)
@click.argument("scenarios", nargs=-1, required=True, metavar="SCENARIO...")
@options.make_option(
    "Models",
    "--model models",
    "MODEL[@URL]",
    "The candidate, as provider/name. Repeat it to rank several, each with a folder inside --out.",
    required=True,
    multiple=True,
)
@options.as_json
def run(scenarios: tuple[str, ...], models: tuple[str, ...], **flags: Any) -> int:
    """Run models on scenarios. The same command resumes.

    \b
    Examples:
      minimed run clear --data tables/ --model openai/llama3.2 \\
          --base-url http://localhost:11434/v1
      minimed run mtsamples_procedures --model openai/NAME --jury jury.yaml
      minimed run medhelm --model openai/NAME --limit 100 --dry-run
    """
    from minimed.api.running import plan_run

    return _run_and_show(partial(plan_run, scenarios, models), **flags)


@click.command(cls=options.GroupedHelpCommand)
@click.argument("source", metavar="RUN|SCENARIO")
@options.make_option("Models", "--predictions", "PATH", "A table with id and response, or a HELM run folder.")
@options.as_json
def score(source: str, predictions: str | None, **flags: Any) -> int:
    """Score a stored run again, or responses made elsewhere.

    \b
    Examples:
      minimed score runs/mine --jury jury.yaml
      minimed score shc_bmt_med --data bmt.csv --predictions responses.csv
    """
    from minimed.api.running import plan_scoring

    return _run_and_show(partial(plan_scoring, source, predictions), **flags)


@click.command()
@click.option("--out", metavar="DIR", help="The run folder.  [default: under runs/]")
@click.option("--offline", is_flag=True, help="Download nothing.")
@options.as_json
def demo(out: str | None, offline: bool, as_json: bool) -> None:
    """Try unit tests and five scenarios with small local models.

    Runs on bundled synthetic notes, with no key and no server. The first run downloads about 1.8 GB of models.

    \b
    Example:
      minimed demo
    """
    from minimed.cli.demo import run_demo

    run_demo(out, offline, as_json)


def _run_and_show(planner: Planner, as_json: bool, **flags: Any) -> int:
    """Plan the runs, execute them, print their results and return the exit code. A dry run prints only an estimate.

    If any run failed, its error is raised after the available results have been printed.
    """
    from minimed.cli.output.summary import show_request_counts, show_requirements
    from minimed.engine.execution import combine_errors, execute

    if flags["dry_run"]:
        show_dry_run(planner, flags, as_json)
        return 0
    with options.parse_with_progress(flags) as parsed:
        outcomes = execute(planner(parsed))
    runs = [outcome.run for outcome in outcomes if outcome.run]
    if len(outcomes) > 1:
        _show_runs(runs, as_json)
    elif runs:
        _show_run(runs[0], as_json)
    if not as_json:
        show_requirements(runs)
    if error := combine_errors(outcomes):
        raise error
    show_request_counts(runs)
    return 0 if all(requirement.passed for run in runs for requirement in run.summary.requirements) else 1


def _show_run(run: Run, as_json: bool) -> None:
    """Print a run's summary and warnings. For an incomplete run, only the JSON summary is printed, if asked for."""
    from minimed.cli.output.overview import show_medhelm_run
    from minimed.cli.output.summary import show_summary, show_warnings
    from minimed.results.diagnostics.results import list_run_notices

    if as_json:
        print_json(run.summary)
    elif run.summary.is_of_medhelm:
        show_medhelm_run(run.summary)
    elif run.summary.complete:
        show_summary(run.summary)
    if run.summary.complete:
        show_warnings(list_run_notices(run.summary), is_complete=as_json)


def _show_runs(runs: Sequence[Run], as_json: bool) -> None:
    """Print several models' results. Complete runs are ranked, or shown one by one if they cannot be compared."""
    from minimed.cli.output.comparison import show_comparison
    from minimed.cli.output.overview import show_suite_limits
    from minimed.cli.output.summary import show_warnings
    from minimed.importers.stored import open_comparable
    from minimed.results.compare.compare import compare_runs

    complete = [run for run in runs if run.summary.complete]
    comparison = None
    if len(complete) > 1:
        try:
            comparison = compare_runs(list(map(open_comparable, complete)), with_hashes=as_json)
        except InputError as error:  # for example, a judge's server changed its model in mid-run
            print_warnings(f"The runs cannot be compared. {error}")
    if as_json:
        print_json({"runs": [run.summary for run in runs], "comparison": comparison})
        show_warnings(comparison.notices if comparison else (), is_complete=True)
    elif comparison:
        show_comparison(comparison, is_after_run=True)
        if complete[0].summary.is_of_medhelm:
            show_suite_limits([run.summary for run in complete])
    else:
        for run in complete:
            _show_run(run, as_json=False)


def show_dry_run(planner: Planner, flags: Mapping[str, Any], as_json: bool) -> None:
    """Print what the plans would send and cost. Then raise InputError if the privacy rules would stop a run."""
    from minimed.cli.output.dry_run import show_dry_runs
    from minimed.engine.dry_run import estimate_run

    with options.parse_with_progress(flags) as parsed:
        plans = planner(parsed)
        estimates = list(map(estimate_run, plans))
    if as_json:
        print_json(estimates[0] if len(estimates) == 1 else {"runs": estimates})
    else:
        show_dry_runs(estimates, [plan.benchmarks[0].about.prompt_name for plan in plans])
    print_warnings(*dict.fromkeys(warning for estimate in estimates for warning in estimate.warnings))
    if violations := dict.fromkeys(text for estimate in estimates for text in estimate.refused):
        raise InputError("\n".join(violations))
