"""The tables of a task whose answers are classes: screening figures, thresholds, curves and confusion matrices."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from minimed.formatting import format_percent, humanize, pluralize
from minimed.stats.auroc import compute_curves
from minimed.store.results import Result, ThresholdChoice, get_class_statistics, get_screening
from minimed.store.shown import ShownRun
from minimed.tables import MEAN, MODEL, Cell, Chart, Column, Medium, N, Table

UNPARSED = "none"  # the confusion matrix's column for responses with no readable answer
# Each screening figure's title, short title and meaning.
SCREENING = {
    "sensitivity": ("Sensitivity", "Sens", "positives that it finds"),
    "specificity": ("Specificity", "Spec", "negatives that it clears"),
    "ppv": ("PPV", "", "alarms that are true"),
    "npv": ("NPV", "", "all-clears that are true"),
    "balanced_accuracy": ("Balanced accuracy", "", ""),
}
SCREENING_COLUMNS = [
    Column(title, "score", key=name, short=short, meaning=f"The share of {meaning}.", digits=2, interval="if_room")
    for name, (title, short, meaning) in list(SCREENING.items())[:3]
]
THRESHOLD_NOTE = "A threshold will look better than it is on the notes that chose it. Confirm it on others."


def make_choice_tables(runs: Sequence[ShownRun], medium: Medium) -> Iterator[Table]:
    """Yield the tables that a medium has room for."""
    if medium == "page":
        yield _make_matrices(runs)
        for run in runs:
            yield from (replace(table, model=run.label) for table in _make_details(run))
        return
    if notes := list(_describe_screening(runs, medium)):
        yield Table("", notes=notes)
    if medium == "terminal" and len(runs) == 1:
        statistics = get_class_statistics(runs[0].result)
        if statistics.thresholds and runs[0].result.about.threshold is None:
            yield _make_thresholds_table(statistics.thresholds, [THRESHOLD_NOTE])
        yield Table("", notes=list(_describe_unclear_answers(runs[0].result)))
    yield from _make_prevalence_tables(runs)


def _describe_screening(runs: Sequence[ShownRun], medium: Medium) -> Iterator[str]:
    """Yield sentences on which class is positive, and on any threshold at which a note is flagged."""
    first = runs[0].result
    if medium == "paper" and (screening := get_screening(first)):
        yield f'On {first.scenario}, the positive class is "{first.choices.get(screening.positive) or screening.positive}".'
    thresholds = {run.label: run.result.about.threshold for run in runs}
    for label, threshold in ({"": first.about.threshold} if len(set(thresholds.values())) == 1 else thresholds).items():
        if threshold is not None:
            subject = f"{label} flags a note" if label else "a note is flagged"
            yield f"For sensitivity, specificity and PPV, {subject} if its probability is at least {threshold}."


def _describe_unclear_answers(result: Result) -> Iterator[str]:
    statistics = get_class_statistics(result)
    if statistics.unparsed:
        yield f"{pluralize(statistics.unparsed, 'reply')} gave no single answer (unparsed)."
    if statistics.off_options is not None:
        yield f"Probability given to replies other than the options: {statistics.off_options:.1%}."


def _make_thresholds_table(choices: Sequence[ThresholdChoice], notes: Sequence[str] = ()) -> Table:
    columns = [
        Column("Sensitivity wanted", "share"),
        Column("Flag from", "number", short="--threshold"),
        Column("Sensitivity", "score"),
        Column("Specificity", "score"),
    ]
    return Table("", columns, [[one.target, one.threshold, one.sensitivity, one.specificity] for one in choices], notes)


def _make_prevalence_tables(runs: Sequence[ShownRun]) -> Iterator[Table]:
    """Yield the predictive values and the alerts at each prevalence that some run was given."""
    rows: dict[float, list[list[Any]]] = {}
    for run in runs:
        if (screening := get_screening(run.result)) and (site := screening.at_prevalence):
            row = [run.label, site.prevalence, site.ppv, site.npv, site.alerts_per_1000]
            rows.setdefault(site.prevalence, []).append(row)
    columns = [
        MODEL,
        Column("Prevalence", "share", media=["csv"]),
        Column("PPV", "score", key="ppv_at_prevalence", digits=2),
        Column("NPV", "score", key="npv_at_prevalence"),
        Column("Alerts per 1,000", "score", digits=0, media=["terminal", "page", "paper"]),
    ]
    for prevalence, its_rows in rows.items():
        yield Table(f"{runs[0].result.scenario} at {100 * prevalence:g}% prevalence", columns, its_rows)


def _make_details(run: ShownRun) -> Iterator[Table]:
    """Yield the page's tables on one run."""
    result, statistics = run.result, get_class_statistics(run.result)
    yield Table("", notes=list(_describe_unclear_answers(result)))
    if screening := statistics.screening:
        yield Table(
            f"Screening for {result.choices.get(screening.positive) or screening.positive}",
            [Column("Figure"), MEAN],
            [[Cell(title, meaning), getattr(screening, name)] for name, (title, _, meaning) in SCREENING.items()],
            list(_describe_screening([run], "page")),
            finding=_write_finding(run),
            style="panel",
        )
    yield from _make_prevalence_tables([run])
    if by_group := statistics.screening_by_group:
        names = list(SCREENING)[:4]
        yield Table(
            "Screening by group, with 95% intervals",
            [Column("Group"), N, *(Column(SCREENING[name][0], "score") for name in names)],
            [
                [group, result.slices[group].n, *(getattr(one, name) for name in names)]
                for group, one in by_group.items()
            ],
        )
    if curves := list(_make_curves(run)):
        dots = "In the calibration plot, a dot is a tenth of the probabilities' range, and its area shows its notes."
        yield Table("Choosing a threshold", notes=[f"{THRESHOLD_NOTE} {dots}"], parts=curves)


