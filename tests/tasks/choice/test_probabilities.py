import re
from pathlib import Path

import numpy as np
import pytest
from kit import FIXTURES, bmt_table, lettered, records, write_csv
from servers import chat, error, weighed
from sklearn.metrics import brier_score_loss, roc_auc_score

import minimed


def number(seen):
    return int(re.findall(r"visit (\d+)", seen.prompt)[0])


def test_spellings_are_summed_and_the_mass_on_no_option_is_told(cli, serve):
    bmt_table(3)
    server = serve(lambda seen: weighed({"A": 0.26, "The": 0.25, "It": 0.25, " A": 0.1, "a": 0.04, "B": 0.1}))
    done = cli(*lettered(server), "--probabilities")
    record = records("r")[0]
    assert (record["response"], record["probabilities"]) == ("A", pytest.approx({"A": 0.8, "B": 0.2}))
    assert record["scores"] == pytest.approx({"exact_match": 1, "answer_match": 1, "likeliest_match": 1, "brier": 0.04})
    assert "other than the options: 50.0%" in done.out
    assert server.seen[0].body.items() >= {"logprobs": True, "top_logprobs": 20}.items()
    cli("score", "r", "--out", "again")
    assert records("again")[0]["probabilities"] == pytest.approx(record["probabilities"])


@pytest.mark.parametrize("letters", ["AB", "ABC"])
def test_auroc_and_brier_equal_scikit_learns_and_compare_uses_them(cli, serve, letters):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, len(letters), 90)
    write_csv(
        "t.csv", [["prompt", "context", "label"], *(["q", f"visit {n}", letters[y]] for n, y in enumerate(labels))]
    )
    for name, skill in (("blind", 0), ("keen", 1.5)):
        # Rounded, for ties. The first letter always wins, as it does with small models.
        shares = np.exp(np.round(rng.normal(size=(90, len(letters))) + skill * np.eye(len(letters))[labels]))
        shares[:, 0] *= 1e4
        shares /= shares.sum(1, keepdims=True)
        server = serve(lambda seen, shares=shares: weighed(dict(zip(letters, shares[number(seen)], strict=True))))
        words = ["run", {"AB": "shc_bmt", "ABC": "shc_ent"}[letters], "--data", "t.csv", "--base-url", server.url]
        choice = cli(*words, "--model", f"openai/{name}", "--probabilities", "--out", name, "--json").result["choice"]
        ours = np.array([list(record["probabilities"].values()) for record in records(name)])
        theirs = np.mean([roc_auc_score(labels == k, ours[:, k]) for k in range(len(letters))])
        assert choice["auroc"]["ci"][0] < choice["auroc"]["mean"] == pytest.approx(theirs)
        assert choice["brier"]["mean"] == pytest.approx(brier_score_loss(labels, shares))
    verdicts = {
        m: minimed.compare("blind", "keen", metric=m).comparisons[0].verdict for m in ("auroc", "likeliest_match")
    }
    assert verdicts == {"auroc": "better", "likeliest_match": "no_difference"}
    assert "DeLong" in cli("compare", "blind", "keen", "--metric", "auroc").out
    assert minimed.compare("blind", "keen", metric="brier").leaderboard[0].run == "openai/keen"
    cli("report", "keen")
    assert f"{theirs:.3f}" in Path("keen/report.html").read_text()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("A", "ignores the request for logprobs"),
        (error(400, "'logprobs' is not supported with this model.", param="logprobs"), "refuses to give logprobs"),
        (error(403, "You are not allowed to request logprobs from this model"), "refuses to give logprobs"),
        (weighed({"<think>Hmm</think>A": 1}), "thinks before it answers"),
    ],
)
def test_a_server_that_cannot_give_them_stops_the_run_early_with_the_cause(cli, serve, reply, cause):
    bmt_table(300)
    assert cause in cli(*lettered(server := serve(lambda seen: reply)), "--probabilities", code=2).err
    assert len(server.seen) < 60
    assert "cannot give" in cli(*lettered(server, out="two"), "--model", "anthropic/m", "--probabilities", code=2).err


def test_a_server_with_a_lower_limit_is_asked_for_five(cli, serve):
    refusal = error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
    bmt_table(2)
    server = serve(lambda seen: refusal if seen.body["top_logprobs"] > 5 else weighed({"A": 1}))
    assert cli(*lettered(server), "--probabilities", "--json").mean("likeliest_match") == 1


def test_a_reply_with_no_probability_on_any_option_is_a_miss_at_even_odds(cli, serve):
    bmt_table(5)
    replies = [weighed({"A": 1}), weighed({"The": 1}), chat("", "content_filter"), *[weighed({"A": 1})] * 2]
    done = cli(*lettered(serve(lambda seen: replies[number(seen)])), "--probabilities")
    assert [(r["scores"]["likeliest_match"], r["scores"]["brier"]) for r in records("r")[:3]] == [
        (1, 0),
        (0, 0.25),
        (0, 1),  # blocked, so it gets the worst score
    ]
    assert "1 of 5 responses gave no option any probability" in done.err


def test_a_scenario_with_no_options_goes_without_and_one_letter_for_all_names_the_flag(cli, serve):
    server = serve(lambda seen: weighed({"A": 1}) if "logprobs" in seen.body else "A")
    words = ["run", "medec", "shc_bmt", "--data", FIXTURES, "--model", "openai/m", "--base-url", server.url]
    assert "--probabilities" in cli(*words).err
    done = cli(*words, "--probabilities", "--json")
    assert "no probabilities: medec" in done.err and "--probabilities" not in done.err
    assert ["brier" in result["metrics"] for result in done.json["results"]] == [False, True]
