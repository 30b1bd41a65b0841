import csv
import random
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from kit import SECRET, day_of, grading, notes_folder, write_csv, write_xlsx
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import minimed
from minimed.judge_checks.ppi import RatedItem, estimate_ppi, tune_weight

AXES = ["accuracy", "completeness", "clarity"]


def estimate(jury, humans, rated, clusters=None):
    items = [
        RatedItem(clusters[n] if clusters else n, jury[n], humans[n] if n in rated else None) for n in range(len(jury))
    ]
    return estimate_ppi(items, tune_weight(items), (1, 5))


@pytest.mark.parametrize(("seed", "slope"), [(0, 0.6), (1, 0.1), (2, -0.5), (3, 2)])
def test_the_estimate_agrees_with_ppi_python(seed, slope):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    dice = np.random.default_rng(seed)
    jury = dice.normal(3, 0.3, 500)
    humans = 3.4 + slope * (jury - 3) + dice.normal(0, 0.2, 500)
    ours = estimate(jury.tolist(), humans.tolist(), range(100)).estimate(1, 5)
    theirs = humans[:100], jury[:100], jury[100:]
    assert ours.mean == pytest.approx(ppi_mean_pointestimate(*theirs).item(), abs=1e-9)
    # Ours is Student's t, and theirs the normal.
    assert ours.ci == pytest.approx([end.item() for end in ppi_mean_ci(*theirs, alpha=0.05)], abs=2e-3)


@pytest.mark.slow
def test_on_real_ratings_the_interval_covers_the_humans_mean_and_is_no_wider_than_theirs(reference):
    def means(name):
        scores = defaultdict(list)
        for row in csv.DictReader((reference / "data/ratings" / name).read_text().splitlines()):
            scores[row["id"]] += [float(row[axis]) for axis in ("completeness", "conciseness", "faithfulness")]
        return [fmean(scores[id]) for id in sorted(scores)]

    jury, humans = means("tn-eval-judges.csv"), means("tn-eval-humans.csv")
    samples = [set(random.Random(seed).sample(range(600), 60)) for seed in range(200)]
    intervals = [estimate(jury, humans, rated).estimate(1, 5).ci for rated in samples]
    alone = [2 * stats.t.ppf(0.975, 59) * stats.sem([humans[n] for n in rated]) for rated in samples]
    assert fmean(low <= fmean(humans) <= high for low, high in intervals) >= 0.92
    assert fmean(high - low for low, high in intervals) <= fmean(alone)


@pytest.mark.parametrize("shared", [40, 20, 0])
def test_a_corrected_difference_covers_the_truth_with_patients_however_the_samples_overlap(shared):
    dice, covered = np.random.default_rng(0), []
    patients = np.repeat(np.arange(100), 3).tolist()
    for _ in range(400):
        hard = dice.normal(0, 0.4, 100)[patients]
        a, b = (mean + hard + dice.normal(0, 0.3, 300) for mean in (3, 3.2))
        order = dice.permutation(300).tolist()
        before = estimate((a + 0.5 + dice.normal(0, 0.4, 300)).tolist(), a.tolist(), set(order[:40]), patients)
        after = estimate(
            (b - 0.5 + dice.normal(0, 0.4, 300)).tolist(), b.tolist(), set(order[40 - shared :][:40]), patients
        )
        low, high = after.subtract(before).estimate(-4, 4).ci
        covered.append(low <= 0.2 <= high)
    assert fmean(covered) >= 0.93


@pytest.mark.parametrize("rated", [20, 30, 60])
@pytest.mark.parametrize("jury_sees_it", [0, 1])
def test_the_interval_covers_the_truth_when_a_few_ratings_are_very_low(rated, jury_sees_it):
    rng, shares, covered = np.random.default_rng(0), [0.07, 0, 0.03, 0.4, 0.5], []
    for _ in range(400):
        humans = rng.choice([1, 2, 3, 4, 5], 120, p=shares)
        jury = 4 + jury_sees_it * (humans - 4) / 2 + rng.normal(0, 0.4, 120)
        low, high = estimate(jury.tolist(), humans.tolist(), range(rated)).estimate(1, 5).ci
        covered.append(low <= np.dot(shares, [1, 2, 3, 4, 5]) <= high)
    assert fmean(covered) >= 0.93


def test_five_equal_models_are_rarely_called_different():
    rng, pairs, alarms = np.random.default_rng(0), list(combinations(range(5), 2)), []
    for _ in range(250):
        ratings = rng.integers(1, 6, (5, 80))
        runs = [estimate((one + rng.normal(size=80)).tolist(), one.tolist(), range(50)) for one in ratings]
        intervals = [runs[b].subtract(runs[a]).estimate(-4, 4, len(pairs)).ci for a, b in pairs]
        alarms.append(any(low * high > 0 for low, high in intervals))
    assert fmean(alarms) <= 0.06


def test_equal_ratings_do_not_give_an_interval_of_no_width():
    low, high = estimate([4, 5] * 50, [5] * 100, range(20)).estimate(1, 5).ci
    assert 4.4 < low < 4.7 and high == 5


def judged(out, reply="Rest.", bonus=0, **options):
    if not Path("notes").exists():
        notes_folder(60)

    def judge(prompt):
        return grading(1 + day_of(prompt) % 3 + bonus)

    grades = {"judges": judge, "metrics": "jury"}
    return minimed.evaluate("mtsamples_replicate", lambda _: reply, data="notes", out=out, **grades, **options)


def rows(count=24, more=1, **cells):
    """A rater who gives `more` than the jury."""
    return [{"id": f"note-{n:03}.txt", **dict.fromkeys(AXES, 1 + n % 3 + more), **cells} for n in range(count)]


