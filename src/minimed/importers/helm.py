"""Import the responses of a run that was made with HELM, matching them to minimed's instances by prompt."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from minimed.data.text import MB, read_json
from minimed.errors import InputError
from minimed.formatting import join_truncated, pluralize
from minimed.importers.predictions import make_import_client
from minimed.models.client import ReplayClient
from minimed.scenarios.selection import keep_instances, select_helm_subset
from minimed.types import Benchmark, Completion, Instance, digest

HELM_STATE_FILE = "scenario_state.json"
MAX_BYTES = 200 * MB
ONE_RUN_HINT = "Give one complete run of one model."


@dataclass(frozen=True)
class _RequestState:
    """One request of a HELM run and its response, from the "request_states" list in scenario_state.json."""

    id: str
    model: str
    prompt: str
    correct_answers: set[str]  # the reference, as a text and as a letter
    response: Completion | None  # None if the request failed


@dataclass(frozen=True)
class _Match:
    """One of minimed's instances, to which a HELM request with the same prompt may belong."""

    scenario: str
    position: int  # its index in the benchmark's instances
    instance: Instance

    @property
    def key(self) -> tuple[str, str]:
        return self.scenario, self.instance.id


def import_helm_run(path: Path, benchmarks: Sequence[Benchmark]) -> tuple[list[Benchmark], ReplayClient]:
    """Return the benchmarks narrowed to the instances that HELM ran, and a client that has HELM's responses.

    `path` is a scenario_state.json, a run folder, or a folder of runs of one model. The last form suits the CLEAR
    benchmark, for which HELM makes one run for each medical condition.
    """
    files = [path] if path.is_file() else sorted(path.rglob(HELM_STATE_FILE))
    if not files:
        raise InputError(
            f"{path}: holds no {HELM_STATE_FILE}. Give a HELM run folder, or a table with id and response."
        )
    by_prompt: defaultdict[str, list[_Match]] = defaultdict(list)
    for benchmark in benchmarks:
        for position, instance in enumerate(benchmark.instances):
            by_prompt[instance.prompt].append(_Match(benchmark.name, position, instance))
    kept: defaultdict[str, list[Instance]] = defaultdict(list)
    responses: dict[tuple[str, str], Completion] = {}
    models = set()
    for file in files:
        for state in _read_matching_states(file, by_prompt, is_one_of_several=len(files) > 1):
            if not state.response:
                raise InputError(f"{file}: {state.id} has no response. {ONE_RUN_HINT}")
            unused = [match for match in by_prompt[state.prompt] if match.key not in responses]
            if not unused:
                raise InputError(f"{file}: {state.id} repeats a prompt of another run or trial. {ONE_RUN_HINT}")
            match = _choose_match(unused, state)
            kept[match.scenario].append(match.instance)
            responses[match.key] = state.response
            models.add(state.model)
    if len(models) != 1:
        problem = f"runs of several models ({join_truncated(sorted(models))})" if models else "no run with our prompts"
        raise InputError(f"{path}: holds {problem}. Give one model's run of this scenario, with the same --data.")
    narrowed = [
        _narrow_benchmark(benchmark, kept[benchmark.name]) for benchmark in benchmarks if benchmark.name in kept
    ]
    return narrowed, make_import_client(f"helm/{models.pop()}", responses)


def _read_matching_states(file: Path, prompts: Container[str], is_one_of_several: bool) -> list[_RequestState]:
    """Return a run's requests. Raise InputError if the prompt of any is not in `prompts`.

    If the run is one of several and no prompt matches, it is another scenario's run, and the list is empty.
    """
    states = _read_states(file)
    unmatched = [state.id for state in states if state.prompt not in prompts]
    if is_one_of_several and len(unmatched) == len(states):
        return []
    if unmatched:
        raise InputError(
            f"{file}: {len(unmatched):,} of {pluralize(len(states), 'prompt')} match none of ours: "
            f"{join_truncated(unmatched)}. Check the scenario and --data. A prompt that HELM cut to fit cannot match."
        )
    return states


def _choose_match(matches: Sequence[_Match], state: _RequestState) -> _Match:
    """Return the instance that fits a request best, among several that share its prompt.

    An equal reference counts most, and then an equal id. HELM's id is "id" and a position, which counts either all the
    notes or only those that HELM downloaded.
    """

    def rank(match: _Match) -> tuple[bool, bool]:
        ids = f"id{match.position}", f"id{match.instance.helm_position}"
        return match.instance.reference in state.correct_answers, state.id in ids

    return max(matches, key=rank)


def _narrow_benchmark(benchmark: Benchmark, kept: list[Instance]) -> Benchmark:
    """Return the benchmark with only the `kept` instances. If that drops any, name the subset and add a warning."""
    ids = {instance.id for instance in kept}
    if len(ids) == len(benchmark.instances):
        return benchmark
    subset = f"helm-run-{digest(sorted(ids))[:8]}"
    if ids == {instance.id for instance in select_helm_subset(benchmark.instances)}:
        subset = "helm"
    warning = f"The HELM run holds {len(ids):,} of the {len(benchmark.instances):,} instances of {benchmark.name}."
    benchmark = keep_instances(benchmark, kept, "not_in_helm_run")
    about = replace(benchmark.about, subset=subset, warnings=(*benchmark.about.warnings, warning))
    return replace(benchmark, about=about)


def _read_states(file: Path) -> list[_RequestState]:
    """Return the requests in a scenario_state.json. Raise InputError if it is malformed."""
    try:
        return [_parse_state(state) for state in read_json(file, MAX_BYTES)["request_states"]]
    except (LookupError, TypeError, AttributeError):
        raise InputError(f"{file}: not in the layout of HELM's {HELM_STATE_FILE}. Copy it again.") from None


def _parse_state(state: Any) -> _RequestState:
    """Convert one entry of "request_states". Its response is marked `cut` if the token limit ended it."""
    correct_answers = set()
    for number, reference in enumerate(state["instance"]["references"]):
        if "correct" in reference["tags"]:
            correct_answers |= {reference["output"]["text"], chr(ord("A") + number)}
    result, response = state.get("result") or {}, None
    if result.get("success") and result["completions"]:
        first = result["completions"][0]
        if not isinstance(first["text"], str):
            raise TypeError
        response = Completion(first["text"], cut=(first.get("finish_reason") or {}).get("reason") == "length")
    request = state["request"]
    return _RequestState(
        str(state["instance"]["id"]), str(request["model"]), str(request["prompt"]), correct_answers, response
    )
