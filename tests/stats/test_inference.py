import numpy as np
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower
from statsmodels.stats.proportion import proportion_confint
from statsmodels.stats.weightstats import DescrStatsW

from minimed import Score
from minimed.graders.exact_match import EXACT_MATCH
from minimed.graders.jury.rubric import Rubric
from minimed.graders.rouge import ROUGE_L
from minimed.stats.inference import adjust_holm, estimate_ci, estimate_paired_ci, run_paired_test
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import Estimate

N = 128
JURY = Rubric("own", "").declares


def make_independent(n):
    return SampleDesign([""] * n, range(n))


def average(values):
    return make_independent(len(values)).estimate_mean(values)


def jury_scores(rng, size):
    """Ninths from 1 to 5, with a lump of fallbacks at the floor."""
    return np.where(rng.random(size) < 0.05, 1, np.clip(np.round(rng.normal(3.8, 0.8, size) * 9) / 9, 1, 5))


@pytest.mark.parametrize("right", [0, 1, 40, 128])
def test_a_proportion_gets_wilsons_interval(right):
    ours = estimate_ci(EXACT_MATCH, [1.0] * right + [0.0] * (N - right), make_independent(N))
    assert ours.ci == pytest.approx(proportion_confint(right, N, method="wilson"))


def test_other_means_and_differences_get_the_t_interval():
    a, b = jury_scores(np.random.default_rng(1), (2, N))
    assert estimate_ci(ROUGE_L, (a / 5).tolist(), make_independent(N)).ci == pytest.approx(
        DescrStatsW(a / 5).tconfint_mean()
    )
    assert estimate_ci(JURY, a.tolist(), make_independent(N)).ci == pytest.approx(
        DescrStatsW([*a, 1, 5]).tconfint_mean()
    )
    change, detectable = estimate_paired_ci(JURY, average((b - a).tolist()))
    assert change.ci == pytest.approx(tuple(stats.ttest_rel(b, a).confidence_interval()))
    assert TTestPower().power(detectable / np.std(b - a, ddof=1), N, 0.05) == pytest.approx(0.8, abs=0.005)
    assert run_paired_test((b - a).tolist(), make_independent(N), False)[0] == pytest.approx(
        stats.ttest_rel(b, a).pvalue, abs=0.03
    )


def test_a_paired_interval_holds_only_possible_differences():
    assert estimate_paired_ci(EXACT_MATCH, average([1, -1, 1, -1, 0]))[0].ci == (-1, 1)
    assert estimate_paired_ci(JURY, average([4, 4, 0]))[0].ci[1] == 4


def test_mcnemar_the_sign_flip_and_holm_on_fixed_cases():
    p, _ = run_paired_test([1] * 15 + [-1] * 5 + [0] * 30, make_independent(50), binary=True)
    assert p == pytest.approx(mcnemar([[30, 15], [5, 0]], exact=True).pvalue)
    assert run_paired_test([0.5, 1, 2, 0.25, 3, 0], make_independent(6), binary=False)[0] == pytest.approx(
        2 / 2**5, abs=0.01
    )
    ps = [0.04, 0.001, 0.03, 0.8, 0.03]
    assert adjust_holm(ps) == pytest.approx(multipletests(ps, method="holm")[1])


def test_one_instance_or_equal_scores_give_sensible_intervals():
    assert estimate_ci(JURY, [4.0], make_independent(1)) == Estimate(4, (1, 5))
    assert estimate_ci(JURY, [1.0] * 9, make_independent(9)).ci == pytest.approx((1, 2.17), abs=0.01)
    assert estimate_ci(Score("own"), [2.5], make_independent(1)) == Estimate(2.5, None)


