"""What finished runs show."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from minimed.errors import InputError, convert_os_errors

if TYPE_CHECKING:
    from minimed.analysis.compare.compare import Comparison
    from minimed.store.run import Run


def compare(*runs: Run | str | Path, metric: str | None = None, require_no_worse: float | None = None) -> Comparison:
    """Each later run minus each earlier one, on the main metric unless another is named."""
    from minimed.analysis.compare.compare import compare_runs
    from minimed.importers.stored import open_comparable

    with convert_os_errors():
        return compare_runs([open_comparable(run) for run in runs], metric, margin=require_no_worse)


def write_report(
    runs: Run | str | Path | Sequence[Run | str | Path],
    out: str | Path | None = None,
    *,
    include_private_text: bool = False,
) -> Path:
    """One HTML page on a run or a list of runs, with their juries' audits and calibrations. Returns its path.

    An `out` that ends in .md, .tex or .csv gets the ranked table instead, and one in .svg the interval plot.
    """
    from minimed.importers.stored import open_complete
    from minimed.report.writing import write_report_file

    with convert_os_errors():
        given = [runs] if isinstance(runs, str) or not isinstance(runs, Sequence) else runs
        opened = [open_complete(run) for run in given]
        if not opened:
            raise InputError("Name at least one run.")
        path = Path(out).expanduser() if out else opened[0].folder / "report.html"
        model_runs = [run for run in opened if not run.summary.is_audit]
        audits = [run for run in opened if run.summary.is_audit] or _find_matching_audits(model_runs)
        write_report_file(model_runs, audits, path, include_private_text)
    return path


def _find_matching_audits(runs: Sequence[Run]) -> list[Run]:
    """The largest audit of each of their juries that can be found beside them."""
    from minimed.importers.stored import find_nearby_audits

    juries = {result.graded_by for run in runs for result in run.results if result.jury}
    smallest_first = sorted(find_nearby_audits(runs) if juries else (), key=lambda audit: audit.results[0].n)
    return list({key: audit for audit in smallest_first if (key := audit.results[0].graded_by) in juries}.values())
