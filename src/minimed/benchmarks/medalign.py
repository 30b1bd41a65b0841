"""The MedAlign benchmark asks a model to follow a clinician's instruction on a patient's whole record."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from minimed.data.sources.tokenizer import load_tokenizer
from minimed.data.tables.reader import Table
from minimed.data.tables.rows import normalize_label
from minimed.data.text import guard_read
from minimed.errors import InputError, MissingData
from minimed.scenarios.provenance import add_warnings
from minimed.scenarios.records import DEFAULT_MAX_LENGTH, RecordScenario, parse_max_length
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT, LoadContext
from minimed.types import Benchmark

if TYPE_CHECKING:
    from tiktoken import Encoding

MAX_TOKENS, TEMPLATE_TOKENS = 256, 25  # both are taken from `max_length`, with the question's, to leave the record's
RECORD_FOLDERS = ("medalign_ehr_xml", "ehrs")  # HELM's name for it, and the release's

CRITERIA = """\
Grade a model's response to a clinician's instruction. The note has the patient's record, and ends with the \
instruction. The reference is another clinician's response.

- accuracy: each statement is supported by the record, with the right dates and values.
- completeness: it does all that the instruction asks.
- clarity: a clinician finds the answer at once."""


class MedAlign(RecordScenario):
    """Follow an instruction on a whole record."""

    name = "medalign"
    optional_arguments = ("max_length",)
    credit = (MEDHELM_CREDIT, "MedAlign is by Fleming et al.")
    data_help = (
        "Stanford gives it under a use agreement (Fleming et al., 2024). Pass --data a folder with "
        "clinician-reviewed-model-responses.tsv, clinician-instruction-responses.tsv and ehrs/."
    )
    file_names = ("clinician-reviewed-model-responses.tsv", "clinician-instruction-responses.tsv")
    subfolders = ("medalign_instructions_v1_3",)
    uses_tokenizer = True
    helm_cap = LEADERBOARD_CAP
    fields = ("question",)
    other_columns = ("ehr", "person_id")
    metadata_columns = ("is_cut",)
    note = "ehr"
    answer = "clinician_response"
    cluster_column = "person_id"
    strips_reference = False
    max_tokens = MAX_TOKENS
    criteria, criteria_text = "record_instruction", CRITERIA
    grounded = False
    helm_rubric = (f"{name}_annotator.py", "82500fa557487de6e6dfd1a1ac1637044da17687d50480575313d4dffaaa64ec")
    template = (
        "\nQuestion: Instruction: Answer the following question based on the EHR:\n\n"
        "EHR: {ehr}\n\nQuestion: {question}\n\nAnswer:\n"
    )
    judge_trim = (0, 1)

    def __init__(self, max_length: int = DEFAULT_MAX_LENGTH) -> None:
        self.max_length = max_length

    @classmethod
    def create_all(cls, arguments: Mapping[str, str], context: LoadContext) -> list[Self]:
        return [cls(parse_max_length(arguments))]

    @property
    def spelling(self) -> str:
        return f"{self.name}:max_length={self.max_length}"

    @cached_property
    def tokenizer(self) -> "Encoding":
        return load_tokenizer(self.downloads)

    def find_paths(self, data: Path | None) -> list[Path]:
        tables = super().find_paths(data)
        for name in RECORD_FOLDERS:
            if (records := tables[0].parent / name).is_dir():
                return [*tables, *sorted(records.glob("[!.]*.xml"))]
        raise MissingData(f"{data}: does not hold the records of {self.name}. {self.data_help}")

    def read_records(self, paths: Sequence[Path]) -> Iterator[dict[str, str]]:
        """Yield the first clinician's response to each instruction that has a patient, with that patient's record."""
        reviewed, responses, *records = paths
        by_stem = {path.stem: path for path in records}
        rows = Table(reviewed, ["instruction_id", "question"], optional=["person_id", "filename"])
        answers = Table(responses, ["instruction_id", "annotator_num", self.answer])
        rows.keeps_line_ends = answers.keeps_line_ends = True  # as pandas does for HELM
        instructions = {normalize_label(row.cells.get("instruction_id", "")): row.cells for row in rows}
        for row in answers:
            instruction = instructions.get(normalize_label(row.cells.get("instruction_id", "")))
            if not instruction or row.cells.get("annotator_num") != "Annotator_1":
                continue
            person, file = instruction.get("person_id", ""), Path(instruction.get("filename", "").strip())
            if not (path := by_stem.get(normalize_label(person)) or by_stem.get(file.stem)):
                raise InputError(
                    f"{responses}: no record has the person_id or filename of {row}. Copy the files again."
                )
            with guard_read(path):
                record = path.read_text("utf-8")
            ehr = self._keep_end(record, instruction["question"])
            is_cut = "yes" if ehr != record else ""
            yield {**instruction, **row.cells, "person_id": person or path.stem, "ehr": ehr, "is_cut": is_cut}

    def _keep_end(self, record: str, question: str) -> str:
        """Return as much of a record's end as fits. A token has at least one byte, so short ones need no tokenizer."""
        room = self.max_length - MAX_TOKENS - TEMPLATE_TOKENS
        if len(record.encode()) + len(question.encode()) <= room:
            return record
        room -= len(self.tokenizer.encode_ordinary(question))
        return self.tokenizer.decode(self.tokenizer.encode_ordinary(record)[-room:]) if room > 0 else ""

    def asked(self, values: Mapping[str, str]) -> list[str]:
        return [values["question"], values["ehr"]]

    def arrange(self, benchmark: Benchmark) -> Benchmark:
        """Count the records that lost their oldest part, which HELM drops in silence."""
        if not (cut := sum(bool(instance.metadata["is_cut"]) for instance in benchmark.instances)):
            return benchmark
        warning = (
            f"As in HELM, {cut:,} of {len(benchmark.instances):,} records lost their oldest part, to fit max_length "
            f"({self.max_length:,} tokens)."
        )
        return add_warnings(benchmark, warning)
