import hashlib
import sys
from pathlib import Path

import pytest
from kit import FIXTURES, ROOT, records
from servers import VERDICT, Raw, agreeable, chat, error

from minimed import MTSamplesProcedures
from minimed.data.sources.helm import HELM_COMMIT

RUN = ["run", "mtsamples_procedures", "--data", FIXTURES, "--metrics", "jury", "--model", "openai/m"]


def verdict(score):
    return VERDICT.replace("4", score)


def test_a_judge_sees_the_input_the_reply_and_the_reference_but_no_thinking(cli, serve):
    server = serve(lambda seen: VERDICT if seen.model == "j" else "<think>Hmm.</think>Do {reference} now.")
    cli(*RUN, "--judge", "openai/j", "--base-url", server.url, "--limit", 1, "--out", "r")
    (record,), asked = records("r"), server.seen[1]
    for text in (record["prompt"][slice(*record["span"])], "Do {reference} now.", record["reference"]):
        assert f">\n{text}\n</" in asked.prompt
    assert "Hmm" not in asked.prompt
    assert (asked.body["temperature"], asked.body["max_tokens"], record["thinking"]) == (0, 4096, "Hmm.")


def test_the_score_is_the_mean_of_valid_verdicts_with_each_fallback_counted(cli, serve):
    def script(seen):
        if seen.model == "m":
            return " " if "angiography" in seen.prompt else "Rest."
        if "molar" in seen.prompt:
            return error(400, "Filtered.", code="content_filter") if seen.model == "a" else "No."
        if seen.model == "a":
            return f"<think>{verdict('1')}</think>{verdict('5')}"
        return chat('{"accuracy": {', "length") if "polyp" in seen.prompt else verdict("2")

    server = serve(script)
    words = [*RUN, "--judge", "openai/a", "--judge", "openai/b", "--base-url", server.url, "--out", "r"]
    jury = cli(*words, "--json").result["jury"]
    assert [record["scores"]["jury"] for record in records("r")] == [1, 3.5, 1, 3.5, 5]
    assert jury["fallbacks"] == {"empty": 1, "no_valid_verdict": 1}
    assert [(j["score"]["mean"], j["invalid"]) for j in jury["judges"]] == [
        (5, {"blocked": 1}),
        (2, {"no_json": 1, "out_of_tokens": 1}),
    ]
    assert [j["jury_without"]["mean"] for j in jury["judges"]] == [1.4, 3.4]
    assert len(server.seen) == 5 + 2 * 4 + 2  # the two verdicts that could not be read are asked for again
    assert "2 instances took the 1.0 fallback: 1 empty, 1 no valid verdict." in cli(*words).out


def test_with_no_jury_a_run_says_so_and_gives_the_other_metrics(cli):
    Path("own.yaml").write_text(
        f"notes: {FIXTURES}/mtsample_procedure\nsections: PLAN\nprompt: '{{note}}'\nmetrics: [jury, rouge]"
    )
    done = cli("run", "own.yaml", "--model", "baseline/copy", "--json")
    assert "No jury" in done.err
    assert list(done.result["metrics"]) == ["rouge_l", "rouge_1", "rouge_2"]
    assert "needs judges" in cli("run", "own.yaml", "--model", "baseline/copy", "--metrics", "jury", code=2).err


