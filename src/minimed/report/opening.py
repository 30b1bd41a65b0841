"""Write the HTML report's opening card, which a clinician must be able to read without instructions.

It says what the ranking table says, without the names of metrics or tests.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from minimed.formatting import join_words, pluralize
from minimed.report.links import make_gap_link, make_link
from minimed.report.plain_words import choose_board_wording, choose_wording, get_plain_title
from minimed.results.compare.conclusions import write_verdict
from minimed.results.compare.fields import describe_field_differences
from minimed.results.compare.leaderboards import Leaderboard, Phrasing, list_notes, list_warnings
from minimed.results.compare.paired_tests import find_pair, is_possible_difference
from minimed.results.compare.tables import make_ranking_table
from minimed.store.run import Run
from minimed.tables import Table
from minimed.types import Notice

# The title and the meaning of each of the ranking's columns, by its key.
PLAIN_COLUMNS = {
    "mean": ("Score", ""),
    "interval": (
        "Likely range",
        "Where the score would probably lie over many more such cases (a 95% confidence interval).",
    ),
    "gap": ("Gap to the first", "This model's score minus the first's on the same cases, with its likely range."),
    "is_real": (
        "Is the gap real?",
        "Yes, if chance alone would give such a gap less than one time in 20, allowing for the number of models and "
        "benchmarks.",
    ),
    "cost_per_1000": ("Cost of 1,000", "US dollars for the responses to 1,000 such cases, without the judges."),
}
MAX_EXPLAINED = 3  # with more sections than this, the figures are left to the table


@dataclass(frozen=True)
class CardVerdict:
    """A paragraph of the card. `qualifier` tells apart leaderboards of one name."""

    conclusion: str
    evidence: str
    qualifier: str = ""


@dataclass(frozen=True)
class OpeningCard:
    """The verdicts, the warnings that could change them, and for one leaderboard its ranked table."""

    heading: str
    verdicts: list[CardVerdict]
    warnings: list[str]
    table: Table | None = None


class PlainPhrasing(Phrasing):
    """Gives a benchmark its published name, and a warning plain words with the scores as the card's table has them."""

    def name(self, board: Leaderboard) -> str:
        return get_plain_title(board)

    def reword(self, board: Leaderboard, warning: Notice) -> Notice:
        result, count = board.entries[0].result, sum(warning in entry.result.notices for entry in board.entries)
        subject = "This model does" if count == 1 else "These models do"
        return choose_wording(result.main, result).reword(warning, subject=subject, baseline=_describe_baseline(board))


def make_board_card(board: Leaderboard, runs: Sequence[Run], findings: Mapping[str, str]) -> OpeningCard:
    """Return one leaderboard's card. `findings` has what its tables say of each run, by its label."""
    verdict = _write_verdict(board, findings)
    return OpeningCard(_choose_heading([board]), [verdict], _list_warnings([board], runs), _make_table(board))


def merge_cards(boards: Sequence[Leaderboard], cards: Sequence[OpeningCard], runs: Sequence[Run]) -> OpeningCard:
    """Return the card on several leaderboards. If they are many, each keeps its figures and warnings to itself."""
    if len(boards) > MAX_EXPLAINED:
        return OpeningCard(_choose_heading(boards), _merge_verdicts(boards), _list_warnings([], runs))
    return OpeningCard(_choose_heading(boards), [card.verdicts[0] for card in cards], _list_warnings(boards, runs))


def _choose_heading(boards: Sequence[Leaderboard]) -> str:
    if any(board.pairs and board.is_ranked for board in boards):
        return "Which is better?"
    return "How good is it?" if len({e.label for board in boards for e in board.entries}) == 1 else "The scores"


def _list_warnings(boards: Sequence[Leaderboard], runs: Sequence[Run]) -> list[str]:
    return [*list_notes(boards, PlainPhrasing()), *list_warnings(boards, runs, PlainPhrasing())]


