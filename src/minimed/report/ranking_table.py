"""Build the table that ranks the runs, with its conclusions and warnings. Every report format uses this table.

The table has a section for each leaderboard, which holds the runs that can be ranked against each other on one
scenario.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from minimed.analysis.compare.fields import find_field_gaps
from minimed.analysis.compare.leaderboards import Leaderboard
from minimed.analysis.compare.paired_tests import Difference, LeaderboardRow, find_pair
from minimed.formatting import format_dollars, format_estimate, format_interval, format_p_value, join_words, pluralize
from minimed.report.breakdown import Breakdown, make_breakdown
from minimed.store.figures import FieldStats
from minimed.store.run import Run
from minimed.types import Notice
from minimed.warnings import SEVERE, merge_warnings

# The definitions that are printed under the table, by column.
TERMS = {
    "95% interval": "How far the figure could move with another sample of such notes.",
    "Gap to the first": "This model's score minus the first's, on the same instances.",
    "p (Holm)": (
        "How often two equal models would show such a gap, corrected for the number of pairs and benchmarks. "
        "Below 0.05 it counts as real."
    ),
    "Cost of 1,000": "US dollars for the replies to 1,000 such notes, without the judges.",
}
# The same for the table of an extraction's fields.
FIELD_TERMS = {
    "Correct": "The table has a value, and the model gave it. A list is counted item by item.",
    "Incorrect": "The model gave another value.",
    "Missing": "Only the table has a value.",
    "Spurious": "Only the model gave one.",
    "Precision": "The share of the model's values that are correct.",
    "Recall": "The share of the table's values that the model found.",
    "F1": "The harmonic mean of the two. All three have 95% intervals.",
}


@dataclass(frozen=True)
class TableRow:
    """One run's row in the table."""

    rank: int | str  # runs with equal scores share a rank; "" if the score declares no direction
    leaderboard_row: LeaderboardRow  # the run's label, score, interval and cost
    gap: Difference | None  # this run minus the best one; None for the best one itself

    @property
    def cells(self) -> dict[str, str]:
        """The text of each cell, by its column's title."""
        gap = self.gap
        interval = f" ({format_interval(gap.ci, '+')})" if gap and gap.ci else ""
        return {
            "Mean": f"{self.leaderboard_row.mean:.3f}",
            "95% interval": format_interval(self.leaderboard_row.ci),
            "Gap to the first": f"{gap.difference:+.3f}{interval}" if gap else "",
            "p (Holm)": format_p_value(gap.p_holm) if gap else "",
            "Cost of 1,000": format_dollars(self.leaderboard_row.cost_per_1000),
        }


@dataclass(frozen=True)
class FieldRow:
    """One run's row for one field of an extraction."""

    field: str
    table_row: TableRow  # the run's row in the ranking
    statistics: FieldStats
    gap: Difference | None  # this run minus the one that is best overall, if both have been compared on this field

    @property
    def run(self) -> str:
        return self.table_row.leaderboard_row.run

    @property
    def cells(self) -> dict[str, str]:
        """The text of each cell, by its column's title in FIELD_TERMS."""
        counts = {name.capitalize(): f"{n:,}" for name, n in self.statistics.counts.items()}
        ratios = self.statistics.ratios.items()
        return counts | {name.capitalize(): format_estimate(e.mean, e.ci, 2) if e else "none" for name, e in ratios}


@dataclass(frozen=True)
class TableSection:
    """The part of the table for one leaderboard. The best run's row comes first."""

    leaderboard: Leaderboard
    rows: list[TableRow]
    breakdown: Breakdown

    @property
    def field_rows(self) -> list[FieldRow]:
        """For extraction, a row for each field and run, on the instances that all runs share. Other tasks have none."""
        best, pairs = self.rows[0].leaderboard_row, self.leaderboard.field_pairs
        gaps = [find_field_gaps(pairs, best.run, row.leaderboard_row.run) if row.gap else {} for row in self.rows]
        return [
            FieldRow(name, row, row.leaderboard_row.fields[name], its_gaps.get(name))
            for name in best.fields
            for row, its_gaps in zip(self.rows, gaps, strict=True)
        ]

    @property
    def baseline_sentence(self) -> str:
        """A sentence that gives the trivial baseline's score, or "" if that is unknown."""
        score, description = self.leaderboard.ranking.trivial_score, self.leaderboard.baseline_description
        return "" if score is None else f"{description[0].upper()}{description[1:]} scores {score:.3f}."

    @property
    def field_notes(self) -> str:
        """The text under the table of fields in a paper: the terms, the fields that differ and the baseline."""
        terms = [f"{term}: {meaning}" for term, meaning in FIELD_TERMS.items()]
        return " ".join(filter(None, [*terms, self.leaderboard.conclusion, self.baseline_sentence]))

    @property
    def metric_description(self) -> str:
        """A phrase that names the metric and the instances, such as "exact_match on 40 shared instances"."""
        leaderboard = self.leaderboard
        text = leaderboard.score.name + (" (lower is better)" if leaderboard.score.higher_is_better is False else "")
        text += f" on {pluralize(leaderboard.n, 'shared instance' if leaderboard.is_narrowed else 'instance')}"
        if leaderboard.score_omits_instances:
            text += " to which it applies"
        parts = len(leaderboard.conditions)
        return f"{text}, mean of {parts} {leaderboard.part_kind}s" if parts else text


