import re
import shlex
from pathlib import Path

import pytest
from kit import FIXTURES, JUDGES, ROOT, bmt_table, knowing, notes_folder, write_csv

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