def _make_table(board: Leaderboard) -> Table:
    """Return the ranking with plain titles, and with each score in its own wording."""
    table, wording = make_ranking_table(board).select("page"), choose_board_wording(board)
    rows, first = [], board.ranking.rows[0].run
    for row, standing in zip(table.rows, board.ranking.rows, strict=True):
        links = {"mean": make_link(board.title, standing.run), "gap": make_gap_link(board.title, standing.run, first)}
        cells = zip(table.columns, row, strict=True)
        rows.append([replace(cell, notation=wording, link=links.get(column.key, "")) for column, cell in cells])
    note = f"The score is {wording.caption}, on {_describe_cases(board)}. It opens its cases, the worst first."
    plain = [PLAIN_COLUMNS.get(column.key, (column.title, "")) for column in table.columns]
    columns = [replace(one, title=title, meaning=text) for one, (title, text) in zip(table.columns, plain, strict=True)]
    return Table("", columns, rows, [note], style="ranked")


def _describe_cases(board: Leaderboard) -> str:
    """Return a phrase for the instances behind the scores, such as "40 cases"."""
    text = pluralize(board.ranking.shared_n, "shared case" if board.is_narrowed else "case")
    if board.score_omits_instances:
        text = f"{board.n:,} of the {text}"
    return f"{text}, averaged over {len(board.conditions)} {board.part_kind}s" if board.conditions else text


def _write_verdict(board: Leaderboard, findings: Mapping[str, str]) -> CardVerdict:
    """Return which run is better, with the two best scores. For one run, return its score, interval and baseline."""
    wording, (first, *others) = choose_board_wording(board), board.ranking.rows
    score = f"{first.run} {wording.describe_score(first.mean)}"
    basis = f"That rests on {_describe_cases(board)}{f', {wording.caption}' if board.score.kind == 'jury' else ''}."
    if others:
        sample = f"these {board.n:,} cases" if board.n > 1 else "this one case"
        conclusion = write_verdict(board.score, board.ranking.rows, board.pairs, sample)
        sentences = [f"{score}, against {wording.format_score(others[0].mean)} for {others[0].run}.", basis]
        gap = find_pair(board.pairs, first.run, others[0].run)
        if gap.verdict == "too_close" and gap.detectable:
            size = f"less than about {wording.format_difference(gap.detectable)}"
            size = size if is_possible_difference(gap.detectable, board.score) else "any size"
            sentences.append(f"A real gap of {size} could go unseen.")
    else:
        conclusion, sentences = f"{score}.", [basis]
        if first.ci:
            sentences.append(f"The likely range is {' to '.join(map(wording.format_score, first.ci))}.")
        if (baseline := board.ranking.trivial_score) is not None:
            sentences.append(f"For comparison, {_describe_baseline(board)} {wording.describe_score(baseline)}.")
    sentences += filter(None, [_describe_parts(board), findings.get(first.run)])
    return CardVerdict(f"On {get_plain_title(board)}, {conclusion}", " ".join(sentences), board.qualifier)


def _describe_parts(board: Leaderboard) -> str:
    return " ".join(describe_field_differences(board.field_pairs, board.ranking.rows))


def _merge_verdicts(boards: Sequence[Leaderboard]) -> list[CardVerdict]:
    """Return one paragraph, without figures, for all the leaderboards that have the same verdict."""
    alike: dict[str, dict[str, Leaderboard]] = {}
    for board in (board for board in boards if board.pairs):
        verdict = write_verdict(board.score, board.ranking.rows, board.pairs, "the cases tested")
        alike.setdefault(verdict, {})[board.qualify_name(get_plain_title(board))] = board
    verdicts = []
    for verdict, by_title in sorted(alike.items(), key=lambda pair: len(pair[1])):
        subject = join_words(list(by_title))
        remarks = [f"{title}: {text}" for title, board in by_title.items() if (text := _describe_parts(board))]
        if len(by_title) > MAX_EXPLAINED:
            subject = f"{len(by_title)} benchmarks"
        verdicts.append(CardVerdict(f"On {subject}, {verdict}", " ".join(remarks)))
    return verdicts


def _describe_baseline(board: Leaderboard) -> str:
    """Return what the trivial baseline does, with its answer if that is the same for every instance."""
    result = board.entries[0].result
    return (
        board.baseline_description if result.conditions or board.is_narrowed else result.task.describe_baseline(result)
    )
