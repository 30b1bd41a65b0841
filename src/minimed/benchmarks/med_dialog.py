"""The MedDialog benchmark asks for a one-sentence summary of a conversation between a patient and a doctor.

Each of its two sources is a benchmark of its own, in the group "med_dialog".
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from minimed.data.text import read_json
from minimed.scenarios.records import RecordScenario, choose_parts
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT, LoadContext

SUBSETS = ("healthcaremagic", "icliniq")

CRITERIA = """\
Grade a one-sentence summary that a model wrote of a conversation between a patient and a doctor, given here as the \
note. The reference may read more like the title of the patient's question.

- accuracy: it says only what the conversation says.
- completeness: it has the patient's main problem, and the doctor's main advice.
- clarity: it is one plain sentence that a clinician takes in at once."""


class MedDialog(RecordScenario):
    """Summarise a conversation with a doctor."""

    name = group = "med_dialog"
    part_kind = "subset"
    arguments = ("subset",)
    credit = (MEDHELM_CREDIT, "MedDialog is by Zeng et al.")
    caveats = ("MedDialog's references may be titles rather than summaries, so ROUGE says little.",)
    data_help = (
        "Download healthcaremagic/test.json and icliniq/test.json from the bundle 0x82f0c47f6d3e4462ae9ef8ea39eebe64 "
        "at worksheets.codalab.org. Pass --data the folder that holds those two folders."
    )
    helm_cap = LEADERBOARD_CAP
    fields = ("src",)
    note = "src"
    answer = "tgt"
    strips_reference = False
    max_tokens = 80
    criteria, criteria_text = "conversation_summary", CRITERIA
    helm_rubric = (f"{name}_annotator.py", "b86a7c77be161a038e89ec69a0a8f908c76be633af0277def992ca1921d3ea78")
    template = "Generate a one sentence summary of this patient-doctor conversation.\n\nPatient-Doctor: {src}\nSummary:"

    def __init__(self, subset: str) -> None:
        self.name, self.part, self.file_names = f"med_dialog:subset={subset}", subset, (f"{subset}/test.json",)

    @classmethod
    def create_all(cls, arguments: Mapping[str, str], context: LoadContext) -> list[Self]:
        return choose_parts(list(map(cls, SUBSETS)), arguments.get("subset"), context)

    def read_records(self, paths: Sequence[Path]) -> Iterable[Mapping[str, Any]]:
        return list(read_json(paths[0])["data"])
