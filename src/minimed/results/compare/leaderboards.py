"""Sort any set of runs into the leaderboards of a report. The runs on one leaderboard can be ranked together.

A leaderboard covers one scenario, or one group of benchmarks such as CLEAR, whose scenarios are called conditions. Runs
that cannot be compared, for example because their data or juries differ, go on separate leaderboards.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from minimed.errors import InputError, describe_unknown_name
from minimed.formatting import join_words, pluralize
from minimed.results.compare.by_scenario import ScenarioComparison, compare_scenarios
from minimed.results.compare.checks import find_run_differences
from minimed.results.compare.inputs import ComparedRun, label_runs, name_run
from minimed.results.compare.paired_tests import (
    Difference,
    LeaderboardRow,
    find_pair,
    rank_runs,
    split_by_run,
)
from minimed.results.compare.pairing import SharedScenario, align_runs, find_shared_scenarios
from minimed.results.overview import BenchmarkScores
from minimed.results.signature import make_model_signature
from minimed.stats.estimator import Estimator, find_estimator
from minimed.store.results import Record, Result, count_instances
from minimed.store.run import Run
from minimed.store.shown import Gap, ShownRun
from minimed.tables import Medium, Table
from minimed.tasks.choice.classification import ANSWER_MATCH
from minimed.types import CUSTOM, Notice, Score
from minimed.warnings import SEVERE, make_warning, merge_warnings


@dataclass(frozen=True)
class LeaderboardEntry:
    """One run's part in a leaderboard.

    Attributes:
        run_index: The run's index among all the runs.
        result: Its result on the scenario, or its mean over the conditions. It includes instances that others lack.
        run: A copy of the run that has only that result, or only its conditions.
        label: The name that the report shows for the run.
        label_index: The label's index among the distinct labels, which chooses its colour and its column in the report.
    """

    run_index: int
    result: Result
    run: ComparedRun
    label: str = ""
    label_index: int = 0

    def read_records(self) -> Sequence[Record]:
        return self.run.instances

    @property
    def scenarios(self) -> frozenset[str]:
        return frozenset(result.scenario for result in self.run.results)


@dataclass(frozen=True)
class Ranking:
    """The runs' scores on a scenario or a condition, the best first, over the `shared_n` instances that all have."""

    name: str
    shared_n: int
    rows: list[LeaderboardRow]

    @property
    def trivial_score(self) -> float | None:
        """The trivial baseline's score, such as that of always giving the commonest label, if it is known."""
        return self.rows[0].baseline_score


