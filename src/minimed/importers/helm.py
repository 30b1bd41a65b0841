"""The replies in a HELM run folder, matched to our instances by prompt."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from minimed.errors import InputError, counted, several
from minimed.files.text import MB, parse_json, reading
from minimed.importers.predictions import imported
from minimed.runs.plan import Given
from minimed.scenarios.selection import helm_subset, narrow
from minimed.types import Benchmark, Completion, Instance, digest

STATE = "scenario_state.json"
MAX_BYTES = 200 * MB


@dataclass(frozen=True)
class _State:
    id: str
    model: str
    prompt: str
    right: set[str]  # the reference, as a text and as a letter
    reply: Completion | None


def from_helm(path: Path, benchmarks: Sequence[Benchmark]) -> tuple[list[Benchmark], Given]:
    """The benchmarks narrowed to what HELM ran, and its replies. A folder of runs serves CLEAR's conditions."""
    files = [path] if path.is_file() else sorted(path.rglob(STATE))
    if not files:
        raise InputError(f"{path}: holds no {STATE}. Give a HELM run folder, or a table with id and response.")
    by_prompt: defaultdict[str, list[tuple[str, int, Instance]]] = defaultdict(list)
    for benchmark in benchmarks:
        for position, instance in enumerate(benchmark.instances):
            by_prompt[instance.prompt].append((benchmark.name, position, instance))
    kept: defaultdict[str, list[Instance]] = defaultdict(list)
    replies, models = {}, set()
    for file in files:
        states = _read(file)
        strangers = [state.id for state in states if state.prompt not in by_prompt]
        if len(strangers) == len(states) and len(files) > 1:
            continue  # another scenario's run
        if strangers:
            raise InputError(
                f"{file}: {len(strangers):,} of {counted(len(states), 'prompt')} match none of ours: "
                f"{several(strangers)}. Check the scenario and --data. A prompt that HELM cut to fit cannot match."
            )
        for state in states:
            free = [(name, n, i) for name, n, i in by_prompt[state.prompt] if (name, i.id) not in replies]
            if not free or not state.reply:
                problem = "repeats a prompt of another run or trial" if state.reply else "has no reply"
                raise InputError(f"{file}: {state.id} {problem}. Give one complete run of one model.")
            # Two rows can share a prompt. HELM's id is a position, among all notes or those that it downloaded.
            name, _, instance = max(
                free,
                key=lambda f: (f[2].reference in state.right, state.id in (f"id{f[1]}", f"id{f[2].helm_position}")),
            )
            kept[name].append(instance)
            replies[name, instance.id] = state.reply
            models.add(state.model)
    if len(models) != 1:
        problem = f"runs of several models ({several(sorted(models))})" if models else "no run with our prompts"
        raise InputError(f"{path}: holds {problem}. Give one model's run of this scenario, with the same --data.")
    narrowed = [_narrowed(benchmark, kept[benchmark.name]) for benchmark in benchmarks if benchmark.name in kept]
    return narrowed, imported(f"helm/{models.pop()}", replies)


def _narrowed(benchmark: Benchmark, kept: list[Instance]) -> Benchmark:
    ids = {instance.id for instance in kept}
    if len(ids) == len(benchmark.instances):
        return benchmark
    subset = (
        "helm" if ids == {i.id for i in helm_subset(benchmark.instances)} else f"helm-run-{digest(sorted(ids))[:8]}"
    )
    warning = f"The HELM run holds {len(ids):,} of the {len(benchmark.instances):,} instances of {benchmark.name}."
    benchmark = narrow(benchmark, kept, "not_in_helm_run")
    return replace(
        benchmark, about=replace(benchmark.about, subset=subset, warnings=(*benchmark.about.warnings, warning))
    )


def _read(file: Path) -> list[_State]:
    try:
        with reading(file, MAX_BYTES):
            return [_state(state) for state in parse_json(file.read_text("utf-8-sig"))["request_states"]]
    except ValueError as error:
        raise InputError(f"{file}: {error}. Copy it again.") from None
    except (LookupError, TypeError, AttributeError):
        raise InputError(f"{file}: not in the layout of HELM's {STATE}. Copy it again.") from None


def _state(state: Any) -> _State:
    references = enumerate(state["instance"]["references"])
    right = {x for n, ref in references if "correct" in ref["tags"] for x in (ref["output"]["text"], chr(ord("A") + n))}
    result, reply = state.get("result") or {}, None
    if result.get("success") and result["completions"]:
        first = result["completions"][0]
        if not isinstance(first["text"], str):
            raise TypeError
        reply = Completion(first["text"], cut=(first.get("finish_reason") or {}).get("reason") == "length")
    request = state["request"]
    return _State(str(state["instance"]["id"]), str(request["model"]), str(request["prompt"]), right, reply)
