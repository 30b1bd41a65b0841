"""Export a run's instances as a flat table, or as a baseline file for `minimed compare`."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from minimed.errors import InputError
from minimed.files.storage import make_private_folder
from minimed.files.tables.csv import escape_formula
from minimed.files.text import is_yaml
from minimed.report.overwriting import BASELINE_FILE, check_replaceable, make_export_kind, write_output
from minimed.report.redaction import redact_run
from minimed.scenarios.registry import get_task_type
from minimed.scenarios.yaml_scenario import YamlScenario
from minimed.sources.datasets import to_dataset
from minimed.store.baseline import make_baseline_file
from minimed.store.folder import read_load_arguments, to_json
from minimed.store.run import Run, flatten_records


def export(run: Run, path: Path, no_text: bool = False) -> None:
    """Write a run to `path`, in the format that its suffix names. With no suffix, write a `datasets` folder.

    With `no_text`, write a baseline file instead, which holds scores but no notes or responses. Raise InputError if the
    suffix does not fit, or if the path holds anything but an earlier export.
    """
    suffix = path.suffix.lower()
    if path.resolve() in _list_source_paths(run):  # it may have begun as an export, and then been corrected
        raise InputError(f"{path}: holds the data of this run, so it is left as it is. Choose another name.")
    if no_text and suffix != ".json":
        raise InputError(f"{path}: --no-text writes a baseline for `compare`. End its name in .json.")
    if not no_text and suffix not in (".csv", ".jsonl", ".parquet", ""):
        raise InputError(
            f"{path}: end the name in .csv, .jsonl or .parquet, or give a folder for `datasets`. "
            "A .json baseline needs --no-text."
        )
    if no_text and run.summary.is_unit_test:
        raise InputError(f"{run.folder}: holds unit tests, which need no baseline. `minimed test` is their gate.")
    if no_text:
        results = [*run.results, *run.summary.means]
        with_classes = {result.scenario for result in results if get_task_type(result.about).has_classes}
        write_output(path, BASELINE_FILE, [to_json(make_baseline_file(redact_run(run), with_classes), indent=1), "\n"])
        return
    rows = list(flatten_records(run))
    kind = make_export_kind(suffix, {name for row in rows for name in row})
    if suffix == ".csv":
        write_output(path, kind, format_csv(rows))
    elif suffix == ".jsonl":
        write_output(path, kind, (json.dumps(row) + "\n" for row in rows))
    elif suffix == ".parquet":
        to_dataset(rows).to_parquet(content := io.BytesIO())
        write_output(path, kind, [content.getvalue()])
    else:
        dataset = to_dataset(rows)
        if path.is_file():
            raise InputError(f"{path}: is a file. End the name in .csv, .jsonl or .parquet, or give a folder.")
        check_replaceable(path, kind)
        dataset.save_to_disk(str(make_private_folder(path)))


def _list_source_paths(run: Run) -> Iterator[Path]:
    """Yield the path from which each of a run's benchmarks was read, as far as that is still known."""
    for scenario, data in read_load_arguments(run.folder).values():
        if data:
            yield Path(data)
        elif is_yaml(scenario):
            with suppress(InputError):  # the scenario file may be gone
                yield YamlScenario(Path(scenario)).source.resolve()


def format_csv(rows: list[dict[str, Any]]) -> Iterator[str]:
    """Yield a byte order mark, a header and the rows as CSV. The columns are all the keys that any row has."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    yield "\ufeff"  # without it, Excel reads UTF-8 as Windows-1252
    for row in (dict(zip(columns, columns, strict=True)), *rows):
        line = io.StringIO()
        cells = map(row.get, columns)
        csv.writer(line).writerow(escape_formula(cell) if isinstance(cell, str) else cell for cell in cells)
        yield line.getvalue()
