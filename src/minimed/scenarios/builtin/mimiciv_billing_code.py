"""The MIMIC-IV Billing Code benchmark asks for the ICD-10 codes of a discharge note.

The prompt is HELM's (Stanford CRFM, Apache-2.0), byte for byte. `RowScenario`, `RecordScenario` and `LargeScenario`
explain the class attributes.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from minimed.errors import require_extra
from minimed.metrics.metric import declare_score
from minimed.scenarios.records import LargeScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.store.results import Record, Result
from minimed.tasks.task import TaskType
from minimed.types import Instance, Notice
from minimed.warnings import warn_if_any

HELM_CODE = re.compile(r"\b[A-Z]\d{1,3}(?:\.\d{1,4})?\.?\b")
# A diagnosis such as S72.001A, with or without its dot, or a procedure such as 0DTJ4ZZ. B12 is a vitamin, and no code.
WHOLE_CODE = re.compile(
    r"(?<![\w.])(?:(?!B12\b)[A-Z]\d[A-Z\d](?:\.?[A-Z\d]{1,4})?|(?=[A-Z]{0,6}\d)[\dBCDFGHX][A-HJ-NP-Z\d]{6})\b",
    re.IGNORECASE,
)
METHOD = "code_f1 is HELM's: the mean over notes of the F1 of the codes that HELM's pattern finds."
F1 = declare_score("code_f1", prominence="main", has_rare_extremes=True, method=METHOD)
PRECISION, RECALL, WHOLE_F1 = (
    declare_score(name, has_rare_extremes=True) for name in ("code_precision", "code_recall", "whole_code_f1")
)


class Coding(TaskType):
    """The answer is a set of ICD-10 codes. `whole_code_f1` reads whole codes, and the other scores are HELM's."""

    name = "coding"
    max_tokens = 256
    declares = (F1, PRECISION, RECALL, WHOLE_F1)
    default_metrics = (F1.name,)

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        return ",".join(sorted(_find_whole_codes(response))) or None

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        precision, recall, f1 = _compare_sets(_find_helm_codes(instance.reference), _find_helm_codes(response))
        whole_f1 = _compare_sets(_find_whole_codes(instance.reference), _find_whole_codes(response))[-1]
        return {F1.name: f1, PRECISION.name: precision, RECALL.name: recall, WHOLE_F1.name: whole_f1}

    def find_warnings(
        self, result: Result, records: Sequence[Record], flags_not_to_suggest: Container[str], is_trivial: bool
    ) -> Iterator[Notice]:
        yield from super().find_warnings(result, records, flags_not_to_suggest, is_trivial)
        codes = [code for record in records for code in set(WHOLE_CODE.findall(record.reference))]
        yield from warn_if_any("codes_cut", sum(_find_helm_codes(code) != {code} for code in codes), len(codes))


def _find_helm_codes(text: str) -> set[str]:
    return {code.rstrip(".") for code in HELM_CODE.findall(text.replace("**", ""))}


def _find_whole_codes(text: str) -> set[str]:
    return {code.replace(".", "").upper() for code in WHOLE_CODE.findall(text)}


def _compare_sets(expected: set[str], given: set[str]) -> tuple[float, float, float]:
    """Return precision, recall and F1. Each is 0 where it would divide by 0."""
    hits = len(expected & given)
    return (
        (hits / len(given), hits / len(expected), 2 * hits / (len(expected) + len(given))) if hits else (0.0, 0.0, 0.0)
    )


class MIMICIVBillingCode(LargeScenario):
    """List a note's ICD-10 codes."""

    name = "mimiciv_billing_code"
    credit = (MEDHELM_CREDIT, "MIMIC-IV is by Johnson et al.")
    data_help = (
        "It is made from MIMIC-IV, for which PhysioNet's credentials are needed, as by the code of "
        "JoakimEdin/medical-coding-reproducibility on GitHub. Pass --data a Feather file with `text` and `target`, "
        "a list of codes, or a folder that has one as mimiciv_icd10.feather."
    )
    file_names = ("mimiciv_icd10.feather",)
    helm_cap = LEADERBOARD_CAP
    task_type = Coding()
    fields = ("text",)
    note = "text"
    answer = "target"
    strips_reference = False
    template = (
        "Given the following clinical note, identify all relevant ICD-10 codes.\n\n"
        "Note:\n{text}\nPredicted ICD-10 Codes:"
    )

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
        """Yield each row, with its codes joined by commas. Few rows at a time become Python objects."""
        require_extra("medhelm", self.name, module="pyarrow")
        from pyarrow import ipc

        with ipc.open_file(paths[0]) as file:
            for batch in map(file.get_batch, range(file.num_record_batches)):
                for row in (row for start in range(0, len(batch), 100) for row in batch.slice(start, 100).to_pylist()):
                    yield row | {
                        "target": ",".join(row["target"]) if isinstance(row["target"], list) else row["target"]
                    }


SCENARIOS = (MIMICIVBillingCode,)
