"""Check the regression gate, which decides whether a new run may replace an old one.

With a margin (`--require-no-worse`), it is a non-inferiority test: it passes only if a loss of that size is ruled out.
Without one (`--fail-if-worse`), it passes unless the new run is significantly worse.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real

from minimed.analysis.compare.checks import PairedRecords
from minimed.analysis.compare.inputs import ComparedRun
from minimed.analysis.compare.paired_tests import Difference, add_verdicts, compare_pairs, split_by_run
from minimed.analysis.compare.pairing import SharedScenario
from minimed.errors import InputError
from minimed.formatting import format_interval, format_p_clause, pluralize
from minimed.metrics.metric import get_limits
from minimed.stats.bounds import Interval
from minimed.stats.classification import SCREENING_ESTIMATORS
from minimed.stats.estimator import (
    Estimator,
    Records,
    assume_observed_range,
    loses_scenarios,
    penalize_missing_response,
)
from minimed.stats.sampling import SampleDesign
from minimed.store.results import count_instances
from minimed.types import CUSTOM, Notice, Score
from minimed.warnings import make_warning

MIN_CLUSTERS_WITHOUT_SCALE = 30  # in a smaller sample, the observed range says too little about the possible one
MAX_COPIES = 1000  # no sample size is suggested if it is more than this many times the present one
LABELS = ("old", "new")


@dataclass(frozen=True)
class GateResult:
    """Whether a new run may replace an old one, by one metric on one scenario.

    Attributes:
        scenario: The name of the scenario, or of a group of benchmarks such as "clear".
        metric: The name of the score that was compared.
        margin: The loss that must be ruled out, in the metric's units. It is None with `fail_if_worse`.
        difference: The new run's score minus the old run's.
        ci: The 95% interval of the difference, or None if there is none. With a margin, it also allows for rare losses
            that the sample lacks, so it is wider than the comparison's.
        verdict: "pass", or else "worse" for a clear loss, or "too_small" for too little data to rule the loss out.
        p: The two-sided p-value of the test that the runs score the same.
        needed_instances: For "too_small", roughly how many instances the margin needs, if that can be estimated.
        needed_clusters: The number of independent units, such as patients, among that many instances.
        advice: For "too_small", a sentence on what would let the gate decide.
    """

    scenario: str
    metric: str
    margin: float | None
    difference: float
    ci: tuple[float, float] | None
    verdict: str
    p: float = 1.0
    needed_instances: int | None = None
    needed_clusters: int | None = None
    advice: str = ""

    @property
    def sentence(self) -> str:
        """A sentence that says whether the gate passed, and why."""
        change = f"{self.metric} changes by {self.difference:+.3f}"
        tested = f"{change} ({format_p_clause(self.p)})"
        if self.verdict == "worse":
            return f"Failed on {self.scenario}: the new model is worse. {tested}."
        if self.margin is None:
            return f"Passed on {self.scenario}: {tested}, which is not clearly worse. That does not rule out a loss."
        change += f" ({format_interval(self.ci, '+')})" if self.ci else ""
        loss = f"a loss of {self.margin:g}"
        if self.verdict == "pass":
            return f"Passed on {self.scenario}: {change}, which rules out {loss}."
        return f"Failed on {self.scenario}: the sample is too small to rule out {loss}. {change}. {self.advice}"


def check_gate(shared: SharedScenario, pair: Difference, margin: float | None) -> GateResult:
    """Return the gate's verdict on one scenario. `pair` is the new run's difference from the old one."""
    columns = [result.about.cluster for result in shared.results[0] if result.about.cluster]
    return decide_gate(shared.estimator, shared.all_rows, pair, margin, columns[0] if columns else "")


def decide_gate(
    estimator: Estimator,
    rows: Sequence[PairedRecords],
    pair: Difference,
    margin: float | None,
    cluster_column: str = "",
) -> GateResult:
    """Return the gate's verdict on these rows, each of which has the old run's record and then the new run's."""
    _check_direction_and_margin(estimator.score, margin)
    has_limits = bool(get_limits(estimator.score))
    estimator = assume_observed_range(estimator, (record for row in rows for record in row))
    score = estimator.score
    if loses_scenarios(estimator, [row[0] for row in rows], [row[1] for row in rows]):
        raise InputError(
            f"{pair.scenario}: the new run has no {score.name} on some conditions, since an answer never occurs there. "
            "Gate on sensitivity and specificity instead."
        )
    if score.kind == CUSTOM and any(_has_lost_response(score, row) for row in rows):
        rows = [
            (row[0], penalize_missing_response(score, row[1])) if _has_lost_response(score, row) else row
            for row in rows
        ]
        (pair,) = add_verdicts(score, compare_pairs(pair.scenario, estimator, rows, LABELS))
    verdict = "worse" if pair.verdict == "worse" else "pass"
    result = GateResult(pair.scenario, score.name, margin, pair.difference, pair.ci, verdict, pair.p)
    if margin is None:
        return result
    old, new = split_by_run(estimator, rows)
    failed = replace(result, verdict="worse" if pair.verdict == "worse" else "too_small")
    if not has_limits and not _may_trust_observed_range(pair, old):
        advice = f"{score.name} declares no scale, so few or equal values rule nothing out. Declare its scale."
        return replace(failed, ci=None, advice=advice)
    ci = estimator.bound_change(old, new)
    if _find_worst_loss(score, ci) < margin:
        return replace(result, ci=ci, verdict="pass")
    if failed.verdict == "worse":
        return replace(failed, ci=ci)
    return _add_needed_size(replace(failed, ci=ci), estimator, rows, margin, cluster_column)


