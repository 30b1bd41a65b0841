"""Any runs, sorted into boards: each holds those that can be ranked against each other on one scenario."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from minimed.analysis.compare.compare import Comparison, add_shared_scenario, find_unshared_scenarios
from minimed.analysis.compare.inputs import ComparedRun, label_runs
from minimed.analysis.compare.paired_tests import (
    Difference,
    LeaderboardRow,
    compute_cost_per_1000,
    rank_runs,
    split_by_run,
)
from minimed.analysis.compare.pairing import align_runs, find_shared_scenarios
from minimed.analysis.signature import make_model_signature
from minimed.errors import InputError
from minimed.formatting import join_words, pluralize
from minimed.scenarios.registry import get_task_type
from minimed.store.results import Record, Result, get_estimate
from minimed.store.run import Run
from minimed.types import Notice, Score


@dataclass(frozen=True)
class LeaderboardEntry:
    """One run's part in a board."""

    number: int  # among all the runs
    result: Result  # the headline, on all of the run's own instances
    run: ComparedRun  # with that result, or its conditions, alone
    label: str = ""
    series: int = 0  # the label's place among the distinct ones, which gives a colour and a column

    @property
    def scenarios(self) -> frozenset[str]:
        return frozenset(result.scenario for result in self.run.results)


@dataclass(frozen=True)
class Ranking:
    """On the instances that every entry has."""

    name: str
    standings: list[LeaderboardRow]  # the best first
    majority: float | None


@dataclass(frozen=True)
class Leaderboard:
    name: str
    score: Score
    entries: list[LeaderboardEntry]
    ranking: Ranking
    conditions: list[Ranking]  # the best first
    pairs: list[Difference] = field(default_factory=list)
    pairs_by_condition: list[Difference] = field(default_factory=list)
    conclusion: str = ""
    notices: list[Notice] = field(default_factory=list)  # on the comparison
    mark: str = ""  # what tells it from other boards of its name
    apart: tuple[str, ...] = ()  # the kinds of difference that do

    @property
    def title(self) -> str:
        return self.marked(self.name)

    @property
    def n(self) -> int:
        return self.ranking.standings[0].n

    @property
    def is_partial(self) -> bool:
        """Whether the score is a custom one that does not apply to every instance."""
        estimates = [entry.result.metrics.get(self.score.name) for entry in self.entries]
        return any(estimate and estimate.n is not None for estimate in estimates)

    def marked(self, scenario: str) -> str:
        return f"{scenario} ({self.mark})" if self.mark else scenario

    def entry(self, label: str) -> LeaderboardEntry:
        return next(entry for entry in self.entries if entry.label == label)


def make_leaderboards(runs: Sequence[Run]) -> list[Leaderboard]:
    groups = _group_entries(runs)
    labels = _choose_labels(runs, groups)
    series = list(dict.fromkeys(labels))
    by_name: dict[str, list[Leaderboard]] = {}
    for group in groups:
        labelled = [replace(e, label=labels[e.number], series=series.index(labels[e.number])) for e in group]
        leaderboard = _compare_entries(labelled) if len(labelled) > 1 else _make_single_run_leaderboard(labelled[0])
        by_name.setdefault(leaderboard.name, []).append(leaderboard)
    return [leaderboard for same_name in by_name.values() for leaderboard in _distinguish_titles(same_name)]


def list_labels(leaderboards: Sequence[Leaderboard]) -> list[str]:
    """Each run's, in the order of the runs."""
    labels = {entry.number: entry.label for leaderboard in leaderboards for entry in leaderboard.entries}
    return [labels[number] for number in sorted(labels)]


def _choose_labels(runs: Sequence[Run], groups: Sequence[Sequence[LeaderboardEntry]]) -> list[str]:
    """A model keeps its name over runs on different scenarios, unless two of them could be mistaken for each other."""
    names = [run.summary.model.name for run in runs]
    results = [(name, result.scenario) for name, run in zip(names, runs, strict=True) for result in run.results]
    ranked = [(names[entry.number], index) for index, group in enumerate(groups) for entry in group]
    signatures = {make_model_signature(run.summary.model) for run in runs}
    if len(set(results)) < len(results) or len(set(ranked)) < len(ranked) or len(signatures) > len(set(names)):
        return label_runs(runs)
    run_by_model = dict(zip(names, runs, strict=True))
    labels = dict(zip(run_by_model, label_runs(list(run_by_model.values())), strict=True))
    return [labels[name] for name in names]


def _group_entries(runs: Sequence[Run]) -> list[list[LeaderboardEntry]]:
    entries = list(_make_entries(runs))
    scenario_set_counts = Counter(entry.scenarios for entry in entries)
    groups: list[list[LeaderboardEntry]] = []
    # The commonest first, so that one run of a few conditions does not narrow the others' comparison.
    for entry in sorted(entries, key=lambda entry: -scenario_set_counts[entry.scenarios]):
        if group := next((group for group in groups if _may_join(entry, group, runs)), None):
            group.append(entry)
        else:
            groups.append([entry])
    order = {id(entry): index for index, entry in enumerate(entries)}
    for group in groups:
        group.sort(key=lambda entry: entry.number)
    return sorted(groups, key=lambda group: order[id(group[0])])


