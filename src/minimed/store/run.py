"""The public class `Run`, which reads a stored run, and the flat rows that its exports share."""

import dataclasses
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from minimed.data.sources.datasets import join_frames, to_dataframe, to_dataset
from minimed.errors import InputError
from minimed.registry import get_task_type
from minimed.render.html import format_notebook
from minimed.store.journal import JOURNAL_FILE
from minimed.store.migrations import reject_newer_format, upgrade_record, upgrade_summary
from minimed.store.results import DECIDED, FORMAT, Record, Result, Summary
from minimed.store.shown import make_scores_table, show_alone
from minimed.types import About

IDENTITY_FILE, SUMMARY_FILE, INSTANCES_FILE = "run.json", "summary.json", "instances.jsonl"
API_ERRORS_FILE = "refusals.jsonl"
FIRST_COLUMNS = ("scenario", "id", "prompt", "reference", "response", "status")
OCCASIONAL_COLUMNS = ("answer", "flagged", "section", "thinking")  # exported only where they are not empty
USAGE_COLUMNS = ("input_tokens", "output_tokens", "cost")


@dataclasses.dataclass(frozen=True)
class Run:
    """A stored run of one model. `evaluate` and `score` return one, and `Run.open` reads one from its folder.

    The scores are in `results`, and the responses are in `instances`. In a notebook, a run displays as a table.

    Attributes:
        folder: The folder that holds the run's files.
        summary: The results and warnings, with each model's usage and cost.
    """

    folder: Path
    summary: Summary
    # The DataFrame that it was given, with the position of each instance's row by id.
    _source: tuple[Any, dict[str, int]] | None = dataclasses.field(default=None, compare=False)

    @classmethod
    def open(cls, folder: str | Path) -> "Run":
        """Read a stored run, which an earlier version of minimed may have written.

        Args:
            folder: The run's folder, or the summary.json in it.

        Returns:
            The run. If it ended without scores, its `summary.complete` is False.

        Raises:
            InputError: The folder has no summary.json, or that file is damaged or from a newer minimed.
        """
        folder = Path(folder).expanduser()
        if folder.name == SUMMARY_FILE:
            folder = folder.parent
        if not (folder / SUMMARY_FILE).is_file():
            if (folder / IDENTITY_FILE).is_file() or (folder / JOURNAL_FILE).is_file():
                raise InputError(f"{folder}: this run has not finished. Run its command again to resume it.")
            if any(folder.glob(f"*/{IDENTITY_FILE}")):
                raise InputError(f"{folder}: is a folder of runs. Give one of them, or all as {folder / '*'}")
            if folder.is_file() and any(folder.parent.glob(f"*/{IDENTITY_FILE}")):
                raise InputError(f"{folder}: not a run folder. To give only the folders, write {folder.parent}/*/")
            raise InputError(f"{folder}: not a run folder. Give the --out of a run, which holds {SUMMARY_FILE}.")
        path = folder / SUMMARY_FILE
        with _convert_parse_errors(path):
            stored = json.loads(path.read_bytes())
            reject_newer_format(path, stored["format"], FORMAT)
            return cls(folder, _make_validator(Summary)(upgrade_summary(stored)))

    @property
    def results(self) -> list[Result]:
        """The result on each benchmark. The means over groups of benchmarks are in `summary.means`."""
        return self.summary.results

    @property
    def passed(self) -> bool:
        """Whether the run met every threshold of the option `require`. It raises InputError if none was checked."""
        if not self.summary.requirements:
            raise InputError('Nothing was required of this run. Pass a threshold such as require={"sensitivity": 0.9}.')
        return all(requirement.passed for requirement in self.summary.requirements)

    @cached_property
    def instances(self) -> list[Record]:
        """A `Record` for each instance, with its prompt, response and scores.

        They are read from the folder on first use, which raises InputError if the file is damaged.
        """
        path, validate = self.folder / INSTANCES_FILE, _make_validator(Record)
        results, version = {result.scenario: result for result in self.results}, self.summary.version
        with path.open("rb") as file, _convert_parse_errors(path):
            lines = (json.loads(line) for line in file if line.strip())
            records = [validate(upgrade_record(line, results[line["scenario"]], version)) for line in lines]
        if len(records) != sum(result.n * result.about.trials for result in self.results):
            raise InputError(f"{path}: does not match {SUMMARY_FILE}. Run its command again to rebuild it at no cost.")
        return records

    def to_dataset(self) -> Any:
        """Return a Hugging Face `datasets.Dataset` with the rows and columns of an export with text.

        Raises:
            InputError: The `datasets` extra is not installed.
        """
        return to_dataset(list(_flatten_records(self)))

    def to_pandas(self) -> Any:
        """Return a pandas DataFrame with a row for each instance, and the columns of an export with text.

        These are `scenario`, `id`, `prompt`, `reference`, `response` and `status`, a column for each score, and
        others where the run has them, such as each judge's grades. Private text is included. If the call that returned
        this run was given a DataFrame with a row for each instance, the result has its index and columns too.

        Raises:
            InputError: pandas is not installed.
        """
        flat = to_dataframe(_flatten_records(self))
        if not self._source:
            return flat
        frame, positions = self._source
        return join_frames(flat, frame.iloc[[positions[record.id] for record in self.instances]])

    def _repr_html_(self) -> str:
        """Return the table of scores and the warnings that a notebook displays."""
        summary, tables = self.summary, []
        if summary.complete:
            runs = show_alone(summary, lambda: self.instances)
            tables.append(make_scores_table("", runs, "terminal"))
            tables += [table for run in runs for table in run.result.task.make_tables([run], "terminal")]
        sentences = [f"{summary.model.title}, in {self.folder}", *summary.problems]
        sentences += [requirement.sentence for requirement in summary.requirements]
        warnings = [*summary.warnings, *(text for result in summary.headlines for text in result.warnings)]
        return format_notebook(tables, sentences, warnings)

    def __repr__(self) -> str:
        means = {r.scenario: {name: e.mean and round(e.mean, 3) for name, e in r.metrics.items()} for r in self.results}
        return f"Run({str(self.folder)!r}, {means})"


