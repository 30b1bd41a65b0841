"""The ranked table and what is said of it, for the page and for a paper alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from minimed.analysis.compare.leaderboards import Leaderboard
from minimed.analysis.compare.paired_tests import Difference, LeaderboardRow, find_pair
from minimed.formatting import format_dollars, format_estimate, format_interval, format_p_value, join_words, pluralize
from minimed.store.run import Run
from minimed.types import Notice
from minimed.warnings import SEVERE, merge_warnings

TERMS = {
    "95% interval": "How far the figure could move with another sample of such notes.",
    "Gap to the first": "This model's score minus the first's, on the same instances.",
    "p (Holm)": (
        "How often two equal models would show such a gap, corrected for the number of pairs. "
        "Below 0.05 it counts as real."
    ),
    "Cost of 1,000": "US dollars for the replies to 1,000 such notes, without the judges.",
}


@dataclass(frozen=True)
class TableRow:
    rank: int  # equal scores share one
    standing: LeaderboardRow
    gap: Difference | None  # this run minus the first

    @property
    def cells(self) -> dict[str, str]:
        gap = self.gap
        within = f" ({format_interval(gap.ci, '+')})" if gap and gap.ci else ""
        return {
            "Mean": f"{self.standing.mean:.3f}",
            "95% interval": format_interval(self.standing.ci),
            "Gap to the first": f"{gap.difference:+.3f}{within}" if gap else "",
            "p (Holm)": format_p_value(gap.p_holm) if gap else "",
            "Cost of 1,000": format_dollars(self.standing.cost_per_1000),
        }


@dataclass(frozen=True)
class TableSection:
    board: Leaderboard
    lines: list[TableRow]

    @property
    def basis(self) -> str:
        """The metric, and the instances that it is the mean of."""
        board = self.board
        words = board.score.name + (" (lower is better)" if board.score.higher_is_better is False else "")
        is_narrowed = len(board.entries) > 1 and any(entry.result.n != board.n for entry in board.entries)
        words += f" on {pluralize(board.n, 'shared instance' if is_narrowed else 'instance')}"
        if board.is_partial:
            words += " to which it applies"
        return f"{words}, mean of {len(board.conditions)} conditions" if board.conditions else words

    @property
    def verdict(self) -> str:
        board, first = self.board, self.lines[0].standing
        if board.conclusion:
            return board.conclusion
        score = format_estimate(first.mean, first.ci)
        return f"On {board.name}, {first.run} scores {score} in {board.score.name}."

    @property
    def size(self) -> str:
        """What stands behind the verdict."""
        if len(self.lines) == 1:
            majority = self.board.ranking.majority
            return "" if majority is None else f"Always giving the commonest label scores {majority:.3f}."
        behind = self.lines[1].gap
        assert behind
        gap = behind if behind.difference > 0 else behind.reversed()
        if gap.verdict == "no_difference":
            return f"{gap.b} and {gap.a} score the same on each of {pluralize(gap.n, 'instance')}."
        within = f" (95% interval {format_interval(gap.ci, '+')})" if gap.ci else ""
        words = f"{gap.b} scores {abs(gap.difference):.3f} more than {gap.a}{within} in {self.basis}."
        if gap.verdict == "too_close" and gap.detectable:
            words += f" A real gap under about {gap.detectable:.3f} could well go unseen."
        return words


@dataclass(frozen=True)
class RankingTable:
    blocks: list[TableSection]
    columns: list[str]  # of the lines' cells, those that say something
    notes: list[str]  # on what is compared with what
    warnings: list[str]  # the runs' own, where they can change the conclusion

    @property
    def terms(self) -> dict[str, str]:
        return {term: meaning for term, meaning in TERMS.items() if term in self.columns}


def make_ranking_table(boards: Sequence[Leaderboard], runs: Sequence[Run]) -> RankingTable:
    blocks = [TableSection(board, list(_lines(board))) for board in boards]
    lines = [line for block in blocks for line in block.lines]
    columns = ["Mean", "95% interval"]
    if any(line.gap for line in lines):
        columns += ["Gap to the first", "p (Holm)"]
    if any(line.standing.cost_per_1000 is not None for line in lines):
        columns.append("Cost of 1,000")
    notes = [*_apart(boards), *merge_warnings((board.title, notice) for board in boards for notice in board.notices)]
    of_runs = [("", notice) for run in runs for notice in run.summary.notices]
    return RankingTable(blocks, columns, notes, merge_warnings([*of_runs, *_decisive(boards)]))


def _lines(board: Leaderboard) -> Iterator[TableRow]:
    standings = board.ranking.standings
    means = [round(standing.mean, 12) for standing in standings]
    for standing, mean in zip(standings, means, strict=True):
        gap = None if standing is standings[0] else find_pair(board.pairs, standings[0].run, standing.run)
        yield TableRow(means.index(mean) + 1, standing, gap)


def _apart(boards: Sequence[Leaderboard]) -> Iterator[str]:
    for name, kinds in {board.name: board.apart for board in boards if board.apart}.items():
        yield (
            f"The runs on {name} differ in their {join_words(kinds)}, so they are ranked apart. "
            "A score in one ranking cannot be compared with a score in another."
        )


def _decisive(boards: Sequence[Leaderboard]) -> Iterator[tuple[str, Notice]]:
    for board in boards:
        owners: dict[Notice, list[str]] = {}
        for entry in board.entries:
            for notice in entry.result.notices:
                if notice.rank == SEVERE:
                    owners.setdefault(notice, []).append(entry.label)
        for notice, who in owners.items():
            whose = join_words(who) if len(who) < len(board.entries) else ""
            yield " on ".join(filter(None, (whose, board.title if len(boards) > 1 else ""))), notice
