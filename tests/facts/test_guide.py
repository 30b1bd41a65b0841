"""The guide in docs/facts.md, run as written, and what else a user sees of findings outside the report."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from scribes import SCRIBES, judge_scribes
from test_docs import assert_output_is_real, follow

import minimed

INVENTED = "An X-ray showed a fracture of the patella."


def test_a_table_of_visits_becomes_a_choice_between_two_scribes(cli, serve):
    shutil.copy(SCRIBES / "visits.csv", "visits.csv")
    ranking, *_ = follow("facts.md", cli, serve(lambda seen: judge_scribes(seen.prompt)).url)
    assert_output_is_real("facts.md", ranking)
    assert "major: not in the source" in ranking and "scribe_b is worse than scribe_a" in ranking
    assert "were checked by openai/qwen3" in Path("scribes.html").read_text()
    with Path("scribe_b.csv").open(encoding="utf-8-sig", newline="") as file:
        findings = json.loads(next(csv.DictReader(file))["findings"])
    assert [one["text"] for one in findings if one["verdict"] == "not_in_source"] == [INVENTED]


def test_the_findings_of_private_notes_are_shown_only_with_their_text(cli, serve):
    shutil.copytree(SCRIBES, ".", dirs_exist_ok=True)
    Path("visits.csv").write_text(Path("visits.csv").read_text().replace("p18", "p19"))  # no longer the example
    judge = f"openai/j@{serve(lambda seen: judge_scribes(seen.prompt)).url}"
    printed = cli("score", "visits.yaml", "--judge", judge, "--out", "r").out
    runs = sorted(Path("r").glob("logged*"))
    printed += cli("compare", *runs).out + repr(run := minimed.Run.open(runs[1])) + run._repr_html_()
    assert "Unsupported" in printed and "X-ray" not in printed and "worst findings" not in printed
    for command, name in [*(("report", f"r.{end}") for end in ("html", "md", "tex", "csv")), ("export", "e.jsonl")]:
        cli(command, runs[1], "--out", name)
        text = Path(name).read_text()
        assert "omitted" in text.lower() and "patella" not in text and '"findings":' not in text
    pytest.importorskip("pandas")
    assert INVENTED in run.to_pandas()["findings"][0]


def test_with_no_reference_nothing_is_said_of_leaks_or_copying(cli):
    run = minimed.score(SCRIBES / "visits.yaml", judges=[judge_scribes])[0]
    assert not run.results[0].slices and run.results[0].baseline_score is None
    assert "reference" not in cli("count", SCRIBES / "visits.yaml").out