@dataclass(frozen=True)
class Leaderboard:
    """Runs that can be ranked against each other on one scenario or group of benchmarks. It may have just one run.

    Attributes:
        warnings: The warnings about the comparison, without the runs' own warnings.
        qualifier: The text that tells it from other leaderboards of the same name, such as "rubric X".
            It is often empty.
        differing_settings: The kinds of difference that `qualifier` describes, such as "data" or "jury".
    """

    compared: ScenarioComparison
    entries: list[LeaderboardEntry]
    warnings: list[Notice] = field(default_factory=list)
    qualifier: str = ""
    differing_settings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.compared.shared.name

    @property
    def score(self) -> Score:
        return self.compared.shared.estimator.score

    @property
    def pairs(self) -> list[Difference]:
        return self.compared.pairs

    @property
    def field_pairs(self) -> list[Difference]:
        return self.compared.field_pairs

    @cached_property
    def ranking(self) -> Ranking:
        """The overall ranking. For a group, it is by the unweighted mean of the conditions."""
        return Ranking(
            self.name, count_instances(row[0] for row in self.compared.shared.all_rows), self.compared.ranking
        )

    @cached_property
    def conditions(self) -> list[Ranking]:
        """For a group, the ranking on each condition. The condition with the best scores comes first."""
        shared, labels = self.compared.shared, [entry.label for entry in self.entries]
        rankings = [
            Ranking(
                result.about.part or result.scenario,
                count_instances(row[0] for row in rows),
                rank_runs(result.scenario, shared.task, shared.estimator, rows, labels),
            )
            for (result, *_), rows in zip(shared.results, shared.rows_by_scenario, strict=True)
            if shared.is_group and split_by_run(shared.estimator, rows)
        ]
        is_reversed = self.score.higher_is_better is not False
        return sorted(rankings, key=lambda one: sum(row.mean for row in one.rows), reverse=is_reversed)

    @cached_property
    def shown_runs(self) -> list[ShownRun]:
        """The runs as tables take them, the best first."""
        return list(map(self._show_run, self.ranking.rows))

    def _show_run(self, row: LeaderboardRow) -> ShownRun:
        entry, best, gaps = self.get_entry(row.run), self.ranking.rows[0].run, {}
        for pair in (*self.field_pairs, *self.pairs):
            if row.run != best and {pair.a, pair.b} == {best, row.run}:
                gap = find_pair([pair], best, row.run)
                gaps[gap.metric] = Gap(gap.difference, gap.ci, gap.p_holm, gap.verdict)
        order = {condition.rows[0].scenario: index for index, condition in enumerate(self.conditions)}
        members = entry.run.results if entry.result.conditions else []
        conditions = sorted(members, key=lambda result: order.get(result.scenario, len(order)))
        return ShownRun(row.run, entry.result, conditions, entry.read_records, row.figures, gaps, self.qualify_name(""))

    def make_task_tables(self, medium: Medium) -> list[Table]:
        """Return the tables that the scenario's task has on these runs."""
        return list(self.compared.shared.task.make_tables(self.shown_runs, medium))

    def sort_like_ranking(self, rows: Sequence[LeaderboardRow]) -> list[LeaderboardRow]:
        """Return a condition's rows in the overall order, so that a reader can tell the runs apart without colour."""
        order = [row.run for row in self.ranking.rows]
        return sorted(rows, key=lambda row: order.index(row.run))

    @property
    def scores(self) -> BenchmarkScores:
        """The runs' scores, for an overview of several benchmarks."""
        abouts = [result.about for result in self.compared.shared.results[0]]
        about = max(abouts, key=lambda one: len(one.credit))  # a baseline file has none
        return BenchmarkScores(self.name, about, self.score, {row.run: row.mean for row in self.ranking.rows})

    @property
    def part_kind(self) -> str:
        """What its conditions are called, such as "subject"."""
        return self.entries[0].result.about.part_kind

    @property
    def title(self) -> str:
        return self.qualify_name(self.name)

    @property
    def is_ranked(self) -> bool:
        """Whether the runs are in order of merit, which needs a score that declares its direction."""
        return self.score.higher_is_better is not None

    @property
    def n(self) -> int:
        """The number of instances behind the ranking."""
        return self.ranking.rows[0].n

    @property
    def baseline_description(self) -> str:
        """What the trivial baseline does, to follow the words "the score of"."""
        return self.compared.shared.task.baseline_description

    @property
    def score_omits_instances(self) -> bool:
        """Whether the score does not apply to every instance, as sensitivity and some custom scores do not."""
        return self.n < self.ranking.shared_n

    @property
    def is_narrowed(self) -> bool:
        """Whether some run has instances or trials that the ranking leaves out."""
        has_uneven_trials = len({entry.result.about.trials for entry in self.entries}) > 1
        return has_uneven_trials or any(entry.result.n != self.ranking.shared_n for entry in self.entries)

    @property
    def instance_score(self) -> Score:
        """The score to show for one instance. It is the main one if the ranking is by a figure such as sensitivity."""
        result = self.entries[0].result
        if self.score.name in result.metrics and not self.score.is_aggregate:
            return self.score
        return result.declared.get(ANSWER_MATCH.name, result.main)

    def attribute_warnings(self, find: Callable[[LeaderboardEntry], Iterable[Notice]]) -> list[tuple[str, Notice]]:
        """Return each warning that `find` gives for some entry, after the runs that have it, or "" if all do."""
        labels: dict[Notice, list[str]] = {}
        for entry in self.entries:
            for warning in dict.fromkeys(find(entry)):
                labels.setdefault(warning, []).append(entry.label)
        return [(join_words(some) if len(some) < len(self.entries) else "", one) for one, some in labels.items()]

    def qualify_name(self, scenario: str) -> str:
        """Return a scenario's name, followed in parentheses by this leaderboard's `qualifier` if it has one."""
        return f"{scenario} ({self.qualifier})" if self.qualifier else scenario

    def get_entry(self, label: str) -> LeaderboardEntry:
        """Return the entry of the run that has this label."""
        return next(entry for entry in self.entries if entry.label == label)


