"""The architecture page's examples, applied to a copy of the source and run as a user would."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kit import FIXTURES, ROOT, records, write_csv
from servers import Raw

PAGE = (ROOT / "docs/architecture.md").read_text()
ORDERS = [("15 mg/kg for 20 kg.", "300"), ("10 mg/kg for 30 kg.", "300"), ("Half of 5 mg.", "2.5"), ("2 x 4 mg.", "8")]


def apply_section(title):
    """Copy the source, and make the changes that a section of the page shows. Return the lines added to each file."""
    copy = Path("project").resolve()
    shutil.copytree(ROOT / "src", copy / "src")
    for folder in ("fixtures", "scenarios", "judges"):
        (copy / folder).symlink_to(ROOT / folder)
    section = PAGE.partition(f"### {title}\n")[2].partition("\n##")[0]
    added = {}
    for language, file, code in re.findall(r"^```(\w+) file=(\S+)\n(.*?)^```", section, re.MULTILINE | re.DOTALL):
        path, lines = copy / file, code.splitlines(keepends=True)
        if language == "diff":
            old, new = ("".join(line[1:] for line in lines if line[0] in signs) for signs in (" -", " +"))
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
            added[path.name] = sum(line[0] == "+" for line in lines)
        else:
            assert not path.exists()
            path.write_text(code)
            added[path.name] = "new"
    return added


def run_copy(*words, code=0):
    environment = os.environ | {"PYTHONPATH": str(Path("project/src").resolve())}
    command = [sys.executable, "-m", "minimed", *map(str, words)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stdout + (done.stderr if code else "")


def get_means(printed):
    (result,) = json.loads(printed)["results"]
    return {name: estimate["mean"] for name, estimate in result["metrics"].items()}


def test_a_benchmark_with_its_own_answer_format_is_one_file_and_one_line(cli, serve):
    assert apply_section("Add a benchmark") == {"dose_calculation.py": "new", "registry.py": 1}
    data = ["dose_calculation", "--data", "doses.csv"]
    write_csv("doses.csv", [("order", "mg"), *ORDERS])
    cli("count", *data, code=2)  # it is the copy that knows it
    assert re.search(r"dose_calculation +Work\s+out a dose", run_copy("list"))
    assert re.search(r"\b4\b", run_copy("count", *data))

    responses = {"15": "15 x 20 = 310 mg", "10": "About 30 mg", "Half": "2.5", "2": "I cannot say."}
    server = serve(lambda seen: responses[seen.prompt.split()[0]])
    printed = run_copy("run", *data, "--model", "openai/m", "--base-url", server.url, "--out", "model", "--json")
    assert get_means(printed) == {"close_enough": 0.5}
    assert [(record["answer"], record["scores"]["close_enough"]) for record in records("model")] == [
        ("310", 1),
        ("30", 0),
        ("2.5", 1),
        (None, 0),
    ]
    assert {seen.body.get("max_tokens") for seen in server.seen} == {512}

    run_copy("run", *data, "--model", "baseline/majority", "--out", "trivial")
    assert [record["response"] for record in records("trivial")] == ["300"] * 4
    (pair,) = json.loads(run_copy("compare", "trivial", "model", "--json"))["comparisons"]
    assert (pair["metric"], pair["wins"], pair["ties"], pair["losses"]) == ("close_enough", 1, 2, 1)

    assert get_means(run_copy("score", "model", "--out", "again", "--json")) == {"close_enough": 0.5}
    assert len(server.seen) == 4
    run_copy("report", "trivial", "model", "--out", "report.html")
    assert "close_enough" in Path("report.html").read_text()
    run_copy("export", "model", "--no-text", "--out", "baseline.json")
    assert "310" not in json.dumps(json.loads(Path("baseline.json").read_text())["rows"])
    (pair,) = json.loads(run_copy("compare", "baseline.json", "again", "--json"))["comparisons"]
    assert pair["ties"] == 4

    write_csv("doses.csv", [("order", "mg"), *ORDERS, ("As needed.", "some")])
    assert "not a number" in run_copy("count", *data, code=2)
    assert 'does not know the task type "milligrams"' in cli("compare", "trivial", "model", code=2).err


def test_a_provider_is_one_file_and_one_line(serve):
    assert apply_section("Add a provider") == {"plain.py": "new", "providers.py": 1}
    server = serve(lambda seen: Raw(200, {"text": "A"}))
    run_copy("run", "shc_bmt_med", "--data", FIXTURES, "--model", "plain/m", "--base-url", server.url, "--out", "run")
    assert {record["response"] for record in records("run")} == {"A"}


@pytest.mark.parametrize(("response", "attempted"), [("I cannot say.", 0), ("Rest.", 1)])
def test_a_built_in_metric_runs_once_it_is_listed(serve, response, attempted):
    apply_section("Add a metric")
    model = ["--model", "openai/m", "--base-url", serve(lambda seen: response).url]
    printed = run_copy("run", "mtsamples_procedures", "--data", FIXTURES, *model, "--metrics", "refusal", "--json")
    assert get_means(printed) == {"attempted": attempted}


def test_an_option_is_one_field_and_its_use(serve):
    assert apply_section("Add an option") == {"options.py": 1, "planning.py": 1}
    assert re.search(r"--suffix TEXT +Add it to each prompt", run_copy("run", "--help"))
    assert "--suffix" not in run_copy("score", "--help")

    server = serve()
    run = ["run", "shc_bmt_med", "--data", FIXTURES, "--model", "openai/m", "--base-url", server.url]
    (plain,) = json.loads(run_copy(*run, "--out", "plain", "--json"))["results"]
    (brief,) = json.loads(run_copy(*run, "--out", "brief", "--suffix", " Be brief.", "--json"))["results"]
    assert [seen.prompt.endswith(" Be brief.") for seen in server.seen] == [False] * 8 + [True] * 8
    (part,) = set(brief["signature"].split("|")) - set(plain["signature"].split("|"))
    assert re.fullmatch(r"suffix:sha256:\w{12}", part)
    assert "holds another run. These differ: suffix" in run_copy(*run, "--out", "plain", "--suffix", "!", code=2)

    run_copy("export", "brief", "--no-text", "--out", "baseline.json")
    assert "Be brief" not in Path("baseline.json").read_text()
    run_copy("score", "brief", "--out", "again")
    for other, differs in (("plain", True), ("again", False)):
        warnings = json.loads(run_copy("compare", "baseline.json", other, "--json"))["warnings"]
        assert any("The runs differ in --suffix." in warning for warning in warnings) == differs
    run_copy("report", "brief", "--out", "report.html")
    assert part.replace(":", " ", 1) in Path("report.html").read_text()

    code = f"""import minimed
assert "suffix: Add it" in minimed.evaluate.__doc__
for suffix in ("", " Be brief."):
    run = minimed.evaluate("shc_bmt_med", "openai/m", data={str(FIXTURES)!r}, base_url={server.url!r}, suffix=suffix)
    print(run.folder, run.results[0].signature)"""
    environment = os.environ | {"PYTHONPATH": str(Path("project/src").resolve())}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split()
    assert printed[1::2] == [plain["signature"], brief["signature"]] and printed[0] != printed[2]


def test_a_kind_of_scenario_file_brings_its_own_keys(cli):
    apply_section("Add a kind of scenario file")
    write_csv("t.csv", [("note", "first", "second"), ("Sore knee.", "rest", "ice")])
    Path("s.yaml").write_text("table: t.csv\nprompt: 'Plan: {note}'\nitems: [first, second]\n")
    assert 'Unknown key "items"' in cli("prompts", "s.yaml", code=2).err
    assert json.loads(run_copy("prompts", "s.yaml"))["reference"] == "rest; ice"
    Path("s.yaml").write_text(Path("s.yaml").read_text() + "positive: A\n")
    assert "`positive` does not apply" in run_copy("prompts", "s.yaml", code=2)
