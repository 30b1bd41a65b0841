"""Import logged responses, which stand in the columns that a scenario file names as its `response`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from minimed.data.tables.reader import Table
from minimed.data.tables.rows import Row
from minimed.data.text import is_yaml
from minimed.errors import InputError
from minimed.formatting import join_truncated
from minimed.importers.predictions import make_import_client, read_values
from minimed.models.client import ReplayClient
from minimed.scenarios.loading import resolve_scenario
from minimed.scenarios.scenario import LoadContext
from minimed.scenarios.yaml_scenario import YamlScenario
from minimed.types import LOGGED, Benchmark, Completion


def find_logged_scenario(choice: Any, context: LoadContext) -> YamlScenario | None:
    """Return the scenario that a file or a dict defines, if it has `response`."""
    if not isinstance(choice, Mapping) and not (isinstance(choice, str | Path) and is_yaml(str(choice))):
        return None
    scenario, _ = resolve_scenario(choice, context)[0]
    return scenario if isinstance(scenario, YamlScenario) and scenario.spec.response else None


def import_logged(scenario: YamlScenario, benchmark: Benchmark, context: LoadContext) -> list[ReplayClient]:
    """Return a client for each column of responses. A blank cell is an empty response."""
    spec, path = scenario.spec, Path("DataFrame") if context.rows is not None else context.data or scenario.source
    if context.rows is None and not path.is_file():
        raise InputError(f"{path}: `response` needs one table. Give its file as `table`, or as --data.")
    table = Table(path, [*spec.response, *filter(None, [spec.id])])
    table.columns = replace(table.columns, objects=spec.response)
    if spec.chunk:
        raise InputError(f"{scenario.path}: `response` answers whole notes, so `chunk` does not apply. Remove one.")
    by_id: defaultdict[str, list[Row]] = defaultdict(list)
    for row in table if context.rows is None else table.read_records(context.rows):
        id = row.cells.get(spec.id, "").strip() if spec.id else str(row.number)
        if spec.join or id not in by_id:  # without `join`, a repeated id is a bad row that was skipped
            by_id[id].append(row)
    if any(instance.id not in by_id for instance in benchmark.asked):
        raise InputError(f"{scenario.path}: `response` needs one instance for each row. Use --predictions instead.")
    clients = []
    for column in dict.fromkeys(spec.response):
        responses = {(benchmark.name, one.id): _read_response(path, by_id[one.id], column) for one in benchmark.asked}
        clients.append(make_import_client(LOGGED + column, responses | read_values(path, benchmark, responses)))
    return clients


def _read_response(path: Path, rows: Sequence[Row], column: str) -> Completion:
    """Return the response to a note. If `join` joined the note's rows, it may stand on any or all of them."""
    first, *others = dict.fromkeys(cell for row in rows if (cell := row.cells.get(column, "")).strip()) or [""]
    if others:
        places = join_truncated(list(map(str, rows)))
        raise InputError(f"{path}: {column} differs between the rows of one note: {places}. Put it whole on one row.")
    return Completion(first)