def _make_entries(runs: Sequence[Run]) -> Iterator[LeaderboardEntry]:
    for number, run in enumerate(runs):
        for headline in run.summary.headlines:
            results = run.summary.conditions_of(headline) or [headline]
            names = {result.scenario for result in results}
            records = [record for record in run.instances if record.scenario in names]
            yield LeaderboardEntry(number, headline, ComparedRun.from_run(run).with_results(results, records))


def _may_join(entry: LeaderboardEntry, group: Sequence[LeaderboardEntry], runs: Sequence[Run]) -> bool:
    if any(member.number == entry.number for member in group):
        return False
    for member in group:
        # Two wordings of one question are paired, unless a run has both.
        share_no_scenario = not entry.scenarios & member.scenarios
        if share_no_scenario and (
            _has_any_scenario(runs[member.number], entry) or _has_any_scenario(runs[entry.number], member)
        ):
            return False
    try:
        shared = next(find_shared_scenarios(align_runs([member.run for member in (*group, entry)]), None))
    except InputError:
        return False
    if not split_by_run(shared.estimator, shared.pooled):  # a custom score that no instance has in every run
        return False
    return len(group) == 1 or len(shared.rows) == min(len(member.scenarios) for member in group)


def _has_any_scenario(run: Run, entry: LeaderboardEntry) -> bool:
    return any(result.scenario in entry.scenarios for result in run.results)


def _compare_entries(group: Sequence[LeaderboardEntry]) -> Leaderboard:
    runs, labels = align_runs([entry.run for entry in group]), [entry.label for entry in group]
    shared, comparison = next(find_shared_scenarios(runs, None)), Comparison([], [], [], [], [])
    warnings = [*find_unshared_scenarios(runs), *add_shared_scenario(comparison, shared, runs, labels, margin=None)]
    conditions = []
    if len(shared.rows) > 1:
        for (result, *_), rows in zip(shared.results, shared.rows, strict=True):
            if not split_by_run(shared.estimator, rows):
                continue
            ranked_rows = rank_runs(result.scenario, shared.task, shared.estimator, rows, labels)
            conditions.append(
                Ranking(
                    result.about.part or result.scenario, ranked_rows, _score_baseline(result, [row[0] for row in rows])
                )
            )
    return Leaderboard(
        name=shared.name,
        score=shared.estimator.score,
        entries=[replace(entry, run=run) for entry, run in zip(group, runs, strict=True)],
        ranking=Ranking(
            shared.name, comparison.leaderboard, _score_baseline(group[0].result, [row[0] for row in shared.pooled])
        ),
        conditions=_sort_best_first(conditions, shared.estimator.score),
        pairs=comparison.means or comparison.comparisons,
        pairs_by_condition=comparison.comparisons if comparison.means else [],
        conclusion=comparison.conclusions[0],
        notices=list(dict.fromkeys(warning for _, warning in warnings)),
    )


def _score_baseline(result: Result, records: Sequence[Record]) -> float | None:
    """Return the trivial model's main score on these records, if the task type knows it."""
    return get_task_type(result.about).score_baseline(records) if result.main.kind == "built_in" else None


def _make_single_run_leaderboard(entry: LeaderboardEntry) -> Leaderboard:
    def rank_stored(result: Result, records: Sequence[Record]) -> Ranking:
        estimate, cost = get_estimate(result, result.main.name), compute_cost_per_1000(records)
        n = estimate.n or result.n
        row = LeaderboardRow(result.scenario, result.main.name, entry.label, n, estimate.mean, estimate.ci, None, cost)
        return Ranking(result.about.part or result.scenario, [row], _score_baseline(result, records))

    headline, records = entry.result, entry.run.instances
    conditions = []
    if headline.conditions:
        for result in entry.run.results:
            conditions.append(rank_stored(result, [record for record in records if record.scenario == result.scenario]))
    ranking = rank_stored(headline, records)
    return Leaderboard(headline.scenario, headline.main, [entry], ranking, _sort_best_first(conditions, headline.main))


def _sort_best_first(conditions: Sequence[Ranking], score: Score) -> list[Ranking]:
    def sum_means(condition: Ranking) -> float:
        return sum(row.mean for row in condition.standings)

    return sorted(conditions, key=sum_means, reverse=score.higher_is_better is not False)


def _distinguish_titles(leaderboards: Sequence[Leaderboard]) -> list[Leaderboard]:
    """Boards of one name get the fewest traits that make their titles differ."""
    traits = list(map(_describe_traits, leaderboards))
    kinds: list[str] = []
    for kind in traits[0]:
        distinct_so_far = {tuple(values[kind] for kind in kinds) for values in traits}
        if len({tuple(values[kind] for kind in (*kinds, kind)) for values in traits}) > len(distinct_so_far):
            kinds.append(kind)
    return [
        replace(leaderboard, mark="; ".join(values[kind] for kind in kinds), apart=tuple(kinds))
        for leaderboard, values in zip(leaderboards, traits, strict=True)
    ]


def _describe_traits(leaderboard: Leaderboard) -> dict[str, str]:
    result = leaderboard.entries[0].result
    jury = result.jury
    return {
        "conditions": pluralize(len(leaderboard.conditions), "condition"),
        "data": f"data {result.about.data_hash[:8]}",
        "jury": f"judged by {jury.signature.replace(',', ', ')}" if jury else "no jury",
        "rubric": f"rubric {jury.rubric}" if jury else "no rubric",
        "metric": ", ".join(result.own_metrics) if leaderboard.score.kind == "own" else leaderboard.score.name,
        "instances": f"as run by {join_words([entry.label for entry in leaderboard.entries])}",
    }
