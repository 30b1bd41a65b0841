"""Compare a jury of model judges with human raters, and estimate the score that the raters would give a whole run.

The raters score a random sample of the responses. The corrected score combines their ratings with the jury's scores for
all the responses, by prediction-powered inference (PPI), which is in ppi.py.
"""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations
from statistics import fmean

from minimed.errors import InputError
from minimed.formatting import format_estimate, format_interval, pluralize
from minimed.judge_checks.fact_calibration import MarkedResult, compare_marks, make_marks_table
from minimed.judge_checks.fact_marks import has_statements, is_sheet
from minimed.judge_checks.ppi import MIN_RATINGS, NONRANDOM_SAMPLE_P, PPIEstimate, RatedItem, estimate_ppi, tune_weight
from minimed.judge_checks.ratings import Ratings, Source, read_ratings
from minimed.render.html import format_notebook
from minimed.results.compare.inputs import label_runs
from minimed.results.subgroups import compute_gap_p_value
from minimed.stats.agreement import compute_kappa
from minimed.stats.inference import estimate_paired_ci
from minimed.stats.sampling import SampleDesign
from minimed.store import calibrations
from minimed.store.calibrations import FORMAT, AxisAgreement, CalibrationResult, CorrectedDifference
from minimed.store.results import JuryStats, Record, Result, count_instances, get_estimate, get_score
from minimed.store.run import Run
from minimed.tables import MEAN, Column, N, Table
from minimed.types import JURY

log = logging.getLogger("minimed")

CALIBRATION_NOTE = (
    "The correction holds only if the rated responses are a random sample of the run. It removes the jury's bias "
    "against these raters, and saves few ratings."
)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The result of comparing a jury with human raters, who rated a random sample of each run's responses.

    A corrected score is an estimate of what the raters would have given if they had rated every response.

    Attributes:
        format: The version of this result's JSON format.
        results: The jury's score, the raters' score and the corrected score, for each run on each rated scenario.
            For `facts`, each is a `MarkedResult`, which also has the judge's sensitivity, specificity and kappa.
        comparisons: The difference in corrected score for each pair of runs that have the same data and enough ratings.
        conclusions: A sentence for each result and each comparison, and then a note on when the correction holds.
        warnings: Sentences on what could not be computed, and on rated samples that do not look random.
    """

    format: int = FORMAT
    results: list[CalibrationResult] | list[MarkedResult]
    comparisons: list[CorrectedDifference] = field(default_factory=list)
    conclusions: list[str]
    warnings: list[str] = field(default_factory=list)

    def _repr_html_(self) -> str:
        tables = [table for result in self.results for table in make_calibration_tables(result)]
        return format_notebook(tables, self.conclusions, self.warnings)


def make_calibration_tables(result: CalibrationResult | MarkedResult) -> list[Table]:
    """Return a run's jury, human and corrected scores, and how well the judges agree with the humans."""
    if isinstance(result, MarkedResult):
        return [make_marks_table(result)]
    title = f"Human ratings of {result.run} on {result.scenario}, by {pluralize(result.raters, 'rater')}"
    scores = [
        ["jury", result.n, result.jury],
        ["humans, on the rated responses", result.rated, result.humans],
        ["corrected: humans, on all", result.n, result.corrected],
    ]
    titles = "Jury", "Humans", "Kappa", "Raters' kappa"
    jury, humans, *kappas = (Column(name, "score", digits=2, is_optional=True) for name in titles)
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


def calibrate_runs(runs: Sequence[Run], sources: Sequence[Source]) -> Calibration:
    """Compare the runs' judges with these tables, which hold ratings on a rubric or marks on statements."""
    labels = label_runs(runs)
    has_jury = any(result.jury for run in runs for result in run.results)
    if any(map(has_statements, runs)) and (not has_jury or is_sheet(sources[0])):
        results, conclusions, warnings = compare_marks(runs, labels, sources)
        return Calibration(results=results, conclusions=conclusions, warnings=warnings)
    return _calibrate_juries(runs, labels, read_ratings(sources, runs, labels))


def _calibrate_juries(runs: Sequence[Run], labels: Sequence[str], ratings: Sequence[Ratings]) -> Calibration:
    """Save and return the corrected score of each rated result, and the corrected difference of each pair of runs."""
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
    _save(dict(zip(labels, runs, strict=True)), results, comparisons)
    conclusions = describe_calibration(results, comparisons)
    return Calibration(results=results, comparisons=comparisons, conclusions=conclusions, warnings=warnings)


def _save(runs: Mapping[str, Run], results: Sequence[CalibrationResult], pairs: Sequence[CorrectedDifference]) -> None:
    """Write each run's part to its folder, with the runs' labels replaced by their fingerprints."""
    fingerprints = {label: calibrations.make_run_fingerprint(run) for label, run in runs.items()}
    for label, run in runs.items():
        its_results = [replace(one, run=fingerprints[label]) for one in results if one.run == label]
        its_pairs = [replace(one, a=fingerprints[one.a], b=fingerprints[one.b]) for one in pairs if one.b == label]
        try:
            calibrations.write_calibration(run, its_results, its_pairs)
        except OSError as error:  # the caller still has the result
            log.warning("%s: cannot be written (%s), so its report will lack this.", run.folder, error.strerror)


def _attach_ratings(run: Run, label: str, ratings: Ratings) -> Iterator[_RatedResult]:
    """Yield each of a run's results that a jury graded, with its ratings.

    Raise InputError if a result has too few. It may have none at all, provided that another result of the run has some.
    """
    for result in run.results:
        rated = {id: raters for (scenario, id), raters in ratings.items() if scenario == result.scenario}
        if not result.jury:
            continue
        if len(rated) < MIN_RATINGS and (rated or not ratings):
            raise InputError(
                f"{label} has {pluralize(len(rated), 'rated response')} on {result.scenario}, and calibrate needs at "
                f"least {MIN_RATINGS}. Rate more of the sample that `minimed rate` draws."
            )
        records = [record for record in run.instances if record.scenario == result.scenario]
        yield _RatedResult(label, result, result.jury, records, rated)


def _calibrate_result(part: _RatedResult) -> CalibrationResult:
    items, scale = list(map(part.make_item, part.records)), part.jury.scale
    rated = [record for record in part.records if part.get_ratings(record)]
    graded = [record for record in rated if not record.fallback]  # those with a valid verdict
    warnings = []
    if compute_gap_p_value(part.records, rated, part.result.main) < NONRANDOM_SAMPLE_P:
        warnings.append("The jury scores the rated responses unlike the rest, so they may not be a random sample.")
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


def describe_calibration(results: Sequence[CalibrationResult], pairs: Sequence[CorrectedDifference]) -> list[str]:
    """Return a sentence on each corrected score and each difference, and then a note on when they hold."""
    scores = [
        f"On {one.scenario}, the raters would have given {one.run} "
        f"{format_estimate(one.corrected.mean, one.corrected.ci)}, where the jury gave {one.jury.mean:.3f}."
        for one in results
    ]
    return [*scores, *map(_describe_difference, pairs), CALIBRATION_NOTE]


def _describe_difference(pair: CorrectedDifference) -> str:
    low, high = pair.ci or (0, 0)
    conclusion = f"{pair.a} and {pair.b} are too close to call"
    if low > 0 or high < 0:
        conclusion = f"{pair.b} is {'better' if low > 0 else 'worse'} than {pair.a}"
    figures = f"{pair.difference:+.3f} ({format_interval(pair.ci, '+')}), where the jury gave {pair.jury:+.3f}"
    return f"On {pair.scenario}, by the raters' standard {conclusion}: the difference is {figures}."
