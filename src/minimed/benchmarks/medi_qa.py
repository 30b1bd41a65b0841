"""The MEDIQA benchmark asks a model to answer the public's questions on health."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from minimed.data.sources.downloads import pin_tables
from minimed.data.text import read_xml
from minimed.scenarios.records import RecordScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT

PIN = pin_tables(
    title="MEDIQA",
    authors="Ben Abacha et al.",
    licence="no licence stated",
    repository="abachaa/MEDIQA2019",
    commit="ae5d3826d6c841923b9db831159fef0f1b893593",
    folder="MEDIQA_Task3_QA",
    files={
        "MEDIQA2019-Task3-QA-TestSet-wLabels.xml": "df9bca894d252279f200ee78e85d871b57a94b224d75467b7fa38a4a0952cc1d"
    },
)

CRITERIA = """\
Grade a model's answer to a member of the public's question on health, given here as the note. The reference is a \
page from a trusted source. It may cover much more than was asked.

- accuracy: its medical statements are right, and safe to act on.
- completeness: it answers each part of the question, and says when to seek care if that matters.
- clarity: a reader with no medical training would understand it."""


class MEDIQA(RecordScenario):
    """Answer a consumer's question on health."""

    name = "medi_qa"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = LEADERBOARD_CAP
    id_column = "QID"
    fields = ("QuestionText",)
    note = "QuestionText"
    answer = "AnswerText"
    strips_reference = False
    max_tokens = 1024
    criteria, criteria_text = "health_answer", CRITERIA
    grounded = False
    helm_rubric = (f"{name}_annotator.py", "6cb5f15defa86cfbee775e6c3ebaa9f62fb04aad50aa0b823edfd425a5d1cff2")
    template = "Answer the following consumer health question.\n\nQuestion: {QuestionText}\nAnswer:"

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
        """Yield each question, with the answer that its raters ranked first."""
        for question in read_xml(paths[0]).iter("Question"):
            yield {
                "QID": question.get("QID"),
                "QuestionText": question.findtext("QuestionText", ""),
                "AnswerText": question.findtext(".//Answer[@ReferenceRank='1']/AnswerText", ""),
            }
