"""The manual's commands and code, run as written."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from abstraction import answer_echo
from deployment import answer_smoking
from kit import FIXTURES, ROOT, grading, notes_folder, records, tagged, write_csv
from scipy.stats import binomtest
from servers import chat

import minimed
from minimed.cli.group import cli as commands
from minimed.warnings import MESSAGES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    """The code blocks of a page, or of one main section if its name ends in `#` and that section's heading."""
    name, _, heading = page.name.partition("#")
    text = page.with_name(name).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
    return re.findall(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture
def table():
    """Writes the scenario and the table that several guides share, and returns the table's text."""
    (scenario,) = (code for page in PAGES for _, file, code in blocks(page) if file == "smoking.yaml")
    Path("smoking.yaml").write_text(scenario)
    return Path(shutil.copy(ROOT / "scenarios/chart_review.csv", ".")).read_text()


def minimed_lines(code):
    lines = code.replace("\\\n", "").splitlines()
    return [shlex.split(line.partition(" > ")[0], comments=True)[1:] for line in lines if line.startswith("minimed ")]


def as_the_shell_expands(word):
    return sorted(Path().glob(word.replace("*", "[!.]*"))) if "*" in word else [word]


def follow(page, cli, url=""):
    outputs = []
    for language, file, written in blocks(ROOT / "docs" / page):
        code = re.sub(r"http://localhost:\d+/v1", url, written)
        if file:
            Path(file).write_text(code)
        elif language == "python":
            exec(code, {})
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                exit_code = int(line.endswith("# exits 1"))
                if line.startswith("pytest "):
                    outputs.append(run_pytest(shlex.split(line, comments=True), exit_code))
                for words in minimed_lines(line):
                    expanded = [found for word in words for found in as_the_shell_expands(word)]
                    outputs.append(cli(*expanded, code=exit_code).out)
    return outputs


def run_pytest(words, exit_code):
    plain = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True, env=os.environ | plain)
    assert done.returncode == exit_code, done.stdout
    return done.stdout


def shown_output(page):
    """The words of each block of output on a page."""
    return [" ".join(code.split()) for language, _, code in blocks(ROOT / "docs" / page) if language == "text"]


def assert_output_is_real(page, *outputs):
    """Check that each block of output on a page is part of the output given for it."""
    for shown, printed in zip(shown_output(page), outputs, strict=True):
        assert shown in " ".join(printed.split())


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_a_spreadsheet_becomes_a_result_in_under_ten_lines(cli, serve):
    server = serve(lambda seen: "A" if re.search("Smokes|Rolls", seen.prompt) else "B")
    guide = "own-benchmarks.md#From a spreadsheet to a result"
    outputs = follow(guide, cli, server.url)
    assert len(Path("smoking.yaml").read_text().splitlines()) < 10
    assert [record["scores"]["exact_match"] for record in records("runs/llama")] == [1, 1, 1, 1]
    assert "+0.500" in outputs[3]
    assert_output_is_real(guide, outputs[0], outputs[3])
    assert "openai/llama3.2" in Path("report.html").read_text()


def test_a_spreadsheet_with_patients_becomes_a_choice_and_a_gate(cli, serve, table):
    def model(seen):
        (row,) = (row for row in csv.DictReader(table.splitlines()) if row["note"] in seen.prompt)
        finds = {"qwen3": "FM", "llama3.2": "M", "gemma3": ""}[seen.model]
        reply = "A" if row["smoker"] == "yes" and row["sex"] in finds else "B"
        return chat(reply, usage={"prompt_tokens": 50, "completion_tokens": 1})

    guide = "choosing.md#Compare models"
    ranking, by_sensitivity, _, _, _, by_margin, if_worse, required = follow(guide, cli, serve(model).url)
    assert re.search(r"gemma3 +0\.550 .* 0\.00 +1\.00 +none +\$0\.0054", ranking)
    assert (
        re.search(r"sex=F: openai/llama3.2 +20 +0\.600 +0\.00 +1\.00 +none", ranking) and len(ranking.splitlines()) < 24
    )
    assert "qwen3 leads, but against openai/llama3.2 it is too close" in by_sensitivity
    (shown,) = shown_output(guide)
    assert shown in " ".join(by_margin.split())
    assert (" ".join(if_worse.split()).count("not shown to be worse"), required.count("Passed")) == (2, 1)


