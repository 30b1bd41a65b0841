"""Compare two or more runs with paired tests on the instances that they all share, as `minimed compare` does."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from typing import Any

from minimed.data.sources.datasets import to_dataframe
from minimed.errors import InputError
from minimed.render.html import format_notebook
from minimed.results.compare.conclusions import write_verdict
from minimed.results.compare.fields import describe_field_differences
from minimed.results.compare.gate import (
    GateResult,
    check_gate,
    cover_old_scores,
    require_coverage,
    require_new_responses,
    validate_gate,
)
from minimed.results.compare.inputs import ComparedRun, label_runs, shorten_names
from minimed.results.compare.leaderboards import (
    Leaderboard,
    LeaderboardEntry,
    compare_scenarios,
    find_unshared_scenarios,
)
from minimed.results.compare.overall import compare_overall
from minimed.results.compare.paired_tests import Difference, LeaderboardRow
from minimed.results.compare.pairing import SharedScenario, align_runs, find_shared_scenarios
from minimed.results.compare.tables import make_ranking_table
from minimed.results.overview import ComparisonOverview
from minimed.types import Notice
from minimed.warnings import make_warning, merge_warnings

SubjectWarning = tuple[str, Notice]  # the scenario or run that a warning is about, or "", and the warning


@dataclass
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
        # These are no fields, so that they stay out of the JSON.
        self.boards = shown  # what the tables are made from, for each scenario and metric
        self.notices = unmerged  # the warnings before they are merged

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
            for column in board.shared.task.list_columns(board.entries[0].result):
                cells[column.key] = getattr(row.get(column.key), "mean", None)
            rows.append(cells)
        return to_dataframe(rows)

    def _repr_html_(self) -> str:
        overall = [self.overview.conclusion] if self.overview and self.overview.conclusion else []
        sentences = [*overall, *self.conclusions, *(check.sentence for check in self.gate)]
        return format_notebook(map(make_ranking_table, self.boards), sentences, self.warnings)


def compare_runs(
    runs: Sequence[ComparedRun],
    metrics: Sequence[str] = (),
    margin: float | None = None,
    fail_if_worse: bool = False,
    with_hashes: bool = True,
) -> Comparison:
    """Compare the runs on every scenario that they share, by each of `metrics` or else by the main score.

    With a `margin` or `fail_if_worse`, there must be two runs, the old and then the new, and the result has a `gate`.
    Without `with_hashes`, a label has the hash of its model's version only if it needs that.
    """
    gate_flag = _name_gate_flag(margin, fail_if_worse)
    if gate_flag and len(runs) != 2:
        raise InputError(f"{gate_flag} takes two runs: the old one, then the new.")
    if len(runs) < 2:
        raise InputError("compare needs two runs or more.")
    given, runs, labels = runs, align_runs(runs), label_runs(runs)
    labels = labels if with_hashes else list(shorten_names(labels).values())
    found = (list(find_shared_scenarios(runs, metric)) for metric in metrics or [""])
    by_metric = list({one[0].estimator.score.name: one for one in found}.values())  # a metric has several spellings
    if gate_flag:
        for shared in (shared for scenarios in by_metric for shared in scenarios):
            validate_gate(shared, margin, bool(metrics))
        require_coverage(*runs)
        require_new_responses(*given)
        by_metric = [list(map(cover_old_scores, scenarios)) for scenarios in by_metric]
    warnings = [("", warning) for warning in find_unshared_scenarios(runs)]
    boards: list[Leaderboard] = []
    for scenarios in by_metric:
        usable = _drop_unusable(scenarios, warnings, may_drop=not (gate_flag or metrics))
        boards += compare_scenarios(usable, [_make_entries(one, labels) for one in usable], with_fields=not boards)
    names = [board.name for board in boards]
    boards.sort(key=lambda board: names.index(board.name))
    for board in boards:
        warnings += [(board.name, warning) for warning in board.find_warnings()]
        warnings += [("", warning) for warning in board.find_run_warnings()]
    gate, gate_warnings = check_gate(boards, margin, bool(metrics)) if gate_flag else ([], [])
    warnings += [*gate_warnings, *boards[0].attribute_warnings(lambda entry: entry.run.summary.notices)]
    warnings += [warning for board in boards for warning in board.attribute_warnings(_list_own_warnings, board.name)]
    return Comparison(
        comparisons=[pair for board in boards for pair in board.pairs_by_condition or board.pairs],
        means=[pair for board in boards if board.shared.is_group for pair in board.pairs],
        leaderboard=[row for board in boards for row in board.ranking.rows],
        warnings=merge_warnings(warnings),
        conclusions=[_write_conclusion(board, names_metric=len(by_metric) > 1) for board in boards],
        gate=gate,
        fields=[pair for board in boards for pair in board.field_pairs],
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


def _make_entries(shared: SharedScenario, labels: Sequence[str]) -> list[LeaderboardEntry]:
    entries = []
    for index, (run, *results) in enumerate(zip(shared.runs, *shared.results, strict=True)):
        result = next((mean for mean in run.summary.means if mean.scenario == shared.name), results[0])
        entries.append(LeaderboardEntry(index, result, run.with_results(results, run.instances), labels[index], index))
    return entries


def _name_gate_flag(margin: float | None, fail_if_worse: bool) -> str:
    """Return the flag that asks for a gate, or "" if none does. Raise InputError if both were given."""
    if margin is None:
        return "--fail-if-worse" if fail_if_worse else ""
    if fail_if_worse:
        raise InputError("--require-no-worse and --fail-if-worse are two kinds of gate. Give one of them.")
    return "--require-no-worse"


def _list_own_warnings(entry: LeaderboardEntry) -> list[Notice]:
    """Return a run's warnings about its result, and about its data."""
    problems = [text for result in entry.run.results for text in result.about.warnings]
    return [*entry.result.notices, *(make_warning("data_problem", text=text) for text in problems)]


def _write_conclusion(board: Leaderboard, names_metric: bool) -> str:
    """Return the verdict, followed by that on the fields if there are any. It then always names its metric."""
    title = board.name
    if board.shared.is_group:
        title = f"the mean of {len(board.shared.results)} {title} {board.shared.results[0][0].about.part_kind}s"
    if names_metric or board.shared.task.has_fields:
        title += f", by {board.score.name}"
    verdict = write_verdict(board.score, board.ranking.rows, board.pairs)
    return " ".join([f"On {title}, {verdict}", *describe_field_differences(board.field_pairs, board.ranking.rows)])
