"""The EHRSHOT benchmark asks a model to predict an outcome from the codes in a patient's record.

Each outcome is a subject: a benchmark of its own, in the group "ehrshot".

HELM sorts the rows to make its prompts, but takes the labels from the unsorted rows. So it often scores a prompt
against another patient's label. It also reads only `boolean_value`, which the published lab tasks leave empty, so it
labels all their rows "no". We use the prompt's own label, except under `--subset helm`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from minimed.data.sources.fixtures import hash_file
from minimed.data.sources.helm import HelmFile
from minimed.data.sources.tokenizer import load_tokenizer
from minimed.data.templates import fill_template, make_instance
from minimed.errors import InputError, require_extra
from minimed.scenarios.provenance import add_checksum, identify_origin
from minimed.scenarios.records import (
    DEFAULT_MAX_LENGTH,
    choose_parts,
    explain_layout_errors,
    find_files,
    parse_max_length,
    select_outlines,
)
from minimed.scenarios.scenario import LEADERBOARD_CAP, MEDHELM_CREDIT, BaseScenario, LoadContext
from minimed.scenarios.selection import keep_instances, mark_helm_sample
from minimed.store.results import Record, Result
from minimed.tasks.choice.multiple_choice import MultipleChoice
from minimed.types import Benchmark, Funnel, Instance, Notice, digest
from minimed.warnings import warn_if_any

SUBJECTS = (
    "guo_icu guo_los guo_readmission lab_anemia lab_hyperkalemia lab_hypoglycemia lab_hyponatremia "
    "lab_thrombocytopenia new_acutemi new_celiac new_hyperlipidemia new_hypertension new_lupus new_pancan"
).split()
LEADERBOARD_SUBJECTS = ("guo_readmission", "lab_anemia", "new_hypertension")
DESCRIPTIONS = HelmFile(
    "scenarios/ehrshot_scenario.py", "3b366b822f9466b307ef46671d279458f08e7ac52e7b9bf13ea9cd39a378e5d1"
)
LAB_ROWS = 10_000  # how many of a lab subject's rows HELM draws
DEFINITIONS = (
    "Clinical Definition: {definition}\n\nMedical Code Definition: In an electronic health record (EHR), {name} is "
    "denoted by the occurrence of any of the following medical codes: {defining_codes}\n\n"
)
# The part of the prompt whose length is measured is BEFORE_CODES, the codes and AFTER_CODES.
BEFORE_CODES = (
    "\n# Instructions\nYou are an expert {role} at Stanford Healthcare, an academic medical center affiliated with "
    "Stanford University. You specialize in predicting {name}.\n\n{definitions}Instruction: Review the patient's EHR "
    "history. Based on all available medical evidence in the provided EHR, please answer the question: {question}\n\n\n"
    "# Your Task\nPatient EHR:\n"
)
AFTER_CODES = "\n\n"
TEMPLATE = (
    "Answer A for yes, B for no.\n\n: {before}{codes}" + AFTER_CODES + "\nA. yes\nB. no\n"
    "Respond with only 'A' for yes or 'B' for no. Do not add any other text, punctuation, or symbols:"
)
CHOICES = {"A": "yes", "B": "no"}


class OutcomePrediction(MultipleChoice):
    """Multiple choice that says how many of HELM's labels are not their prompts' own."""

    name = "outcome_prediction"

    def find_warnings(self, result: Result, records: Sequence[Record], is_trivial: bool) -> Iterator[Notice]:
        yield from super().find_warnings(result, records, is_trivial)
        mislabelled = sum(record.reference != record.metadata["own_label"] for record in records)
        yield from warn_if_any("labels_of_other_rows", mislabelled, result.n)


@dataclass(frozen=True)
class _Events:
    """All patients' events in NumPy arrays, sorted by patient and time. A code is an index into `lines`."""

    patients: Any
    times: Any
    codes: Any
    lines: list[str]  # each distinct code, as a line of the prompt
    file_hash: str

    def find_history(self, patient: int, time: int) -> Any:
        """Return the codes of a patient's events up to and including a time."""
        start, end = (self.patients.searchsorted(patient, side) for side in ("left", "right"))
        return self.codes[start : start + self.times[start:end].searchsorted(time, "right")]

    def measure(self, histories: Mapping[str, Any], before: str, count: Callable[[str], int]) -> dict[str, int]:
        """Return the length of each history's text, in the units of `count`, without building that text.

        No token spans the start of a line, so the lengths of the lines add up.
        """
        import numpy as np

        lengths, opening = np.array([count(line + "\n") for line in self.lines], dtype=np.int64), count(before)
        return {
            id: opening + int(lengths[codes[:-1]].sum()) + count(self.lines[codes[-1]] + AFTER_CODES)
            if len(codes)
            else count(before + AFTER_CODES)
            for id, codes in histories.items()
        }


