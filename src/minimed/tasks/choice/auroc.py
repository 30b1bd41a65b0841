"""Estimate the area under the ROC curve (AUROC) from the options' probabilities.

A label is the letter of an instance's correct option. A record has probabilities if its `off_options`, the probability
mass that fell on no option, is not None.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import harmonic_mean
from typing import Any

from minimed.stats.bounds import BoundedSample, Interval
from minimed.stats.estimator import Estimator, Records
from minimed.stats.inference import EPSILON, compute_half_width, compute_wilson_interval, run_t_test
from minimed.stats.sampling import SampleDesign, SampleMean
from minimed.store.figures import Estimate
from minimed.store.results import Record
from minimed.tasks.choice.probabilities import AUROC, default_to_uniform

MIN_CLUSTERS_FOR_DELONG = 20


def find_rankable(records: Sequence[Record]) -> list[int]:
    """Return the positions of the records that have probabilities, and whose scenario has more than one label."""
    labels: defaultdict[str, set[str]] = defaultdict(set)
    for record in records:
        labels[record.scenario].add(record.reference)
    return [index for index, r in enumerate(records) if r.off_options is not None and len(labels[r.scenario]) > 1]


def estimate_auroc(records: Sequence[Record]) -> Estimate | None:
    """Return the AUROC and its 95% confidence interval, or None if no record can be ranked.

    It is the AUROC of one label against the rest, averaged over the labels that occur, and then over the scenarios.
    With A as the AUROC, DeLong's standard error, and n from `_count_rarest_label`, the interval is:

        expit(logit(A) +/- t(0.975, min(df, n - 1)) * standard_error / (A * (1 - A)))

    If n is under 20, the standard error is 0, or A is 0 or 1, it is Wilson's interval for a proportion A of n.
    """
    from scipy.special import expit, logit

    records = [records[index] for index in find_rankable(records)]
    if not records:
        return None
    design = SampleDesign.from_records(records)
    sample_mean = design.estimate_mean(compute_placements(records))
    mean = min(1.0, max(0.0, round(sample_mean.mean, 12)))
    # DeLong's standard error is 0 for a perfect ranking, and too small when a label is rare. Wilson's interval is safe
    # there, since an AUROC's variance is at most that of a proportion among the instances of the rarer label.
    n_rarest = _count_rarest_label(records, design)
    if sample_mean.standard_error < EPSILON or n_rarest < MIN_CLUSTERS_FOR_DELONG or not 0 < mean < 1:
        return Estimate(mean, compute_wilson_interval(mean, n_rarest))
    sample_mean = replace(sample_mean, degrees_of_freedom=min(sample_mean.degrees_of_freedom, n_rarest - 1))
    half_width = compute_half_width(sample_mean) / (mean * (1 - mean))
    return Estimate(mean, (float(expit(logit(mean) - half_width)), float(expit(logit(mean) + half_width))))


def compute_placements(records: Sequence[Record]) -> list[float]:
    """Return a value for each instance, such that a scenario's mean value is its AUROC.

    The variance of the values gives DeLong's standard error. For each label, with V as in `_Ranking`:

        A = mean of V over the instances with the label
        value = A + (V - A) / f

    Here f is the fraction of the scenario's instances that are on the same side as this one, with the label or without
    it. An instance's value is the mean of these over the scenario's labels.
    """
    import numpy as np

    values = np.zeros(len(records))
    for ranking in _rank_by_label(records):
        area = ranking.placements[ranking.has_label].mean()
        values[ranking.positions] += (area + (ranking.placements - area) / ranking.side_shares) / ranking.n_labels
    return list(values.tolist())


@dataclass(frozen=True)
class _Ranking:
    """One scenario's instances, ranked by the probability given to one label. Each array has an item for each.

    The placement V of an instance with the label is the fraction of those without it that rank lower. That of an
    instance without the label is the fraction of those with it that rank higher.
    """

    positions: list[int]  # among all the records
    has_label: Any
    placements: Any
    n_labels: int  # in the scenario, each of which has a ranking

    @property
    def side_shares(self) -> Any:
        """The fraction of the instances that are on each one's side, with the label or without it."""
        share = self.has_label.mean()
        return self.has_label * share + ~self.has_label * (1 - share)


