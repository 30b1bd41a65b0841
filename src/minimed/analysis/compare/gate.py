"""Whether a new run is surely no worse than an old one, by a margin."""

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
    """The new run minus the old."""

    scenario: str
    metric: str
    margin: float
    difference: float
    ci: tuple[float, float]
    verdict: str  # "pass", "worse" or "too_small"

    @property
    def sentence(self) -> str:
        change = f"{self.metric} changes by {self.difference:+.3f} ({format_interval(self.ci, '+')})"
        loss = f"a loss of {self.margin:g}"
        return {
            "pass": f"Passed on {self.scenario}: {change}, which rules out {loss}.",
            "worse": f"Failed on {self.scenario}: the new model is worse. {change}.",
            "too_small": f"Failed on {self.scenario}: the sample is too small to rule out {loss}. {change}.",
        }[self.verdict]


def check_gate(estimator: Estimator, rows: Sequence[PairedRecords], pair: Difference, margin: float) -> GateResult:
    score = estimator.score
    _check_direction_and_margin(score, margin)
    old, new = split_by_run(estimator, rows)
    # Runs that agree on a few instances have an interval of no width. So one gain and one loss join the sample.
    step = estimator.compute_step([*old, *new])
    padded = estimator.make_design(old).estimate_mean(
        subtract_pairwise(estimator.list_values(old), estimator.list_values(new)), (-step, step), 1
    )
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
    if score.higher_is_better is None:
        raise InputError(f"{score.name} does not declare whether higher is better. Declare it, or choose a --metric.")
    if not 0 <= margin < (score.scale[1] - score.scale[0] if score.scale else math.inf):
        raise InputError(
            f"--require-no-worse takes a loss in the units of {score.name}, from 0 and below its whole scale, "
            "such as 0.03 for three points of accuracy."
        )
