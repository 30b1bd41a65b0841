"""Seeded simulations of the intervals with several trials, and at another prevalence."""

import random

import pytest

from minimed.graders.exact_match import EXACT_MATCH
from minimed.stats.estimator import Estimator
from minimed.store.results import Record
from minimed.tasks.choice.prevalence import project_to_prevalence

DRAWS = 1000


@pytest.mark.parametrize(("n", "trials"), [(20, 3), (50, 5)])
@pytest.mark.parametrize(("a", "b"), [(0.1, 0.1), (0.9, 0.1), (7, 3)])
@pytest.mark.slow
def test_the_interval_with_several_trials_covers_the_truth(n, trials, a, b):
    """Each instance has its own chance of a right answer, drawn from a beta distribution."""
    dice, covered = random.Random(0), 0
    for _ in range(DRAWS):
        chances = [dice.betavariate(a, b) for _ in range(n)]
        records = [
            Record("s", str(id), str(id), "", "", "ok", {"exact_match": float(dice.random() < chance)}, trial=trial)
            for id, chance in enumerate(chances)
            for trial in range(trials)
        ]
        low, high = Estimator(EXACT_MATCH).estimate(records).ci
        covered += low <= a / (a + b) <= high
    assert covered >= 0.93 * DRAWS


@pytest.mark.parametrize(("sensitivity", "specificity", "n"), [(0.9, 0.9, 30), (0.95, 0.99, 50), (0.6, 0.7, 15)])
def test_the_intervals_at_a_prevalence_cover_the_truth(sensitivity, specificity, n):
    hits, false_alarms = 0.05 * sensitivity, 0.95 * (1 - specificity)
    alerts = hits + false_alarms
    truth = {"ppv": hits / alerts, "npv": 0.95 * specificity / (1 - alerts), "alerts_per_1000": 1000 * alerts}
    dice, covered = random.Random(0), dict.fromkeys(truth, 0)
    for _ in range(DRAWS):
        records = [
            Record("s", "", f"{label}{id}", label, "", "ok", {}, answer="AB"[dice.random() > rate], positive="A")
            for label, rate in (("A", sensitivity), ("B", 1 - specificity))
            for id in range(n)
        ]
        figures = project_to_prevalence(records, 0.05)
        for name, value in truth.items():
            low, high = figures[name].ci
            covered[name] += low <= value <= high
    assert min(covered.values()) >= 0.93 * DRAWS
