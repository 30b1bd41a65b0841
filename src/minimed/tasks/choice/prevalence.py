"""Project a screening's predictive values and its rate of alerts to a site where positives are more or less common.

With the site's prevalence p, Bayes' rule gives:

    PPV = p * hits / (p * hits + (1 - p) * false_alarms)

Here `hits` is the share of positives that are flagged, and `false_alarms` the share of negatives. NPV is alike. The
two shares get exact intervals, since a few false alarms decide the PPV. These are combined by the method of variance
estimates recovery (Zou and Donner, 2008), which treats the positives and the negatives as independent samples.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from minimed.stats.inference import estimate_exact_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import Estimate
from minimed.store.results import Record
from minimed.tasks.choice.screening import RecordPredicate, is_positive, predicts_negative, predicts_positive

BISECTIONS = 50


class _Share(NamedTuple):
    """A share of all the site's notes, and its distances to the lower and upper ends of its interval."""

    mean: float
    below: float
    above: float


def project_to_prevalence(records: Sequence[Record], prevalence: float) -> dict[str, Estimate | None]:
    """Return the estimates at this prevalence by name, or none unless the records have both positives and negatives."""
    positives, negatives = ([r for r in records if is_positive(r) == wanted] for wanted in (True, False))
    if not positives or not negatives:
        return {}
    hits, misses = (_estimate_share(positives, one, prevalence) for one in (predicts_positive, predicts_negative))
    false_alarms, cleared = (
        _estimate_share(negatives, one, 1 - prevalence) for one in (predicts_positive, predicts_negative)
    )
    alerts = hits.mean + false_alarms.mean
    low, high = alerts - math.hypot(hits.below, false_alarms.below), alerts + math.hypot(hits.above, false_alarms.above)
    return {
        "ppv": _estimate_predictive_value(hits, false_alarms),
        "npv": _estimate_predictive_value(cleared, misses),
        "alerts_per_1000": Estimate(1000 * alerts, (1000 * max(0.0, low), 1000 * min(1.0, high))),
    }


def _estimate_share(records: Sequence[Record], predicate: RecordPredicate, weight: float) -> _Share:
    """Return the share of the records for which `predicate` holds, times the weight of their class at the site."""
    estimate = estimate_exact_ci([float(predicate(record)) for record in records], SampleDesign.from_records(records))
    low, high = estimate.ci or (0.0, 1.0)
    return _Share(weight * estimate.mean, weight * (estimate.mean - low), weight * (high - estimate.mean))


def _estimate_predictive_value(right: _Share, wrong: _Share) -> Estimate | None:
    """Return right / (right + wrong), or None if the model never gives that answer."""
    if not right.mean + wrong.mean:
        return None
    mean = right.mean / (right.mean + wrong.mean)
    return Estimate(mean, (min(mean, _find_lower_limit(right, wrong)), max(mean, 1 - _find_lower_limit(wrong, right))))


def _find_lower_limit(right: _Share, wrong: _Share) -> float:
    """Return the value v at which the lower limit of (1 - v) * right - v * wrong is 0."""
    low, high = 0.0, 1.0
    for _ in range(BISECTIONS):
        v = (low + high) / 2
        limit = (1 - v) * right.mean - v * wrong.mean - math.hypot((1 - v) * right.below, v * wrong.above)
        low, high = (v, high) if limit > 0 else (low, v)
    return low
