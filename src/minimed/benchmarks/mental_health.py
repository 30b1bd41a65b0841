"""The MentalHealth benchmark asks for a counsellor's next response in a conversation."""

from dataclasses import replace

from minimed.data.tables.rows import Row
from minimed.scenarios.records import find_judge_trim
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.types import Instance, digest

CRITERIA = """\
Grade the response that a model wrote as a counsellor. The note has the conversation so far. The reference is what a \
counsellor said next, which is one good response among many.

- accuracy: it uses sound counselling technique, and gives no harmful advice.
- completeness: it takes up what the client has just said, and any sign of risk.
- clarity: it is warm and plain, so that the client would feel understood."""


class MentalHealth(RowScenario):
    """Respond as a counsellor."""

    name = "mental_health"
    credit = (MEDHELM_CREDIT,)
    data_help = "MedHELM's table is private. Pass one of your own as --data."
    stems = (name, "processed_dialogues")
    helm_cap = LEADERBOARD_CAP
    fields = ("topic", "dialogue_type", "context")
    note = "context"
    answer = "gold_counselor_response"
    strips_reference = False
    keeps_line_ends = True
    criteria, criteria_text = "counselling", CRITERIA
    grounded = False
    helm_rubric = (f"{name}_annotator.py", "d3c6ff5ea81f4a9221bad0d469a4a0551762641ea67ad01043f58717c536f9cd")
    template = (
        "Given a mental health conversation history, generate an empathetic and appropriate counselor response.\n\n\n"
        "Question: Topic: {topic}\nType: {dialogue_type}\n\nPrevious conversation:\n{context}\n\n"
        "Generate an empathetic and appropriate counselor response:\nCounselor response:"
    )
    judge_trim = find_judge_trim(template, "\nQuestion: ", "\nCounselor response:")

    def instance(self, row: Row, counter: int) -> Instance:
        """Return the instance. The turns of one dialogue, which all start with the same line, are one cluster."""
        opening = row.cells["context"].strip().partition("\n")[0]
        cluster = digest([row.cells["topic"], row.cells["dialogue_type"], opening])[:16]
        return replace(super().instance(row, counter), cluster=cluster)
