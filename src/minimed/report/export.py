"""Export a run's instances as a flat table, or as a baseline file for `minimed compare`."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minimed.errors import InputError
from minimed.files.storage import make_private_folder, open_owner_only, remove_temporary_files, write_atomically
from minimed.scenarios.registry import get_task_type
from minimed.store.baseline import make_baseline_file
from minimed.store.calibrations import CALIBRATION_FILE
from minimed.store.folder import to_json
from minimed.store.journal import JOURNAL_FILE
from minimed.store.run import API_ERRORS_FILE, IDENTITY_FILE, INSTANCES_FILE, SUMMARY_FILE, Run, flatten_records

RUN_FILES = (INSTANCES_FILE, JOURNAL_FILE, IDENTITY_FILE, SUMMARY_FILE, CALIBRATION_FILE, API_ERRORS_FILE)
FORMULA_PREFIXES = ("=", "+", "-", "@")


def export(run: Run, path: Path, no_text: bool = False) -> None:
    """Write a run to `path`, in the format that its suffix names. With no suffix, write a `datasets` folder.

    With `no_text`, write a baseline file instead, which holds scores but no notes or responses. Raise InputError if the
    suffix does not fit, or if the path is one of a run's files or a folder that holds other files.
    """
    suffix = path.suffix.lower()
    if no_text and suffix != ".json":
        raise InputError(f"{path}: --no-text writes a baseline for `compare`. End its name in .json.")
    if not no_text and suffix not in (".csv", ".jsonl", ".parquet", ""):
        raise InputError(
            f"{path}: end the name in .csv, .jsonl or .parquet, or give a folder for `datasets`. "
            "A .json baseline needs --no-text."
        )
    if path.name in RUN_FILES and (path.parent / IDENTITY_FILE).exists():
        raise InputError(f"{path}: is part of a run. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove_temporary_files(path.parent, path.name)
    if no_text:
        results = [*run.results, *run.summary.means]
        with_classes = {result.scenario for result in results if get_task_type(result.about).has_classes}
        write_atomically(path, [to_json(make_baseline_file(run, with_classes), indent=1), "\n"])
    elif suffix == ".csv":
        write_atomically(path, format_csv(list(flatten_records(run))))
    elif suffix == ".jsonl":
        write_atomically(path, (json.dumps(row) + "\n" for row in flatten_records(run)))
    elif suffix == ".parquet":
        dataset = run.to_dataset()
        with open(path, "wb", opener=open_owner_only) as file:
            dataset.to_parquet(file)
    else:
        if path.exists() and any(path.iterdir()) and not (path / "dataset_info.json").exists():
            raise InputError(f"{path}: holds other files. Give a new or empty folder.")
        dataset = run.to_dataset()
        dataset.save_to_disk(str(make_private_folder(path)))


def format_csv(rows: list[dict[str, Any]]) -> Iterator[str]:
    """Yield a byte order mark, a header and the rows as CSV. The columns are all the keys that any row has."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    yield "\ufeff"  # without it, Excel reads UTF-8 as Windows-1252
    for row in (dict(zip(columns, columns, strict=True)), *rows):
        line = io.StringIO()
        csv.writer(line).writerow(_escape_formula(row.get(name)) for name in columns)
        yield line.getvalue()


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and (cell.lstrip().startswith(FORMULA_PREFIXES) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if is_formula else cell
