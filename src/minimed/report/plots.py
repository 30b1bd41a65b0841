"""Interval plots as plain values. templates/plots.html draws them, in the page and in a figure of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

from minimed.analysis.compare.leaderboards import Leaderboard, Ranking
from minimed.analysis.compare.paired_tests import LeaderboardRow

TICK_COUNT = 5


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[float]:
        return [self.low + step * (self.high - self.low) / (TICK_COUNT - 1) for step in range(TICK_COUNT)]


def make_axis(leaderboard: Leaderboard) -> Axis:
    """The metric's whole scale, so that no gap looks larger than it is."""
    rows = [row for ranking in (leaderboard.ranking, *leaderboard.conditions) for row in ranking.standings]
    ends = [end for row in rows for end in row.ci or (row.mean,)]
    return Axis(*(leaderboard.score.scale or (min(0, *ends), max(1, *ends))))


def sort_like_leaderboard(leaderboard: Leaderboard, ranking: Ranking) -> Sequence[LeaderboardRow]:
    """A condition's runs as the board ranks them, so that a line's place tells whose it is without its colour."""
    positions = {row.run: position for position, row in enumerate(leaderboard.ranking.standings)}
    return sorted(ranking.standings, key=lambda row: positions[row.run])
