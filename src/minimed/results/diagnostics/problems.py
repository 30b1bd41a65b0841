"""Find why a run that got every response still has no scores, since any score would be wrong."""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from itertools import combinations

from minimed.formatting import join_truncated, pluralize, strip_folders
from minimed.graders.jury.grader import describe_failed_judge, has_too_many_faults
from minimed.graders.rouge import ROUGE_L
from minimed.results.graded import GradedBenchmark
from minimed.store.results import ModelSummary
from minimed.types import About


def find_problems(
    benchmarks: Sequence[GradedBenchmark],
    headlines: Sequence[GradedBenchmark],
    model: ModelSummary,
    judges: Sequence[ModelSummary],
) -> Iterator[str]:
    """Yield a sentence for each problem. `headlines` has each group of benchmarks pooled."""
    for summary in (model, *judges):
        if summary.short_reads:
            yield describe_cut_prompts(summary.name, summary.short_reads, is_judge=summary is not model)
        if len(summary.served) > 1:
            yield f"{summary.name}: {describe_changed_model(summary.served, is_judge=summary is not model)}."
    yield from find_duplicate_judges({judge.name: judge.served for judge in judges})
    # A model that answers on other benchmarks is set up rightly, and gets the worst score on this one.
    if not any(benchmark.about.tests or _has_usable_response(benchmark) for benchmark in headlines):
        for benchmark in headlines:
            statuses = Counter[str](record.status for record in benchmark.records)
            counts = ", ".join(f"{n:,} {status}" for status, n in statuses.most_common())
            yield f"{benchmark.scenario} got no usable response ({counts}). {_suggest_fix(statuses, benchmark.about)}."
    for judge in judges:
        yield from _check_judge(judge.name, headlines)
    for benchmark in benchmarks:
        yield from _check_scores(benchmark)
    for benchmark in headlines:
        yield from (problem for grader in benchmark.graders for problem in grader.find_problems(benchmark.records))


def _has_usable_response(benchmark: GradedBenchmark) -> bool:
    accepts_empty = benchmark.task.accepts_empty
    return any(
        record.status == "ok" or (accepts_empty and record.status == "empty" and not record.completion.starved)
        for record in benchmark.records
    )


def _check_judge(name: str, benchmarks: Sequence[GradedBenchmark]) -> Iterator[str]:
    """Yield a problem if a judge gave no valid verdict, or so few that the rest may be only those of good responses."""
    judged = [(benchmark, benchmark.rubric) for benchmark in benchmarks if benchmark.rubric]
    each = [Counter(r.verdicts[name].invalid for r in benchmark.records if r.verdicts) for benchmark, _ in judged]
    in_all = sum(each, Counter[str]())
    for (benchmark, rubric), causes in [*((one, in_all) for one in judged[:1]), *zip(judged, each, strict=True)]:
        if (in_all and not in_all[""]) or has_too_many_faults(causes, benchmark.about):
            yield describe_failed_judge(name, causes, rubric)
            return


def _check_scores(benchmark: GradedBenchmark) -> Iterator[str]:
    """Yield a problem if no score applies to any instance, or if a threshold has nothing to decide by."""
    name, records = benchmark.scenario, benchmark.records
    if all(score is None for record in records for score in record.scores.values()):
        if ROUGE_L.name in records[0].scores:
            yield f"{name} has no score: ROUGE reads only the Latin script. Add --judge MODEL, or a metric of your own."
        else:
            yield f"{name} has no score: each metric gave None for every instance. Check what it returns."
    if benchmark.about.threshold is not None and records[0].off_options is None:
        yield (
            f"{name} cannot use --threshold: over a quarter of the responses have no probabilities, or do not start "
            "with an option's letter. Leave it out."
        )


def _suggest_fix(statuses: Container[str], about: About) -> str:
    """Return what to do about a benchmark whose responses have only these statuses."""
    if not about.max_tokens:
        return "Check where the responses came from"
    if "too_long" in statuses:
        return "Shorten the notes with --truncate, or use a longer context with --ask-again"
    if "empty" in statuses:
        return "Raise the token budget, or check the server"
    return "Use another model"


def find_duplicate_judges(served: Mapping[str, Collection[str]]) -> Iterator[str]:
    """Yield a sentence for each two judges that are one model, given the names that each one's server reported."""
    for first, second in combinations(served, 2):
        if shared := set(served[first]) & set(served[second]):
            yield (
                f"The judges {first} and {second} are one model, {strip_folders(min(shared))}, which would count "
                "twice. Leave one out."
            )


def describe_cut_prompts(name: str, count: int, is_judge: bool) -> str:
    """Return the error for a server that read only a part of some prompts."""
    return (
        f"The server of {name} cuts long prompts: it reported too few prompt tokens for {pluralize(count, 'request')}. "
        f"Raise its context, then {_advise_asking_again(is_judge)}. Or shorten the notes with --truncate."
    )


def describe_changed_model(served: Sequence[str], is_judge: bool) -> str:
    """Return the cause, for the middle of a sentence, why responses with these model names cannot make one result."""
    names = join_truncated(list(map(strip_folders, served)))
    return f"its server has answered as different models ({names}). Serve only one, or {_advise_asking_again(is_judge)}"


def _advise_asking_again(is_judge: bool) -> str:
    return "run again with " + ("--no-cache and a new --out" if is_judge else "--fresh")
