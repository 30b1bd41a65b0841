"""The prose of a report: a methods paragraph, and the caveats that hold for whole benchmarks."""

from collections.abc import Iterable, Iterator, Sequence

from minimed.analysis.signature import model_signature, parameters_in_words
from minimed.errors import counted, listed
from minimed.judges.rubric import DIGITS
from minimed.store.results import JuryStats, ModelUse, Result, Summary
from minimed.types import FLOORED

RUBRICS = {"minimed": "minimed's rubric", "helm": "HELM's rubric", "own": "our own rubric"}


def standing_caveats(result: Result) -> Iterator[str]:
    yield from result.about.caveats
    if jury := result.jury:
        yield (
            "A jury score depends on its judges and rubric, and is no clinician's review. It is not comparable with "
            "the MedHELM leaderboard, one of whose judges has been retired."
        )
        if fallbacks := sum(jury.fallbacks.values()):
            yield f"{counted(fallbacks, 'instance')} got {jury.floor} for want of a reply or of a valid verdict."
        if any(judge.method == DIGITS for judge in jury.judges):
            yield "In-process judges gave their most probable digit for each axis, with no explanation."


def methods(summary: Summary, on_the_jury: Iterable[str]) -> str:
    results = summary.results
    sentences = [f"We evaluated {model_signature(summary.model)} with minimed {summary.version}."]
    for result in summary.headlines:
        sentences += _scenario(result, summary.model)
    if juries := [result.jury for result in results if result.jury]:
        sentences.append(_jury(juries, summary.judges))
    sentences += on_the_jury
    sentences += dict.fromkeys(score.method for result in results for score in result.declared.values() if score.method)
    sentences += _intervals(summary)
    sentences += dict.fromkeys(credit for result in results for credit in result.about.credit)
    return " ".join(sentences)


def _intervals(summary: Summary) -> Iterator[str]:
    yield "Intervals are 95%: Wilson's for proportions and Student's t for other means."
    if not summary.results[0].clusters:  # stored before the rest applied
        return
    if summary.judges:
        yield "The jury's interval adds one observation at each end of its scale."
    if summary.means:
        yield "A mean of conditions treats them as strata, with Price and Bonett's interval."
    if columns := list(dict.fromkeys(result.about.cluster for result in summary.results if result.about.cluster)):
        yield f"Instances with the same {' or '.join(columns)} count as one cluster."
    elif any(result.clusters != result.n for result in summary.results):
        yield "Instances that are not independent, such as repeated rows, count as one cluster."


def _jury(juries: Sequence[JuryStats], judges: Sequence[ModelUse]) -> str:
    names = ", ".join(map(_judge, judges))
    axes = "; ".join(dict.fromkeys(f"{listed(jury.axes)} from {jury.scale[0]} to {jury.scale[1]}" for jury in juries))
    rubrics = listed(list(dict.fromkeys(RUBRICS[jury.rubric.partition("@")[0]] for jury in juries)))
    floors = " or ".join(dict.fromkeys(str(jury.floor) for jury in juries))
    fallbacks = sum(sum(jury.fallbacks.values()) for jury in juries)
    repaired = sum(judge.repaired for jury in juries for judge in jury.judges)
    repairs = f" The broken form of {counted(repaired, 'verdict')} was repaired." if repaired else ""
    return (
        f"A jury of {names} graded {axes} under {rubrics}. An instance's score is the mean of all valid grades, "
        f"or {floors} with no reply or no valid verdict ({counted(fallbacks, 'instance')}).{repairs}"
    )


def _judge(judge: ModelUse) -> str:
    name = model_signature(judge)
    return f"{name} (by its most probable digit)" if judge.method == DIGITS else name


def _scenario(result: Result, model: ModelUse) -> Iterator[str]:
    facts = "; ".join(_facts(result, model))
    metric, estimate = next(iter(result.metrics.items()))
    interval = f" ({estimate.ci[0]:.3f} to {estimate.ci[1]:.3f})" if estimate.ci else ""
    yield f"On {result.scenario} ({facts}), the mean {metric} score was {estimate.mean:.3f}{interval}."
    if floored := sum(result.statuses.get(status, 0) for status in FLOORED):
        yield f"Of these instances, {floored:,} were blocked, too long or rejected, and got the floor score."


def _facts(result: Result, model: ModelUse) -> Iterator[str]:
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
        yield f"{counted(about.truncated, 'note')} cut to {about.truncate} characters"
    if skipped := about.funnel.dropped.get("bad_row"):
        yield f"{counted(skipped, 'bad row')} skipped"
    if about.max_tokens:
        parameters = parameters_in_words(about)
        temperature = f"temperature {parameters.pop('temperature', 0)}"
        if "temperature" in model.adapted:
            temperature = "the default temperature"
        yield f"zero-shot at {temperature} with at most {counted(model.budget(about.max_tokens), 'token')}"
        yield from (f"{name} = {value}" for name, value in parameters.items())
    if about.system_hash:
        yield f"the system prompt {about.system_hash[:8]}"
