"""Print the result of `minimed run medhelm`: a row for each benchmark, and then one screen that sums them up."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from minimed.cli.output.summary import list_shown_runs, show_usage, show_warnings
from minimed.cli.output.terminal import print_message
from minimed.formatting import join_words
from minimed.render.terminal import print_tables, print_text
from minimed.results.compare.compare import Comparison
from minimed.results.overview import CATEGORY_METHOD, WIN_RATE_METHOD, describe_comparability, make_overview_table
from minimed.scenarios.medhelm import BENCHMARKS, describe_skipped
from minimed.store.results import CategoryScore, Summary
from minimed.store.shown import make_scores_table
from minimed.tables import Column, Table
from minimed.warnings import BENCHMARK_FAULTS


def show_medhelm_run(summary: Summary) -> None:
    """Print one model's main scores, its warnings, and last the overview."""
    assert summary.overview
    runs = sorted(list_shown_runs(summary), key=lambda run: _get_position(run.result.scenario))
    print_tables(make_scores_table("", runs, "terminal", main_only=True))
    print_text("`minimed report` shows the other scores of each benchmark.")
    show_warnings(summary)
    print_text(f"\n{summary.model.title} on MedHELM")
    _show_categories([summary], {"Score": summary.overview.categories}, {})
    show_usage(summary)


def show_medhelm_comparison(comparison: Comparison, summaries: Sequence[Summary]) -> None:
    """Print a grid of benchmarks by models, the warnings, and last the overview with the mean win rate."""
    assert comparison.overview
    models, names = comparison.overview.models, sorted(comparison.overview.benchmarks, key=_get_position)
    means = {(row.scenario, row.run): row.mean for row in comparison.leaderboard}
    columns = [Column("Benchmark"), *(Column(model.run, "score", is_name=True) for model in models)]
    rows = [[name, *(means[name, model.run] for model in models)] for name in names]
    print_tables(Table("", columns, rows, ["`minimed compare` and `minimed report` say which differences are real."]))
    for warning in comparison.warnings:
        print_message(f"Warning: {warning}")
    print_text("")
    _show_categories(summaries, {m.run: m.categories for m in models}, {m.run: m.mean_win_rate for m in models})


def _get_position(name: str) -> int:
    """Return a benchmark's place in the order of the categories. A user's own comes last."""
    return BENCHMARKS.index(name) if name in BENCHMARKS else len(BENCHMARKS)


def _show_categories(
    summaries: Sequence[Summary], by_run: Mapping[str, Sequence[CategoryScore]], win_rates: Mapping[str, float]
) -> None:
    """Print the categories' scores, how to read them, which benchmarks have faults, and what was skipped."""
    results = [result for summary in summaries for result in summary.headlines]
    faulty = dict.fromkeys(r.scenario for r in results if any(one.code in BENCHMARK_FAULTS for one in r.notices))
    methods = [CATEGORY_METHOD, WIN_RATE_METHOD] if win_rates else [CATEGORY_METHOD]
    sentences = [*methods, describe_comparability(next(iter(by_run.values())))]
    if faulty:
        sentences.append(f"HELM's scoring of {join_words(list(faulty))} has faults: see the warnings.")
    skipped = {name: why for one in summaries if one.overview for name, why in one.overview.skipped.items()}
    print_tables(
        replace(make_overview_table(by_run, win_rates), notes=[" ".join(sentences), *describe_skipped(skipped)])
    )