@dataclass(frozen=True)
class RankingTable:
    """The whole table, ready for any output format."""

    sections: list[TableSection]
    columns: list[str]  # the keys of `TableRow.cells` to show
    notes: list[str]  # remarks on how far the runs can be compared
    warnings: list[str]  # those about a whole run, and the severe ones about a result

    @property
    def terms(self) -> dict[str, str]:
        """A plain definition for each of the table's columns that needs one."""
        return {term: meaning for term, meaning in TERMS.items() if term in self.columns}

    @property
    def omissions(self) -> list[str]:
        """Sentences on the groups that the sections' breakdowns leave out."""
        return [f"{one.leaderboard.title}: {text}" for one in self.sections for text in one.breakdown.omissions]


def make_ranking_table(leaderboards: Sequence[Leaderboard], runs: Sequence[Run]) -> RankingTable:
    """Return the table for these leaderboards. Gap and cost columns are included only if some row has a value."""
    sections = [
        TableSection(leaderboard, list(_make_rows(leaderboard)), make_breakdown(leaderboard))
        for leaderboard in leaderboards
    ]
    rows = [row for section in sections for row in section.rows]
    columns = ["Mean", "95% interval"]
    if any(row.gap for row in rows):
        columns += ["Gap to the first", "p (Holm)"]
    if any(row.leaderboard_row.cost_per_1000 is not None for row in rows):
        columns.append("Cost of 1,000")
    return RankingTable(sections, columns, list_notes(leaderboards), list_warnings(leaderboards, runs))


def list_notes(leaderboards: Sequence[Leaderboard]) -> list[str]:
    """Return the remarks on how far the runs can be compared."""
    warnings = [(leaderboard.title, warning) for leaderboard in leaderboards for warning in leaderboard.warnings]
    return [*_explain_separate_rankings(leaderboards), *merge_warnings(warnings)]


def list_warnings(leaderboards: Sequence[Leaderboard], runs: Sequence[Run]) -> list[str]:
    """Return the warnings about a whole run, and the severe ones about a result."""
    run_warnings = [("", warning) for run in runs for warning in run.summary.notices]
    return merge_warnings([*run_warnings, *_find_severe_warnings(leaderboards)])


def _make_rows(leaderboard: Leaderboard) -> Iterator[TableRow]:
    """Yield a row for each run, the best first. Means are rounded so that floating-point error cannot break a tie."""
    ranking = leaderboard.ranking.rows
    means = [round(row.mean, 12) for row in ranking]
    for row, mean in zip(ranking, means, strict=True):
        gap = None if row is ranking[0] else find_pair(leaderboard.pairs, ranking[0].run, row.run)
        yield TableRow(means.index(mean) + 1 if leaderboard.is_ranked else "", row, gap)


def _explain_separate_rankings(leaderboards: Sequence[Leaderboard]) -> Iterator[str]:
    """Yield a sentence for each scenario whose runs cannot all be compared, and so are in separate leaderboards."""
    settings_by_name = {one.name: one.differing_settings for one in leaderboards if one.differing_settings}
    for name, settings in settings_by_name.items():
        yield (
            f"The runs on {name} differ in their {join_words(settings)}, so they are ranked apart. "
            "A score in one ranking cannot be compared with a score in another."
        )


def _find_severe_warnings(leaderboards: Sequence[Leaderboard]) -> Iterator[tuple[str, Notice]]:
    """Yield each warning that can change a conclusion, as a pair of its subject and the warning.

    The subject names the runs unless it is about all of them, and the leaderboard if there are several.
    """
    for leaderboard in leaderboards:
        labels_by_warning: dict[Notice, list[str]] = {}
        for entry in leaderboard.entries:
            for warning in entry.result.notices:
                if warning.rank == SEVERE:  # a warning's rank is its severity
                    labels_by_warning.setdefault(warning, []).append(entry.label)
        for warning, labels in labels_by_warning.items():
            whose = join_words(labels) if len(labels) < len(leaderboard.entries) else ""
            yield " on ".join(filter(None, (whose, leaderboard.title if len(leaderboards) > 1 else ""))), warning
