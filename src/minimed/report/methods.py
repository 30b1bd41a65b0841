"""The prose of a report: one methods paragraph, and the caveats that hold for whole benchmarks."""

from collections.abc import Iterable, Iterator, Sequence

from minimed.analysis.compare.leaderboards import Leaderboard, LeaderboardEntry
from minimed.analysis.compare.paired_tests import TEST_NAMES
from minimed.analysis.signature import format_parameters, make_model_signature
from minimed.formatting import format_estimate, join_words, pluralize
from minimed.judges.rubric import DIGITS_METHOD
from minimed.store.results import ModelSummary, Result
from minimed.store.run import Run
from minimed.types import UNANSWERED

RUBRICS = {"minimed": "minimed's rubric", "helm": "HELM's rubric", "own": "our own rubric"}


def list_benchmark_caveats(result: Result) -> Iterator[str]:
    yield from result.about.caveats
    if jury := result.jury:
        yield (
            "A jury score depends on its judges and rubric, and is no clinician's review. It is not comparable with "
            "the MedHELM leaderboard, one of whose judges has been retired."
        )
        if any(judge.method == DIGITS_METHOD for judge in jury.judges):
            yield "In-process judges gave their most probable digit for each axis, with no explanation."


def write_methods(
    runs: Sequence[Run], labels: Sequence[str], boards: Sequence[Leaderboard], on_the_jury: Iterable[str]
) -> str:
    entries = [entry for board in boards for entry in board.entries]
    results = [entry.result for entry in entries]
    models = list(dict.fromkeys(_model(run.summary.model, label) for run, label in zip(runs, labels, strict=True)))
    versions = sorted({run.summary.version for run in runs})
    sentences = [f"We evaluated {join_words(models)} with minimed {join_words(versions)}.", *_dates(runs, labels)]
    for board in boards:
        sentences += _scenario(board, named=len(runs) > 1)
    sentences += _juries(entries)
    sentences += on_the_jury
    sentences += (score.method for result in results for score in result.declared.values() if score.method)
    sentences += _intervals(boards)
    sentences += _tests(boards)
    sentences += (credit for result in results for credit in result.about.credit)
    return " ".join(dict.fromkeys(sentences))


def _model(model: ModelSummary, label: str) -> str:
    return _name(model) if model.name.endswith(label) else f"{_name(model)} (here {label})"


def _name(model: ModelSummary) -> str:
    """With what answered under that name, if it is another."""
    return f"{model.name} {make_model_signature(model).removeprefix(model.name)}".strip()


def _dates(runs: Sequence[Run], labels: Sequence[str]) -> Iterator[str]:
    asked = [(label, run.summary.model) for run, label in zip(runs, labels, strict=True)]
    asked = [(label, model) for label, model in asked if not model.is_trivial]
    asked += [("the judges", judge) for run in runs for judge in run.summary.judges]
    dates: dict[str, set[str]] = {}
    for who, use in asked:
        dates.setdefault(who, set()).update(use.dates)
    periods: dict[str, list[str]] = {}
    for who, days in dates.items():
        if days:
            period = f"on {min(days)}" if len(days) == 1 else f"from {min(days)} to {max(days)}"
            periods.setdefault(period, []).append(who)
    if periods:
        each = "; ".join(f"to {join_words(who)} {period}" for period, who in periods.items())
        is_one = len(periods) == 1 and all(dates.values())
        yield f"Requests were made {next(iter(periods)) if is_one else each} (UTC)."
    if undated := list(dict.fromkeys(who for who, use in asked if use.undated or not use.dates)):
        which = "some of the replies" if any(dates[who] for who in undated) else "the replies"
        yield f"No date is recorded for {which} of {join_words(undated)}."


def _scenario(board: Leaderboard, named: bool) -> Iterator[str]:
    facts = {entry.label: list(_facts(entry.result, entry.run.summary.model)) for entry in board.entries}
    common = [fact for fact in facts[board.entries[0].label] if all(fact in own for own in facts.values())]
    scores = [format_estimate(standing.mean, standing.ci) for standing in board.ranking.standings]
    if named:
        scores = [f"{score} for {s.run}" for score, s in zip(scores, board.ranking.standings, strict=True)]
    is_narrowed = any(entry.result.n != board.n for entry in board.entries)
    over = f" over the {pluralize(board.n, 'instance')} that all runs share" if is_narrowed else ""
    if board.is_partial:
        over = f" over the {pluralize(board.n, 'instance')} to which it applied"
    setting = f" ({'; '.join(common)})" if common else ""
    yield f"On {board.name}{setting}, the mean {board.score.name} score{over} was {join_words(scores)}."
    others: dict[str, list[str]] = {}
    for label, own in facts.items():
        if rest := "; ".join(fact for fact in own if fact not in common):
            others.setdefault(rest, []).append(label)
    if others:
        each = [f"{join_words(who)} ({rest})" for rest, who in others.items()]
        yield f"The runs on {board.name} differed: {join_words(each)}."
    for entry in board.entries:
        if floored := sum(entry.result.statuses.get(status, 0) for status in UNANSWERED):
            yield (
                f"For {entry.label}, {floored:,} of the instances of {board.name} were blocked, too long or rejected, "
                "and got the floor score."
            )


