"""Sort any set of runs into the leaderboards of a report. The runs on one leaderboard can be ranked together.

A leaderboard covers one scenario, or one group of benchmarks such as CLEAR, whose scenarios are called conditions. Runs
that cannot be compared, for example because their data or juries differ, go on separate leaderboards.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from minimed.analysis.compare.by_scenario import ScenarioComparison, compare_scenarios
from minimed.analysis.compare.checks import find_run_differences
from minimed.analysis.compare.compare import find_unshared_scenarios
from minimed.analysis.compare.conclusions import write_verdict
from minimed.analysis.compare.fields import describe_field_differences
from minimed.analysis.compare.inputs import ComparedRun, label_runs, name_run
from minimed.analysis.compare.paired_tests import (
    Difference,
    LeaderboardRow,
    compute_cost_per_1000,
    rank_runs,
    split_by_run,
)
from minimed.analysis.compare.pairing import SharedScenario, align_runs, find_shared_scenarios
from minimed.analysis.signature import make_model_signature
from minimed.errors import InputError, describe_unknown_name
from minimed.formatting import join_words, pluralize
from minimed.scenarios.registry import get_task_type
from minimed.stats.estimator import Estimator, find_estimator
from minimed.store.figures import Estimate
from minimed.store.results import Record, Result, count_instances
from minimed.store.run import Run
from minimed.tasks.classification import ANSWER_MATCH
from minimed.types import CUSTOM, Notice, Score
from minimed.warnings import make_warning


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

    @property
    def scenarios(self) -> frozenset[str]:
        return frozenset(result.scenario for result in self.run.results)


@dataclass(frozen=True)
class Ranking:
    """The runs' scores on one scenario, condition or mean of conditions, over the instances that every run has.

    Attributes:
        shared_n: The number of those instances. The score may apply to fewer.
        rows: One row for each run, the best first.
        trivial_score: The trivial baseline's score, such as that of always giving the commonest label, if it is known.
    """

    name: str
    shared_n: int
    rows: list[LeaderboardRow]
    trivial_score: float | None


@dataclass(frozen=True)
class Leaderboard:
    """Runs that can be ranked against each other on one scenario or group of benchmarks. It may have just one run.

    Attributes:
        score: The score by which the runs are ranked.
        ranking: The overall ranking. For a group, it is by the unweighted mean of the conditions.
        conditions: For a group, the ranking on each condition. The condition with the best scores comes first.
        pairs: The overall difference between each pair of runs.
        pairs_by_condition: For a group, those differences on each condition.
        field_pairs: For extraction, those differences on each field.
        conclusion: The sentences that say which run is better. It is empty if there is one run.
        warnings: The warnings about the comparison, without the runs' own warnings.
        qualifier: The text that tells it from other leaderboards of the same name, such as "rubric X".
            It is often empty.
        differing_settings: The kinds of difference that `qualifier` describes, such as "data" or "jury".
    """

    name: str
    score: Score
    entries: list[LeaderboardEntry]
    ranking: Ranking
    conditions: list[Ranking]
    pairs: list[Difference] = field(default_factory=list)
    pairs_by_condition: list[Difference] = field(default_factory=list)
    field_pairs: list[Difference] = field(default_factory=list)
    conclusion: str = ""
    warnings: list[Notice] = field(default_factory=list)
    qualifier: str = ""
    differing_settings: tuple[str, ...] = ()

    @property
    def part_kind(self) -> str:
        """What its conditions are called, such as "subject"."""
        return self.entries[0].result.about.part_kind

    @property
    def title(self) -> str:
        return self.qualify_name(self.name)

    @property
    def verdict(self) -> str:
        """The clause of `conclusion` that says which run is better, with its full stop. It needs two runs."""
        return write_verdict(self.score, self.ranking.rows, self.pairs)

    @property
    def remarks(self) -> str:
        """The sentences of `conclusion` that follow its verdict, which are about an extraction's fields."""
        return " ".join(describe_field_differences(self.field_pairs, self.ranking.rows))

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
        return get_task_type(self.entries[0].result.about).baseline_description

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
    paired = {i: _pair_entries(group, estimators[i]) for i, group in enumerate(groups) if len(group) > 1}
    scenarios = [(shared, [entry.label for entry in entries]) for entries, shared in paired.values()]
    compared = dict(zip(paired, compare_scenarios(scenarios), strict=True))
    for index, (group, estimator) in enumerate(zip(groups, estimators, strict=True)):
        if index in paired:
            leaderboard = _make_leaderboard(paired[index][0], compared[index])
        else:
            leaderboard = _make_single_run_leaderboard(group[0], estimator)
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
    groups: list[list[LeaderboardEntry]] = []
    # The commonest set of conditions goes first, so that one run with fewer does not narrow the others' comparison.
    for entry in sorted(entries, key=lambda entry: -scenario_set_counts[entry.scenarios]):
        if group := next((group for group in groups if _may_join(entry, group, runs)), None):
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


