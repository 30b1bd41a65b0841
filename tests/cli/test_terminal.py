"""One screen gives the answer: the grid, the overall verdict, few warnings, and the list of runs."""

import math
import random
import re
from pathlib import Path

import pytest
from kit import FIXTURES, SECRET, bmt_table, by_probability, grading, knowing, write_csv
from scipy import stats

import minimed
from minimed.tables import Notation
from minimed.warnings import make_warning, summarize_warnings

JURY = ["--metrics", "jury"]


def write_scenario(name, rows):
    write_csv(f"{name}.csv", [["note", "label"], *rows])
    Path(f"{name}.yaml").write_text(
        f"table: {name}.csv\nlabel: label\nchoices: {{A: 'yes', B: 'no'}}\nprompt: '{{note}}'"
    )
    return f"{name}.yaml"


def run_two(sizes, right):
    """Two runs on benchmarks of these sizes. `right` says whether a run is right on a row of a benchmark."""
    files = [write_scenario(name, [[f"{name} {i}", "AB"[i % 2]] for i in range(n)]) for name, n in sizes.items()]
    for run in ("old", "new"):

        def model(prompt, run=run):
            name, row = prompt.split()[:2]
            return "AB"[(int(row) + (not right(run, name, int(row)))) % 2]

        minimed.evaluate(files, model, out=run, name=run)


def test_two_models_on_all_the_fixtures_fit_70_lines(cli, serve):
    def script(seen):
        if seen.model == "j":
            return grading(2 if "Unsure" in seen.prompt else 5, ["accuracy", "completeness", "structure", "clarity"])
        return "Unsure" if seen.model.endswith("b") else "A"

    models = ["--model", "openai/candidate-a", "--model", "openai/candidate-b", "--base-url", serve(script).url]
    ran = cli("run", "medhelm", "--data", FIXTURES, *models, "--judge", "openai/j", "--offline", "--out", "r", *JURY)
    runs = ["r/openai-candidate-a", "r/openai-candidate-b"]
    done, whole = cli("compare", *runs), cli("compare", *runs, "--json").json
    assert sum(math.ceil(len(line) / 80) or 1 for line in (done.out + done.err).splitlines()) <= 70
    assert "…" not in done.out and "Overall, on 37 benchmarks" in ran.out
    assert "openai/candidate-b is worse than openai/candidate-a." in " ".join(done.out.split())
    (overall,) = whole["overview"]["differences"]
    scaled = {
        (row["scenario"], row["run"][-1]): row["mean"] / (4 if row["metric"] == "jury" else 1)
        for row in whole["leaderboard"]
    }
    assert overall["difference"] == pytest.approx(sum(m if run == "b" else -m for (_, run), m in scaled.items()) / 37)
    assert f"{-overall['difference']:+.3f} (95% interval {-overall['ci'][1]:+.3f} to" in done.out
    assert done.err.count("Warning:") == 3 and f"\n{len(whole['warnings']) - 3} more warnings" in done.err


def test_the_overall_difference_weighs_benchmarks_equally_and_has_their_paired_error(cli):
    rng, sizes = random.Random(0), {"small": 200, "large": 800}
    chance = {("new", "small"): 0.9, ("old", "large"): 0.62}
    keys = [(run, name, row) for run in ("old", "new") for name, n in sizes.items() for row in range(n)]
    right = {key: rng.random() < chance.get(key[:2], 0.6) for key in keys}
    run_two(sizes, lambda *key: right[key])
    changes = [[right["new", name, i] - right["old", name, i] for i in range(n)] for name, n in sizes.items()]
    mean, half = sum(map(stats.tmean, changes)) / 2, 1.96 * math.hypot(*map(stats.sem, changes)) / 2
    (overall,) = cli("compare", "old", "new", "--json").json["overview"]["differences"]
    assert (overall["difference"], overall["verdict"]) == (pytest.approx(mean), "better")
    assert overall["ci"] == pytest.approx([mean - half, mean + half], abs=0.002)
    text = cli("compare", "old", "new").out
    assert "Clearly the best: new on small." in text and re.search(r"small +200 +\* 0\.\d+ +0\.\d+", text)


def test_a_few_wins_are_no_overall_verdict():
    run_two({"one": 2, "two": 2}, lambda run, *_: run == "new")
    (overall,) = minimed.compare("old", "new").overview.differences
    assert (overall.difference, overall.verdict) == (1, "too_close") and overall.ci[0] < 0


def test_severe_warnings_come_first_and_long_ones_name_one_subject():
    mild = [("", make_warning(code)) for code in ("prompts_differ", "parameters_differ", "max_tokens_differ")]
    many = [(f"benchmark_{n}", make_warning("below_majority", n / 20)) for n in range(20)]
    lines = summarize_warnings([*mild, *many, ("", make_warning("truncation_differs"))])
    assert lines[0].startswith("Warning: benchmark_0: Clearly below") and lines[0].endswith("for 19 more.")
    assert "different lengths" in lines[1] and lines[3].startswith("2 more warnings:") and len(lines) == 4