def _write_finding(run: ShownRun) -> str:
    """Return sentences on what a run finds at the user's own threshold and prevalence, if either was given."""

    def describe(estimate: Any, whole: str) -> str:
        likely = f" (likely range {' to '.join(map(format_percent, estimate.ci))})" if estimate.ci else ""
        return f"{format_percent(estimate.mean)} of {whole}{likely}"

    screening, threshold = get_screening(run.result), run.result.about.threshold
    if not screening or not screening.sensitivity or (threshold is None and not screening.at_prevalence):
        return ""
    opening = "" if threshold is None else "At the chosen threshold, "
    text = f"{opening}{run.label} finds {describe(screening.sensitivity, 'the positive cases')}."
    if (site := screening.at_prevalence) and site.ppv:
        true_alerts = describe(site.ppv, "its alerts would be true")
        text += f" Where {100 * site.prevalence:g}% of cases are positive, {true_alerts}."
    return text


def _make_curves(run: ShownRun) -> Iterator[Table]:
    """Yield the thresholds, with the ROC and calibration curves, of each benchmark that has probabilities."""
    for result in run.conditions or [run.result]:
        if curves := compute_curves([record for record in run.records if record.scenario == result.scenario]):
            dots, sizes = [(b.probability, b.observed) for b in curves.calibration], [b.n for b in curves.calibration]
            charts = [
                Chart("ROC curve", "1 \N{MINUS SIGN} specificity", "Sensitivity", curves.roc),
                Chart("Calibration", "The model's probability", "Share that is positive", dots, sizes),
            ]
            title = humanize(result.about.part) if run.conditions else ""
            yield replace(_make_thresholds_table(curves.thresholds), title=title, charts=charts, model=run.label)


def _make_matrices(runs: Sequence[ShownRun]) -> Table:
    """Return each run's confusion matrix. Those of a group of benchmarks are folded by benchmark."""
    by_part: dict[str, list[Table]] = {}
    for run in runs:
        for result in run.conditions or [run.result]:
            by_part.setdefault(humanize(result.about.part or result.scenario), []).append(_make_matrix(run, result))
    parts = [
        Table(name, parts=matrices, is_open=number == len(by_part))
        for number, (name, matrices) in enumerate(by_part.items(), 1)
    ]
    note = (
        "A row is the true label, and a column the answer as it was read. A count opens its notes. The diagonal "
        "follows answer_match, which also finds an answer inside a sentence, so it can differ from another score."
    )
    if any(run.result.about.threshold is not None for run in runs):
        note += " The answers are the model's own, and ignore the threshold that the screening figures use."
    return Table("Confusion matrices", notes=[note], parts=parts if len(parts) > 1 else parts[0].parts)


def _make_matrix(run: ShownRun, result: Result) -> Table:
    statistics, rows = get_class_statistics(result), []
    for label, answers in statistics.confusion.items():
        counts = [
            Cell(
                n,
                link=run.make_link(result, label=label, answer=answer),
                style="right" if answer == label else "",
                shade=n / (sum(answers.values()) or 1),
            )
            for answer, n in answers.items()
        ]
        rows.append([Cell(label, result.choices.get(label, "")), *counts, statistics.accuracy_by_class[label]])
    columns = [
        Column("Answer\N{NO-BREAK SPACE}→ Label\N{NO-BREAK SPACE}↓"),
        *(Column(name, "count", note=result.choices.get(name, "")) for name in statistics.confusion),
        Column("No answer", "count"),
        Column("Share right", "score", digits=2),
    ]
    return Table(f"{run.label} (n = {result.n:,})", columns, rows, model=run.label, style="matrix")
