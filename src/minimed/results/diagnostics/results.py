"""Find the warnings that any result or run can have. A task type adds those for its own kind of task."""

from collections import Counter
from collections.abc import Iterator, Sequence

from minimed.formatting import join_words, pluralize
from minimed.graders.grader import get_limits
from minimed.results.diagnostics.judges import find_jury_warnings
from minimed.store.results import ModelSummary, Record, Result, Summary
from minimed.types import SMALLEST_MAX_TOKENS, UNANSWERED, Notice
from minimed.warnings import WARNING_RATE, make_warning, warn_if_any


def find_result_warnings(result: Result, records: Sequence[Record], model: ModelSummary) -> list[Notice]:
    """Return the warnings for one benchmark's result. Each counts the instances of one trial, the first that has it."""
    found: list[Notice] = []
    for trial in range(result.about.trials):
        seen, its_records = {notice.code for notice in found}, [record for record in records if record.trial == trial]
        found += [one for one in _check_trial(result, its_records, model) if one.code not in seen]
    return found


def _check_trial(result: Result, records: Sequence[Record], model: ModelSummary) -> Iterator[Notice]:
    yield from _check_unanswered(result, records)
    if result.jury:
        yield from find_jury_warnings(result.jury, records)
    yield from result.task.find_warnings(result, records, model.is_trivial)
    yield from _check_sample(result)
    yield from (make_warning("score_never_applies", name) for name, mean in result.metrics.items() if mean.n == 0)


def _check_unanswered(result: Result, records: Sequence[Record]) -> Iterator[Notice]:
    """Warn about instances for which the model gave no answer."""
    statuses = Counter[str](record.status for record in records)
    for status in UNANSWERED:  # each of these statuses is also the code of its warning
        yield from warn_if_any(status, statuses[status], result.n)
    for score in result.declared.values():
        if score.higher_is_better is False and not get_limits(score):
            left_out = sum(record.status != "ok" and record.scores.get(score.name) is None for record in records)
            yield from warn_if_any("unanswered_left_out", left_out, result.n, metric=score.name)
    is_cut_unanswered = result.about.has_room and result.task.has_short_answer
    out_of_tokens = sum(record.cut and (is_cut_unanswered or record.completion.starved) for record in records)
    yield from warn_if_any("out_of_tokens", out_of_tokens, result.n)


def _check_sample(result: Result) -> Iterator[Notice]:
    """Warn if notes were truncated, instances were left out or are not independent, or subgroups are withheld."""
    about = result.about
    yield from warn_if_any("truncated_notes", about.truncated, result.n, length=about.truncate or 0)
    if about.limit:
        each = f" for each {about.part_kind}" if result.conditions else ""
        yield make_warning("limited", pluralize(about.limit, "instance") + each)
    if result.clusters and result.clusters <= (1 - WARNING_RATE) * result.n:
        yield make_warning("clustered", f"{result.n:,} instances as {result.clusters:,}")
    if withheld := [column for column in about.by if not result.groups_by(column)]:
        yield make_warning("subgroups_withheld", join_words(withheld))


def find_run_warnings(model: ModelSummary, judges: Sequence[ModelSummary]) -> Iterator[Notice]:
    """Yield the warnings about a run's models, which hold for all of its results."""
    for summary in (model, *judges):
        if "temperature" in summary.adapted:
            yield make_warning("temperature_refused", summary.name)
        if "small_budget" in summary.adapted:
            yield make_warning("max_tokens_raised", summary.name, tokens=SMALLEST_MAX_TOKENS)
    if model.outdated:  # some responses were stored by an early version of minimed
        yield make_warning("outdated_responses", model.name)
    for judge in judges:
        if _is_same_model(model, judge):
            yield make_warning("self_judging", judge.name)


def _is_same_model(first: ModelSummary, second: ModelSummary) -> bool:
    """Compare the names that the servers reported, or else the names that the user gave, without any provider."""
    if first.served and second.served:
        return bool(set(first.served) & set(second.served))
    return first.name.split("/", 1)[-1] == second.name.split("/", 1)[-1]


def list_run_notices(summary: Summary) -> list[tuple[str, Notice]]:
    """Return the warnings of a run and of its results, each after the scenario that it is about, if any."""
    of_results = [(result.scenario, warning) for result in summary.headlines for warning in result.notices]
    return [*(("", warning) for warning in summary.notices), *of_results]
