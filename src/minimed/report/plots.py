"""Compute the axis for the plots of means with their intervals, which templates/plots.html draws."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from minimed.results.compare.leaderboards import Leaderboard, Ranking
from minimed.results.compare.paired_tests import LeaderboardRow
from minimed.store.figures import Estimate

MAX_STEPS = 5  # between ticks, before the ends are rounded outwards
NARROWEST = 0.05  # the least share of the scale that an axis covers


@dataclass(frozen=True)
class Axis:
    """The range of scores that a plot covers, and the round values in it that are labelled."""

    low: float
    high: float
    ticks: list[float]

    def to_fraction(self, value: float) -> float:
        """Return a value's position along the axis, from 0 at `low` to 1 at `high`."""
        return (value - self.low) / (self.high - self.low)


def make_axis(
    estimates: Iterable[Estimate | LeaderboardRow],
    scale: tuple[float, float] | None,
    baselines: Iterable[float | None] = (),
) -> Axis:
    """Return an axis with round ends that covers the intervals and the baselines, and stays within the scale."""
    values = [value for estimate in estimates for value in (estimate.mean, *(estimate.ci or ()))]
    values += [baseline for baseline in baselines if baseline is not None]
    low, high = (min(values), max(values)) if values else (0, 1)
    least_width = NARROWEST * (scale[1] - scale[0] if scale else max(abs(low), abs(high)) or 1)
    padding = max(0, least_width - (high - low)) / 2
    lowest, highest = scale or (-math.inf, math.inf)
    lowest, highest = min(lowest, low), max(highest, high)
    low, high = max(lowest, low - padding), min(highest, high + padding)
    unit = 10 ** math.floor(math.log10((high - low) / MAX_STEPS))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor * MAX_STEPS >= high - low)
    ticks = [float(f"{count * step:.12g}") for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
    low, high = max(lowest, ticks[0]), min(highest, ticks[-1])
    return Axis(low, high, [tick for tick in ticks if low <= tick <= high])


def make_rankings_axis(leaderboard: Leaderboard, rankings: Sequence[Ranking]) -> Axis:
    rows = [row for ranking in rankings for row in ranking.rows]
    return make_axis(rows, leaderboard.score.scale, [ranking.trivial_score for ranking in rankings])
