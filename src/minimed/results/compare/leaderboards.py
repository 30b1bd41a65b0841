"""Rank runs and test their differences on each scenario. `compare` and the report both show these leaderboards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from minimed.formatting import join_words
from minimed.results.compare.checks import (
    PairedRecords,
    find_run_differences,
    find_setup_differences,
    find_uneven_scores,
)
from minimed.results.compare.fields import compare_fields
from minimed.results.compare.inputs import ComparedRun
from minimed.results.compare.paired_tests import (
    Difference,
    LeaderboardRow,
    add_verdicts_together,
    compare_pairs,
    find_pair,
    rank_runs,
    split_by_run,
)
from minimed.results.compare.pairing import SharedScenario
from minimed.results.overview import BenchmarkScores
from minimed.stats.inference import ALPHA
from minimed.store.results import Result, count_instances
from minimed.store.run import Run
from minimed.store.shown import Gap, ShownRun
from minimed.tables import Medium, Table
from minimed.tasks.choice.classification import ANSWER_MATCH
from minimed.types import Notice, Score
from minimed.warnings import SEVERE, make_warning, merge_warnings


@dataclass(frozen=True)
class LeaderboardEntry:
    """One run's part in a leaderboard."""

    run_index: int  # among all the runs
    result: Result  # on the scenario, or the mean over its conditions. It includes instances that other runs lack.
    run: ComparedRun  # a copy that has only that result, or only its conditions
    label: str = ""
    label_index: int = 0  # among the distinct labels. It chooses the run's colour and its column in the report.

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
    """Runs that are compared by one metric on one scenario or group of benchmarks. It may have just one run."""

    shared: SharedScenario
    entries: list[LeaderboardEntry]
    pairs: list[Difference]  # of each two runs. For a group, they are those of the mean of its conditions.
    pairs_by_condition: list[Difference]  # only for a group
    field_pairs: list[Difference]  # only for extraction
    # These are set only in a report.
    warnings: Sequence[Notice] = ()  # about the comparison, without the runs' own
    qualifier: str = ""  # tells it from other leaderboards of the same name, as in "rubric X"
    why_apart: str = ""  # why there are such others, to follow the words "The runs on NAME"

    @property
    def name(self) -> str:
        return self.shared.name

    @property
    def score(self) -> Score:
        return self.shared.estimator.score

    @property
    def labels(self) -> list[str]:
        return [entry.label for entry in self.entries]

    @cached_property
    def ranking(self) -> Ranking:
        """The overall ranking. For a group, it is by the unweighted mean of the conditions."""
        return self._rank(self.name, self.name, self.shared.all_rows)

    @cached_property
    def conditions(self) -> list[Ranking]:
        """For a group, the ranking on each condition. The condition with the best scores comes first."""
        shared = self.shared
        rankings = [
            self._rank(result.about.part or result.scenario, result.scenario, rows)
            for (result, *_), rows in zip(shared.results, shared.rows_by_scenario, strict=True)
            if shared.is_group and split_by_run(shared.estimator, rows)
        ]
        is_reversed = self.score.higher_is_better is not False
        return sorted(rankings, key=lambda one: sum(row.mean for row in one.rows), reverse=is_reversed)

    def _rank(self, name: str, scenario: str, rows: Sequence[PairedRecords]) -> Ranking:
        seconds = {entry.label: entry.run.summary.model.usage.median_seconds for entry in self.entries}
        ranked = rank_runs(scenario, self.shared.task, self.shared.estimator, rows, self.labels)
        timed = [replace(row, median_seconds=seconds[row.run]) for row in ranked]
        return Ranking(name, count_instances(row[0] for row in rows), timed)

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
        qualifier = self.qualify_name("")
        return ShownRun(row.run, entry.result, conditions, lambda: entry.run.instances, row.figures, gaps, qualifier)

    def make_task_tables(self, medium: Medium) -> list[Table]:
        """Return the tables that the scenario's task has on these runs."""
        return list(self.shared.task.make_tables(self.shown_runs, medium))

    def sort_like_ranking(self, rows: Sequence[LeaderboardRow]) -> list[LeaderboardRow]:
        """Return a condition's rows in the overall order, so that a reader can tell the runs apart without colour."""
        order = [row.run for row in self.ranking.rows]
        return sorted(rows, key=lambda row: order.index(row.run))

    @property
    def scores(self) -> BenchmarkScores:
        """The runs' scores, for an overview of several benchmarks."""
        abouts = [result.about for result in self.shared.results[0]]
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
        return self.shared.task.baseline_description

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

    def find_warnings(self) -> Iterator[Notice]:
        """Yield what was left out, and how the runs' setups differ."""
        shared = self.shared
        for run_results, n in zip(shared.results, shared.shared_counts, strict=True):
            yield from find_setup_differences(run_results, n)
        if shared.omissions:
            yield make_warning("left_out", shared.omissions)
        yield from find_uneven_scores(self.score, shared.all_rows)
        if any(pair.p >= ALPHA and pair.ci and pair.ci[0] * pair.ci[1] > 0 for pair in self.pairs):
            yield make_warning("interval_and_test_disagree", alpha=ALPHA)

    def find_run_warnings(self) -> Iterator[Notice]:
        """Yield the warnings on how the runs stand to each other, whatever the scenario."""
        return find_run_differences(self.shared.runs, self.labels, self.shared.all_rows, self.shared.results[0])

    def attribute_warnings(
        self, find: Callable[[LeaderboardEntry], Iterable[Notice]], title: str = ""
    ) -> list[tuple[str, Notice]]:
        """Return each warning that `find` gives for some entry, after its subject.

        That names the runs that have it, unless all do, and any `title`, as in "gpt-4o on medec".
        """
        labels: dict[Notice, list[str]] = {}
        for entry in self.entries:
            for warning in dict.fromkeys(find(entry)):
                labels.setdefault(warning, []).append(entry.label)
        whose = {one: join_words(some) if len(some) < len(self.entries) else "" for one, some in labels.items()}
        return [(" on ".join(filter(None, (runs, title))), warning) for warning, runs in whose.items()]

    def qualify_name(self, scenario: str) -> str:
        """Return a scenario's name, followed in parentheses by this leaderboard's `qualifier` if it has one."""
        return f"{scenario} ({self.qualifier})" if self.qualifier else scenario

    def get_entry(self, label: str) -> LeaderboardEntry:
        """Return the entry of the run that has this label."""
        return next(entry for entry in self.entries if entry.label == label)


