"""What runs have in common, scenario by scenario."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from minimed.analysis.compare.checks import PairedRecords, choose_estimator
from minimed.analysis.compare.inputs import ComparedRun
from minimed.errors import InputError
from minimed.scenarios.registry import get_task_type
from minimed.stats.estimator import Estimator
from minimed.store.results import Record, Result
from minimed.tasks.task import TaskType


def align_runs(runs: Sequence[ComparedRun]) -> list[ComparedRun]:
    by_position = not all(run.has_text for run in runs)
    if by_position:
        runs = list(map(_by_position, runs))
    runs = [runs[0], *(_as_worded_in(runs[0], run) for run in runs[1:])]
    if by_position:
        _check_selections(runs)
    return _with_one_clustering(runs)


def _by_position(run: ComparedRun) -> ComparedRun:
    positions = {result.scenario: count() for result in run.results}
    return replace(run, instances=[replace(r, id=str(next(positions[r.scenario]))) for r in run.instances])


def _check_selections(runs: Sequence[ComparedRun]) -> None:
    selections: dict[tuple[str, str], object] = {}
    for result in (result for run in runs for result in run.results):
        selection = result.n, result.about.subset, result.about.limit
        if selections.setdefault((result.scenario, result.about.data_hash), selection) != selection:
            raise InputError(
                f"{result.scenario}: a baseline has no ids, so it pairs only with a run on the very same instances. "
                "Use its --subset and --limit."
            )


def _index_records(run: ComparedRun, result: Result) -> dict[str, Record]:
    return {record.id: record for record in run.instances if record.scenario == result.scenario}


def _as_worded_in(first: ComparedRun, run: ComparedRun) -> ComparedRun:
    """Another wording of one of the first run's scenarios takes its name."""
    twins = {}
    for result in run.results:
        namesakes = [other for other in first.results if other.scenario == result.scenario]
        strangers = [o for o in first.results if all(o.scenario != ours.scenario for ours in run.results)]
        found = [other for other in namesakes or strangers if _is_reworded(first, other, run, result)]
        if len(found) == 1:
            twins[result.scenario] = found[0]
    if not twins or len({twin.scenario for twin in twins.values()}) < len(twins):
        return run
    results = []
    for result in run.results:
        twin = twins.get(result.scenario, result)
        about = replace(result.about, group=twin.about.group, part=twin.about.part)
        results.append(replace(result, scenario=twin.scenario, about=about))
    records = [replace(r, scenario=twins[r.scenario].scenario) if r.scenario in twins else r for r in run.instances]
    return replace(run.with_results(results, records), reworded=frozenset(twin.scenario for twin in twins.values()))


def _is_reworded(first: ComparedRun, theirs: Result, run: ComparedRun, ours: Result) -> bool:
    """The same notes with the same answers. Two conditions of a group are two questions, whatever their rows."""
    if theirs.about.group and ours.about.group:
        return False
    has_same_data = theirs.about.data_hash == ours.about.data_hash
    if theirs.scenario == ours.scenario and (has_same_data or theirs.about.prompt_hash == ours.about.prompt_hash):
        return False
    before, after = _index_records(first, theirs), _index_records(run, ours)
    pairs = [(before[id], after[id]) for id in before if id in after]
    if not (first.has_text and run.has_text):
        return has_same_data
    has_same_notes = has_same_data or all(a.instance.input.strip() == b.instance.input.strip() for a, b in pairs)
    return bool(pairs) and has_same_notes and all(_answer(a) == _answer(b) for a, b in pairs)


def _answer(record: Record) -> str:
    """In words, since a wording may give the options other letters."""
    return record.options.get(record.reference, record.reference).casefold()


def _with_one_clustering(runs: Sequence[ComparedRun]) -> list[ComparedRun]:
    """Patients are no more independent in a run that was not told of them."""
    clusters: dict[tuple[str, str], str] = {}
    for run in reversed(runs):
        clustered = {result.scenario for result in run.results if result.about.cluster}
        clusters |= {(r.scenario, r.id): r.cluster for r in run.instances if r.scenario in clustered}
    if not clusters:
        return list(runs)
    return [
        replace(run, instances=[replace(r, cluster=clusters.get((r.scenario, r.id), r.cluster)) for r in run.instances])
        for run in runs
    ]


@dataclass(frozen=True)
class SharedScenario:
    """A scenario, or the conditions of one, as every run has it."""

    name: str
    task: TaskType
    estimator: Estimator
    results: list[list[Result]]  # by scenario, then run
    rows: list[list[PairedRecords]]  # by scenario

    @property
    def title(self) -> str:
        return f"the mean of {len(self.rows)} {self.name} conditions" if len(self.rows) > 1 else self.name

    @property
    def pooled(self) -> list[PairedRecords]:
        return [row for rows in self.rows for row in rows]


def find_shared_scenarios(runs: Sequence[ComparedRun], metric: str | None) -> Iterator[SharedScenario]:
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
        estimators = [choose_estimator(runs, same, metric) for same in parts]
        if apart := [name for name in names if not rows[name]]:
            raise InputError(
                f"These runs share no instance of {apart[0]}. Run them with the same --subset and --limit."
            )
        task = get_task_type(parts[0][0].about)
        yield SharedScenario(
            group if len(names) > 1 else names[0], task, estimators[0], parts, [rows[name] for name in names]
        )
