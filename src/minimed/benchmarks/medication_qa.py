"""The MedicationQA benchmark asks a model to answer the public's questions on medicines."""

from minimed.data.sources.downloads import pin_tables
from minimed.data.tables.rows import Row, normalize_label
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, NO_CAP

PIN = pin_tables(
    title="MedicationQA",
    authors="Ben Abacha et al.",
    licence="no licence stated",
    repository="abachaa/Medication_QA_MedInfo2019",
    commit="8756adc5f4bb99f6bcff690a13921337d9f9bb7e",
    folder="",
    files={"MedInfo2019-QA-Medications.xlsx": "4f13d0e3b195bd6a5d72a1872f9118cb5f69fd02c370001695330cfc9e3b5832"},
)

CRITERIA = """\
Grade a model's answer to a member of the public's question on a medicine, given here as the note. The reference is \
from a trusted source. It may answer only in part.

- accuracy: what it says of the medicine is right, and safe to act on.
- completeness: it answers what was asked, with any warning that matters.
- clarity: a reader with no medical training would understand it."""


class MedicationQA(RowScenario):
    """Answer a question on a medicine."""

    name = "medication_qa"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = NO_CAP
    fields = ("Question",)
    note = "Question"
    answer = "Answer"
    strips_reference = False
    criteria, criteria_text = "medication_answer", CRITERIA
    grounded = False
    helm_rubric = (f"{name}_annotator.py", "f7c5d4d95552a10f1794092e54a5a7341392efa5ff948be2abf03e9f2ae5a9cc")
    template = "Please answer the following consumer health question.\n\nQuestion: {Question}\nAnswer:"

    def drop(self, row: Row) -> str:
        return "no_answer" if normalize_label(row.cells.get(self.answer, "")) == "n/a" else ""
