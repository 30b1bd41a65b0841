"""Compare a jury of model judges with human raters, and estimate the score that the raters would give a whole run.

The raters score a random sample of the responses. The corrected score combines their ratings with the jury's scores for
all the responses, by prediction-powered inference (PPI), which is in minimed/judge_checks/ppi.py.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations
from statistics import fmean

from minimed.errors import InputError
from minimed.formatting import format_estimate, format_interval, pluralize
from minimed.judge_checks.ppi import PPIEstimate, RatedItem, estimate_ppi, tune_weight
from minimed.render.html import format_notebook
from minimed.results.subgroups import compute_gap_p_value
from minimed.stats.agreement import compute_kappa
from minimed.stats.inference import estimate_paired_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.calibrations import FORMAT, AxisAgreement, CalibrationResult, CorrectedDifference
from minimed.store.results import JuryStats, Record, Result, count_instances, get_estimate, get_score
from minimed.store.run import Run
from minimed.tables import MEAN, Column, N, Table
from minimed.types import JURY

MIN_RATINGS = 20  # the fewest rated responses with which a result can be calibrated
NONRANDOM_SAMPLE_P = 0.01  # the p-value below which the rated responses do not look like a random sample
CALIBRATION_NOTE = (
    "The correction holds only if the rated replies are a random sample of the run. It removes the jury's bias "
    "against these raters, and saves few ratings."
)

Ratings = Mapping[tuple[str, str], Mapping[str, Mapping[str, int]]]  # by scenario and id, then rater, then axis


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The result of comparing a jury with human raters, who rated a random sample of each run's responses.

    A corrected score is an estimate of what the raters would have given if they had rated every response.

    Attributes:
        format: The version of this result's JSON format.
        results: The jury's score, the raters' score and the corrected score, for each run on each rated scenario.
        comparisons: The difference in corrected score for each pair of runs that have the same data and enough ratings.
        conclusions: A sentence for each result and each comparison, and then a note on when the correction holds.
        warnings: Sentences on what could not be computed, and on rated samples that do not look random.
    """

    format: int = FORMAT
    results: list[CalibrationResult]
    comparisons: list[CorrectedDifference]
    conclusions: list[str]
    warnings: list[str] = field(default_factory=list)

    def _repr_html_(self) -> str:
        tables = [table for result in self.results for table in make_calibration_tables(result)]
        return format_notebook(tables, self.conclusions, self.warnings)


def make_calibration_tables(result: CalibrationResult) -> list[Table]:
    """Return a run's jury, human and corrected scores, and the agreement on each axis of the rubric."""
    title = f"Human ratings of {result.run} on {result.scenario}, by {pluralize(result.raters, 'rater')}"
    scores = [
        ["jury", result.n, result.jury],
        ["humans, on the rated replies", result.rated, result.humans],
        ["corrected: humans, on all", result.n, result.corrected],
    ]
    jury, humans, *kappas = (Column(name, "score", digits=2) for name in ("Jury", "Humans", "Kappa", "Raters' kappa"))
    columns = [Column("Axis"), jury, humans, Column("Bias", "difference", interval="apart"), *kappas]
    axes = [[one.axis, one.jury, one.humans, one.bias, one.kappa, one.human_kappa] for one in result.axes]
    note = "Kappa is the jury's agreement with a rater, beside that of two raters. 0 is chance, and 1 is perfect."
    return [Table(title, [Column("Score"), N, MEAN], scores), Table("", columns, axes, [note])]


