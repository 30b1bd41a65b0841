"""Break a leaderboard down for a paper: by condition and by subgroup, with the screening figures of each."""

from collections.abc import Iterator
from dataclasses import dataclass

from minimed.analysis.compare.leaderboards import Leaderboard, LeaderboardEntry
from minimed.analysis.compare.paired_tests import LeaderboardRow
from minimed.analysis.subgroups import SMALL_GROUPS_NAME
from minimed.formatting import format_estimate, join_words
from minimed.report.plots import sort_like_leaderboard
from minimed.store.figures import AtPrevalence, Estimate, Screening
from minimed.store.results import get_screening

# Each screening figure's title and definition, by its name.
SCREENING_FIGURES = {
    "sensitivity": ("Sensitivity", "The share of the positives that the model finds."),
    "specificity": ("Specificity", "The share of the negatives that it clears."),
    "ppv": ("PPV", "The share of its positive answers that are right."),
}


@dataclass(frozen=True)
class BreakdownRow:
    """One run's figures on a condition, on a subgroup, or on all instances if it names neither.

    A figure is None where it is undefined. `n` counts all the instances of that part, whichever a figure uses.
    """

    run: str
    n: int
    figures: dict[str, Estimate | None]
    condition: str = ""
    group: str = ""

    @property
    def title(self) -> str:
        return self.condition.replace("_", " ") or self.group or "All"

    def format_figure(self, name: str) -> str:
        estimate = self.figures.get(name)
        return format_estimate(estimate.mean, estimate.ci, 2) if estimate else "none"


@dataclass(frozen=True)
class Breakdown:
    """A leaderboard's table of parts.

    Attributes:
        columns: The title of each figure, by its name. The first is the score of the ranking.
        rows: All the instances, then each condition, then each subgroup. The runs are in the order of the ranking.
        terms: Sentences that define the figures.
        omissions: Sentences on the groups that the table leaves out or pools.
    """

    columns: dict[str, str]
    rows: list[BreakdownRow]
    terms: list[str]
    omissions: list[str]

    @property
    def is_informative(self) -> bool:
        """Whether it holds more than the ranking does."""
        return len(self.columns) > 1 or any(row.condition or row.group for row in self.rows)

    @property
    def notes(self) -> str:
        return " ".join([*self.terms, *self.omissions])


def make_breakdown(leaderboard: Leaderboard) -> Breakdown:
    """Return the figures of a leaderboard's parts. Subgroups are taken as stored, so private ones stay pooled."""
    ranking, metric = leaderboard.ranking.rows, leaderboard.score.name
    entries = [leaderboard.get_entry(row.run) for row in ranking]
    columns = {metric: metric}
    if any(row.screening for row in ranking):
        columns |= {name: title for name, (title, _) in SCREENING_FIGURES.items()}
    rows = [BreakdownRow(row.run, leaderboard.ranking.shared_n, _collect_figures(row)) for row in ranking]
    for condition in leaderboard.conditions:
        rows += [
            BreakdownRow(row.run, condition.shared_n, _collect_figures(row), condition=condition.name)
            for row in sort_like_leaderboard(leaderboard, condition)
        ]
    groups = dict.fromkeys(
        name for entry in entries for column in entry.result.about.by for name in entry.result.groups_by(column)
    )
    rows += [
        _make_group_row(entry, name, metric) for name in groups for entry in entries if name in entry.result.slices
    ]
    terms = list(_define_figures(leaderboard, columns))
    return Breakdown(columns, rows, terms, list(_describe_omissions(leaderboard, rows)))


def _index_screening(screening: Screening | None) -> dict[str, Estimate | None]:
    return {name: getattr(screening, name) for name in SCREENING_FIGURES} if screening else {}


def _collect_figures(row: LeaderboardRow) -> dict[str, Estimate | None]:
    return _index_screening(row.screening) | {row.metric: Estimate(row.mean, row.ci)}


