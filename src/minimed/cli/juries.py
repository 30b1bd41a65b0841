"""Audits and calibrations in the terminal."""

from minimed.analysis.audit import Audit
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
