"""The warnings that apply to a result or a run. None advises a flag that was given."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import combinations

from minimed.analysis.diagnostics.judges import find_jury_warnings
from minimed.analysis.diagnostics.messages import MINOR, MODERATE, SEVERE
from minimed.formatting import join_truncated, pluralize
from minimed.metrics.exact_match import ANSWER_MATCH
from minimed.metrics.rouge import ROUGE_L, has_unsupported_letters
from minimed.store.results import JuryStats, ModelSummary, Notice, Record, Result
from minimed.types import SMALLEST_MAX_TOKENS, UNANSWERED

FORMAT_GAP = 0.05
NEARLY_ALL = 0.9
MOST = 0.5
MANY = 0.1


def find_result_warnings(
    result: Result, records: Sequence[Record], model: ModelSummary, spent: Container[str]
) -> Iterator[Notice]:
    """`spent` are the flags that were given, or that cannot apply to these replies."""
    yield from _floored(result, records, spent)
    if result.jury:
        yield from _jury(result.jury, result.n)
        yield from find_jury_warnings(result.jury, records)
    if not result.choice:
        yield from _text(result, records, spent)
    elif not model.name.startswith("baseline/"):
        yield from _choice(result, records, spent)
    yield from _weighed(result, records)
    yield from _sample(result)


def _of(count: int, whole: int, opening: str, ending: str, rank: int | None = None) -> Iterator[Notice]:
    """Unless its rank is given, a fault is decisive once it touches many instances."""
    if count:
        usual = SEVERE if count >= MANY * whole else MODERATE
        yield Notice(rank or usual, opening, f"{count:,} of {whole:,}", ending)


def _advice(spent: Container[str], flag: str, purpose: str) -> str:
    return "" if flag in spent else f" {flag} {purpose}."


def _floored(result: Result, records: Sequence[Record], spent: Container[str]) -> Iterator[Notice]:
    statuses, n = Counter(result.statuses), result.n
    yield from _of(statuses["blocked"], n, "A content filter blocked ", " instances, which got the floor score.")
    cures = _advice(spent, "--truncate", "shortens notes") + _advice(
        spent, "--ask-again", "retries on a longer context"
    )
    yield from _of(statuses["too_long"], n, "", f" prompts were too long for the model and got the floor score.{cures}")
    yield from _of(statuses["rejected"], n, "The server rejected ", " prompts, which got the floor score.")
    starved = sum(record.completion.starved for record in records)
    cure = _advice(spent, "--max-tokens", "gives more")
    yield from _of(starved, n, "", f" replies ran out of tokens before any answer.{cure}")


def _jury(jury: JuryStats, n: int) -> Iterator[Notice]:
    ungraded = sum(jury.fallbacks.get(cause, 0) for cause in ("no_valid_verdict", "empty"))
    if ungraded >= MANY / 2 * n:
        yield from _of(ungraded, n, "", f" instances took the {jury.floor} fallback, for no reply or no valid verdict.")
    off_scale = sum(judge.invalid.get("bad_score", 0) for judge in jury.judges)
    if off_scale and jury.rubric.startswith("own@"):  # which may speak of another scale, and lose just the worst grades
        scale = f"{jury.scale[0]} to {jury.scale[1]}"
        ending = f" that had a score off the scale of {scale}. If the rubric means another, declare `scale` in YAML."
        yield Notice(SEVERE, "The jury's score leaves out ", pluralize(off_scale, "verdict"), ending)
    for judge in jury.judges:
        invalid = sum(judge.invalid.values())
        if invalid >= MANY * (asked := invalid + judge.valid):
            ending = " verdicts that are invalid, so its view is missing there."
            yield from _of(invalid, asked, f"The judge {judge.name} gave ", ending, MODERATE)


def _text(result: Result, records: Sequence[Record], spent: Container[str]) -> Iterator[Notice]:
    n = result.n
    if (cut := sum(record.cut and record.status == "ok" for record in records)) >= MANY * n:
        cure = _advice(spent, "--max-tokens", "raises it")
        yield from _of(cut, n, "", f" replies were cut off by the token budget.{cure}", MODERATE)
    if ROUGE_L.name in result.metrics:
        foreign = sum(
            has_unsupported_letters(record.reference) or has_unsupported_letters(record.response) for record in records
        )
        yield from _of(foreign, n, "ROUGE reads only a to z and digits, so it misses text in ", " instances.")
    leaked = sum(record.instance.leaked for record in records)
    ending = " instances. See the report's leak-free slice."
    yield from _of(leaked, n, "The reference stands in the prompt in ", ending, MODERATE)
    cut = sum(record.bertscore_cut for record in records)
    yield from _of(cut, n, "BERTScore read only the first 512 tokens of a text in ", " instances.", MINOR)


def _choice(result: Result, records: Sequence[Record], spent: Container[str]) -> Iterator[Notice]:
    assert result.choice
    exact, read = result.metrics[result.main.name], result.metrics[ANSWER_MATCH.name]
    answered = [record for record in records if record.status in ("ok", "empty")]
    answer, times = Counter(record.answer for record in answered).most_common(1)[0] if answered else (None, 0)
    majority = f"{result.choice.majority:.3f}"
    is_uniform = times >= max(3, NEARLY_ALL * len(answered)) and read.mean < NEARLY_ALL
    if abs(read.mean - exact.mean) >= FORMAT_GAP:
        effect = "costing" if read.mean > exact.mean else "flattering"
        opening = f"Format, not knowledge, is {effect} the model. {result.main.method} It is "
        yield Notice(SEVERE, opening, f"{exact.mean:.3f} where answer_match is {read.mean:.3f}", ".")
        exact = read
    if is_uniform:
        cure = ""
        if "--max-tokens" not in spent and any(record.cut for record in answered):
            cure = " If they are cut-off sentences, try --max-tokens 64."
        if answer and result.choices:
            cure += _advice(spent, "--probabilities", "shows whether it can rank the notes all the same")
        what = f'are "{answer}"' if answer else "give no answer that can be read"
        yield from _of(times, len(answered), "", f" replies {what}, so the score says little.{cure}")
    elif exact.ci and exact.ci[1] < result.choice.majority:
        yield Notice(SEVERE, "Clearly below always giving the commonest label, which scores ", majority, ".")
    elif exact.ci and exact.ci[0] <= result.choice.majority:
        yield Notice(SEVERE, "Not clearly above always giving the commonest label, which scores ", majority, ".")


def _weighed(result: Result, records: Sequence[Record]) -> Iterator[Notice]:
    if not result.choice or result.choice.off_options is None:
        return
    none = sum(not record.probabilities and record.status not in UNANSWERED for record in records)
    yield from _of(none, result.n, "", " replies gave no option any probability, and count as even odds.")
    if result.choice.off_options >= MOST:
        figure = f"{result.choice.off_options:.0%}"
        yield Notice(MODERATE, "The probabilities rest on little: ", figure, " of the mass fell on no option.")


def _sample(result: Result) -> Iterator[Notice]:
    about = result.about
    yield from _of(about.truncated, result.n, "", f" notes were cut to {about.truncate or 0:,} characters.", MODERATE)
    if about.limit:
        each = " for each condition" if result.conditions else ""
        yield Notice(MINOR, "Capped at ", pluralize(about.limit, "instance") + each, ": not the full benchmark.")
    if result.clusters and result.clusters <= (1 - MANY) * result.n:
        figure = f"{result.n:,} instances as {result.clusters:,}"
        yield Notice(MINOR, "Intervals and tests count ", figure, ", since some are not independent.")


def find_run_warnings(model: ModelSummary, judges: Sequence[ModelSummary], spent: Container[str]) -> Iterator[Notice]:
    for use in (model, *judges):
        yield from _served(use, spent)
    if model.outdated:
        yield outdated(model.name)
    for first, second in combinations(judges, 2):
        if _same(first, second):
            yield Notice(
                MODERATE, "The judges ", f"{first.name} and {second.name}", " are one model, which counts twice."
            )
    for judge in judges:
        if _same(model, judge):
            yield Notice(
                MODERATE, "The candidate is its own judge (", judge.name, "), and models favour their own replies."
            )


def outdated(model: str) -> Notice:
    ending = " are from minimed 0.1, which could score its thinking as its answer. A new run folder asks it again."
    return Notice(SEVERE, "Stored replies of ", model, ending)


def _served(use: ModelSummary, spent: Container[str]) -> Iterator[Notice]:
    if use.short_reads:
        anew = "" if "--no-cache" in spent else " with --no-cache"
        ending = f": its server probably cuts long prompts. Raise its context, then run{anew} into a new folder."
        yield Notice(
            SEVERE, f"{use.name} reported far too few prompt tokens in ", pluralize(use.short_reads, "reply"), ending
        )
    if len(use.served) > 1:
        yield Notice(SEVERE, f"The replies of {use.name} name more than one model: ", join_truncated(use.served), ".")
    if "temperature" in use.adapted:
        yield Notice(MODERATE, "", use.name, " refused temperature 0, so a new run may score differently.")
    if "small_budget" in use.adapted:
        yield Notice(
            MODERATE, "", use.name, f" refused a budget under {SMALLEST_MAX_TOKENS} tokens, and was given that many."
        )


def _same(first: ModelSummary, second: ModelSummary) -> bool:
    if first.served and second.served:
        return bool(set(first.served) & set(second.served))
    return first.name.partition("/")[2] == second.name.partition("/")[2]