def make_leaderboards(runs: Sequence[Run], metric: str | None = None) -> list[Leaderboard]:
    """Return a leaderboard for each set of comparable results in these runs. Those of one name are adjacent.

    Each is ranked by `metric` if it has that, and otherwise by its main score. Raise InputError if none has it.
    """
    groups = _group_entries(runs)
    estimators = [_find_shared_estimator(group, metric) if metric else None for group in groups]
    if metric and not any(estimators):
        raise InputError(_explain_missing_metric(groups, metric))
    labels = _choose_labels(runs, groups)
    distinct_labels = list(dict.fromkeys(labels))
    by_name: dict[str, list[Leaderboard]] = {}
    groups = [
        [replace(e, label=labels[e.run_index], label_index=distinct_labels.index(labels[e.run_index])) for e in group]
        for group in groups
    ]
    paired = list(map(_pair_entries, groups, estimators))
    scenarios = [(shared, [entry.label for entry in entries]) for entries, shared in paired]
    for (entries, _), compared, estimator in zip(paired, compare_scenarios(scenarios), estimators, strict=True):
        leaderboard = Leaderboard(compared, entries, _find_warnings(entries, compared))
        if metric and not estimator:
            text = f"{metric} is not available for every run here, so the ranking keeps the main score."
            leaderboard = replace(leaderboard, warnings=[*leaderboard.warnings, make_warning("other", text=text)])
        by_name.setdefault(leaderboard.name, []).append(leaderboard)
    return [leaderboard for same_name in by_name.values() for leaderboard in _distinguish_titles(same_name)]


def _list_estimators(entry: LeaderboardEntry) -> list[Estimator]:
    return entry.result.task.list_estimators(entry.result)


def _find_shared_estimator(group: Sequence[LeaderboardEntry], metric: str) -> Estimator | None:
    """Return the estimator of `metric`, or None unless all the entries have a value of it and can be compared."""
    try:
        shared = next(find_shared_scenarios(align_runs([entry.run for entry in group]), metric))
    except InputError:
        return None
    return None if shared.obstacle else shared.estimator


def _explain_missing_metric(groups: Sequence[Sequence[LeaderboardEntry]], metric: str) -> str:
    """Return the error message for a metric by which no leaderboard can be ranked."""
    known = [estimator for group in groups for entry in group for estimator in _list_estimators(entry)]
    if find_estimator(known, metric):
        return (
            f"Not every run has a value of {metric} that can be compared. A run may lack that metric, or a label or an "
            "answer may never occur. Choose another --metric."
        )
    return describe_unknown_name("metric", metric, dict.fromkeys(estimator.score.name for estimator in known))


def list_labels(leaderboards: Sequence[Leaderboard]) -> list[str]:
    """Return each run's label, in the order in which the runs were given."""
    labels = {entry.run_index: entry.label for leaderboard in leaderboards for entry in leaderboard.entries}
    return [labels[number] for number in sorted(labels)]


def _choose_labels(runs: Sequence[Run], groups: Sequence[Sequence[LeaderboardEntry]]) -> list[str]:
    """Return a label for each run. Runs of one model on different scenarios share a label.

    Every run gets a label of its own if that would be ambiguous: a model has two results on one scenario or one
    leaderboard, or its servers reported different models under the same name.
    """
    names = [name_run(run.summary, runs) for run in runs]
    results = [(name, result.scenario) for name, run in zip(names, runs, strict=True) for result in run.results]
    ranked = [(names[entry.run_index], index) for index, group in enumerate(groups) for entry in group]
    signatures = {(name, make_model_signature(run.summary.model)) for name, run in zip(names, runs, strict=True)}
    has_model_twice = len(set(results)) < len(results) or len(set(ranked)) < len(ranked)
    has_models_of_one_name = len(signatures) > len(set(names))
    if has_model_twice or has_models_of_one_name:
        return label_runs(runs)
    run_by_model = dict(zip(names, runs, strict=True))
    labels = dict(zip(run_by_model, label_runs(list(run_by_model.values())), strict=True))
    return [labels[name] for name in names]


