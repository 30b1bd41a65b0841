import re
import shlex
from pathlib import Path

import pytest
from kit import FIXTURES, JUDGES, ROOT, bmt_table, day_of, grading, knowing, notes_folder, tagged, write_csv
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
        (["weak", "weak"], "no difference between weak (1) and weak (2)."),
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


def test_a_model_that_is_right_in_words_is_not_ranked_last_in_silence():
    bmt_table(60)
    minimed.evaluate("shc_bmt", lambda p: {"A": "Yes", "B": "No"}[knowing(58)(p)], data="bmt.csv", out="wordy")
    minimed.evaluate("shc_bmt", knowing(48), data="bmt.csv", out="terse")
    comparison = minimed.compare("wordy", "terse")
    assert "But by answer_match python/lambda" in comparison.conclusions[0]
    assert "(0.967 against 0.800), as exact_match takes only the bare answer" in comparison.conclusions[0]
    assert "Format, not knowledge" in comparison.warnings[0]
    assert "But" not in minimed.compare("wordy", "terse", metric="answer_match").conclusions[0]


def test_flagging_nobody_does_not_win_in_silence_under_a_rare_outcome():
    write_csv("t.csv", [["prompt", "context", "label"], *(["q", f"<{n}>", "AB"[n >= 10]] for n in range(200))])

    def screen(prompt):
        return "A" if 2 <= int(re.findall(r"<(\d+)>", prompt)[0]) < 48 else "B"

    runs = [minimed.evaluate("shc_bmt", model, data="t.csv") for model in ("baseline/majority", screen)]
    (sentence,) = minimed.compare(*runs).conclusions
    assert "is worse than baseline/majority. But by balanced accuracy" in sentence
    assert "(0.800 against 0.500): only 5% of the labels are A" in sentence


def test_runs_that_share_cached_replies_say_so(cli, serve):
    words = ["run", "shc_bmt", "--data", FIXTURES, "--model", "openai/m", "--base-url", serve().url, "--out"]
    cli(*words, "first"), cli(*words, "cached"), cli(*words, "fresh", "--no-cache")
    assert "first and cached share cached replies" in minimed.compare("first", "cached").conclusions[0]
    assert "cached" not in str(minimed.compare("first", "fresh"))


def test_the_model_that_invents_more_doses_loses():
    def run(reply, metric):
        return minimed.evaluate("mtsamples_replicate", lambda _: reply, data="notes", metrics=[metric])

    notes_folder()
    careful, reckless = (run(reply, str(ROOT / "metrics/doses.py")) for reply in ("Rest.", "Give 900 mg."))
    comparison = minimed.compare(careful, reckless)
    (pair,) = comparison.comparisons
    assert (pair.difference, pair.verdict, pair.losses, comparison.leaderboard[0].mean) == (1, "worse", 12, 0)
    undeclared = minimed.compare(*(run(reply, lambda _, text: len(text)) for reply in ("Rest.", "Rest a lot.")))
    assert "has a higher lambda than" in undeclared.conclusions[0] and "does not declare" in undeclared.warnings[0]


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
    assert minimed.compare("a", "b", "d").conclusions == ["On shc_bmt_med, a and b share the best score."]
    assert "share the best score, but against c it is too close" in minimed.compare("a", "b", "c").conclusions[0]


def test_a_lead_in_balanced_accuracy_is_the_tables_figure_and_is_tested():
    write_csv("t.csv", [["prompt", "context", "label"], *(["q", f"<{n}>", "AB"[n >= 5]] for n in range(100))])

    def screen(prompt):
        return "A" if 4 <= int(re.findall(r"<(\d+)>", prompt)[0]) < 8 else "B"

    runs = [minimed.evaluate("shc_bmt", model, data="t.csv") for model in ("baseline/majority", screen)]
    figure = runs[1].results[0].choice.screening.balanced_accuracy.mean
    (sentence,) = minimed.compare(*runs).conclusions
    assert f"({figure:.3f} against 0.500, which is too close to call)" in sentence and "ahead" not in sentence


def test_a_gap_that_comes_from_empty_responses_says_so(cli):
    notes_folder(20)

    def run(out, respond):
        def judge(prompt):
            return grading(4 if "Walk" in tagged(prompt, "reply") else 5)

        minimed.evaluate("mtsamples_replicate", respond, data="notes", judges=judge, metrics="jury", out=out)

    run("steady", lambda _: "Rest.")
    run("silent", lambda prompt: {0: "", 1: "", 2: "Walk."}.get(day_of(prompt), "Rest."))
    cli("export", "steady", "--no-text", "--out", "steady.json")
    for first in ("steady", "steady.json"):
        assert "89% of the gap" in minimed.compare(first, "silent").conclusions[0]


def test_two_names_for_one_served_model_are_warned_of(cli, serve):
    bmt_table()
    words = ["run", "shc_bmt", "--data", "bmt.csv", "--model", "openai/small", "--model", "openai/large", "--base-url"]
    done = cli(*words, serve(lambda seen: chat("A", model="/srv/weights/only.gguf")).url, "--out", "one")
    assert "openai/small and openai/large are one model: their server calls both only.gguf" in " ".join(
        done.err.split()
    )
    assert "one model" not in cli(*words, serve(lambda seen: chat("A", model=seen.model)).url, "--out", "two").err
