"""The metric `checklist`: each row has criteria of its own, with points."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from minimed.data.tables.rows import is_missing_marker
from minimed.data.text import parse_json
from minimed.errors import InputError
from minimed.facts.asking import Inquiry, QuestionGrader, decide
from minimed.facts.questions import CRITERIA, MET, NOT_MET, UNCHECKED
from minimed.facts.statements import LIST_MARKER
from minimed.graders.grader import Grader, JudgedMetric, declare_score
from minimed.graders.jury.grader import JudgeHandle
from minimed.types import About, Benchmark, Finding, Grade, Instance

NAME = "checklist"  # also the key of an instance's criteria in its metadata
METHOD = (
    "checklist is the points of the criteria that most judges found met, over the sum of the positive points. Its mean "
    "is clipped to 0 to 1, but a difference between runs is not."
)
CHECKLIST = declare_score(NAME, prominence="main", method=METHOD, graded_by="checklist by {judges}", floor=0.0)
MAX_POINTS = 1e6
JSON_START = re.compile(r"""\s*(?:\{|\[\s*(?:[{"'\u201c]|\]\s*$))""")  # a line of text may also start with "[ ]"


def read_checklist(cell: str) -> list[dict[str, Any]]:
    """Return a cell's criteria, each with its `criterion` and `points`. Raise ValueError if it is bad."""
    if JSON_START.match(cell):
        try:
            items = parse_json(cell)
        except ValueError:
            raise ValueError("broken JSON") from None
        if not isinstance(items, list):
            raise ValueError("JSON that is no list")
    else:
        lines = [] if is_missing_marker(cell) else filter(str.strip, cell.splitlines())
        items = [LIST_MARKER.sub("", line, count=1) for line in lines]
    criteria = [_read_criterion(item if isinstance(item, Mapping) else {"criterion": item}) for item in items]
    if not any(one["points"] > 0 for one in criteria):
        raise ValueError("no criterion with positive points")
    return criteria


def _read_criterion(item: Mapping[str, Any]) -> dict[str, Any]:
    text, points = item.get("criterion"), item.get("points", 1 if len(item) == 1 else None)
    if (
        not isinstance(text, str)
        or not text.strip()
        or type(points) not in (int, float)
        or not abs(points) < MAX_POINTS
    ):
        raise ValueError('an item that is neither a text nor {"criterion": TEXT, "points": NUMBER}')
    return {"criterion": text.strip(), "points": points}


def _compute_score(points: Sequence[float], counted: Sequence[bool]) -> float:
    return sum(one for one, counts in zip(points, counted, strict=True) if counts) / sum(p for p in points if p > 0)


class Checklist(JudgedMetric):
    name = NAME
    declares = (CHECKLIST,)

    def make_grader(self, benchmark: Benchmark, judges: Sequence[JudgeHandle]) -> Grader:
        rows = [instance.metadata.get(NAME) for instance in benchmark.instances]
        if not all(isinstance(row, list) for row in rows):
            raise InputError(f"{benchmark.name} has no checklist. Add `checklist: COLUMN`, or leave that metric out.")
        points = ([one["points"] for one in row or ()] for row in rows)
        return ChecklistGrader(judges, benchmark.about, min(_compute_score(p, [one < 0 for one in p]) for p in points))


class ChecklistGrader(QuestionGrader):
    """Asks each judge once about all of a row's criteria. `lowest` is the least that any row can score."""

    name = NAME

    def __init__(self, judges: Sequence[JudgeHandle], about: About, lowest: float) -> None:
        super().__init__(judges, about)
        self.declares = (replace(CHECKLIST, scale=(lowest, 1.0)),)

    def judge_response(self, instance: Instance, response: str, inquiry: Inquiry) -> Grade:
        if not response:
            return Grade({NAME: 0.0})
        texts, points = ([one[key] for one in instance.metadata[NAME]] for key in ("criterion", "points"))
        by_judge = [inquiry.ask(judge, CRITERIA, response, texts, instance.prompt) for judge in self.judges]
        joint = [decide(answers, (MET if p > 0 else NOT_MET,)) for p, *answers in zip(points, *by_judge, strict=True)]
        # A criterion that is unchecked earns nothing, and a penalty that is unchecked applies.
        counted = [
            one.verdict == MET or (one.verdict == UNCHECKED and p < 0) for one, p in zip(joint, points, strict=True)
        ]
        findings = [
            Finding("criterion", text, one.verdict, quote=one.quote or None)
            for text, one in zip(texts, joint, strict=True)
        ]
        return Grade({NAME: _compute_score(points, counted)}, data={"findings": findings})