def _group_entries(runs: Sequence[Run]) -> list[list[LeaderboardEntry]]:
    """Return the entries of each leaderboard. An entry joins the first group that it can, or else starts one."""
    entries = list(_make_entries(runs))
    scenario_set_counts = Counter(entry.scenarios for entry in entries)
    # Entries on the same scenarios usually all pair up, and one trial of that saves a trial for each of them.
    pairable = {
        scenarios
        for scenarios, count in scenario_set_counts.items()
        if count > 2 and _can_pair([entry for entry in entries if entry.scenarios == scenarios])
    }
    groups: list[list[LeaderboardEntry]] = []
    # The commonest set of conditions goes first, so that one run with fewer does not narrow the others' comparison.
    for entry in sorted(entries, key=lambda entry: -scenario_set_counts[entry.scenarios]):
        if group := next((group for group in groups if _may_join(entry, group, runs, pairable)), None):
            group.append(entry)
        else:
            groups.append([entry])
    order = {id(entry): index for index, entry in enumerate(entries)}
    for group in groups:
        group.sort(key=lambda entry: entry.run_index)
    return sorted(groups, key=lambda group: order[id(group[0])])


def _make_entries(runs: Sequence[Run]) -> Iterator[LeaderboardEntry]:
    """Yield an entry for each scenario of each run. The conditions of a group of benchmarks make a single entry."""
    for number, run in enumerate(runs):
        for headline in run.summary.headlines:  # a group of benchmarks comes once, as its mean
            results = run.summary.conditions_of(headline) or [headline]
            names = {result.scenario for result in results}
            records = [record for record in run.instances if record.scenario in names]
            yield LeaderboardEntry(number, headline, ComparedRun.from_run(run).with_results(results, records))


def _may_join(
    entry: LeaderboardEntry, group: Sequence[LeaderboardEntry], runs: Sequence[Run], pairable: set[frozenset[str]]
) -> bool:
    """Return whether an entry can be ranked with the entries in `group`, by trying to pair their instances.

    A run appears on a leaderboard only once. A third or later entry may join only if that leaves out none of the
    conditions of the member that has the fewest, so that it does not narrow the others' comparison. `pairable` has the
    sets of scenarios whose entries are known to pair up.
    """
    if any(member.run_index == entry.run_index for member in group):
        return False
    for member in group:
        # Scenarios with different names may be two wordings of one question. They are not paired if a run has both.
        share_no_scenario = not entry.scenarios & member.scenarios
        if share_no_scenario and (
            _has_any_scenario(runs[member.run_index], entry) or _has_any_scenario(runs[entry.run_index], member)
        ):
            return False
    if entry.scenarios in pairable and all(member.scenarios == entry.scenarios for member in group):
        return True
    return _can_pair([*group, entry])


def _can_pair(entries: Sequence[LeaderboardEntry]) -> bool:
    """Return whether the entries can be compared, with no loss of conditions from adding the last to the others."""
    try:
        shared = next(find_shared_scenarios(align_runs([entry.run for entry in entries]), None))
    except InputError:
        return False
    if shared.obstacle:
        return False
    return len(entries) == 2 or len(shared.rows_by_scenario) == min(len(entry.scenarios) for entry in entries[:-1])


def _has_any_scenario(run: Run, entry: LeaderboardEntry) -> bool:
    """Return whether the run has a result on any of the entry's scenarios."""
    return any(result.scenario in entry.scenarios for result in run.results)


def _pair_entries(
    group: Sequence[LeaderboardEntry], estimator: Estimator | None
) -> tuple[list[LeaderboardEntry], SharedScenario]:
    """Return the entries with their runs aligned, and their paired instances."""
    runs, metric = [entry.run for entry in group], estimator.score.name if estimator else None
    if len(runs) > 1:
        runs = align_runs(runs)
    elif not metric:  # the main score, or the next if the sample leaves that undefined
        metric = next(name for name, estimate in group[0].result.metrics.items() if estimate.mean is not None)
    shared = next(find_shared_scenarios(runs, metric))
    entries = [
        replace(entry, run=run, result=replace(entry.result, notices=shared.list_open_warnings(entry.result)))
        for entry, run in zip(group, runs, strict=True)
    ]
    return entries, shared


def _find_warnings(entries: Sequence[LeaderboardEntry], compared: ScenarioComparison) -> list[Notice]:
    shared, runs, labels = compared.shared, [entry.run for entry in entries], [entry.label for entry in entries]
    differences = find_run_differences(runs, labels, shared.all_rows, shared.results[0])
    return list(dict.fromkeys([*find_unshared_scenarios(runs), *compared.find_warnings(), *differences]))


