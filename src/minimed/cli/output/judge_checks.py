"""Print the results of the two tests of a jury in the terminal.

An audit gives the judges responses that were altered in known ways. A calibration compares the jury's grades with human
ratings.
"""

from minimed.analysis.judge_checks.audit import Audit
from minimed.analysis.judge_checks.calibration import Calibration
from minimed.cli.output.tables import print_text, show_table
from minimed.formatting import format_interval, format_signed, pluralize
from minimed.judges.perturbations import AUDIT_CHECKS


def show_audit(audit: Audit) -> None:
    """Print a table of the checks for each judge, and for a jury of several, followed by the conclusions."""
    print_text(
        f"{audit.scenario}: each altered reply's score minus its base's, on {pluralize(audit.instances, 'instance')}"
    )
    for judge in audit.graders:
        rows = []
        for finding in audit.of(judge):
            expected = "less" if AUDIT_CHECKS[finding.check].must_lower else "no more"
            rows.append(
                [
                    finding.check,
                    expected,
                    finding.n,
                    format_signed(finding.difference),
                    format_interval(finding.ci, "+"),
                    finding.verdict,
                ]
            )
        print_text(f"\n{judge}")
        # ">" aligns a column to the right.
        show_table(["check", "should get", ">n", ">difference", ">95% interval", "verdict"], rows)
    print_text()
    for sentence in audit.conclusions:
        print_text(sentence)


def show_calibration(calibration: Calibration) -> None:
    """Print each run's jury, human and corrected scores, the agreement on each rubric axis, and the conclusions."""
    for result in calibration.results:
        print_text(f"{result.run} on {result.scenario}, with {pluralize(result.raters, 'rater')}")
        scores = [
            ("jury", result.n, result.jury),
            ("humans, on the rated replies", result.rated, result.humans),
            ("corrected: humans, on all", result.n, result.corrected),
        ]
        show_table(
            ["score", ">n", ">mean", ">95% interval"],
            ([title, n, f"{estimate.mean:.3f}", format_interval(estimate.ci)] for title, n, estimate in scores),
        )
        print_text()
        show_table(
            ["axis", ">jury", ">humans", ">bias", ">95% interval", ">kappa", ">raters' kappa"],
            (
                [
                    axis.axis,
                    f"{axis.jury:.2f}",
                    f"{axis.humans:.2f}",
                    format_signed(axis.bias.mean),
                    format_interval(axis.bias.ci, "+"),
                    _format_kappa(axis.kappa),
                    _format_kappa(axis.human_kappa),
                ]
                for axis in result.axes
            ),
        )
        print_text()
    print_text("Kappa is the jury's agreement with a rater, beside that of two raters. 0 is chance, and 1 is perfect.")
    for sentence in calibration.conclusions:
        print_text(sentence)


def _format_kappa(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f}"
