"""The DischargeMe benchmark asks for two parts of a discharge note: its hospital course and its instructions."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from minimed.data.tables.csv import stream_csv
from minimed.data.tables.rows import Row
from minimed.scenarios.records import RecordScenario, find_judge_trim
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.store.results import Record, Result
from minimed.tasks.free_text.task import FreeText
from minimed.types import Instance, Notice
from minimed.warnings import warn_if_any

TABLES = ("diagnosis", "triage", "discharge", "radiology", "edstays", "discharge_target")
TASKS = {"Brief Hospital Course": "brief_hospital_course", "Discharge Instructions": "discharge_instructions"}

CRITERIA = """\
Grade a part of a discharge document that a model wrote. The note says which part: a brief hospital course, which is \
for a clinician, or discharge instructions, which are for the patient. The reference is the part that a clinician wrote.

- accuracy: it agrees with the discharge text and the radiology report, and its advice is safe.
- completeness: a course has the main problems and their treatment. Instructions have the drugs, follow-up and warnings.
- clarity: its intended reader would understand it."""


class DischargeText(FreeText):
    """Free text whose reference was cut from the note. That fails if the two differ by as little as a space."""

    name = "discharge_text"

    def is_leaked(self, instance: Instance) -> bool:
        reference = "".join(instance.reference.split())
        return bool(reference) and reference in "".join(instance.prompt.split())

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        """Also count the truncated responses when they are few, since the references are often over the limit."""
        yield from super().find_warnings(result, records, is_trivial)
        truncated = sum(record.cut and record.status == "ok" for record in records)
        yield from warn_if_any("truncated_responses", truncated, result.n)


class DischargeMe(RecordScenario):
    """Write parts of a discharge document."""

    name = "dischargeme"
    credit = (MEDHELM_CREDIT, "DischargeMe is by Xu et al.")
    caveats = ("A DischargeMe prompt holds the reference of its admission's other task, and only the first scan.",)
    data_help = (
        "It is discharge-me 1.3 on PhysioNet, for which credentials are needed. Pass --data the folder physionet.org "
        "that `wget -r` leaves, or the folder test_phase_1 in it, which has six .csv.gz tables."
    )
    file_names = tuple(f"{table}.csv.gz" for table in TABLES)
    subfolders = tuple(f"{top}files/discharge-me/1.3/test_phase_1" for top in ("", "physionet.org/"))
    helm_cap = LEADERBOARD_CAP
    task_type = DischargeText()
    fields = ("task", "text")
    other_columns = ("radiology", "hadm_id", "is_complete")
    tag_columns = ("task",)
    note = "text"
    answer = "target"
    cluster_column = "hadm_id"
    max_tokens = 300
    criteria, criteria_text = "discharge_document", CRITERIA
    helm_rubric = (f"{name}_annotator.py", "6e53fbe8183099b1c30c345d69a1b0b531dfba40af5d72cdef6be31a3fcb23f5")
    template = (
        "Given a discharge text, a radiology report text, and a target document of either discharge instructions or a "
        "brief hospital course, return the generated target document from the context provided.\n\n"
        "Generate the {task} from the following patient discharge text and radiology report text.    \n\n"
        "Discharge Text:\n{text}\n\nRadiology Report:\n{radiology}\n\n{task}:\n\nAnswer:"
    )
    judge_trim = find_judge_trim(template, "Generate the", "\nAnswer:")

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, str]]:
        """Yield two records for each admission, in HELM's order: by patient, as the table of diagnoses has them."""
        diagnosis, triage, discharge, radiology, edstays, targets = paths
        patients = {id: n for n, id in enumerate(dict.fromkeys(row["subject_id"] for row in stream_csv(diagnosis)))}
        triaged = {row["subject_id"] for row in stream_csv(triage)}
        stays = _index_by_admission(edstays)
        reports, references = _index_by_admission(radiology, "text"), _index_by_admission(targets, *TASKS.values())
        notes = _index_by_admission(discharge, "subject_id", "text")
        for admission, note in sorted(notes.items(), key=lambda item: patients.get(item[1]["subject_id"], -1)):
            patient = note["subject_id"]
            is_known = patient in patients and patient in triaged
            is_complete = is_known and all(admission in table for table in (reports, stays, references))
            for task, column in TASKS.items():
                target = references[admission][column] if is_complete else ""
                yield {
                    "task": task,
                    "text": note["text"].replace(target, ""),
                    "radiology": reports[admission]["text"] if is_complete else "",
                    "target": target,
                    "hadm_id": admission,
                    "subject_id": patient,
                    "is_complete": "yes" if is_complete else "",
                }

    def drop(self, row: Row) -> str:
        return "" if row.cells.get("is_complete") else "incomplete"

    def fault(self, row: Row) -> tuple[str, str] | None:
        """Return None for any row of the published tables, in which no cell counts as missing."""
        return super().fault(row) if row.fault else None

    def reference(self, row: Row) -> str:
        return row.cells[self.answer]

    def asked(self, values: Mapping[str, str]) -> list[str]:
        return [*super().asked(values), values["radiology"]]


def _index_by_admission(path: Path, *columns: str) -> dict[str, dict[str, str]]:
    """Return some columns of each admission's first row. An id may be written as 123 or as 123.0."""
    first: dict[str, dict[str, str]] = {}
    for row in stream_csv(path):
        first.setdefault(row["hadm_id"].removesuffix(".0"), {column: row[column] for column in columns})
    return first
