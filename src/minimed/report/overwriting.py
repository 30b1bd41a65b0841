"""Decide whether an output may replace what is at its path. Every command that takes an `--out` file asks here.

A file may be replaced only if it is empty, or if minimed wrote it as the same kind of output. The patterns below
recognise the outputs of every release, so they may gain alternatives but must never lose one.
"""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from minimed.errors import InputError
from minimed.files.storage import remove_temporary_files, write_atomically
from minimed.formatting import join_truncated
from minimed.metrics.probabilities import BRIER, LIKELIEST_OPTION_MATCH
from minimed.metrics.registry import TEXT_METRICS
from minimed.scenarios.registry import list_task_types
from minimed.store.calibrations import CALIBRATION_FILE
from minimed.store.journal import JOURNAL_FILE
from minimed.store.run import (
    API_ERRORS_FILE,
    FIRST_COLUMNS,
    IDENTITY_FILE,
    INSTANCES_FILE,
    OCCASIONAL_COLUMNS,
    SUMMARY_FILE,
    USAGE_COLUMNS,
)
from minimed.types import JURY

RUN_FILES = (INSTANCES_FILE, JOURNAL_FILE, IDENTITY_FILE, SUMMARY_FILE, CALIBRATION_FILE, API_ERRORS_FILE)
HEADER_BYTES = 1 << 16
# The columns of an export that are named after an option or a judge.
GENERATED_COLUMN = re.compile(r"probability_[A-Z]|(openai|azure|anthropic|hf|python)/\S+ .+")


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that minimed writes.

    Attributes:
        name: What messages call it.
        recognize: Returns whether minimed wrote the file or folder at a path as this kind of output. It may raise
            ValueError instead of returning False.
    """

    name: str
    recognize: Callable[[Path], bool]


def check_replaceable(out: Path, kind: OutputKind) -> None:
    """Raise InputError unless `out` does not exist, is empty, or is an earlier output of this kind."""
    if out.name in RUN_FILES and (out.parent / IDENTITY_FILE).exists():
        raise InputError(f"{out}: is part of a run. Choose another name.")
    if not out.exists() or _is_empty(out):
        return
    try:
        is_ours = kind.recognize(out)
    except (ValueError, LookupError, TypeError, RecursionError, csv.Error, IsADirectoryError):
        is_ours = False
    if not is_ours:
        holds = "holds other files" if out.is_dir() else f"holds something other than an earlier {kind.name}"
        raise InputError(f"{out}: {holds}, so it is left as it is. Choose another name.")


def write_output(out: Path, kind: OutputKind, parts: Iterable[str | bytes]) -> None:
    """Write a file atomically, if it may replace what is there. Its folder is created if need be."""
    check_replaceable(out, kind)
    if out.is_dir():
        raise InputError(f"{out}: is a folder. Choose another name.")
    out.parent.mkdir(parents=True, exist_ok=True)
    remove_temporary_files(out.parent, out.name)
    write_atomically(out, parts)


def _is_empty(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else path.is_file() and not path.stat().st_size


def _known_by_header(name: str, pattern: str) -> OutputKind:
    """Return the kind of text file that starts with this regular expression, after any byte order mark and spaces."""

    def recognize(path: Path) -> bool:
        with path.open("rb") as file:
            header = file.read(HEADER_BYTES).decode("utf-8-sig", "replace")
        return bool(re.match(pattern, header.lstrip()))

    return OutputKind(name, recognize)


PAGE_HEAD = r"<!doctype html>\s*<html lang=\"en\">\s*<head>\s*(<(meta|link) [^>]*>\s*)+"
REPORT_PAGE = _known_by_header("report", PAGE_HEAD + "<title>[^<]* · minimed report</title>")
RATING_PAGE = _known_by_header("rating page", PAGE_HEAD + "<title>Grade (replies|responses)</title>")
BASELINE_FILE = _known_by_header("baseline", r'\{\s*"format": ?\d+,\s*"kind": ?"baseline"')
PAPER_OUTPUTS = {
    ".md": _known_by_header("report", r"\| Scenario \| Metric \| n \| Rank \| Model \|"),
    ".tex": _known_by_header("report", r"% Written by minimed\."),
    ".svg": _known_by_header("report", r"<!-- Written by minimed\. -->"),
    ".csv": _known_by_header(
        "report",
        r"scenario,metric,n,rank,model,mean,ci_low,ci_high,gap,gap_ci_low,gap_ci_high,p_holm,cost_per_1000"
        r"(,field,correct,incorrect,missing,spurious|,condition,group"
        r"|,(precision|recall|sensitivity|specificity|ppv),\2_ci_low,\2_ci_high)*\r?\n",
    ),
}


def make_export_kind(suffix: str, new_columns: Collection[str]) -> OutputKind:
    """Return the kind of an exported table in the format that `suffix` names.

    An export to which the user added columns is the user's. A column counts as minimed's if it is a built-in one, or
    is among the `new_columns` of the export that is about to be written.
    """

    def recognize(path: Path) -> bool:
        columns = COLUMN_READERS[suffix](path)
        if tuple(columns[: len(FIRST_COLUMNS)]) != FIRST_COLUMNS or len(columns) == len(FIRST_COLUMNS):
            return False
        known = {*new_columns, *_list_built_in_columns()}
        if added := [
            f'"{name[:60]}"' for name in columns if name not in known and not GENERATED_COLUMN.fullmatch(name)
        ]:
            raise InputError(
                f"{path}: is an export with columns that this one would lose: {join_truncated(added)}. "
                "Choose another name, or delete it first."
            )
        return True

    return OutputKind("export", recognize)


def _list_built_in_columns() -> list[str]:
    """Return the names of the fixed columns and the built-in scores that an export can have."""
    scores = [score for metric in TEXT_METRICS for score in metric.declares]
    scores += [score for task in list_task_types().values() for score in task.declares]
    score_names = [score.name for score in (*scores, LIKELIEST_OPTION_MATCH, BRIER)]
    return [*FIRST_COLUMNS, *OCCASIONAL_COLUMNS, *USAGE_COLUMNS, JURY, *score_names]


def _read_csv_columns(path: Path) -> Sequence[str]:
    csv.field_size_limit(2**31 - 1)  # a prompt may be longer than the default limit
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.reader(file)
        header = next(rows, [])
        has_unnamed_column = any(cell for row in rows for cell in row[len(header) :])
    return [*header, ""] if has_unnamed_column else header


def _read_jsonl_columns(path: Path) -> Sequence[str]:
    with path.open("rb") as file:
        return list(dict.fromkeys(str(name) for line in file if line.strip() for name in json.loads(line)))


def _read_parquet_columns(path: Path) -> Sequence[str]:
    from pyarrow import parquet

    with path.open("rb") as file:
        return list(parquet.read_schema(file).names)


def _read_dataset_columns(path: Path) -> Sequence[str]:
    info = path / "dataset_info.json"
    return list(json.loads(info.read_bytes())["features"]) if info.is_file() else []


COLUMN_READERS = {
    ".csv": _read_csv_columns,
    ".jsonl": _read_jsonl_columns,
    ".parquet": _read_parquet_columns,
    "": _read_dataset_columns,
}
