"""Print the result of `minimed run medhelm`: a row for each benchmark, and then one screen that sums them up."""

from collections.abc import Mapping, Sequence

from minimed.analysis.compare.compare import Comparison
from minimed.analysis.overview import CATEGORY_METHOD, WIN_RATE_METHOD, ComparisonOverview, describe_comparability
from minimed.cli.output.summary import make_main_row, show_usage, show_warnings
from minimed.cli.output.tables import print_text, shorten_names, show_table
from minimed.cli.output.terminal import print_message
from minimed.formatting import format_mean, join_words
from minimed.scenarios.medhelm import BENCHMARKS, describe_skipped
from minimed.store.results import CategoryScore, Summary
from minimed.warnings import BENCHMARK_FAULTS

MAX_COLUMNS, COLUMNS_WIDTH = 4, 32  # for the models in one table, which must fit in 80 characters


def show_medhelm_run(summary: Summary) -> None:
    """Print one model's main scores, its warnings, and last the overview."""
    assert summary.overview
    results = sorted(summary.headlines, key=lambda result: _get_position(result.scenario))
    show_table(
        ["benchmark", ">n", "metric", ">mean", ">95% interval"],
        (make_main_row(result, result.scenario)[:5] for result in results),
    )
    print_text("`minimed report` shows the other scores of each benchmark.")
    show_warnings(summary)
    print_text(f"\n{summary.model.title} on MedHELM")
    _show_categories({"score": summary.overview.categories}, {})
    _show_notes([summary], summary.overview.categories, [CATEGORY_METHOD])
    show_usage(summary)


def show_medhelm_comparison(comparison: Comparison, summaries: Sequence[Summary]) -> None:
    """Print a grid of benchmarks by models, the warnings, and last the overview with the mean win rate."""
    assert comparison.overview
    models, names = comparison.overview.models, sorted(comparison.overview.benchmarks, key=_get_position)
    means = {(row.scenario, row.run): f"{row.mean:.3f}" for row in comparison.leaderboard}
    _show_columns(["benchmark"], [[name] for name in names], {m.run: [means[n, m.run] for n in names] for m in models})
    print_text("`minimed compare` and `minimed report` say which of these differences are real.")
    for warning in comparison.warnings:
        print_message(f"Warning: {warning}")
    print_text()
    _show_categories({model.run: model.categories for model in models}, {m.run: m.mean_win_rate for m in models})
    _show_notes(summaries, models[0].categories, [CATEGORY_METHOD, WIN_RATE_METHOD])


def show_win_rates(overview: ComparisonOverview) -> None:
    """Print the runs in the order of their mean win rate."""
    print_text()
    rows = ([model.run, f"{model.mean_win_rate:.3f}"] for model in overview.models)
    show_table([f"run, on {len(overview.benchmarks)} benchmarks", ">mean win rate"], rows)
    print_text(WIN_RATE_METHOD)


def _get_position(name: str) -> int:
    """Return a benchmark's place in the order of the categories. A user's own comes last."""
    return BENCHMARKS.index(name) if name in BENCHMARKS else len(BENCHMARKS)


def _show_categories(by_run: Mapping[str, Sequence[CategoryScore]], win_rates: Mapping[str, float]) -> None:
    """Print each category with the number of its benchmarks that count, and each run's score in it."""
    rows = [[one.name, f"{one.benchmarks} of {one.of}"] for one in next(iter(by_run.values()))]
    columns = {run: [format_mean(one.score) for one in categories] for run, categories in by_run.items()}
    if win_rates:
        rows.append(["Mean win rate", ""])
        columns = {run: [*cells, f"{win_rates[run]:.3f}"] for run, cells in columns.items()}
    _show_columns(["category", ">covers"], rows, columns)


def _show_columns(headers: Sequence[str], rows: Sequence[Sequence[str]], by_run: Mapping[str, Sequence[str]]) -> None:
    """Print the rows with a further column for each run. Many runs take several tables."""
    runs = list(by_run)
    titles = shorten_names(runs, COLUMNS_WIDTH // min(len(runs), MAX_COLUMNS) - 1)
    for part in (slice(start, start + MAX_COLUMNS) for start in range(0, len(runs), MAX_COLUMNS)):
        cells = ([*row, *(by_run[run][index] for run in runs[part])] for index, row in enumerate(rows))
        show_table([*headers, *(f">{title}" for title in titles[part])], cells)


def _show_notes(summaries: Sequence[Summary], categories: Sequence[CategoryScore], methods: Sequence[str]) -> None:
    """Print how to read the overview, which benchmarks have faults, and what was skipped."""
    results = [result for summary in summaries for result in summary.headlines]
    faulty = dict.fromkeys(r.scenario for r in results if any(one.code in BENCHMARK_FAULTS for one in r.notices))
    sentences = [*methods, describe_comparability(categories)]
    if faulty:
        sentences.append(f"HELM's scoring of {join_words(list(faulty))} has faults: see the warnings.")
    print_text(" ".join(sentences))
    skipped = {name: why for one in summaries if one.overview for name, why in one.overview.skipped.items()}
    for sentence in describe_skipped(skipped):
        print_text(sentence)
