"""Write the verdict that concludes a comparison."""

from collections.abc import Sequence

from minimed.formatting import join_words
from minimed.results.compare.paired_tests import Difference, LeaderboardRow
from minimed.stats.inference import EPSILON
from minimed.types import Score


def write_verdict(
    score: Score, ranking: Sequence[LeaderboardRow], pairs: Sequence[Difference], sample: str = ""
) -> str:
    """Return a clause that says which of two runs is better or, with more, whether the leader beats all the rest.

    A tie holds only for the instances that were tested. `sample` names them, in place of "these 5 instances".
    """
    clause = _write_clause(score, ranking, pairs, sample)
    return f"{clause} {score.ignores.capitalize()} were not checked." if score.ignores else clause


def _write_clause(score: Score, ranking: Sequence[LeaderboardRow], pairs: Sequence[Difference], sample: str) -> str:
    is_better, are_better = (f"{verb} {score.measures}" for verb in ("has", "have"))
    if not score.measures:
        is_better, are_better = "is better", "are better"
    sample = sample or (f"these {ranking[0].n:,} instances" if ranking[0].n > 1 else "this one instance")
    if len(pairs) == 1:
        a, b = pairs[0].a, pairs[0].b
        return {
            "better": f"{b} {is_better} than {a}.",
            "worse": f"{a} {is_better} than {b}." if score.measures else f"{b} is worse than {a}.",
            "higher": f"{b} has a higher {score.name} than {a}.",
            "lower": f"{b} has a lower {score.name} than {a}.",
            "too_close": f"{a} and {b} are too close to call.",
            "no_difference": f"{a} and {b} have the same score on {sample}.",
        }[pairs[0].verdict]
    if score.higher_is_better is None:
        return f"the runs have no rank, because {score.name} does not declare whether higher is better."
    leader = ranking[0].run
    leaders = [row.run for row in ranking if abs(row.mean - ranking[0].mean) < EPSILON]
    undecided = {(pair.a, pair.b) for pair in pairs if pair.verdict not in ("better", "worse")}
    near = {run for pair in undecided if set(pair) & set(leaders) for run in pair}
    close = [row.run for row in ranking if row.run in near and row.run not in leaders]
    lead = f"{leader} leads" if len(leaders) == 1 else f"{join_words(leaders)} have the same score on {sample}"
    if close:
        return f"{lead}, but against {join_words(close)} it is too close to call."
    if len(leaders) == 1:
        return f"{leader} {is_better} than each of the others."
    return f"{lead}." if len(leaders) == len(ranking) else f"{lead}, and {are_better} than the rest."
