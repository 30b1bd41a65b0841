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
from minimed.stats.sampling import SampleDesign, SampleMean
from minimed.types import Score

OVERALL = Score("mean_scaled_score", scale=(0, 1), higher_is_better=True)


def compare_overall(boards: Sequence[Leaderboard]) -> ComparisonOverview | None:
    """Return the runs' overview, with their overall differences if two benchmarks have a scale and a direction.

    The runs are then in the order of the verdict, which can differ from that of their win rates.
    """
    overview = rank_over_benchmarks([board.scores for board in boards])
    boards = [board for board in boards if board.is_ranked and get_limits(board.score)]
    if not overview or len(boards) < 2:
        return overview
    labels = boards[0].labels
    pairs = add_verdicts(OVERALL, [_compare_pair(boards, a, b) for a, b in combinations(labels, 2)])
    means = {run: fmean(board.scores.means[run] * _get_factor(board) for board in boards) for run in labels}
    models = sorted(overview.models, key=lambda model: -round(means[model.run], 12))
    ranking = [LeaderboardRow("overall", OVERALL.name, one.run, pairs[0].n, means[one.run], None) for one in models]
    conclusion = f"Overall, on {len(boards)} benchmarks, {write_verdict(OVERALL, ranking, pairs)}"
    return replace(overview, models=models, differences=pairs, conclusion=conclusion)


def _get_factor(board: Leaderboard) -> float:
    """Return what turns a difference on a benchmark into a gain on a scale from 0 to 1."""
    low, high = get_limits(board.score) or (0, 1)
    return (1 if board.score.higher_is_better else -1) / (high - low)


def _compare_pair(boards: Sequence[Leaderboard], a: str, b: str) -> Difference:
    """Return run `b` minus run `a`, as the mean of their scaled differences. The interval and p are Student's t's."""
    pairs = [find_pair(board.pairs, a, b) for board in boards]
    difference = fmean(_get_factor(board) * pair.difference for board, pair in zip(boards, pairs, strict=True))
    padded = estimate_mean_gain([_list_gains(board, a, b) for board in boards])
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


def _list_gains(board: Leaderboard, a: str, b: str) -> tuple[SampleDesign, list[float]]:
    """Return a benchmark's design, and the scaled gain of run `b` over run `a` on each instance."""
    estimator, factor = board.shared.estimator, _get_factor(board)
    runs = dict(zip(board.labels, split_by_run(estimator, board.shared.all_rows), strict=True))
    changes = subtract_pairwise(estimator.list_values(runs[a]), estimator.list_values(runs[b]))
    return estimator.make_sample_design(runs[a]), [factor * change for change in changes]


def estimate_mean_gain(samples: Sequence[tuple[SampleDesign, Sequence[float]]]) -> SampleMean:
    """Return the unweighted mean of K benchmarks' mean gains, given each one's design and gains.

    The benchmarks are fixed, and their instances are the sample. So the gains of all the instances make one stratified
    sample, in which a cluster may span benchmarks. Of its H strata, a benchmark has h, such as its conditions, and its
    gains are multiplied by H / (K * h). A full win and a full loss are added as pseudo-observations, so that a few
    equal gains prove nothing.
    """
    design = SampleDesign(
        [f"{index}/{stratum}" for index, (own, _) in enumerate(samples) for stratum in own.strata],
        [cluster for own, _ in samples for cluster in own.clusters],
    )
    mean_strata = len(design.members) / len(samples)
    weighted = [gain * mean_strata / len(own.members) for own, gains in samples for gain in gains]
    return design.estimate_mean(weighted, extras=(-1, 1), extra_weight=1)
