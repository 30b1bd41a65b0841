"""The prose of a report: a methods paragraph, and the caveats that hold for whole benchmarks."""

from collections.abc import Iterator

from minimed.analysis.signature import model_signature
from minimed.errors import counted
from minimed.store.results import Result, Summary

RUBRICS = {"minimed": "minimed's rubric", "helm": "HELM's rubric", "own": "our own rubric"}


def standing_caveats(result: Result) -> Iterator[str]:
    if result.about.commit:
        yield "The MTSamples notes have been on the open web for years, so any model may have trained on them."
    if result.jury:
        yield (
            "A jury score depends on its judges and rubric, and is no clinician's review. It is not comparable with "
            "the MedHELM leaderboard, one of whose judges has been retired."
        )
        if fallbacks := sum(result.jury.fallbacks.values()):
            yield f"{counted(fallbacks, 'instance')} got 1.0 for want of a reply or of a valid verdict."
        if any(judge.method == "digits" for judge in result.jury.judges):
            yield "In-process judges gave their most probable digit for each axis, with no explanation."


def methods(summary: Summary) -> str:
    sentences = [f"We evaluated {model_signature(summary.model)} with minimed {summary.version}."]
    for result in summary.headlines:
        sentences += _scenario(result, "temperature" in summary.model.adapted)
    results = summary.results
    if juries := [result.jury for result in results if result.jury]:
        rubrics = " and ".join(dict.fromkeys(RUBRICS[jury.rubric.partition("@")[0]] for jury in juries))
        judges = [model_signature(j) + " (by its most probable digit)" * (j.method == "digits") for j in summary.judges]
        sentences.append(
            f"A jury of {', '.join(judges)} graded accuracy, completeness and clarity from 1 to 5 under {rubrics}. "
            "An instance's score is the mean of all valid grades, or 1.0 with no reply or no valid verdict "
            f"({counted(sum(sum(jury.fallbacks.values()) for jury in juries), 'instance')})."
        )
    if any(result.choice for result in results):
        sentences.append("Exact match counts a reply as right only when it is the bare letter.")
    if any("bertscore_f" in result.metrics for result in results):
        sentences.append("BERTScore used layer 5 of distilbert-base-uncased, with no idf and no rescaling.")
    sentences.append("Intervals are 95%: Wilson's for proportions and Student's t for other means.")
    if any(result.about.commit or result.about.group == "clear" or result.scenario[:4] == "shc_" for result in results):
        sentences.append("The built-in benchmarks and their prompts are MedHELM's (Bedi et al., 2025).")
    if any(result.about.commit for result in results):
        sentences.append("The public notes come from MTSamples (mtsamples.com).")
    return " ".join(sentences)


def _scenario(result: Result, default_temperature: bool) -> Iterator[str]:
    about = result.about
    facts = [f"n = {result.n:,}"]
    facts += [f"the unweighted mean of {result.conditions} conditions"] * bool(result.conditions)
    facts += [f"the notes of commit {about.commit[:7]}" if about.commit else f"data {about.data_hash[:12]}"]
    facts += ["HELM's subset" if about.subset == "helm" else f"the subset {about.subset}"] * bool(about.subset)
    facts += [f"capped at {about.limit}"] * bool(about.limit)
    facts += [f"{counted(about.truncated, 'note')} cut to {about.truncate} characters"] * bool(about.truncated)
    if skipped := about.funnel.dropped.get("bad_row"):
        facts.append(f"{counted(skipped, 'bad row')} skipped")
    if about.max_tokens:
        temperature = "the default temperature" if default_temperature else "temperature 0"
        facts.append(f"zero-shot at {temperature} with at most {counted(about.max_tokens, 'token')}")
    metric, estimate = next(iter(result.metrics.items()))
    interval = f" ({estimate.ci[0]:.3f} to {estimate.ci[1]:.3f})" if estimate.ci else ""
    yield f"On {result.scenario} ({'; '.join(facts)}), the mean {metric} score was {estimate.mean:.3f}{interval}."
    if floored := sum(result.statuses.get(status, 0) for status in ("blocked", "too_long")):
        yield f"Of these instances, {floored:,} were blocked or too long, and got the floor score."
