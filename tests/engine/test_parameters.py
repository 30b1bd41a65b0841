from pathlib import Path

import pytest
from kit import FIXTURES, JUDGES, bmt_table, lettered, public
from servers import error

import minimed

SYSTEM = "You are a careful oncologist."
PARAMS = ["--param", "temperature=0.7", "--param", "reasoning_effort=low", "--param", 'extra={"thinking": false}']


def test_the_candidate_gets_the_system_prompt_and_parameters_and_the_judges_do_not(cli, serve):
    server, judges = serve(), serve()
    flags = ["--system", SYSTEM, *PARAMS, *JUDGES, "--judge-base-url", judges.url]
    done = cli(*public(server, *flags, "--out", "r"))
    for seen in server.seen:
        assert seen.body["messages"][0] == {"role": "system", "content": SYSTEM}
        assert [seen.body[key] for key in ("temperature", "reasoning_effort", "extra")] == [
            0.7,
            "low",
            {"thinking": False},
        ]
    signature = done.result["signature"]
    assert 'temperature=0.7,max_tokens=512,extra={"thinking":false},reasoning_effort="low"' in signature
    assert "|system:" in signature and SYSTEM not in done.out + Path("r/run.json").read_text()
    assert "at temperature 0.7" in Path(cli("report", "r").out.strip()).read_text()
    assert {(len(seen.body["messages"]), seen.body["temperature"]) for seen in judges.seen} == {(1, 0)}
    again = cli("score", "r", *JUDGES, "--base-url", judges.url, "--metrics", "jury", "--json").result
    assert again["signature"].split("|jury")[0] == signature.split("|jury")[0]


@pytest.mark.parametrize("flags", [["--system", SYSTEM], ["--param", "top_p=0.5"]])
def test_either_makes_another_run_that_shares_no_reply(cli, serve, flags):
    server = serve()
    plain, changed = (cli(*public(server, "--metrics", "rouge", *more)).json for more in ([], flags))
    assert plain["folder"] != changed["folder"] and changed["model"]["received"] == plain["model"]["received"] > 0
    refused = cli(*public(server, "--metrics", "rouge", *flags, "--out", plain["folder"]), code=2).err
    assert "system prompt" in refused or "parameters" in refused
    assert " differ." in cli("compare", plain["folder"], changed["folder"]).err


def test_a_scenario_file_has_a_system_prompt_that_the_flag_replaces(cli, serve):
    bmt_table(1)
    Path("s.yaml").write_text("table: bmt.csv\nsystem: Be brief.\nreference: label\nprompt: Q {context}")
    server = serve()
    for flags in ([], ["--system", SYSTEM]):
        cli("run", "s.yaml", "--model", "openai/m", "--base-url", server.url, "--metrics", "exact_match", *flags)
    assert [seen.body["messages"][0]["content"] for seen in server.seen] == ["Be brief.", SYSTEM]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (["temperature"], "KEY=VALUE"),
        (["=1"], "KEY=VALUE"),
        (["temperature=0,7"], "a number"),
        (["top_p=NaN"], "JSON"),
        (["think=False"], "small letters"),
        (["extra={thinking: false}"], "double quotes"),
        (["extra.thinking=false"], "Nest with JSON"),
        (["max_tokens=5"], "--max-tokens"),
        (["model=other"], "--model"),
        (["seed=1", "seed=2"], "twice"),
    ],
)
def test_a_malformed_parameter_is_refused_before_any_request(cli, serve, given, said):
    bmt_table()
    server = serve()
    assert said in cli(*lettered(server), *(f"--param={text}" for text in given), code=2).err
    assert not server.seen


def test_a_function_cannot_take_them():
    with pytest.raises(minimed.InputError, match="only the prompt"):
        minimed.evaluate("shc_bmt_med", lambda prompt: "A", data=FIXTURES, params={"temperature": 1})


@pytest.mark.parametrize("name", ["extra_body", "extra_headers", "extra_query"])
def test_the_sdks_wrappers_are_refused(cli, serve, name):
    bmt_table(1)
    server = serve()
    error = cli(*lettered(server), "--param", f'{name}={{"key": "hunter2"}}', code=2).err
    assert f"--param {name} is" in error and "hunter2" not in error and not server.seen


def test_geminis_extra_body_is_sent(cli, serve):
    bmt_table(1)
    server = serve()
    cli(*lettered(server), "--param", 'extra_body={"google": {"cached_content": "c"}}')
    assert server.seen[0].body["extra_body"] == {"google": {"cached_content": "c"}}


def test_top_p_goes_without_a_temperature_to_a_model_that_takes_only_one_of_them(cli, serve):
    refusal = error(400, "`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
    bmt_table(3)
    done = cli(
        *lettered(serve(lambda seen: refusal if "temperature" in seen.body else "A")), "--param", "top_p=0.9", "--json"
    )
    assert "temperature=default" in done.result["signature"]
