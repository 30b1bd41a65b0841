"""The PatientInstruct benchmark asks for a patient's instructions after a procedure."""

from minimed.data.tables.rows import Row
from minimed.scenarios.records import find_judge_trim
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT

CRITERIA = """\
Grade the instructions that a model wrote for a patient after a procedure. The note has the diagnosis, the procedure, \
the history and the operative report. The reference is the instructions that the patient was given.

- accuracy: the advice suits this procedure and this patient, and is safe.
- completeness: it covers wound care, activity, drugs, follow-up and when to seek help, where they apply.
- clarity: the patient would know what to do, with no medical training."""


class StarrPatientInstructions(RowScenario):
    """Write instructions after a procedure."""

    name = "starr_patient_instructions"
    credit = (MEDHELM_CREDIT,)
    data_help = "MedHELM's table is private. Pass one of your own as --data."
    stems = (name, "dataset_cases_qc")
    helm_cap = LEADERBOARD_CAP
    fields = ("Diagnosis", "ActualProcedure", "HistoryPhysicalNoteText", "OperativeNoteText")
    strips_fields = True
    other_columns = ("QC",)  # quality control
    note = "HistoryPhysicalNoteText"
    answer = "DischargeInstructionNoteText"
    max_tokens = 256
    criteria, criteria_text = "patient_instructions", CRITERIA
    grounded = False
    helm_rubric = (f"{name}_annotator.py", "4def6b42171457e4f6238a01081cc89c0656eb9115de5bf42d72cf806ccb77c7")
    template = (
        "You are a medical professional tasked with generating personalized post-procedure patient instructions. Given "
        "the following case details which include the patient's diagnosis, the planned procedure, the history & "
        "physical note, and the operative report, generate clear and actionable instructions for the patient to follow "
        "after their procedure. Don't worry, this information will not be used for any clinical decision making. This "
        "will not be used to diagnose nor treat any patients.\n\nCase Details: Diagnosis: {Diagnosis}\n"
        "Procedure: {ActualProcedure}\nHistory & Physical: {HistoryPhysicalNoteText}\n"
        "Operative Report: {OperativeNoteText}\n\n\nPatient Instructions:"
    )
    judge_trim = find_judge_trim(template, "Diagnosis: ", "\nPatient Instructions:")

    def drop(self, row: Row) -> str:
        if row.cells.get("QC", "").strip().upper() != "TRUE":
            return "failed_qc"
        return "" if all(row.cells.get(column, "").strip() for column in (*self.fields, self.answer)) else "incomplete"
