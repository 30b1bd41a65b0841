"""The N2C2-CT benchmark asks whether a patient's notes meet a criterion of a clinical trial.

Each criterion is a subject: a benchmark of its own, in the group "n2c2_ct_matching".
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Self

from minimed.data.sources.helm import HelmFile
from minimed.data.tables.rows import MAX_CELL, Row
from minimed.data.text import read_xml
from minimed.errors import MissingData
from minimed.scenarios.records import RecordScenario, choose_parts
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT, LoadContext
from minimed.types import Instance

SUBJECTS = (
    "ABDOMINAL ADVANCED-CAD ALCOHOL-ABUSE ASP-FOR-MI CREATININE DIETSUPP-2MOS DRUG-ABUSE ENGLISH HBA1C KETO-1YR "
    "MAJOR-DIABETES MAKES-DECISIONS MI-6MOS"
).split()
LEADERBOARD_SUBJECTS = ("ABDOMINAL", "ADVANCED-CAD", "CREATININE")
DEFINITIONS = HelmFile(
    "scenarios/n2c2_ct_matching_scenario.py", "0bd09df6fdaa43a8d6dfe21edc9e4e121b3e81f8064dd2e4cb56556bd82b2139"
)
DATE = re.compile(r"Record date: (\d{4}-\d{2}-\d{2})")
BETWEEN_NOTES = "\n" + "*" * 50 + "\n\n"


class N2C2CTMatching(RecordScenario):
    """Match a patient to a trial's criterion."""

    name = group = "n2c2_ct_matching"
    part_kind = "subject"
    arguments = ("subject",)
    credit = (MEDHELM_CREDIT, "The n2c2 2018 data are by Stubbs et al.")
    data_help = (
        "It is track 1 of n2c2 2018, which Harvard's DBMI data portal gives under a use agreement. "
        "Pass --data the folder that holds test/, which has an .xml file for each patient."
    )
    file_names = ("test",)
    helm_source = DEFINITIONS
    helm_cap = LEADERBOARD_CAP
    id_column = "patient"
    fields = ("notes", "count", "today")
    note = "notes"
    answer = "met"
    choices = MappingProxyType({"A": "yes", "B": "no"})
    labels = MappingProxyType({"met": "A", "not met": "B"})
    labels_in_words = '"met" or "not met"'
    template = (
        "Answer A for yes, B for no.\n\n: \n    # Task\n    Your job is to decide whether the given patient meets the "
        "inclusion criterion for a clinical trial.\n\n    # Inclusion Criterion\n    The inclusion criterion being "
        'assessed is: "{subject}".\n    The definition of the inclusion criterion is: "{definition}".\n\n'
        "    # Patient Clinical Notes\n    Below is a set of {count} clinical notes describing the patient's current "
        "health status.     Each note is separated by a header with the date that the note was written, as well as a "
        "long list of asterisks.\n\n    " + "-" * 100 + "\n\n    {notes}\n\n    " + "-" * 100 + "\n\n"
        "    # Current Date\n    Assume that the current date is: {today}\n\n"
        '    # Question\n    Does the patient meet the inclusion criterion "{subject}"?\n    \nA. yes\nB. no\n'
        "Answer A for yes, B for no. Do not add any other text, punctuation, or symbols:"
    )

    def __init__(self, subject: str) -> None:
        self.name, self.part = f"n2c2_ct_matching:subject={subject}", subject

    @classmethod
    def create_all(cls, arguments: Mapping[str, str], context: LoadContext) -> list[Self]:
        return choose_parts(list(map(cls, SUBJECTS)), arguments.get("subject"), context, LEADERBOARD_SUBJECTS)

    @cached_property
    def definition(self) -> str:
        return str(DEFINITIONS.read_constants(self.downloads)["LONG_DEFINITIONS"][self.part])

    def find_paths(self, data: Path | None) -> list[Path]:
        (folder,) = super().find_paths(data)
        if not (paths := sorted(folder.glob("[!.]*.xml"), key=lambda path: path.name)):
            raise MissingData(f"{folder}: holds no .xml file. {self.data_help}")
        return paths

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, object]]:
        for path in paths:
            patient = read_xml(path, MAX_CELL)
            parts = patient.findtext("TEXT", "").replace("\n\n\n", "\n").split("*" * 100)
            notes = list(filter(None, map(str.strip, parts)))
            dates = [match[1] if (match := DATE.search(note)) else "" for note in notes]
            headed = (
                f"## Note #{n}\nDate: {date}\n{note}"
                for n, (date, note) in enumerate(zip(dates, notes, strict=True), 1)
            )
            yield {
                "patient": path.stem,
                "notes": BETWEEN_NOTES.join(headed),
                "count": len(notes),
                "today": next(filter(None, reversed(dates)), "None"),  # the last note's, which need not be the latest
                "met": "".join(tag.get("met", "") for tag in patient.iterfind(f"TAGS/{self.part}")),
            }

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        return {**row.cells, "subject": self.part, "definition": self.definition}

    def cluster_of(self, instance: Instance) -> str:
        """Return the patient. The subjects share their patients, so a patient is one cluster in their mean."""
        return instance.id