@dataclass(frozen=True)
class _RatedResult:
    """One run's result on one scenario, with its ratings."""

    label: str
    result: Result
    jury: JuryStats
    records: Sequence[Record]
    ratings: Mapping[str, Mapping[str, Mapping[str, int]]]  # by id, then rater, then axis

    def get_ratings(self, record: Record) -> list[Mapping[str, int]]:
        """Return each rater's grades of a response. Of several trials, only the first is rated."""
        return [] if record.trial else list(self.ratings.get(record.id, {}).values())

    def make_item(self, record: Record, cluster: str = "") -> RatedItem:
        """Return an instance's jury score and its mean human rating, which is None if nobody rated it.

        A `cluster` that is given replaces the record's.
        """
        raters = self.get_ratings(record)
        human = fmean(score for rating in raters for score in rating.values()) if raters else None
        return RatedItem(cluster or record.cluster or record.prompt, get_score(record, JURY), human)

    def estimate_corrected(self, items: Sequence[RatedItem]) -> PPIEstimate:
        """Return the PPI estimate of the mean that the raters would give all these items."""
        return estimate_ppi(items, tune_weight(items), self.jury.scale)


def calibrate_runs(runs: Sequence[Run], labels: Sequence[str], ratings: Sequence[Ratings]) -> Calibration:
    """Return the corrected score of each rated result, and the corrected difference between each pair of runs.

    `labels` and `ratings` have one item for each run.
    """
    parts = [part for each in zip(runs, labels, ratings, strict=True) for part in _attach_ratings(*each)]
    warnings = [f"{part.label} has no rating on {part.result.scenario}." for part in parts if not part.ratings]
    parts = [part for part in parts if part.ratings]
    results = list(map(_calibrate_result, parts))
    warnings += [f"{result.run} on {result.scenario}: {text}" for result in results for text in result.warnings]
    comparisons = []
    for a, b in combinations(parts, 2):
        if a.result.scenario != b.result.scenario:
            continue
        n_runs = sum(part.result.scenario == a.result.scenario for part in parts)
        if difference := _compute_corrected_difference(a, b, n_pairs=math.comb(n_runs, 2)):
            comparisons.append(difference)
        else:
            pair = f"{a.label} and {b.label} on {a.result.scenario}"
            warnings.append(
                f"No corrected difference for {pair}: it needs the same data, and {MIN_RATINGS} rated of each."
            )
    conclusions = [
        *map(describe_calibration, results),
        *map(describe_corrected_difference, comparisons),
        CALIBRATION_NOTE,
    ]
    return Calibration(results=results, comparisons=comparisons, conclusions=conclusions, warnings=warnings)


def _attach_ratings(run: Run, label: str, ratings: Ratings) -> Iterator[_RatedResult]:
    """Yield each of a run's results that a jury graded, with its ratings.

    Raise InputError if a result has too few. It may have none at all, provided that another result of the run has some.
    """
    for result in run.results:
        rated = {id: raters for (scenario, id), raters in ratings.items() if scenario == result.scenario}
        rated_only_elsewhere = bool(ratings) and not rated
        if result.jury and len(rated) < MIN_RATINGS and not rated_only_elsewhere:
            count = pluralize(len(rated), "rated reply")
            raise InputError(
                f"{label} has {count} on {result.scenario}, and calibrate needs at least "
                f"{MIN_RATINGS}. Rate more of the sample that `minimed rate` draws."
            )
        if result.jury:
            records = [record for record in run.instances if record.scenario == result.scenario]
            yield _RatedResult(label, result, result.jury, records, rated)


def _calibrate_result(part: _RatedResult) -> CalibrationResult:
    """Return one result's scores by the jury, by the raters and after correction, with the agreement on each axis."""
    items, scale = list(map(part.make_item, part.records)), part.jury.scale
    rated = [record for record in part.records if part.get_ratings(record)]
    graded = [record for record in rated if not record.fallback]  # those with a valid verdict
    warnings = []
    if compute_gap_p_value(part.records, rated, part.result.main) < NONRANDOM_SAMPLE_P:
        warnings.append("The jury scores the rated replies unlike the rest, so they may not be a random sample.")
    return CalibrationResult(
        scenario=part.result.scenario,
        run=part.label,
        n=part.result.n,
        rated=len(rated),
        raters=len({rater for raters in part.ratings.values() for rater in raters}),
        jury=get_estimate(part.result, JURY),
        humans=estimate_ppi(items, 0, scale).estimate(*scale),
        corrected=part.estimate_corrected(items).estimate(*scale),
        weight=tune_weight(items),
        axes=[_compute_axis_agreement(part, graded, axis) for axis in part.jury.axes if graded],
        warnings=warnings,
    )


