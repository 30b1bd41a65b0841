import re
from pathlib import Path

import numpy as np
import pytest
from kit import FIXTURES, write_csv
from scipy import stats
from scipy.special import ndtri
from servers import weighed
from sklearn import metrics
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

import minimed
from minimed.results.compare.paired_tests import compare_pairs
from minimed.store.results import Record
from minimed.tasks.choice.screening import MACRO_F1, SCREENING_ESTIMATORS

LABELS = "A" * 20 + "B" * 30
FIRST = "A" * 11 + "B" * 9 + "A" * 3 + "B" * 27
SECOND = "A" * 19 + "B" + "B" * 2 + "A" * 8 + "B" * 20
FIGURES = {
    "sensitivity": lambda answers: metrics.recall_score(list(LABELS), list(answers), pos_label="A"),
    "specificity": lambda answers: metrics.recall_score(list(LABELS), list(answers), pos_label="B"),
    "ppv": lambda answers: metrics.precision_score(list(LABELS), list(answers), pos_label="A"),
    "npv": lambda answers: metrics.precision_score(list(LABELS), list(answers), pos_label="B"),
    "balanced_accuracy": lambda answers: metrics.balanced_accuracy_score(list(LABELS), list(answers)),
    "macro_f1": lambda answers: metrics.f1_score(list(LABELS), list(answers), average="macro"),
}


def row_of(prompt):
    return int(re.search(r"note (\d+)", prompt)[1])


def table(labels=LABELS):
    rows = [["Relapsed?", f"note {n}", label] for n, label in enumerate(labels)]
    return write_csv("bmt.csv", [["prompt", "context", "label"], *rows])


def answering(answers, out, labels=LABELS):
    return minimed.evaluate("shc_bmt_med", lambda prompt: answers[row_of(prompt)], data=table(labels), out=out)


def test_the_figures_are_scikit_learns_with_wilsons_intervals():
    screening = answering(FIRST, "a").results[0].choice.screening
    assert screening.positive == "A"
    for estimator in SCREENING_ESTIMATORS:
        assert getattr(screening, estimator.score.name).mean == pytest.approx(FIGURES[estimator.score.name](FIRST))
    assert screening.sensitivity.ci == pytest.approx(proportion_confint(11, 20, method="wilson"))
    assert screening.ppv.ci == pytest.approx(proportion_confint(11, 14, method="wilson"))


@pytest.mark.parametrize("seed", range(8))
def test_the_confusion_matrix_recall_and_macro_f1_are_scikit_learns(seed):
    """C is answered but never right, D is right but never answered, E is neither, and "?" cannot be read."""
    draw = np.random.default_rng(seed).choice
    labels, answers = draw(list("ABD"), 25).tolist(), draw(list("ABC?"), 25).tolist()
    instances = [minimed.Instance(str(n), f"note {n}", label) for n, label in enumerate(labels)]
    benchmark = minimed.Benchmark("quiz", instances, dict(zip("ABCDE", "vwxyz", strict=True)))
    choice = minimed.evaluate(benchmark, lambda prompt: answers[row_of(prompt)]).results[0].choice
    matrix = metrics.confusion_matrix(labels, answers, labels=list("ABCDE?"))[:-1].tolist()
    assert [list(row.values()) for row in choice.confusion.values()] == matrix
    assert (list(choice.confusion), list(choice.confusion["A"])) == (list("ABCDE"), [*"ABCDE", "none"])
    _, recall, f1, _ = metrics.precision_recall_fscore_support(labels, answers, labels=list("ABD"), zero_division=0)
    assert choice.accuracy_by_class == {**dict(zip("ABD", recall, strict=True)), "C": None, "E": None}
    assert choice.macro_f1 == pytest.approx(f1.mean(), abs=1e-15)


def test_an_unparsed_reply_is_a_miss_and_predicts_nothing():
    screening = answering("AA?B" + "BBB?A", "a", "AAAA" + "BBBBB").results[0].choice.screening
    found = [screening.sensitivity, screening.specificity, screening.ppv, screening.npv]
    assert [figure.mean for figure in found] == pytest.approx([2 / 4, 3 / 5, 2 / 3, 3 / 4])


def test_a_model_that_never_says_yes_has_no_ppv(cli):
    never = cli("run", "shc_bmt", "--data", table(), "--model", "baseline/majority", "--out", "never")
    assert re.search(r"sensitivity +0\.000.*\n +specificity +1\.000.*\n +ppv +none", never.out)
    answering(FIRST, "a")
    assert "not defined" in cli("compare", "a", "never", "--metric", "PPV", code=2).err


@pytest.mark.parametrize("name", FIGURES)
def test_each_figure_is_compared_in_pairs(cli, name):
    answering(FIRST, "a"), answering(SECOND, "b")
    compared = cli("compare", "a", "b", "--metric", name, "--json").json
    (pair,) = compared["comparisons"]
    assert pair["difference"] == pytest.approx(FIGURES[name](SECOND) - FIGURES[name](FIRST))
    assert pair["ci"][0] < pair["difference"] < pair["ci"][1]
    assert compared["leaderboard"][0]["mean"] == pytest.approx(max(map(FIGURES[name], (FIRST, SECOND))))
    assert name in cli("compare", "a", "b", "--metric", name).out


