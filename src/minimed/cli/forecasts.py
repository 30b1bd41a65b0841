"""A dry run in the terminal."""

from collections.abc import Sequence

from minimed.cli.tables import say, show_table
from minimed.figures import dollars, tokens
from minimed.runs.forecast import Demand, Forecast


def show_forecasts(forecasts: Sequence[Forecast]) -> None:
    show_table(["scenario", ">instances"], forecasts[0].instances.items())
    say()
    candidates = [[demand] for forecast in forecasts for demand in forecast.models if demand.role == "candidate"]
    juries = [[demand for demand in forecast.models if demand.role != "candidate"] for forecast in forecasts]
    models: list[Sequence[Demand]] = [*candidates, *zip(*juries, strict=True)]
    show_table(["model", ">cached", ">requests", ">tokens in", ">most out", ">cost"], map(_row, models))
    say()
    for demand, *_ in models:
        data = ", ".join(f"{name} ({privacy})" for name, privacy in demand.data.items())
        say(f"{' and '.join(demand.hosts) or 'This process'} would get {data} for {demand.model}.")
    say("Tokens are estimated at four characters each. Nothing was sent.")
    say("A cost runs from empty replies to replies that use their whole budget.")


def _row(demands: Sequence[Demand]) -> list[str]:
    """A judge has a demand in each candidate's run."""
    counts = [[d.cached, d.requests, d.input_tokens, d.max_output_tokens] for d in demands]
    least, most = ([d.input_cost for d in demands], [d.cost for d in demands])
    costs = dict.fromkeys(dollars(None if None in each else sum(filter(None, each))) for each in (least, most))
    return [demands[0].model, *(tokens(sum(column)) for column in zip(*counts, strict=True)), " to ".join(costs)]
