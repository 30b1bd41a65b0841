"""Estimate the area under the ROC curve (AUROC) from options' probabilities, and compute ROC and calibration curves.

A label is the letter of an instance's correct option. A record has probabilities if its `off_options`, the probability
mass that fell on no option, is not None.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, harmonic_mean
from typing import Any

from minimed.metrics.probabilities import AUROC, default_to_uniform
from minimed.stats.classification import is_positive
from minimed.stats.estimator import Estimator, Records
from minimed.stats.inference import EPSILON, compute_half_width, compute_wilson_interval, run_t_test
from minimed.stats.sampling import SampleDesign
from minimed.store.results import Estimate, Record

MIN_CLUSTERS_FOR_DELONG = 20


def find_rankable(records: Sequence[Record]) -> list[int]:
    """Return the positions of the records that have probabilities, and whose scenario has more than one label."""
    labels: defaultdict[str, set[str]] = defaultdict(set)
    for record in records:
        labels[record.scenario].add(record.reference)
    # `off_options` is None unless the record has probabilities.
    return [index for index, r in enumerate(records) if r.off_options is not None and len(labels[r.scenario]) > 1]


def estimate_auroc(records: Sequence[Record]) -> Estimate | None:
    """Return the AUROC and its 95% confidence interval, or None if no record can be ranked.

    It is the AUROC of one label against the rest, averaged over the labels that occur, and then over the scenarios.
    With A as the AUROC, DeLong's standard error, and n from `_count_rarest_label`, the interval is:

        inverse_logit(logit(A) +/- t(0.975, min(df, n - 1)) * standard_error / (A * (1 - A)))

    If n is under 20, the standard error is 0, or A is 0 or 1, it is Wilson's interval for a proportion A of n.
    """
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
    logit, half_width = math.log(mean / (1 - mean)), compute_half_width(sample_mean) / (mean * (1 - mean))
    return Estimate(mean, (_inverse_logit(logit - half_width), _inverse_logit(logit + half_width)))


def compute_placements(records: Sequence[Record]) -> list[float]:
    """Return a value for each instance, such that a scenario's mean value is its AUROC.

    The variance of the values gives DeLong's standard error. Each is the mean of `_compute_one_vs_rest` over the
    scenario's labels.
    """
    positions: defaultdict[str, list[int]] = defaultdict(list)
    for index, record in enumerate(records):
        positions[record.scenario].append(index)
    values: dict[int, float] = {}
    for scenario_positions in positions.values():
        scenario_records = [records[index] for index in scenario_positions]
        by_label = [
            _compute_one_vs_rest(scenario_records, label)
            for label in sorted({record.reference for record in scenario_records})
        ]
        values |= dict(zip(scenario_positions, map(fmean, zip(*by_label, strict=True)), strict=True))
    return [values[index] for index in range(len(records))]


def _compute_one_vs_rest(records: Sequence[Record], label: str) -> list[float]:
    """Return the AUROC of one label against the rest, plus each instance's influence on it.

    Instances are ranked by the probability given to this label. The placement V of an instance with the label is the
    fraction of those without it that rank lower. For an instance without the label, it is the fraction of those with it
    that rank higher. Then:

        A = mean of V over the instances with the label
        value = A + (V - A) / f

    Here f is the fraction of all instances that are on the same side as this one, with the label or without it.
    """
    import numpy as np

    scores = np.array([default_to_uniform(record.probabilities, record.options).get(label, 0.0) for record in records])
    has_label = np.array([record.reference == label for record in records])
    placements = np.where(
        has_label,
        _compute_fraction_below(scores, scores[~has_label]),
        1 - _compute_fraction_below(scores, scores[has_label]),
    )
    area = placements[has_label].mean()
    values: list[float] = (
        area + (placements - area) / np.where(has_label, has_label.mean(), 1 - has_label.mean())
    ).tolist()
    return values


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

    def run_test(self, a: Records, b: Records, changes: Sequence[float]) -> tuple[float, str]:
        return run_t_test(self.make_sample_design(a).estimate_mean(changes)), "delong"


AUROC_ESTIMATOR = _AurocEstimator(AUROC)


def _inverse_logit(value: float) -> float:
    return 0.5 + math.tanh(value / 2) / 2


SENSITIVITIES = (0.8, 0.9, 0.95)  # the targets for which a threshold is suggested
BINS = 10  # in the calibration curve


@dataclass(frozen=True)
class Threshold:
    """The highest probability threshold that reaches a target sensitivity.

    Attributes:
        target_sensitivity: The target sensitivity.
        probability: An instance is flagged as positive if the positive option's probability is at least this.
        sensitivity: The sensitivity that this threshold gives.
        specificity: The specificity that this threshold gives.
    """

    target_sensitivity: float
    probability: float
    sensitivity: float
    specificity: float


@dataclass(frozen=True)
class Bin:
    """One point of a calibration curve, for the instances whose probabilities fall in one range.

    Attributes:
        probability: Their mean predicted probability of being positive.
        observed: The fraction of them that are positive.
        n: How many there are.
    """

    probability: float
    observed: float
    n: int


@dataclass(frozen=True)
class Curves:
    """The ROC curve, suggested thresholds and calibration curve that a report shows for one scenario."""

    roc: list[tuple[float, float]]  # (false positive rate, true positive rate) at each threshold
    thresholds: list[Threshold]
    calibration: list[Bin]


def compute_curves(records: Sequence[Record]) -> Curves | None:
    """Return the curves for one scenario's records, from the probability of the positive option.

    Return None unless the records have probabilities, and include both positive and negative instances.
    """
    are_positive = [is_positive(record) for record in records]
    if records[0].off_options is None or len(set(are_positive)) < 2:
        return None
    from sklearn.metrics import roc_curve

    probabilities = [
        default_to_uniform(record.probabilities, record.options).get(record.positive, 0.0) for record in records
    ]
    false_positive_rates, true_positive_rates, cutoffs = (
        values.tolist() for values in roc_curve(are_positive, probabilities, drop_intermediate=False)
    )
    thresholds = []
    for target in SENSITIVITIES:
        index = next(index for index, rate in enumerate(true_positive_rates) if rate >= target)
        thresholds.append(
            Threshold(target, cutoffs[index], true_positive_rates[index], 1 - false_positive_rates[index])
        )
    return Curves(
        list(zip(false_positive_rates, true_positive_rates, strict=True)),
        thresholds,
        _bin_probabilities(probabilities, are_positive),
    )


def _bin_probabilities(probabilities: Sequence[float], are_positive: Sequence[bool]) -> list[Bin]:
    """Return the calibration curve, from bins of equal width. Empty bins are left out."""
    bins: list[list[int]] = [[] for _ in range(BINS)]
    for index, probability in enumerate(probabilities):
        bins[min(BINS - 1, int(probability * BINS))].append(index)
    return [
        Bin(fmean(probabilities[i] for i in members), fmean(are_positive[i] for i in members), len(members))
        for members in bins
        if members
    ]
