"""Check the regression gate, which decides whether a new run may replace an old one.

With a margin (`--require-no-worse`), it is a non-inferiority test: it passes only if a loss of that size is ruled out.
Without one (`--fail-if-worse`), it passes unless the new run is significantly worse.
If no metric is named, either kind also fails if sensitivity, specificity or a field is significantly worse.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real

from minimed.errors import InputError
from minimed.formatting import format_interval, format_p_clause, join_truncated, pluralize
from minimed.graders.grader import get_limits
from minimed.results.compare.checks import PairedRecords
from minimed.results.compare.inputs import ComparedRun
from minimed.results.compare.leaderboards import Leaderboard
from minimed.results.compare.narrowing import UNGRADED, is_graded
from minimed.results.compare.paired_tests import Difference, add_verdicts_together, compare_pairs, split_by_run
from minimed.results.compare.pairing import SharedScenario
from minimed.results.requirements import describe_unscored
from minimed.stats.bounds import MIN_CLUSTERS_WITHOUT_SCALE, Interval
from minimed.stats.estimator import (
    Estimator,
    Records,
    assume_observed_range,
    loses_scenarios,
    penalize_missing_response,
)
from minimed.stats.sampling import SampleDesign
from minimed.store.journal import read_journal
from minimed.store.results import count_instances
from minimed.tasks.choice.screening import SCREENING_ESTIMATORS
from minimed.types import Notice, Score
from minimed.warnings import make_warning

MAX_COPIES = 1000  # no sample size is suggested if it is more than this many times the present one
LABELS = ("old", "new")
ALWAYS_CHECKED = [one for one in SCREENING_ESTIMATORS if one.score.name in ("sensitivity", "specificity")]


# Local weights and imported responses are the same whenever they are asked.
UNCHANGING_MODELS = ("hf/", "helm/", "predictions/", "predictions@")


@dataclass(frozen=True)
class GateResult:
    """Whether a new run may replace an old one, by one metric on one scenario.

    Attributes:
        scenario: The name of the scenario, or of a group of benchmarks such as "clear".
        metric: The name of the score that was compared.
        margin: The loss that must be ruled out, in the metric's units. It is None with `fail_if_worse`, and for
            a figure that is checked beside the main score.
        difference: The new run's score minus the old run's.
        ci: The 95% interval of the difference, or None if there is none. With a margin, it also allows for rare losses
            that the sample lacks, so it is wider than the comparison's.
        verdict: "pass", or else "worse" for a clear loss, or "too_small" for too little data to rule the loss out.
        p: The two-sided p-value of the test that the runs score the same.
        needed_instances: For "too_small", roughly how many instances the margin needs, if that can be estimated.
        needed_clusters: The number of independent units, such as patients, among that many instances.
        advice: For "too_small", a sentence on what would let the gate decide.
        p_holm: The p-value after Holm's correction for the number of scenarios. It decides "worse".
        n: The number of instances that count towards the metric.
        wins: On how many of them the new run did better.
        losses: On how many it did worse.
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
    p_holm: float = 1.0
    n: int = 0
    wins: int = 0
    losses: int = 0

    @property
    def sentence(self) -> str:
        """A sentence that says whether the gate passed, and why."""
        change = f"{self.metric} changes by {self.difference:+.3f}"
        tested = f"{change} ({format_p_clause(self.p_holm)})"
        if self.verdict == "worse":
            return f"Failed on {self.scenario}: the new model is worse. {tested}."
        if self.margin is None:
            counts = f"{self.losses:,} of {pluralize(self.n, 'instance')} got worse and {self.wins:,} got better"
            return f"On {self.scenario}, {counts}, and {tested}. The new run is not shown to be worse."
        change += f" ({format_interval(self.ci, '+')})" if self.ci else ""
        loss = f"a loss of {self.margin:g}"
        if self.verdict == "pass":
            return f"Passed on {self.scenario}: {change}, which rules out {loss}."
        return f"Failed on {self.scenario}: the sample is too small to rule out {loss}. {change}. {self.advice}"


def check_gate(
    boards: Sequence[Leaderboard], margin: float | None, names_metrics: bool
) -> tuple[list[GateResult], list[tuple[str, Notice]]]:
    """Return the gate's verdicts, and its warnings by scenario. If metrics were named, only they can fail it."""
    gate = [_decide_gate(board, margin) for board in boards]
    unscaled = [board for board in boards if margin is not None and not get_limits(board.score)]
    warnings = [(board.name, make_warning("gate_without_scale", board.score.name)) for board in unscaled]
    gated = {check.metric for check in gate}
    for check in _check_other_figures(boards):
        if names_metrics and check.verdict == "worse" and check.metric not in gated:
            warning = make_warning("ungated_figure_worse", metric=check.metric, difference=check.difference)
            warnings.append((check.scenario, warning))
        elif not names_metrics and (check.verdict == "worse" or margin is None):
            gate.append(check)
    return gate, warnings