def test_a_good_screener_is_not_said_to_be_below_the_commonest_label():
    scenario = write_scenario("s", [[f"{i} ", "A" if i < 40 else "B"] for i in range(200)])
    for flagged, is_warned in ((range(100), False), (range(0, 200, 2), True)):
        run = minimed.evaluate(scenario, lambda prompt, flagged=flagged: "BA"[int(prompt.split()[0]) in flagged])
        assert any("commonest" in warning for warning in run.results[0].warnings) == is_warned


def test_several_models_get_their_thresholds(cli):
    scenario = write_scenario("s", [[f"{i / 41:.3f}", "BA"[i > 20]] for i in range(1, 41)])
    for name in ("one", "two"):
        minimed.evaluate(scenario, by_probability, probabilities=True, out=name, name=name)
    assert re.search(r"--threshold.*\n.*\none .*\ntwo ", cli("compare", "one", "two").out, re.DOTALL)


@pytest.mark.parametrize(("name", "is_computed"), [("mtsamples_procedures", True), ("mimic_rrs", False)])
def test_only_mtsamples_gets_bertscore_unasked(cli, name, is_computed):
    done = cli("run", name, "--data", FIXTURES, "--model", "baseline/copy", "--dry-run")
    assert ("bertscore" in done.err.lower()) == is_computed


def test_list_gives_the_runs_under_a_folder_with_the_settings_that_differ(cli):
    for out, limit in (("runs/a", 6), ("runs/deep/b", 9), ("runs/broken", 3)):
        minimed.evaluate("shc_bmt_med", knowing(12), data=bmt_table(), limit=limit, out=out, name="wise")
    Path("runs/broken/summary.json").write_text("{")
    done = cli("list", "runs", "--json")
    found = [
        (Path(run["folder"]).name, run["scenarios"], run["model"], run["settings"]["n"]) for run in done.json["runs"]
    ]
    assert found == [("a", ["shc_bmt_med"], "wise", "6"), ("b", ["shc_bmt_med"], "wise", "9")] and "broken" in done.err
    text = cli("list", "runs").out
    assert re.search(r"b\n  \d{4}-.*shc_bmt_med  wise  \w+ 1\.000\n.*n: 9", text) and "prompt" not in text
    assert "no such folder" in cli("list", "rnus", code=2).err


def test_a_mistyped_run_folder_is_called_that(cli):
    assert "no such run folder" in cli("score", "runs/mnie", code=2).err
    assert "--predictions" in cli("score", "shc_bmt", code=2).err


def test_prompts_previews_a_template(cli):
    Path("terse.txt").write_text("Briefly: {note}")
    assert (
        cli("prompts", write_scenario("s", [["x", "A"], ["y", "B"]]), "--prompt", "terse.txt").lines[0]["prompt"]
        == "Briefly: x"
    )


def test_a_p_at_the_floor_of_its_resamples_says_so():
    scenario = write_scenario("s", [[f"{i} ", "AB"[i % 2]] for i in range(60)])
    old, new = (minimed.evaluate(scenario, lambda p, k=k: "AB"[(int(p.split()[0]) + k) % 2]) for k in (1, 0))
    found = [minimed.compare(old, new, metric=name).comparisons[0] for name in ("macro_f1", "exact_match")]
    assert [(one.test, one.p_is_bound) for one in found] == [("permutation", True), ("mcnemar_exact", False)]


def test_an_unexpected_error_leaves_a_private_stack_without_its_message(cli, monkeypatch):
    def fail(*_, **__):
        raise KeyError(SECRET)

    monkeypatch.setattr("minimed.api.loading.load", fail)
    path = Path(cli("count", "clear", code=2).err.partition("attach ")[2].strip())
    assert "in count_command" in path.read_text() and SECRET not in path.read_text()
    assert path.stat().st_mode & 0o077 == 0
    cli("cache")


def test_a_comparison_shows_the_hashes_of_functions_only_in_its_json(cli):
    Path("models.py").write_text("def ann(prompt):\n    return 'A'\n\n\ndef bea(prompt):\n    return 'B'\n")
    files = [write_scenario(name, [[f"{name} {i}", "AAB"[i % 3]] for i in range(30)]) for name in ("one", "two")]
    after_run = cli("run", *files, "--model", "models.py:ann", "--model", "models.py:bea", "--out", "r")
    folders = sorted(Path("r").iterdir())
    for done in (after_run, cli("compare", *folders)):
        assert "models:bea is worse than python/models:ann." in done.out
        assert not re.search(r"models:\w+@", done.out + done.err.partition("Warning")[2])
    assert re.fullmatch(
        r"python/models:ann@[0-9a-f]{8}", cli("compare", *folders, "--json").json["leaderboard"][0]["run"]
    )


def test_a_figure_that_rounds_to_zero_has_no_minus_sign():
    assert (Notation().format_score(-1e-9), Notation().format_signed(-1e-9)) == ("0.000", "+0.000")