@lru_cache(maxsize=1)  # the subjects share the file
def _read_events(path: Path, modified: int) -> _Events:
    """Read the events that have a time. The real file has tens of millions, so none becomes a Python object."""
    import numpy as np
    import pyarrow
    from pyarrow import compute, parquet

    numbers: dict[str, int] = {}  # by code
    with parquet.ParquetFile(path, read_dictionary=["code"]) as file:
        patients, times, codes = (np.empty(file.metadata.num_rows, kind) for kind in (np.int64, np.int64, np.int32))
        size = 0
        for batch in file.iter_batches(1 << 18, columns=["subject_id", "time", "code"]):
            timed = batch.filter(compute.is_valid(batch["time"]))
            part, size = slice(size, size + len(timed)), size + len(timed)
            names = timed["code"].dictionary.to_pylist()
            renumbered = np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.int32)
            codes[part] = renumbered[timed["code"].indices.to_numpy()]
            patients[part] = timed["subject_id"].cast(pyarrow.int64()).to_numpy()
            times[part] = _to_microseconds(timed["time"])
    order = np.lexsort((times[:size], patients[:size]))  # it is stable, so ties keep the file's order
    return _Events(patients[order], times[order], codes[order], [f"- {name}" for name in numbers], hash_file(path))


def _to_microseconds(times: Any) -> Any:
    import pyarrow

    return times.cast(pyarrow.timestamp("us"), safe=False).cast(pyarrow.int64()).to_numpy()


