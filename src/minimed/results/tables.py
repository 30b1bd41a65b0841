"""The tables that any task has on a run: its slices, its judges, its data and its usage."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from minimed.formatting import format_mean, humanize, pluralize
from minimed.scenarios.selection import describe_drop_reason
from minimed.store.results import JuryStats, Result, Summary
from minimed.store.shown import ShownRun
from minimed.tables import MODEL, Cell, Column, Medium, N, Table
from minimed.types import Score

MAX_GROUPS_SHOWN = 6  # in the terminal, for each `--by` column
SLICE_TITLES = {
    "helm": "HELM's subset",
    "leak_free": "leak-free",
    "graded": "graded, without the fallbacks",
    "answered": "not blocked, too long or rejected",
}


def make_slices_table(runs: Sequence[ShownRun], score: Score, names: Iterable[str], medium: Medium) -> Table:
    """Return each run's score on the named slices, with the figures that its task shows beside the score."""
    first = runs[0].result
    figures = (
        []
        if medium == "page"
        else [one for one in first.task.list_columns(first) if one.key != score.name or medium == "csv"]
    )
    is_apart = len(runs) == 1 and medium != "paper"
    mean = Column(score.name, "score", key="mean", interval="apart" if is_apart else "if_room", scale=score.scale)
    columns = [replace(column, is_plotted=True) for column in (mean, *figures)]
    rows: list[list[Any]] = []
    for name in names:
        title = name if "=" in name else SLICE_TITLES.get(name, name.replace(":", " "))
        for run in (run for run in runs if name in run.result.slices):
            subset = run.result.slices[name]
            n = getattr(subset.metrics.get(score.name), "n", None) if medium == "page" else None
            values = [run.result.get(key, name) for key in (score.name, *(column.key for column in figures))]
            rows.append([title, run.label, subset.n if n is None else n, *values])
    return Table("", [Column("Slice" if medium == "page" else "Group", "label"), MODEL, N, *columns], rows)


def make_groups_table(runs: Sequence[ShownRun]) -> Table:
    """Return the terminal's table of the `--by` groups. Of many, it has only each run's lowest and highest."""
    first, names, notes = runs[0].result, [], []
    for column in first.about.by:
        chosen, groups = {name for run in runs for name in _choose_groups(run.result, column)}, first.groups_by(column)
        names += [name for name in groups if name in chosen]
        if left_out := len(groups.keys() - chosen):
            notes.append(
                f"This leaves out {left_out} of the {len(groups)} groups of {column}. The report has them all."
            )
    return replace(make_slices_table(runs, first.main, names, "terminal"), notes=notes)


def _choose_groups(result: Result, column: str) -> list[str]:
    estimates = {name: group.metrics[result.main.name] for name, group in result.groups_by(column).items()}
    means = {name: estimate.mean for name, estimate in estimates.items() if estimate.mean is not None}
    ordered = sorted(means, key=means.__getitem__)
    return ordered if len(means) <= MAX_GROUPS_SHOWN else [ordered[0], ordered[-1]]


def make_jury_table(scenario: str, jury: JuryStats, medium: Medium) -> Table:
    """Return each judge's grades, and its numbers of repaired and invalid verdicts."""
    columns = [
        Column("Judge"),
        Column("Scored by"),
        Column("Mean", "score", interval="hidden"),
        Column(f"Scores {jury.scale[0]} to {jury.scale[1]}", "bars", media=["page"]),
        *(Column(axis.capitalize(), "score", digits=2, media=["page"]) for axis in jury.axes),
        Column("Jury without it", "score", digits=2, interval="hidden", media=["page"]),
        Column("Repaired", "count"),
        Column("Invalid", "count"),
    ]
    rows = [
        [
            *(judge.name, judge.method, judge.score, judge.distribution, *map(judge.axes.get, jury.axes)),
            *(judge.jury_without, judge.repaired, Cell(sum(judge.invalid.values()), _list_causes(judge.invalid))),
        ]
        for judge in jury.judges
    ]
    return Table(f"Judges of {scenario}", columns, rows, list(_describe_jury(jury, medium)))


def _describe_jury(jury: JuryStats, medium: Medium) -> Iterator[str]:
    if invalid := sum((Counter(judge.invalid) for judge in jury.judges), Counter[str]()):
        yield f"Invalid verdicts: {_list_causes(invalid)}."
    causes = f": {_list_causes(jury.fallbacks)}" if jury.fallbacks else ", for want of a response or of a valid verdict"
    yield f"{pluralize(sum(jury.fallbacks.values()), 'instance')} took the {jury.floor} fallback{causes}."
    if medium == "page":
        for pair in jury.agreement:
            kappa = f"(quadratic weighted kappa; 0 is chance, 1 is perfect): {format_mean(pair.kappa, 2)}"
            yield f"Agreement of {' and '.join(pair.judges)} {kappa}."
        correlation = format_mean(jury.length_correlation, 2)
        yield f"Correlation of score with response length (Spearman; near 1, length may be rewarded): {correlation}."


def _list_causes(counts: Mapping[str, float]) -> str:
    return ", ".join(f"{n:,} {humanize(cause)}" for cause, n in counts.items())


def make_funnel_table(result: Result) -> Table:
    """Return how many files or rows were read, dropped and scored."""
    funnel = result.about.funnel
    steps = [
        (f"{funnel.unit} read", funnel.read),
        *((f"\N{MINUS SIGN} {describe_drop_reason(reason)}", n) for reason, n in funnel.dropped.items()),
        ("instances scored", result.n),
        *((f"of which {humanize(status)}", n) for status, n in result.statuses.items() if status != "ok"),
    ]
    rows = [[text, n, n / (funnel.read or 1)] for text, n in steps]
    return Table("Data funnel", [Column("Step"), N, Column("", "bars", style="bars")], rows, style="panel")


def make_usage_table(summaries: Sequence[Summary], labels: Sequence[str]) -> Table:
    """Return the tokens, cost and latency of each run's model and judges."""
    rows = []
    for summary, label in zip(summaries, labels, strict=True):
        where = ", ".join(result.scenario for result in summary.headlines) if labels.count(label) > 1 else ""
        names = [Cell(label, where), *(Cell(judge.name, "its judge") for judge in summary.judges)]
        for name, use in zip(names, (model.usage for model in (summary.model, *summary.judges)), strict=True):
            rows.append([name, use.input_tokens, use.output_tokens, use.cost, use.median_seconds, use.p95_seconds])
    columns = [
        Column("Model"),
        Column("Tokens in", "count", is_optional=True),
        Column("Tokens out", "count", is_optional=True),
        Column("Cost", "dollars", is_optional=True),
        Column("Median seconds", "seconds", is_optional=True),
        Column("95th percentile", "seconds", is_optional=True),
    ]
    note = (
        "Over every response that a run rests on, stored ones too. A cost is at list prices unless a price was given."
    )
    return Table("", columns, rows, [note])
