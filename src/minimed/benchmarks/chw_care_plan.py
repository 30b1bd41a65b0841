"""The NoteExtract benchmark asks a model to fill in a community health worker's form from a doctor's note."""

import ast
from collections.abc import Mapping
from functools import cached_property

from minimed.data.sources.helm import HelmFile
from minimed.data.tables.rows import Row
from minimed.scenarios.records import find_judge_trim
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT

FORM = HelmFile(
    "scenarios/chw_care_plan_scenario.py", "3c4e2f6e3d32dfdebbe14208747ea6814c1229ee305bf5ea46b36c92caf0411b"
)
# The cells that pandas, and so HELM, takes for missing.
MISSING_CELLS = {"", "#N/A N/A"} | set(
    "#N/A #NA -1.#IND -1.#QNAN -NaN -nan 1.#IND 1.#QNAN <NA> N/A NA NULL NaN None n/a nan null".split()
)

CRITERIA = """\
Grade a form that a model filled in from a doctor's note. What is given here as the note has the instructions, the \
doctor's note and the empty form.

- accuracy: each entry comes from the doctor's note, and nothing is invented.
- structure: the reply has every part of the form, in its order.
- clarity: a clinician can read each entry at a glance."""


class CHWCarePlan(RowScenario):
    """Fill in a form from a doctor's note."""

    name = "chw_care_plan"
    credit = (MEDHELM_CREDIT,)
    caveats = ("NoteExtract's reference is the note itself, so copying it pays in ROUGE and BERTScore.",)
    data_help = "MedHELM's table is private. Pass one of your own as --data."
    stems = (name, "chw_dataset")
    helm_source = FORM
    helm_cap = LEADERBOARD_CAP
    fields = ("MO Note",)
    note = answer = "MO Note"
    strips_reference = False
    keeps_line_ends = True
    max_tokens = 768
    criteria, criteria_text = "filled_form", CRITERIA
    axes, judges_see_reference = ("accuracy", "structure", "clarity"), False
    helm_rubric = (f"{name}_annotator.py", "47a1dec61db44fa581051061c0b850bff210bd6ed9e793dff48601096c544da4")
    template = (
        "Follow the instructions provided regarding conversion of a patient note into a specified format.\n\n"
        ": {form_start}{MO Note}{form_end}\n:"
    )
    judge_trim = find_judge_trim(template, "{form_start}", "\n:")

    @cached_property
    def form(self) -> dict[str, str]:
        """The text of the form before and after the note."""
        nodes = FORM.list_nodes("create_prompt_text", self.downloads)
        start, _, end = next(node for node in nodes if isinstance(node, ast.JoinedStr)).values
        return {"form_start": ast.literal_eval(start), "form_end": ast.literal_eval(end)}

    def drop(self, row: Row) -> str:
        return "padding" if row.cells.get(self.note, "") in MISSING_CELLS else ""

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        return {**row.cells, **self.form}