def test_the_paired_tests_agree_with_statsmodels_and_scipy():
    runs = answering(FIRST, "a"), answering(SECOND, "b")
    (sensitivity,) = minimed.compare(*runs, metric="sensitivity").comparisons
    assert (sensitivity.n, sensitivity.p) == (20, pytest.approx(mcnemar([[11, 0], [8, 1]]).pvalue))
    truth = np.array(list(LABELS)) == "A"

    def gap(a, b, axis):
        return abs((truth & b).sum(axis) / b.sum(axis) - (truth & a).sum(axis) / a.sum(axis))

    said = [np.array(list(answers)) == "A" for answers in (FIRST, SECOND)]
    exact = stats.permutation_test(
        said, lambda a, b, axis: gap(a > 0, b > 0, axis), permutation_type="samples", alternative="greater", rng=0
    )
    assert minimed.compare(*runs, metric="ppv").comparisons[0].p == pytest.approx(exact.pvalue, abs=0.02)


def test_which_class_is_positive(cli):
    def positive(scenario, data=FIXTURES):
        choice = cli("run", scenario, "--data", data, "--model", "baseline/majority", "--json").result["choice"]
        return choice["screening"] and choice["screening"]["positive"]

    assert [positive(name) for name in ("clear", "pubmed_qa", "medec", "medbullets")] == ["A", "A", "error", None]
    data = write_csv("t.csv", [["note", "y"], ["one", "no"], ["two", "yes"]])
    file = "table: t.csv\nlabel: y\nprompt: Fell? {note}\nchoices: {A: no, B: yes}\n"
    Path("s.yaml").write_text(file)
    assert positive("s.yaml", data) == "B"
    Path("s.yaml").write_text(file + "positive: A")
    assert positive("s.yaml", data) == "A"
    Path("s.yaml").write_text(file + "positive: yes")
    assert "a letter of `choices`: A or B" in cli("count", "s.yaml", code=2).err


def test_the_report_gives_the_specificity_at_each_sensitivity(cli, serve):
    shares = [0.99 - n / 100 for n in range(16)] + [0.6, 0.5, 0.3, 0.05] + [0.56 - n / 60 for n in range(30)]
    server = serve(lambda seen: weighed({"A": shares[row_of(seen.prompt)], "B": 1 - shares[row_of(seen.prompt)]}))
    cli(
        "run",
        "shc_bmt",
        "--data",
        table(),
        "--model",
        "openai/m",
        "--base-url",
        server.url,
        "--probabilities",
        "--out",
        "r",
    )
    page = " ".join(Path(cli("report", "r").out.strip()).read_text().split())
    in_full = re.sub(r'<a href="[^"]*" title="([\d.]+)">[^<]*</a>', r"\1", page)
    for row in ("80%<td>0.84<td>0.800<td>1.000", "90%<td>0.5<td>0.900<td>0.867", "95%<td>0.3<td>0.950<td>0.467"):
        assert row in in_full
    assert "will look better than it is" in page and "<polyline" in page and page.count("<circle cx") == 9


PREVALENCE, SENSITIVITY, SPECIFICITY = 0.35, 0.75, 0.9


def correlated(rng, chance, shared=0.5):
    """For 40 patients with 5 notes each."""
    draws = shared**0.5 * rng.normal(size=(40, 1)) + (1 - shared) ** 0.5 * rng.normal(size=(40, 5))
    return draws.ravel() < ndtri(chance)


def simulated(rng, truths):
    right = correlated(rng, np.where(truths, SENSITIVITY, SPECIFICITY))
    return [
        Record("s", "", "", "BA"[truth], "", "ok", {}, answer="BA"[truth == hit], cluster=str(n // 5), positive="A")
        for n, (truth, hit) in enumerate(zip(truths.tolist(), right.tolist(), strict=True))
    ]


@pytest.mark.parametrize("estimator", [*SCREENING_ESTIMATORS, MACRO_F1], ids=lambda estimator: estimator.score.name)
@pytest.mark.slow
def test_intervals_cover_the_truth_with_correlated_notes(estimator):
    found, cleared = PREVALENCE * SENSITIVITY, (1 - PREVALENCE) * SPECIFICITY
    alarms = found + 1 - PREVALENCE - cleared
    truth = {
        "sensitivity": SENSITIVITY,
        "specificity": SPECIFICITY,
        "ppv": found / alarms,
        "npv": cleared / (1 - alarms),
        "balanced_accuracy": (SENSITIVITY + SPECIFICITY) / 2,
        "macro_f1": found / (PREVALENCE + alarms) + cleared / (2 - PREVALENCE - alarms),
    }[estimator.score.name]
    rng = np.random.default_rng(0)
    intervals = [estimator.estimate_where_defined(simulated(rng, correlated(rng, PREVALENCE))).ci for _ in range(1500)]
    covered = np.mean([low <= truth <= high for low, high in intervals])
    assert 0.93 <= covered < 0.99


@pytest.mark.parametrize("estimator", [*SCREENING_ESTIMATORS, MACRO_F1], ids=lambda estimator: estimator.score.name)
@pytest.mark.slow
def test_equal_models_are_rarely_called_different_with_correlated_notes(estimator):
    rng = np.random.default_rng(0)
    truths = (correlated(rng, PREVALENCE) for _ in range(1500))
    samples = (list(zip(simulated(rng, truth), simulated(rng, truth), strict=True)) for truth in truths)
    pairs = [compare_pairs("s", estimator, rows, "ab")[0] for rows in samples]
    assert np.mean([pair.p < 0.05 for pair in pairs]) <= 0.06
    assert np.mean([pair.ci[0] <= 0 <= pair.ci[1] for pair in pairs]) >= 0.93
