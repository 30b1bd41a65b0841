"""The tables of a task whose answers are classes: screening figures, thresholds, curves and confusion matrices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from minimed.formatting import format_percent, humanize, pluralize
from minimed.store.figures import ANSWERED, AT_PREVALENCE, CLASS, PROJECTED, TARGET, Figure
from minimed.store.results import Record, Result
from minimed.store.shown import ShownRun
from minimed.tables import MEAN, MODEL, Cell, Chart, Column, Medium, N, Table
from minimed.tasks.choice.probabilities import default_to_uniform
from minimed.tasks.choice.screening import is_positive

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
THRESHOLD_COLUMNS = [
    Column("Sensitivity wanted", "share"),
    Column("Flag from", "number", short="--threshold"),
    *(Column(title, "score", interval="hidden") for title in ("Sensitivity", "Specificity")),
]
BINS = 10  # of equal width, in the calibration curve
THRESHOLD_NOTE = "A threshold will look better than it is on the notes that chose it. Confirm it on others."


def make_choice_tables(runs: Sequence[ShownRun], medium: Medium) -> Iterator[Table]:
    """Yield the tables that a medium has room for."""
    if medium == "page":
        yield _make_matrices(runs)
        for run in runs:
            yield from (replace(table, model=run.label) for table in _make_details(run))
        return
    yield Table("", notes=list(_describe_screening(runs, medium)))
    if medium == "terminal":
        undecided = [run for run in runs if run.result.about.threshold is None]
        if rows := [[run.label, *row] for run in undecided for row in _list_thresholds(run.result)]:
            model = replace(MODEL, media=["terminal"] if len(runs) > 1 else [])
            yield Table("", [model, *THRESHOLD_COLUMNS], rows, [THRESHOLD_NOTE])
        if len(runs) == 1:
            yield Table("", notes=list(_describe_unclear_answers(runs[0].result)))
    yield from _make_prevalence_tables(runs)


def _name_positive(result: Result) -> str:
    return result.choices.get(result.about.positive) or result.about.positive


def _describe_screening(runs: Sequence[ShownRun], medium: Medium) -> Iterator[str]:
    """Yield sentences on which class is positive, and on any threshold at which a note is flagged."""
    first = runs[0].result
    if medium == "paper" and first.about.positive:
        yield f'On {first.scenario}, the positive class is "{_name_positive(first)}".'
    thresholds = {run.label: run.result.about.threshold for run in runs}
    for label, threshold in ({"": first.about.threshold} if len(set(thresholds.values())) == 1 else thresholds).items():
        if threshold is not None:
            subject = f"{label} flags a note" if label else "a note is flagged"
            yield f"For sensitivity, specificity and PPV, {subject} if its probability is at least {threshold}."


def _describe_unclear_answers(result: Result) -> Iterator[str]:
    if (unparsed := result.get("unparsed")) and unparsed.mean:
        yield f"{pluralize(unparsed.mean, 'response')} gave no single answer (unparsed)."
    if off_options := result.get("off_options"):
        yield f"Probability given to responses other than the options: {off_options.mean:.1%}."


def _list_thresholds(result: Result) -> list[list[Any]]:
    return [
        [float(one.slice.removeprefix(TARGET)), one, *(result.get(name, one.slice) for name in list(SCREENING)[:2])]
        for one in result.all_figures
        if one.slice.startswith(TARGET) and one.name == "threshold"
    ]


def _make_prevalence_tables(runs: Sequence[ShownRun]) -> Iterator[Table]:
    """Yield the predictive values and the alerts at each prevalence that some run was given."""
    rows: dict[float, list[list[Any]]] = {}
    for run in runs:
        figures = [run.result.get(name, AT_PREVALENCE) for name in PROJECTED]
        if any(figures) and (prevalence := run.result.about.prevalence) is not None:
            rows.setdefault(prevalence, []).append([run.label, prevalence, *figures])
    columns = [
        MODEL,
        Column("Prevalence", "share", media=["csv"]),
        Column("PPV", "score", key="ppv_at_prevalence", digits=2),
        Column("NPV", "score", key="npv_at_prevalence"),
        Column("Alerts per 1,000", "score", short="Alerts/1,000", digits=0, media=["terminal", "page", "paper"]),
    ]
    for prevalence, its_rows in rows.items():
        yield Table(f"{runs[0].result.scenario} at {100 * prevalence:g}% prevalence", columns, its_rows)


def _make_details(run: ShownRun) -> Iterator[Table]:
    """Yield the page's tables on one run."""
    result = run.result
    if result.about.positive:
        yield Table(
            f"Screening for {_name_positive(result)}",
            [Column("Figure"), MEAN],
            [[Cell(title, meaning), result.get(name)] for name, (title, _, meaning) in SCREENING.items()],
            list(_describe_screening([run], "page")),
            finding=_write_finding(run),
            style="panel",
        )
    rows = [
        [Cell("macro-F1", "every label counts the same"), result.get("macro_f1")],
        [Cell("majority baseline", "always the commonest label"), result.get("majority")],
    ]
    notes = list(_describe_unclear_answers(result))
    yield Table("Labels", [Column("Figure"), Column("Value", "score")], rows, notes, style="panel")
    yield from _make_prevalence_tables([run])
    if result.about.positive and (groups := {name: one.n for name, one in result.slices.items() if "=" in name}):
        names = list(SCREENING)[:4]
        yield Table(
            "Screening by group, with 95% intervals",
            [Column("Group"), N, *(Column(SCREENING[name][0], "score") for name in names)],
            [[group, n, *(result.get(name, group) for name in names)] for group, n in groups.items()],
        )
    if curves := list(_make_curves(run)):
        dots = "In the calibration plot, a dot is a tenth of the probabilities' range, and its area shows its notes."
        yield Table("Choosing a threshold", notes=[f"{THRESHOLD_NOTE} {dots}"], parts=curves)


