"""Write a report's methods paragraph, and list the warnings that hold for every result on a benchmark."""

import re
from collections.abc import Iterable, Iterator, Sequence

from minimed.formatting import format_estimate, join_words, pluralize
from minimed.graders.jury.rubric import DIGITS_METHOD
from minimed.results.compare.leaderboards import Leaderboard, LeaderboardEntry
from minimed.results.compare.paired_tests import TEST_NAMES
from minimed.results.signature import make_model_signature
from minimed.scenarios.scenario import MEDHELM_CREDIT
from minimed.store.options import RecordedOption, list_recorded_options
from minimed.store.parameters import format_parameters
from minimed.store.results import ModelSummary, Result
from minimed.store.run import Run
from minimed.types import CUSTOM, UNANSWERED, About

IMPORTED_NAME = re.compile(r"predictions(/.*)?@[0-9a-f]{8}", re.DOTALL)  # all that marks a stored run as imported
RUBRIC_NAMES = {"minimed": "minimed's rubric", "helm": "HELM's rubric", CUSTOM: "our own rubric"}


def list_benchmark_warnings(result: Result) -> Iterator[str]:
    """Yield the limitations of a result's data and jury, which hold whatever model is evaluated."""
    yield from result.about.caveats
    if jury := result.jury:
        yield (
            "A jury score depends on its judges and rubric, and is no clinician's review. It is not comparable with "
            "the MedHELM leaderboard, two of whose judges have been retired."
        )
        if any(judge.method == DIGITS_METHOD for judge in jury.judges):
            yield "In-process judges gave their most probable digit for each axis, with no explanation."


def write_methods(
    runs: Sequence[Run],
    labels: Sequence[str],
    leaderboards: Sequence[Leaderboard],
    judge_check_sentences: Iterable[str],
) -> str:
    """Return a paragraph for a paper's methods section. A sentence that applies to several runs appears only once."""
    entries = [entry for leaderboard in leaderboards for entry in leaderboard.entries]
    results = [entry.result for entry in entries]
    models = dict.fromkeys(_describe_model(run.summary.model, label) for run, label in zip(runs, labels, strict=True))
    versions = sorted({run.summary.version for run in runs})
    sentences = [f"We evaluated {join_words(list(models))} with minimed {join_words(versions)}."]
    sentences += _describe_dates(runs, labels)
    for leaderboard in leaderboards:
        sentences += _describe_scenario(leaderboard, name_runs=len(runs) > 1)
    sentences += _describe_juries(entries)
    sentences += judge_check_sentences
    sentences += (score.method for result in results for score in result.declared.values() if score.method)
    sentences += _name_other_judges(entries)
    sentences += _describe_intervals(leaderboards)
    sentences += _describe_tests(leaderboards)
    sentences += _describe_sources(entries)
    return " ".join(dict.fromkeys(sentences))


def _describe_sources(entries: Sequence[LeaderboardEntry]) -> Iterator[str]:
    """Yield the credits for the data and prompts. Nothing is claimed about the prompts behind imported responses."""
    imported = [entry.label for entry in entries if IMPORTED_NAME.fullmatch(entry.run.summary.model.name)]
    has_other_prompts = bool(imported) or any(entry.result.about.prompt_name for entry in entries)
    for credit in (credit for entry in entries for credit in entry.result.about.credit):
        yield credit.replace(" and their prompts", "") if has_other_prompts and credit == MEDHELM_CREDIT else credit
    if imported:
        yield (
            f"The responses of {join_words(list(dict.fromkeys(imported)))} were made elsewhere and imported, so their "
            "prompts and settings are not known to be the benchmark's."
        )


def _describe_model(model: ModelSummary, label: str) -> str:
    """Return a model's name, followed by its label in the report unless the name ends with that label."""
    return _format_model_name(model) if model.name.endswith(label) else f"{_format_model_name(model)} (here {label})"


def _format_model_name(model: ModelSummary) -> str:
    """Return a model's name, followed in brackets by any different name that its server reported."""
    return f"{model.name} {make_model_signature(model).removeprefix(model.name)}".strip()


