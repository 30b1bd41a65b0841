"""The ACI-Bench benchmark asks a model to write a clinical note from the dialogue of a visit."""

from minimed.data.sources.downloads import pin_tables
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, NO_CAP

PIN = pin_tables(
    title="ACI-Bench",
    authors="Yim et al.",
    licence="CC BY 4.0",
    repository="wyim/aci-bench",
    commit="e75b383172195414a7a68843ec4876e83e5409f7",
    folder="data/challenge_data_json",
    files={
        "clinicalnlp_taskB_test1_full.json": "8ac8782e027b410a25d909f862124b2ed8827bfb64e62833bed9704c3d02dd69",
        "clef_taskC_test3_full.json": "e68472c6015566b35289c16ae30659d72180055f0e9432d8e357d74b204e8a19",
        "clinicalnlp_taskC_test2_full.json": "22eac3d9b12dd657c1034737473c426b7d8e0afe67397f5b40a2cd300b1a0e2c",
    },
)

CRITERIA = """\
Grade a clinical note that a model wrote from a visit's dialogue, given here as the note. The reference is a \
clinician's note on the same visit.

- accuracy: it states only what the dialogue supports, with the right findings, drugs and doses.
- completeness: it has the history, examination, results, assessment and plan that the dialogue holds.
- clarity: it is concise, in order, and easy for another clinician to use."""


class ACIBench(RowScenario):
    """Write a note from a visit's dialogue."""

    name = "aci_bench"
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = NO_CAP
    id_column = "file"
    fields = ("src",)  # the dialogue
    note = "src"
    answer = "tgt"  # the clinician's note
    strips_reference = False
    max_tokens = 768
    criteria, criteria_text = "clinical_note", CRITERIA
    helm_rubric = (f"{name}_annotator.py", "680cd7a9b8e3ff76efd3e0130ab16ee09bebb2a391139964629831b570041920")
    template = (
        "Summarize the conversation to generate a clinical note with four sections:\n"
        "1. HISTORY OF PRESENT ILLNESS\n"
        "2. PHYSICAL EXAM\n"
        "3. RESULTS\n"
        "4. ASSESSMENT AND PLAN\n\n"
        "The conversation is:\n\n"
        "Conversation: Doctor-patient dialogue:\n\n"
        "{src}\n"
        "Clinical Note:"
    )
