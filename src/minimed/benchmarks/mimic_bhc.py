"""The MIMIC-IV-BHC benchmark asks for the brief hospital course of a discharge note."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from minimed.data.tables.csv import read_lines, stream_csv
from minimed.data.tables.rows import Row
from minimed.data.text import parse_json
from minimed.errors import InputError, MissingData
from minimed.scenarios.records import LargeScenario, find_files
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT

CRITERIA = """\
Grade the brief hospital course that a model wrote from a discharge note. The reference is a clinician's.

- accuracy: its diagnoses, treatments and results are those of the note.
- completeness: it has the reason for admission, the main events of the stay, and the state at discharge.
- clarity: it is concise and in order, so that the next clinician can use it."""


class MIMICBHC(LargeScenario):
    """Summarise a hospital stay."""

    name = "mimic_bhc"
    credit = (MEDHELM_CREDIT, "MIMIC-IV-BHC is by Aali et al.")
    caveats = ("The leaderboard used 100 notes of MIMIC-IV-BHC, and does not say which.",)
    data_help = (
        "It is MIMIC-IV-Ext-BHC on PhysioNet, for which credentials are needed (Aali et al., 2024). "
        "Pass --data its mimic-iv-bhc.csv or that file's folder. JSON lines with `input` and `target` work too."
    )
    file_names = ("mimic-iv-bhc.csv",)
    helm_cap = LEADERBOARD_CAP
    fields = ("input",)
    note = "input"
    answer = "target"
    strips_reference = False
    max_tokens = 1024
    criteria, criteria_text = "hospital_course", CRITERIA
    helm_rubric = (f"{name}_annotator.py", "6bd007305636b21578236a9551f2a73af6456e64232f9bcf2ac6f2b5305f5340")
    template = (
        "Summarize the clinical note into a brief hospital course.\n\nClinical Note:\n{input}\nBrief Hospital Course:"
    )

    def find_paths(self, data: Path | None) -> list[Path]:
        with suppress(MissingData):
            return find_files(self, data, ["mimic_iv_bhc.json"])  # the file that HELM reads
        return super().find_paths(data)

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
        """Yield each row with its number, so that even one with only empty cells counts."""
        rows = stream_csv(paths[0]) if paths[0].suffix.lower() == ".csv" else self._stream_json_lines(paths[0])
        return ({"line": number, **row} for number, row in enumerate(rows, 1))

    def _stream_json_lines(self, path: Path) -> Iterator[dict[str, Any]]:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(read_lines(file, path), 1):
                try:
                    yield from [{**parse_json(line)}] if line.strip() else []
                except (ValueError, TypeError):
                    raise InputError(f"{path}: line {number} is not a JSON object. {self.data_help}") from None

    def drop(self, row: Row) -> str:
        return "" if row.cells.get(self.note) and row.cells.get(self.answer) else "incomplete"