def _describe_dates(runs: Sequence[Run], labels: Sequence[str]) -> Iterator[str]:
    """Yield sentences that say when the models and judges were called, and whose responses have no date."""
    models = [(label, run.summary.model) for run, label in zip(runs, labels, strict=True)]
    models = [(label, model) for label, model in models if not model.is_trivial]
    models += [("the judges", judge) for run in runs for judge in run.summary.judges]
    dates: dict[str, set[str]] = {}
    for name, summary in models:
        dates.setdefault(name, set()).update(summary.dates)
    periods: dict[str, list[str]] = {}
    for name, days in dates.items():
        if days:
            period = f"on {min(days)}" if len(days) == 1 else f"from {min(days)} to {max(days)}"
            periods.setdefault(period, []).append(name)
    if periods:
        by_period = "; ".join(f"to {join_words(names)} {period}" for period, names in periods.items())
        is_one_period = len(periods) == 1 and all(dates.values())
        yield f"Requests were made {next(iter(periods)) if is_one_period else by_period} (UTC)."
    if undated := list(dict.fromkeys(name for name, summary in models if summary.undated or not summary.dates)):
        which = "some of the responses" if any(dates[name] for name in undated) else "the responses"
        yield f"No date is recorded for {which} of {join_words(undated)}."


def _describe_scenario(leaderboard: Leaderboard, name_runs: bool) -> Iterator[str]:
    """Yield sentences on a leaderboard's settings and scores, how its runs differed, and unanswered instances."""
    facts = {entry.label: list(_list_run_facts(entry.result, entry.run.summary.model)) for entry in leaderboard.entries}
    common = [fact for fact in facts[leaderboard.entries[0].label] if all(fact in its for its in facts.values())]
    scores = [format_estimate(row.mean, row.ci) for row in leaderboard.ranking.rows]
    if name_runs:
        scores = [f"{score} for {row.run}" for score, row in zip(scores, leaderboard.ranking.rows, strict=True)]
    over = f" over the {pluralize(leaderboard.n, 'instance')} that were compared" if leaderboard.is_narrowed else ""
    if leaderboard.score_omits_instances:
        over = f" over the {pluralize(leaderboard.n, 'instance')} to which it applied"
    setting = f" ({'; '.join(common)})" if common else ""
    yield f"On {leaderboard.name}{setting}, the mean {leaderboard.score.name} score{over} was {join_words(scores)}."
    labels_by_difference: dict[str, list[str]] = {}
    for label, run_facts in facts.items():
        if rest := "; ".join(fact for fact in run_facts if fact not in common):
            labels_by_difference.setdefault(rest, []).append(label)
    if labels_by_difference:
        differences = [f"{join_words(labels)} ({rest})" for rest, labels in labels_by_difference.items()]
        yield f"The runs on {leaderboard.name} differed: {join_words(differences)}."
    for entry in leaderboard.entries:
        if unanswered := sum(entry.result.statuses.get(status, 0) for status in UNANSWERED):
            yield (
                f"For {entry.label}, {unanswered:,} of the instances of {leaderboard.name} were blocked, too long or "
                "rejected, and got the floor score."
            )


def _list_run_facts(result: Result, model: ModelSummary) -> Iterator[str]:
    """Yield short phrases that give a result's size, data, selection of instances and generation settings."""
    about = result.about
    yield f"n = {result.n:,}"
    if result.conditions:  # a group of benchmarks, such as CLEAR's medical conditions
        yield f"the unweighted mean of {result.conditions} {result.about.part_kind}s"
    yield f"the data of commit {about.commit[:7]}" if about.commit else f"data {about.data_hash[:12]}"
    options = list(list_recorded_options(about))
    yield from _describe_options([option for option in options if option.topic == "Data"], about)
    if skipped := about.funnel.dropped.get("bad_row"):
        yield f"{pluralize(skipped, 'bad row')} skipped"
    if about.max_tokens:
        parameters = format_parameters(about.parameters)
        temperature = f"temperature {parameters.pop('temperature', 0)}"
        if "temperature" in model.adapted:  # its server refused the temperature
            temperature = "the default temperature"
        yield f"zero-shot at {temperature} with at most {pluralize(model.budget(about.max_tokens), 'token')}"
        yield from (f"{name} = {value}" for name, value in parameters.items())
    yield from _describe_options([option for option in options if option.topic != "Data"], about)


def _describe_options(options: Iterable[RecordedOption], about: About) -> Iterator[str]:
    for option in options:
        methods = option.roles.methods
        if phrase := methods(about) if callable(methods) else option.is_set and option.fill(methods):
            yield phrase