def _check_other_figures(boards: Sequence[Leaderboard]) -> Iterator[GateResult]:
    """Yield a verdict on each sensitivity, specificity or field that fell, which a main score can hide."""
    pairs = [pair for board in boards for pair in board.field_pairs]
    scenarios: dict[str, SharedScenario] = {}
    for board in boards:  # a scenario has a leaderboard for each metric
        scenarios.setdefault(board.name, board.shared)
    screenings = [one for one in scenarios.values() if all(result.about.positive for result in one.results[0])]
    for estimator in ALWAYS_CHECKED:
        found = [compare_pairs(shared.name, estimator, shared.all_rows, LABELS) for shared in screenings]
        pairs += [pair for tested in add_verdicts_together([estimator.score] * len(found), found) for pair in tested]
    return (_decide_by_test(pair) for pair in pairs if pair.difference < 0)


def _decide_by_test(pair: Difference) -> GateResult:
    """Fail only a run that the paired test, in paired_tests.py, calls worse."""
    verdict = "worse" if pair.verdict == "worse" else "pass"
    result = GateResult(pair.scenario, pair.metric, None, pair.difference, pair.ci, verdict, pair.p)
    return replace(result, p_holm=pair.p_holm, n=pair.n, wins=pair.wins, losses=pair.losses)


def _decide_gate(board: Leaderboard, margin: float | None) -> GateResult:
    """Return the gate's verdict on one scenario."""
    (pair,), rows = board.pairs, board.shared.all_rows
    estimator = assume_observed_range(board.shared.estimator, (record for row in rows for record in row))
    score = estimator.score
    if loses_scenarios(estimator, [row[0] for row in rows], [row[1] for row in rows]):
        raise InputError(
            f"{pair.scenario}: the new run has no {score.name} on some conditions, since an answer never occurs there. "
            "Gate on sensitivity and specificity instead."
        )
    result = replace(_decide_by_test(pair), margin=margin)
    if margin is None:
        return result
    old, new = split_by_run(estimator, rows)
    failed = replace(result, verdict="worse" if pair.verdict == "worse" else "too_small")
    if not get_limits(board.score) and not _may_trust_observed_range(pair, old):
        advice = f"{score.name} declares no scale, so few or equal values rule nothing out. Declare its scale."
        return replace(failed, ci=None, advice=advice)
    ci = estimator.bound_change(old, new)
    if _rules_out(score, ci, margin):
        return replace(result, ci=ci, verdict="pass")
    if failed.verdict == "worse":
        return replace(failed, ci=ci)
    return _add_needed_size(replace(failed, ci=ci), estimator, board.shared, margin)


def validate_gate(shared: SharedScenario, margin: float | None, names_metrics: bool) -> None:
    """Raise InputError if the score cannot decide a gate, or the margin is outside its scale."""
    score = shared.estimator.score
    if score.higher_is_better is None:
        raise InputError(f"{score.name} does not declare whether higher is better. Declare it, or choose a --metric.")
    low, high = get_limits(score) or (0, math.inf)
    if margin is not None and not (isinstance(margin, Real) and 0 <= margin < high - low):
        raise InputError(
            f"--require-no-worse takes a loss in the units of {score.name}, from 0 and below its whole scale, "
            "such as 0.03 for three points of accuracy."
        )
    if score.ignores and not names_metrics:
        raise InputError(
            f"{shared.name}: {score.name} does not check {score.ignores}, so a worse run could pass. "
            f"To gate on it all the same, add --metric {score.name}."
        )


def _may_trust_observed_range(pair: Difference, records: Records) -> bool:
    """Return whether the observed range may stand in for a scale. That takes a clear gain, or many values."""
    is_large = SampleDesign.from_records(records).n_clusters >= MIN_CLUSTERS_WITHOUT_SCALE
    return pair.verdict == "better" or (is_large and pair.ties < pair.n)


def _rules_out(score: Score, ci: Interval, margin: float) -> bool:
    """Return whether every loss in an interval of the new score minus the old one is smaller than the margin."""
    return (-ci[0] if score.higher_is_better else ci[1]) < margin


