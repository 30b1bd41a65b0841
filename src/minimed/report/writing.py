"""Write a report: one self-contained page, whose markup is in templates/page.html, or a file for a paper."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from minimed.errors import InputError
from minimed.formatting import join_words
from minimed.judge_checks.audit import summarize_audit
from minimed.judge_checks.page import collect_judge_checks, describe_audit_method
from minimed.report.browser_data import make_browser_data
from minimed.report.jury import link_calibration_tables, make_audit_table
from minimed.report.methods import write_methods
from minimed.report.opening import merge_cards
from minimed.report.overview import make_overview, write_overall_verdict
from minimed.report.overwriting import write_output
from minimed.report.paper import PAPER_FORMATS, list_omissions
from minimed.report.plain_words import Vocabulary
from minimed.report.redaction import redact_run, replace_summary
from minimed.report.rendering import PAGE_SUFFIXES, write_page
from minimed.report.sections import make_section
from minimed.results.compare.grouping import make_leaderboards
from minimed.results.compare.inputs import shorten_names
from minimed.results.compare.leaderboards import list_labels, list_notes, list_warnings
from minimed.results.tables import make_usage_table
from minimed.store.run import Run
from minimed.unit_tests.page import MAX_FAILURES_SHOWN, make_test_grids, mark_changes

log = logging.getLogger("minimed")


# These are joined into one script in this order, and share their top-level names.
PAGE_SCRIPTS = ("scroll_hints.js", "views.js")
SCRIPTS_BEFORE_TASKS, SCRIPTS_AFTER_TASKS = ("elements.js", "search.js"), ("filters.js", "instance.js", "browser.js")


def write_report_file(
    runs: Sequence[Run],
    audits: Sequence[Run],
    test_runs: Sequence[Run],
    out: Path,
    include_private_text: bool,
    metric: str | None,
) -> None:
    """Write an HTML page, or a table or figure for a paper. Only the page can show audits and unit tests."""
    suffix = out.suffix.lower()
    if metric and not runs:
        raise InputError(
            "--metric ranks models' runs, and an audit or a run of unit tests has no ranking. Leave it out."
        )
    if not include_private_text:
        runs = list(map(redact_run, runs))
    if suffix in PAGE_SUFFIXES:
        _write_report_page(runs, audits, test_runs, out, include_private_text, metric)
        return
    if suffix not in PAPER_FORMATS:
        raise InputError(f"{out}: end the report's name in {join_words(['.html', *PAPER_FORMATS], 'or')}.")
    if not runs:
        raise InputError(f"{out}: an audit or a run of unit tests has no table of models. End the name in .html.")
    if test_runs:
        log.warning("The unit tests are left out, since only the .html report shows them.")
    boards = make_leaderboards(runs, metric)
    write_output(out, "report", PAPER_FORMATS[suffix](boards))
    for text in (*list_notes(boards), *list_omissions(boards), *list_warnings(boards, runs)):  # some formats lack room
        log.warning("%s", text)


def _write_report_page(
    runs: Sequence[Run],
    audits: Sequence[Run],
    test_runs: Sequence[Run],
    out: Path,
    include_private_text: bool,
    metric: str | None,
) -> None:
    """Write the report to `out`. If there are only audits, the page describes them and lists their instances."""
    runs, test_runs = _drop_version_hashes(runs), _drop_version_hashes(test_runs)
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
    words = Vocabulary(leaderboards, [judge.name for run in (*runs, *audits) for judge in run.summary.judges])
    # A lone leaderboard's view is the first, so it has the warnings about whole runs.
    whole_runs = runs if len(leaderboards) == 1 else []
    sections = [make_section(board, whole_runs, words) for board in leaderboards if runs]
    overview = make_overview(sections, main_leaderboards, runs) if runs else None
    task_scripts = dict.fromkeys(filter(None, (result.task.script for run in shown for result in run.results)))
    grids = make_test_grids(test_runs, include_private_text)
    write_page(
        out,
        "report",
        "page.html",
        [*PAGE_SCRIPTS, *SCRIPTS_BEFORE_TASKS, *task_scripts, *SCRIPTS_AFTER_TASKS] if shown else PAGE_SCRIPTS,
        titles=distinct_labels or list(dict.fromkeys(one.model for grid in grids for one in grid.models)),
        overview=overview,
        overall=write_overall_verdict(leaderboards) if overview else [],
        words=words,
        grids=grids,
        mark_changes=mark_changes,
        max_failures_shown=MAX_FAILURES_SHOWN,
        labels=labels,
        colours={label: index for index, label in enumerate(distinct_labels)},
        card=merge_cards(leaderboards, [section.card for section in sections], runs) if overview else None,
        sections=sections,
        usage=make_usage_table([run.summary for run in shown], labels),
        judge_checks=judge_checks,
        audit_tables=[
            make_audit_table(audit, "" if runs else labels[index], leaderboards, words)
            for index, audit in enumerate(judge_checks.audits)
        ],
        calibration_tables=[link_calibration_tables(result, leaderboards) for result in judge_checks.calibrations],
        methods=Vocabulary(leaderboards).reword(paragraph),
        data=make_browser_data(leaderboards, distinct_labels, words, include_private_text) if shown else {},
        private=any(result.about.private for run in (*shown, *test_runs) for result in run.results),
        include_private_text=include_private_text,
    )


def _drop_version_hashes(runs: Sequence[Run]) -> list[Run]:
    """Return the runs with shorter labels. The methods and the signatures keep the full names."""
    short, shown = shorten_names(run.summary.model.title for run in runs), []
    for run in runs:
        model = run.summary.model
        labelled = replace(run.summary, model=replace(model, label=short[model.title]))
        shown.append(run if short[model.title] == model.title else replace_summary(run, labelled))
    return shown
