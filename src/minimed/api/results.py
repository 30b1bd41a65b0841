"""The public functions that read finished runs: `compare` and `write_report`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from minimed.errors import InputError, convert_os_errors
from minimed.option_parsers import parse_switch

if TYPE_CHECKING:
    from minimed.results.compare.compare import Comparison
    from minimed.store.run import Run


def compare(
    *runs: Run | str | Path | Iterable[Run | str | Path],
    metric: str | Sequence[str] | None = None,
    require_no_worse: float | None = None,
    fail_if_worse: bool = False,
) -> Comparison:
    """Test whether one run is better than another, on the instances that all the runs share.

    Each difference is a later run minus an earlier one, in the order given. No model is called.

    Args:
        *runs: Two or more complete runs, or a list of them. Each is a `Run`, a run's folder, or a baseline file that
            `minimed export RUN --no-text` wrote.
        metric: The name of the score to compare, or a list of names. For a task with classes, it may also be
            "macro_f1" or a statistic such as "sensitivity". By default, each scenario's main score is used.
        require_no_worse: A margin in the metric's units, such as 0.03. It needs exactly two runs, the old one first.
            The result's `passed` then says whether a loss of that size is ruled out on every metric.
        fail_if_worse: A gate for small samples, in place of a margin. The result's `passed` is then False only if the
            new run is significantly worse on some metric.

    Returns:
        A `Comparison`, with the differences, their intervals and p-values, a leaderboard, and conclusions in words.

    Raises:
        InputError: A run cannot be read or is incomplete, or the runs cannot be compared, as when their data, jury or
            rubric differ. A gate that fails raises nothing.

    Example:
        comparison = minimed.compare("runs/old", "runs/new", require_no_worse=0.03)
        print(comparison.passed, comparison.conclusions)
    """
    from minimed.importers.stored import open_comparable
    from minimed.results.compare.compare import compare_runs

    metrics = [metric] if isinstance(metric, str) else list(metric or ())
    listed = [run for one in runs for run in ([one] if isinstance(one, str) or not isinstance(one, Iterable) else one)]
    with convert_os_errors():
        return compare_runs(
            [open_comparable(run) for run in listed],
            metrics,
            require_no_worse,
            parse_switch("fail_if_worse", fail_if_worse),
        )


def write_report(
    runs: Run | str | Path | Sequence[Run | str | Path],
    out: str | Path | None = None,
    *,
    include_private_text: bool = False,
    metric: str | None = None,
) -> Path:
    """Write a report on one or more runs. By default it is one self-contained HTML page.

    The page also shows what `calibrate` and `audit` found about the runs' judges. Unless `runs` includes an audit,
    matching audits are looked for beside the runs' folders and under runs/.

    Args:
        runs: A complete run, as a `Run` or its folder, or a list of them. The list may include the folders of audits
            and of unit tests.
        out: The file to write. Its ending picks the format: .html for the page, .md, .tex or .csv for the ranked
            table alone, and .svg for the plot of intervals. By default it is report.html in the first run's folder.
        include_private_text: Whether the page may hold the notes, responses, judges' explanations, ids and file names
            of private data, and each instance's groups. By default it leaves them out.
        metric: The score or screening figure by which to rank and plot, such as "sensitivity". A scenario that lacks it
            keeps its main score.

    Returns:
        The path of the file.

    Raises:
        InputError: A run cannot be read or is incomplete, no scenario has `metric`, or `out` has an unknown ending,
            cannot be written, or holds anything but an earlier, unedited report.

    Example:
        path = minimed.write_report(["runs/a", "runs/b"], "report.html")
    """
    from minimed.importers.stored import open_complete_run
    from minimed.report.writing import write_report_file

    with convert_os_errors():
        given = [runs] if isinstance(runs, str) or not isinstance(runs, Sequence) else runs
        opened = [open_complete_run(run) for run in given]
        if not opened:
            raise InputError("Name at least one run.")
        path = Path(out).expanduser() if out else opened[0].folder / "report.html"
        test_runs = [run for run in opened if run.summary.is_unit_test]
        model_runs = [run for run in opened if not (run.summary.is_audit or run.summary.is_unit_test)]
        audits = [run for run in opened if run.summary.is_audit] or _find_matching_audits(model_runs)
        write_report_file(
            model_runs, audits, test_runs, path, parse_switch("include_private_text", include_private_text), metric
        )
    return path


def _find_matching_audits(runs: Sequence[Run]) -> list[Run]:
    """Return the largest audit of each of these runs' juries, from the folders beside the runs and under runs/."""
    from minimed.importers.stored import find_nearby_audits

    # An audit matches a result if it has the same scenario, jury and rubric, which together are `graded_by`.
    juries = {result.graded_by for run in runs for result in run.results if result.jury}
    smallest_first = sorted(find_nearby_audits(runs) if juries else (), key=lambda audit: audit.results[0].n)
    # A later, larger audit replaces an earlier one with the same key.
    return list({key: audit for audit in smallest_first if (key := audit.results[0].graded_by) in juries}.values())