@cache  # making one takes longer than reading a small run
def _make_validator(kind: type) -> Callable[[object], Any]:
    return TypeAdapter(kind).validate_python


@contextmanager
def _convert_parse_errors(path: Path) -> Iterator[None]:
    """Turn any error in parsing a run's file into an InputError that quotes nothing from it."""
    try:
        yield
    except (ValidationError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"{path}: damaged. Run its command again to rebuild it at no cost.") from None


def _flatten_records(run: Run) -> Iterator[dict[str, Any]]:
    abouts = {result.scenario: result.about for result in run.results}
    return (flatten_record(record, abouts[record.scenario]) for record in run.instances)


def flatten_record(record: Record, about: About) -> dict[str, Any]:
    """Return a record as a flat row for export, with a column for each score and for each judge's grade on an axis.

    A user's column or a score whose name is already in use gets the prefix "column_" or "score_".
    """
    row = {name: getattr(record, name) for name in FIRST_COLUMNS}
    if about.trials > 1:
        row["trial"] = record.trial
    row |= {name: value for name in OCCASIONAL_COLUMNS if (value := getattr(record, name))}
    row |= {f"probability_{letter}": share for letter, share in record.probabilities.items()}
    row |= {name: value for name in USAGE_COLUMNS if (value := getattr(record, name)) is not None}
    if record.parts:
        row["decided_by"] = "; ".join(part.data[DECIDED] for part in record.parts if DECIDED in part.data)
    if record.findings:
        row["findings"] = json.dumps(list(map(asdict, record.findings)), ensure_ascii=False)
    if record.counts:
        row |= get_task_type(about).flatten_answer(record)
    cluster_column = about.cluster
    custom_columns = record.tags | ({cluster_column: record.cluster} if cluster_column else {})
    used_names = {*map(str.lower, (*FIRST_COLUMNS, *OCCASIONAL_COLUMNS, *USAGE_COLUMNS, *row)), *record.scores}
    row |= {f"column_{name}" if name.lower() in used_names else name: value for name, value in custom_columns.items()}
    row |= {f"score_{name}" if name in row else name: score for name, score in record.scores.items()}
    for metric, text in record.details.items():
        row.setdefault(f"{metric} details", text)
    for name, value in record.metadata.items():
        row.setdefault(f"metadata_{name}", value if isinstance(value, str) else json.dumps(value))
    for judge, verdict in record.verdicts.items():
        row |= {f"{judge} {axis}": score for axis, score in verdict.scores.items()}
        row |= {f"{judge} {axis} explanation": text for axis, text in verdict.explanations.items()}
        if verdict.invalid:
            row[f"{judge} invalid"] = verdict.invalid
    return row