def _may_join(entry: LeaderboardEntry, group: Sequence[LeaderboardEntry], runs: Sequence[Run]) -> bool:
    """Return whether an entry can be ranked with the entries in `group`, by trying to pair their instances.

    A run appears on a leaderboard only once. A third or later entry may join only if that leaves out none of the
    conditions of the member that has the fewest, so that it does not narrow the others' comparison.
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
    try:
        shared = next(find_shared_scenarios(align_runs([member.run for member in (*group, entry)]), None))
    except InputError:
        return False
    if shared.obstacle:
        return False
    return len(group) == 1 or len(shared.rows_by_scenario) == min(len(member.scenarios) for member in group)


def _has_any_scenario(run: Run, entry: LeaderboardEntry) -> bool:
    """Return whether the run has a result on any of the entry's scenarios."""
    return any(result.scenario in entry.scenarios for result in run.results)


def _pair_entries(
    group: Sequence[LeaderboardEntry], estimator: Estimator | None
) -> tuple[list[LeaderboardEntry], SharedScenario]:
    """Return the entries with their runs aligned, and their paired instances."""
    runs = align_runs([entry.run for entry in group])
    shared = next(find_shared_scenarios(runs, estimator.score.name if estimator else None))
    entries = [
        replace(entry, run=run, result=replace(entry.result, notices=shared.list_open_warnings(entry.result)))
        for entry, run in zip(group, runs, strict=True)
    ]
    return entries, shared


def _make_leaderboard(entries: list[LeaderboardEntry], compared: ScenarioComparison) -> Leaderboard:
    """Return the leaderboard of two or more entries."""
    shared, runs, labels = compared.shared, [entry.run for entry in entries], [entry.label for entry in entries]

    def make_ranking(name: str, rows: Sequence[Sequence[Record]], ranked: list[LeaderboardRow]) -> Ranking:
        return Ranking(name, count_instances(row[0] for row in rows), ranked, ranked[0].baseline_score)

    conditions = [
        make_ranking(
            result.about.part or result.scenario,
            rows,
            rank_runs(result.scenario, shared.task, shared.estimator, rows, labels),
        )
        for (result, *_), rows in zip(shared.results, shared.rows_by_scenario, strict=True)
        if shared.is_group and split_by_run(shared.estimator, rows)
    ]
    warnings = [warning for _, warning in find_unshared_scenarios(runs)]
    warnings += [*compared.find_warnings(), *find_run_differences(runs, labels, shared.all_rows, shared.results[0])]
    return Leaderboard(
        name=shared.name,
        score=shared.estimator.score,
        entries=entries,
        ranking=make_ranking(shared.name, shared.all_rows, compared.ranking),
        conditions=_sort_best_first(conditions, shared.estimator.score),
        pairs=compared.pairs,
        pairs_by_condition=compared.pairs_by_condition,
        field_pairs=compared.field_pairs,
        conclusion=compared.write_conclusion(),
        warnings=list(dict.fromkeys(warnings)),
    )


def _make_single_run_leaderboard(entry: LeaderboardEntry, estimator: Estimator | None) -> Leaderboard:
    """Return the leaderboard of an entry that has nothing to be compared with.

    Without an `estimator`, it has the stored estimates of the main score, or of the next if the sample leaves that one
    undefined.
    """
    headline = entry.result
    stored = next(name for name, estimate in headline.metrics.items() if isinstance(estimate, Estimate))
    score = estimator.score if estimator else headline.declared[stored]

    def rank(result: Result, records: Sequence[Record]) -> Ranking:
        task, rows = result.task, []
        # A condition's own main score may differ from its group's.
        measure = estimator or find_estimator(task.list_estimators(result), stored)
        if not estimator and isinstance(estimate := result.metrics.get(stored), Estimate):
            n, cost = estimate.n or result.n, compute_cost_per_1000(records)
            row = LeaderboardRow(result.scenario, stored, entry.label, n, estimate.mean, estimate.ci)
            rows = [replace(row, cost_per_1000=cost, figures=[one for one in result.figures if not one.slice])]
        elif measure and split_by_run(measure, paired := [[record] for record in records]):
            rows = rank_runs(result.scenario, task, measure, paired, [entry.label])
        return Ranking(result.about.part or result.scenario, result.n, rows, task.score_baseline_by(score, records))

    conditions = [
        rank(result, [record for record in entry.run.instances if record.scenario == result.scenario])
        for result in (entry.run.results if headline.conditions else ())
    ]
    conditions = _sort_best_first([condition for condition in conditions if condition.rows], score)
    return Leaderboard(headline.scenario, score, [entry], rank(headline, entry.run.instances), conditions)


def _sort_best_first(conditions: Sequence[Ranking], score: Score) -> list[Ranking]:
    """Return the conditions in order of the sum of the runs' scores, the best first."""

    def sum_means(condition: Ranking) -> float:
        return sum(row.mean for row in condition.rows)

    return sorted(conditions, key=sum_means, reverse=score.higher_is_better is not False)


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
