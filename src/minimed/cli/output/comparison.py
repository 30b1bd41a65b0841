"""Print a comparison of runs in the terminal: their ranking, their paired differences and the conclusions.

A condition is one benchmark in a group of benchmarks whose scores are also averaged.
"""

from collections.abc import Iterable, Iterator, Sequence

from minimed.analysis.compare.compare import Comparison
from minimed.analysis.compare.inputs import label_runs
from minimed.analysis.compare.paired_tests import TEST_NAMES, Difference, LeaderboardRow, find_pair
from minimed.cli.output.fields import show_field_scores
from minimed.cli.output.overview import show_win_rates
from minimed.cli.output.screening import (
    SCREENING_HEADERS,
    format_screening,
    show_given_threshold,
    show_prevalence,
    show_subgroups,
)
from minimed.cli.output.summary import show_stability
from minimed.cli.output.tables import humanize, print_text, show_table
from minimed.cli.output.terminal import print_message
from minimed.formatting import format_dollars, format_interval, format_p_value, format_seconds, pluralize
from minimed.metrics.rouge import ROUGE_L
from minimed.store.run import Run


def list_rankings(comparison: Comparison) -> list[list[LeaderboardRow]]:
    """Return the leaderboard rows of each scenario and metric, the best run first."""
    rankings: dict[tuple[str, str], list[LeaderboardRow]] = {}
    for row in comparison.leaderboard:
        rankings.setdefault((row.scenario, row.metric), []).append(row)
    return list(rankings.values())


def show_comparison(comparison: Comparison) -> None:
    """Print the output of `minimed compare`: each scenario's ranking and paired differences, then the conclusions."""
    shown = set()
    for ranking in list_rankings(comparison):
        scenario, metric = ranking[0].scenario, ranking[0].metric
        # `means` has the differences in the mean of a group of benchmarks.
        differences = [pair for pair in (*comparison.means, *comparison.comparisons) if pair.metric == metric]
        pairs = [pair for pair in differences if pair.scenario == scenario]
        show_ranking(ranking)
        is_first = scenario not in shown  # the fields are the same for each metric
        shown.add(scenario)
        if is_first:
            show_field_scores(ranking)
        print_text()
        if is_first and len(pairs) == 1 and (fields := [one for one in comparison.fields if one.scenario == scenario]):
            _show_pairs(f"minus {pairs[0].a}", [(pair.metric, pair) for pair in fields])
        if len(pairs) > 1:
            _show_pairs(f"minus {ranking[0].run}", _pair_with_leader(ranking, pairs))
        else:
            pair = pairs[0]
            if parts := [part for part in differences if part.group == scenario]:
                _show_pairs("condition", [(humanize(part.part or part.scenario), part) for part in parts])
            print_text(f"{pair.b} minus {pair.a}: {pair.difference:+.3f} ({format_interval(pair.ci, '+')})")
            test = f"p: {format_p_value(pair.p)} ({TEST_NAMES[pair.test]})"
            if pair.p_holm != pair.p:
                test += f", or {format_p_value(pair.p_holm)} allowing for the other benchmarks"
            print_text(f"Wins {pair.wins}, ties {pair.ties}, losses {pair.losses}. {test}.")
        if detectable := max(pair.detectable or 0 for pair in pairs):
            print_text(f"This sample can detect a difference of about {detectable:.3f} or more.")
        print_text()
    show_conclusions(comparison)


def show_model_ranking(comparison: Comparison, runs: Sequence[Run]) -> None:
    """Print the rankings, subgroup scores and conclusions after a run of several models.

    The paired differences are left out, to show only what is needed to choose a model.
    """
    summaries = dict(zip(label_runs(runs), (run.summary for run in runs), strict=True))
    for ranking in list_rankings(comparison):
        scenario = ranking[0].scenario
        show_ranking(ranking)
        # `headlines` has one result for each benchmark or group of benchmarks.
        results = {row.run: next(r for r in summaries[row.run].headlines if r.scenario == scenario) for row in ranking}
        show_field_scores(ranking)
        show_subgroups(results)
        show_given_threshold(results.values())
        show_prevalence(results)
        for run, result in results.items():
            show_stability(result, f"{run}: ")
        print_text()
    show_conclusions(comparison)


def show_conclusions(comparison: Comparison) -> None:
    """Print a comparison's warnings, its conclusions, and the verdicts of any gate."""
    for warning in dict.fromkeys(comparison.warnings):
        print_message(f"Warning: {warning}")
    for conclusion in comparison.conclusions:
        print_text(conclusion)
    if comparison.overview and not comparison.gate:
        show_win_rates(comparison.overview)
    if any(check.margin is not None and check.ci for check in comparison.gate):
        print_text("The gate's intervals are wider than those above, to allow for rare losses that the sample lacks.")
    for check in comparison.gate:
        print_text(check.sentence)


def show_ranking(ranking: Sequence[LeaderboardRow]) -> None:
    """Print one scenario's runs with their score, cost and latency.

    Sensitivity, specificity and positive predictive value (PPV) are added if every run has them.
    """
    first = ranking[0]
    print_text(f"{first.scenario}: {first.metric} on {pluralize(first.n, 'shared instance')}")
    headers = ["run", ">mean", ">95% interval"]
    table_rows = [[row.run, f"{row.mean:.3f}", format_interval(row.ci)] for row in ranking]
    screenings = [row.screening for row in ranking if row.screening]
    if len(screenings) == len(ranking):
        headers += SCREENING_HEADERS
        for cells, screening in zip(table_rows, screenings, strict=True):
            cells += format_screening(screening)
    for cells, row in zip(table_rows, ranking, strict=True):
        cells.append(format_dollars(row.cost_per_1000))
        if row.median_seconds is not None:
            cells.append(format_seconds(row.median_seconds))
    show_table([*headers, ">per 1,000", ">secs"], table_rows)
    if first.fields and first.baseline_score is not None:
        print_text(f'Answering "absent" to everything scores {first.baseline_score:.3f}.')
    elif first.metric == ROUGE_L.name and first.baseline_score is not None:
        print_text(f"Copying the end of the note scores {first.baseline_score:.3f}.")


def _pair_with_leader(
    ranking: Sequence[LeaderboardRow], pairs: Sequence[Difference]
) -> Iterator[tuple[str, Difference]]:
    """Yield each other run's label, with its difference from the best run. The report and the JSON have every pair."""
    leader, *others = (row.run for row in ranking)
    for run in others:
        yield run, find_pair(pairs, leader, run)


def _show_pairs(title: str, pairs: Iterable[tuple[str, Difference]]) -> None:
    """Print a table with a row for each named difference. `title` heads the column of names."""
    show_table(
        [title, ">difference", ">95% interval", ">adjusted p", ">win/tie/loss"],
        (
            [
                name,
                f"{pair.difference:+.3f}",
                format_interval(pair.ci, "+"),
                format_p_value(pair.p_holm),
                f"{pair.wins}/{pair.ties}/{pair.losses}",
            ]
            for name, pair in pairs
        ),
    )
    print_text()
