"""A table of replies."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from minimed.clients.replay import ReplayClient
from minimed.errors import InputError, quote_cell
from minimed.files.tables.reader import Table
from minimed.files.tables.rows import Row, normalize_label
from minimed.formatting import join_truncated, pluralize
from minimed.types import Benchmark, Completion, Instance, Status, digest

KEPT_STATUSES: dict[str, Status] = {"blocked": "blocked", "too_long": "too_long", "rejected": "rejected"}
SHOWN_TO_MODEL = ("prompt", "context")  # columns that show which instance a reply is to

Place = tuple[str, str]  # a scenario and an id


def make_import_client(name: str, replies: Mapping[tuple[str, str], Completion]) -> ReplayClient:
    """Named with a hash of the replies, since nothing else says which model wrote them."""
    version = digest([*key, reply.text, reply.status] for key, reply in sorted(replies.items()))[:8]
    return ReplayClient(f"{name}@{version}", replies)


def import_predictions(
    source: Path | Sequence[Mapping[str, Any]], everything: Sequence[Benchmark], selected: Sequence[Benchmark]
) -> tuple[ReplayClient, list[str]]:
    """Every selected instance needs a reply. Replies to instances outside a subset or cap are no error."""
    path = source if isinstance(source, Path) else Path("DataFrame")
    table = Table(path, ["id", "response"], optional=["scenario", "status", *SHOWN_TO_MODEL])
    # Each instance as it was loaded, and as --truncate leaves it.
    known: defaultdict[Place, list[Instance]] = defaultdict(list)
    for benchmark in (*everything, *selected):
        for instance in benchmark.instances:
            known[benchmark.name, instance.id].append(instance)
    replies: dict[Place, Completion] = {}
    faults: dict[str, list[str]] = {"unknown": [], "repeated": [], "missing": [], "null or failed": []}
    strangers = []
    for row in table if isinstance(source, Path) else table.read_records(source):
        key = _key(path, row, everything)
        if key is None:
            continue
        status, shown = row.cells.get("status", "").strip(), f"{quote_cell(row.cells.get('id', ''))} ({row.place})"
        if key in replies:
            faults["repeated"].append(shown)
        elif key not in known:
            faults["unknown"].append(shown)
        elif "response" not in row.cells or status == "failed":
            faults["null or failed"].append(shown)
        elif not any(_agrees(row, instance) for instance in known[key]):
            strangers.append(str(row))
        replies[key] = Completion(row.cells.get("response", ""), KEPT_STATUSES.get(status, "ok"))
    faults["missing"] = list(_missing(selected, replies))
    _refuse(path, faults, strangers)
    return make_import_client(f"predictions/{path.stem}", replies), [f"{path}: {warning}" for warning in table.warnings]


def _agrees(row: Row, instance: Instance) -> bool:
    """A row's prompt may be ours, a part such as the question, or ours in a wrapper such as a chat template."""
    for column in SHOWN_TO_MODEL:
        cell = row.cells.get(column, "").removeprefix("'")  # which a CSV export puts before a formula sign
        if cell not in instance.prompt:
            theirs, ours = "".join(cell.split()), "".join(instance.prompt.split())
            if theirs not in ours and ours not in theirs:
                return False
    return True


def _missing(selected: Sequence[Benchmark], replies: Container[Place]) -> Iterator[str]:
    for benchmark in selected:
        owner = f"{benchmark.name} " if len(selected) > 1 else ""
        may_name_a_patient = benchmark.about.private and not benchmark.about.numbered
        for number, instance in enumerate(benchmark.instances, 1):
            if (benchmark.name, instance.id) not in replies:
                yield owner + (f"that of instance {number}" if may_name_a_patient else instance.id)


def _refuse(path: Path, faults: Mapping[str, Sequence[str]], strangers: Sequence[str]) -> None:
    lines = [
        f"{path}: {pluralize(len(ids), f'{kind} id')}: {join_truncated(ids, 10)}."
        for kind, ids in faults.items()
        if ids
    ]
    if lines:
        cure = "Give one response for each id that `minimed prompts` prints with the same --subset and --limit."
        raise InputError("\n".join([*lines, cure]))
    if strangers:
        raise InputError(
            f"{path}: in {pluralize(len(strangers), 'row')}, the prompt or context is not that of the id: "
            f"{join_truncated(strangers)}. Was a table sorted or edited since? Take the ids from `minimed "
            "prompts` again, "
            "or remove that column if the model was asked in other words."
        )


def _key(path: Path, row: Row, benchmarks: Sequence[Benchmark]) -> tuple[str, str] | None:
    """The row's scenario and id, or None for another scenario's row in an export of several."""
    if row.fault:
        raise InputError(f"{path}: {row} has {row.fault}. Mend it.")
    scenario, id = row.cells.get("scenario", "").strip(), row.cells.get("id", "").strip()
    if not scenario and len(benchmarks) > 1:
        raise InputError(f"{path}: {row} needs a `scenario` cell, such as {benchmarks[0].name}, as ids repeat.")
    for benchmark in benchmarks:
        if scenario in ("", benchmark.name):
            return benchmark.name, normalize_label(id) if benchmark.about.numbered else id
    return None
