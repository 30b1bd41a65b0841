"""Seeded simulations of the bound that the gate uses. In each design, the true loss is exactly the margin."""

import random
from statistics import fmean

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, ndtr

from minimed.graders.exact_match import EXACT_MATCH
from minimed.stats.bounds import BoundedSample
from minimed.stats.estimator import Estimator
from minimed.store.results import Record
from minimed.tasks.choice.auroc import AUROC_ESTIMATOR
from minimed.tasks.choice.probabilities import BRIER
from minimed.tasks.choice.screening import MACRO_F1, SCREENING_ESTIMATORS
from minimed.types import Score

JURY = Estimator(Score("jury", scale=(1, 5), higher_is_better=True, kind="jury"))
ACCURACY = Estimator(EXACT_MATCH)
PPV = next(estimator for estimator in SCREENING_ESTIMATORS if estimator.score.name == "ppv")
DRAWS = 200


def scored(estimator, values, clusters=None):
    return [
        Record("s", str(n), str(clusters[n] if clusters else n), "", "", "ok", {estimator.score.name: float(value)})
        for n, value in enumerate(values)
    ]


def answered(labels, flags):
    return [
        Record("s", str(n), str(n), "BA"[int(label)], "", "ok", {}, answer="BA"[int(flag)], positive="A")
        for n, (label, flag) in enumerate(zip(labels, flags, strict=True))
    ]


def ranked(labels, logits):
    return [
        Record("s", str(n), str(n), "BA"[int(label)], "", "ok", {}, probabilities={"A": p, "B": 1 - p}, off_options=0)
        for n, (label, p) in enumerate(zip(labels, expit(logits), strict=True))
    ]


def jury_scores_fall_to_the_floor(rng, n, margin):
    return JURY, scored(JURY, [5] * n), scored(JURY, np.where(rng.random(n) < margin / 4, 1, 5))


def positives_are_missed(rng, positives, margin):
    labels = np.arange(200) < positives
    old = rng.normal(size=200) + 3 * labels
    is_missed = labels & (rng.random(200) < margin / ndtr(3 / 2**0.5))
    return AUROC_ESTIMATOR, ranked(labels, old), ranked(labels, np.where(is_missed, -9, old))


def whole_patients_go_wrong(rng, patients, margin):
    sizes = rng.choice([1, 2, 3, 20], patients, p=[0.5, 0.25, 0.15, 0.1])
    clusters = np.repeat(np.arange(patients), sizes).tolist()
    is_right = (rng.random(patients) >= margin)[clusters]
    return ACCURACY, scored(ACCURACY, [1] * len(clusters), clusters), scored(ACCURACY, is_right, clusters)


def rare_confident_misses(rng, n, margin):
    brier = Estimator(BRIER)
    return brier, scored(brier, [0.01] * n), scored(brier, np.where(rng.random(n) < margin / 0.97, 0.98, 0.01))


def rare_class_is_missed(rng, n, margin):
    def compute_loss(missed):
        return 1 - (2 * (1 - missed) / (2 - missed) + 2 * 0.95 / (2 * 0.95 + 0.05 * missed)) / 2

    labels = np.append(True, rng.random(n - 1) < 0.05)
    is_found = rng.random(n) >= brentq(lambda missed: compute_loss(missed) - margin, 0, 1)
    return MACRO_F1, answered(labels, labels), answered(labels, labels & is_found)


def false_alarms_appear(rng, n, margin):
    labels = np.arange(n) < n / 10
    return PPV, answered(labels, labels), answered(labels, labels | (rng.random(n) < margin / (1 - margin) / 9))


def rows_go_wrong(rng, n, margin):
    return ACCURACY, scored(ACCURACY, [1] * n), scored(ACCURACY, rng.random(n) >= margin)


def passes(estimator, old, new, margin):
    low, high = estimator.bound_change(old, new)
    return (-low if estimator.score.higher_is_better else high) < margin


@pytest.mark.parametrize(
    ("design", "size", "margin"),
    [
        *((jury_scores_fall_to_the_floor, n, 0.1) for n in (30, 60, 128, 500)),
        *((positives_are_missed, n, margin) for n, margin in [(10, 0.03), (20, 0.05), (100, 0.2)]),
        *((whole_patients_go_wrong, patients, margin) for patients, margin in [(60, 0.1), (200, 0.2)]),
        *((rare_confident_misses, n, margin) for n, margin in [(40, 0.03), (100, 0.02), (400, 0.03)]),
        (rare_class_is_missed, 200, 0.04),
        (false_alarms_appear, 300, 0.3),
        *((rows_go_wrong, n, 0.03) for n in (100, 200, 600)),
    ],
)
@pytest.mark.slow
def test_a_loss_as_large_as_the_margin_rarely_passes(design, size, margin):
    rng = np.random.default_rng(0)
    assert fmean(passes(*design(rng, size, margin), margin) for _ in range(DRAWS)) <= 0.05


def test_equally_good_models_pass_with_800_jury_scores():
    rng = np.random.default_rng(0)
    samples = [rng.choice([2, 3, 4, 5], (2, 800), p=[0.02, 0.17, 0.6, 0.21]) for _ in range(100)]
    assert np.std(samples) == pytest.approx(0.7, abs=0.03)
    assert fmean(passes(JURY, scored(JURY, old), scored(JURY, new), 0.2) for old, new in samples) >= 0.9


@pytest.mark.parametrize("estimator", [MACRO_F1, PPV, AUROC_ESTIMATOR])
def test_equal_runs_pass_on_a_statistic_that_is_no_mean_once_they_are_large(estimator):
    def run(n):
        labels = np.arange(n) % 3 == 0
        logits = np.random.default_rng(0).normal(size=n) + 3 * labels - 1.5
        return ranked(labels, logits) if estimator is AUROC_ESTIMATOR else answered(labels, logits > 0)

    assert [passes(estimator, run(n), run(n), 0.05) for n in (60, 1500)] == [False, True]


def test_the_bound_does_not_depend_on_the_order_of_the_rows():
    rng = random.Random(0)
    rows = [(rng.uniform(-1, 1), rng.randrange(30)) for _ in range(100)]
    bounds = set()
    for _ in range(5):
        values, clusters = zip(*rng.sample(rows, len(rows)), strict=True)
        bounds.add(BoundedSample(values, [0.01] * 100, clusters, (-1, 1)).bound_mean())
    assert len(bounds) == 1


def test_copies_give_the_bound_of_a_sample_that_many_times_as_large():
    def bound(values, copies):
        return BoundedSample(values, [1 / len(values)] * len(values), range(len(values)), (0, 1)).bound_mean(copies)

    assert bound([0, 1, 1, 0.5] * 5, copies=7) == pytest.approx(bound([0, 1, 1, 0.5] * 35, copies=1))
