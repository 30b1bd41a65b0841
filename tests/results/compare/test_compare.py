import csv
import re
import shlex
from pathlib import Path

import pytest
from kit import FIXTURES, JUDGES, ROOT, Named, bmt_table, by_probability, knowing, notes_folder, write_csv
from servers import chat

import minimed


def test_compare_gives_b_minus_a_on_shared_instances_and_a_plain_sentence(cli):
    bmt_table(60)
    for name, right in (("weak", 30), ("close", 32), ("strong", 50)):
        minimed.evaluate("shc_bmt", knowing(right), data="bmt.csv", out=name)
    (pair,) = cli("compare", "weak", "strong", "--json").json["comparisons"]
    assert [pair[key] for key in ("n", "wins", "ties", "losses", "p")] == [60, 20, 40, 0, pytest.approx(2 / 2**20)]
    assert pair["ci"][0] < pair["difference"] == pytest.approx(1 / 3)
    for runs, ending in [
        (["weak", "strong"], "strong is better than weak."),
        (["strong", "weak"], "weak is worse than strong."),
        (["weak", "close"], "too close to call."),
        (["weak", "weak"], "weak (1) and weak (2) have the same score on these 60 instances."),
        (["weak", "close", "strong"], "strong is better than each of the others."),
    ]:
        assert " ".join(cli("compare", *runs).out.split()).endswith(ending)
    board = minimed.compare("weak", "close", "strong")
    assert [standing.run for standing in board.leaderboard] == ["strong", "close", "weak"]
    assert board.comparisons[1].p_holm == pytest.approx(3 * board.comparisons[1].p)
    capped = minimed.evaluate("shc_bmt", knowing(50), data="bmt.csv", limit=10)
    assert minimed.compare("weak", capped).comparisons[0].n == 10


def test_compare_says_when_its_interval_and_its_test_disagree(cli):
    bmt_table(12)
    for right in (0, 4, 12):
        minimed.evaluate("shc_bmt", knowing(right), data="bmt.csv", out=f"knows-{right}")
    few = minimed.compare("knows-0", "knows-4")
    assert (few.comparisons[0].ci[0] > 0, few.comparisons[0].p) == (True, 0.125)
    assert "The verdict follows the test" in str(few.warnings)
    assert "The verdict follows the test" not in str(minimed.compare("knows-0", "knows-12").warnings)


@pytest.mark.parametrize(
    ("rows", "in_terminal", "in_report"),
    [(4, "too small to detect any difference", "gap of any size"), (20, "of about 0.203", "gap of less than about")],
)
def test_a_detectable_difference_is_stated_only_if_the_scale_allows_it(cli, rows, in_terminal, in_report):
    bmt_table(rows)
    for right in (2, 4):
        minimed.evaluate("shc_bmt", knowing(right), data="bmt.csv", out=f"knows-{right}")
    assert in_terminal in cli("compare", "knows-2", "knows-4").out
    assert in_report in minimed.write_report(["knows-2", "knows-4"]).read_text()


def test_compare_weighs_clears_conditions_equally(cli):
    a, b = (minimed.evaluate("clear", lambda _, letter=letter: letter, data=FIXTURES) for letter in "AB")
    comparison = minimed.compare(a, b)
    assert [pair.difference for pair in comparison.comparisons] == [0, 0.25, -0.25]
    assert comparison.means[0].difference == pytest.approx(0)
    assert "mean of 3 clear conditions" in cli("compare", a.folder, b.folder).out


def test_compare_refuses_another_jury_rubric_or_data_and_its_cure_works(cli, graded):
    Path("rubric.txt").write_text("Be harsh.")
    graded("a", *JUDGES)
    graded("jury", *JUDGES[:4], model="candidate-2")
    graded("rubric", *JUDGES, "--rubric", "rubric.txt")
    graded("data", *JUDGES, data=notes_folder(5))
    assert "The rubric differs" in cli("compare", "a", "rubric", code=2).err
    assert "source data" in cli("compare", "a", "data", code=2).err
    assert cli("compare", "a", "jury", "--metric", "rouge_l", "--json").json["comparisons"][0]["metric"] == "rouge_l"
    message = cli("compare", "a", "jury", code=2).err
    assert "The jury differs" in message
    cli(*shlex.split(message.splitlines()[-1])[1:], "--metrics", "jury", "--out", "cured")
    assert cli("compare", "a", "cured", "--json").json["comparisons"][0]["n"] == 5


