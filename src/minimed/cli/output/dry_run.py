"""Print the estimates of `--dry-run` in the terminal."""

from collections.abc import Sequence
from typing import Any

from minimed.engine.dry_run import DryRun, ModelEstimate
from minimed.render.terminal import print_tables, print_text
from minimed.scenarios.medhelm import describe_skipped
from minimed.tables import Column, Table


def show_dry_runs(dry_runs: Sequence[DryRun], prompt_names: Sequence[str]) -> None:
    """Print each model's expected requests, tokens and cost, and which hosts would get which data.

    There is one dry run for each candidate model and `--prompt`. They all have the same instances and the same judges.
    """
    models = _group_by_model(dry_runs)
    rows = list(map(_make_row, models))
    for row, name in zip(rows, prompt_names, strict=False):  # the candidates come first
        row[0] += f" ({name})" if len(set(prompt_names)) > 1 else ""
    if len(dry_runs[0].instances) > 1 and len(models) > 1:
        rows.append(["total", *_make_row([estimate for estimates in models for estimate in estimates])[1:]])
    instances, skipped = list(dry_runs[0].instances.items()), list(describe_skipped(dry_runs[0].skipped))
    counts = [Column(title, "count") for title in ("Cached", "Requests", "Tokens in", "Max out")]
    print_tables(
        Table("", [Column("Scenario"), Column("Instances", "count")], instances, skipped),
        Table("", [Column("Model"), *counts, Column("Cost", "dollars")], rows),
    )
    print_text("")
    for estimate, *_ in models:
        data = ", ".join(f"{name} ({privacy})" for name, privacy in estimate.data.items())
        print_text(f"{' and '.join(estimate.hosts) or 'This process'} would get {data} for {estimate.model}.")
    print_text("Tokens are estimated at four characters each. Nothing was sent.")
    if any(estimate.cost for estimate, *_ in models):
        print_text("The lower cost is for empty responses, and the higher for the longest allowed.")


def _group_by_model(dry_runs: Sequence[DryRun]) -> list[Sequence[ModelEstimate]]:
    """Return the estimates of each model: a candidate has one, and a judge has one in every run."""
    candidates = [[one] for dry_run in dry_runs for one in dry_run.models if one.role == "candidate"]
    judges_by_run = [[one for one in dry_run.models if one.role != "candidate"] for dry_run in dry_runs]
    return [*candidates, *zip(*judges_by_run, strict=True)]


def _make_row(estimates: Sequence[ModelEstimate]) -> list[Any]:
    """Return one model's row, summed over its estimates."""
    counts = [[one.cached, one.requests, one.input_tokens, one.max_output_tokens] for one in estimates]
    min_costs, max_costs = [one.input_cost for one in estimates], [one.cost for one in estimates]
    # One unknown price makes a sum unknown.
    costs = tuple(None if None in amounts else sum(filter(None, amounts)) for amounts in (min_costs, max_costs))
    return [estimates[0].model, *map(sum, zip(*counts, strict=True)), costs]
