"""Collect the audits and calibrations of the runs' juries, and describe them for the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from minimed.errors import InputError
from minimed.formatting import format_estimate, humanize, join_words, pluralize
from minimed.judge_checks.audit import Audit
from minimed.judge_checks.calibration import describe_calibration
from minimed.store.calibrations import CalibrationResult, make_run_fingerprint, read_calibration
from minimed.store.run import Run
from minimed.types import JURY


@dataclass(frozen=True)
class JudgeChecks:
    """The evidence that a report has on whether its juries can be trusted."""

    audits: Sequence[Audit]
    calibrations: Sequence[CalibrationResult]  # each names its run by the report's label
    conclusions: Sequence[str]  # of the calibrations; the last is a general note

    def describe_methods(self, runs: Sequence[Run]) -> Iterator[str]:
        """Yield the methods text for each audit of a jury that these runs used, and for each calibration."""
        juries = {result.graded_by for run in runs for result in run.results}  # each scenario, jury and rubric
        matching = (audit for audit in self.audits if (audit.scenario, audit.jury, audit.rubric) in juries)
        yield from map(describe_audit_method, matching)
        yield from map(_describe_calibration_method, self.calibrations)


def collect_judge_checks(runs: Sequence[Run], labels: Sequence[str], audits: Sequence[Audit]) -> JudgeChecks:
    """Read each run's stored calibration, and return those together with the audits.

    A stored calibration names runs by a fingerprint, which is replaced here by the run's label in the report.
    """
    if folder := next((audit.folder for audit in audits if not audit.jury), ""):
        raise InputError(f"{folder}: is an audit of `facts`, which has no report. Repeat its command to see it again.")
    calibrations = list(map(read_calibration, runs))
    labels_by_fingerprint = {
        make_run_fingerprint(run): label
        for run, label, calibration in zip(runs, labels, calibrations, strict=True)
        if calibration.results
    }
    results = [
        replace(result, run=label)
        for label, calibration in zip(labels, calibrations, strict=True)
        for result in calibration.results
    ]
    # A difference is stored with its second run, `b`. It is shown only if run `a` is here with a valid calibration.
    pairs = [
        replace(pair, a=labels_by_fingerprint[pair.a], b=labels_by_fingerprint[pair.b])
        for calibration in calibrations
        for pair in calibration.comparisons
        if pair.a in labels_by_fingerprint
    ]
    return JudgeChecks(audits, results, describe_calibration(results, pairs) if results else [])


def describe_audit_method(audit: Audit) -> str:
    """Return the methods text for an audit: how it was done, and which checks the jury passed or failed."""
    findings = audit.of(JURY)
    outcomes = []
    for verdict, words in (("pass", "passed"), ("fail", "failed"), ("unclear", "had too few pairs on")):
        if checks := [f'"{humanize(finding.check)}"' for finding in findings if finding.verdict == verdict]:
            outcomes.append(f"{words} {join_words(checks)}")
    return (
        f"We audited the jury on altered references of {pluralize(audit.instances, 'instance')} of {audit.scenario}, "
        f"by the 95% intervals of paired differences. It {'; it '.join(outcomes)}."
    )


def _describe_calibration_method(result: CalibrationResult) -> str:
    corrected = format_estimate(result.corrected.mean, result.corrected.ci)
    return (
        f"On {result.scenario}, {pluralize(result.raters, 'rater')} graded {result.rated:,} of the {result.n:,} "
        f"responses of {result.run}. Taking these as a random sample, prediction-powered inference with a tuned weight "
        f"(PPI++) puts the raters' mean over all responses at {corrected}."
    )
