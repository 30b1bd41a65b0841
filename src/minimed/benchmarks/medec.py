"""The MEDEC benchmark asks a model to find and correct the one wrong sentence of a note, if there is one."""

from dataclasses import replace

from minimed.data.sources.downloads import pin_tables
from minimed.data.tables.rows import Row, normalize_label
from minimed.scenarios.rows import RowScenario
from minimed.scenarios.scenario import MEDHELM_CREDIT, NO_CAP
from minimed.tasks.choice.error_detection import CLASSES, NO_ERROR_RESPONSE, ErrorDetection
from minimed.types import About, Instance

PIN = pin_tables(
    title="MEDEC",
    authors="Ben Abacha et al.",
    licence="CC BY 4.0",
    repository="abachaa/MEDEC",
    commit="49c59dcba43a7af8717590a405b11a57f42b04df",
    folder="MEDEC-MS",
    files={
        "MEDEC-MS-TestSet-with-GroundTruth-and-ErrorType.csv": (
            "f35e2c3c1e4d98ca900394c4fcff14c2a84752e48ddc83698401da6a360c707e"
        ),
    },
)


class MEDEC(RowScenario):
    """Find and correct an error in a note."""

    name = "medec"
    task_type: ErrorDetection = ErrorDetection()
    pin = PIN
    credit = (MEDHELM_CREDIT,)
    helm_cap = NO_CAP
    positive = "error"
    id_column = "Text ID"
    fields = ("Sentences",)
    strips_fields = True
    note = "Sentences"
    answer = "Error Flag"
    other_columns = ("Error Sentence ID", "Corrected Sentence")
    tag_columns = ("Error Type",)
    labels_in_words = "0, or 1 with the sentence's number and its correction"
    template = (
        "The following is a medical narrative about a patient. You are a skilled medical doctor reviewing the clinical "
        "text. The text is either correct or contains one error. The text has a sentence per line. Each line starts "
        "with the sentence ID, followed by a space character then the sentence to check. Check every sentence of the "
        "text. If the text is correct return the following output: CORRECT. If the text has a medical error, return "
        "the sentence ID of the sentence containing the error, followed by a space, and a corrected version of the "
        "sentence.\n\nClinical Note: {Sentences}\nAnswer:"
    )

    def drop(self, row: Row) -> str:
        return "" if row.cells.get(self.note, "").strip() else "padding"

    def reference(self, row: Row) -> str:
        """Return the wrong sentence's number and its correction, or NO_ERROR_RESPONSE if the note is correct.

        Return "" if the flag is neither 0 nor 1, or if an error lacks its number or its correction.
        """
        flag = normalize_label(row.cells.get(self.answer, ""))
        number, correction = (row.cells.get(column, "").strip() for column in self.other_columns)
        if flag == "1" and normalize_label(number).isdecimal() and correction not in ("", "NA"):
            return f"{normalize_label(number)} {correction}"
        return NO_ERROR_RESPONSE if flag == "0" else ""

    def instance(self, row: Row, counter: int) -> Instance:
        instance = super().instance(row, counter)
        return replace(instance, label="correct" if instance.reference == NO_ERROR_RESPONSE else "error")

    def describe(self, about: About) -> About:
        """Also add the task's metric and classes to the description, since earlier versions stored them there."""
        return replace(super().describe(about), metrics=self.task_type.default_metrics, classes=CLASSES)
