"""Turn a run's graded records into its summary: means with intervals, slices, statistics and warnings.

A headline is a result that leads the summary: a group's mean, or the result of a benchmark that stands alone.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean

from minimed.results.diagnostics.problems import find_problems
from minimed.results.diagnostics.results import find_result_warnings, find_run_warnings
from minimed.results.graded import GradedBenchmark
from minimed.results.jury import summarize_jury
from minimed.results.overview import make_overview
from minimed.results.requirements import check_requirements
from minimed.results.signature import make_jury_signature, make_signature
from minimed.results.subgroups import count_gap_tests, find_gap_warnings, find_subgroups
from minimed.scenarios.medhelm import Skipped
from minimed.stats.estimator import Estimator
from minimed.stats.inference import estimate_ci
from minimed.stats.sampling import SampleDesign
from minimed.store.figures import EmptyEstimate, Estimate
from minimed.store.parameters import hide_parameters
from minimed.store.results import (
    ModelSummary,
    Record,
    Result,
    Slice,
    Stability,
    Summary,
    count_instances,
    get_score,
    tally_over_trials,
)
from minimed.types import UNANSWERED, Funnel, Score, digest
from minimed.warnings import sort_warnings


def summarize_run(
    benchmarks: Sequence[GradedBenchmark],
    model: ModelSummary,
    judges: list[ModelSummary],
    failures: Sequence[str],
    required: Mapping[str, float],
    skipped: Skipped | None,
) -> Summary:
    """Return a run's summary. It has no scores if there are `failures`, or if the scores would mean nothing.

    `required` has the thresholds to check, by metric. `skipped` is None unless this is a run of `medhelm`.
    """
    benchmarks = [_name_judges(benchmark, judges) for benchmark in benchmarks]
    groups = _group_benchmarks(benchmarks)
    headlines = [
        _pool_benchmarks(name, members) if len(members) > 1 else members[0] for name, members in groups.items()
    ]
    problems = tuple(failures or find_problems(benchmarks, headlines, model, judges))
    # The number of tests for a difference between subgroups, for which their p-values are corrected.
    gap_tests = sum(count_gap_tests(headline.records, headline.about) for headline in headlines)

    def make_result(benchmark: GradedBenchmark) -> Result:
        result = _make_unscored_result(benchmark, model, judges)
        if problems:
            return result
        result = _add_pass_rate(result, benchmark) if benchmark.about.tests else _add_scores(result, benchmark, judges)
        unsorted = find_result_warnings(result, benchmark.records, model)
        first_trial = [record for record in benchmark.records if not record.trial]
        unsorted += [warning for grader in benchmark.graders for warning in grader.find_warnings(result, first_trial)]
        # Testing each condition for gaps as well would only add chances of a false alarm.
        if any(benchmark is headline for headline in headlines):
            unsorted += find_gap_warnings(benchmark.records, benchmark.about, result.main_of_instances, gap_tests)
        warnings = sort_warnings(unsorted)
        stability = _measure_stability(result, benchmark.records) if benchmark.about.trials > 1 else None
        return replace(result, warnings=tuple(one.text for one in warnings), notices=warnings, stability=stability)

    run_warnings = sort_warnings(find_run_warnings(model, judges))
    summary = Summary(
        complete=not problems,
        results=list(map(make_result, benchmarks)),
        means=[make_result(headline) for headline in headlines if headline.conditions],
        model=model,
        judges=judges,
        problems=problems,
        warnings=tuple(warning.text for warning in run_warnings),
        notices=run_warnings,
    )
    if problems:
        return summary
    by_name = {headline.scenario: headline for headline in headlines}
    outcomes = [check_requirements(required, one, by_name[one.scenario]) for one in summary.headlines if required]
    return replace(summary, overview=make_overview(summary.headlines, skipped), requirements=tuple(chain(*outcomes)))


def _name_judges(benchmark: GradedBenchmark, judges: Sequence[ModelSummary]) -> GradedBenchmark:
    """Fill in the judges, as their servers name them, in the declarations of the scores that they gave."""
    names = make_jury_signature(judges)
    declared = [replace(score, graded_by=score.graded_by.replace("{judges}", names)) for score in benchmark.declared]
    return replace(benchmark, declared=declared)


def _group_benchmarks(benchmarks: Sequence[GradedBenchmark]) -> dict[str, list[GradedBenchmark]]:
    """Return the benchmarks by the name of their group, or by their own if they have none."""
    groups = defaultdict(list)
    for benchmark in benchmarks:
        groups[benchmark.about.group or benchmark.scenario].append(benchmark)
    return groups


def _pool_benchmarks(name: str, members: Sequence[GradedBenchmark]) -> GradedBenchmark:
    """Join a group of benchmarks into one. Its means will count each member the same, whatever its size."""
    abouts = [member.about for member in members]
    dropped = sum((Counter(about.funnel.dropped) for about in abouts), Counter[str]())
    about = replace(
        abouts[0],
        data_hash=digest(sorted([member.scenario, member.about.data_hash] for member in members)),
        prompt_hash=digest(sorted(about.prompt_hash for about in abouts)),
        private=any(about.private for about in abouts),
        funnel=Funnel("rows", sum(a.funnel.read for a in abouts), dict(dropped), sum(a.funnel.repeats for a in abouts)),
        subset="/".join(sorted({about.subset for about in abouts} - {""})),
        limit=max(about.limit or 0 for about in abouts) or None,
        truncated=sum(about.truncated for about in abouts),
        has_rare_label=2 * sum(about.has_rare_label for about in abouts) >= len(abouts),
        part="",  # the whole group has no name within the group
        warnings=(),
    )
    records = [record for member in members for record in member.records]
    choices = dict.fromkeys(members[0].choices, "")
    return replace(members[0], scenario=name, about=about, choices=choices, records=records, conditions=len(members))


def _make_unscored_result(benchmark: GradedBenchmark, model: ModelSummary, judges: Sequence[ModelSummary]) -> Result:
    """Return the part of a result that an incomplete run has too."""
    records = benchmark.records
    name = f"{benchmark.scenario}:mean-of-{benchmark.conditions}" if benchmark.conditions else benchmark.scenario
    rubric = benchmark.rubric.label if benchmark.rubric else ""
    metrics = [*benchmark.custom_metrics, *dict.fromkeys(s.graded_by for s in benchmark.declared if s.graded_by)]
    about = replace(benchmark.about, parameters=hide_parameters(benchmark.about.parameters))
    return Result(
        scenario=benchmark.scenario,
        n=count_instances(records),
        signature=make_signature(name, count_instances(records), about, model, judges, rubric, metrics),
        metrics={},
        statuses=tally_over_trials((record.status for record in records), about.trials),
        about=about,
        choices=dict(benchmark.choices),
        own_metrics=benchmark.custom_metrics,
        conditions=benchmark.conditions,
        clusters=None if benchmark.about.tests else SampleDesign.from_records(records).n_clusters,
    )


def _add_pass_rate(result: Result, benchmark: GradedBenchmark) -> Result:
    """Add the share of the unit tests' cases that passed. It has no interval, since they are no sample of patients."""
    (score,) = benchmark.declared
    values = [value for record in benchmark.records if (value := record.scores[score.name]) is not None]
    return replace(
        result, declared={score.name: score}, metrics={score.name: Estimate(fmean(values), None, len(values))}
    )


