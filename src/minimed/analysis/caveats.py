"""The warnings that apply to a result or a run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations

from minimed.errors import counted, several
from minimed.metrics.choice import ANSWER, EXACT
from minimed.store.results import ModelUse, Record, Result

FORMAT_GAP = 0.05
NEARLY_ALL = 0.9
MANY = 0.1


def result_warnings(result: Result, records: Sequence[Record], model: ModelUse) -> Iterator[str]:
    about, n = result.about, result.n
    if about.limit:
        each = " for each condition" if result.conditions else ""
        yield f"Capped at {counted(about.limit, 'instance')}{each}, so this is not the full benchmark."
    if about.truncated:
        yield f"--truncate shortened {counted(about.truncated, 'note')} to {about.truncate:,} characters."
    if blocked := result.statuses.get("blocked"):
        yield f"A content filter blocked {blocked:,} of {n:,} instances, which got the floor score."
    if too_long := result.statuses.get("too_long"):
        yield f"{too_long:,} of {n:,} prompts were too long for the model and got the floor score. See --truncate."
    if starved := sum(record.completion.starved for record in records):
        yield f"{starved:,} of {n:,} replies ran out of tokens before any answer. Raise --max-tokens."
    if result.choice:
        if not model.name.startswith("baseline/"):
            yield from _choice_warnings(result, records)
        return
    if (cut := sum(record.cut and record.status == "ok" for record in records)) >= MANY * n:
        yield f"{cut:,} of {n:,} replies were cut off by the token budget (--max-tokens)."
    if leaked := sum(record.instance.leaked for record in records):
        yield f"The reference stands in the prompt in {leaked:,} of {n:,} instances. See the report's leak-free slice."
    if cut := sum(record.bertscore_cut for record in records):
        yield f"BERTScore read only the first 512 tokens of a text in {cut:,} of {n:,} instances."


def _choice_warnings(result: Result, records: Sequence[Record]) -> Iterator[str]:
    assert result.choice
    exact, read = result.metrics[EXACT.name], result.metrics[ANSWER.name]
    if read.mean - exact.mean >= FORMAT_GAP:
        yield (
            f"Format, not knowledge, is costing the model: answer_match is {read.mean:.3f}, "
            f"but exact_match, which takes only a bare capital letter, is {exact.mean:.3f}."
        )
    answers = Counter(record.answer for record in records if record.status in ("ok", "empty"))
    answer, times = answers.most_common(1)[0] if answers else (None, 0)
    if times >= max(3, NEARLY_ALL * answers.total()) and read.mean < NEARLY_ALL:
        what = f"are {answer}" if answer else "name no option"
        yield f"{times:,} of {answers.total():,} replies {what}. If they are cut-off sentences, try --max-tokens 64."
    if exact.ci and exact.ci[0] <= result.choice.majority:
        yield f"Not clearly above always giving the commonest label, which scores {result.choice.majority:.3f}."


def run_warnings(model: ModelUse, judges: Sequence[ModelUse]) -> Iterator[str]:
    for use in (model, *judges):
        if len(use.served) > 1:
            yield f"The replies of {use.name} name more than one model: {several(use.served)}."
        if "temperature" in use.adapted:
            yield f"{use.name} refused temperature 0 and ran at its default, so a new run may score differently."
        if use.short_reads:
            yield (
                f"{use.name} reported far too few prompt tokens in {counted(use.short_reads, 'reply')}: its server "
                "probably cuts long prompts. Raise its context length, then use --no-cache and a new --out."
            )
    for first, second in combinations(judges, 2):
        if _same(first, second):
            yield f"The judges {first.name} and {second.name} are one model, so its view counts twice."
    for judge in judges:
        if _same(model, judge):
            yield f"The candidate is its own judge ({judge.name}), and models tend to favour their own replies."


def _same(first: ModelUse, second: ModelUse) -> bool:
    if first.served and second.served:
        return bool(set(first.served) & set(second.served))
    return first.name.partition("/")[2] == second.name.partition("/")[2]
