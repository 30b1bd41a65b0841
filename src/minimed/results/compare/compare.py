"""Compare two or more runs with paired tests on the instances that they all share.

This module builds the result of `minimed compare`. A condition is one scenario of a group of benchmarks, such as one of
CLEAR's medical conditions. Runs are compared on each condition, and on the unweighted mean of the conditions.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import InitVar, dataclass, field, replace
from typing import Any

from minimed.data.sources.datasets import to_dataframe
from minimed.errors import InputError
from minimed.formatting import join_words
from minimed.graders.grader import get_limits
from minimed.render.html import format_notebook
from minimed.results.compare.by_scenario import ScenarioComparison, compare_scenarios
from minimed.results.compare.checks import find_run_differences
from minimed.results.compare.gate import GateResult, check_direction_and_margin, check_gate, check_other_figures
from minimed.results.compare.gate_inputs import cover_old_scores, require_coverage, require_new_responses
from minimed.results.compare.inputs import ComparedRun, label_runs
from minimed.results.compare.leaderboards import Leaderboard, LeaderboardEntry, find_unshared_scenarios
from minimed.results.compare.overall import compare_overall
from minimed.results.compare.paired_tests import Difference, LeaderboardRow
from minimed.results.compare.pairing import SharedScenario, align_runs, find_shared_scenarios
from minimed.results.compare.tables import make_ranking_table
from minimed.results.overview import ComparisonOverview
from minimed.types import Notice
from minimed.warnings import make_warning, merge_warnings

SubjectWarning = tuple[str, Notice]  # the scenario or run that a warning is about, or "", and the warning


@dataclass(frozen=True)
class Comparison:
    """The result of comparing two or more runs on the instances that they all share.

    Some benchmarks form a group, such as CLEAR's medical conditions. The leaderboard, the conclusions and the gate
    treat such a group as one scenario, whose score is the unweighted mean of its conditions. If several metrics were
    named, each list has its entries once for each of them.

    Attributes:
        comparisons: The difference between each pair of runs on each scenario, including each condition of a group.
        means: The difference between each pair of runs on the unweighted mean of a group's conditions.
        leaderboard: Each run's score on each scenario. Within a scenario, the best run comes first, unless the metric
            declares no direction.
        warnings: Sentences on what may make the comparison misleading, including the runs' own warnings.
        conclusions: A short paragraph for each scenario that says which run is better, if any is.
        gate: For each scenario, whether the new run may replace the old. It is empty unless a gate was asked for.
            If no metric was named, it also has any sensitivity, specificity or field that fell.
        fields: For extraction, the difference between each pair of runs on each field. Their `p_holm` is corrected for
            all the fields and pairs.
        overview: Each run's mean win rate, and which is better overall, if the runs share several benchmarks and no
            metric was named.
    """

    comparisons: list[Difference]
    means: list[Difference]
    leaderboard: list[LeaderboardRow]
    warnings: list[str]
    conclusions: list[str]
    gate: list[GateResult] = field(default_factory=list)
    fields: list[Difference] = field(default_factory=list)
    overview: ComparisonOverview | None = None
    shown: InitVar[Sequence[Leaderboard]] = ()
    unmerged: InitVar[Sequence[SubjectWarning]] = ()

    def __post_init__(self, shown: Sequence[Leaderboard], unmerged: Sequence[SubjectWarning]) -> None:
        vars(self).update(_boards=shown, _notices=unmerged)  # no fields, so that they stay out of the JSON

    @property
    def notices(self) -> Sequence[SubjectWarning]:
        """The warnings before they are merged, each after the run or scenario that it is about."""
        notices: Sequence[SubjectWarning] = vars(self)["_notices"]
        return notices

    @property
    def boards(self) -> Sequence[Leaderboard]:
        """What the tables are made from, for each scenario and metric."""
        boards: Sequence[Leaderboard] = vars(self)["_boards"]
        return boards

    @property
    def passed(self) -> bool:
        """Whether the gate passed on every scenario and metric. It raises InputError if no gate was asked for."""
        if not self.gate:
            raise InputError("Nothing was required of these runs. Pass require_no_worse=MARGIN or fail_if_worse=True.")
        return all(check.verdict == "pass" for check in self.gate)

    def to_pandas(self) -> Any:
        """Return the leaderboard as a pandas DataFrame, with a row for each scenario, metric and run.

        Its columns are `scenario`, `metric`, `run`, `n`, `mean`, `ci_low`, `ci_high` and `cost_per_1000`. A screening
        task also has `sensitivity`, `specificity` and `ppv`.

        Raises:
            InputError: pandas is not installed.
        """
        rows = []
        for board, row in ((one, row) for one in self.boards for row in one.ranking.rows):
            low, high = row.ci or (None, None)
            cells = {name: getattr(row, name) for name in ("scenario", "metric", "run", "n", "mean")}
            cells |= {"ci_low": low, "ci_high": high, "cost_per_1000": row.cost_per_1000}
            for column in board.compared.shared.task.list_columns(board.entries[0].result):
                cells[column.key] = getattr(row.get(column.key), "mean", None)
            rows.append(cells)
        return to_dataframe(rows)

    def _repr_html_(self) -> str:
        overall = [self.overview.conclusion] if self.overview and self.overview.conclusion else []
        sentences = [*overall, *self.conclusions, *(check.sentence for check in self.gate)]
        return format_notebook(map(make_ranking_table, self.boards), sentences, self.warnings)


def compare_runs(
    runs: Sequence[ComparedRun], metrics: Sequence[str] = (), margin: float | None = None, fail_if_worse: bool = False
) -> Comparison:
    """Compare the runs on every scenario that they share, by each of `metrics` or else by the main score.

    With a `margin` or `fail_if_worse`, there must be two runs, the old and then the new, and the result has a `gate`.
    """
    gate_flag = _name_gate_flag(margin, fail_if_worse)
    if gate_flag and len(runs) != 2:
        raise InputError(f"{gate_flag} takes two runs: the old one, then the new.")
    if len(runs) < 2:
        raise InputError("compare needs two runs or more.")
    given, runs, labels = runs, align_runs(runs), label_runs(runs)
    found = (list(find_shared_scenarios(runs, metric)) for metric in metrics or [""])
    by_metric = list({one[0].estimator.score.name: one for one in found}.values())  # a metric has several spellings
    if gate_flag:
        for shared in (shared for scenarios in by_metric for shared in scenarios):
            check_direction_and_margin(score := shared.estimator.score, margin)
            if score.ignores and not metrics:
                raise InputError(
                    f"{shared.name}: {score.name} does not check {score.ignores}, so a worse run could pass. "
                    f"To gate on it all the same, add --metric {score.name}."
                )
        require_coverage(*runs)
        require_new_responses(*given)
        by_metric = [list(map(cover_old_scores, scenarios)) for scenarios in by_metric]
    warnings = [("", warning) for warning in find_unshared_scenarios(runs)]
    compared: list[ScenarioComparison] = []
    for scenarios in by_metric:
        usable = _drop_unusable(scenarios, warnings, may_drop=not (gate_flag or metrics))
        compared += compare_scenarios([(shared, labels) for shared in usable], with_fields=not compared)
    names = [one.shared.name for one in compared]
    compared.sort(key=lambda one: names.index(one.shared.name))
    for one in compared:
        shared = one.shared
        warnings += [(shared.name, warning) for warning in one.find_warnings()]
        warnings += [
            ("", warning) for warning in find_run_differences(runs, labels, shared.all_rows, shared.results[0])
        ]
    gate = _check_gates(compared, margin, bool(metrics), warnings) if gate_flag else []
    warnings += _collect_run_warnings(runs, labels, [one.shared for one in compared])
    seconds = {label: run.summary.model.usage.median_seconds for label, run in zip(labels, runs, strict=True)}
    boards = [_make_leaderboard(one, runs, labels) for one in compared]
    return Comparison(
        comparisons=[pair for one in compared for pair in one.pairs_by_condition or one.pairs],
        means=[pair for one in compared if one.shared.is_group for pair in one.pairs],
        leaderboard=[replace(row, median_seconds=seconds[row.run]) for one in compared for row in one.ranking],
        warnings=merge_warnings(warnings),
        conclusions=[one.write_conclusion(names_metric=len(by_metric) > 1) for one in compared],
        gate=gate,
        fields=[pair for one in compared for pair in one.field_pairs],
        overview=None if metrics else compare_overall(boards),
        shown=boards,
        unmerged=warnings,
    )


def _drop_unusable(
    scenarios: Sequence[SharedScenario], warnings: list[SubjectWarning], may_drop: bool
) -> list[SharedScenario]:
    """Return the scenarios on which the metric compares the runs, and append a warning for each of the others.

    Raise InputError instead if none may be dropped, or none would be left.
    """
    obstacles = {shared.name: obstacle for shared in scenarios if (obstacle := shared.obstacle)}
    for name, obstacle in obstacles.items():
        if not may_drop or len(obstacles) == len(scenarios):
            raise InputError(f"{name}: {obstacle}.")
        warnings.append((name, make_warning("not_compared", obstacle)))
    return [shared for shared in scenarios if shared.name not in obstacles]


def _check_gates(
    compared: Sequence[ScenarioComparison], margin: float | None, names_metrics: bool, warnings: list[SubjectWarning]
) -> list[GateResult]:
    """Return the gate's verdicts, and append its warnings. If metrics were named, only they can fail it."""
    gate = [check_gate(one, margin) for one in compared]
    for one in compared:
        if margin is not None and not get_limits(score := one.shared.estimator.score):
            warnings.append((one.shared.name, make_warning("gate_without_scale", score.name)))
    gated = {check.metric for check in gate}
    first_metric = list({one.shared.name: one for one in reversed(compared)}.values())[::-1]
    for check in check_other_figures(first_metric):
        if names_metrics and check.verdict == "worse" and check.metric not in gated:
            warning = make_warning("ungated_figure_worse", metric=check.metric, difference=check.difference)
            warnings.append((check.scenario, warning))
        elif not names_metrics and (check.verdict == "worse" or margin is None):
            gate.append(check)
    return gate


