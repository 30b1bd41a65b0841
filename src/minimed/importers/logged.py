"""Import logged responses, which stand in the columns that a scenario file names as its `response`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from minimed.data.text import is_yaml
from minimed.errors import InputError
from minimed.importers.predictions import make_import_client, read_values
from minimed.models.client import ReplayClient
from minimed.scenarios.loading import resolve_scenario
from minimed.scenarios.scenario import LoadContext
from minimed.scenarios.yaml_rows import YamlRows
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
    if spec.chunk:
        raise InputError(f"{scenario.path}: `response` answers whole notes, so `chunk` does not apply. Remove one.")
    reader = scenario.make_reader()
    assert isinstance(reader, YamlRows)  # no other kind of file has the key
    rows = {id: row for id, row in reader.read_responses(path, context.rows) if str(row) not in benchmark.dropped}
    if any(instance.id not in rows for instance in benchmark.asked):
        raise InputError(f"{scenario.path}: `response` needs one instance for each row. Use --predictions instead.")
    if row := next((rows[one.id] for one in benchmark.asked if rows[one.id].fault), None):
        raise InputError(f"{path}: {row} has {row.fault}. Mend it.")
    clients = []
    for column in dict.fromkeys(spec.response):
        texts = {one.id: rows[one.id].cells.get(column, "") for one in benchmark.asked}
        responses = {(benchmark.name, id): Completion(text if text.strip() else "") for id, text in texts.items()}
        clients.append(make_import_client(LOGGED + column, responses | read_values(path, benchmark, responses)))
    return clients
