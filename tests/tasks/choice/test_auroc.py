import numpy as np
import pytest
from scipy.special import expit, ndtr

from minimed.results.compare.paired_tests import compare_pairs
from minimed.store.results import Record
from minimed.tasks.choice.auroc import AUROC_ESTIMATOR, estimate_auroc


def ranked(rng, positives, negatives, gap):
    labels = "A" * positives + "B" * negatives
    shares = expit(rng.normal(size=len(labels)) + [gap if label == "A" else 0 for label in labels])
    return [
        Record("s", str(n), str(n), label, "", "ok", {}, probabilities={"A": p, "B": 1 - p}, off_options=0)
        for n, (label, p) in enumerate(zip(labels, shares, strict=True))
    ]


@pytest.mark.parametrize(("positives", "negatives"), [(4, 40), (20, 100), (18, 18), (60, 60)])
@pytest.mark.parametrize("gap", [0, 1.2, 2.4])
@pytest.mark.slow
def test_the_interval_of_auroc_covers_the_truth(positives, negatives, gap):
    rng = np.random.default_rng(0)
    intervals = [estimate_auroc(ranked(rng, positives, negatives, gap)).ci for _ in range(600)]
    assert np.mean([low <= ndtr(gap / 2**0.5) <= high for low, high in intervals]) >= 0.92


@pytest.mark.parametrize(("positives", "negatives"), [(1, 99), (3, 97), (6, 94), (7, 93), (10, 90), (20, 30)])
@pytest.mark.slow
def test_equal_rankers_are_rarely_called_different(positives, negatives):
    rng = np.random.default_rng(0)
    samples = (list(zip(*(ranked(rng, positives, negatives, 1) for _ in "ab"), strict=True)) for _ in range(600))
    assert np.mean([compare_pairs("s", AUROC_ESTIMATOR, rows, "ab")[0].p < 0.05 for rows in samples]) <= 0.06


def test_a_much_better_ranker_is_found_with_ten_positives():
    rng = np.random.default_rng(0)
    samples = (list(zip(ranked(rng, 10, 90, 0), ranked(rng, 10, 90, 3), strict=True)) for _ in range(100))
    assert np.mean([compare_pairs("s", AUROC_ESTIMATOR, rows, "ab")[0].p < 0.05 for rows in samples]) >= 0.9