def test_a_model_that_is_right_in_words_wins_unless_every_run_follows_helm():
    def run(out, model, **options):
        return minimed.evaluate("shc_bmt", model, data=bmt_table(60), out=out, **options)

    def in_words(prompt):
        return {"A": "Yes", "B": "No"}[knowing(58)(prompt)]

    wordy, helms_wordy = run("wordy", in_words), run("helms-wordy", in_words, subset="helm")
    terse, helms_terse = run("terse", knowing(48)), run("helms-terse", knowing(48), subset="helm")
    for pair in ((wordy, terse), (helms_wordy, terse), (terse, helms_wordy)):
        comparison = minimed.compare(*pair)
        assert [(row.metric, row.mean) for row in comparison.leaderboard] == [
            ("answer_match", pytest.approx(58 / 60)),
            ("answer_match", 0.8),
        ]
        assert "Format" not in str(comparison.warnings)
    comparison = minimed.compare(helms_wordy, helms_terse)
    assert [(row.metric, row.mean) for row in comparison.leaderboard] == [("exact_match", 0.8), ("exact_match", 0)]
    assert "But" not in comparison.conclusions[0]


def test_flagging_nobody_loses_under_a_rare_outcome():
    write_csv("t.csv", [["prompt", "context", "label"], *(["q", f"<{n}>", "AB"[n >= 10]] for n in range(200))])

    def screen(prompt):
        return "A" if 2 <= int(re.findall(r"<(\d+)>", prompt)[0]) < 48 else "B"

    runs = [minimed.evaluate("shc_bmt", model, data="t.csv") for model in ("baseline/majority", screen)]
    comparison = minimed.compare(*runs)
    assert comparison.conclusions[0].endswith("is better than baseline/majority.")
    assert [(row.metric, row.mean, row.baseline_score) for row in comparison.leaderboard] == [
        ("balanced_accuracy", pytest.approx(0.8), 0.5),
        ("balanced_accuracy", 0.5, 0.5),
    ]


def test_runs_that_share_cached_replies_say_so(cli, serve):
    words = ["run", "shc_bmt", "--data", FIXTURES, "--model", "openai/m", "--base-url", serve().url, "--out"]
    cli(*words, "first"), cli(*words, "cached"), cli(*words, "fresh", "--no-cache")
    assert "first and cached share cached responses" in minimed.compare("first", "cached").warnings[0]
    assert "cached" not in str(minimed.compare("first", "fresh"))


def test_the_model_that_invents_more_doses_loses():
    def run(reply, metric):
        return minimed.evaluate("mtsamples_replicate", lambda _: reply, data="notes", metrics=[metric])

    notes_folder()
    careful, reckless = (run(reply, str(ROOT / "metrics/doses.py")) for reply in ("Rest.", "Give 900 mg."))
    comparison = minimed.compare(careful, reckless)
    (pair,) = comparison.comparisons
    assert (pair.difference, pair.verdict, pair.losses, comparison.leaderboard[0].mean) == (1, "worse", 12, 0)


def length(_, response):
    return len(response)


def test_a_metric_with_no_direction_gives_no_rank(cli):
    notes_folder()
    for name, response in (("mid", "Rest now."), ("long", "Rest for a week."), ("short", "Rest.")):
        names = ["mtsamples_replicate", "mtsamples_procedures"]
        minimed.evaluate(names, Named(name, lambda _, text=response: text), data="notes", metrics=[length], out=name)
    comparison = minimed.compare("mid", "long", "short")
    assert [row.run for row in comparison.leaderboard[:3]] == ["mid", "long", "short"] and comparison.overview is None
    assert [pair.verdict for pair in comparison.comparisons[:3]] == ["higher", "lower", "lower"]
    assert "have no rank" in comparison.conclusions[0]
    assert "long has a higher length than mid" in minimed.compare("mid", "long").conclusions[0]
    cli("report", "mid", "long", "short", "--out", "t.csv")
    assert {row["rank"] for row in csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines())} == {""}


def test_runs_that_are_wrong_on_the_same_notes_can_differ_in_ppv():
    write_csv("t.csv", [["prompt", "context", "label"], *(["q", f"<{n}>", "AB"[n >= 20]] for n in range(60))])

    def run(wrong_answer):
        answers = ["A"] * 20 + [wrong_answer] * 20 + ["B"] * 20
        return minimed.evaluate("shc_bmt", lambda p: answers[int(re.findall(r"<(\d+)>", p)[0])], data="t.csv")

    (pair,) = minimed.compare(run("A"), run("?"), metric="ppv").comparisons
    assert (pair.difference, pair.ties, pair.verdict) == (pytest.approx(0.5), 60, "better")


def test_runs_with_different_positive_classes_are_compared_on_the_first_one():
    write_csv("t.csv", [["note", "y"], *([f"visit {n}.", "AAB"[n % 3]] for n in range(30))])
    runs = []
    for positive in "AB":
        Path("s.yaml").write_text(
            f"table: t.csv\nlabel: y\nchoices: {{A: ill, B: well}}\npositive: {positive}\nprompt: '{{note}}'"
        )
        runs.append(minimed.evaluate("s.yaml", lambda _: "A", out=positive))
    comparison = minimed.compare(*runs, metric="sensitivity")
    assert [(row.n, row.mean) for row in comparison.leaderboard] == [(20, 1), (20, 1)]
    assert "different classes as positive" in str(comparison.warnings)
    assert "different classes" not in str(minimed.compare(runs[0], runs[0]).warnings)


