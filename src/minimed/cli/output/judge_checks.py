"""Print the results of an audit and of a calibration."""

from minimed.formatting import pluralize
from minimed.judge_checks.audit import Audit, make_audit_tables
from minimed.judge_checks.calibration import Calibration, make_calibration_tables
from minimed.judge_checks.fact_audit import FactAudit
from minimed.judge_checks.fact_calibration import FactCalibration
from minimed.render.terminal import print_tables, print_text


def show_audit(audit: Audit | FactAudit) -> None:
    """Print a table of the checks for each judge, and for a jury of several, followed by the conclusions."""
    if isinstance(audit, FactAudit):
        print_tables(*audit.make_tables())
    else:
        instances = pluralize(audit.instances, "instance")
        print_text(f"{audit.scenario}: each altered reply's score minus its base's, on {instances}\n")
        print_tables(*make_audit_tables(audit))
    print_text("", *audit.conclusions)


def show_calibration(calibration: Calibration | FactCalibration) -> None:
    """Print each run's jury, human and corrected scores, the agreement on each rubric axis, and the conclusions."""
    if isinstance(calibration, FactCalibration):
        print_tables(*calibration.make_tables())
    else:
        print_tables(*(table for result in calibration.results for table in make_calibration_tables(result)))
    print_text("", *calibration.conclusions)