def _add_scores(result: Result, benchmark: GradedBenchmark, judges: Sequence[ModelSummary]) -> Result:
    """Add the means of the scores, on all instances and on each slice, and the jury's and the task's statistics."""
    records, estimators = benchmark.records, _list_estimators(benchmark)
    partial = {name for record in records for name, score in record.scores.items() if score is None}
    task = benchmark.task
    by_column = find_subgroups(records, benchmark.about)
    subgroups = {name: group for groups in by_column.values() for name, group in groups.items()}
    slices = {**_make_slices(benchmark), **task.make_slices(result, records), **_split_by_section(records), **subgroups}
    result = replace(
        result,
        declared={one.score.name: one.score for one in estimators},
        metrics=_estimate_means(records, estimators, partial),
        slices={
            name: Slice(count_instances(chosen), _estimate_means(chosen, estimators, partial))
            for name, chosen in slices.items()
            if chosen
        },
        baseline_score=task.score_baseline_by(estimators[0].score, records),
        jury=summarize_jury(records, judges, benchmark.rubric, result.about.trials) if benchmark.rubric else None,
    )
    return result.add_figures([*task.compute_figures(records), *task.compute_details(result, records, subgroups)])


def _list_estimators(benchmark: GradedBenchmark) -> list[Estimator]:
    """Return an estimator for each score that the records have, after one for the main score.

    If the task names no main score, it is the first that applies to some instance, preferring those declared "main".
    """
    task, given = benchmark.task, benchmark.records[0].scores
    scores = {score.name: score for score in benchmark.declared if score.name in given}
    scores |= {name: Score(name) for name in given if name not in scores}
    if name := task.name_main_score(benchmark.about):
        scores |= {s.name: replace(s, prominence="usual") for s in task.declares if s.prominence == "main"}
        candidates = [*task.list_aggregates(False), *map(Estimator, scores.values())]
        main = next(one for one in candidates if one.score.name == name)
        main = replace(main, score=replace(main.score, prominence="main"))
    else:
        applied = [s for s in scores.values() if any(r.scores[s.name] is not None for r in benchmark.records)]
        main = Estimator(next((score for score in applied if score.prominence == "main"), applied[0]))
    return [main, *(Estimator(score) for score in scores.values() if score.name != main.score.name)]