def compare_scenarios(
    scenarios: Sequence[SharedScenario], entries: Sequence[Sequence[LeaderboardEntry]], with_fields: bool = True
) -> list[Leaderboard]:
    """Return each scenario's leaderboard. `entries` has the entries of each.

    Holm's correction covers the pairs of all the scenarios, since each is a chance to call equal models different.
    Conditions are corrected together with the scenarios that stand alone, and fields with all the other fields.
    """
    boards = [_compare_scenario(*both, with_fields) for both in zip(scenarios, entries, strict=True)]
    scores = [board.score for board in boards]
    overall = add_verdicts_together(scores, [board.pairs for board in boards])
    parts = add_verdicts_together(scores, [board.pairs_by_condition or board.pairs for board in boards])
    fields = add_verdicts_together([one.results[0][0].main for one in scenarios], [one.field_pairs for one in boards])
    return [
        replace(board, pairs=pairs, pairs_by_condition=of_parts if board.shared.is_group else [], field_pairs=of_fields)
        for board, pairs, of_parts, of_fields in zip(boards, overall, parts, fields, strict=True)
    ]


def _compare_scenario(shared: SharedScenario, entries: Sequence[LeaderboardEntry], with_fields: bool) -> Leaderboard:
    """Return one scenario's leaderboard, without verdicts."""
    estimator, labels = shared.estimator, [entry.label for entry in entries]
    parts = [
        replace(pair, group=result.about.group, part=result.about.part)
        for (result, *_), rows in zip(shared.results, shared.rows_by_scenario, strict=True)
        for pair in compare_pairs(result.scenario, estimator, rows, labels)
    ]
    return Leaderboard(
        shared,
        [replace(one, result=replace(one.result, notices=shared.list_open_warnings(one.result))) for one in entries],
        pairs=compare_pairs(shared.name, estimator, shared.all_rows, labels) if shared.is_group else parts,
        pairs_by_condition=parts if shared.is_group else [],
        field_pairs=compare_fields(shared, labels) if with_fields and shared.task.has_fields else [],
    )


def list_labels(leaderboards: Sequence[Leaderboard]) -> list[str]:
    """Return each run's label, in the order in which the runs were given."""
    labels = {entry.run_index: entry.label for leaderboard in leaderboards for entry in leaderboard.entries}
    return [labels[number] for number in sorted(labels)]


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
    reasons = {phrasing.name(one): one.why_apart for one in leaderboards if one.why_apart}
    notes = [
        f"The runs on {name} {reason}. A score in one ranking cannot be compared with a score in another."
        for name, reason in reasons.items()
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
        found = board.attribute_warnings(lambda entry: entry.result.notices, title)
        warnings += [(subject, phrasing.reword(board, one)) for subject, one in found if one.rank == SEVERE]
    return merge_warnings(warnings)
