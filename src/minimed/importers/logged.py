"""Import logged responses, which stand in the columns that a scenario file names as its `response`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from minimed.data.tables.reader import Table
from minimed.data.text import is_yaml
from minimed.errors import InputError
from minimed.importers.predictions import make_import_client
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
    rows = table if context.rows is None else table.read_records(context.rows)
    by_id: dict[str, Mapping[str, str]] = {}
    for row in rows:
        by_id.setdefault(row.cells.get(spec.id, "").strip() if spec.id else str(row.number), row.cells)
    if any(instance.id not in by_id for instance in benchmark.instances):
        raise InputError(f"{scenario.path}: `response` needs one instance for each row. Use --predictions instead.")
    return [
        make_import_client(
            LOGGED + column,
            {(benchmark.name, one.id): Completion(by_id[one.id].get(column, "")) for one in benchmark.instances},
        )
        for column in dict.fromkeys(spec.response)
    ]
