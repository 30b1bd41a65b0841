"""Make the first view of a report on several benchmarks: MedHELM's categories, and a grid of benchmarks by models."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from minimed.formatting import format_percent, join_words, pluralize
from minimed.graders.grader import get_limits
from minimed.report.links import make_link
from minimed.report.opening import CardVerdict
from minimed.report.plain_words import BENCHMARK_TITLES, PERCENT, get_plain_title
from minimed.report.sections import Section
from minimed.results.compare.leaderboards import Leaderboard
from minimed.results.compare.overall import compare_overall
from minimed.results.compare.paired_tests import find_pair
from minimed.results.compare.tables import IS_REAL
from minimed.results.overview import WIN_RATE_METHOD, describe_comparability, rank_over_benchmarks, score_categories
from minimed.scenarios.medhelm import CATEGORIES, describe_skipped
from minimed.store.results import CategoryScore
from minimed.store.run import Run
from minimed.tables import Cell, Column, Heading, Notation, Table

LEGEND = "A stronger blue is a better score, and red is the worst possible. A score opens its cases, the worst first."
CATEGORY_NOTE = (
    "A category's figure is the average of its benchmarks, each counted from 0% for its worst possible score to 100% "
    "for its best."
)


@dataclass(frozen=True)
class Overview:
    """The grid. If the runs are of `medhelm` or share several of its benchmarks, there are categories too."""

    grid: Table
    categories: Table | None = None
    weakest: Sequence[str] = ()


def make_overview(
    sections: Sequence[Section], main_boards: Sequence[Leaderboard], runs: Sequence[Run]
) -> Overview | None:
    """Return the overview, or None for a lone benchmark. `main_boards` are ranked by their main scores."""
    labels = list(dict.fromkeys(entry.label for board in main_boards for entry in board.entries))
    counts = Counter(board.name for board in main_boards)
    shared = [one for one in main_boards if counts[one.name] == 1 and len(one.entries) == len(labels)]
    benchmarks = [board.scores for board in shared]
    overviews = [run.summary.overview for run in runs if run.summary.overview]
    ranking = rank_over_benchmarks(benchmarks)
    is_wanted = ranking or any(overview.is_of_medhelm for overview in overviews)
    if not is_wanted or not any(one.counts_in_category for one in benchmarks):
        return Overview(_make_grid(sections, labels, {}, [])) if len(sections) > 1 else None
    win_rates = {model.run: model.mean_win_rate for model in ranking.models} if ranking else {}
    by_run = {label: score_categories(benchmarks, label) for label in labels}
    methods = [CATEGORY_NOTE, *([WIN_RATE_METHOD] if ranking else []), describe_comparability(by_run[labels[0]])]
    skipped = {BENCHMARK_TITLES.get(name, name): why for one in overviews for name, why in one.skipped.items()}
    notes = [" ".join(methods), *describe_skipped(skipped)]
    shared_names = {board.name for board in shared}
    if unshared := list(dict.fromkeys(get_plain_title(one) for one in main_boards if one.name not in shared_names)):
        notes.append(
            f"The categories leave out {join_words(unshared)}, where the models cannot all be ranked together."
        )
    counted = {one.name for one in benchmarks if one.counts_in_category}
    category_of = {name: title for title, names in CATEGORIES.items() for name in names if name in counted}
    grid = _make_grid(sections, labels, category_of, notes)
    return Overview(grid, _make_categories(by_run, win_rates), list(_describe_weakest(by_run)))


def write_overall_verdict(boards: Sequence[Leaderboard]) -> list[CardVerdict]:
    """Return the verdict over all the leaderboards, if each has the same runs, with the first's lead over the next."""
    has_same_runs = len({frozenset(board.labels) for board in boards}) == 1
    if not (overview := compare_overall(boards) if has_same_runs else None) or not overview.differences:
        return []
    lead = find_pair(overview.differences, overview.models[1].run, overview.models[0].run)
    spread = f" (likely range {' to '.join(map(PERCENT.format_signed, lead.ci))})" if lead.ci else ""
    evidence = (
        f"With each score scaled from 0 to 100, the lead of {lead.b} over {lead.a} is "
        f"{PERCENT.format_difference(lead.difference)} on average{spread}."
    )
    return [CardVerdict(overview.conclusion, evidence)]


