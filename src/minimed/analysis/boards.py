"""Any runs, sorted into boards: each holds those that can be ranked against each other on one scenario."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from minimed.analysis.alignment import aligned
from minimed.analysis.choices import majority_of
from minimed.analysis.comparable import Row
from minimed.analysis.comparison import Comparison, add_family, left_out, run_labels
from minimed.analysis.differences import Difference, Standing, cost_per_1000, standings_of
from minimed.analysis.families import families
from minimed.analysis.signature import model_signature
from minimed.errors import InputError, counted, listed
from minimed.store.results import Notice, Record, Result
from minimed.store.run import Run, in_memory
from minimed.types import Score


@dataclass(frozen=True)
class Entry:
    """One run's part in a board."""

    number: int  # among all the runs
    result: Result  # the headline, on all of the run's own instances
    run: Run  # with that result, or its conditions, alone
    label: str = ""
    series: int = 0  # the label's place among the distinct ones, which gives a colour and a column

    @property
    def scenarios(self) -> frozenset[str]:
        return frozenset(result.scenario for result in self.run.results)


@dataclass(frozen=True)
class Ranking:
    """On the instances that every entry has."""

    name: str
    standings: list[Standing]  # the best first
    majority: float | None


@dataclass(frozen=True)
class Board:
    name: str
    score: Score
    entries: list[Entry]
    ranking: Ranking
    conditions: list[Ranking]  # the best first
    pairs: list[Difference] = field(default_factory=list)
    pairs_by_condition: list[Difference] = field(default_factory=list)
    conclusion: str = ""
    notices: list[Notice] = field(default_factory=list)  # on the comparison
    mark: str = ""  # what tells it from other boards of its name
    apart: tuple[str, ...] = ()  # the kinds of difference that do

    @property
    def title(self) -> str:
        return self.marked(self.name)

    @property
    def n(self) -> int:
        return self.ranking.standings[0].n

    def marked(self, scenario: str) -> str:
        return f"{scenario} ({self.mark})" if self.mark else scenario

    def entry(self, label: str) -> Entry:
        return next(entry for entry in self.entries if entry.label == label)


def boards_of(runs: Sequence[Run]) -> list[Board]:
    groups = _groups(runs)
    labels = _labels(runs, groups)
    series = list(dict.fromkeys(labels))
    namesakes: dict[str, list[Board]] = {}
    for group in groups:
        named = [replace(e, label=labels[e.number], series=series.index(labels[e.number])) for e in group]
        board = _compared(named) if len(named) > 1 else _alone(named[0])
        namesakes.setdefault(board.name, []).append(board)
    return [board for alike in namesakes.values() for board in _told_apart(alike)]


def labels_in(boards: Sequence[Board]) -> list[str]:
    """Each run's, in the order of the runs."""
    labels = {entry.number: entry.label for board in boards for entry in board.entries}
    return [labels[number] for number in sorted(labels)]


def _labels(runs: Sequence[Run], groups: Sequence[Sequence[Entry]]) -> list[str]:
    """A model keeps its name over runs on different scenarios, unless two of them could be mistaken for each other."""
    names = [run.summary.model.name for run in runs]
    results = [(name, result.scenario) for name, run in zip(names, runs, strict=True) for result in run.results]
    ranked = [(names[entry.number], at) for at, group in enumerate(groups) for entry in group]
    signatures = {model_signature(run.summary.model) for run in runs}
    if len(set(results)) < len(results) or len(set(ranked)) < len(ranked) or len(signatures) > len(set(names)):
        return run_labels(runs)
    one_each = dict(zip(names, runs, strict=True))
    labels = dict(zip(one_each, run_labels(list(one_each.values())), strict=True))
    return [labels[name] for name in names]


def _groups(runs: Sequence[Run]) -> list[list[Entry]]:
    entries = list(_entries(runs))
    shapes = Counter(entry.scenarios for entry in entries)
    groups: list[list[Entry]] = []
    # The commonest first, so that one run of a few conditions does not narrow the others' comparison.
    for entry in sorted(entries, key=lambda entry: -shapes[entry.scenarios]):
        if group := next((group for group in groups if _may_join(entry, group, runs)), None):
            group.append(entry)
        else:
            groups.append([entry])
    order = {id(entry): at for at, entry in enumerate(entries)}
    for group in groups:
        group.sort(key=lambda entry: entry.number)
    return sorted(groups, key=lambda group: order[id(group[0])])


