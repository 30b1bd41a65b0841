"""The MIMIC-IV Billing Code benchmark asks for the ICD-10 codes of a discharge note."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from minimed.errors import require_extra
from minimed.graders.grader import declare_score
from minimed.scenarios.records import LargeScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.store.results import Record, Result
from minimed.tasks.final import find_final_answer
from minimed.tasks.task import TaskType
from minimed.types import Instance, Notice
from minimed.warnings import warn_if_any

HELM_CODE = re.compile(r"\b[A-Z]\d{1,3}(?:\.\d{1,4})?\.?\b")
# Only these categories of ICD-10-CM have a letter after the first. Without a dot, any other is a word such as T2DM.
LETTERED_CATEGORIES = "C4A|C7A|C7B|D3A|I1A|I5A|J4A|M1A|O9A|QA0|Z3A"
WHOLE_CODE = re.compile(
    rf"""(?<![\w.])
    (?! (?: B12 | T1[0-2] | (?<=virus\ )B19 | CHA2DS2 | \d+(?:mg|mcg|ml|meq|kg|cc) ) \b(?!\.\d) )  # no codes
    (?: (?: [A-Z]\d\d | {LETTERED_CATEGORIES} ) (?: \.?[\dA-EXZ][A-Z\d]{{0,3}} )?  # a diagnosis, such as S72.001A
      | [A-Z]\d[A-Z] \.\d[A-Z\d]{{0,3}}  # one in a newer category
      | (?=[A-Z]{{0,6}}\d) [\dBCDFGHX][A-HJ-NP-Z\d]{{6}}  # a procedure, such as 0DTJ4ZZ
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
METHOD = "code_f1 is HELM's: the mean over notes of the F1 of the codes that HELM's pattern finds."
WHOLE_METHOD = "whole_code_f1 is the mean over notes of the F1 of the whole codes, without their dots."
WHOLE_F1 = declare_score("whole_code_f1", prominence="main", has_rare_extremes=True, method=WHOLE_METHOD)
F1 = declare_score("code_f1", has_rare_extremes=True, method=METHOD)
PRECISION, RECALL = (declare_score(name, has_rare_extremes=True) for name in ("code_precision", "code_recall"))


class Coding(TaskType):
    """The answer is a set of ICD-10 codes. `whole_code_f1` reads whole codes, and the other scores are HELM's."""

    name = "coding"
    max_tokens = 256
    declares = (WHOLE_F1, F1, PRECISION, RECALL)
    helm_score = F1.name
    default_metrics = (F1.name,)

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        """Return the codes. A response that weighs some codes and then lists its choice gives only that list."""
        above, _, last = response.strip().rpartition("\n\n")
        listed = _find_whole_codes(last)
        is_summary = listed <= _find_whole_codes(above) and not re.search(r"\w", WHOLE_CODE.sub("", last))
        codes = _find_whole_codes(find_final_answer(response)) or (is_summary and listed) or _find_whole_codes(response)
        return ",".join(sorted(codes)) or None

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        precision, recall, f1 = _compare_sets(_find_helm_codes(instance.reference), _find_helm_codes(response))
        expected = set(re.findall(r"\w+", instance.reference.replace(".", "").upper()))
        whole_f1 = _compare_sets(expected, set(answer.split(",") if answer else ()))[-1]
        return {F1.name: f1, PRECISION.name: precision, RECALL.name: recall, WHOLE_F1.name: whole_f1}

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        yield from super().find_warnings(result, records, is_trivial)
        if result.main.name != F1.name:
            return
        codes = [code for record in records for code in set(WHOLE_CODE.findall(record.reference))]
        yield from warn_if_any("codes_cut", sum(_find_helm_codes(code) != {code} for code in codes), len(codes))


def _find_helm_codes(text: str) -> set[str]:
    return {code.rstrip(".") for code in HELM_CODE.findall(text.replace("**", ""))}


def _find_whole_codes(text: str) -> set[str]:
    return {code.replace(".", "").upper() for code in WHOLE_CODE.findall(text)}


def _compare_sets(expected: set[str], given: set[str]) -> tuple[float, float, float]:
    """Return precision, recall and F1. Each is 0 where it would divide by 0."""
    hits = len(expected & given)
    if not hits:
        return 0.0, 0.0, 0.0
    return hits / len(given), hits / len(expected), 2 * hits / (len(expected) + len(given))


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
                    codes = row["target"]
                    yield row | {"target": ",".join(codes) if isinstance(codes, list) else codes}
