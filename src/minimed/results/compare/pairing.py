"""Match up the scenarios and instances of several runs, so that their scores can be compared pair by pair.

Call `align_runs` first, and then `find_shared_scenarios`.
"""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from minimed.errors import InputError
from minimed.formatting import pluralize
from minimed.graders.grader import score_unanswered
from minimed.results.compare.checks import PairedRecords, choose_estimator, name_deciding_score
from minimed.results.compare.inputs import ComparedRun
from minimed.results.compare.narrowing import LEAKED, narrow_rows
from minimed.results.compare.paired_tests import split_by_run
from minimed.stats.estimator import Estimator
from minimed.store.results import Record, Result, count_instances, repeats_first_trial
from minimed.tasks.choice.probabilities import apply_threshold
from minimed.tasks.choice.screening import is_positive
from minimed.tasks.task import TaskType
from minimed.types import CUSTOM, UNANSWERED, Notice
from minimed.version import __version__
from minimed.warnings import BENCHMARK_FAULTS


def align_runs(runs: Sequence[ComparedRun]) -> list[ComparedRun]:
    """Return the runs, adjusted so that matching instances have the same scenario name, id, cluster and positive class.

    If one of them is a baseline file, instances are matched by position instead of by id.
    """
    runs = list(map(_correct_unanswered, runs))
    by_position = not all(run.has_text for run in runs)
    if by_position:
        runs = list(map(_replace_ids_with_positions, runs))
    runs = [runs[0], *(_rename_reworded_scenarios(runs[0], run) for run in runs[1:])]
    if by_position:
        _check_selections(runs)
    return _share_clusters([runs[0], *(_share_positive(runs[0], run) for run in runs[1:])])


def _correct_unanswered(run: ComparedRun) -> ComparedRun:
    """Return the run with the worst scores for instances without a response, which older releases did not ensure."""
    declared = {result.scenario: result.declared.values() for result in run.results}
    records = [
        replace(r, scores=score_unanswered(r.scores, declared[r.scenario])) if r.status in UNANSWERED else r
        for r in run.instances
    ]
    return replace(run, instances=records)


def _replace_ids_with_positions(run: ComparedRun) -> ComparedRun:
    """Return a copy of the run in which each instance's id is its position within its scenario."""
    positions = {result.scenario: count() for result in run.results}
    trials, records = {result.scenario: result.about.trials for result in run.results}, []
    for record in run.instances:  # an instance's trials follow each other
        position, trial = divmod(next(positions[record.scenario]), trials[record.scenario])
        records.append(replace(record, id=str(position), trial=trial))
    return replace(run, instances=records)


def _check_selections(runs: Sequence[ComparedRun]) -> None:
    """Raise InputError if two runs took different instances of the same data, so that positions would not match."""
    selections: dict[tuple[str, str], object] = {}
    for result in (result for run in runs for result in run.results):
        selection = result.n, result.about.subset, result.about.limit
        if selections.setdefault((result.scenario, result.about.data_hash), selection) != selection:
            raise InputError(
                f"{result.scenario}: a baseline has no ids, so it pairs only with a run on the very same instances. "
                "Use its --subset and --limit."
            )


def _index_records(run: ComparedRun, result: Result) -> dict[str, Record]:
    """Return the records of one of a run's results, by id."""
    return {record.id: record for record in run.instances if record.scenario == result.scenario}


def _rename_reworded_scenarios(first: ComparedRun, run: ComparedRun) -> ComparedRun:
    """Return `run` with each scenario that rewords one of the first run's scenarios renamed to that one's name.

    A scenario that matches several keeps its name. If two would get the same name, nothing is renamed.
    """
    names = {result.scenario for result in run.results}
    matches = {}
    for result in run.results:
        same_name = [other for other in first.results if other.scenario == result.scenario]
        only_in_first = [other for other in first.results if other.scenario not in names]
        candidates = [other for other in same_name or only_in_first if _is_reworded(first, other, run, result)]
        if len(candidates) == 1:
            matches[result.scenario] = candidates[0]
    if not matches or len({match.scenario for match in matches.values()}) < len(matches):
        return run
    results = []
    for result in run.results:
        match = matches.get(result.scenario, result)
        about = replace(result.about, group=match.about.group, part=match.about.part)
        results.append(replace(result, scenario=match.scenario, about=about))
    records = [replace(r, scenario=matches[r.scenario].scenario) if r.scenario in matches else r for r in run.instances]
    return replace(run.with_results(results, records), reworded=frozenset(match.scenario for match in matches.values()))


