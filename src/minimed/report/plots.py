"""Interval plots as plain values. templates/plots.html draws them, in the page and in a figure of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

from minimed.analysis.compare.leaderboards import Leaderboard, Ranking
from minimed.analysis.compare.paired_tests import LeaderboardRow

TICKS = 5


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[float]:
        return [self.low + step * (self.high - self.low) / (TICKS - 1) for step in range(TICKS)]


def make_axis(board: Leaderboard) -> Axis:
    """The metric's whole scale, so that no gap looks larger than it is."""
    standings = [standing for ranking in (board.ranking, *board.conditions) for standing in ranking.standings]
    ends = [end for standing in standings for end in standing.ci or (standing.mean,)]
    return Axis(*(board.score.scale or (min(0, *ends), max(1, *ends))))


def sort_like_leaderboard(board: Leaderboard, ranking: Ranking) -> Sequence[LeaderboardRow]:
    """A condition's runs as the board ranks them, so that a line's place tells whose it is without its colour."""
    places = {standing.run: place for place, standing in enumerate(board.ranking.standings)}
    return sorted(ranking.standings, key=lambda standing: places[standing.run])
