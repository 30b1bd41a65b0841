"""Print one run's results in the terminal: scores, judges, token usage and warnings.

A condition is one benchmark in a group of benchmarks whose scores are also averaged.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from minimed.analysis.compare.inputs import label_runs
from minimed.analysis.diagnostics.results import list_run_warnings
from minimed.cli.output.fields import show_fields
from minimed.cli.output.screening import show_given_threshold, show_prevalence, show_subgroups, show_thresholds
from minimed.cli.output.tables import humanize, print_text, show_table
from minimed.cli.output.terminal import print_message
from minimed.formatting import format_count, format_dollars, format_interval, format_mean, format_seconds, pluralize
from minimed.store.figures import ChoiceStats, EmptyEstimate, Estimate
from minimed.store.results import JuryStats, Result, Summary, get_class_statistics
from minimed.store.run import Run
from minimed.types import UNANSWERED


def _format_causes(counts: Mapping[str, float]) -> str:
    """Return counts by cause as text, such as "3 blocked, 1 too long"."""
    return ", ".join(f"{n:,} {cause.replace('_', ' ')}" for cause, n in counts.items())


def _make_metric_row(name: str, n: object, metric: str, estimate: Estimate | EmptyEstimate) -> list[object]:
    """Return one row of the table. A score that does not apply to every instance shows its own n."""
    return [
        name,
        n if estimate.n is None else estimate.n,
        metric,
        format_mean(estimate.mean),
        format_interval(estimate.ci),
    ]


def make_main_row(result: Result, name: str) -> list[object]:
    """Return the row of a result's main score. The trivial baseline's score follows, if it is known."""
    row = _make_metric_row(name, result.n, result.main.name, result.metrics[result.main.name])
    if result.baseline_score is not None:
        row.append(f"{result.baseline_score:.3f}")
    return row


def _make_result_rows(result: Result) -> Iterator[list[object]]:
    """Yield a result's table rows: its scores, and its counts of unanswered instances."""
    main = result.main
    other_estimates = {name: estimate for name, estimate in result.old_figures.items() if name != main.name}
    name = (
        f"{result.title}, mean of {result.conditions} {result.about.part_kind}s" if result.conditions else result.title
    )
    yield make_main_row(result, name)
    for metric, estimate in other_estimates.items():
        baseline = [f"{result.baseline_scores[metric]:.3f}"] if metric in result.baseline_scores else []
        yield [*_make_metric_row("", "", metric, estimate), *baseline]
    if result.task.has_classes:
        screening = get_class_statistics(result).screening
        if screening and not screening.ppv:  # the model never gave the positive answer
            yield ["", "", "ppv", "none"]
        if screening and screening.balanced_accuracy and result.about.has_rare_label and not main.is_aggregate:
            yield _make_metric_row("", "", "balanced_accuracy", screening.balanced_accuracy)
    for status in UNANSWERED:
        if n := result.statuses.get(status):
            yield [f"  {status}", n]
    if answered := result.slices.get("answered"):
        yield _make_metric_row("  without them", answered.n, main.name, answered.metrics[main.name])


def show_summary(summary: Summary) -> None:
    """Print a complete run's table of scores, followed by its fields, judges, unparsed answers and usage."""
    results = summary.headlines  # a group of benchmarks comes once, as its mean
    rows: list[list[object]] = []
    for result in results:
        rows += _make_result_rows(result)
        rows += [
            make_main_row(part, f"- {humanize(part.about.part or part.scenario)}")
            for part in summary.conditions_of(result)
        ]
    headers = ["scenario", ">n", "metric", ">mean", ">95% interval"]
    class_statistics = {r.scenario: get_class_statistics(r) for r in results if r.task.has_classes}
    if headings := {r.task.baseline_heading for r in results if r.baseline_score is not None or r.baseline_scores}:
        headers.append(f">{headings.pop() if len(headings) == 1 else 'baseline'}")
    on_helms_subset = all(result.about.subset == "helm" for result in results)
    print_text(f"{summary.model.title} (HELM's subset)" if on_helms_subset else summary.model.title)
    show_table(headers, rows)
    for result in results:
        if len(results) > 1 and (result.about.by or result.stability):
            print_text(f"\nOn {result.scenario}:")
        show_subgroups({summary.model.title: result})
        show_given_threshold([result])
        if len(results) == 1:
            show_thresholds(result)
        show_prevalence({result.scenario: result})
        show_stability(result)
        if result.task.has_fields:
            show_fields(result)
        if result.jury:
            _show_jury(result.scenario, result.jury)
    _show_unclear_answers(class_statistics)
    show_usage(summary)