def table(records, path="ratings.csv"):
    return write_csv(path, [list(records[0]), *(record.values() for record in records)])


def test_bias_agreement_and_the_corrected_score_from_two_raters(cli):
    judged("r")
    first, second = rows(rater=SECRET), [row | {"clarity": 2 + n % 4} for n, row in enumerate(rows(rater="B"))]
    blank = {"id": "note-059.txt", **dict.fromkeys(AXES, " "), "rater": "B"}
    result = cli("calibrate", "r", "--ratings", table([*first, *second, blank]), "--json").result
    assert (result["n"], result["rated"], result["raters"], result["jury"]["mean"]) == (60, 24, 2, 2)
    assert result["humans"]["mean"] == pytest.approx(3 + 0.5 / 6) == result["corrected"]["mean"]
    assert np.ptp(result["corrected"]["ci"]) < np.ptp(result["humans"]["ci"])
    accuracy, _, clarity = result["axes"]
    expected = cohen_kappa_score([1, 2, 3], [2, 3, 4], weights="quadratic")
    assert (accuracy["bias"]["mean"], accuracy["kappa"], accuracy["human_kappa"]) == (-1, pytest.approx(expected), 1)
    both = [[row["clarity"] for row in order] for order in (first + second, second + first)]
    assert clarity["human_kappa"] == pytest.approx(cohen_kappa_score(*both, weights="quadratic"))
    screen = " ".join(
        cli("calibrate", "r", "--ratings", table(first, "a.csv"), "--ratings", table(second, "b.csv")).out.split()
    )
    assert "would have given" in screen and "3.083 (" in screen and "random sample" in screen
    assert SECRET.lower() not in Path("r/calibration.json").read_text().lower()


def test_two_runs_get_the_difference_that_the_raters_would_have_given(cli):
    a, b = judged("a", bonus=1), judged("b", "Walk.")
    found = minimed.calibrate(a, b, ratings=pd.DataFrame(rows(more=0, run="a") + rows(more=2, run="./b/")))
    (pair,) = found.comparisons
    assert (pair.a, pair.b, pair.jury, pair.difference) == ("a", "b", -1, pytest.approx(2))
    assert "b is better than a" in found.conclusions[2] and "<table>" in found._repr_html_()
    assert "no `run` cell" in cli("calibrate", "a", "b", "--ratings", table(rows()), code=2).err
    assert "b has 0 rated responses" in cli("calibrate", "a", "b", "--ratings", table(rows(run="a")), code=2).err


def test_a_pairs_interval_is_wider_when_more_runs_are_calibrated_together():
    runs = {name: judged(name, f"{name}.") for name in "abc"}

    def measure_width(names):
        ratings = pd.DataFrame([row for name in names for row in rows(run=name)])
        return np.ptp(minimed.calibrate(*map(runs.get, names), ratings=ratings).comparisons[0].ci)

    assert measure_width("abc") / measure_width("ab") == pytest.approx(
        stats.t.isf(0.025 / 3, 23) / stats.t.isf(0.025, 23)
    )


@pytest.mark.parametrize(
    ("cells", "says"),
    [
        ({"id": SECRET}, "1 row with an unknown id: row 3"),
        ({"id": "note-000.txt"}, "a repeated rating"),
        ({"clarity": 6}, 'from 1 to 5: row 3 (line 4) has "6"'),
        ({"clarity": 3.5}, "whole numbers"),
        ({"clarity": SECRET}, "has 13 characters"),
        ({"clarity": ""}, "only some of"),
        ({"clarity": "#N/A"}, "spreadsheet error"),
        ({"run": SECRET}, "an unknown run"),
        ({"scenario": "clear"}, "for that scenario"),
    ],
)
def test_a_bad_rating_is_an_error_that_names_its_row(cli, cells, says):
    judged("r")
    ratings = rows(run="", scenario="")
    ratings[2] |= cells
    message = cli("calibrate", "r", "--ratings", table(ratings), code=2).err
    assert says in message and "row 3" in message and SECRET not in message


def test_too_few_ratings_are_refused_and_a_chosen_sample_is_warned_of(cli):
    judged("r")
    twice = rows(19, rater="A") + rows(19, rater="B")
    assert "19 rated responses" in cli("calibrate", "r", "--ratings", table(twice), code=2).err
    assert "not be a random sample" in cli("calibrate", "r", "--ratings", table(rows(60)[::3])).err
    whole = cli("calibrate", "r", "--ratings", table(rows(60)), "--json").result
    assert whole["corrected"] == whole["humans"] and not whole["warnings"]


def test_a_workbook_with_numbered_ids_and_other_capitals_reads_alike(cli):
    write_csv("t.csv", [["note", "plan"], *([f"Has coughed for {n} days.", "Rest."] for n in range(30))])
    Path("s.yaml").write_text("table: t.csv\nreference: plan\nprompt: '{note}'")
    minimed.evaluate("s.yaml", "baseline/copy", judges=lambda p: grading(1 + day_of(p) % 3), metrics="jury", out="r")
    write_xlsx(
        "r.xlsx", s=[["Clarity", "ID", "Accuracy", "Completeness"], *([4, n + 1.0, "3,0", 5.0] for n in range(21))]
    )
    assert cli("calibrate", "r", "--ratings", "r.xlsx", "--json").result["corrected"]["mean"] == 4


def test_a_mark_for_a_missing_value_is_no_rating(cli):
    judged("r")
    ratings = rows(27)
    for row, mark in zip(ratings, ["NA", "nan", "."], strict=False):
        row |= dict.fromkeys(AXES, mark)
    assert cli("calibrate", "r", "--ratings", table(ratings), "--json").result["rated"] == 24
