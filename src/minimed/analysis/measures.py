"""How each kind of score is estimated, and tested between two runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from minimed.analysis import ranking
from minimed.analysis.sampling import Design
from minimed.analysis.statistics import estimate, is_proportion, paired_p, t_test
from minimed.metrics.probabilities import AUROC, or_even
from minimed.store.results import Estimate, Record
from minimed.types import Score


@dataclass(frozen=True)
class Measure:
    """The mean of a score that each instance has."""

    score: Score

    def counted(self, records: Sequence[Record]) -> Sequence[int]:
        """The positions of the instances that it rests on."""
        return range(len(records))

    def estimate(self, records: Sequence[Record]) -> Estimate | None:
        return estimate(self.score, self.values(records), Design.of(records))

    def values(self, records: Sequence[Record]) -> list[float]:
        """Their mean is the score, and their spread gives its error."""
        return [record.scores[self.score.name] for record in records]

    def merits(self, records: Sequence[Record]) -> list[float]:
        """What decides an instance's win or loss."""
        return self.values(records)

    def test(self, a: Sequence[Record], b: Sequence[Record], changes: Sequence[float]) -> tuple[float, str]:
        return paired_p(changes, Design.of(a), is_proportion(self.score, self.values([*a, *b])))


class _Ranking(Measure):
    def counted(self, records: Sequence[Record]) -> Sequence[int]:
        return ranking.rankable(records)

    def estimate(self, records: Sequence[Record]) -> Estimate | None:
        return ranking.auroc(records)

    def values(self, records: Sequence[Record]) -> list[float]:
        return ranking.contributions(records)

    def merits(self, records: Sequence[Record]) -> list[float]:
        return [or_even(record.probabilities, record.options)[record.reference] for record in records]

    def test(self, a: Sequence[Record], b: Sequence[Record], changes: Sequence[float]) -> tuple[float, str]:
        return t_test(Design.of(a).spread(changes)), "delong"


def measure_of(score: Score) -> Measure:
    return _Ranking(score) if score == AUROC else Measure(score)
