"""Compare runs of an extraction scenario field by field, and say which fields differ.

A model can be clearly worse on one field while its overall score hardly moves, above all if that field is often absent.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from minimed.formatting import join_words, pluralize
from minimed.results.compare.paired_tests import Difference, LeaderboardRow, compare_pairs, find_pair
from minimed.results.compare.pairing import SharedScenario
from minimed.stats.estimator import Estimator


def compare_fields(shared: SharedScenario, labels: Sequence[str]) -> list[Difference]:
    """Return each pair of runs' difference in each field's F1, without verdicts.

    If the table has no value for a field, F1 cannot tell the runs apart. The share of right answers is used instead.
    """
    result, rows = shared.results[0][0], shared.all_rows
    pairs, estimators = [], {one.score.name: one for one in result.task.list_aggregates(has_probabilities=False)}
    for name in result.fields:
        has_values = any(row[0].counts[name].expected for row in rows if name in row[0].counts)
        estimator = estimators[f"{name}.f1"] if has_values else Estimator(result.declared[name])
        pairs += [replace(pair, field=name) for pair in compare_pairs(shared.name, estimator, rows, labels)]
    return pairs


def describe_field_differences(pairs: Sequence[Difference], ranking: Sequence[LeaderboardRow]) -> Iterator[str]:
    """Yield sentences that name the fields on which each other run clearly differs from the leading one."""
    if not pairs:
        return
    leader, *others = ranking
    clauses = []
    for other in others:
        gaps = [find_pair([one], leader.run, other.run) for one in pairs if {one.a, one.b} == {leader.run, other.run}]
        for verdict, (ahead, behind) in (("worse", (leader, other)), ("better", (other, leader))):
            if names := [_describe_gap(gap, ahead, behind) for gap in gaps if gap.verdict == verdict]:
                clauses.append(f"{ahead.run} is better than {behind.run} on {join_words(names)}")
    correction = f"allowing for {pluralize(len(pairs), 'comparison')}"
    if clauses:
        yield f"Field by field, and {correction}, {'; '.join(clauses)}."
    else:
        yield f"No single field {'sets the leader apart' if len(others) > 1 else 'clearly differs'}, {correction}."


def _describe_gap(gap: Difference, ahead: LeaderboardRow, behind: LeaderboardRow) -> str:
    """Return a field's name with the two runs' figures, as in "drugs (F1 0.92 against 0.83)"."""
    first, second = (row.get(f"{gap.field}.f1") for row in (ahead, behind))
    if first and second and gap.metric != gap.field:
        return f"{gap.field} (F1 {first.mean:.2f} against {second.mean:.2f})"
    fewer, more = (getattr(row.get(f"{gap.field}.spurious"), "mean", 0) for row in (ahead, behind))
    return f"{gap.field} ({fewer:,} spurious values against {more:,})"