def _describe_juries(entries: Sequence[LeaderboardEntry]) -> Iterator[str]:
    """Yield a sentence on each distinct jury, then sentences on how grades became scores and on repaired verdicts."""
    entries_by_jury: dict[tuple[str, str], list[LeaderboardEntry]] = {}
    for entry in entries:
        if jury := entry.result.jury:
            entries_by_jury.setdefault((jury.signature, jury.rubric_source), []).append(entry)
    for (_, rubric), jury_entries in entries_by_jury.items():
        juries = [entry.result.jury for entry in jury_entries if entry.result.jury]
        names = join_words(list(map(_describe_judge, jury_entries[0].run.summary.judges)))
        graded = "; ".join(dict.fromkeys(f"{join_words(j.axes)} from {j.scale[0]} to {j.scale[1]}" for j in juries))
        if len(entries_by_jury) > 1:
            labels = list(dict.fromkeys(entry.label for entry in jury_entries))
            graded = f"the responses of {join_words(labels)} for {graded}"
        yield f"A jury of {names} graded {graded} under {RUBRIC_NAMES[rubric]}."
    if juries := [entry.result.jury for entry in entries if entry.result.jury]:
        worst_scores = " or ".join(dict.fromkeys(str(jury.floor) for jury in juries))
        fallbacks = sum(sum(jury.fallbacks.values()) for jury in juries)
        yield (
            f"An instance's score is the mean of all valid grades, or {worst_scores} with no response or no valid "
            f"verdict ({pluralize(fallbacks, 'instance')} in all)."
        )
        if repaired := sum(judge.repaired for jury in juries for judge in jury.judges):  # recovered from broken JSON
            yield f"The broken form of {pluralize(repaired, 'verdict')} was repaired."


def _name_other_judges(entries: Sequence[LeaderboardEntry]) -> Iterator[str]:
    """Yield a sentence on the judges of each result that no jury graded by a rubric, such as one of `facts`."""
    for entry in entries:
        if not entry.result.jury and any(score.graded_by for score in entry.result.declared.values()):
            names = join_words(list(map(_format_model_name, entry.run.summary.judges)))
            yield f"The responses on {entry.result.scenario} were checked by {names}."


def _describe_judge(judge: ModelSummary) -> str:
    return _format_model_name(judge) + (" (by its most probable digit)" if judge.method == DIGITS_METHOD else "")


def _describe_intervals(leaderboards: Sequence[Leaderboard]) -> Iterator[str]:
    yield "Intervals are 95%: Wilson's for proportions and Student's t for other means."
    # A result without `clusters` was stored by a release that lacked the methods below. They apply to it only if it is
    # compared with another run, because its intervals are then computed again.
    results = [one.result for board in leaderboards for one in board.entries if one.result.clusters or board.pairs]
    if any(result.jury for result in results):
        yield "The jury's interval adds one observation at each end of its scale."
    for name in (score.name for result in results for score in result.declared.values() if score.has_rare_extremes):
        yield f"The interval of {name} adds one observation at each end of its scale."
    if any(result.conditions for result in results):
        yield "A mean of conditions treats them as strata, with Price and Bonett's interval."
    for rule in sorted({result.about.combine for result in results} - {""}):
        notes = "the latest note" if rule == "latest" else "any note"
        yield f"An instance is a patient. Each note was asked about by itself, and {notes} could decide."
    for size in sorted({result.about.chunk or 0 for result in results} - {0}):
        yield f"A note of over {size:,} characters was asked about in overlapping pieces, any of which could decide."
    if any(result.about.trials > 1 for result in results):
        yield "The trials of an instance count as one cluster."
    if columns := list(dict.fromkeys(result.about.cluster for result in results if result.about.cluster)):
        yield f"Instances with the same {' or '.join(columns)} count as one cluster."
    elif any(result.clusters not in (None, result.n) for result in results):
        yield "Instances that are not independent, such as repeated rows, count as one cluster."


def _describe_tests(leaderboards: Sequence[Leaderboard]) -> Iterator[str]:
    if tests := list(dict.fromkeys(f"the {TEST_NAMES[pair.test]}" for board in leaderboards for pair in board.pairs)):
        yield (
            f"Models were compared on the same instances by {join_words(tests, 'or')}, two-sided at 0.05, "
            "with Holm's correction for all the pairs on all the scenarios."
        )
    if any(leaderboard.field_pairs for leaderboard in leaderboards):
        yield "Each field's F1 was compared by a paired permutation test, with Holm's correction for all the fields."
