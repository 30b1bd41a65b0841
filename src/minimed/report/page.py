"""Write the HTML report, a single self-contained page on one or several runs.

This file gathers the values that templates/page.html shows. A leaderboard holds the runs that can be ranked against
each other on one scenario. A condition is one benchmark in a group of benchmarks whose scores are also averaged.
"""

import base64
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from minimed.analysis.compare.leaderboards import Leaderboard, LeaderboardEntry, list_labels, make_leaderboards
from minimed.analysis.judge_checks.audit import summarize_audit
from minimed.judges.perturbations import AUDIT_CHECKS
from minimed.report.browser_data import make_browser_data
from minimed.report.judge_checks import collect_judge_checks, describe_audit_method
from minimed.report.methods import list_benchmark_warnings, write_methods
from minimed.report.opening import make_opening_card
from minimed.report.overview import make_overview_grid
from minimed.report.overwriting import add_checksum
from minimed.report.paper import format_svg
from minimed.report.ranking_table import FIELD_TERMS, RankingTable, TableSection, make_ranking_table
from minimed.report.rendering import write_page
from minimed.report.unit_tests import MAX_FAILURES_SHOWN, make_test_grids, mark_changes
from minimed.scenarios.registry import get_task_type
from minimed.scenarios.selection import describe_drop_reason
from minimed.stats.auroc import Curves, compute_curves
from minimed.store.results import Result
from minimed.store.run import Run
from minimed.types import Notice
from minimed.warnings import SEVERE, make_warning, merge_warnings

# These are joined into one script in this order, and share their top-level names.
PAGE_SCRIPTS = ("scroll_hints.js",)
BROWSER_SCRIPTS = ("elements.js", "search.js", "fields.js", "filters.js", "instance.js", "browser.js")


def write_report_page(
    runs: Sequence[Run],
    audits: Sequence[Run],
    test_runs: Sequence[Run],
    out: Path,
    include_private_text: bool,
    metric: str | None,
) -> None:
    """Write the report to `out`. If there are only audits, the page describes them and lists their instances."""
    shown = runs or audits
    leaderboards = make_leaderboards(shown, metric)
    # MedHELM's categories and win rates are defined on the main scores.
    main_leaderboards = make_leaderboards(shown) if metric else leaderboards
    labels = list_labels(leaderboards)
    distinct_labels = list(dict.fromkeys(labels))  # each gets a colour, and a column in the instance browser
    judge_checks = collect_judge_checks(shown, labels, list(map(summarize_audit, audits)))
    if runs:
        paragraph = write_methods(runs, labels, leaderboards, judge_checks.describe_methods(runs))
    else:
        paragraph = " ".join(map(describe_audit_method, judge_checks.audits))
    table = make_ranking_table(leaderboards if runs else [], runs)
    grids = make_test_grids(test_runs, include_private_text)
    write_page(
        out,
        "report",
        "page.html",
        PAGE_SCRIPTS + (BROWSER_SCRIPTS if shown else ()),
        titles=distinct_labels or list(dict.fromkeys(label for grid in grids for label in grid.labels)),
        overview_grid=make_overview_grid(main_leaderboards, runs) if runs else None,
        grids=grids,
        mark_changes=mark_changes,
        max_failures_shown=MAX_FAILURES_SHOWN,
        labels=labels,
        distinct_labels=distinct_labels,
        table=table,
        card=make_opening_card(table, runs),
        field_terms=FIELD_TERMS,
        minor_warnings_of=_list_minor_warnings,
        figure_url_of=_make_figure_url,
        task_of=get_task_type,
        curves_of=_list_curves,
        matrices_of=_group_confusion_matrices,
        summaries=[run.summary for run in shown],
        judge_checks=judge_checks,
        checks=AUDIT_CHECKS,
        methods=paragraph,
        data=make_browser_data(leaderboards, distinct_labels, include_private_text) if shown else None,
        private=any(result.about.private for run in (*shown, *test_runs) for result in run.results),
        include_private_text=include_private_text,
        describe_drop_reason=describe_drop_reason,
    )


def _make_figure_url(section: TableSection) -> str:
    """Return a data URL of the section's SVG figure, so that a link can save it."""
    figure = "".join(format_svg(RankingTable([section], columns=[], notes=[], warnings=[])))
    content = add_checksum(figure.encode(), ".svg", "report")
    return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"


def _list_curves(entry: LeaderboardEntry) -> list[tuple[str, Curves]]:
    """Return the ROC and calibration curves for each of an entry's results that has them.

    Each comes with the name of its condition, or with "" if the entry is not a mean of conditions.
    """
    named_curves = []
    for result in entry.run.results:
        if curves := compute_curves([record for record in entry.run.instances if record.scenario == result.scenario]):
            # `part` is the condition's name.
            named_curves.append((result.about.part if entry.result.conditions else "", curves))
    return named_curves


def _group_confusion_matrices(leaderboard: Leaderboard) -> dict[str, list[tuple[LeaderboardEntry, Result]]]:
    """Return the results that have a confusion matrix, by scenario. Scenarios and runs are ordered as in the plots."""
    by_scenario: dict[str, list[tuple[LeaderboardEntry, Result]]] = {
        condition.rows[0].scenario: [] for condition in leaderboard.conditions
    }
    for entry in (leaderboard.get_entry(row.run) for row in leaderboard.ranking.rows):
        for result in entry.run.results:
            if result.task.has_classes:
                by_scenario.setdefault(result.scenario, []).append((entry, result))
    return {scenario: results for scenario, results in by_scenario.items() if results}


def _list_minor_warnings(leaderboard: Leaderboard) -> list[str]:
    """Return a leaderboard's warnings, except the severe ones, which appear under the main table.

    A warning names the runs that it is about, unless it is about all of them.
    """
    labels_by_warning: defaultdict[Notice, list[str]] = defaultdict(list)
    for entry in leaderboard.entries:
        # A warning's rank is its severity.
        of_result = [warning for warning in entry.result.notices if warning.rank != SEVERE]
        of_data = [make_warning("data_problem", text=text) for one in entry.run.results for text in one.about.warnings]
        of_benchmark = [make_warning("benchmark_caveat", text=text) for text in list_benchmark_warnings(entry.result)]
        for warning in dict.fromkeys([*of_result, *of_data, *of_benchmark]):
            labels_by_warning[warning].append(entry.label)
    return merge_warnings(
        ("" if len(labels) == len(leaderboard.entries) else ", ".join(labels), warning)
        for warning, labels in labels_by_warning.items()
    )
