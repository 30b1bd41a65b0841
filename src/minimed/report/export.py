"""Export a run's instances as a flat table, or as a baseline file for `minimed compare`."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from minimed.data.sources.datasets import to_dataset
from minimed.data.text import is_yaml
from minimed.errors import InputError
from minimed.render.csv import format_csv
from minimed.report.overwriting import write_output, write_output_folder
from minimed.report.redaction import list_export_rows, redact_run
from minimed.scenarios.yaml_scenario import YamlScenario
from minimed.store.baseline import make_baseline_file
from minimed.store.folder import read_load_arguments, to_json
from minimed.store.run import Run


def export(run: Run, path: Path, no_text: bool = False, include_private_text: bool = False) -> None:
    """Write a run to `path`, in the format that its suffix names. With no suffix, write a `datasets` folder.

    A .json file is a baseline, which needs `no_text`. Raise InputError if the suffix does not fit, or if the path holds
    anything but an earlier, unedited export.
    """
    suffix = path.suffix.lower()
    if no_text and include_private_text:
        raise InputError("--no-text and --include-private-text contradict each other. Give one of them.")
    if path.resolve() in _list_source_paths(run):  # it may have begun as an export
        raise InputError(f"{path}: holds the data of this run, so it is left as it is. Choose another name.")
    if suffix == ".json" and no_text:
        _write_baseline(run, path)
        return
    if suffix not in (".csv", ".jsonl", ".parquet", ""):
        raise InputError(
            f"{path}: end the name in .csv, .jsonl or .parquet, or give a folder for `datasets`. "
            "A .json baseline needs --no-text."
        )
    rows = list(list_export_rows(run, include_private_text, no_text))
    if suffix == ".csv":
        write_output(path, "export", format_csv(rows))
    elif suffix == ".jsonl":
        write_output(path, "export", (json.dumps(row) + "\n" for row in rows))
    elif suffix == ".parquet":
        to_dataset(rows).to_parquet(content := io.BytesIO())
        write_output(path, "export", [content.getvalue()])
    elif path.is_file():
        raise InputError(f"{path}: is a file. End the name in .csv, .jsonl or .parquet, or give a folder.")
    else:
        write_output_folder(path, "export", _make_dataset_files(rows))


def _write_baseline(run: Run, path: Path) -> None:
    if run.summary.is_unit_test:
        raise InputError(f"{run.folder}: holds unit tests, which need no baseline. `minimed test` is their gate.")
    write_output(path, "baseline", [to_json(make_baseline_file(redact_run(run)), indent=1), "\n"])


def _make_dataset_files(rows: list[dict[str, Any]]) -> dict[str, bytes]:
    dataset = to_dataset(rows)
    from fsspec import filesystem  # type: ignore[import-untyped]  # it comes with `datasets`

    # In memory, so that no note is left in a temporary folder. With one shard, a later export replaces every file.
    memory, folder = filesystem("memory"), f"/{uuid4()}"
    dataset.save_to_disk(f"memory:/{folder}", num_shards=1)
    files = {name.rpartition("/")[2]: memory.cat_file(name) for name in memory.find(folder)}
    memory.rm(folder, recursive=True)
    return files


def _list_source_paths(run: Run) -> Iterator[Path]:
    """Yield the path from which each of a run's benchmarks was read, as far as that is still known."""
    for scenario, data in read_load_arguments(run.folder).values():
        if data:
            yield Path(data)
        elif is_yaml(scenario):
            with suppress(InputError):  # the scenario file may be gone
                yield YamlScenario(Path(scenario)).source.resolve()
