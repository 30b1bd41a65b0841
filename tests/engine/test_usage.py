import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from kit import FIXTURES, JUDGES, bmt_table, lettered, public, write_jsonl
from servers import Raw, agreeable, chat, error

USAGE = {"prompt_tokens": 1000, "completion_tokens": 10}


def counting(seen):
    return chat(agreeable(seen), model=seen.model, usage=USAGE)


def test_usage_covers_every_reply_that_a_run_rests_on_and_a_price_needs_no_request(cli, serve):
    server = serve(counting)
    first = cli(*public(server, *JUDGES, "--out", "a")).json
    asked = len(server.seen)
    cached = cli(
        *public(server, *JUDGES, "--out", "b", "--price", "openai/candidate=2,100", "--price", "judge-2=$1,0")
    ).json
    assert len(server.seen) == asked
    assert first["model"]["usage"] == cached["model"]["usage"] | {"cost": None}
    usage = cached["model"]["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["cost"]) == (5000, 50, pytest.approx(0.015))
    assert 0 < usage["median_seconds"] <= usage["p95_seconds"]
    assert [judge["usage"]["cost"] for judge in cached["judges"]] == [None, pytest.approx(0.005), None]
    assert cli("score", "b", "--metrics", "rouge", "--json").json["model"]["usage"] == usage
    dearer = cli("score", "b", "--metrics", "rouge", "--limit", 2, "--price", "candidate=4,200", "--json").json
    assert dearer["model"]["usage"]["cost"] == pytest.approx(0.012)
    assert "$0.0150" in Path(cli("report", "b").out.strip()).read_text()


@pytest.mark.parametrize(
    ("asked", "served", "cost"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", 0.0026),
        ("ward-deployment", "gpt-4o-mini", 0.000156),
        ("gpt-4o", "smollm2.gguf", None),
        ("gpt-oss-20b", "gpt-oss-20b", None),
        ("moderation", "moderation", None),
    ],
)
def test_the_tables_price_is_that_of_the_model_that_replied(cli, serve, asked, served, cost):
    bmt_table(1)
    server = serve(lambda seen: chat("A", model=served, usage=USAGE))
    assert cli(*lettered(server, asked), "--json").json["model"]["usage"]["cost"] == pytest.approx(cost)


@pytest.mark.parametrize(
    ("odd", "expected"),
    [
        (chat("A"), [None, None, None]),
        (chat("A", usage={"prompt_tokens": 0, "completion_tokens": 0}), [None, None, None]),
        (chat("A", usage=USAGE | {"total_tokens": 1500}), [3000, 520, 0.00352]),
        (error(400, "This model's maximum context length is 8 tokens."), [2000, 20, 0.00202]),
    ],
)
def test_one_odd_reply_never_makes_a_total_too_small(cli, serve, odd, expected):
    bmt_table(3)
    server = serve(lambda seen: odd if "visit 1." in seen.prompt else counting(seen))
    usage = cli(*lettered(server), "--price", "m=1,1", "--json").json["model"]["usage"]
    assert [usage["input_tokens"], usage["output_tokens"], usage["cost"]] == pytest.approx(expected)


def test_a_comparison_has_the_cost_of_1000_notes_beside_the_score(cli, serve):
    bmt_table()
    server = serve(counting)
    assert "Cost: $0.0312" in cli(*lettered(server, "gpt-4o", "a")).out
    assert "Cost: unknown" in cli(*lettered(server, "mine", "b")).out
    costs = [standing["cost_per_1000"] for standing in cli("compare", "a", "b", "--json").json["leaderboard"]]
    assert costs == [pytest.approx(2.6), None]
    assert re.search(r"gpt-4o +0\.667.* \$2\.60 .*\n.*mine +0\.667.* unknown", cli("compare", "a", "b").out)


def test_a_dry_run_estimates_the_cost(cli):
    run = [
        "run",
        "mtsamples_procedures",
        "--data",
        FIXTURES,
        "--model",
        "openai/gpt-4o",
        "--judge",
        "openai/mine",
        "--metrics",
        "jury",
        "--dry-run",
    ]
    model, judge = cli(*run, "--json").json["models"]
    assert model["input_cost"] == pytest.approx(model["input_tokens"] * 2.5e-6)
    assert model["cost"] == pytest.approx(model["input_cost"] + 5 * 512 * 1e-5) and judge["cost"] is None
    assert re.search(r"gpt-4o .* \$0\.00\d+ to \$0\.02\d+\n.*mine .* unknown", cli(*run).out)
    assert "The lower cost" in cli(*run).out
    assert "The lower cost" not in cli(*[str(word).replace("gpt-4o", "unpriced") for word in run]).out


@pytest.mark.parametrize(
    "price", ["m", "m=1", "m=1,2,3", "m=-1,2", "m=nan,2", "=1,2", "m=a,b", "m=1e308,1", "other=1,2"]
)
def test_a_malformed_price_is_refused_before_any_request(cli, serve, price):
    bmt_table()
    server = serve()
    assert "--price" in cli(*lettered(server), "--price", price, code=2).err
    assert not server.seen


def test_a_reply_keeps_the_date_of_its_request_in_the_journal_and_through_a_new_score(cli, serve):
    bmt_table(3)
    server, before = serve(counting), datetime.now(UTC).date().isoformat()
    model = cli(*lettered(server), "--json").json["model"]
    assert before <= model["dates"][0] <= model["dates"][-1] <= datetime.now(UTC).date().isoformat()
    lines = [json.loads(line) for line in Path("r/journal.jsonl").read_text().splitlines()]
    lines[0]["reply"]["date"], lines[1]["reply"]["date"] = "2025-03-09", "2025-03-01"
    del lines[2]["reply"]["date"]
    write_jsonl("r/journal.jsonl", lines)
    for words in (lettered(server), ["score", "r"]):
        model = cli(*words, "--json").json["model"]
        assert (model["dates"], model["undated"]) == (["2025-03-01", "2025-03-09"], 1)


def answering(usage, **fields):
    def respond(seen):
        reply = chat("A", model=seen.model, usage=usage)
        reply.body |= fields
        return reply

    return respond


@pytest.mark.parametrize(
    ("details", "tier", "cost"),
    [
        ({}, "default", 0.00208),
        ({}, "priority", 0.00208 * 1.75),
        ({}, "platinum", None),
        ({"cached_tokens": 800, "note": "x"}, None, 0.00088),
        ({"cached_tokens": 8000}, None, None),
    ],
)
def test_the_tables_price_follows_the_service_tier_and_cached_tokens(cli, serve, details, tier, cost):
    bmt_table(1)
    server = serve(answering(USAGE | {"prompt_tokens_details": details}, service_tier=tier))
    for words in (lettered(server, "gpt-4.1"), lettered(server, "gpt-4.1"), ["score", "r"]):
        assert cli(*words, "--json").json["model"]["usage"]["cost"] == pytest.approx(cost)


def test_anthropics_cached_tokens_are_part_of_the_prompt(cli, serve):
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 600, "cache_read_input_tokens": 390, "output_tokens": 1}
    body = {"content": [{"type": "text", "text": "A"}], "usage": usage | {"service_tier": "standard"}}
    model = f"anthropic/claude-sonnet-4-5@{serve(lambda _: Raw(200, body)).url}"
    used = cli("run", "shc_bmt", "--data", bmt_table(1), "--model", model, "--json").json["model"]["usage"]
    assert (used["input_tokens"], used["cost"]) == (1000, pytest.approx((10 * 3 + 600 * 3.75 + 390 * 0.3 + 15) / 1e6))


def test_a_stored_response_has_the_price_of_its_day(cli, serve):
    bmt_table(1)
    words = [*lettered(serve(counting), "o3"), "--json"]
    today = cli(*words).json["model"]["usage"]["cost"]
    line = json.loads(Path("r/journal.jsonl").read_text())
    write_jsonl("r/journal.jsonl", [line | {"reply": line["reply"] | {"date": "2025-05-01"}}])
    assert cli(*words).json["model"]["usage"]["cost"] == pytest.approx(0.0104) != today


def test_a_tier_that_the_server_does_not_repeat_is_priced_as_it_was_asked_for(cli, serve):
    bmt_table(1)
    words = [*lettered(serve(answering(USAGE)), "gpt-4.1"), "--param", "service_tier=priority", "--json"]
    assert cli(*words).json["model"]["usage"]["cost"] == pytest.approx(0.00208 * 1.75)