class EHRSHOT(BaseScenario):
    """Predict an outcome from a record's codes."""

    name = group = "ehrshot"
    part_kind = "subject"
    arguments, optional_arguments = ("subject",), ("max_length",)
    credit = (MEDHELM_CREDIT, "EHRSHOT is by Wornow et al.")
    data_help = (
        "Stanford gives it under a use agreement (Wornow et al., 2023). Pass --data the folder of its MEDS form, "
        "which has data/data.parquet and labels/SUBJECT/labels.parquet."
    )
    helm_source = DESCRIPTIONS
    uses_tokenizer = True
    task_type = OutcomePrediction()

    def __init__(self, subject: str, max_length: int = DEFAULT_MAX_LENGTH) -> None:
        self.name, self.part, self.max_length = f"ehrshot:subject={subject}", subject, max_length

    @classmethod
    def create_all(cls, arguments: Mapping[str, str], context: LoadContext) -> list[Self]:
        scenarios = [cls(subject, parse_max_length(arguments)) for subject in SUBJECTS]
        return choose_parts(scenarios, arguments.get("subject"), context, LEADERBOARD_SUBJECTS)

    @property
    def spelling(self) -> str:
        return f"{self.name},max_length={self.max_length}"

    def find_paths(self, data: Path | None) -> list[Path]:
        return find_files(self, data, ("data/data.parquet", f"labels/{self.part}/labels.parquet"))

    def load(self, data: Path | None, skip_bad_rows: bool = False) -> Benchmark:
        """Return the selected instances. A subject's prompts can take gigabytes, so only theirs are built."""
        events_path, labels_path = paths = self.find_paths(data)
        require_extra("medhelm", self.group, module="pyarrow")
        before = self._write_instructions()
        with explain_layout_errors(self, labels_path):
            rows, helm_labels = self._read_labels(labels_path)
        with explain_layout_errors(self, events_path):
            events = _read_events(events_path.resolve(), events_path.stat().st_mtime_ns)
        sorted_rows = sorted(rows, key=lambda row: row[:2])
        histories = {str(n): events.find_history(patient, time) for n, (patient, time, _) in enumerate(sorted_rows, 1)}
        outlines = list(map(self._make_outline, histories, sorted_rows, helm_labels))
        sizes = events.measure(histories, before, lambda text: len(text.encode()))
        about = replace(
            identify_origin(paths, ()),
            data_hash=digest(
                [events.file_hash, self.max_length, *([o.reference, o.metadata] for o in outlines), *rows]
            ),
            prompt_hash=digest([TEMPLATE, before]),
            numbered=True,
            funnel=Funnel("rows", len(rows)),
        )
        benchmark = Benchmark(self.name, outlines, CHOICES, self.describe(about))
        if max(sizes.values(), default=0) > self.max_length:  # a token has at least one byte
            tokenizer = load_tokenizer(self.downloads)
            tokens = events.measure(histories, before, lambda text: len(tokenizer.encode_ordinary(text)))
            fitting = [outline for outline in outlines if tokens[outline.id] <= self.max_length]
            benchmark = keep_instances(benchmark, fitting, "over_max_length")
        benchmark = select_outlines(mark_helm_sample(benchmark, LEADERBOARD_CAP), sizes, self.load_context.options)
        instances = []
        for outline in benchmark.instances:
            codes = "\n".join(map(events.lines.__getitem__, histories[outline.id].tolist()))
            whole = make_instance(outline.id, TEMPLATE, {"before": before, "codes": codes}, "codes", "")
            instances.append(replace(outline, prompt=whole.prompt, span=whole.span))
        return add_checksum(replace(benchmark, instances=instances))

    def _write_instructions(self) -> str:
        """Return the part of the prompt that comes before the codes."""
        texts, subject = DESCRIPTIONS.read_constants(self.downloads), self.part
        values = {
            "role": texts["PERSONAS"][subject][0].lower(),
            "name": texts["TASK_FULL_NAMES"][subject].lower(),
            "question": texts["TASK_QUESTIONS"][subject],
            "definitions": "",
        }
        if subject.startswith("new_"):
            codes = sorted(code for entry in texts["CODE_DEFS"][subject].values() for code in entry["descendants"])
            details = {"definition": texts["CLINICAL_SHORT_DEFS"][subject], "defining_codes": ", ".join(codes)}
            values["definitions"] = fill_template(DEFINITIONS, values | details)
        return fill_template(BEFORE_CODES, values)

    def _read_labels(self, path: Path) -> tuple[list[tuple[int, int, str]], list[str]]:
        """Return the patient, time and letter of each row that HELM uses, in HELM's order, and the letters it reads."""
        from numpy.random import RandomState
        from pyarrow import parquet

        table = parquet.read_table(path)
        # A lab result is graded from 0, which is normal, to 3. The authors count any grade from 1 as positive.
        is_graded = "integer_value" in table.column_names and table["integer_value"].null_count < len(table)
        has_booleans = "boolean_value" in table.column_names and table["boolean_value"].null_count < len(table)
        column = "integer_value" if is_graded and not has_booleans else "boolean_value"
        table = table.select(["subject_id", "prediction_time", column])
        if blank := [name for name in table.column_names if table[name].null_count]:
            raise InputError(f"{path}: {blank[0]} is missing in some rows. Copy the file again.")
        if self.part.startswith("lab_"):
            table = table.take(RandomState(1).permutation(len(table))[:LAB_ROWS])
        letters = ["A" if value else "B" for value in table[column].cast("bool").to_pylist()]
        patients, times = table["subject_id"].cast("int64").to_pylist(), _to_microseconds(table["prediction_time"])
        helm_letters = letters if has_booleans else ["B"] * len(letters)
        return list(zip(patients, times.tolist(), letters, strict=True)), helm_letters

    def _make_outline(self, id: str, own_row: tuple[int, int, str], helm_label: str) -> Instance:
        """Return an instance without its prompt. Those of one patient are one cluster."""
        patient, _, own_label = own_row
        reference = helm_label if self.load_context.options.subset == "helm" else own_label
        metadata = {"own_label": own_label, "helm_label": helm_label}
        return Instance(id, "", reference, cluster=digest([patient])[:16], metadata=metadata)
