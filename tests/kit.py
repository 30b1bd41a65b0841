"""Paths and small builders that the tests share."""

import csv
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import openpyxl

import minimed

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "fixtures"
REFERENCE = Path(os.environ["MINIMED_REFERENCE"]).resolve() if os.environ.get("MINIMED_REFERENCE") else None
COMMAND = [sys.executable, "-m", "minimed"]
JUDGES = [word for n in (1, 2, 3) for word in ("--judge", f"openai/judge-{n}")]
SECRET = "Zebulon Quist"  # stands for what must not leak from a private note


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def result(self):
        return self.json["results"][0]

    def mean(self, metric):
        return self.result["metrics"][metric]["mean"]


@dataclass
class Named:
    """A function as a model of that name."""

    name: str
    reply: object
    endpoint = ""

    def complete(self, request):
        return minimed.Completion(self.reply(request.prompt))


def by_probability(prompt):
    """A model whose probability of A is the number that starts the prompt."""
    yes = float(prompt.split()[0])
    return {"A": yes, "B": 1 - yes}


def records(folder):
    return [json.loads(line) for line in Path(folder, "instances.jsonl").read_bytes().split(b"\n") if line]


def scores(folder):
    return [(record["id"], record["scores"]) for record in records(folder)]


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_csv(path, rows, encoding="utf-8", **dialect):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def write_xlsx(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def write_jsonl(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def bmt_table(n=12, path="bmt.csv"):
    """A private table in which two labels of three are A."""
    rows = [["Relapsed?", f"{SECRET}, visit {number}.", "AAB"[number % 3]] for number in range(n)]
    return write_csv(path, [["prompt", "context", "label"], *rows])


def notes_folder(n=12, path="notes"):
    """A private folder of notes, each of which gives an instance."""
    Path(path).mkdir()
    for number in range(n):
        text = (
            f"HISTORY: {SECRET} has coughed for {number} days and sleeps badly.\nPLAN: Rest and {number} mg of syrup."
        )
        Path(path, f"note-{number:03}.txt").write_text(text)
    return path


def public(server, *flags):
    """A command on public notes, whose replies may be cached."""
    models = ["--model", "openai/candidate", "--base-url", server.url]
    return ["run", "mtsamples_procedures", "--data", FIXTURES, "--metrics", "jury,rouge", *models, "--json", *flags]


def lettered(server, model="m", out="r"):
    return ["run", "shc_bmt", "--data", "bmt.csv", "--model", f"openai/{model}", "--base-url", server.url, "--out", out]


def knowing(right):
    """A model for bmt_table that is right on its first rows alone."""

    def model(prompt):
        number = int(prompt.partition("visit ")[2].partition(".")[0])
        return ("AAB" if number < right else "BBA")[number % 3]

    return model


def grading(score, axes=("accuracy", "completeness", "clarity")):
    """A verdict with one score on every axis."""
    return json.dumps({axis: {"score": score, "explanation": "So."} for axis in axes})


def tagged(prompt, tag):
    """The note, the reference or the reply, as a judge is shown it."""
    return prompt.partition(f"<{tag}>\n")[2].partition(f"\n</{tag}>")[0]


def day_of(text):
    """The number of a note from notes_folder."""
    return int(text.partition("coughed for ")[2].split()[0])


def interruptible(words):
    """The command, started so that Ctrl-C reaches it: a background job inherits a SIGINT that is ignored."""
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    return subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE, text=True, **restore)


SMOKING = {"choices": {"A": "yes", "B": "no"}, "prompt": "Smoker? <{note}> Answer A or B."}
PLANNING = {"prompt": "Write a plan. <{note}>"}


def keyword_matcher(prompt):
    return "A" if "smokes" in prompt.lower() else "B"


def outcome(test, model=keyword_matcher, scenario=SMOKING, **options):
    """The outcome of one unit test on one model."""
    return minimed.run_tests({"scenario": scenario, "tests": {"t": test}}, model, **options).models[0].tests[0]
