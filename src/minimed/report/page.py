"""Write the HTML report, one self-contained page on one or several runs. Its markup is in templates/page.html."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from minimed.formatting import humanize
from minimed.judge_checks.audit import Audit, make_audit_tables, summarize_audit
from minimed.judge_checks.calibration import make_calibration_tables
from minimed.judge_checks.page import collect_judge_checks, describe_audit_method
from minimed.report.browser_data import make_browser_data
from minimed.report.methods import list_benchmark_warnings, write_methods
from minimed.report.opening import make_opening_card
from minimed.report.overview import make_overview_grid
from minimed.report.overwriting import add_checksum
from minimed.report.paper import format_svg
from minimed.report.plain_words import get_plain_title
from minimed.report.rendering import write_page
from minimed.results.compare.leaderboards import Leaderboard, LeaderboardEntry, list_labels, make_leaderboards
from minimed.results.compare.tables import describe_metric, make_pairs_table
from minimed.results.tables import make_funnel_table, make_jury_table, make_slices_table, make_usage_table
from minimed.store.run import Run
from minimed.store.shown import make_scores_table
from minimed.tables import Cell, Table, stack_tables
from minimed.types import Notice
from minimed.unit_tests.page import MAX_FAILURES_SHOWN, make_test_grids, mark_changes
from minimed.warnings import SEVERE, make_warning, merge_warnings

# These are joined into one script in this order, and share their top-level names.
PAGE_SCRIPTS = ("scroll_hints.js",)
SCRIPTS_BEFORE_TASKS, SCRIPTS_AFTER_TASKS = ("elements.js", "search.js"), ("filters.js", "instance.js", "browser.js")


@dataclass(frozen=True)
class Section:
    """What the page shows of one leaderboard."""

    board: Leaderboard
    title: str
    metric: str
    figure_url: str
    warnings: list[str]
    tables: list[Table]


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
    sections = list(map(_make_section, leaderboards)) if runs else []
    findings = [{one.model: one.finding for one in section.tables if one.finding} for section in sections]
    task_scripts = dict.fromkeys(filter(None, (result.task.script for run in shown for result in run.results)))
    grids = make_test_grids(test_runs, include_private_text)
    write_page(
        out,
        "report",
        "page.html",
        [*PAGE_SCRIPTS, *SCRIPTS_BEFORE_TASKS, *task_scripts, *SCRIPTS_AFTER_TASKS] if shown else PAGE_SCRIPTS,
        titles=distinct_labels or list(dict.fromkeys(one.model for grid in grids for one in grid.models)),
        overview_grid=make_overview_grid(main_leaderboards, runs) if runs else None,
        grids=grids,
        mark_changes=mark_changes,
        max_failures_shown=MAX_FAILURES_SHOWN,
        labels=labels,
        colours={label: index for index, label in enumerate(distinct_labels)},
        card=make_opening_card(leaderboards, runs, findings) if runs else None,
        sections=sections,
        usage=make_usage_table([run.summary for run in shown], labels),
        judge_checks=judge_checks,
        make_audit_table=_make_audit_table,
        make_calibration_tables=make_calibration_tables,
        methods=paragraph,
        data=make_browser_data(leaderboards, distinct_labels, include_private_text) if shown else None,
        private=any(result.about.private for run in (*shown, *test_runs) for result in run.results),
        include_private_text=include_private_text,
    )


def _make_section(board: Leaderboard) -> Section:
    figure = add_checksum("".join(format_svg([board])).encode(), ".svg", "report")
    return Section(
        board,
        board.qualify_name(get_plain_title(board)),
        describe_metric(board),
        f"data:image/svg+xml;base64,{base64.b64encode(figure).decode()}",
        merge_warnings(board.attribute_warnings(_find_minor_warnings)),
        list(_make_tables(board)),
    )


def _make_tables(board: Leaderboard) -> Iterator[Table]:
    """Yield a leaderboard's tables, both those on all its runs and those on one."""
    for run in board.shown_runs:
        main = run.result.main
        slices = replace(make_slices_table([run], main, run.result.slices, "page"), title=f"Slices of {main.name}")
        for table in (make_scores_table("Metrics", [run], "page"), slices, make_funnel_table(run.result)):
            if table.rows:
                yield replace(table, model=run.label, style="panel")
    yield from board.make_task_tables("page")
    for run in board.shown_runs:
        if run.result.jury:
            yield replace(make_jury_table(board.name, run.result.jury, "page"), model=run.label)
    if board.pairs:
        pairs = [(Cell(f"{pair.b} minus {pair.a}"), pair) for pair in board.pairs]
        pairs += [
            (Cell(f"{one.b} minus {one.a}", humanize(one.part)), one) for one in board.compared.pairs_by_condition
        ]
        yield replace(make_pairs_table("Pair", pairs), title="Every pair's difference", is_open=False, style="run")


def _make_audit_table(audit: Audit) -> Table:
    note = (
        f"Replies of known quality, made from the references of {audit.instances} instances. Each figure is the "
        "altered reply's score minus its base's."
    )
    tables = [(table.title, table) for table in make_audit_tables(audit)]
    return replace(stack_tables(f"Audit on {audit.scenario}", tables, "page"), notes=[note])


def _find_minor_warnings(entry: LeaderboardEntry) -> Iterator[Notice]:
    """Yield a run's warnings, except the severe ones, which the opening card has."""
    yield from (warning for warning in entry.result.notices if warning.rank != SEVERE)
    yield from (make_warning("data_problem", text=text) for one in entry.run.results for text in one.about.warnings)
    yield from (make_warning("benchmark_caveat", text=text) for text in list_benchmark_warnings(entry.result))