def _rank_by_label(records: Sequence[Record]) -> Iterator[_Ranking]:
    """Yield a ranking for each label of each scenario."""
    import numpy as np

    by_scenario: defaultdict[str, list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        by_scenario[record.scenario].append(index)
    for positions in by_scenario.values():
        members = [records[index] for index in positions]
        labels = sorted({record.reference for record in members})
        for label in labels:
            scores = np.array([default_to_uniform(r.probabilities, r.options).get(label, 0.0) for r in members])
            has_label = np.array([record.reference == label for record in members])
            placements = np.where(
                has_label,
                _compute_fraction_below(scores, scores[~has_label]),
                1 - _compute_fraction_below(scores, scores[has_label]),
            )
            yield _Ranking(positions, has_label, placements, len(labels))


def _compute_fraction_below(scores: Any, others: Any) -> Any:
    """Return, for each score, the fraction of `others` that are lower. A tie counts as half."""
    import numpy as np

    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))


def _count_rarest_label(records: Sequence[Record], design: SampleDesign) -> float:
    """Return the number of clusters that have the rarest label, combined over the scenarios.

    With H scenarios, whose rarest labels are each in r clusters, it is H^2 / sum(1 / r). That is sum(r) if all r are
    equal.
    """
    clusters = {(r.scenario, r.reference, cluster) for r, cluster in zip(records, design.clusters, strict=True)}
    counts = Counter((scenario, label) for scenario, label, _ in clusters)
    rarest = [min(n for (scenario, _), n in counts.items() if scenario == name) for name in design.members]
    return len(rarest) * harmonic_mean(rarest)


class _AurocEstimator(Estimator):
    """Compares two runs by AUROC, with DeLong's test."""

    def select_positions(self, *runs: Records) -> Sequence[int]:
        return find_rankable(runs[0])

    def estimate(self, records: Records) -> Estimate | None:
        return estimate_auroc(records)

    def list_values(self, records: Records) -> list[float]:
        return compute_placements(records)

    def list_outcomes(self, records: Records) -> list[float]:
        """Return the probability that each response gave to the correct option."""
        return [default_to_uniform(record.probabilities, record.options)[record.reference] for record in records]

    def estimate_change(self, records: Records, changes: Sequence[float]) -> SampleMean:
        """Return the difference with DeLong's standard error, which rests on the n clusters of the rarest label.

        So it has at most n - 1 degrees of freedom, and its variance gets the usual correction of n / (n - 1).
        """
        design = self.make_sample_design(records)
        change, n = design.estimate_mean(changes), _count_rarest_label(records, design)
        if n <= 1:
            return SampleMean(change.mean, 0.0, 0)
        standard_error = change.standard_error * math.sqrt(n / (n - 1))
        return SampleMean(change.mean, standard_error, min(change.degrees_of_freedom, n - 1))

    def run_test(self, a: Records, b: Records, changes: Sequence[float]) -> tuple[float, str]:
        """Return DeLong's p-value, but at least 2 / 2^n: the chance that n clusters all favour one of equal runs."""
        n = _count_rarest_label(a, self.make_sample_design(a))
        return max(run_t_test(self.estimate_change(a, changes)), min(1.0, 2.0 ** (1 - n))), "delong"

    def bound_change(self, old: Records, new: Records, copies: float = 1) -> Interval:
        """Bound the change in AUROC by way of the changes in the instances' placements, which lie between -1 and 1.

        The mean change D is the same among the instances with a label as among those without it. To first order, the
        error of D is the sum of the sampling errors of those two means (Hoeffding's decomposition). That is twice the
        error of their average, which is a weighted mean and has a betting bound B. So:

            bound = D + 2 * (B - D)
        """
        values: list[float] = []
        weights: list[float] = []
        clusters: list[Hashable] = []
        design = self.make_sample_design(old)
        for before, after in zip(_rank_by_label(old), _rank_by_label(new), strict=True):
            side_sizes = before.side_shares * len(before.positions)
            values += (after.placements - before.placements).tolist()
            weights += (1 / (2 * side_sizes * before.n_labels * len(design.members))).tolist()
            clusters += [design.clusters[index] for index in before.positions]
        change = math.fsum(value * weight for value, weight in zip(values, weights, strict=True))
        low, high = BoundedSample(values, weights, clusters, (-1, 1)).bound_mean(copies)
        return max(-1.0, 2 * low - change), min(1.0, 2 * high - change)


AUROC_ESTIMATOR = _AurocEstimator(AUROC)
