"""The warnings that apply to a result or a run. None advises a flag that was given."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import combinations

from minimed.analysis.doubts import jury_doubts
from minimed.analysis.notices import BACKGROUND, BIASING, DECISIVE
from minimed.errors import counted, several
from minimed.metrics.choice import ANSWER
from minimed.metrics.rouge import ROUGE_L, is_unreadable
from minimed.store.results import JuryStats, ModelUse, Notice, Record, Result
from minimed.types import FLOORED, LEAST_BUDGET

FORMAT_GAP = 0.05
NEARLY_ALL = 0.9
MOST = 0.5
MANY = 0.1


def result_notices(
    result: Result, records: Sequence[Record], model: ModelUse, spent: Container[str]
) -> Iterator[Notice]:
    """`spent` are the flags that were given, or that cannot apply to these replies."""
    yield from _floored(result, records, spent)
    if result.jury:
        yield from _jury(result.jury, result.n)
        yield from jury_doubts(result.jury, records)
    if not result.choice:
        yield from _text(result, records, spent)
    elif not model.name.startswith("baseline/"):
        yield from _choice(result, records, spent)
    yield from _weighed(result, records)
    yield from _sample(result)


def _of(count: int, whole: int, opening: str, ending: str, rank: int | None = None) -> Iterator[Notice]:
    """Unless its rank is given, a fault is decisive once it touches many instances."""
    if count:
        usual = DECISIVE if count >= MANY * whole else BIASING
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
        yield Notice(DECISIVE, "The jury's score leaves out ", counted(off_scale, "verdict"), ending)
    for judge in jury.judges:
        invalid = sum(judge.invalid.values())
        if invalid >= MANY * (asked := invalid + judge.valid):
            ending = " verdicts that are invalid, so its view is missing there."
            yield from _of(invalid, asked, f"The judge {judge.name} gave ", ending, BIASING)


def _text(result: Result, records: Sequence[Record], spent: Container[str]) -> Iterator[Notice]:
    n = result.n
    if (cut := sum(record.cut and record.status == "ok" for record in records)) >= MANY * n:
        cure = _advice(spent, "--max-tokens", "raises it")
        yield from _of(cut, n, "", f" replies were cut off by the token budget.{cure}", BIASING)
    if ROUGE_L.name in result.metrics:
        foreign = sum(is_unreadable(record.reference) or is_unreadable(record.response) for record in records)
        yield from _of(foreign, n, "ROUGE reads only a to z and digits, so it misses text in ", " instances.")
    leaked = sum(record.instance.leaked for record in records)
    ending = " instances. See the report's leak-free slice."
    yield from _of(leaked, n, "The reference stands in the prompt in ", ending, BIASING)
    cut = sum(record.bertscore_cut for record in records)
    yield from _of(cut, n, "BERTScore read only the first 512 tokens of a text in ", " instances.", BACKGROUND)


def _choice(result: Result, records: Sequence[Record], spent: Container[str]) -> Iterator[Notice]:
    assert result.choice
    exact, read = result.metrics[result.main.name], result.metrics[ANSWER.name]
    answered = [record for record in records if record.status in ("ok", "empty")]
    answer, times = Counter(record.answer for record in answered).most_common(1)[0] if answered else (None, 0)
    majority = f"{result.choice.majority:.3f}"
    is_uniform = times >= max(3, NEARLY_ALL * len(answered)) and read.mean < NEARLY_ALL
    if abs(read.mean - exact.mean) >= FORMAT_GAP:
        effect = "costing" if read.mean > exact.mean else "flattering"
        opening = f"Format, not knowledge, is {effect} the model. {result.main.method} It is "
        yield Notice(DECISIVE, opening, f"{exact.mean:.3f} where answer_match is {read.mean:.3f}", ".")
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
        yield Notice(DECISIVE, "Clearly below always giving the commonest label, which scores ", majority, ".")
    elif exact.ci and exact.ci[0] <= result.choice.majority:
        yield Notice(DECISIVE, "Not clearly above always giving the commonest label, which scores ", majority, ".")


def _weighed(result: Result, records: Sequence[Record]) -> Iterator[Notice]:
    if not result.choice or result.choice.off_options is None:
        return
    none = sum(not record.probabilities and record.status not in FLOORED for record in records)
    yield from _of(none, result.n, "", " replies gave no option any probability, and count as even odds.")
    if result.choice.off_options >= MOST:
        figure = f"{result.choice.off_options:.0%}"
        yield Notice(BIASING, "The probabilities rest on little: ", figure, " of the mass fell on no option.")


def _sample(result: Result) -> Iterator[Notice]:
    about = result.about
    yield from _of(about.truncated, result.n, "", f" notes were cut to {about.truncate or 0:,} characters.", BIASING)
    if about.limit:
        each = " for each condition" if result.conditions else ""
        yield Notice(BACKGROUND, "Capped at ", counted(about.limit, "instance") + each, ": not the full benchmark.")
    if result.clusters and result.clusters <= (1 - MANY) * result.n:
        figure = f"{result.n:,} instances as {result.clusters:,}"
        yield Notice(BACKGROUND, "Intervals and tests count ", figure, ", since some are not independent.")


def run_notices(model: ModelUse, judges: Sequence[ModelUse], spent: Container[str]) -> Iterator[Notice]:
    for use in (model, *judges):
        yield from _served(use, spent)
    if model.outdated:
        yield outdated(model.name)
    for first, second in combinations(judges, 2):
        if _same(first, second):
            yield Notice(
                BIASING, "The judges ", f"{first.name} and {second.name}", " are one model, which counts twice."
            )
    for judge in judges:
        if _same(model, judge):
            yield Notice(
                BIASING, "The candidate is its own judge (", judge.name, "), and models favour their own replies."
            )


def outdated(model: str) -> Notice:
    ending = " are from minimed 0.1, which could score its thinking as its answer. A new run folder asks it again."
    return Notice(DECISIVE, "Stored replies of ", model, ending)


def _served(use: ModelUse, spent: Container[str]) -> Iterator[Notice]:
    if use.short_reads:
        anew = "" if "--no-cache" in spent else " with --no-cache"
        ending = f": its server probably cuts long prompts. Raise its context, then run{anew} into a new folder."
        yield Notice(
            DECISIVE, f"{use.name} reported far too few prompt tokens in ", counted(use.short_reads, "reply"), ending
        )
    if len(use.served) > 1:
        yield Notice(DECISIVE, f"The replies of {use.name} name more than one model: ", several(use.served), ".")
    if "temperature" in use.adapted:
        yield Notice(BIASING, "", use.name, " refused temperature 0, so a new run may score differently.")
    if "small_budget" in use.adapted:
        yield Notice(BIASING, "", use.name, f" refused a budget under {LEAST_BUDGET} tokens, and was given that many.")


def _same(first: ModelUse, second: ModelUse) -> bool:
    if first.served and second.served:
        return bool(set(first.served) & set(second.served))
    return first.name.partition("/")[2] == second.name.partition("/")[2]