def show_stability(result: Result, prefix: str = "") -> None:
    """Print how the trials differed, if there were several."""
    if stability := result.stability:
        means, share = ", ".join(map(format_mean, stability.means)), f"{stability.changed:.0%}"
        outcome = "score" if result.task.is_free_text else "answer"
        print_text(f"{prefix}The trials scored {means}. The {outcome} changed on {share} of the instances.")


def _show_unclear_answers(by_scenario: Mapping[str, ChoiceStats]) -> None:
    """Print how many responses gave no class, and how much probability fell on no option."""
    if unparsed := sum(statistics.unparsed for statistics in by_scenario.values()):
        print_text(f"\n{pluralize(unparsed, 'reply')} gave no single answer (unparsed).")
    shares = [f"{s.off_options:.1%} ({name})" for name, s in by_scenario.items() if s.off_options is not None]
    if shares:
        print_text(f"Probability given to replies other than the options: {', '.join(shares)}.")


def show_usage(summary: Summary) -> None:
    """Print the evaluated model's tokens, cost and median latency, and the judges' cost."""
    usage = summary.model.usage
    sentences = []
    if usage.input_tokens is not None:
        sentences.append(f"Tokens: {format_count(usage.input_tokens)} in, {format_count(usage.output_tokens)} out.")
    if usage.median_seconds is not None:
        sentences.append(f"Cost: {format_dollars(usage.cost)}. A reply takes {format_seconds(usage.median_seconds)} s.")
    if summary.judges:
        costs = [judge.usage.cost for judge in summary.judges]
        sentences.append(f"The judges' cost: {format_dollars(None if None in costs else sum(filter(None, costs)))}.")
    if sentences:
        print_text(" ".join(sentences))


def _show_jury(scenario: str, jury: JuryStats) -> None:
    """Print each judge's mean grade, and its numbers of repaired and invalid verdicts.

    A repaired verdict was recovered from broken JSON or from prose. The last line counts fallbacks: instances that got
    the lowest score (`jury.floor`) because they had no response or no valid verdict.
    """
    rows = []
    for judge in jury.judges:
        mean = f"{judge.score.mean:.3f}" if judge.score else ""
        rows.append([judge.name, judge.method, mean, judge.repaired, sum(judge.invalid.values())])
    print_text()
    show_table([f"judge of {scenario}", "scored by", ">mean", ">repaired", ">invalid"], rows)
    if invalid := sum((Counter(judge.invalid) for judge in jury.judges), Counter[str]()):
        print_text(f"Invalid verdicts: {_format_causes(invalid)}.")
    causes = f": {_format_causes(jury.fallbacks)}" if jury.fallbacks else ""
    print_text(f"{pluralize(sum(jury.fallbacks.values()), 'instance')} took the {jury.floor} fallback{causes}.")


def show_warnings(summary: Summary) -> None:
    for warning in list_run_warnings(summary):
        print_message(f"Warning: {warning}")


def show_requirements(runs: Sequence[Run]) -> None:
    """Print whether each threshold of `--require` was met. If there are several runs, each line names its run."""
    for run, label in zip(runs, label_runs(runs), strict=True):
        for requirement in run.summary.requirements:
            print_text(f"{label}: {requirement.sentence}" if len(runs) > 1 else requirement.sentence)


def show_request_counts(runs: Sequence[Run]) -> None:
    """Print how many responses were new and how many were reused, and where the runs were saved."""
    models = [model for run in runs for model in (run.summary.model, *run.summary.judges)]
    new, folder, cache = (
        sum(getattr(model, key) for model in models) for key in ("received", "from_folder", "from_cache")
    )
    reused = f" ({folder:,} from the run folder, {cache:,} from the cache)" if folder + cache else ""
    print_message(f"Replies: {new:,} new, {folder + cache:,} reused{reused}.")
    # The folders are written so that they can be pasted after `minimed report`.
    print_message(f"Saved in {runs[0].folder if len(runs) == 1 else _format_folders([run.folder for run in runs])}")


def _format_folders(folders: Sequence[Path]) -> str:
    """Return the folders as shell arguments: "parent/*" if that matches exactly these, or else all their paths."""
    parent = folders[0].parent
    if set(parent.glob("[!.]*")) == set(folders):
        return str(parent / "*")
    return " ".join(map(str, folders))
