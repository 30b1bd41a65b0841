"""Compare runs on each scenario, and give the verdicts with one correction for all the scenarios."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from minimed.results.compare.checks import find_setup_differences, find_uneven_scores
from minimed.results.compare.conclusions import write_verdict
from minimed.results.compare.fields import compare_fields, describe_field_differences
from minimed.results.compare.paired_tests import (
    Difference,
    LeaderboardRow,
    add_verdicts_together,
    compare_pairs,
    rank_runs,
)
from minimed.results.compare.pairing import SharedScenario
from minimed.stats.inference import ALPHA
from minimed.types import Notice
from minimed.warnings import make_warning


@dataclass(frozen=True)
class ScenarioComparison:
    """The runs' comparison by one metric on one scenario, or on one group of benchmarks.

    Attributes:
        pairs: The difference between each pair of runs. For a group, it is that of the mean of its conditions.
        pairs_by_condition: For a group, those differences on each condition.
        field_pairs: For extraction, those differences on each field.
    """

    shared: SharedScenario
    ranking: list[LeaderboardRow]
    pairs: list[Difference]
    pairs_by_condition: list[Difference]
    field_pairs: list[Difference]

    def write_conclusion(self, names_metric: bool = False) -> str:
        """Return the verdict, followed by that on the fields if there are any. It then always names its metric."""
        shared, score = self.shared, self.shared.estimator.score
        title = f"{shared.title}, by {score.name}" if names_metric or shared.task.has_fields else shared.title
        verdict = write_verdict(score, self.ranking, self.pairs)
        return " ".join([f"On {title}, {verdict}", *describe_field_differences(self.field_pairs, self.ranking)])

    def find_warnings(self) -> Iterator[Notice]:
        """Yield what was left out, and how the runs' setups differ."""
        shared = self.shared
        for run_results, n in zip(shared.results, shared.shared_counts, strict=True):
            yield from find_setup_differences(run_results, n)
        yield from shared.describe_omissions()
        yield from find_uneven_scores(shared.estimator.score, shared.all_rows)
        if any(pair.p >= ALPHA and pair.ci and pair.ci[0] * pair.ci[1] > 0 for pair in self.pairs):
            yield make_warning("interval_and_test_disagree", alpha=ALPHA)


def compare_scenarios(
    scenarios: Sequence[tuple[SharedScenario, Sequence[str]]], with_fields: bool = True
) -> list[ScenarioComparison]:
    """Return the comparison on each scenario, which comes with the labels of its runs.

    Holm's correction covers the pairs of all the scenarios, since each is a chance to call equal models different.
    Conditions are corrected together with the scenarios that stand alone, and fields with all the other fields.
    """
    found = [_compare_scenario(shared, labels, with_fields) for shared, labels in scenarios]
    scores = [one.shared.estimator.score for one in found]
    overall = add_verdicts_together(scores, [one.pairs for one in found])
    parts = add_verdicts_together(scores, [one.pairs_by_condition or one.pairs for one in found])
    fields = add_verdicts_together([one.shared.results[0][0].main for one in found], [one.field_pairs for one in found])
    return [
        replace(one, pairs=pairs, pairs_by_condition=of_parts if one.shared.is_group else [], field_pairs=of_fields)
        for one, pairs, of_parts, of_fields in zip(found, overall, parts, fields, strict=True)
    ]


def _compare_scenario(shared: SharedScenario, labels: Sequence[str], with_fields: bool) -> ScenarioComparison:
    """Return the comparison on one scenario, without verdicts."""
    estimator = shared.estimator
    parts = [
        replace(pair, group=result.about.group, part=result.about.part)
        for (result, *_), rows in zip(shared.results, shared.rows_by_scenario, strict=True)
        for pair in compare_pairs(result.scenario, estimator, rows, labels)
    ]
    return ScenarioComparison(
        shared=shared,
        ranking=rank_runs(shared.name, shared.task, estimator, shared.all_rows, labels),
        pairs=compare_pairs(shared.name, estimator, shared.all_rows, labels) if shared.is_group else parts,
        pairs_by_condition=parts if shared.is_group else [],
        field_pairs=compare_fields(shared, labels) if with_fields and shared.task.has_fields else [],
    )
