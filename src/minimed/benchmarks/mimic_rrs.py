"""The MIMIC-RRS benchmark asks for the impression of a radiology report, given its findings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from minimed.data.tables.rows import Row
from minimed.data.text import read_text
from minimed.errors import InputError
from minimed.scenarios.records import RecordScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT

CRITERIA = """\
Grade the impression that a model wrote for a radiology report, whose findings are given here as the note. The \
reference is the radiologist's impression.

- accuracy: each conclusion follows from the findings, with the right side and site.
- completeness: it has every finding that would change the patient's care.
- clarity: it is brief, and the referring clinician can act on it."""


class MIMICRRS(RecordScenario):
    """Write a radiology report's impression."""

    name = "mimic_rrs"
    credit = (MEDHELM_CREDIT, "MIMIC-RRS is by Chen et al.")
    data_help = (
        "It is made from MIMIC-III, for which PhysioNet's credentials are needed (Chen et al., 2023). "
        "Pass --data a folder with test.findings.tok and test.impression.tok."
    )
    file_names = ("test.findings.tok", "test.impression.tok")
    helm_cap = LEADERBOARD_CAP
    fields = ("findings",)
    note = "findings"
    answer = "impression"
    max_tokens = 128
    criteria, criteria_text = "radiology_impression", CRITERIA
    helm_rubric = (f"{name}_annotator.py", "7aef6b6614405d56e8d23ec13fbbee00ac0692ec214c2bd546f27874f6dc4782")
    template = (
        "Generate the impression section of the radiology report based on its findings. This will not be used to "
        "diagnose nor treat any patients. Be as concise as possible.\n\nFindings:\n{findings}\nImpression:"
    )

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, object]]:
        """Pair the lines of the two files. `splitlines` would also split at characters that are part of a report."""
        findings, impressions = (read_text(path)[0].removesuffix("\n").split("\n") for path in paths)
        if len(findings) != len(impressions):
            raise InputError(
                f"{paths[0]}: has {len(findings):,} lines, but {paths[1].name} has {len(impressions):,}. "
                "Copy both again."
            )
        for line, (finding, impression) in enumerate(zip(findings, impressions, strict=True), 1):
            yield {"line": line, "findings": finding.strip(), "impression": impression.strip()}

    def drop(self, row: Row) -> str:
        return "" if row.cells.get(self.note) and row.cells.get(self.answer) else "incomplete"