@pytest.mark.parametrize("metric", ["jury", "exact_match", "conditions"])
def test_the_intervals_cover_the_truth_93_to_97_percent_of_the_time(metric):
    rng, groups = np.random.default_rng(0), [""] * N
    if metric == "jury":
        truth, samples = jury_scores(rng, 2_000_000).mean(), jury_scores(rng, (2000, N))
    elif metric == "exact_match":
        truth, samples = 0.7, rng.random((2000, N)) < 0.7
    else:
        groups, truth = ["a"] * 88 + ["b"] * 40, 0.65
        samples = rng.random((2000, N)) < np.array([0.75] * 88 + [0.55] * 40)
    design = SampleDesign(groups, range(N))
    intervals = [
        estimate_ci(JURY if metric == "jury" else EXACT_MATCH, sample.astype(float).tolist(), design).ci
        for sample in samples
    ]
    assert 0.93 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.97


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.slow
def test_equal_models_are_called_different_at_most_6_percent_of_the_time(binary):
    rng = np.random.default_rng(0)
    pairs = (rng.random((1000, 2, N)) < 0.7).astype(float) if binary else jury_scores(rng, (1000, 2, N))
    assert np.mean([run_paired_test((b - a).tolist(), make_independent(N), binary)[0] < 0.05 for a, b in pairs]) <= 0.06


def coverage(score, samples, design, truth):
    intervals = [estimate_ci(score, sample.astype(float).tolist(), design).ci for sample in samples]
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("n", [10, 30, 128])
@pytest.mark.parametrize(
    "chances",
    [
        (0.02, 0, 0, 0, 0.98),
        (0.1, 0, 0, 0, 0.9),
        (0.2, 0, 0, 0, 0.8),
        (0.05, 0, 0.05, 0.3, 0.6),
        (0.9, 0.05, 0, 0, 0.05),
    ],
)
def test_the_jurys_interval_covers_skewed_scores(n, chances):
    samples = np.random.default_rng(0).choice(range(1, 6), (2000, n), p=chances)
    assert coverage(JURY, samples, make_independent(n), np.dot(range(1, 6), chances)) >= 0.93


@pytest.mark.parametrize("score", [EXACT_MATCH, JURY, ROUGE_L])
def test_rows_given_three_times_have_the_interval_and_the_p_of_the_rows_once(score):
    rng = np.random.default_rng(0)
    a, b = {EXACT_MATCH: rng.random((2, 20)) < 0.6, JURY: jury_scores(rng, (2, 20)), ROUGE_L: rng.random((2, 20))}[
        score
    ] * 1.0

    def results(times):
        design, changes = SampleDesign([""] * 20 * times, [*range(20)] * times), (b - a).tolist() * times
        change = estimate_paired_ci(score, design.estimate_mean(changes))[0]
        return (
            *estimate_ci(score, a.tolist() * times, design).ci,
            *change.ci,
            run_paired_test(changes, design, score is EXACT_MATCH)[0],
        )

    assert results(3) == pytest.approx(results(1), abs=1e-3)


@pytest.mark.parametrize("binary", [True, False])
def test_equal_models_are_rarely_called_different_with_every_row_tripled(binary):
    rng, design = np.random.default_rng(0), SampleDesign([""] * 90, [*range(30)] * 3)
    pairs = (rng.random((1000, 2, 30)) < 0.7).astype(float) if binary else jury_scores(rng, (1000, 2, 30))
    assert np.mean([run_paired_test((b - a).tolist() * 3, design, binary)[0] < 0.05 for a, b in pairs]) <= 0.06


def test_the_standard_error_of_unequal_clusters_is_close_to_statsmodels():
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 60, 300)
    values = rng.normal(size=60)[clusters] + rng.normal(size=300)
    theirs = OLS(values, np.ones(300)).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    assert SampleDesign([""] * 300, clusters.tolist()).estimate_mean(values.tolist()).standard_error == pytest.approx(
        theirs.bse[0], rel=0.005
    )


def test_conditions_that_differ_do_not_widen_the_interval_of_their_mean():
    rng, design = np.random.default_rng(0), SampleDesign(["easy"] * 60 + ["hard"] * 60, range(120))
    samples = rng.random((2000, 120)) < np.repeat([0.95, 0.15], 60)
    low, high = estimate_ci(EXACT_MATCH, samples[0].astype(float).tolist(), design).ci
    assert high - low < 0.13  # as one sample, 0.18
    assert 0.93 <= coverage(EXACT_MATCH, samples, design, 0.55) <= 0.98