def test_tied_runs_share_the_lead():
    bmt_table(60)
    for name, right in (("a", 50), ("b", 50), ("c", 49), ("d", 10)):
        minimed.evaluate("shc_bmt", knowing(right), data="bmt.csv", out=name)
    assert minimed.compare("a", "b", "d").conclusions == [
        "On shc_bmt_med, a and b have the same score on these 60 instances, and are better than the rest."
    ]
    assert "on these 60 instances, but against c it is too close" in minimed.compare("a", "b", "c").conclusions[0]


@pytest.mark.parametrize("threshold", [0.3, 0.5])
def test_equal_probabilities_have_one_sensitivity_under_a_threshold_whatever_the_positive_class(cli, threshold):
    rows = [(0.9, "ill")] * 6 + [(0.4, "ill")] * 4 + [(0.1, "well")] * 10
    write_csv("t.csv", [["note", "y"], *([f"{share} {n}", label] for n, (share, label) in enumerate(rows))])
    for positive in "AB":
        scenario = {"label": "y", "choices": {"A": "ill", "B": "well"}, "positive": positive, "prompt": "{note}"}
        minimed.evaluate(scenario, by_probability, data="t.csv", threshold=threshold, out=positive)
    cli("export", "B", "--no-text", "--out", "B.json")
    for second in ("B", "B.json"):
        means = [row.mean for row in minimed.compare("A", second, metric="sensitivity").leaderboard]
        assert means == [1 if threshold < 0.4 else 0.6] * 2


def test_one_lucky_benchmark_of_four_is_no_win_in_a_comparison_a_gate_or_a_report(cli):
    def run(name, names):
        def model(prompt):
            ward, number = map(int, prompt.split())
            return "AB"[(number + (name == "bea" and ward == 0 and number < 6)) % 2]

        return minimed.evaluate(names, Named(name, model), out=f"{name}{len(names)}").folder

    names = []
    for ward in range(4):
        write_csv(f"{ward}.csv", [["note", "y"], *([f"{ward} {n}", "AB"[n % 2]] for n in range(20))])
        Path(f"ward{ward}.yaml").write_text(
            f"table: {ward}.csv\nlabel: y\nchoices: {{A: ill, B: well}}\nprompt: '{{note}}'"
        )
        names.append(f"ward{ward}.yaml")
    assert minimed.compare(run("ann", names[:1]), run("bea", names[:1])).comparisons[0].verdict == "worse"
    runs = run("ann", names), run("bea", names)
    comparison = minimed.compare(*runs, fail_if_worse=True)
    lucky = comparison.comparisons[0]
    assert (lucky.p, lucky.p_holm, lucky.verdict, comparison.passed) == (2 / 64, 8 / 64, "too_close", True)
    cli("report", *runs, "--out", "t.csv")
    assert [row["p_holm"] for row in csv.DictReader(Path("t.csv").read_text("utf-8-sig").splitlines())][1] == "0.125"


def test_one_token_responses_are_not_ranked_against_those_that_had_room(cli, serve):
    bmt_table()
    words = ["run", "shc_bmt", "--data", "bmt.csv", "--model", f"openai/m@{serve().url}", "--max-tokens"]
    cli(*words, 1, "--out", "tight"), cli(*words, 4000, "--out", "roomy"), cli(*words, 500, "--out", "ample")
    cli("export", "tight", "--no-text", "--out", "tight.json")
    for pair in (("tight", "roomy"), ("roomy", "tight"), ("tight.json", "roomy")):
        assert "--max-tokens 1." in cli("compare", *pair, code=2).err
    assert "differ in their token limit" in cli("report", "tight", "roomy", "--out", "t.md").err
    cli("compare", "ample", "roomy")
    for model in (knowing(9), "baseline/majority"):
        unlimited = minimed.evaluate("shc_bmt", model, data="bmt.csv")
        assert [minimed.compare(unlimited, other).comparisons[0].n for other in ("tight", "roomy")] == [12, 12]


def test_another_score_never_stands_in_for_a_main_score_that_one_run_lacks(cli):
    notes_folder()
    for out, metrics in (("both", ["rouge", length]), ("one", [length])):
        minimed.evaluate("mtsamples_replicate", lambda _: "Rest.", data="notes", metrics=metrics, out=out)
    for pair in (("both", "one"), ("one", "both")):
        assert "Choose a --metric that all have (length)" in cli("compare", *pair, "--fail-if-worse", code=2).err
        cli("compare", *pair, "--metric", "length")


def test_two_names_for_one_served_model_are_warned_of(cli, serve):
    bmt_table()
    words = ["run", "shc_bmt", "--data", "bmt.csv", "--model", "openai/small", "--model", "openai/large", "--base-url"]
    done = cli(*words, serve(lambda seen: chat("A", model="/srv/weights/only.gguf")).url, "--out", "one")
    assert "openai/small and openai/large are one model: their server calls both only.gguf" in " ".join(
        done.err.split()
    )
    assert "one model" not in cli(*words, serve(lambda seen: chat("A", model=seen.model)).url, "--out", "two").err
