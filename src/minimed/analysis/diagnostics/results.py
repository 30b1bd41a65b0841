"""Find the warnings that any result or run can have. A task type adds those for its own kind of task.

`skip_hints` is always the flags that a warning should not suggest, because they are set already or would do nothing.
"""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import combinations

from minimed.analysis.diagnostics.judges import find_jury_warnings
from minimed.formatting import join_truncated, pluralize
from minimed.metrics.exact_match import ANSWER_MATCH
from minimed.metrics.rouge import ROUGE_L, has_unsupported_letters
from minimed.store.results import ModelSummary, Record, Result, Summary
from minimed.types import SMALLEST_MAX_TOKENS, UNANSWERED, Notice
from minimed.warnings import MANY, make_warning, merge_warnings, warn_if_any

FORMAT_GAP = 0.05
NEARLY_ALL = 0.9
MOST = 0.5


def find_result_warnings(
    result: Result, records: Sequence[Record], model: ModelSummary, skip_hints: Container[str]
) -> Iterator[Notice]:
    """Yield the warnings for one benchmark's result."""
    yield from _check_unanswered(result, records, skip_hints)
    if result.jury:
        yield from find_jury_warnings(result.jury, records)
    if not result.choice:
        yield from _text(result, records, skip_hints)
    elif not model.is_trivial:
        yield from _choice(result, records, skip_hints)
    yield from _weighed(result, records)
    yield from _check_sample(result)


def _text(result: Result, records: Sequence[Record], skip_hints: Container[str]) -> Iterator[Notice]:
    truncated = sum(record.cut and record.status == "ok" for record in records)
    if truncated >= MANY * result.n:
        yield from warn_if_any("truncated_responses", truncated, result.n, skip_hints=skip_hints)
    if ROUGE_L.name in result.metrics:
        missed = sum(has_unsupported_letters(r.reference) or has_unsupported_letters(r.response) for r in records)
        yield from warn_if_any("rouge_misses_text", missed, result.n)
    yield from warn_if_any("reference_in_prompt", sum(record.instance.leaked for record in records), result.n)
    yield from warn_if_any("bertscore_truncated", sum(record.bertscore_cut for record in records), result.n)


def _choice(result: Result, records: Sequence[Record], skip_hints: Container[str]) -> Iterator[Notice]:
    assert result.choice
    strict, lenient = result.metrics[result.main.name], result.metrics[ANSWER_MATCH.name]
    accuracy = strict
    if abs(lenient.mean - strict.mean) >= FORMAT_GAP:
        effect = "costing" if lenient.mean > strict.mean else "flattering"
        figure = f"{strict.mean:.3f} where answer_match is {lenient.mean:.3f}"
        yield make_warning("format_gap", figure, effect=effect, method=result.main.method)
        accuracy = lenient
    answered = [record for record in records if record.status in ("ok", "empty")]
    answer, times = Counter(record.answer for record in answered).most_common(1)[0] if answered else (None, 0)
    majority = result.choice.majority
    if times >= max(3, NEARLY_ALL * len(answered)) and lenient.mean < NEARLY_ALL:
        useless = {flag for flag in ("--max-tokens", "--probabilities") if flag in skip_hints}
        if not any(record.cut for record in answered):
            useless.add("--max-tokens")
        if not result.choices:
            useless.add("--probabilities")
        code = "constant_answer" if answer else "unreadable_answers"
        yield from warn_if_any(code, times, len(answered), skip_hints=useless, answer=answer)
    elif accuracy.ci and accuracy.ci[1] < majority:
        yield make_warning("below_majority", f"{majority:.3f}")
    elif accuracy.ci and accuracy.ci[0] <= majority:
        yield make_warning("not_above_majority", f"{majority:.3f}")


def _weighed(result: Result, records: Sequence[Record]) -> Iterator[Notice]:
    if not result.choice or result.choice.off_options is None:
        return
    missing = sum(not record.probabilities and record.status not in UNANSWERED for record in records)
    yield from warn_if_any("no_probabilities", missing, result.n)
    if result.choice.off_options >= MOST:
        yield make_warning("low_option_probability", f"{result.choice.off_options:.0%}")


def _check_unanswered(result: Result, records: Sequence[Record], skip_hints: Container[str]) -> Iterator[Notice]:
    """Warn about instances for which the model gave no answer."""
    for status in UNANSWERED:  # each of these statuses is also the code of its warning
        yield from warn_if_any(status, result.statuses.get(status, 0), result.n, skip_hints=skip_hints)
    out_of_tokens = sum(record.completion.starved for record in records)
    yield from warn_if_any("out_of_tokens", out_of_tokens, result.n, skip_hints=skip_hints)


def _check_sample(result: Result) -> Iterator[Notice]:
    """Warn if notes were truncated, only some instances were used, or many instances are not independent."""
    about = result.about
    yield from warn_if_any("truncated_notes", about.truncated, result.n, length=about.truncate or 0)
    if about.limit:
        each = " for each condition" if result.conditions else ""
        yield make_warning("limited", pluralize(about.limit, "instance") + each)
    if result.clusters and result.clusters <= (1 - MANY) * result.n:
        yield make_warning("clustered", f"{result.n:,} instances as {result.clusters:,}")


def find_run_warnings(
    model: ModelSummary, judges: Sequence[ModelSummary], skip_hints: Container[str]
) -> Iterator[Notice]:
    """Yield the warnings about a run's models, which hold for all of its results."""
    for summary in (model, *judges):
        yield from _check_server(summary, skip_hints)
    if model.outdated:
        yield make_warning("outdated_responses", model.name)
    for first, second in combinations(judges, 2):
        if _is_same_model(first, second):
            yield make_warning("duplicate_judges", f"{first.name} and {second.name}")
    for judge in judges:
        if _is_same_model(model, judge):
            yield make_warning("self_judging", judge.name)


def _check_server(model: ModelSummary, skip_hints: Container[str]) -> Iterator[Notice]:
    """Warn if a model's server truncated prompts, changed its model or refused a parameter."""
    if model.short_reads:
        how = "" if "--no-cache" in skip_hints else " with --no-cache"
        yield make_warning("truncated_prompts", pluralize(model.short_reads, "reply"), model=model.name, how=how)
    if len(model.served) > 1:
        yield make_warning("served_model_changed", join_truncated(model.served), model=model.name)
    if "temperature" in model.adapted:
        yield make_warning("temperature_refused", model.name)
    if "small_budget" in model.adapted:
        yield make_warning("max_tokens_raised", model.name, tokens=SMALLEST_MAX_TOKENS)


def _is_same_model(first: ModelSummary, second: ModelSummary) -> bool:
    """Compare the names that the servers reported, or else the names that the user gave."""
    if first.served and second.served:
        return bool(set(first.served) & set(second.served))
    return first.name.partition("/")[2] == second.name.partition("/")[2]


def list_run_warnings(summary: Summary) -> list[str]:
    """Return the warnings of a run and of its results, merged into sentences."""
    of_results = [(result.scenario, warning) for result in summary.headlines for warning in result.notices]
    return merge_warnings([*(("", warning) for warning in summary.notices), *of_results])