def _entries(runs: Sequence[Run]) -> Iterator[Entry]:
    for number, run in enumerate(runs):
        for headline in run.summary.headlines:
            results = run.summary.conditions_of(headline) or [headline]
            names = {result.scenario for result in results}
            records = [record for record in run.instances if record.scenario in names]
            yield Entry(number, headline, in_memory(run, results, records))


def _may_join(entry: Entry, group: Sequence[Entry], runs: Sequence[Run]) -> bool:
    if any(member.number == entry.number for member in group):
        return False
    for member in group:
        # Two wordings of one question are paired, unless a run has both.
        are_strangers = not entry.scenarios & member.scenarios
        if are_strangers and (_has(runs[member.number], entry) or _has(runs[entry.number], member)):
            return False
    try:
        shared = next(families(aligned([member.run for member in (*group, entry)]), None))
    except InputError:
        return False
    return len(group) == 1 or len(shared.rows) == min(len(member.scenarios) for member in group)


def _has(run: Run, entry: Entry) -> bool:
    return any(result.scenario in entry.scenarios for result in run.results)


def _compared(group: Sequence[Entry]) -> Board:
    runs, labels = aligned([entry.run for entry in group]), [entry.label for entry in group]
    family, comparison = next(families(runs, None)), Comparison([], [], [], [], [])
    notices = [*left_out(runs), *add_family(comparison, family, runs, labels, margin=None)]
    conditions = []
    if len(family.rows) > 1:
        for (result, *_), rows in zip(family.results, family.rows, strict=True):
            standings = standings_of(result.scenario, family.score, rows, labels)
            conditions.append(Ranking(result.about.part or result.scenario, standings, _majority(result, rows)))
    return Board(
        name=family.name,
        score=family.score,
        entries=[replace(entry, run=run) for entry, run in zip(group, runs, strict=True)],
        ranking=Ranking(family.name, comparison.leaderboard, _majority(group[0].result, family.pooled)),
        conditions=_best_first(conditions, family.score),
        pairs=comparison.means or comparison.comparisons,
        pairs_by_condition=comparison.comparisons if comparison.means else [],
        conclusion=comparison.conclusions[0],
        notices=list(dict.fromkeys(notice for _, notice in notices)),
    )


def _majority(result: Result, rows: Sequence[Row]) -> float | None:
    return majority_of([row[0] for row in rows]) if result.choice and result.main.kind == "built_in" else None


def _alone(entry: Entry) -> Board:
    def stored(result: Result, records: Sequence[Record] = ()) -> Ranking:
        found = result.metrics[result.main.name]
        standing = Standing(result.scenario, result.main.name, entry.label, result.n, found.mean, found.ci)
        majority = result.choice.majority if result.choice and result.main.kind == "built_in" else None
        standing = replace(standing, cost_per_1000=cost_per_1000(records))
        return Ranking(result.about.part or result.scenario, [standing], majority)

    headline = entry.result
    conditions = _best_first(list(map(stored, entry.run.results)), headline.main) if headline.conditions else []
    return Board(headline.scenario, headline.main, [entry], stored(headline, entry.run.instances), conditions)


def _best_first(conditions: Sequence[Ranking], score: Score) -> list[Ranking]:
    def total(condition: Ranking) -> float:
        return sum(standing.mean for standing in condition.standings)

    return sorted(conditions, key=total, reverse=score.higher_is_better is not False)


def _told_apart(boards: Sequence[Board]) -> list[Board]:
    """Boards of one name get the fewest traits that make their titles differ."""
    traits = list(map(_traits, boards))
    kinds: list[str] = []
    for kind in traits[0]:
        before = {tuple(own[kind] for kind in kinds) for own in traits}
        if len({tuple(own[kind] for kind in (*kinds, kind)) for own in traits}) > len(before):
            kinds.append(kind)
    return [
        replace(board, mark="; ".join(own[kind] for kind in kinds), apart=tuple(kinds))
        for board, own in zip(boards, traits, strict=True)
    ]


def _traits(board: Board) -> dict[str, str]:
    result = board.entries[0].result
    jury = result.jury
    return {
        "conditions": counted(len(board.conditions), "condition"),
        "data": f"data {result.about.data_hash[:8]}",
        "jury": f"judged by {jury.signature.replace(',', ', ')}" if jury else "no jury",
        "rubric": f"rubric {jury.rubric}" if jury else "no rubric",
        "metric": ", ".join(result.own_metrics) if board.score.kind == "own" else board.score.name,
        "instances": f"as run by {listed([entry.label for entry in board.entries])}",
    }