def _facts(result: Result, model: ModelSummary) -> Iterator[str]:
    about = result.about
    yield f"n = {result.n:,}"
    if result.conditions:
        yield f"the unweighted mean of {result.conditions} conditions"
    yield f"the data of commit {about.commit[:7]}" if about.commit else f"data {about.data_hash[:12]}"
    if about.subset:
        yield "HELM's subset" if about.subset == "helm" else f"the subset {about.subset}"
    if about.limit:
        yield f"capped at {about.limit}"
    if about.truncated:
        yield f"{pluralize(about.truncated, 'note')} cut to {about.truncate} characters"
    if skipped := about.funnel.dropped.get("bad_row"):
        yield f"{pluralize(skipped, 'bad row')} skipped"
    if about.max_tokens:
        parameters = format_parameters(about)
        temperature = f"temperature {parameters.pop('temperature', 0)}"
        if "temperature" in model.adapted:
            temperature = "the default temperature"
        yield f"zero-shot at {temperature} with at most {pluralize(model.budget(about.max_tokens), 'token')}"
        yield from (f"{name} = {value}" for name, value in parameters.items())
    if about.system_hash:
        yield f"the system prompt {about.system_hash[:8]}"


def _juries(entries: Sequence[LeaderboardEntry]) -> Iterator[str]:
    graded: dict[tuple[str, str], list[LeaderboardEntry]] = {}
    for entry in entries:
        if jury := entry.result.jury:
            graded.setdefault((jury.signature, jury.rubric_source), []).append(entry)
    for (_, rubric), own in graded.items():
        juries = [entry.result.jury for entry in own if entry.result.jury]
        names = join_words(list(map(_judge, own[0].run.summary.judges)))
        whose = (
            f" the replies of {join_words(list(dict.fromkeys(e.label for e in own)))} for" if len(graded) > 1 else ""
        )
        axes = "; ".join(dict.fromkeys(f"{join_words(j.axes)} from {j.scale[0]} to {j.scale[1]}" for j in juries))
        yield f"A jury of {names} graded{whose} {axes} under {RUBRICS[rubric]}."
    if juries := [entry.result.jury for entry in entries if entry.result.jury]:
        floors = " or ".join(dict.fromkeys(str(jury.floor) for jury in juries))
        fallbacks = sum(sum(jury.fallbacks.values()) for jury in juries)
        yield (
            f"An instance's score is the mean of all valid grades, or {floors} with no reply or no valid verdict "
            f"({pluralize(fallbacks, 'instance')} in all)."
        )
        if repaired := sum(judge.repaired for jury in juries for judge in jury.judges):
            yield f"The broken form of {pluralize(repaired, 'verdict')} was repaired."


def _judge(judge: ModelSummary) -> str:
    return f"{_name(judge)} (by its most probable digit)" if judge.method == DIGITS_METHOD else _name(judge)


def _intervals(boards: Sequence[Leaderboard]) -> Iterator[str]:
    yield "Intervals are 95%: Wilson's for proportions and Student's t for other means."
    # A run that was stored before the rest applied has its own intervals, unless it is compared.
    results = [entry.result for board in boards for entry in board.entries if entry.result.clusters or board.pairs]
    if any(result.jury for result in results):
        yield "The jury's interval adds one observation at each end of its scale."
    if any(result.conditions for result in results):
        yield "A mean of conditions treats them as strata, with Price and Bonett's interval."
    if columns := list(dict.fromkeys(result.about.cluster for result in results if result.about.cluster)):
        yield f"Instances with the same {' or '.join(columns)} count as one cluster."
    elif any(result.clusters not in (None, result.n) for result in results):
        yield "Instances that are not independent, such as repeated rows, count as one cluster."


def _tests(boards: Sequence[Leaderboard]) -> Iterator[str]:
    if tests := list(dict.fromkeys(f"the {TEST_NAMES[pair.test]}" for board in boards for pair in board.pairs)):
        yield (
            f"Models were compared on the same instances by {join_words(tests, 'or')}, two-sided at 0.05, "
            "with Holm's correction for the pairs within a scenario."
        )
