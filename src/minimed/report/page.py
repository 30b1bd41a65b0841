"""One self-contained page on one or several runs."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from minimed.analysis.audit import audit_of
from minimed.analysis.boards import Board, Entry, boards_of, labels_in
from minimed.analysis.curves import Curves, curves
from minimed.analysis.notices import BACKGROUND, BIASING, DECISIVE, merged
from minimed.judges.checks import CHECKS
from minimed.report.instances import browser_data
from minimed.report.methods import methods, standing_caveats
from minimed.report.rendering import write_page
from minimed.report.table import table_of
from minimed.report.trust import audit_methods, trust_in
from minimed.scenarios.counts import DROPS
from minimed.store.results import Notice, Result
from minimed.store.run import Run

SCRIPTS = ("elements.js", "search.js", "filters.js", "instance.js", "browser.js")


def write_report_page(runs: Sequence[Run], audits: Sequence[Run], out: Path, include_private_text: bool) -> None:
    """With no run of a model, the page is on the audits, and its instances are theirs."""
    shown = runs or audits
    boards = boards_of(shown)
    labels = labels_in(boards)
    series = list(dict.fromkeys(labels))
    trust = trust_in(shown, labels, list(map(audit_of, audits)))
    if runs:
        paragraph = methods(runs, labels, boards, trust.methods(runs))
    else:
        paragraph = " ".join(map(audit_methods, trust.audits))
    write_page(
        out,
        "page.html",
        SCRIPTS,
        labels=labels,
        series=series,
        table=table_of(boards if runs else [], runs),
        caveats_of=_caveats,
        curves_of=_curves,
        matrices_of=_matrices,
        summaries=[run.summary for run in shown],
        trust=trust,
        checks=CHECKS,
        methods=paragraph,
        data=browser_data(boards, series, include_private_text),
        private=any(result.about.private for run in shown for result in run.results),
        include_private_text=include_private_text,
        drops=DROPS,
    )


def _curves(entry: Entry) -> list[tuple[str, Curves]]:
    """With the condition's name, if there are several."""
    drawn = []
    for result in entry.run.results:
        if found := curves([record for record in entry.run.instances if record.scenario == result.scenario]):
            drawn.append((result.about.part if entry.result.conditions else "", found))
    return drawn


def _matrices(board: Board) -> dict[str, list[tuple[Entry, Result]]]:
    """By scenario, each run's result that has a confusion matrix. Both are in the order of the plots."""
    found: dict[str, list[tuple[Entry, Result]]] = {c.standings[0].scenario: [] for c in board.conditions}
    for entry in (board.entry(standing.run) for standing in board.ranking.standings):
        for result in entry.run.results:
            if result.choice:
                found.setdefault(result.scenario, []).append((entry, result))
    return {scenario: results for scenario, results in found.items() if results}


def _caveats(board: Board) -> list[str]:
    """But for the decisive ones, which stand under the table."""
    owners: defaultdict[Notice, list[str]] = defaultdict(list)
    for entry in board.entries:
        own = [notice for notice in entry.result.notices if notice.rank != DECISIVE]
        of_data = [Notice(BIASING, text) for part in entry.run.results for text in part.about.warnings]
        standing = [Notice(BACKGROUND, text) for text in standing_caveats(entry.result)]
        for notice in dict.fromkeys([*own, *of_data, *standing]):
            owners[notice].append(entry.label)
    return merged(("" if len(who) == len(board.entries) else ", ".join(who), notice) for notice, who in owners.items())
