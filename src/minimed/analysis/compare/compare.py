"""Compare two or more runs with paired tests on the instances that they all share.

This module builds the result of `minimed compare`. A condition is one scenario of a group of benchmarks, such as one of
CLEAR's medical conditions. Runs are compared on each condition, and on the unweighted mean of the conditions.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from minimed.analysis.compare.checks import (
    find_repeated_models,
    find_setup_differences,
    find_shared_responses,
    find_uneven_scores,
)
from minimed.analysis.compare.conclusions import (
    describe_effect_of_fallbacks,
    describe_other_rankings,
    write_conclusion,
)
from minimed.analysis.compare.fields import compare_fields, describe_field_differences
from minimed.analysis.compare.gate import GateResult, check_gate, find_gate_warnings, find_stored_responses
from minimed.analysis.compare.inputs import ComparedRun, label_runs
from minimed.analysis.compare.paired_tests import Difference, LeaderboardRow, add_verdicts, compare_pairs, rank_runs
from minimed.analysis.compare.pairing import SharedScenario, align_runs, find_shared_scenarios
from minimed.analysis.overview import BenchmarkScores, ComparisonOverview, rank_over_benchmarks
from minimed.errors import InputError
from minimed.formatting import format_dollars, format_html_table, format_interval, join_words
from minimed.sources.datasets import to_dataframe
from minimed.stats.inference import ALPHA
from minimed.store.results import count_instances
from minimed.types import CUSTOM, Notice, Score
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
        leaderboard: Each run's score on each scenario. Within a scenario, the best run comes first.
        warnings: Sentences on what may make the comparison misleading, including the runs' own warnings.
        conclusions: A short paragraph for each scenario that says which run is better, if any is.
        gate: For each scenario, whether the new run may replace the old. It is empty unless a gate was asked for.
        fields: For extraction, the difference between each pair of runs on each field. Their `p_holm` is corrected for
            all the fields and pairs of a scenario.
        overview: Each run's mean win rate, if the runs share several benchmarks and no metric was named.
    """

    comparisons: list[Difference]
    means: list[Difference]
    leaderboard: list[LeaderboardRow]
    warnings: list[str]
    conclusions: list[str]
    gate: list[GateResult] = field(default_factory=list)
    fields: list[Difference] = field(default_factory=list)
    overview: ComparisonOverview | None = None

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
        for row in self.leaderboard:
            low, high = row.ci or (None, None)
            cells = {name: getattr(row, name) for name in ("scenario", "metric", "run", "n", "mean")}
            cells |= {"ci_low": low, "ci_high": high, "cost_per_1000": row.cost_per_1000}
            for name in ("sensitivity", "specificity", "ppv") if row.screening else ():
                cells[name] = getattr(getattr(row.screening, name), "mean", None)
            rows.append(cells)
        return to_dataframe(rows)

    def _repr_html_(self) -> str:
        rows = [
            [s.scenario, s.run, s.metric, s.n, f"{s.mean:.3f}", format_interval(s.ci), format_dollars(s.cost_per_1000)]
            for s in self.leaderboard
        ]
        headers = ["scenario", "run", "metric", "n", "mean", "95% interval", "cost of 1,000"]
        sentences = [*self.conclusions, *(check.sentence for check in self.gate)]
        return format_html_table(headers, rows, [*sentences, *(f"Warning: {text}" for text in self.warnings)])


def compare_runs(
    runs: Sequence[ComparedRun], metrics: Sequence[str] = (), margin: float | None = None, fail_if_worse: bool = False
) -> Comparison:
    """Compare the runs on every scenario that they share, by each of `metrics` or else by the first that all have.

    With a `margin` or `fail_if_worse`, there must be two runs, the old and then the new, and the result has a `gate`.
    """
    gate_flag = _name_gate_flag(margin, fail_if_worse)
    if gate_flag and len(runs) != 2:
        raise InputError(f"{gate_flag} takes two runs: the old one, then the new.")
    if len(runs) < 2:
        raise InputError("compare needs two runs or more.")
    runs, labels = align_runs(runs), label_runs(runs)
    comparison = Comparison([], [], [], [], [])
    main_scores = []
    warnings = list(find_unshared_scenarios(runs))
    if warnings and gate_flag:
        raise InputError(f"{gate_flag} needs every result in both runs. Only one has {warnings[0][1].figure}.")
    for by_metric in zip(*(find_shared_scenarios(runs, metric) for metric in metrics or [""]), strict=True):
        distinct = {shared.estimator.score.name: shared for shared in by_metric}  # a metric has several spellings
        for shared in distinct.values():
            warnings += add_shared_scenario(comparison, shared, runs, labels, names_metric=len(distinct) > 1)
            if not metrics:
                means = {row.run: row.mean for row in comparison.leaderboard if row.scenario == shared.name}
                main_scores.append(
                    BenchmarkScores(shared.name, shared.results[0][0].about, shared.estimator.score, means)
                )
            if gate_flag:
                pairs = comparison.means if shared.is_group else comparison.comparisons
                comparison.gate.append(check_gate(shared, pairs[-1], margin))
                warnings += [
                    (shared.name, warning) for warning in find_gate_warnings(shared, distinct, comparison.fields)
                ]
    if gate_flag:
        warnings += [("", warning) for warning in find_stored_responses(runs[1])]
    compared = {pair.scenario for pair in (*comparison.comparisons, *comparison.means)}
    warnings += _collect_run_warnings(runs, labels, compared)
    return replace(comparison, warnings=merge_warnings(warnings), overview=rank_over_benchmarks(main_scores))