def _describe_weakest(by_run: Mapping[str, Sequence[CategoryScore]]) -> Iterator[str]:
    """Yield a sentence for each category that is some run's weakest. A run with one score in all has none."""
    runs: dict[str, list[str]] = {}
    for label, categories in by_run.items():
        scores = {one.name: round(one.score, 12) for one in categories if one.score is not None}
        if (lowest := min(scores.values())) < max(scores.values()):
            names = join_words([name for name, score in scores.items() if score == lowest])
            runs.setdefault(names, []).append(f"{label} ({format_percent(lowest)})")
    yield from (f"The weakest category is {names} for {join_words(some)}." for names, some in runs.items())


def _make_cell(score: float, fraction: float | None, notation: Notation, link: str, note: str = "") -> Cell:
    """Return a score's cell. `fraction` is its place from the worst possible score to the best, if that is known."""
    style = "zero" if fraction == 0 else "right"
    return Cell(score, note, link=link, style=style, shade=0.8 * (fraction or 0), notation=notation)


def _make_categories(by_run: Mapping[str, Sequence[CategoryScore]], win_rates: Mapping[str, float]) -> Table:
    rows: list[list[Any]] = []
    for scores in zip(*by_run.values(), strict=True):
        cells = [
            "" if one.score is None else _make_cell(one.score, one.score, PERCENT, make_link(one.name, label))
            for label, one in zip(by_run, scores, strict=True)
        ]
        rows.append([Cell(scores[0].name, f"{scores[0].benchmarks} of {scores[0].of} benchmarks"), *cells])
    if win_rates:
        rows.append(
            ["Mean win rate", *(Cell(win_rates[one], link=make_link("", one), notation=PERCENT) for one in by_run)]
        )
    return Table("", [Column("Category"), *(Column(run, "score", is_name=True) for run in by_run)], rows, style="grid")


def _make_grid(
    sections: Sequence[Section], labels: Sequence[str], category_of: Mapping[str, str], notes: Sequence[str]
) -> Table:
    by_category: dict[str, list[list[Any]]] = {title: [] for title in (*CATEGORIES, "In no category")}
    for number, section in enumerate(sections, 1):
        by_category[category_of.get(section.board.name, "In no category")].append(_make_row(number, section, labels))
    rows = []
    for title, its_rows in by_category.items():
        rows += [Heading([title]), *its_rows] if category_of and its_rows else its_rows
    columns = [
        Column("Benchmark"),
        *(Column(label, "score", is_name=True) for label in labels),
        Column("Is the lead real?", is_optional=True),
        Column("Caution", is_optional=True),
    ]
    return Table("", columns, rows, [LEGEND, *notes], style="grid")


def _make_row(number: int, section: Section, labels: Sequence[str]) -> list[Any]:
    board, cells, lead = section.board, {}, ""
    for row in board.ranking.rows:
        fraction = None
        if board.is_ranked and (scale := get_limits(board.score)):
            worst, best = scale if board.score.higher_is_better else reversed(scale)
            fraction = max(0, (row.mean - worst) / (best - worst))
        link = make_link(board.title, row.run)
        cells[row.run] = _make_cell(row.mean, fraction, section.wording, link, f"n\N{NO-BREAK SPACE}= {row.n:,}")
    if board.pairs:
        first, second = (row.run for row in board.ranking.rows[:2])
        lead = IS_REAL.get(find_pair(board.pairs, first, second).verdict, f"Yes, for {first}")
    count = len(section.card.warnings)
    return [
        Cell(section.title, section.wording.caption, link=f"#s{number}"),
        *(cells.get(label, "not run") for label in labels),
        Cell(lead, style="quiet" if lead in IS_REAL.values() else "pass") if lead else "",
        Cell(pluralize(count, "warning"), link=f"#s{number}", style="caution") if count else "",
    ]
