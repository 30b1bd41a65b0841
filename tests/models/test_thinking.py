import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kit import FIXTURES, bmt_table, lettered, records, write_csv
from servers import VERDICT, chat

import minimed
from minimed.models.thinking import ENDS_OF_TURN, TAGS, split_thinking

STYLES = [
    "<think>{thought}</think>\n{answer}",
    "{thought}\n</think>\n\n{answer}",
    "<THINKING>{thought}</THINKING> {answer}",
    "<reasoning>{thought}</reasoning>{answer}",
    "[THINK]{thought}[/THINK]{answer}</s>",
    "<unused94>thought\n{thought}<unused95>{answer}<end_of_turn>\n",
    "<|channel>thought\n{thought}<channel|>{answer}<turn|>",
    "<|channel|>analysis<|message|>{thought}<|end|><|start|>assistant<|channel|>final<|message|>{answer}<|return|>",
    "<|channel|>analysis<|message|>{thought}<|end|><|channel|>final <|constrain|>json<|message|>{answer}",
    "analysis{thought}assistantfinal{answer}",
    "## Thinking\n\n{thought}\n\n## Final Response\n\n{answer}",
    "<s> <think>{thought}</think>{answer}<|im_end|>\n<|im_start|>user\nAnd now?",
    "<|START_THINKING|>{thought}<|END_THINKING|><|START_RESPONSE|>{answer}<|END_RESPONSE|>",
]


@pytest.mark.parametrize("style", STYLES)
def test_a_model_that_is_always_right_scores_1_from_a_server_a_function_or_a_table(cli, serve, style):
    reply = style.format(thought="Perhaps the answer is B.", answer="A")
    bmt_table(2)
    cli(*lettered(serve(lambda seen: reply), out="server"), "--reasoning")
    minimed.evaluate("shc_bmt", lambda prompt: reply, data="bmt.csv", out="function")
    write_csv("p.csv", [["id", "response"], [1, reply], [2, reply]])
    cli("score", "shc_bmt", "--data", "bmt.csv", "--predictions", "p.csv", "--out", "table")
    for record in (*records("server"), *records("function"), *records("table")):
        assert (record["response"], record["scores"]["exact_match"], "Perhaps" in record["thinking"]) == ("A", 1, True)


@pytest.mark.parametrize("style", STYLES)
def test_a_judge_sees_no_thinking_and_its_own_draft_is_not_its_verdict(style):
    def judge(prompt):
        assert "Hmm" not in prompt
        return style.format(thought=f"Draft: {VERDICT.replace('4', '1')}", answer=VERDICT)

    reply = style.format(thought="Hmm.", answer="Rest.")
    run = minimed.evaluate("mtsamples_procedures", lambda _: reply, data=FIXTURES, judges=judge, metrics="jury")
    assert run.results[0].metrics["jury"].mean == 4


@pytest.mark.parametrize("style", [style for style in STYLES if not style.startswith("{")])
def test_thinking_that_was_cut_off_is_no_answer(style):
    assert split_thinking(style.partition("{thought}")[0] + "The answer is B, unless")[0] == ""


@pytest.mark.parametrize("token", ["<unused94>", "[THINK]", "<|channel|>", "analysis", "##", "<th"])
def test_one_token_of_an_opening_stops_the_run_with_its_cure(cli, serve, token):
    bmt_table()
    assert "--reasoning" in cli(*lettered(serve(lambda seen: chat(token, "length"))), "--subset", "helm", code=2).err


@pytest.mark.parametrize(
    "reply",
    [
        " A\n",
        "analysis of the marrow shows relapse",
        "Analysis\nNo relapse.",
        "## Thinking about discharge\nHome today.",
        "Rest.\n\n## Final Response\nReview in a week.",
        "Give <s>10 mg</s> 5 mg.",
        "It holds a <think> tag, and a `</think>` too.",
        VERDICT.replace("Sound.", "Ends in:</think><|im_end|>"),
        VERDICT.replace("Sound.", "<think>").replace('"', "'"),
    ],
)
def test_text_that_only_resembles_or_mentions_a_marker_is_untouched(reply):
    assert split_thinking(reply) == (reply, "")


@given(st.lists(st.sampled_from([*TAGS, *ENDS_OF_TURN[1:], "A", "Rest.", "\n"]), max_size=8))
def test_no_tag_is_left_in_an_answer_so_reading_it_again_changes_nothing(pieces):
    answer, _ = split_thinking("".join(pieces))
    assert not any(tag in answer for tag in TAGS)
    assert split_thinking(answer) == (answer, "")


def test_the_journal_keeps_the_reply_as_it_came(cli, serve):
    bmt_table(1)
    cli(*lettered(serve(lambda seen: "[THINK]Hmm[/THINK]A")))
    assert json.loads(Path("r/journal.jsonl").read_text())["reply"]["text"] == "[THINK]Hmm[/THINK]A"