def _compute_axis_agreement(part: _RatedResult, records: Sequence[Record], axis: str) -> AxisAgreement:
    """Return how the jury's grades differ from the raters' on one axis of the rubric, over records that both graded."""
    jury = [fmean(verdict.scores[axis] for verdict in r.verdicts.values() if verdict.scores) for r in records]
    humans = [[rating[axis] for rating in part.get_ratings(record)] for record in records]
    gaps = [mean - fmean(ratings) for mean, ratings in zip(jury, humans, strict=True)]
    return AxisAgreement(
        axis=axis,
        n=len(records),
        jury=fmean(jury),
        humans=fmean(map(fmean, humans)),
        bias=estimate_paired_ci(part.result.main, SampleDesign.from_records(records).estimate_mean(gaps))[0],
        # Compare the jury with single raters, as `human_kappa` does. Their mean is less noisy, and would inflate kappa.
        kappa=compute_kappa([[(mean, one) for mean, ratings in zip(jury, humans, strict=True) for one in ratings]]),
        human_kappa=compute_kappa([[(a, b) for ratings in humans for a, b in permutations(ratings, 2)]]),
    )


def _compute_corrected_difference(a: _RatedResult, b: _RatedResult, n_pairs: int) -> CorrectedDifference | None:
    """Return the corrected score of `b` minus that of `a`, on the instances that both have.

    Its interval is corrected for the `n_pairs` that are compared on this scenario. Return None if their data differ, or
    if either has too few ratings on those instances.
    """
    b_by_key = {record.key: record for record in b.records}
    pairs = [(record, b_by_key[record.key]) for record in a.records if record.key in b_by_key]
    # Both runs must use the same clusters, so that the sampling error that they share cancels in the difference.
    named_clusters = [second.cluster if b.result.about.cluster else first.cluster for first, second in pairs]
    clusters = [cluster or first.prompt for cluster, (first, _) in zip(named_clusters, pairs, strict=True)]
    before = [a.make_item(first, cluster) for (first, _), cluster in zip(pairs, clusters, strict=True)]
    after = [b.make_item(second, cluster) for (_, second), cluster in zip(pairs, clusters, strict=True)]
    fewest = min(sum(item.human is not None for item in items) for items in (before, after))
    if a.result.about.data_hash != b.result.about.data_hash or fewest < MIN_RATINGS:
        return None
    scale_width = a.jury.scale[1] - a.jury.scale[0]
    difference = b.estimate_corrected(after).subtract(a.estimate_corrected(before))
    change = difference.estimate(-scale_width, scale_width, n_pairs)
    by_juries = fmean(item.jury for item in after) - fmean(item.jury for item in before)
    n = count_instances(first for first, _ in pairs)
    return CorrectedDifference(a.result.scenario, a.label, b.label, n, change.mean, change.ci, by_juries)


def describe_calibration(result: CalibrationResult) -> str:
    """Return a sentence that gives a run's corrected score beside the jury's score."""
    return (
        f"On {result.scenario}, the raters would have given {result.run} "
        f"{format_estimate(result.corrected.mean, result.corrected.ci)}, where the jury gave {result.jury.mean:.3f}."
    )


def describe_corrected_difference(pair: CorrectedDifference) -> str:
    """Return a sentence that says which of two runs is better by corrected score, beside the jury's difference."""
    low, high = pair.ci or (0, 0)
    conclusion = f"{pair.a} and {pair.b} are too close to call"
    if low > 0 or high < 0:
        conclusion = f"{pair.b} is {'better' if low > 0 else 'worse'} than {pair.a}"
    figures = f"{pair.difference:+.3f} ({format_interval(pair.ci, '+')}), where the jury gave {pair.jury:+.3f}"
    return f"On {pair.scenario}, by the raters' standard {conclusion}: the difference is {figures}."