def test_a_messy_spreadsheet_becomes_a_deployment_decision(cli, serve):
    shutil.copytree(ROOT / "scenarios/deployment", ".", dirs_exist_ok=True)
    guide = "choosing.md#Decide on a deployment"
    ranking, thresholds, confirmed, _, _, gate, trials = follow(guide, cli, serve(answer_smoking).url)
    ranking = re.sub(r"(?m)(^\w+ \(\w+\) .*)\d\.\d\d$", r"\g<1>0.30", ranking)  # the latency depends on the machine
    assert_output_is_real(guide, ranking, thresholds, confirmed)
    assert gate.count("Passed") == 2 and "The trials scored" in trials


def test_results_and_a_dry_run_are_shown_as_printed(cli, serve, table):
    def model(seen):
        (row,) = (row for row in csv.DictReader(table.splitlines()) if row["note"] in seen.prompt)
        return "A" if row["smoker"] == "yes" and (seen.model == "qwen3" or row["sex"] == "M") else "B"

    url = serve(model).url
    run, _, comparison = follow("results.md", cli, url)
    assert_output_is_real("results.md", run, comparison)
    dry_run = "runs.md#Check a run before you start it"
    assert_output_is_real(dry_run, *follow(dry_run, cli, url))


def test_the_recipes_send_examples_and_read_the_answer_after_the_steps(cli, serve, table):
    def model(seen):
        (row,) = (row for row in csv.DictReader(table.splitlines()) if row["note"] in seen.prompt)
        if "step by step" not in seen.prompt:
            return "B"
        return f"A smoker would be A, and anyone else B.\nThe answer is {'A' if row['smoker'] == 'yes' else 'B'}."

    server = serve(model)
    (ranking,) = follow("choosing.md#Recipes", cli, server.url)
    assert re.search(r"steps\)? +1\.000.*\n.*few_shot\)? +0\.550", ranking)
    assert sum("two cigars" in seen.prompt for seen in server.seen) == 40


