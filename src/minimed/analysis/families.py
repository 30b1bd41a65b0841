"""What runs have in common, scenario by scenario."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from minimed.analysis.comparable import PairedRecords, choose_shared_metric
from minimed.errors import InputError
from minimed.store.results import Result
from minimed.store.run import Run
from minimed.types import Score


@dataclass(frozen=True)
class SharedScenario:
    """A scenario, or the conditions of one, as every run has it."""

    name: str
    score: Score
    results: list[list[Result]]  # by scenario, then run
    rows: list[list[PairedRecords]]  # by scenario

    @property
    def title(self) -> str:
        return f"the mean of {len(self.rows)} {self.name} conditions" if len(self.rows) > 1 else self.name

    @property
    def pooled(self) -> list[PairedRecords]:
        return [row for rows in self.rows for row in rows]


def find_shared_scenarios(runs: Sequence[Run], metric: str | None) -> Iterator[SharedScenario]:
    results = [{result.scenario: result for result in run.results} for run in runs]
    groups: defaultdict[str, list[list[Result]]] = defaultdict(list)
    for name, first in results[0].items():
        if all(name in others for others in results):
            groups[first.about.group or name].append([found[name] for found in results])
    if not groups:
        raise InputError("These runs have no scenario in common. Run each model on the same scenarios.")
    by_id = [{(record.scenario, record.id): record for record in run.instances} for run in runs]
    rows: defaultdict[str, list[PairedRecords]] = defaultdict(list)
    for key in by_id[0]:
        if all(key in others for others in by_id):
            rows[key[0]].append([records[key] for records in by_id])
    for group, parts in groups.items():
        names = [same[0].scenario for same in parts]
        scores = [choose_shared_metric(runs, same, metric) for same in parts]
        if apart := [name for name in names if not rows[name]]:
            raise InputError(
                f"These runs share no instance of {apart[0]}. Run them with the same --subset and --limit."
            )
        yield SharedScenario(group if len(names) > 1 else names[0], scores[0], parts, [rows[name] for name in names])