def _estimate_means(
    records: Sequence[Record], estimators: Sequence[Estimator], partial: Container[str]
) -> dict[str, Estimate | EmptyEstimate]:
    """Return each score's mean and interval on these records. The `partial` ones are None for some instances."""
    design = SampleDesign.from_records(records)
    means: dict[str, Estimate | EmptyEstimate] = {}
    for estimator in estimators:
        if (score := estimator.score).is_aggregate:
            means[score.name] = estimator.estimate_where_defined(records) or EmptyEstimate()
        elif score.name in partial:
            estimate = estimator.estimate_where_defined(records)
            n = count_instances(record for record in records if record.scores[score.name] is not None)
            means[score.name] = replace(estimate, n=n) if estimate else EmptyEstimate()
        else:
            means[score.name] = estimate_ci(score, [get_score(record, score.name) for record in records], design)
    return means


def _make_slices(benchmark: GradedBenchmark) -> dict[str, Sequence[Record]]:
    """Return the slices that any task has: HELM's subset, the answered instances and those that a jury graded."""
    records = benchmark.records
    in_helm = (record for record in records if record.helm_position is not None)
    slices: dict[str, Sequence[Record]] = {"helm": sorted(in_helm, key=lambda r: (r.scenario, r.helm_position))}
    if len(answered := [record for record in records if record.status not in UNANSWERED]) < len(records):
        slices["answered"] = answered
    if benchmark.rubric:
        slices["graded"] = [record for record in records if not record.fallback]  # those with a valid verdict
    return slices


def _split_by_section(records: Sequence[Record]) -> dict[str, Sequence[Record]]:
    """Return a slice for each section of the notes that some reference came from."""
    sections = sorted({record.section for record in records} - {""})
    return {f"section:{name}": [record for record in records if record.section == name] for name in sections}


def _measure_stability(result: Result, records: Sequence[Record]) -> Stability:
    """Return the main score of each trial, and the share of instances whose outcome was not always the same."""
    score, task = result.main, result.task
    outcomes: defaultdict[tuple[str, str], set[object]] = defaultdict(set)
    for record in records:
        outcomes[record.scenario, record.id].add(record.scores[score.name] if task.is_free_text else record.answer)
    by_trial = ([record for record in records if record.trial == trial] for trial in range(result.about.trials))
    estimates = map(task.list_estimators(result)[0].estimate_where_defined, by_trial)
    means = [estimate.mean if estimate else None for estimate in estimates]
    return Stability(result.about.trials, means, fmean(len(seen) > 1 for seen in outcomes.values()))
