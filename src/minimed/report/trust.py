"""What is known of the runs' juries: their audits and their calibrations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from minimed.analysis.audit import Audit
from minimed.analysis.calibration import PROMISE, sentence_between, sentence_on
from minimed.errors import counted, listed
from minimed.figures import estimate_in_words
from minimed.store.calibrations import Calibrated, fingerprint_of, read_calibration
from minimed.store.run import Run
from minimed.types import JURY


@dataclass(frozen=True)
class Trust:
    audits: Sequence[Audit]
    calibrated: Sequence[Calibrated]  # under the report's labels
    conclusions: Sequence[str]

    def methods(self, runs: Sequence[Run]) -> Iterator[str]:
        juries = {result.graded_by for run in runs for result in run.results}
        yield from (audit_methods(a) for a in self.audits if (a.scenario, a.jury, a.rubric) in juries)
        yield from map(_calibration_methods, self.calibrated)


def trust_in(runs: Sequence[Run], labels: Sequence[str], audits: Sequence[Audit]) -> Trust:
    kept = list(map(read_calibration, runs))
    named = {fingerprint_of(run): label for run, label, own in zip(runs, labels, kept, strict=True) if own.results}
    results = [replace(result, run=label) for label, own in zip(labels, kept, strict=True) for result in own.results]
    # A difference stands with the later run, and holds only while the earlier one has its calibration too.
    pairs = [replace(p, a=named[p.a], b=named[p.b]) for own in kept for p in own.comparisons if p.a in named]
    sentences = [*map(sentence_on, results), *map(sentence_between, pairs), PROMISE]
    return Trust(audits, results, sentences if results else [])


def audit_methods(audit: Audit) -> str:
    findings = audit.of(JURY)
    outcomes = []
    for verdict, words in (("pass", "passed"), ("fail", "failed"), ("unclear", "had too few pairs on")):
        if checks := [finding.check for finding in findings if finding.verdict == verdict]:
            outcomes.append(f"{words} {listed(checks)}")
    return (
        f"We audited the jury on altered references of {counted(audit.instances, 'instance')} of {audit.scenario}, "
        f"by the 95% intervals of paired differences. It {'; it '.join(outcomes)}."
    )


def _calibration_methods(result: Calibrated) -> str:
    return (
        f"On {result.scenario}, {counted(result.raters, 'rater')} graded {result.rated:,} of the {result.n:,} replies "
        f"of {result.run}. "
        "Taking these as a random sample, prediction-powered inference with a tuned weight (PPI++) puts the raters' "
        f"mean over all replies at {estimate_in_words(result.corrected.mean, result.corrected.ci)}."
    )