def _make_leaderboard(compared: ScenarioComparison, runs: Sequence[ComparedRun], labels: Sequence[str]) -> Leaderboard:
    shared, entries = compared.shared, []
    for index, (run, *results) in enumerate(zip(runs, *shared.results, strict=True)):
        result = next((mean for mean in run.summary.means if mean.scenario == shared.name), results[0])
        entries.append(LeaderboardEntry(index, result, run.with_results(results, run.instances), labels[index], index))
    return Leaderboard(compared, entries)


def _name_gate_flag(margin: float | None, fail_if_worse: bool) -> str:
    """Return the flag that asks for a gate, or "" if none does. Raise InputError if both were given."""
    if margin is None:
        return "--fail-if-worse" if fail_if_worse else ""
    if fail_if_worse:
        raise InputError("--require-no-worse and --fail-if-worse are two kinds of gate. Give one of them.")
    return "--require-no-worse"


def _collect_run_warnings(
    runs: Sequence[ComparedRun], labels: Sequence[str], compared: Sequence[SharedScenario]
) -> Iterator[SubjectWarning]:
    """Yield the warnings that the runs themselves have, on their models and on the `compared` scenarios.

    A warning's subject names the runs that have it, unless all of them do.
    """
    labels_by_warning: defaultdict[tuple[str, Notice], list[str]] = defaultdict(list)
    by_name = {results[0].scenario: shared for shared in compared for results in shared.results}
    for label, run in zip(labels, runs, strict=True):
        summary = run.summary
        for warning in summary.notices:
            labels_by_warning["", warning].append(label)
        for result in summary.headlines:  # a group of benchmarks comes once, as its mean
            parts = [part for part in (result, *summary.conditions_of(result)) if part.scenario in by_name]
            if not parts:
                continue
            data_problems = dict.fromkeys(text for part in parts for text in part.about.warnings)
            notices = by_name[parts[0].scenario].list_open_warnings(result)
            for warning in (*notices, *(make_warning("data_problem", text=text) for text in data_problems)):
                labels_by_warning[result.scenario, warning].append(label)
    for (scenario, warning), warned_labels in labels_by_warning.items():
        if len(warned_labels) == len(runs):
            yield scenario, warning
        else:
            yield " on ".join(filter(None, (join_words(warned_labels), scenario))), warning