def test_the_recipe_for_a_sample_size_has_wilsons_intervals():
    rows = re.findall(r"^\| ([\d,]+) \| (0\.\d+ to 0\.\d+) \|$", (ROOT / "docs/choosing.md").read_text(), re.MULTILINE)
    assert len(rows) == 4
    for notes, shown in rows:
        n = int(notes.replace(",", ""))
        low, high = binomtest(n * 9 // 10, n).proportion_ci(method="wilson")
        assert shown == f"{low:.2f} to {high:.2f}"


def test_a_jury_is_audited_rated_and_calibrated(cli, serve):
    def model(seen):
        if seen.model == "llama3.2":
            return "Rest."
        return grading(5 if tagged(seen.prompt, "reply") == tagged(seen.prompt, "reference") else 2)

    notes_folder(30)
    ratings = ([f"note-{n:03}.txt", 3, 3, 3] for n in range(20))
    write_csv("ratings-Ana.csv", [["id", "accuracy", "completeness", "clarity"], *ratings])
    audit, _, _, calibration, _ = follow("juries.md", cli, serve(model).url)
    assert "The jury passes 6 of 6" in audit
    assert_output_is_real("juries.md", audit, calibration)
    assert all(words in Path("runs/llama/report.html").read_text() for words in ("We audited", "PPI++"))


def test_a_unit_test_fails_in_pytest_and_passes_after_its_fix(cli):
    failing, fixed, command, _, edits = follow("unit-tests.md", cli)
    (shown,) = shown_output("unit-tests.md")
    assert shown in " ".join(re.sub(r"(?m)^E ", "", failing).split()) and "1 failed, 1 passed" in failing
    assert "2 passed" in fixed and "passed 2 of 2 tests" in command and "passed 2 of 2 tests" in edits
    (free_text,) = (
        code for language, file, code in blocks(ROOT / "docs/unit-tests.md") if language == "yaml" and not file
    )
    Path("text.yaml").write_text(free_text)
    met = '{"items": [{"n": 1, "met": true}]}'
    assert minimed.run_tests("text.yaml", lambda prompt: "Dress the left leg.", judges=[lambda prompt: met]).passed


def test_an_abstraction_spreadsheet_becomes_a_choice_between_two_models(cli, serve):
    shutil.copy(ROOT / "scenarios/echo.csv", "echo.csv")
    server = serve(answer_echo)
    _, _, one, two, *_, gate = follow("extraction.md", cli, server.url)
    for shown, printed in zip(shown_output("extraction.md"), (one, two), strict=True):
        assert shown in " ".join(printed.split())
    assert (
        len(server.seen) == 72
        and "the new model is worse" in gate
        and "drugs extracted" in Path("answers.csv").read_text()
    )
    assert list(minimed.load("echo.yaml")) == list(minimed.load(ROOT / "scenarios/echo.yaml"))
    tests = minimed.run_tests("echo.tests.yaml", lambda prompt: '{"ef": 45}').models[0].tests
    assert (tests[0].n, tests[0].failed) == (2, 1)


def test_all_of_medhelm_runs_with_one_command(cli, serve):
    Path("fixtures").symlink_to(FIXTURES)
    server = serve(lambda seen: "A" if seen.model == "llama3.2" else "B")
    one, two, _ = follow("benchmarks.md#Run all of MedHELM", cli, server.url)
    overview = shown_output("benchmarks.md#Run all of MedHELM")[0].partition(" Cost:")[
        0
    ]  # the latency after it depends on the machine
    assert overview in " ".join(one.split()) and "Mean win rate" in two


def test_the_python_page(cli):
    Path("fixtures").symlink_to(FIXTURES)
    (table,) = follow("python.md", cli)
    assert re.search(r"exact_match +1\.000.*\n +words +2\.000", table)


def test_the_readmes_unit_test_catches_its_models_flaw():
    made = {}
    (code,) = (code for language, _, code in blocks(ROOT / "README.md") if language == "python")
    exec(code, made)
    with pytest.raises(AssertionError, match="Her mother smokes"):
        made["test_family_history"]()
    made["my_model"] = lambda prompt: "no"
    made["test_family_history"]()


def test_the_readmes_counts_are_those_of_the_pinned_notes(reference):
    claims = re.findall(r"minimed count (\w+) +# (\d+) instances; HELM uses (\d+)", (ROOT / "README.md").read_text())
    assert len(claims) == 2
    for name, *counts in claims:
        suites = [minimed.load(name, data=reference / "data", subset=subset) for subset in (None, "helm")]
        assert list(map(len, suites)) == list(map(int, counts))


def test_the_command_reference_is_current():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/commands.py"], text=True)
    assert (ROOT / "docs/commands.md").read_text() == printed, "run ./dev docs"
    assert re.findall(r"^## (.*)", printed, re.MULTILINE) == list(commands.commands)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    for name, *words in (words for _, _, code in blocks(page) for words in minimed_lines(code)):
        commands.commands[name].make_context(name, words)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            assert anchors(target).count(anchor) == 1, anchor


def test_every_warning_code_of_a_run_is_documented():
    section = (ROOT / "docs/python.md").read_text().partition("## Warning codes")[2]
    rows = re.findall(r"^\|.*", section, re.MULTILINE)
    codes = list(MESSAGES)
    of_runs = codes[: codes.index("other") + 1]  # the rest are a comparison's, whose JSON has no codes
    assert re.findall(r"`(\w+)`", " ".join(rows)) == of_runs