def _add_needed_size(result: GateResult, estimator: Estimator, shared: SharedScenario, margin: float) -> GateResult:
    """Return the result with the size of a sample like this one that would rule out the margin.

    No size would do that if the observed loss itself reaches the margin. The size is then that for two equal runs.
    """
    rows = shared.all_rows
    old, new = split_by_run(estimator, rows)
    loses_margin = not _rules_out(estimator.score, (result.difference, result.difference), margin)
    copies = _find_needed_copies(estimator, old, old if loses_margin else new, margin)
    if copies is None:
        return replace(result, advice="No practical number of notes would do. Choose a larger margin.")
    n_clusters = SampleDesign.from_records([row[0] for row in rows]).n_clusters
    instances, clusters = _round_up(copies * count_instances(row[0] for row in rows)), _round_up(copies * n_clusters)
    cluster_column = next((result.about.cluster for result in shared.results[0] if result.about.cluster), "")
    size = pluralize(instances, "note") + (f" from {pluralize(clusters, cluster_column)}" if cluster_column else "")
    opening = "Even two equal runs would need" if loses_margin else "With results like these, it needs"
    return replace(result, needed_instances=instances, needed_clusters=clusters, advice=f"{opening} about {size}.")


def _find_needed_copies(estimator: Estimator, old: Records, new: Records, margin: float) -> float | None:
    """Return how many times as large the sample must be to pass, or None if it passes already or hardly ever would."""

    def would_pass(copies: float) -> bool:
        return _rules_out(estimator.score, estimator.bound_change(old, new, copies), margin)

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


def require_new_responses(old: ComparedRun, new: ComparedRun) -> None:
    """Raise InputError if the new run is the old one, or its responses may not show its model as it is today."""
    before, model = old.summary.model, new.summary.model
    if new.has_text and model.name in read_journal(new.folder).being_refreshed:
        raise InputError(f"{new.folder}: its latest run has not finished. Run its command again to resume it.")
    is_same = model.execution_id and model.execution_id == before.execution_id
    if is_same or old.folder.resolve() == new.folder.resolve():
        raise InputError(
            f"{old.folder} and {new.folder} are one run, so a gate would check nothing. "
            "Run the model again with --fresh and another --out, and give that folder second."
        )
    stored = model.from_cache + model.from_folder
    if not stored or model.is_trivial or model.name.startswith(UNCHANGING_MODELS):
        return
    # A resumed run finished by itself. If it had as many responses as the old run already, they may be that run's.
    old_requests = {(r.scenario, r.prompt or r.id, r.trial) for record in old.instances for r in record.asked}
    was_resumed = model.received and not model.from_cache and stored < len(old_requests)
    if not (model.is_fresh or was_resumed):
        raise InputError(
            f"{new.folder}: {stored:,} of its {stored + model.received:,} responses were stored earlier, so a gate "
            "would not check the model as it is now. Run its command again with --fresh."
        )


def require_coverage(old: ComparedRun, new: ComparedRun) -> None:
    """Raise InputError unless the new run has every benchmark and instance of the old one. Both must be aligned."""
    names = {result.scenario for result in new.results}
    if lacking := [result.scenario for result in old.results if result.scenario not in names]:
        raise InputError(f"{new.folder} lacks {join_truncated(lacking)}. A gate needs all of the old run's benchmarks.")
    ids = {(record.scenario, record.id) for record in new.instances}
    if missing := count_instances(record for record in old.instances if (record.scenario, record.id) not in ids):
        raise InputError(
            f"{new.folder} lacks {missing:,} of the old run's {pluralize(count_instances(old.instances), 'instance')}, "
            "and a gate needs them all. Run it on the same data, with the old run's --subset and --limit."
        )


def cover_old_scores(shared: SharedScenario) -> SharedScenario:
    """Return the scenario with the worst custom score for each response that only the new run lacks.

    Raise InputError if the new run has a response but no score for an instance that the old run has one for.
    """
    ungraded = zip((omitted.get(UNGRADED, []) for omitted in shared.omitted), shared.results, strict=True)
    if lost := count_instances(old for rows, (result, _) in ungraded for old, _ in rows if is_graded(old, result)):
        raise InputError(
            f"{shared.name}: the judges' verdicts on the new run are invalid on {pluralize(lost, 'instance')} where "
            "the old run has a grade, which could hide a loss. Grade both with other judges (minimed score RUN "
            "--judge MODEL), or choose another --metric."
        )
    score = assume_observed_range(shared.estimator, (record for row in shared.all_rows for record in row)).score

    def penalize(row: PairedRecords) -> PairedRecords:
        old, new = row
        is_scored = old.scores.get(score.name) is not None
        is_lost = is_scored and (old.status == "ok" or new.scores[score.name] is None)
        return (old, penalize_missing_response(score, new)) if is_lost else row

    shared = replace(shared, rows_by_scenario=[list(map(penalize, rows)) for rows in shared.rows_by_scenario])
    scored = [new for old, new in shared.all_rows if old.scores.get(score.name) is not None]
    if unscored := describe_unscored(score, scored):
        raise InputError(f"{shared.name}: the new run has {unscored}, or choose another --metric.")
    return shared
