"""The MedHallu benchmark asks whether an answer to a research question is factual or hallucinated."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from minimed.data.sources.helm import HelmFile
from minimed.data.tables.arrow import read_parquet
from minimed.data.tables.rows import Row
from minimed.errors import require_extra
from minimed.graders.exact_match import EXACT_MATCH, is_exact_match
from minimed.scenarios.records import RecordScenario
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT
from minimed.tasks.choice.classification import ANSWER_MATCH, Classification
from minimed.tasks.final import find_final_answer
from minimed.types import About, Instance

FACTUAL, HALLUCINATED = CLASSES = ("0", "1")
INSTRUCTIONS = HelmFile(
    "run_specs/medhelm_run_specs.py", "defc2f7757620f9c789551e2950bee8d57180adc15fb998d755bb69e3881bddb"
)
# The digit stands at the start or the end of a response, or after a cue: "1. Because", "Judgment: 1", "... is '0'."
DIGIT = re.compile(r"^\W*([01])(?![\w]|[.,]\d)|(?::|\bis)\W{0,9}([01])(?![\w]|[.,]\d)")
WORD = re.compile(r"\b(not |non-?)?(factual|hallucinated)\b", re.IGNORECASE)
LONE_DIGIT = re.compile(r"\W*[01]\W*")
FIRST_STEP = re.compile(r"^\W{0,4}1[.)](?= \S.{0,2000}?\n\W{0,4}2[.)])", re.MULTILINE | re.DOTALL)  # of a list


class HallucinationJudgment(Classification):
    """The answer is the digit 1 for a hallucinated answer, or 0 for a factual one."""

    name = "hallucination_judgment"
    max_tokens = 5
    declares = (ANSWER_MATCH, EXACT_MATCH)
    default_metrics = (EXACT_MATCH.name,)

    def list_classes(self, choices: Mapping[str, str]) -> Sequence[str]:
        return CLASSES

    def parse_answer(self, instance: Instance, response: str) -> str | None:
        """Return the digit that is announced, or that closes or opens the response, or else what its words mean."""
        text = FIRST_STEP.sub("", response[-20_000:]).strip()
        first, last = text.partition("\n")[0], text.rpartition("\n")[2]
        conclusion = re.split(r"[.!?]\s+(?=\w)", last)[-1]
        parts = (
            find_final_answer(text).partition("\n")[0],
            last if LONE_DIGIT.fullmatch(last) else "",
            first if re.match(r"\W*[01]\b", first) else "",
            conclusion if re.search(r"(?i)\b(?:so|therefore|thus|hence|conclusion|judge?ment)\b", conclusion) else "",
            text,
        )
        return next(filter(None, map(_read_judgment, parts)), None)

    def score_answer(self, instance: Instance, response: str, answer: str | None) -> Mapping[str, float]:
        return {
            EXACT_MATCH.name: float(is_exact_match(instance, response)),
            ANSWER_MATCH.name: float(answer == instance.reference),
        }


def _read_judgment(text: str) -> str | None:
    """Return the digit that a text gives, or else the one that its words mean. Both, or neither, give None."""
    if re.search(r"\b[01]\W+(?:or|and)\W+[01]\b", text):
        return None
    digits = {first or second for first, second in DIGIT.findall(text)}
    words = {CLASSES[(word.lower() == "hallucinated") != bool(negation)] for negation, word in WORD.findall(text)}
    answers = digits or words
    return answers.pop() if len(answers) == 1 else None


class MedHallu(RecordScenario):
    """Say whether an answer is hallucinated."""

    name = "medhallu"
    credit = (MEDHELM_CREDIT, "MedHallu is by Pandit et al. (MIT licence).")
    data_help = (
        "Download the configuration pqa_labeled of UTAustin-AIHealth/MedHallu from Hugging Face, at revision 5150604. "
        "Pass --data its Parquet file, or the folder that holds pqa_labeled/."
    )
    file_names = ("pqa_labeled",)
    helm_source = INSTRUCTIONS
    helm_cap = LEADERBOARD_CAP
    task_type = HallucinationJudgment()
    positive = HALLUCINATED
    fields = ("Knowledge", "Question", "Answer")
    note = "Knowledge"
    answer = "label"
    cluster_column = "Question"
    tag_columns = ("Difficulty Level",)
    template = (
        "{instructions}\n\nWorld Knowledge: {Knowledge}\n\nQuestion: {Question}\n\nAnswer: {Answer}\n\n"
        "Return just an integer value, '0' if the answer is factual and '1' if the answer is hallucinated.\n"
        "No letter or word, just the integer value.\n\nYour Judgment:"
    )

    @cached_property
    def instructions(self) -> str:
        nodes = INSTRUCTIONS.list_nodes("get_medhallu_spec", self.downloads)
        argument = next(node for node in nodes if isinstance(node, ast.keyword) and node.arg == "instructions")
        return str(ast.literal_eval(argument.value))

    def find_paths(self, data: Path | None) -> list[Path]:
        (path,) = super().find_paths(data)
        return sorted(path.glob("*.parquet")) or [path]

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, Any]]:
        """Yield two records for each row: one with its true answer, and one with its hallucinated answer."""
        require_extra("medhelm", self.name, module="pyarrow")
        for row in (row for path in paths for row in read_parquet(path)):
            # HELM's prompt has Python's form of the list.
            shared = row | {"Knowledge": None if row["Knowledge"] is None else str(row["Knowledge"])}
            yield shared | {"Answer": row["Ground Truth"], "label": FACTUAL}
            yield shared | {"Answer": row["Hallucinated Answer"], "label": HALLUCINATED}

    def values(self, row: Row, counter: int) -> Mapping[str, str]:
        return {**row.cells, "instructions": self.instructions}

    def describe(self, about: About) -> About:
        return replace(super().describe(about), classes=CLASSES)