def _name_gate_flag(margin: float | None, fail_if_worse: bool) -> str:
    """Return the flag that asks for a gate, or "" if none does. Raise InputError if both were given."""
    if margin is None:
        return "--fail-if-worse" if fail_if_worse else ""
    if fail_if_worse:
        raise InputError("--require-no-worse and --fail-if-worse are two kinds of gate. Give one of them.")
    return "--require-no-worse"


def add_shared_scenario(
    comparison: Comparison,
    shared: SharedScenario,
    runs: Sequence[ComparedRun],
    labels: Sequence[str],
    names_metric: bool = False,
) -> list[SubjectWarning]:
    """Compare the runs on one scenario or group of benchmarks, and return the warnings about that comparison.

    The differences, leaderboard rows and conclusion are appended to the lists in `comparison`. The conclusion names its
    metric if `names_metric` is set, or if a verdict on each field follows.
    """
    estimator, score, pooled = shared.estimator, shared.estimator.score, shared.all_rows
    pairs: list[Difference] = []
    warnings: list[Notice] = []
    for run_results, rows in zip(shared.results, shared.rows_by_scenario, strict=True):
        about, differences = run_results[0].about, compare_pairs(run_results[0].scenario, estimator, rows, labels)
        pairs += [replace(pair, group=about.group, part=about.part) for pair in differences]
        warnings += find_setup_differences(run_results, count_instances(row[0] for row in rows))
        if any(run_results[0].scenario in run.with_other_positive for run in runs):
            warnings.append(make_warning("positives_differ"))
    if not pairs:
        cause = "no instance has it in all of them" if score.kind == CUSTOM else "a label or an answer never occurs"
        raise InputError(
            f"{shared.name}: {score.name} is not defined for every run, as {cause}. Choose another --metric."
        )
    warnings += find_uneven_scores(score, pooled)
    pairs = add_verdicts(score, pairs)
    comparison.comparisons.extend(pairs)
    if shared.is_group:  # all that follows uses the mean of its conditions
        pairs = add_verdicts(score, compare_pairs(shared.name, estimator, pooled, labels))
        comparison.means.extend(pairs)
    ranking = rank_runs(shared.name, shared.task, estimator, pooled, labels)
    seconds = {label: run.summary.model.usage.median_seconds for label, run in zip(labels, runs, strict=True)}
    comparison.leaderboard.extend(replace(row, median_seconds=seconds[row.run]) for row in ranking)
    title = f"{shared.title}, by {score.name}" if names_metric or shared.task.has_fields else shared.title
    sentences = [write_conclusion(title, score, ranking, pairs)]
    if shared.task.has_classes:
        sentences += describe_other_rankings(score, pooled, labels)
    if shared.task.has_fields and not any(pair.scenario == shared.name for pair in comparison.fields):
        field_pairs = compare_fields(shared, labels)  # once for a scenario, however many metrics were named
        comparison.fields.extend(field_pairs)
        sentences += describe_field_differences(field_pairs, ranking)
    sentences += describe_effect_of_fallbacks(score, pooled, runs, labels)
    sharing_warnings = list(find_shared_responses(runs, labels, pooled, about.private))
    if sharing_warnings and len(runs) == 2 and pairs[0].verdict == "no_difference":
        # Shared responses explain the tie, so the warning becomes part of the conclusion.
        sentences.append(sharing_warnings.pop().text)
    comparison.conclusions.append(" ".join(sentences))
    warnings += _find_method_warnings(score, pairs)
    of_runs = [*sharing_warnings, *find_repeated_models(runs, labels)]
    return [*((shared.name, warning) for warning in warnings), *(("", warning) for warning in of_runs)]


def _find_method_warnings(score: Score, pairs: Sequence[Difference]) -> Iterator[Notice]:
    """Warn if the score does not say which direction is better, or an interval excludes 0 but its test disagrees."""
    if score.higher_is_better is None:
        yield make_warning("direction_not_declared", score.name)
    if any(pair.p >= ALPHA and pair.ci and pair.ci[0] * pair.ci[1] > 0 for pair in pairs):
        yield make_warning("interval_and_test_disagree", alpha=ALPHA)


def find_unshared_scenarios(runs: Sequence[ComparedRun]) -> Iterator[SubjectWarning]:
    """Yield one warning that names the scenarios that only some of the runs have, if there are any."""
    names = [{result.scenario for result in run.results} for run in runs]
    if unshared := sorted(set.union(*names) - set.intersection(*names)):
        yield "", make_warning("unshared_scenarios", ", ".join(unshared))


def _collect_run_warnings(
    runs: Sequence[ComparedRun], labels: Sequence[str], compared: Container[str]
) -> Iterator[SubjectWarning]:
    """Yield the warnings that the runs themselves have, on their models and on the `compared` scenarios.

    A warning's subject names the runs that have it, unless all of them do.
    """
    labels_by_warning: defaultdict[tuple[str, Notice], list[str]] = defaultdict(list)
    for label, run in zip(labels, runs, strict=True):
        summary = run.summary
        for warning in summary.notices:
            labels_by_warning["", warning].append(label)
        for result in summary.headlines:  # a group of benchmarks comes once, as its mean
            parts = [part for part in (result, *summary.conditions_of(result)) if part.scenario in compared]
            if not parts:
                continue
            data_problems = dict.fromkeys(text for part in parts for text in part.about.warnings)
            for warning in (*result.notices, *(make_warning("data_problem", text=text) for text in data_problems)):
                labels_by_warning[result.scenario, warning].append(label)
    for (scenario, warning), warned_labels in labels_by_warning.items():
        if len(warned_labels) == len(runs):
            yield scenario, warning
        else:
            yield " on ".join(filter(None, (join_words(warned_labels), scenario))), warning
