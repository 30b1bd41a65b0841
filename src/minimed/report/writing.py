"""Write a report in the format that the output file's suffix names."""

import logging
from collections.abc import Sequence
from pathlib import Path

from minimed.errors import InputError
from minimed.formatting import join_words
from minimed.report.overwriting import write_output
from minimed.report.page import write_report_page
from minimed.report.paper import PAPER_FORMATS, list_omissions
from minimed.report.redaction import redact_run
from minimed.report.rendering import PAGE_SUFFIXES
from minimed.results.compare.grouping import make_leaderboards
from minimed.results.compare.leaderboards import list_notes, list_warnings
from minimed.store.run import Run

log = logging.getLogger("minimed")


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
        write_report_page(runs, audits, test_runs, out, include_private_text, metric)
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
