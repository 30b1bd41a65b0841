"""How a score is estimated, and tested between two runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from minimed.stats.inference import estimate_ci, is_proportion, run_paired_test
from minimed.stats.sampling import SampleDesign
from minimed.store.results import Estimate, Record, get_score
from minimed.types import Score

Records = Sequence[Record]


@dataclass(frozen=True)
class Estimator:
    """The mean of a score that each instance has. Subclasses are the figures that only a whole result has."""

    score: Score

    def select_positions(self, *runs: Records) -> Sequence[int]:
        """The positions of the instances that it rests on. The other methods get only those."""
        rows = enumerate(zip(*runs, strict=True))
        return [index for index, row in rows if all(record.scores[self.score.name] is not None for record in row)]

    def make_design(self, records: Records) -> SampleDesign:
        return SampleDesign.from_records(records)

    def estimate(self, records: Records) -> Estimate | None:
        return estimate_ci(self.score, self.list_values(records), self.make_design(records))

    def list_values(self, records: Records) -> list[float]:
        """Their mean is the score, and their spread gives its error."""
        return [get_score(record, self.score.name) for record in records]

    def list_outcomes(self, records: Records) -> list[float]:
        """What decides an instance's win or loss."""
        return self.list_values(records)

    def run_test(self, a: Records, b: Records, changes: Sequence[float]) -> tuple[float, str]:
        return run_paired_test(changes, self.make_design(a), is_proportion(self.score, self.list_values([*a, *b])))

    def compute_step(self, records: Records) -> float:
        """How much one instance's value could well change: from right to wrong, or a quarter of the scale."""
        values = self.list_values(records)
        if is_proportion(self.score, values):
            return 1.0
        low, high = self.score.scale or (min(values), max(values))
        return (high - low) / 4

    def estimate_defined(self, records: Records) -> Estimate | None:
        chosen = [records[index] for index in self.select_positions(records)]
        return self.estimate(chosen) if chosen else None
