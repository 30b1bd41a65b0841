"""Options and orders that say nothing about a model change no verdict, count or p-value."""

import random

import pytest
from kit import write_csv

import minimed

SCENARIO = {"label": "y", "choices": {"A": "yes", "B": "no"}, "prompt": "{note}"}
METRICS = ["answer_match", "balanced_accuracy", "sensitivity", "ppv", "brier"]
REQUIRED = {"answer_match": 0.5, "macro_f1": 0.5, "sensitivity": 0.4, "brier": 0.3}


def make_rows(seed):
    """Each note holds the probability of yes that two models give it. Patients have unequal numbers of notes."""
    rng, rows = random.Random(seed), []
    for number in range(36):
        is_ill = number % 3 == 0
        shares = [
            rng.uniform(*((0.55, 0.95) if is_ill == (rng.random() < skill) else (0.05, 0.45))) for skill in (0.9, 0.7)
        ]
        rows.append([f"{shares[0]} {shares[1]}", ("no", "yes")[is_ill], f"p{rng.randrange(20)}", "FM"[number % 2]])
    return rows


def run_both(rows, name, **options):
    def model(index):
        return lambda prompt: {"A": (share := float(prompt.split()[index])), "B": 1 - share}

    options |= {"data": write_csv(f"{name}.csv", [["note", "y", "patient", "sex"], *rows]), "cluster": "patient"}
    options |= {"probabilities": True, "require": REQUIRED}
    return [minimed.evaluate(SCENARIO, model(i), name=f"m{i}", out=f"{name}{i}", **options) for i in (0, 1)]


def list_figures(runs):
    comparison = minimed.compare(*runs, metric=METRICS)
    gate = minimed.compare(*runs, require_no_worse=0.5).gate + minimed.compare(*runs, fail_if_worse=True).gate
    figures = [(p.verdict, p.n, p.wins, p.ties, p.losses, p.p_holm, *p.ci) for p in comparison.comparisons]
    figures += [(row.run, row.n, row.mean, *row.ci) for row in comparison.leaderboard]
    figures += [(one.metric, one.verdict, one.needed_instances, one.losses, *one.ci) for one in gate]
    figures += [(one.passed, *one.ci) for run in runs for one in run.summary.requirements]
    return [figure for row in figures for figure in row]


@pytest.mark.parametrize(
    ("seed", "options", "shuffles"),
    [(1, {"trials": 3}, False), (2, {"by": "sex"}, False), (3, {"threshold": 0.5}, False), (4, {}, True)],
)
def test_trials_groups_a_neutral_threshold_and_the_order_of_the_rows_change_nothing(seed, options, shuffles):
    rows = make_rows(seed)
    plain = list_figures(run_both(rows, "plain"))
    if shuffles:
        random.Random(seed).shuffle(rows)
    assert list_figures(run_both(rows, "other", **options)) == pytest.approx(plain)


@pytest.mark.parametrize("seed", [5, 6])
def test_the_order_of_the_runs_only_turns_each_difference_round(seed):
    runs = run_both(make_rows(seed), "r")
    forward, backward = (minimed.compare(order, metric=METRICS).comparisons for order in (runs, runs[::-1]))
    for pair, other in zip(forward, backward, strict=True):
        turned = other.reversed()
        assert (pair.verdict, pair.wins, pair.losses) == (turned.verdict, turned.wins, turned.losses)
        assert (pair.p, pair.difference, *pair.ci) == pytest.approx((turned.p, turned.difference, *turned.ci))


def test_wins_and_losses_count_instances_when_the_trials_differ():
    class Wavering:
        name, endpoint = "wavering", ""

        def complete(self, request):
            return minimed.Completion("B" if request.trial == 1 and request.prompt == "note 0" else "A")

    options = {"data": write_csv("t.csv", [["note", "y"], *([f"note {n}", "yes"] for n in range(5))]), "trials": 3}
    (pair,) = minimed.compare(minimed.evaluate(SCENARIO, [lambda _: "A", Wavering()], **options)).comparisons
    assert (pair.n, pair.wins, pair.ties, pair.losses, pair.difference) == (5, 0, 4, 1, pytest.approx(-1 / 15))
