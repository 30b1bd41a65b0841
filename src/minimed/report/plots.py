"""Compute the axis and the order of rows for plots of means with their confidence intervals.

templates/plots.html draws these plots, both in the HTML report and in the SVG figure.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from minimed.analysis.compare.leaderboards import Leaderboard, Ranking
from minimed.analysis.compare.paired_tests import LeaderboardRow

TICK_COUNT = 5


@dataclass(frozen=True)
class Axis:
    """The range of scores that a plot covers."""

    low: float
    high: float

    def to_fraction(self, value: float) -> float:
        """Return a value's position along the axis, from 0 at `low` to 1 at `high`."""
        return (value - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[float]:
        """Evenly spaced values to label, including both ends."""
        return [self.low + step * (self.high - self.low) / (TICK_COUNT - 1) for step in range(TICK_COUNT)]


def make_axis(leaderboard: Leaderboard) -> Axis:
    """Return an axis that covers the metric's whole scale, so that no gap looks larger than it is.

    If the metric declares no scale, the axis covers 0 to 1 and every interval.
    """
    rows = [row for ranking in (leaderboard.ranking, *leaderboard.conditions) for row in ranking.rows]
    ends = [end for row in rows for end in row.ci or (row.mean,)]
    return Axis(*(leaderboard.score.scale or (min(0, *ends), max(1, *ends))))


def sort_like_leaderboard(leaderboard: Leaderboard, ranking: Ranking) -> Sequence[LeaderboardRow]:
    """Return the rows of one condition's ranking in the order of the overall leaderboard.

    A condition is one benchmark in a group of benchmarks. With the same order in each, a reader can tell the runs apart
    without relying on colour.
    """
    positions = {row.run: position for position, row in enumerate(leaderboard.ranking.rows)}
    return sorted(ranking.rows, key=lambda row: positions[row.run])
