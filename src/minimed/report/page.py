"""One self-contained page on one or several runs."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from minimed.analysis.compare.leaderboards import Leaderboard, LeaderboardEntry, list_labels, make_leaderboards
from minimed.analysis.judge_checks.audit import summarize_audit
from minimed.judges.perturbations import AUDIT_CHECKS
from minimed.report.browser_data import make_browser_data
from minimed.report.judge_checks import collect_judge_checks, describe_audit_method
from minimed.report.methods import list_benchmark_caveats, write_methods
from minimed.report.ranking_table import make_ranking_table
from minimed.report.rendering import write_page
from minimed.scenarios.registry import get_task_type
from minimed.scenarios.selection import DROP_REASONS
from minimed.stats.auroc import Curves, compute_curves
from minimed.store.results import Result
from minimed.store.run import Run
from minimed.types import Notice
from minimed.warnings import SEVERE, make_warning, merge_warnings

SCRIPTS = ("elements.js", "search.js", "filters.js", "instance.js", "browser.js")


def write_report_page(runs: Sequence[Run], audits: Sequence[Run], out: Path, include_private_text: bool) -> None:
    """With no run of a model, the page is on the audits, and its instances are theirs."""
    shown = runs or audits
    boards = make_leaderboards(shown)
    labels = list_labels(boards)
    series = list(dict.fromkeys(labels))
    trust = collect_judge_checks(shown, labels, list(map(summarize_audit, audits)))
    if runs:
        paragraph = write_methods(runs, labels, boards, trust.methods(runs))
    else:
        paragraph = " ".join(map(describe_audit_method, trust.audits))
    write_page(
        out,
        "page.html",
        SCRIPTS,
        labels=labels,
        series=series,
        table=make_ranking_table(boards if runs else [], runs),
        caveats_of=_caveats,
        task_of=get_task_type,
        curves_of=_curves,
        matrices_of=_matrices,
        summaries=[run.summary for run in shown],
        trust=trust,
        checks=AUDIT_CHECKS,
        methods=paragraph,
        data=make_browser_data(boards, series, include_private_text),
        private=any(result.about.private for run in shown for result in run.results),
        include_private_text=include_private_text,
        drops=DROP_REASONS,
    )


def _curves(entry: LeaderboardEntry) -> list[tuple[str, Curves]]:
    """With the condition's name, if there are several."""
    drawn = []
    for result in entry.run.results:
        if found := compute_curves([record for record in entry.run.instances if record.scenario == result.scenario]):
            drawn.append((result.about.part if entry.result.conditions else "", found))
    return drawn


def _matrices(board: Leaderboard) -> dict[str, list[tuple[LeaderboardEntry, Result]]]:
    """By scenario, each run's result that has a confusion matrix. Both are in the order of the plots."""
    found: dict[str, list[tuple[LeaderboardEntry, Result]]] = {c.standings[0].scenario: [] for c in board.conditions}
    for entry in (board.entry(standing.run) for standing in board.ranking.standings):
        for result in entry.run.results:
            if get_task_type(result.about).has_classes:
                found.setdefault(result.scenario, []).append((entry, result))
    return {scenario: results for scenario, results in found.items() if results}


def _caveats(board: Leaderboard) -> list[str]:
    """But for the decisive ones, which stand under the table."""
    owners: defaultdict[Notice, list[str]] = defaultdict(list)
    for entry in board.entries:
        own = [notice for notice in entry.result.notices if notice.rank != SEVERE]
        of_data = [
            make_warning("data_problem", text=text) for part in entry.run.results for text in part.about.warnings
        ]
        standing = [make_warning("benchmark_caveat", text=text) for text in list_benchmark_caveats(entry.result)]
        for notice in dict.fromkeys([*own, *of_data, *standing]):
            owners[notice].append(entry.label)
    return merge_warnings(
        ("" if len(who) == len(board.entries) else ", ".join(who), notice) for notice, who in owners.items()
    )
