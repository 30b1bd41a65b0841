import re

import pytest
from kit import FIXTURES, Named, bmt_table, grading, knowing, lettered, notes_folder, write_csv
from servers import VERDICT, chat, error

import minimed


def warnings(done):
    return re.findall(r"^Warning: (.*)", done.err, re.MULTILINE)


def test_a_score_wholly_below_the_baseline_is_called_below():
    (warning,) = minimed.evaluate("shc_bmt", knowing(10), data=bmt_table(60)).results[0].warnings
    assert warning.startswith("Clearly below")


def test_the_weightiest_warning_comes_first_and_each_is_said_once(cli, serve):
    scenarios = ["shc_bmt", "shc_sequoia", "--data", FIXTURES, "--limit", 5]
    said = warnings(cli("run", *scenarios, "--model", "openai/m", "--base-url", serve().url))
    assert [re.search("responses are|Capped", text)[0] for text in said[1:3]] == ["responses are", "Capped"]
    assert said[2] == "shc_bmt_med, shc_sequoia_med: Capped at 5 instances: not the full benchmark."


def test_a_warning_on_limits_names_the_flags_that_change_them(cli, serve):
    bmt_table(30)
    replies = {"0": error(400, "prompt is too long"), "1": chat("<think>", "length")}
    server = serve(lambda seen: replies.get(seen.prompt.partition(". ,")[0][-1], chat("The", "length")))
    flags = set(re.findall(r"--[a-z-]+", cli(*lettered(server)).err))
    assert flags == {"--max-tokens", "--truncate", "--ask-again"}


def test_many_invalid_verdicts_and_fallbacks_are_warned_of():
    def judge(prompt):
        return "No." if re.search("for [12] days", prompt) else VERDICT

    run = minimed.evaluate("mtsamples_replicate", lambda _: "Rest.", data=notes_folder(), judges=judge, metrics="jury")
    fallbacks, _, invalid = run.results[0].warnings
    assert fallbacks.startswith("2 of 12 instances took the 1.0 fallback") and "2 of 12 verdicts" in invalid


def test_rouge_says_when_it_cannot_read_the_script():
    texts = ["Покой и обильное питьё.", "卧床休息", "Repos, et contrôle après une semaine."]
    benchmark = minimed.Benchmark("plans", [minimed.Instance(text, f"Note {n}", text) for n, text in enumerate(texts)])
    run = minimed.evaluate(benchmark, lambda prompt: texts[int(prompt[-1])], metrics="rouge")
    assert run.results[0].warnings == ("ROUGE reads only the Latin script, so it does not apply to 2 of 3 instances.",)


def test_repeated_rows_count_once_whatever_their_counter():
    rows = [["Refer?", f"Quist, visit {n}.", "AAB"[n % 3]] for n in range(10)]

    def compared(times):
        write_csv("t.csv", [["question", "context", "label"], *rows * times])
        runs = [minimed.evaluate("shc_sequoia", knowing(right), data="t.csv") for right in (4, 8)]
        return minimed.compare(*runs).comparisons[0].p, *runs[0].results[0].metrics["exact_match"].ci

    assert compared(3) == pytest.approx((0.125, *compared(1)[1:]))


def test_each_warning_has_a_code_beside_its_sentence(cli, serve):
    bmt_table(60)
    server = serve(lambda seen: error(400, "content filter") if "visit 7." in seen.prompt else "B")
    result = cli(*lettered(server), "--limit", 50, "--json").result
    assert [(notice["code"], notice["rank"]) for notice in result["notices"]] == [
        ("constant_answer", 1),
        ("blocked", 2),
        ("limited", 3),
    ]
    assert [n["opening"] + n["figure"] + n["ending"] for n in result["notices"]] == result["warnings"]
    (below,) = minimed.evaluate("shc_bmt", knowing(10), data="bmt.csv").results[0].notices
    assert (below.code, below.figure) == ("below_majority", "0.667")


@pytest.mark.parametrize(("judge", "codes"), [("grader", []), ("scribe", ["self_judging"])])
def test_a_custom_judge_is_the_candidate_only_if_it_has_its_name(judge, codes):
    options = {"data": notes_folder(), "judges": [Named(judge, lambda _: grading(4))], "metrics": "jury"}
    run = minimed.evaluate("mtsamples_replicate", Named("scribe", lambda _: "Rest."), **options)
    assert [notice.code for notice in run.summary.notices] == codes
