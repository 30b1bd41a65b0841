"""Say which run is better over several benchmarks together."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean

from minimed.graders.grader import get_limits
from minimed.results.compare.conclusions import write_verdict
from minimed.results.compare.leaderboards import Leaderboard
from minimed.results.compare.paired_tests import Difference, LeaderboardRow, add_verdicts, find_pair, split_by_run
from minimed.results.overview import ComparisonOverview, rank_over_benchmarks
from minimed.stats.estimator import subtract_pairwise
from minimed.stats.inference import estimate_paired_ci, run_t_test
from minimed.stats.sampling import SampleDesign
from minimed.types import Score

OVERALL = Score("mean_scaled_score", scale=(0, 1), higher_is_better=True)


def compare_overall(boards: Sequence[Leaderboard]) -> ComparisonOverview | None:
    """Return the runs' overview, with their overall differences if two benchmarks have a scale and a direction."""
    overview = rank_over_benchmarks([board.scores for board in boards])
    boards = [board for board in boards if board.is_ranked and get_limits(board.score)]
    if not overview or len(boards) < 2:
        return overview
    labels = [entry.label for entry in boards[0].entries]
    pairs = add_verdicts(OVERALL, [_compare_pair(boards, labels, a, b) for a, b in combinations(labels, 2)])
    means = {run: fmean(board.scores.means[run] * _get_factor(board) for board in boards) for run in labels}
    ranking = [LeaderboardRow("overall", OVERALL.name, run, pairs[0].n, mean, None) for run, mean in means.items()]
    verdict = write_verdict(OVERALL, sorted(ranking, key=lambda row: -row.mean), pairs)
    return replace(overview, differences=pairs, conclusion=f"Overall, on {len(boards)} benchmarks, {verdict}")


def _get_factor(board: Leaderboard) -> float:
    """Return what turns a difference on a benchmark into a gain on a scale from 0 to 1."""
    low, high = get_limits(board.score) or (0, 1)
    return (1 if board.score.higher_is_better else -1) / (high - low)


def _compare_pair(boards: Sequence[Leaderboard], labels: Sequence[str], a: str, b: str) -> Difference:
    """Return run `b` minus run `a`, as the mean of their scaled differences on K benchmarks.

        difference = sum over benchmarks of factor * (b's score - a's score) / K

    The benchmarks are fixed, and their instances are the sample. So the paired changes of all the instances make one
    stratified sample, in which a cluster may span benchmarks. Of its H strata, a benchmark has h, such as its
    conditions, and its changes are multiplied by factor * H / (K * h). A full win and a full loss are added as
    pseudo-observations, so that a few equal changes prove nothing. The interval and p are those of Student's t.
    """
    samples = []
    for board in boards:
        shared, estimator = board.compared.shared, board.compared.shared.estimator
        runs = dict(zip(labels, split_by_run(estimator, shared.all_rows), strict=True))
        changes = subtract_pairwise(estimator.list_values(runs[a]), estimator.list_values(runs[b]))
        samples.append((board, estimator.make_sample_design(runs[a]), changes))
    design = SampleDesign(
        [f"{board.name}/{stratum}" for board, own, _ in samples for stratum in own.strata],
        [cluster for _, own, _ in samples for cluster in own.clusters],
    )
    gains = []
    for board, own, changes in samples:
        weight = _get_factor(board) * len(design.members) / (len(boards) * len(own.members))
        gains += [weight * change for change in changes]
    pairs = [find_pair(board.pairs, a, b) for board in boards]
    difference = fmean(_get_factor(board) * pair.difference for board, pair in zip(boards, pairs, strict=True))
    padded = design.estimate_mean(gains, extras=(-1, 1), extra_weight=1)
    estimate, detectable = estimate_paired_ci(OVERALL, padded)
    p = run_t_test(padded) if padded.mean * difference > 0 else 1.0
    return Difference(
        scenario="overall",
        metric=OVERALL.name,
        n=sum(pair.n for pair in pairs),
        difference=difference,
        ci=estimate.ci and (min(difference, estimate.ci[0]), max(difference, estimate.ci[1])),
        p=p,
        p_holm=p,
        test="t",
        a=a,
        b=b,
        wins=sum(pair.wins for pair in pairs),
        ties=sum(pair.ties for pair in pairs),
        losses=sum(pair.losses for pair in pairs),
        detectable=detectable,
    )
