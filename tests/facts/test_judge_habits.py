import json
from pathlib import Path

import pytest
from fact_judge import answer
from kit import write_csv

NOTE = "She takes 5 mg of ramipril."


@pytest.fixture
def score(cli, serve):
    def run(response, respond, code=0):
        write_csv("v.csv", [("source", "scribe"), *((f"{NOTE}\nVisit {n}.", response) for n in range(12))])
        Path("v.yaml").write_text("table: v.csv\nnote: source\nresponse: scribe\n")
        server = serve(lambda seen: json.dumps(respond(next(iter(answer(seen.prompt))))))
        return cli("score", "v.yaml", "--judge", f"openai/j@{server.url}", "--json", code=code)

    return run


@pytest.mark.parametrize(
    ("quote", "code"), [("Ramipril: 5 mg daily", 0), ("Ramipril: 5 mg.", 0), ("Ramipril: 50 mg daily", 2)]
)
def test_a_quotation_may_drop_markdown_and_add_a_full_stop(score, quote, code):
    entries = {
        "statements": {"n": 1, "quote": NOTE, "verdict": "supported"},
        "facts": {"fact": NOTE, "quote": NOTE, "major": True},
        "items": {"n": 1, "quote": quote, "met": True},
    }
    done = score("- **Ramipril:** 5 mg daily", lambda key: {key: [entries[key]]}, code)
    assert "misquoted" in done.err if code else done.json["results"][0]["metrics"]["no_major_error"]["mean"] == 1


def test_a_judge_that_never_lists_a_key_fact_gives_no_score(score):
    statements = [{"n": 1, "quote": NOTE, "verdict": "supported"}]
    assert "12 no facts" in score(NOTE, lambda key: {key: statements if key == "statements" else []}, code=2).err
