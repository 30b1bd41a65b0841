"""Compare the judge of `facts` with a clinician's marks, and correct a run's share of supported statements."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from minimed.errors import InputError
from minimed.facts.grader import SUPPORTED_SHARE
from minimed.facts.questions import UNCHECKED
from minimed.formatting import format_estimate, pluralize
from minimed.judge_checks.fact_audit import estimate_share, is_flagged
from minimed.judge_checks.fact_marks import Marks, list_checked_records, list_keyed_statements, read_marks
from minimed.judge_checks.ppi import MIN_RATINGS, NONRANDOM_SAMPLE_P, RatedItem, estimate_ppi, tune_weight
from minimed.judge_checks.ratings import Source
from minimed.results.subgroups import compute_gap_p_value
from minimed.stats.inference import ALPHA, RESAMPLES
from minimed.store.figures import Estimate
from minimed.store.results import Record, Result, get_estimate, get_score
from minimed.store.run import Run
from minimed.tables import MEAN, Column, N, Table

NOTE = (
    "Sensitivity is the share of unsupported statements that the judge flagged, and specificity the share of supported "
    "ones that it passed. The figures hold for this clinician, and only if the marked responses are a random sample."
)
Comparison = tuple[Record, bool, bool]  # a statement's record, whether it is unsupported, and whether the judge agreed


@dataclass(frozen=True, kw_only=True)
class MarkedResult:
    """A clinician's marks on one run and scenario. A share of supported statements is a mean over responses.

    Attributes:
        scenario: The name of the scenario.
        run: The run's label.
        n: The number of responses in the run.
        rated: The number of responses whose statements were all marked.
        statements: How many of their statements were marked yes or no.
        unsupported: How many were marked no.
        unchecked: How many the judge left unchecked. Each counts as a disagreement.
        sensitivity: The share of the unsupported statements that the judge flagged, or None if there were none.
        specificity: The share of the supported statements that it passed, or None if there were none.
        kappa: Cohen's kappa between the judge and the clinician, or None if both always gave the same one answer.
        jury: The run's score `supported`.
        humans: That share by the marks alone.
        corrected: The share that the clinician would have found in the whole run, from the marks and the judge.
    """

    scenario: str
    run: str
    n: int
    rated: int
    statements: int
    unsupported: int
    unchecked: int
    sensitivity: Estimate | None
    specificity: Estimate | None
    kappa: Estimate | None
    jury: Estimate
    humans: Estimate
    corrected: Estimate


def make_marks_table(result: MarkedResult) -> Table:
    rows = [
        ["sensitivity", result.unsupported, "statements", result.sensitivity],
        ["specificity", result.statements - result.unsupported, "statements", result.specificity],
        ["kappa", result.statements, "statements", result.kappa],
        ["supported, by the judge", result.n, "responses", result.jury],
        ["supported, by the marks", result.rated, "responses", result.humans],
        ["supported, corrected", result.n, "responses", result.corrected],
    ]
    title = f"A clinician's marks on {result.run}, on {result.scenario}"
    return Table(title, [Column("Figure"), N, Column("Of"), MEAN], rows)


def compare_marks(
    runs: Sequence[Run], labels: Sequence[str], sources: Sequence[Source]
) -> tuple[list[MarkedResult], list[str], list[str]]:
    """Return the figures for each run and scenario, the conclusions and the warnings."""
    parts = [(label, *part) for run, label in zip(runs, labels, strict=True) for part in list_checked_records(run)]
    marks = read_marks(sources, {key for *_, records in parts for one in records for key in list_keyed_statements(one)})
    warnings: list[str] = []
    results = [_calibrate_result(*part, marks, warnings) for part in parts]
    conclusions = [
        f"On {one.scenario}, the clinician would have given {one.run} "
        f"{format_estimate(one.corrected.mean, one.corrected.ci)} for supported, where the judge gave "
        f"{one.jury.mean:.3f}."
        for one in results
    ]
    return results, [*conclusions, NOTE], warnings


def _calibrate_result(
    label: str, result: Result, records: Sequence[Record], marks: Marks, warnings: list[str]
) -> MarkedResult:
    """Return the figures for one run and scenario, and add to the warnings."""
    rated, with_claims, items, silent = [], [], [], []
    compared: list[Comparison] = []
    partly_marked = unchecked = 0
    for record in records:
        statements, cluster, share = list_keyed_statements(record), record.cluster or record.prompt, None
        if not statements:
            silent.append(cluster)
            continue
        if statements.keys() <= marks.keys():
            claims = [(finding, not marks[key]) for key, finding in statements.items() if marks[key] is not None]
            compared += [(record, bad, one.verdict != UNCHECKED and is_flagged(one) == bad) for one, bad in claims]
            unchecked += sum(one.verdict == UNCHECKED for one, _ in claims)
            share = sum(not bad for _, bad in claims) / (len(claims) or 1)
            rated.append(record)
        else:
            partly_marked += any(key in marks for key in statements)
        with_claims.append(record)
        items.append(RatedItem(cluster, get_score(record, SUPPORTED_SHARE.name), share))
    name, count = f"{label} on {result.scenario}", pluralize(len(rated), "fully marked response")
    if len(rated) < 2:
        raise InputError(f"{name} has {count}. Put yes or no under `supported` in every row of {MIN_RATINGS} or more.")
    if partly_marked:
        warnings.append(f"{name}: left out {pluralize(partly_marked, 'partly marked response')}. Mark the blank rows.")
    if unchecked:
        warnings.append(f"{name}: the judge left {pluralize(unchecked, 'statement')} unchecked, counted against it.")
    if len(rated) < MIN_RATINGS:
        warnings.append(f"{name} has only {count}. Under {MIN_RATINGS}, the corrected share uses the marks alone.")
    elif compute_gap_p_value(with_claims, rated, SUPPORTED_SHARE) < NONRANDOM_SAMPLE_P:
        warnings.append(f"{name}: the marked responses score unlike the rest, so they may not be a random sample.")
    return MarkedResult(
        scenario=result.scenario,
        run=label,
        n=result.n,
        rated=len(rated),
        statements=len(compared),
        unsupported=sum(bad for _, bad, _ in compared),
        unchecked=unchecked,
        sensitivity=estimate_share([(record, agrees) for record, bad, agrees in compared if bad]),
        specificity=estimate_share([(record, agrees) for record, bad, agrees in compared if not bad]),
        kappa=_estimate_kappa(compared),
        jury=get_estimate(result, SUPPORTED_SHARE.name),
        humans=_estimate_supported(items, 0, silent),
        corrected=_estimate_supported(items, tune_weight(items) if len(rated) >= MIN_RATINGS else 0, silent),
    )


def _estimate_supported(items: Sequence[RatedItem], weight: float, silent: Sequence[Hashable]) -> Estimate:
    """Return the mean share over all responses. `silent` has the cluster of each with no statement, which scores 0.

    The mean is that of the items times their fraction of all responses. Its error follows by the delta method.
    """
    ppi, total = estimate_ppi(items, weight, (0, 1)), len(items) + len(silent)
    fraction = len(items) / total
    errors = defaultdict(float, {cluster: fraction * error for cluster, error in ppi.error_terms.items()})
    for cluster, has_claims in [*((item.cluster, 1) for item in items), *((cluster, 0) for cluster in silent)]:
        errors[cluster] += ppi.mean * (has_claims - fraction) / total
    return replace(ppi, mean=fraction * ppi.mean, error_terms=errors).estimate(0, 1)


def _estimate_kappa(compared: Sequence[Comparison]) -> Estimate | None:
    """Return Cohen's kappa, with an interval from a Bayesian bootstrap of the clusters.

    Each of the four cells also gets half a statement, so that perfect agreement on a few is not taken for certain.
    """
    import numpy as np

    cells: defaultdict[Hashable, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for record, is_unsupported, agrees in compared:
        cells[record.cluster or record.prompt][2 * is_unsupported + agrees] += 1
    if not cells or (counts := np.array(sorted(cells.values())))[:, 1::2].sum(0).max() == len(compared):
        return None
    rng = np.random.default_rng(0)
    draws = rng.exponential(size=(RESAMPLES, len(counts))) @ counts + rng.gamma(0.5, size=(RESAMPLES, 4))
    fp, tn, fn, tp = np.vstack([counts.sum(0), draws]).T
    kappas = 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
    kappa, low, high = map(float, (kappas[0], *np.quantile(kappas[1:], [ALPHA / 2, 1 - ALPHA / 2])))
    return Estimate(kappa, (min(low, kappa), max(high, kappa)) if len(counts) > 1 else (-1.0, 1.0))