def _write_finding(run: ShownRun) -> str:
    """Return sentences on what a run finds at the user's own threshold and prevalence, if either was given."""

    def describe(figure: Figure, whole: str) -> str:
        likely = f" (likely range {' to '.join(map(format_percent, figure.ci))})" if figure.ci else ""
        return f"{format_percent(figure.mean)} of {whole}{likely}"

    about, sensitivity = run.result.about, run.result.get("sensitivity")
    if not sensitivity or (about.threshold is None and about.prevalence is None):
        return ""
    opening = "" if about.threshold is None else "At the chosen threshold, "
    text = f"{opening}{run.label} finds {describe(sensitivity, 'the positive cases')}."
    if about.prevalence is not None and (ppv := run.result.get("ppv", AT_PREVALENCE)):
        alerts = describe(ppv, "its alerts would be true")
        text += f" Where {100 * about.prevalence:g}% of cases are positive, {alerts}."
    return text


def _make_curves(run: ShownRun) -> Iterator[Table]:
    """Yield the thresholds, with the ROC and calibration curves, of each benchmark that has probabilities."""
    for result in run.conditions or [run.result]:
        records = [record for record in run.records if record.scenario == result.scenario]
        if records[0].off_options is not None and len(set(map(is_positive, records))) == 2:
            title, charts = humanize(result.about.part) if run.conditions else "", _make_charts(records)
            yield Table(title, THRESHOLD_COLUMNS, _list_thresholds(result), charts=charts, model=run.label)


def _make_charts(records: Sequence[Record]) -> list[Chart]:
    from sklearn.metrics import roc_curve

    labels = list(map(is_positive, records))
    probabilities = [default_to_uniform(one.probabilities, one.options).get(one.positive, 0.0) for one in records]
    false_alarms, hits, _ = roc_curve(labels, probabilities, drop_intermediate=False)
    roc = list(zip(false_alarms.tolist(), hits.tolist(), strict=True))
    by_bin = defaultdict(list)
    for probability, label in sorted(zip(probabilities, labels, strict=True)):
        by_bin[min(BINS - 1, int(probability * BINS))].append((probability, label))
    dots = [(fmean(p for p, _ in pairs), fmean(label for _, label in pairs)) for pairs in by_bin.values()]
    return [
        Chart("ROC curve", "1 \N{MINUS SIGN} specificity", "Sensitivity", roc),
        Chart("Calibration", "The model's probability", "Share that is positive", dots, [*map(len, by_bin.values())]),
    ]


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
    classes, rows = [one.slice.removeprefix(CLASS) for one in result.all_figures if one.name == ANSWERED + UNPARSED], []
    for label in classes:
        counts = {
            name: one.mean for name in (*classes, UNPARSED) if (one := result.get(ANSWERED + name, CLASS + label))
        }
        cells = [
            Cell(
                n,
                link=run.make_link(result, label=label, answer=answer),
                style="right" if answer == label else "",
                shade=n / (sum(counts.values()) or 1),
            )
            for answer, n in counts.items()
        ]
        rows.append([Cell(label, result.choices.get(label, "")), *cells, result.get("share_right", CLASS + label)])
    columns = [
        Column("Answer\N{NO-BREAK SPACE}→ Label\N{NO-BREAK SPACE}↓"),
        *(Column(name, "count", note=result.choices.get(name, "")) for name in classes),
        Column("No answer", "count"),
        Column("Share right", "score", digits=2),
    ]
    return Table(f"{run.label} (n = {result.n:,})", columns, rows, model=run.label, style="matrix")
