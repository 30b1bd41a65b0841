"""Check the gate of `--require-no-worse`: whether a new run is no worse than an old one, within a margin.

This is a non-inferiority test. The gate passes only if the 95% interval rules out a loss as large as the margin.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from minimed.analysis.compare.checks import PairedRecords
from minimed.analysis.compare.paired_tests import Difference, split_by_run, subtract_pairwise
from minimed.errors import InputError
from minimed.formatting import format_interval
from minimed.stats.estimator import Estimator
from minimed.stats.inference import compute_half_width
from minimed.types import Score


@dataclass(frozen=True)
class GateResult:
    """Whether a new run is no worse than an old one on one scenario, within a margin.

    Attributes:
        scenario: The name of the scenario, or of a group of benchmarks such as "clear".
        metric: The name of the score that was compared.
        margin: The loss that must be ruled out, in the metric's units.
        difference: The new run's score minus the old run's.
        ci: The 95% interval of the difference, widened so that equal scores on a few instances cannot pass.
        verdict: "pass" if the loss is ruled out. If not, "worse" for a clear loss, or "too_small" for too little data.
    """

    scenario: str
    metric: str
    margin: float
    difference: float
    ci: tuple[float, float]
    verdict: str

    @property
    def sentence(self) -> str:
        """A sentence that says whether the gate passed, and why."""
        change = f"{self.metric} changes by {self.difference:+.3f} ({format_interval(self.ci, '+')})"
        loss = f"a loss of {self.margin:g}"
        return {
            "pass": f"Passed on {self.scenario}: {change}, which rules out {loss}.",
            "worse": f"Failed on {self.scenario}: the new model is worse. {change}.",
            "too_small": f"Failed on {self.scenario}: the sample is too small to rule out {loss}. {change}.",
        }[self.verdict]


def check_gate(estimator: Estimator, rows: Sequence[PairedRecords], pair: Difference, margin: float) -> GateResult:
    """Return whether a loss of `margin` can be ruled out. `pair` is the new run's difference from the old one.

    Runs with equal scores on a few instances would have an interval of no width, and would pass. So a t interval is
    computed with two made-up differences added, +step and -step. The step is 1 for a proportion, and otherwise a
    quarter of the scale. The gate's interval covers both this interval and the pair's.
    """
    score = estimator.score
    _check_direction_and_margin(score, margin)
    old, new = split_by_run(estimator, rows)
    step = estimator.compute_plausible_change([*old, *new])
    changes = subtract_pairwise(estimator.list_values(old), estimator.list_values(new))
    padded = estimator.make_sample_design(old).estimate_mean(changes, extras=(-step, step), extra_weight=1)
    bounds = [padded.mean - compute_half_width(padded), padded.mean + compute_half_width(padded), *(pair.ci or ())]
    scale_width = score.scale[1] - score.scale[0] if score.scale else math.inf
    low, high = max(-scale_width, min(bounds)), min(scale_width, max(bounds))
    worst_loss, least_loss = (-low, -high) if score.higher_is_better else (high, low)
    verdict = "too_small"
    if worst_loss < margin:
        verdict = "pass"
    elif least_loss > 0 or pair.verdict == "worse":
        verdict = "worse"
    return GateResult(pair.scenario, score.name, margin, pair.difference, (low, high), verdict)


def _check_direction_and_margin(score: Score, margin: float) -> None:
    """Raise InputError if the score does not say which direction is better, or the margin is outside its scale."""
    if score.higher_is_better is None:
        raise InputError(f"{score.name} does not declare whether higher is better. Declare it, or choose a --metric.")
    if not 0 <= margin < (score.scale[1] - score.scale[0] if score.scale else math.inf):
        raise InputError(
            f"--require-no-worse takes a loss in the units of {score.name}, from 0 and below its whole scale, "
            "such as 0.03 for three points of accuracy."
        )
