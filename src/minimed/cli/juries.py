"""Audits and calibrations in the terminal."""

from minimed.analysis.audit import Audit
from minimed.analysis.calibration import Calibration
from minimed.cli.tables import say, show_table
from minimed.errors import counted
from minimed.figures import interval, signed
from minimed.judges.checks import CHECKS


def show_audit(audit: Audit) -> None:
    say(f"{audit.scenario}: each altered reply's score minus its base's, on {counted(audit.instances, 'instance')}")
    for judge in audit.graders:
        rows = []
        for found in audit.of(judge):
            wanted = "less" if CHECKS[found.check].must_lower else "no more"
            rows.append(
                [found.check, wanted, found.n, signed(found.difference), interval(found.ci, "+"), found.verdict]
            )
        say(f"\n{judge}")
        show_table(["check", "should get", ">n", ">difference", ">95% interval", "verdict"], rows)
    say()
    for sentence in audit.conclusions:
        say(sentence)


def show_calibration(calibration: Calibration) -> None:
    for result in calibration.results:
        say(f"{result.run} on {result.scenario}, with {counted(result.raters, 'rater')}")
        scores = [
            ("jury", result.n, result.jury),
            ("humans, on the rated replies", result.rated, result.humans),
            ("corrected: humans, on all", result.n, result.corrected),
        ]
        show_table(
            ["score", ">n", ">mean", ">95% interval"], ([t, n, f"{e.mean:.3f}", interval(e.ci)] for t, n, e in scores)
        )
        say()
        show_table(
            ["axis", ">jury", ">humans", ">bias", ">95% interval", ">kappa", ">raters' kappa"],
            (
                [
                    a.axis,
                    f"{a.jury:.2f}",
                    f"{a.humans:.2f}",
                    signed(a.bias.mean),
                    interval(a.bias.ci, "+"),
                    _kappa(a.kappa),
                    _kappa(a.human_kappa),
                ]
                for a in result.axes
            ),
        )
        say()
    say("Kappa is the jury's agreement with a rater, beside that of two raters. 0 is chance, and 1 is perfect.")
    for sentence in calibration.conclusions:
        say(sentence)


def _kappa(value: float | None) -> str:
    return "none" if value is None else f"{value:.2f}"
