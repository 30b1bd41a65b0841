"""A task type with a statistic and a table of its own, added to a copy of the source as one folder and one line."""

import csv
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kit import ROOT, write_csv

TASK = '''
"""Work out a dose in milligrams."""


from minimed.graders.grader import declare_score

from minimed.benchmarks.doses.tables import make_table
from minimed.scenarios.rows import RowScenario
from minimed.stats.estimator import Estimator
from minimed.tasks.task import TaskType


class OnLargeDoses(Estimator):
    def select_positions(self, *runs):
        return [index for index, record in enumerate(runs[0]) if int(record.reference) >= 100]

    def list_values(self, records):
        return [record.scores["right_dose"] for record in records]


class Milligrams(TaskType):
    name = "milligrams"
    declares = (declare_score("right_dose", proportion=True, prominence="main"),)

    def parse_answer(self, instance, response):
        return response if response.isdecimal() else None

    def score_answer(self, instance, response, answer):
        return {"right_dose": float(answer == instance.reference)}

    def list_aggregates(self, has_probabilities):
        return [OnLargeDoses(declare_score("large_doses", proportion=True, is_aggregate=True))]

    def make_tables(self, runs, medium):
        return [make_table(runs)]


class Doses(RowScenario):
    """Work out a dose in milligrams."""

    name = "doses"
    task_type = Milligrams()
    template = "{order}"
    fields = ("order",)
    note = "order"
    answer = "mg"
'''
TABLES = """
from minimed.tables import MODEL, Column, Table


def make_table(runs):
    rows = [
        [run.label, sum(int(r.answer) > int(r.reference) for r in run.records), run.get_shared("large_doses")]
        for run in runs
    ]
    return Table("Dosing errors", [MODEL, Column("Overdoses", "count"), Column("Right if large", "score")], rows)
"""
DOSES = [*range(10, 30), *range(100, 120)]


def run_copy(*words, code=0):
    environment = os.environ | {"PYTHONPATH": str(Path("project/src").resolve())}
    command = [sys.executable, "-m", "minimed", *map(str, words)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def run_model(serve):
    """Add the task to a copy of the source. The model "bold" gives ten times the dose for 17 of the 20 large ones."""
    source = shutil.copytree(ROOT / "src", Path("project/src")) / "minimed"
    for name in ("fixtures", "scenarios", "judges"):
        Path("project", name).symlink_to(ROOT / name)
    (folder := source / "benchmarks/doses").mkdir()
    (folder / "__init__.py").write_text(TASK)
    (folder / "tables.py").write_text(TABLES)
    registry = source / "registry.py"
    registry.write_text(registry.read_text().replace("BUILTIN_FILES = (\n", 'BUILTIN_FILES = (\n    "doses",\n'))

    write_csv("doses.csv", [("order", "mg"), *((f"Give {dose} mg.", dose) for dose in DOSES)])

    def answer(seen):
        dose = int(seen.prompt.split()[1])
        return str(10 * dose if seen.model == "bold" and dose >= 103 else dose)

    start = ["run", "doses", "--data", "doses.csv", "--base-url", serve(answer).url]
    return lambda name, *more, code=0: run_copy(*start, "--model", f"openai/{name}", "--out", name, *more, code=code)


def test_its_table_is_in_every_format_and_the_gate_takes_its_statistic(run_model):
    assert "Passed on doses: large_doses is 1.000" in run_model("careful", "--require", "large_doses=0.8")
    alone = run_model("bold", "--require", "large_doses=0.8", code=1)
    assert "Failed on doses: large_doses is 0.150" in alone

    run_copy("compare", "bold", "careful", "--metric", "large_doses", "--fail-if-worse")
    compared = run_copy("compare", "careful", "bold", "--metric", "large_doses", "--fail-if-worse", code=1)
    assert "large_doses on 20 instances" in compared
    for printed in (alone, compared):
        assert re.search(r"Dosing errors\n.*Overdoses +Right if large\n(.*\n)+openai/bold +17 +0\.150 \(0\.", printed)

    for suffix, row in {
        "html": r"openai/bold</span><td>17<td><a [^>]*>0\.150",
        "md": r"\| openai/bold \| 17 \| 0\.150 \(",
        "tex": r"openai/bold & 17 & .*0\.150",
    }.items():
        run_copy("report", "careful", "bold", "--out", f"report.{suffix}")
        assert re.search(rf"Dosing errors.*Overdoses.*{row}", Path(f"report.{suffix}").read_text(), re.DOTALL)

    run_copy("report", "careful", "bold", "--out", "report.csv")
    rows = csv.DictReader(Path("report.csv").read_text("utf-8-sig").splitlines())
    assert [(row["model"], row["rank"], row["overdoses"], float(row["right_if_large"])) for row in rows] == [
        ("openai/careful", "1", "0", 1),
        ("openai/bold", "2", "17", 0.15),
    ]