def _check_direction_and_margin(score: Score, margin: float | None) -> None:
    """Raise InputError if the score does not say which direction is better, or the margin is outside its scale."""
    if score.higher_is_better is None:
        raise InputError(f"{score.name} does not declare whether higher is better. Declare it, or choose a --metric.")
    low, high = get_limits(score) or (0, math.inf)
    if margin is not None and not (isinstance(margin, Real) and 0 <= margin < high - low):
        raise InputError(
            f"--require-no-worse takes a loss in the units of {score.name}, from 0 and below its whole scale, "
            "such as 0.03 for three points of accuracy."
        )


def _may_trust_observed_range(pair: Difference, records: Records) -> bool:
    """Return whether the observed range may stand in for a scale. That takes a clear gain, or many values."""
    is_large = SampleDesign.from_records(records).n_clusters >= MIN_CLUSTERS_WITHOUT_SCALE
    return pair.verdict == "better" or (is_large and pair.ties < pair.n)


def _has_lost_response(score: Score, row: PairedRecords) -> bool:
    """Return whether the old run has a scored response to this instance, while the new run's is missing or empty."""
    old, new = row
    return old.status == "ok" and old.scores.get(score.name) is not None and new.status != "ok"


def _find_worst_loss(score: Score, ci: Interval) -> float:
    """Return the largest loss that an interval of the new score minus the old one allows."""
    return -ci[0] if score.higher_is_better else ci[1]


def _add_needed_size(
    result: GateResult, estimator: Estimator, rows: Sequence[PairedRecords], margin: float, cluster_column: str
) -> GateResult:
    """Return the result with the size of a sample like this one that would rule out the margin.

    No size would do that if the observed loss itself reaches the margin. The size is then that for two equal runs.
    """
    old, new = split_by_run(estimator, rows)
    loses_margin = _find_worst_loss(estimator.score, (result.difference, result.difference)) >= margin
    copies = _find_needed_copies(estimator, old, old if loses_margin else new, margin)
    if copies is None:
        return replace(result, advice="No practical number of notes would do. Choose a larger margin.")
    n_clusters = SampleDesign.from_records([row[0] for row in rows]).n_clusters
    instances, clusters = _round_up(copies * count_instances(row[0] for row in rows)), _round_up(copies * n_clusters)
    size = pluralize(instances, "note") + (f" from {pluralize(clusters, cluster_column)}" if cluster_column else "")
    opening = "Even two equal runs would need" if loses_margin else "With results like these, it needs"
    return replace(result, needed_instances=instances, needed_clusters=clusters, advice=f"{opening} about {size}.")


def _find_needed_copies(estimator: Estimator, old: Records, new: Records, margin: float) -> float | None:
    """Return how many times as large the sample must be to pass, or None if it passes already or hardly ever would."""

    def would_pass(copies: float) -> bool:
        return _find_worst_loss(estimator.score, estimator.bound_change(old, new, copies)) < margin

    too_few, enough = 1.0, float(MAX_COPIES)
    if would_pass(too_few) or not would_pass(enough):
        return None
    while enough > 1.02 * too_few:
        middle = math.sqrt(too_few * enough)
        too_few, enough = (too_few, middle) if would_pass(middle) else (middle, enough)
    return enough


def _round_up(size: float) -> int:
    """Round a sample size up to two significant figures."""
    step: int = 10 ** max(0, len(str(int(size))) - 2)
    return math.ceil(size / step) * step


def find_gate_warnings(
    shared: SharedScenario, gated: Collection[str], field_pairs: Sequence[Difference]
) -> Iterator[Notice]:
    """Warn about each field and screening figure that is clearly worse although it is not among the `gated` metrics.

    Also warn if the gate had to guess the range of this scenario's metric.
    """
    if not get_limits(shared.estimator.score):
        yield make_warning("gate_without_scale", shared.estimator.score.name)
    for pair in field_pairs:
        if pair.scenario == shared.name and pair.verdict == "worse" and pair.metric not in gated:
            yield make_warning("ungated_figure_worse", f"{pair.metric} ({pair.difference:+.3f})")
    if not all(result.about.positive for result in shared.results[0]):
        return
    for estimator in SCREENING_ESTIMATORS:
        if estimator.score.name in gated:
            continue
        for pair in add_verdicts(estimator.score, compare_pairs(shared.name, estimator, shared.all_rows, LABELS)):
            if pair.verdict == "worse":
                yield make_warning("ungated_figure_worse", f"{pair.metric} ({pair.difference:+.3f})")


def find_stored_responses(new: ComparedRun) -> Iterator[Notice]:
    """Warn if some of the new run's responses were stored earlier, since the model may have changed since then."""
    model = new.summary.model
    if stored := model.from_cache + model.from_folder:
        yield make_warning("gate_on_stored_responses", f"{stored:,} of {stored + model.received:,}")
