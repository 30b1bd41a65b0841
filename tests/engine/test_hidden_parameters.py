"""A parameter's value may be a key, so only the request holds it."""

import json
from pathlib import Path

import pytest
from kit import FIXTURES, bmt_table, lettered, snapshot
from servers import error

from minimed.types import digest

KEY = "tok-71c0ffee"
REPORTS = ["page.html", "table.md", "table.tex", "table.csv", "plot.svg"]


def store_plain_value(*paths):
    """Put the key back where earlier releases stored it."""
    hidden = json.loads(Path("r/run.json").read_text())["identity"]["parameters"]["token"]
    for path in map(Path, paths):
        path.write_text(path.read_text().replace(hidden, KEY))


@pytest.mark.parametrize(
    ("given", "secret"),
    [
        (f"token={KEY}", KEY),
        (f'headers={{"Authorization": "Bearer {KEY}"}}', KEY),
        (f'metadata={{"{KEY}": true}}', KEY),
        (f'stop=["END", "{KEY}"]', KEY),
        (f"reasoning_effort={KEY}", KEY),
        ("user=quist", "quist"),
        ("patient=40917733", "40917733"),
    ],
)
def test_the_server_gets_a_value_and_no_file_or_output_does(cli, serve, given, secret):
    bmt_table(2)
    words = [*lettered(server := serve()), "--param", given]
    outputs = [cli(*words, "--dry-run", "--json"), cli(*words), cli(*words, "--json"), cli("score", "r", "--json")]
    outputs += [cli("report", "r", "--out", "page.html"), cli("export", "r", "--out", "b.json", "--no-text")]
    outputs.append(cli(*lettered(server), code=2))
    assert "parameters" in outputs[-1].err
    assert [secret in json.dumps(seen.body) for seen in server.seen] == [True, True]
    assert not any(secret in done.out + done.err for done in outputs)
    assert [path for path, content in snapshot(".").items() if secret.encode() in content] == []


def test_harmless_values_are_shown(cli, serve):
    bmt_table(1)
    values = {
        "seed": 20240917,
        "top_p": 0.9,
        "verbosity": "low",
        "thinking": {"type": "enabled", "budget_tokens": 16000},
    }
    flags = [f"--param={name}={json.dumps(value)}" for name, value in values.items()]
    assert cli(*lettered(serve()), *flags, "--json").result["about"]["parameters"] == values


def test_a_server_that_quotes_a_value_does_not_get_it_shown_or_stored(cli, serve):
    server = serve(lambda seen: error(400, f"No such token: {KEY}"))
    words = ["run", "shc_bmt", "--data", FIXTURES, "--model", "openai/m", "--base-url", server.url, "--out", "r"]
    done = cli(*words, "--param", f'auth={{"header": "Bearer {KEY}"}}', "--json", code=3)
    assert "No such token: …" in done.err
    assert KEY not in done.out + done.err + str(snapshot("r"))


def test_a_run_and_a_baseline_with_the_plain_value_leak_nothing_and_compare_rightly(cli, serve):
    bmt_table(2)
    server = serve()
    for out, key in {"r": KEY, "same": KEY, "other": "tok-another"}.items():
        cli(*lettered(server, out=out), "--param", f"token={key}")
    cli("export", "r", "--out", "old.json", "--no-text")
    store_plain_value("old.json", "r/summary.json", "r/run.json")
    assert "parameters differ" not in cli("compare", "old.json", "same").err
    assert "parameters differ" in cli("compare", "old.json", "other").err
    outputs = [cli("report", "r", "--out", name) for name in REPORTS]
    outputs += [cli("export", "r", "--out", "new.json", "--no-text"), cli("score", "r", "--json")]
    outputs.append(cli(*lettered(server), "--param", "token=tok-another", code=2))
    assert not any(KEY in done.out + done.err for done in outputs)
    assert not any(KEY in Path(name).read_text() for name in (*REPORTS, "new.json"))
    cli(*lettered(server), "--param", f"token={KEY}")
    assert len(server.seen) == 6 and KEY not in str(snapshot("r"))


def test_the_default_folder_is_named_by_the_values_themselves(cli, serve):
    bmt_table(1)
    server = serve()
    folder = cli(*lettered(server)[:-2], "--param", f"token={KEY}", "--json").json["folder"]
    identity = json.loads(Path(folder, "run.json").read_text())["identity"] | {"parameters": {"token": KEY}}
    assert folder.endswith(digest([[identity, server.url]])[:8])