def _is_reworded(first: ComparedRun, first_result: Result, run: ComparedRun, result: Result) -> bool:
    """Return whether `result` asks the question of `first_result` in other words: the same notes and references.

    Two conditions are different questions, even if their rows are equal. Results of one name that also share their data
    or their prompt are paired as they are, and do not count as reworded. For a baseline file, only the hashes of the
    data can be compared.
    """
    if first_result.about.group and result.about.group:
        return False
    has_same_data = first_result.about.data_hash == result.about.data_hash
    if first_result.scenario == result.scenario and (
        has_same_data or first_result.about.prompt_hash == result.about.prompt_hash
    ):
        return False
    before, after = _index_records(first, first_result), _index_records(run, result)
    pairs = [(before[id], after[id]) for id in before if id in after]
    if not (first.has_text and run.has_text):
        return has_same_data
    has_same_notes = has_same_data or all(a.instance.input.strip() == b.instance.input.strip() for a, b in pairs)
    return bool(pairs) and has_same_notes and all(_get_reference_text(a) == _get_reference_text(b) for a, b in pairs)


def _get_reference_text(record: Record) -> str:
    """Return the right answer as text, since another wording may give the options other letters."""
    return record.options.get(record.reference, record.reference).casefold()


def _share_positive(first: ComparedRun, run: ComparedRun) -> ComparedRun:
    """Return `run` with the first run's positive class, so that figures such as sensitivity mean the same in both.

    Another wording may give that class another letter, so it is found from the first run's positive instances.
    """
    positives = {r.scenario: r.about.positive for r in first.results if r.scenario not in run.reworded}
    first_positives = {(record.scenario, record.id) for record in first.instances if is_positive(record)}
    positives |= {r.scenario: r.truth for r in run.instances if (r.scenario, r.id) in first_positives}
    changed = {
        result.scenario: positive
        for result in run.results
        if (positive := positives.get(result.scenario)) and result.about.positive not in ("", positive)
    }
    thresholds = {result.scenario: result.about.threshold for result in run.results}

    def change_positive(record: Record) -> Record:
        record, threshold = replace(record, positive=changed[record.scenario]), thresholds[record.scenario]
        # A baseline file gives even odds to a response that had no probabilities, and it must stay undecided.
        return record if threshold is None or record.flagged == "unknown" else apply_threshold([record], threshold)[0]

    records = [change_positive(record) if record.scenario in changed else record for record in run.instances]
    return replace(run, instances=records, with_other_positive=frozenset(changed))


def _share_clusters(runs: Sequence[ComparedRun]) -> list[ComparedRun]:
    """Return the runs with the clusters of any run that used `--cluster` applied to all. The earliest run wins.

    One patient's notes are not independent, even in a run that was not told which patient each belongs to.
    """
    clusters: dict[tuple[str, str], str] = {}
    for run in reversed(runs):
        clustered = {result.scenario for result in run.results if result.about.cluster}
        clusters |= {(r.scenario, r.id): r.cluster for r in run.instances if r.scenario in clustered}
    if not clusters:
        return list(runs)

    def set_cluster(record: Record) -> Record:
        cluster = clusters.get((record.scenario, record.id), record.cluster)
        return record if cluster == record.cluster else replace(record, cluster=cluster)

    return [replace(run, instances=list(map(set_cluster, run.instances))) for run in runs]


@dataclass(frozen=True)
class SharedScenario:
    """A scenario that every run has, or the shared conditions of a group of benchmarks, with the paired instances."""

    name: str
    runs: Sequence[ComparedRun]  # aligned
    estimator: Estimator
    # These have an item for each condition of a group, and otherwise only one.
    results: list[list[Result]]  # in each run
    rows_by_scenario: list[list[PairedRecords]]  # the instances that are compared
    shared_counts: list[int]  # how many instances every run has, before any was omitted
    omitted: list[dict[str, list[PairedRecords]]]  # by the reasons in narrowing.py

    @property
    def task(self) -> TaskType:
        return self.results[0][0].task

    @property
    def is_group(self) -> bool:
        """Whether this is several conditions, whose mean is compared too."""
        return len(self.rows_by_scenario) > 1

    @property
    def all_rows(self) -> list[PairedRecords]:
        """The rows of all the scenarios, in one list."""
        return [row for rows in self.rows_by_scenario for row in rows]

    @property
    def obstacle(self) -> str:
        """Why the metric cannot compare the runs here, or "" if it can."""
        score = self.estimator.score
        if not self.all_rows:
            return f"nothing is left without {self.omissions}. Run more instances"
        if split_by_run(self.estimator, self.all_rows):
            return ""
        cause = "no instance has it in all of them" if score.kind == CUSTOM else "a label or an answer never occurs"
        return f"{score.name} is not defined for every run, as {cause}. Choose another --metric"

    @property
    def omissions(self) -> str:
        """What was left out for fairness, in words, or "" if nothing was."""
        counts = Counter[str]()
        for omitted in self.omitted:
            counts += Counter({reason: count_instances(row[0] for row in rows) for reason, rows in omitted.items()})
        return ", and ".join(reason.format(pluralize(n, "instance")) for reason, n in counts.items())

    def list_open_warnings(self, result: Result) -> tuple[Notice, ...]:
        """Return the warnings of one run's result, without those on a fault that this comparison does not have."""
        settled = {"reference_in_prompt"} if any(omitted.get(LEAKED) for omitted in self.omitted) else set()
        score = self.estimator.score
        if result.main.name == self.task.helm_score and score.name != result.main.name:
            settled |= {"format_gap", *BENCHMARK_FAULTS} - {"labels_of_other_rows"}  # wrong labels harm every score
        if score.is_aggregate and not result.main.is_aggregate:
            settled |= {"below_majority", "not_above_majority"}
        return tuple(warning for warning in result.notices if warning.code not in settled)