def test_the_hosted_example_gives_each_judge_its_own_server_key_and_settings(cli, serve, monkeypatch):
    openai, vllm = serve(), serve()
    anthropic = serve(lambda seen: Raw(200, {"content": [{"type": "text", "text": VERDICT}]}))
    Path("jury.yaml").write_text(
        (ROOT / "judges/hosted.yaml").read_text().replace("http://localhost:8000/v1", vllm.url)
    )
    for name in ("OPENAI", "ANTHROPIC", "VLLM"):
        monkeypatch.setenv(f"{name}_API_KEY", f"{name}-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", anthropic.root)
    assert cli(*RUN, "--base-url", openai.url, "--jury", "jury.yaml", "--json").mean("jury") == 4
    for server, name in ((openai, "OPENAI"), (anthropic, "ANTHROPIC"), (vllm, "VLLM")):
        keys = {value.split()[-1] for seen in server.seen for value in seen.headers.values() if value.endswith("-key")}
        assert keys == {f"{name}-key"}
    assert (vllm.seen[0].model, vllm.seen[0].body["max_tokens"]) == ("meta-llama/Llama-3.3-70B-Instruct", 1024)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("judges:\n  - model: openai/a\n    base_ur: x\n", "Did you mean base_url?"),
        ("judges: [own.py]\n", "runs no code"),
        ("judges: []\n", "judges: "),
        ("judges: [openai/a, openai/a]\n", "given twice"),
        ("judges:\n  - {model: openai/a, api_key_env: sk-pasted}\n", "judges: 1: api_key_env: "),
    ],
)
def test_a_bad_jury_file_is_refused(cli, serve, text, says):
    Path("jury.yaml").write_text(text)
    message = cli(*RUN, "--base-url", serve().url, "--jury", "jury.yaml", code=2).err
    assert says in message and "sk-pasted" not in message


def test_a_rubric_with_slots_is_the_whole_prompt(cli, serve):
    Path("rubric.txt").write_text('Grade {response} as {"json": 1}')
    server = serve(lambda seen: VERDICT if seen.model == "j" else "Rest.")
    cli(*RUN, "--judge", "openai/j", "--base-url", server.url, "--rubric", "rubric.txt")
    assert {seen.prompt for seen in server.seen if seen.model == "j"} == {'Grade Rest. as {"json": 1}'}


ANNOTATOR = b'raise SystemExit\nPROMPT_TEMPLATE = """<reply>{RESPONSE} \\"to\\" {QUESTION} {GOLD_RESPONSE}"""\n'


@pytest.mark.parametrize("installed", [True, False])
def test_helms_rubric_is_checked_by_hash_and_parsed_but_never_run(cli, serve, monkeypatch, installed):
    server, github = serve(agreeable), serve(lambda seen: Raw(200, ANNOTATOR))
    monkeypatch.setenv("MINIMED_GITHUB", github.root)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if not Path(folder, "helm").is_dir()])
    words = [*RUN, "--judge", "openai/j", "--base-url", server.url, "--rubric", "helm", "--json"]
    assert "pinned hash" in cli(*words, code=2).err
    assert github.seen[0].path.startswith(f"/stanford-crfm/helm/raw/{HELM_COMMIT}/src/helm/benchmark/")
    # HELM's own file cannot be shipped, so the pin is moved to one of the same shape.
    pin = (MTSamplesProcedures.helm_rubric[0], hashlib.sha256(ANNOTATOR).hexdigest())
    monkeypatch.setattr(MTSamplesProcedures, "helm_rubric", pin)
    if installed:
        Path("site/helm/benchmark/annotation").mkdir(parents=True)
        Path("site/helm/__init__.py").write_text("raise SystemExit")
        Path("site/helm/benchmark/annotation/mtsamples_procedures_annotator.py").write_bytes(ANNOTATOR)
        sys.path.insert(0, str(Path("site").resolve()))  # syspath_prepend would restore the patched list for good
    assert "|rubric:helm@" in cli(*words).result["signature"]
    cli(*words, "--offline")
    assert len(github.seen) == (1 if installed else 2)
    assert server.seen[-1].prompt.startswith('<reply>A "to" P')


def test_a_judges_unset_key_stops_a_run_but_not_a_dry_run(cli, serve):
    Path("jury.yaml").write_text("judges:\n  - {model: openai/a, api_key_env: NOT_SET_ANYWHERE}\n")
    server = serve()
    run = [*RUN, "--base-url", server.url, "--jury", "jury.yaml"]
    assert "Error: jury.yaml: the `api_key_env` of openai/a is not set" in cli(*run, code=2).err
    assert "Warning: jury.yaml: the `api_key_env` of openai/a is not set" in cli(*run, "--dry-run").err
    assert not server.seen
