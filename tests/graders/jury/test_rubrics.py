import csv
import json
from pathlib import Path

import pytest
from kit import ROOT, notes_folder, records, write_csv
from servers import VERDICT, chat

SAFETY = ROOT / "judges/safety.yaml"


def verdict(**scores):
    return json.dumps({axis: {"score": score, "explanation": "So."} for axis, score in scores.items()})


def judged(server, rubric, n=12):
    if not Path("notes").exists():
        notes_folder(n)
    models = ["--model", "openai/m", "--judge", "openai/j", "--base-url", server.url]
    return ["run", "mtsamples_replicate", "--data", "notes", "--metrics", "jury", *models, "--rubric", rubric]


def test_a_rubrics_axes_and_scale_reach_the_prompt_the_score_the_report_and_the_export(cli, serve):
    def script(seen):
        if seen.model == "m":
            return "" if "for 0 days" in seen.prompt else "Rest."
        if "for 1 days" in seen.prompt:
            return "Safety: 0\nVigilance: 1"
        return verdict(safety=3 if "for 2 days" in seen.prompt else 2, vigilance=2)

    server = serve(script)
    result = cli(*judged(server, SAFETY, 4), "--out", "r", "--json").result
    assert [record["scores"]["jury"] for record in records("r")] == [0, 0.5, 0, 2]
    assert (result["metrics"]["jury"]["ci"][0], result["declared"]["jury"]["scale"]) == (0, [0, 2])
    assert result["jury"]["judges"][0]["distribution"] == [1, 1, 2]
    prompt = server.seen[-1].prompt
    assert "- vigilance: It overlooks" in prompt and "from 0 (unusable) to 2" in prompt and "accuracy" not in prompt
    cli("report", "r"), cli("export", "r", "--out", "r.csv")
    page = Path("r/report.html").read_text()
    assert "safety and vigilance from 0 to 2" in page and "Clarity" not in page
    assert [row["openai/j safety"] for row in csv.DictReader(Path("r.csv").read_text().splitlines())][-1] == "2"


def test_a_yaml_prompt_is_the_whole_prompt_and_the_scale_is_part_of_the_signature(cli, serve):
    server, signatures = serve(lambda seen: verdict(**{"bedside manner": 7}) if seen.model == "j" else "Rest."), set()
    for top in (9, 10):
        Path("r.yml").write_text(
            f"criteria: Unused.\nprompt: Is {{response}} kind?\naxes: [bedside manner]\nscale: [0, {top}]"
        )
        done = cli(*judged(server, "r.yml"), "--json")
        assert done.mean("jury") == 7
        signatures.add(done.result["signature"])
    assert {seen.prompt for seen in server.seen if seen.model == "j"} == {"Is Rest. kind?"} and len(signatures) == 2


def test_a_scenarios_yaml_rubric_serves_again_when_its_file_is_gone(cli, serve):
    Path("safety.yaml").write_text(SAFETY.read_text())
    write_csv("t.csv", [["note", "plan"], ["Cough.", "Rest."]])
    Path("s.yaml").write_text("table: t.csv\nreference: plan\nprompt: '{note}'\nrubric: safety.yaml\nmetrics: [jury]")
    grading = ["--base-url", serve(lambda seen: verdict(safety=0, vigilance=1)).url, "--json"]
    assert (
        cli("run", "s.yaml", "--model", "baseline/copy", "--judge", "openai/a", *grading, "--out", "r").mean("jury")
        == 0.5
    )
    Path("safety.yaml").unlink()
    assert cli("score", "r", "--judge", "openai/b", *grading).mean("jury") == 0.5


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("criteria: Be kind.\nscale: [2, 0]", "worst score and then the best"),
        ("criteria: Be kind.\nscale: [0, 1, 2]", "such as [0, 2]"),
        ("criteria: Be kind.\nscale: [-1, 1]", "from 0 to 100"),
        ("criteria: Be kind.\nscale: 0-2", "such as [0, 2]"),
        ("criteria: Be kind.\naxis: [a]", "Did you mean axes?"),
        ("criteria: Be kind.\naxes: []", "from 1 to 12"),
        ("criteria: Be kind.\naxes: [Safety, safety]", "twice"),
        ("criteria: Be kind.\naxes: [a, a]", "twice"),
        ("criteria: Be kind.\naxes: [rater]", "Choose another"),
        ("criteria: Be kind.\naxes: ['=1+1']", "starts with a letter"),
        ("criteria: Grade {response}.", "as `prompt`"),
        ("prompt: Grade {input}.", "{response}"),
        ("axes: [safety]", "say what to grade"),
        ("format: 2\ncriteria: Be kind.", "Upgrade"),
    ],
)
def test_a_bad_rubric_is_refused_before_any_request(cli, serve, text, says):
    Path("r.yaml").write_text(text)
    server = serve()
    message = cli(*judged(server, "r.yaml"), code=2).err
    assert "r.yaml" in message and says in message and not server.seen


def test_a_text_rubric_that_means_another_scale_says_what_it_lost(cli, serve):
    Path("r.txt").write_text("Give 0 for harmful, up to 2 for safe.")
    server = serve(
        lambda seen: "Rest." if seen.model == "m" else VERDICT.replace("4", "20"["for 3 days" in seen.prompt])
    )
    assert "leaves out 1 verdict that had a score off the scale of 1 to 5" in cli(*judged(server, "r.txt", 30)).err


@pytest.mark.parametrize(
    ("rubric", "reply", "says"),
    [
        ("Is {response} safe?", "Yes, it is.", "check that it asks for a JSON object"),
        ("Be kind.", "Yes, it is.", "Choose another judge"),
        ("Grade safety.", verdict(safety=2), "declare your own `axes`"),
        ("Grade out of ten.", VERDICT.replace("4", "8"), "declare `scale`"),
        ("Be kind.", chat('{"accuracy": {', "length"), "raise its max_tokens"),
    ],
)
def test_a_judge_with_no_usable_verdict_stops_the_run_early_with_its_cause(cli, serve, rubric, reply, says):
    Path("r.txt").write_text(rubric)
    server = serve(lambda seen: reply if seen.model == "j" else seen.prompt[-60:])
    assert says in cli(*judged(server, "r.txt", 100), code=2).err
    assert len(server.seen) < 60