def find_shared_scenarios(runs: Sequence[ComparedRun], metric: str | None) -> Iterator[SharedScenario]:
    """Yield each scenario, or group of benchmarks, that all the aligned runs have.

    Without a `metric`, the main score is used. Raise InputError if the runs cannot be compared.
    """
    results = [{result.scenario: result for result in run.results} for run in runs]
    groups: defaultdict[str, list[list[Result]]] = defaultdict(list)
    for name, first in results[0].items():
        if all(name in others for others in results):
            groups[first.about.group or name].append([by_scenario[name] for by_scenario in results])
    if not groups:
        raise InputError("These runs have no scenario in common. Run each model on the same scenarios.")
    by_id = [{record.key: record for record in run.instances} for run in runs]
    rows: defaultdict[str, list[PairedRecords]] = defaultdict(list)
    for key in by_id[0]:
        if all(key in others for others in by_id):
            rows[key[0]].append([records[key] for records in by_id])
    for group, members in groups.items():  # each member is one scenario's result in every run
        names = [run_results[0].scenario for run_results in members]
        requested = metric or name_deciding_score(members)
        estimator, *_ = [choose_estimator(runs, run_results, requested) for run_results in members]
        if len(runs) > 1:
            for run, *its_results in zip(runs, *members, strict=True):
                _check_rules_of_reading(run, its_results, group)
        if disjoint := [name for name in names if not rows[name]]:
            raise InputError(
                f"These runs share no instance of {disjoint[0]}. Run them with the same --subset and --limit."
            )
        narrowed = [
            narrow_rows(_drop_repeated_trials(rows[name]), run_results, estimator.score)
            for name, run_results in zip(names, members, strict=True)
        ]
        yield SharedScenario(
            name=group if len(names) > 1 else names[0],
            runs=runs,
            estimator=estimator,
            results=members,
            rows_by_scenario=[kept for kept, _ in narrowed],
            shared_counts=[count_instances(row[0] for row in rows[name]) for name in names],
            omitted=[omitted for _, omitted in narrowed],
        )


def _check_rules_of_reading(run: ComparedRun, results: Sequence[Result], name: str) -> None:
    if any(_has_outdated_scores(run, result) for result in results):
        raise InputError(
            f"{run.folder}: minimed {run.summary.version} read its responses to {name} by other rules, so equal "
            "responses could score differently. Compare the folder that this saves, which asks its model nothing:\n  "
            + shlex.join(["minimed", "score", str(run.folder)])
        )


def _has_outdated_scores(run: ComparedRun, result: Result) -> bool:
    """Return whether another release scored the run, and read some response otherwise than this one does."""
    task = result.task
    if run.summary.version == __version__ or not run.has_text or task.is_free_text:
        return False
    records = (record for record in run.instances if record.scenario == result.scenario and record.status == "ok")
    return not all(_is_read_alike(task, record) for record in records if not (record.cut and result.about.has_room))


def _is_read_alike(task: TaskType, record: Record) -> bool:
    """Return whether a stored response would get the same class, counts and scores today."""
    if record.parts:
        whole_parts = (part for part in record.parts if part.status == "ok" and not part.cut)
        return all(task.parse_answer(part.instance, part.response) == part.answer for part in whole_parts)
    instance, response = record.instance, record.response
    is_lost = record.cut and task.is_answer_cut_off(instance, response)
    answer = None if is_lost else task.parse_answer(instance, response)
    if task.needs_files:  # such as a database, which may be gone
        return answer == record.answer
    grade = task.grade_answer(instance, response, answer)
    return (
        (answer == record.answer or not task.has_classes)
        and grade.data.get("counts", {}) == record.counts
        and all(record.scores.get(name, score) == score for name, score in grade.scores.items())
    )


def _drop_repeated_trials(rows: list[PairedRecords]) -> list[PairedRecords]:
    """Return only the first trial of each instance if no run's later trials add anything."""
    if all(map(repeats_first_trial, zip(*rows, strict=True))):
        return [row for row in rows if not row[0].trial]
    return rows
