"""Replies made elsewhere: a table of them, a stored run, or a baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from minimed.clients.thinking import finished
from minimed.errors import InputError, counted, quote, several
from minimed.files.tables import Table
from minimed.importers.baselines import baseline_replies
from minimed.runs.plan import Given
from minimed.scenarios.catalogue import with_options
from minimed.scenarios.rows import label_key
from minimed.store.results import ModelUse
from minimed.store.run import Run
from minimed.types import Benchmark, Completion, Status, digest

KEPT_STATUSES: dict[str, Status] = {"blocked": "blocked", "too_long": "too_long"}


def imported(name: str, replies: Mapping[tuple[str, str], Completion]) -> Given:
    """Named with a hash of the replies, since nothing else says which model wrote them."""
    version = digest([*key, reply.text, reply.status] for key, reply in sorted(replies.items()))[:8]
    return Given(ModelUse(f"{name}@{version}"), {key: finished(reply) for key, reply in replies.items()})


def from_baseline(name: str, benchmarks: Sequence[Benchmark]) -> Given:
    replies = {
        (benchmark.name, instance.id): finished(Completion(text))
        for benchmark in benchmarks
        for instance, text in zip(benchmark.instances, baseline_replies(name, benchmark), strict=True)
    }
    return Given(ModelUse(name), replies)


def from_run(run: Run) -> tuple[list[Benchmark], Given]:
    if failed := sum(record.status == "failed" for record in run.instances):
        raise InputError(f"{run.folder}: lacks {counted(failed, 'reply')}. Run its command again to resume it first.")
    benchmarks = [
        Benchmark(r.scenario, [i.instance for i in run.instances if i.scenario == r.scenario], r.choices, r.about)
        for r in run.results
    ]
    benchmarks = list(map(with_options, benchmarks))
    model = run.summary.model
    model = replace(model, received=0, from_cache=0, from_folder=len(run.instances))
    return benchmarks, Given(model, {(r.scenario, r.id): r.completion for r in run.instances}, run.folder)


def from_table(path: Path, everything: Sequence[Benchmark], selected: Sequence[Benchmark]) -> tuple[Given, list[str]]:
    """Every selected instance needs a reply. Replies to instances outside a subset or cap are no error."""
    table = Table(path, ["id", "response"], optional=["scenario", "status"])
    by_name = {benchmark.name: benchmark for benchmark in everything}
    known = {(benchmark.name, instance.id) for benchmark in everything for instance in benchmark.instances}
    replies: dict[tuple[str, str], Completion] = {}
    faults: dict[str, list[str]] = {"unknown": [], "repeated": [], "missing": [], "null or failed": []}
    for row in table:
        if row.fault:
            raise InputError(f"{path}: {row} has {row.fault}.")
        scenario, id, status = (row.cells.get(name, "").strip() for name in ("scenario", "id", "status"))
        if not scenario and len(everything) > 1:
            raise InputError(f"{path}: {row} needs a `scenario` cell, such as {everything[0].name}, as ids repeat.")
        if (scenario := scenario or everything[0].name) not in by_name:
            continue  # an export of a run of several scenarios
        key = (scenario, label_key(id) if by_name[scenario].about.numbered else id)
        shown = f"{id if len(id) <= 80 and id.isprintable() and id else quote(id)} ({row.place})"
        if key not in known or key in replies:
            faults["repeated" if key in replies else "unknown"].append(shown)
        elif "response" not in row.cells or status == "failed":
            faults["null or failed"].append(shown)
        replies[key] = Completion(row.cells.get("response", ""), KEPT_STATUSES.get(status, "ok"))
    faults["missing"] = [
        f"{b.name} {i.id}" if len(selected) > 1 else i.id
        for b in selected
        for i in b.instances
        if (b.name, i.id) not in replies
    ]
    if lines := [
        f"{path}: {counted(len(ids), f'{kind} id')}: {several(ids, 10)}." for kind, ids in faults.items() if ids
    ]:
        cure = "Give one response for each id that `minimed prompts` prints with the same --subset and --limit."
        raise InputError("\n".join([*lines, cure]))
    return imported(f"predictions/{path.stem}", replies), table.warnings
