"""Find the faults of a server that leave a run without scores, since any score would be wrong."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations

from minimed.formatting import join_truncated, pluralize, strip_folders
from minimed.store.results import ModelSummary


def find_server_problems(model: ModelSummary, judges: Sequence[ModelSummary]) -> Iterator[str]:
    """Yield a sentence for each server that cut prompts or changed its model, and for judges that are one model."""
    for summary in (model, *judges):
        if summary.short_reads:
            yield describe_cut_prompts(summary.name, summary.short_reads, is_judge=summary is not model)
        if len(summary.served) > 1:
            yield f"{summary.name}: {describe_changed_model(summary.served, is_judge=summary is not model)}."
    yield from find_duplicate_judges({judge.name: judge.served for judge in judges})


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
        f"Raise its context, then {_advise_asking_again(is_judge)}."
    )


def describe_changed_model(served: Sequence[str], is_judge: bool) -> str:
    """Return the cause, for the middle of a sentence, why responses with these model names cannot make one result."""
    names = join_truncated(list(map(strip_folders, served)))
    return f"its server has answered as different models ({names}). Serve only one, or {_advise_asking_again(is_judge)}"


def _advise_asking_again(is_judge: bool) -> str:
    return "run again with " + ("--no-cache and a new --out" if is_judge else "--fresh")
