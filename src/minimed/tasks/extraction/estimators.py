"""Estimate the precision, recall and F1 of one extracted field, and their change between two runs.

Each is a ratio R = sum(y) / sum(x) over the notes in which the field is labelled. A note's y is its number of correct
values. Its x is its number of extracted values for precision, of expected values for recall, and their mean for F1.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from minimed.graders.grader import declare_score
from minimed.stats.bounds import BoundedSample, Interval
from minimed.stats.estimator import RatioEstimator, Records
from minimed.stats.inference import ALPHA, estimate_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import Estimate, Figure, make_figures
from minimed.store.results import Record, average_over_trials, count_instances
from minimed.types import Counts

PROPORTION = declare_score("", proportion=True)
BOUNDS_PER_SIDE = 4  # in `bound_change`: two for the old ratio, one for the change and one for the denominator


@dataclass(frozen=True)
class FieldEstimator(RatioEstimator):
    """Estimates one ratio of one field.

    `weights` says how often the extracted and the expected values count in the denominator. F1 counts both, so it also
    counts each correct value twice.
    """

    field: str
    weights: tuple[int, int]

    def _make_fraction(self, record: Record) -> tuple[int, int]:
        """Return one note's numerator and denominator."""
        counts, (of_extracted, of_expected) = record.counts[self.field], self.weights
        return sum(self.weights) * counts.correct, of_extracted * counts.extracted + of_expected * counts.expected

    def count(self, records: Records) -> Any:
        import numpy as np

        return np.array(list(map(self._make_fraction, records)), dtype=float).reshape(-1, 1, 2)

    def select_positions(self, *runs: Records) -> Sequence[int]:
        """Return the notes in which the field is labelled, or none if the denominator of any run is 0."""
        labelled = [index for index, record in enumerate(runs[0]) if self.field in record.counts]
        has_ratio = (any(self._make_fraction(run[index])[1] for index in labelled) for run in runs)
        return labelled if all(has_ratio) else []

    def estimate(self, records: Records) -> Estimate | None:
        """Return the ratio with the interval of a proportion. The values of one note, or patient, form a cluster."""
        values: list[float] = []
        clusters: list[Hashable] = []
        for record, cluster in zip(records, self.make_sample_design(records).clusters, strict=True):
            right, total = self._make_fraction(record)
            values += [1.0] * right + [0.0] * (total - right)
            clusters += [cluster] * total
        return estimate_ci(PROPORTION, values, SampleDesign([""] * len(values), clusters)) if values else None

    def list_outcomes(self, records: Records) -> list[float]:
        """Return minus each note's number of errors."""
        return [float(right - total) for right, total in map(self._make_fraction, records)]

    def bound_change(self, old: Records, new: Records, copies: float = 1) -> Interval:
        """Bound the change in the ratio.

        For recall, both runs have the same denominators, so the change is a plain weighted mean. Otherwise let r be the
        old run's true ratio, and let a note's weight w be the larger of its two denominators. Then, exactly:

            change = D / S
            D = sum((y_new - r * x_new) - (y_old - r * x_old)) / sum(w)
            S = sum(x_new) / sum(w)

        r, D and S are each a weighted mean with known limits, so each has a betting bound. They share the error rate
        equally (Bonferroni's correction). The result is the worst change that their bounds allow.
        """
        (y_old, x_old), (y_new, x_new) = (self.count(records)[:, 0].T for records in (old, new))
        clusters = self.make_sample_design(old).clusters

        def bound(totals: Any, weights: Any, limits: Interval, tail: float = ALPHA / 2 / BOUNDS_PER_SIDE) -> Interval:
            used = weights.nonzero()[0]
            values, shares = (totals[used] / weights[used]).clip(*limits), weights[used] / weights.sum()
            sample = BoundedSample(values.tolist(), shares.tolist(), [clusters[index] for index in used], limits)
            return sample.bound_mean(copies, tail)

        if not self.weights[0]:
            return bound(y_new - y_old, x_old, (-1, 1), ALPHA / 2)
        larger = x_old.clip(min=x_new)
        numerators = [
            end
            for ratio in bound(y_old, x_old, (0, 1))
            for end in bound((y_new - ratio * x_new) - (y_old - ratio * x_old), larger, (-1, 1))
        ]
        shares = [max(share, math.ulp(1)) for share in bound(x_new, larger, (0, 1))]
        changes = [numerator / share for numerator in numerators for share in shares]
        return max(-1.0, min(changes)), min(1.0, max(changes))


def list_field_estimators(field: str) -> list[FieldEstimator]:
    """Return the estimators of a field's precision, recall and F1, in that order."""
    weights = {"precision": (1, 0), "recall": (0, 1), "f1": (1, 1)}
    return [FieldEstimator(declare_score(f"{field}.{name}"), field, pair) for name, pair in weights.items()]


def summarize_field(field: str, records: Records) -> Iterator[Figure]:
    """Yield a field's four counts, with its precision, recall and F1."""
    labelled = [record for record in records if field in record.counts]
    totals = Counts(*map(sum, zip(*(record.counts[field] for record in labelled), strict=True)))
    trials = len({record.trial for record in records})
    means = {f"{field}.{name}": average_over_trials(total, trials) for name, total in totals._asdict().items()}
    ratios = {one.score.name: one.estimate(labelled) for one in list_field_estimators(field)}
    return make_figures({**means, **ratios}, "", count_instances(labelled))
