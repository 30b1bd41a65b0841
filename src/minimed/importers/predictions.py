"""A table of replies."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from minimed.clients.recording import Recording
from minimed.errors import InputError, counted, quote, several
from minimed.files.tables import Row, Table
from minimed.scenarios.rows import label_key
from minimed.types import Benchmark, Completion, Status, digest

KEPT_STATUSES: dict[str, Status] = {"blocked": "blocked", "too_long": "too_long", "rejected": "rejected"}
LONGEST_ID = 80


def imported(name: str, replies: Mapping[tuple[str, str], Completion]) -> Recording:
    """Named with a hash of the replies, since nothing else says which model wrote them."""
    version = digest([*key, reply.text, reply.status] for key, reply in sorted(replies.items()))[:8]
    return Recording(f"{name}@{version}", replies)


def from_table(
    path: Path, everything: Sequence[Benchmark], selected: Sequence[Benchmark]
) -> tuple[Recording, list[str]]:
    """Every selected instance needs a reply. Replies to instances outside a subset or cap are no error."""
    table = Table(path, ["id", "response"], optional=["scenario", "status"])
    known = {(benchmark.name, instance.id) for benchmark in everything for instance in benchmark.instances}
    replies: dict[tuple[str, str], Completion] = {}
    faults: dict[str, list[str]] = {"unknown": [], "repeated": [], "missing": [], "null or failed": []}
    for row in table:
        key = _key(path, row, everything)
        if key is None:
            continue
        status = row.cells.get("status", "").strip()
        if key in replies:
            faults["repeated"].append(_shown(row))
        elif key not in known:
            faults["unknown"].append(_shown(row))
        elif "response" not in row.cells or status == "failed":
            faults["null or failed"].append(_shown(row))
        replies[key] = Completion(row.cells.get("response", ""), KEPT_STATUSES.get(status, "ok"))
    for benchmark in selected:
        owner = f"{benchmark.name} " if len(selected) > 1 else ""
        faults["missing"] += [owner + i.id for i in benchmark.instances if (benchmark.name, i.id) not in replies]
    lines = [f"{path}: {counted(len(ids), f'{kind} id')}: {several(ids, 10)}." for kind, ids in faults.items() if ids]
    if lines:
        cure = "Give one response for each id that `minimed prompts` prints with the same --subset and --limit."
        raise InputError("\n".join([*lines, cure]))
    return imported(f"predictions/{path.stem}", replies), table.warnings


def _key(path: Path, row: Row, benchmarks: Sequence[Benchmark]) -> tuple[str, str] | None:
    """The row's scenario and id, or None for another scenario's row in an export of several."""
    if row.fault:
        raise InputError(f"{path}: {row} has {row.fault}.")
    scenario, id = row.cells.get("scenario", "").strip(), row.cells.get("id", "").strip()
    if not scenario and len(benchmarks) > 1:
        raise InputError(f"{path}: {row} needs a `scenario` cell, such as {benchmarks[0].name}, as ids repeat.")
    for benchmark in benchmarks:
        if scenario in ("", benchmark.name):
            return benchmark.name, label_key(id) if benchmark.about.numbered else id
    return None


def _shown(row: Row) -> str:
    id = row.cells.get("id", "").strip()
    plain = 0 < len(id) <= LONGEST_ID and id.isprintable()
    return f"{id if plain else quote(id)} ({row.place})"
