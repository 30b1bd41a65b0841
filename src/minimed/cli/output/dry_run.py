"""A dry run in the terminal."""

from collections.abc import Sequence

from minimed.cli.output.tables import print_text, show_table
from minimed.formatting import format_count, format_dollars
from minimed.runs.dry_run import DryRun, ModelEstimate


def show_dry_runs(forecasts: Sequence[DryRun]) -> None:
    show_table(["scenario", ">instances"], forecasts[0].instances.items())
    print_text()
    candidates = [[demand] for forecast in forecasts for demand in forecast.models if demand.role == "candidate"]
    juries = [[demand for demand in forecast.models if demand.role != "candidate"] for forecast in forecasts]
    models: list[Sequence[ModelEstimate]] = [*candidates, *zip(*juries, strict=True)]
    show_table(["model", ">cached", ">requests", ">tokens in", ">most out", ">cost"], map(_row, models))
    print_text()
    for demand, *_ in models:
        data = ", ".join(f"{name} ({privacy})" for name, privacy in demand.data.items())
        print_text(f"{' and '.join(demand.hosts) or 'This process'} would get {data} for {demand.model}.")
    print_text("Tokens are estimated at four characters each. Nothing was sent.")
    print_text("A cost runs from empty replies to replies that use their whole budget.")


def _row(demands: Sequence[ModelEstimate]) -> list[str]:
    """A judge has a demand in each candidate's run."""
    counts = [[d.cached, d.requests, d.input_tokens, d.max_output_tokens] for d in demands]
    least, most = ([d.input_cost for d in demands], [d.cost for d in demands])
    costs = dict.fromkeys(format_dollars(None if None in each else sum(filter(None, each))) for each in (least, most))
    return [demands[0].model, *(format_count(sum(column)) for column in zip(*counts, strict=True)), " to ".join(costs)]