def find_unshared_scenarios(runs: Sequence[ComparedRun]) -> Iterator[Notice]:
    """Yield one warning that names the scenarios that only some of the runs have, if there are any."""
    names = [{result.scenario for result in run.results} for run in runs]
    if unshared := sorted(set.union(*names) - set.intersection(*names)):
        yield make_warning("unshared_scenarios", ", ".join(unshared))


class Phrasing:
    """How a display names a leaderboard and words its warnings. This one is the terminal's."""

    def name(self, board: Leaderboard) -> str:
        return board.name

    def reword(self, board: Leaderboard, warning: Notice) -> Notice:
        return warning


TERMINAL = Phrasing()


def list_notes(leaderboards: Sequence[Leaderboard], phrasing: Phrasing = TERMINAL) -> list[str]:
    """Return the remarks on how far the runs can be compared."""
    settings_by_name = {phrasing.name(one): one.differing_settings for one in leaderboards if one.differing_settings}
    notes = [
        f"The runs on {name} differ in their {join_words(settings)}, so they are ranked apart. "
        "A score in one ranking cannot be compared with a score in another."
        for name, settings in settings_by_name.items()
    ]
    return notes + merge_warnings(
        (one.qualify_name(phrasing.name(one)), phrasing.reword(one, warning))
        for one in leaderboards
        for warning in one.warnings
    )


def list_warnings(leaderboards: Sequence[Leaderboard], runs: Sequence[Run], phrasing: Phrasing = TERMINAL) -> list[str]:
    """Return the warnings about a whole run, and the severe ones about a result.

    A warning names its runs unless it is about all of them, and its leaderboard if there are several.
    """
    warnings = [("", warning) for run in runs for warning in run.summary.notices]
    for board in leaderboards:
        title = board.qualify_name(phrasing.name(board)) if len(leaderboards) > 1 else ""
        for whose, warning in board.attribute_warnings(lambda entry: entry.result.notices):
            if warning.rank == SEVERE:
                warnings.append((" on ".join(filter(None, (whose, title))), phrasing.reword(board, warning)))
    return merge_warnings(warnings)


def _distinguish_titles(leaderboards: Sequence[Leaderboard]) -> list[Leaderboard]:
    """Return leaderboards of one name with `qualifier` and `differing_settings` set, so that their titles differ.

    The traits are tried in order. One is used only if it tells more of the leaderboards apart.
    """
    traits = list(map(_describe_traits, leaderboards))
    kinds: list[str] = []
    for new_kind in traits[0]:
        distinct_so_far = {tuple(values[kind] for kind in kinds) for values in traits}
        if len({tuple(values[kind] for kind in (*kinds, new_kind)) for values in traits}) > len(distinct_so_far):
            kinds.append(new_kind)
    return [
        replace(leaderboard, qualifier="; ".join(values[kind] for kind in kinds), differing_settings=tuple(kinds))
        for leaderboard, values in zip(leaderboards, traits, strict=True)
    ]


def _describe_traits(leaderboard: Leaderboard) -> dict[str, str]:
    """Return a phrase for each way in which leaderboards of one name can differ, in order of preference."""
    result = leaderboard.entries[0].result
    jury, is_free_text = result.jury, result.task.is_free_text
    limits = [0 if is_free_text else entry.result.about.max_tokens or 0 for entry in leaderboard.entries]
    return {
        "conditions": pluralize(len(leaderboard.conditions), "condition"),
        "data": f"data {result.about.data_hash[:8]}",
        "fields": f"fields {result.about.extraction.hash[:8]}" if result.about.extraction else "no fields",
        "jury": f"judged by {jury.signature.replace(',', ', ')}" if jury else "no jury",
        "rubric": f"rubric {jury.rubric}" if jury else "no rubric",
        "token limit": f"at most {pluralize(max(limits), 'token')}" if any(limits) else "no token limit",
        "metric": ", ".join(result.own_metrics) if leaderboard.score.kind == CUSTOM else leaderboard.score.name,
        "instances": f"as run by {join_words([entry.label for entry in leaderboard.entries])}",
    }