def _make_group_row(entry: LeaderboardEntry, name: str, metric: str) -> BreakdownRow:
    """Return a run's row for a subgroup. It lacks `metric` if that is not stored by subgroup, as AUROC is not."""
    group, statistics = entry.result.slices[name], entry.result.choice
    screening = statistics.screening_by_group.get(name) if statistics else None
    figures = _index_screening(screening)
    estimate = group.metrics.get(metric) or getattr(screening, metric, None)
    figures[metric] = estimate if isinstance(estimate, Estimate) else None
    return BreakdownRow(entry.label, group.n, figures, group=name)


def _define_figures(leaderboard: Leaderboard, columns: dict[str, str]) -> Iterator[str]:
    yield 'Each figure has its 95% interval, or is "none" where it is undefined or not computed.'
    if screening := leaderboard.ranking.rows[0].screening:
        option = "" if leaderboard.conditions else leaderboard.entries[0].result.choices.get(screening.positive)
        yield f'The positive class is "{option or screening.positive}".'
    yield from (f"{title}: {meaning}" for name, (title, meaning) in SCREENING_FIGURES.items() if name in columns)
    for entry in leaderboard.entries:
        if (threshold := entry.result.about.threshold) is not None:
            yield f"For these figures, {entry.label} flags a note if its probability is at least {threshold}."
        if figures := get_figures_at_prevalence(entry):
            yield _describe_prevalence(entry.label, figures)
    if leaderboard.conditions:
        kind = leaderboard.part_kind
        yield f"A row that names no {kind} has unweighted means over the {kind}s in which the figure is defined."


def get_figures_at_prevalence(entry: LeaderboardEntry) -> AtPrevalence | None:
    """Return a run's figures at the user's own prevalence, if it was given one."""
    screening = get_screening(entry.result)
    return screening.at_prevalence if screening else None


def _describe_prevalence(run: str, figures: AtPrevalence) -> str:
    ppv, npv, alerts = (
        format_estimate(one.mean, one.ci, digits) if one else "none"
        for one, digits in ((figures.ppv, 2), (figures.npv, 3), (figures.alerts_per_1000, 0))
    )
    return (
        f"At a prevalence of {100 * figures.prevalence:g}%, rather than the sample's, {run} would have a PPV of {ppv}, "
        f"an NPV of {npv} and {alerts} alerts per 1,000 notes."
    )


def _describe_omissions(leaderboard: Leaderboard, rows: list[BreakdownRow]) -> Iterator[str]:
    """Yield a sentence on each way in which the rows are not every group of every run, on the shared instances."""
    results = {entry.label: entry.result for entry in leaderboard.entries}
    columns = dict.fromkeys(column for result in results.values() for column in result.about.by)
    for column in columns:
        asked = {label: result for label, result in results.items() if column in result.about.by}
        if withheld := [label for label, result in asked.items() if not result.groups_by(column)]:
            whose = f" for {join_words(withheld)}" if len(withheld) < len(results) else ""
            yield f"The groups by {column} are left out{whose}, since one is so small that it could identify a patient."
        if unasked := [label for label in results if label not in asked]:
            yield f"The groups by {column} are left out for {join_words(unasked)}, which ran without --by {column}."
        if any(row.group == f"{column}={SMALL_GROUPS_NAME}" for row in rows):
            yield f"The smallest groups by {column} are pooled, since they could identify a patient."
    others = [name.partition("=")[0] for result in results.values() for name in result.slices if "=" in name]
    if others := [column for column in dict.fromkeys(others) if column not in columns]:
        yield f"The groups by {join_words(others)} are left out, since only columns given to --by are listed."
    if leaderboard.is_narrowed and any(row.group for row in rows):
        yield "A group's row covers all of that run's instances and trials, and not only the shared ones."
    listed = {condition.rows[0].scenario for condition in leaderboard.conditions}
    shared = frozenset.intersection(*(entry.scenarios for entry in leaderboard.entries))
    if listed and (undefined := sorted(shared - listed)):
        yield f"{leaderboard.score.name} is undefined on {join_words(undefined)}, which the table leaves out."
