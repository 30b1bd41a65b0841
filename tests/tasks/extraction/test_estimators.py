"""Seeded simulations of the intervals, the tests and the gate's bound for extracted fields."""

import random

import pytest

from minimed.results.compare.paired_tests import add_verdicts, compare_pairs
from minimed.store.results import Record
from minimed.tasks.extraction.estimators import list_field_estimators, summarize_field
from minimed.types import Counts

PRECISION, RECALL, F1 = ESTIMATORS = list_field_estimators("x")


def make_record(patient, **counts):
    return Record("s", "", "", "", "", "ok", {}, cluster=f"P{patient}", counts={"x": Counts(**counts)})


def draw_run(dice, patients, notes, presence, most_items, skills):
    """Each patient has a skill of the model's, which is its chance on each item. The notes do not depend on `dice`."""
    records = []
    for patient, lengths in enumerate(notes(patients, presence, most_items)):
        skill = dice.choice(skills)
        for length in lengths:
            correct = sum(dice.random() < skill for _ in range(length))
            spurious = int(dice.random() < (1 - skill) / 4)
            records.append(make_record(patient, correct=correct, missing=length - correct, spurious=spurious))
    return records


def make_notes(seed, per_patient):
    def draw(patients, presence, most_items):
        dice = random.Random(seed)
        return [
            [dice.randint(1, most_items) * (dice.random() < presence) for _ in range(per_patient)]
            for _ in range(patients)
        ]

    return draw


@pytest.mark.parametrize(
    ("patients", "per_patient", "presence", "most_items", "skills"),
    [
        (40, 1, 0.8, 1, [0.9]),
        (200, 1, 0.05, 1, [0.9]),
        (40, 1, 0.9, 8, [1, 1, 1, 0.4]),
        (30, 5, 0.7, 4, [1, 0.95, 0.5]),
    ],
    ids=["small", "sparse", "lists", "patients"],
)
@pytest.mark.slow
def test_the_intervals_cover_the_truth(patients, per_patient, presence, most_items, skills):
    skill, items, dice = sum(skills) / len(skills), presence * (most_items + 1) / 2, random.Random(0)
    correct, extracted = items * skill, items * skill + (1 - skill) / 4
    truths = [correct / extracted, skill, 2 * correct / (items + extracted)]
    covered = []
    for seed in range(500):
        records = draw_run(dice, patients, make_notes(seed, per_patient), presence, most_items, skills)
        figures = {figure.name: figure for figure in summarize_field("x", records)}
        ratios = [figures.get(f"x.{name}") for name in ("precision", "recall", "f1")]
        covered.append([not one or one.ci[0] <= truth <= one.ci[1] for one, truth in zip(ratios, truths, strict=True)])
    assert min(map(sum, zip(*covered, strict=True))) >= 0.93 * 500


def test_a_perfect_score_on_three_values_is_uncertain_however_many_notes_have_none():
    records = [make_record(patient, correct=int(patient < 3)) for patient in range(1000)]
    assert [ratio.ci[0] < 0.5 for ratio in summarize_field("x", records) if ratio.ci] == [True] * 3


def test_equal_models_are_seldom_called_different():
    dice, alarms = random.Random(0), 0
    for seed in range(200):
        runs = [draw_run(dice, 25, make_notes(seed, 4), 0.7, 4, [1, 0.95, 0.5]) for _ in "ab"]
        (pair,) = add_verdicts(F1.score, compare_pairs("s", F1, list(zip(*runs, strict=True)), "ab"))
        alarms += pair.verdict in ("better", "worse")
    assert alarms <= 0.07 * 200


# The old run is perfect. The new one has a rare fault in whole patients: its rate, and the counts that it gives.
FAULTS = {
    "invents values where there are none": (0, {"spurious": 1}),
    "drops a whole list": (4, {"missing": 4}),
    "gives the wrong value": (1, {"incorrect": 1}),
    "adds many items": (2, {"correct": 2, "spurious": 6}),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_the_gates_bound_allows_for_a_rare_loss(fault):
    (length, faulty), dice, rate = FAULTS[fault], random.Random(0), 0.04

    def draw_patient(patient, is_faulty):
        notes = [{"correct": 2}, {"correct": length}]
        return [
            [make_record(patient, **one) for one in run] for run in (notes, [notes[0], faulty] if is_faulty else notes)
        ]

    def join(patients):
        return [[record for patient in patients for record in patient[run]] for run in (0, 1)]

    population = join([draw_patient(patient, patient < 100 * rate) for patient in range(100)])
    for estimator in ESTIMATORS:
        truth = estimator.estimate(population[1]).mean - 1
        samples = (join([draw_patient(n, dice.random() < rate) for n in range(50)]) for _ in range(60))
        assert sum(estimator.bound_change(*sample)[0] > truth for sample in samples) <= 3


def test_two_equal_runs_of_300_values_pass_a_margin_of_three_points():
    records = [make_record(n, correct=int(n % 10 > 0), incorrect=int(n % 10 == 0)) for n in range(300)]
    assert all(-0.03 < estimator.bound_change(records, records)[0] < 0 for estimator in ESTIMATORS)
