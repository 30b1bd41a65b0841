import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from minimed import Score
from minimed.analysis.statistics import estimate, holm, paired_interval, paired_p
from minimed.judges.rubric import Rubric
from minimed.metrics.choice import EXACT
from minimed.store.results import Estimate

N = 128
JURY = Rubric("own", "").declares


def jury_scores(rng, size):
    """Ninths from 1 to 5, with a lump of fallbacks at the floor."""
    return np.where(rng.random(size) < 0.05, 1, np.clip(np.round(rng.normal(3.8, 0.8, size) * 9) / 9, 1, 5))


@pytest.mark.parametrize("right", [0, 1, 40, 128])
def test_a_proportion_gets_wilsons_interval(right):
    ours = estimate(EXACT, [1.0] * right + [0.0] * (N - right))
    assert ours.ci == pytest.approx(proportion_confint(right, N, method="wilson"))


def test_other_means_and_differences_get_the_t_interval():
    a, b = jury_scores(np.random.default_rng(1), (2, N))
    assert estimate(JURY, a.tolist()).ci == pytest.approx(DescrStatsW(a).tconfint_mean())
    change, detectable = paired_interval(JURY, (b - a).tolist(), ["s"] * N)
    assert change.ci == pytest.approx(tuple(stats.ttest_rel(b, a).confidence_interval()))
    assert TTestPower().power(detectable / np.std(b - a, ddof=1), N, 0.05) == pytest.approx(0.8, abs=0.005)
    assert paired_p((b - a).tolist(), ["s"] * N, False)[0] == pytest.approx(stats.ttest_rel(b, a).pvalue, abs=0.03)


def test_a_paired_interval_holds_only_possible_differences():
    assert paired_interval(EXACT, [1, -1, 1, -1, 0], ["s"] * 5)[0].ci == (-1, 1)
    assert paired_interval(JURY, [4, 4, 0], ["s"] * 3)[0].ci[1] == 4


def test_mcnemar_the_sign_flip_and_holm_on_fixed_cases():
    p, _ = paired_p([1] * 15 + [-1] * 5 + [0] * 30, ["s"] * 50, binary=True)
    assert p == pytest.approx(mcnemar([[30, 15], [5, 0]], exact=True).pvalue)
    assert paired_p([0.5, 1, 2, 0.25, 3, 0], ["s"] * 6, binary=False)[0] == pytest.approx(2 / 2**5, abs=0.01)
    ps = [0.04, 0.001, 0.03, 0.8, 0.03]
    assert holm(ps) == pytest.approx(multipletests(ps, method="holm")[1])


def test_one_instance_or_equal_scores_give_sensible_intervals():
    assert estimate(JURY, [4.0]) == Estimate(4, (1, 5))
    assert estimate(JURY, [1.0] * 9) == Estimate(1, (1, 1))
    assert estimate(Score("own"), [2.5]) == Estimate(2.5, None)


@pytest.mark.parametrize("metric", ["jury", "exact_match", "conditions"])
def test_the_intervals_cover_the_truth_93_to_97_percent_of_the_time(metric):
    rng, groups = np.random.default_rng(0), ()
    if metric == "jury":
        truth, samples = jury_scores(rng, 2_000_000).mean(), jury_scores(rng, (2000, N))
    elif metric == "exact_match":
        truth, samples = 0.7, rng.random((2000, N)) < 0.7
    else:
        groups, truth = ["a"] * 88 + ["b"] * 40, 0.65
        samples = rng.random((2000, N)) < np.array([0.75] * 88 + [0.55] * 40)
    intervals = [
        estimate(JURY if metric == "jury" else EXACT, sample.astype(float).tolist(), groups).ci for sample in samples
    ]
    assert 0.93 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.97


@pytest.mark.parametrize("binary", [True, False])
def test_equal_models_are_called_different_at_most_6_percent_of_the_time(binary):
    rng = np.random.default_rng(0)
    pairs = (rng.random((1000, 2, N)) < 0.7).astype(float) if binary else jury_scores(rng, (1000, 2, N))
    assert np.mean([paired_p((b - a).tolist(), ["s"] * N, binary)[0] < 0.05 for a, b in pairs]) <= 0.06
