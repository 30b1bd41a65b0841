"""The verdict on several benchmarks together."""

import random
import re
from pathlib import Path
from statistics import fmean

import pytest
from kit import Named

import minimed
from minimed import Benchmark, Instance
from minimed.results.compare.overall import OVERALL, estimate_mean_gain
from minimed.stats.inference import ALPHA, estimate_paired_ci, run_t_test
from minimed.stats.sampling import SampleDesign


def make_benchmark(name, n=40):
    instances = [Instance(str(i), f"{name} {i}", "AB"[i % 2]) for i in range(n)]
    return Benchmark(name, instances, {"A": "left", "B": "right"})


def run(label, out, **right):
    """A run that is right on so many of the first instances of each named benchmark."""

    def answer(prompt):
        name, number = prompt.split()
        return "AB"[(int(number) + (int(number) >= right[name])) % 2]

    return minimed.evaluate(list(map(make_benchmark, right)), Named(label, answer), out=out)


def test_the_grid_starts_with_the_overall_leader_even_if_another_run_wins_more_benchmarks(cli):
    run("narrow", "narrow", x=21, y=21, z=5), run("broad", "broad", x=20, y=20, z=40)
    text = cli("compare", "narrow", "broad").out
    assert re.findall(r"^(?:Benchmark|Category) .* (\w+) +(\w+)$", text, re.MULTILINE) == [("broad", "narrow")] * 2
    assert "Overall, on 3 benchmarks, broad is better than narrow." in text
    models = minimed.compare("narrow", "broad").overview.models
    assert [one.mean_win_rate for one in models] == pytest.approx([1 / 3, 2 / 3])


def test_the_order_of_the_folders_does_not_change_a_reports_overall_verdict(cli):
    for name in "wxyz":
        run("good", f"good-{name}", **{name: 35}), run("poor", f"poor-{name}", **{name: 20})
    cli("report", *"poor-w good-w poor-x good-x good-y poor-y good-z poor-z".split(), "--out", "r.html")
    assert "Overall, on 4 benchmarks, good is better than poor." in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("sizes", "notes_each", "gain"),
    [([3] * 20, 1, 0), ([20] * 4, 1, 0), ([20] * 4, 2, 0), ([20] * 4, 1, 0.15), ([4, 20, 20, 20, 40], 1, 0.15)],
    ids=["many small", "few large", "patients in all", "a real gain", "unequal sizes"],
)
def test_the_overall_interval_covers_the_true_gain_and_equal_models_seldom_differ(sizes, notes_each, gain):
    """One model is right 70% of the time. A patient's notes have one outcome, on every benchmark."""
    rng, covered, rejected = random.Random(0), [], []
    designs = [
        SampleDesign([""] * n, [i // notes_each if notes_each > 1 else (number, i) for i in range(n)])
        for number, n in enumerate(sizes)
    ]
    clusters = dict.fromkeys(cluster for design in designs for cluster in design.clusters)
    for _ in range(1000):
        gains = {cluster: (rng.random() < 0.7 + gain) - (rng.random() < 0.7) for cluster in clusters}
        mean = estimate_mean_gain([(design, [gains[cluster] for cluster in design.clusters]) for design in designs])
        low, high = estimate_paired_ci(OVERALL, mean)[0].ci
        covered.append(low <= gain <= high)
        rejected.append(run_t_test(mean) < ALPHA)
    assert 0.935 <= fmean(covered) < 0.995  # 0.935 is two standard errors of the simulation below 0.95
    assert fmean(rejected) > 0.2 if gain else fmean(rejected) <= 0.065
