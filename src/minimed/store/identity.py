"""Compute a run's identity, and name its folder.

The identity is what makes two calls the same run: the data, the prompts, the model and its decoding settings. Folders
from earlier releases are found by their identities and names, so neither may change for an existing run.
"""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from minimed.store.options import list_recorded_options
from minimed.store.run import Run
from minimed.types import MEDHELM, Benchmark, digest

RUNS_FOLDER = Path("runs")


def make_identity(benchmarks: Sequence[Benchmark], model: str, source: Run | None, is_medhelm: bool) -> dict[str, Any]:
    """Return what must stay the same for the responses in a folder to belong to this run.

    `source` is a stored run that is scored again. The model's endpoint is left out, because a server may move. A new
    endpoint is checked by the model's name in its responses instead.
    """
    abouts = {benchmark.name: benchmark.about for benchmark in benchmarks}
    if any(about.tests for about in abouts.values()):  # one edits a model's code until it passes, in the same folder
        model = re.sub(r"@[0-9a-f]{8}$", "", model)
    identity: dict[str, Any] = {"scenarios": MEDHELM if is_medhelm else " ".join(sorted(abouts)), "model": model}
    for name, about in sorted(abouts.items()):
        identity[f"data of {name}"] = about.data_hash[:16]
        for option in list_recorded_options(about):
            if option.roles.identity and (option.is_set or option.roles.always_in_identity):
                identity[option.fill(option.roles.identity, name)] = option.show(hash_length=16)
    if source:
        identity["rescores"] = digest([record.scenario, record.id, record.response] for record in source.instances)[:16]
    return identity


def differs_only_in_data(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Return whether two identities are equal apart from their data and prompts, as when a table has been edited.

    For `medhelm`, one of them may also have benchmarks that the other skipped.
    """
    keys = {key for key in {**first, **second} if not key.startswith(("data of ", "prompt of "))}
    if first.get("scenarios") == MEDHELM:
        for one, other in ((first, second), (second, first)):
            names = [key.removeprefix("data of ") for key in one if key.startswith("data of ") and key not in other]
            keys -= {key for key in one if key.partition(" of ")[2] in names}
    return all(first.get(key) == second.get(key) for key in keys)


def name_default_folder(
    benchmarks: Sequence[Benchmark], identity: Mapping[str, Any], words: Sequence[str], hashed: object
) -> Path:
    """Return a folder under runs/, named from the scenario, the readable `words` and a short hash of `hashed`."""
    names = list(dict.fromkeys(benchmark.about.group or benchmark.name for benchmark in benchmarks))
    title = names[0] if len(names) == 1 else f"{len(names)}-scenarios"
    if identity["scenarios"] == MEDHELM:  # a later run with more benchmarks then finds this one's responses
        title = MEDHELM
    slug = "--".join(_slugify(word)[:48] for word in (title, *words))
    return RUNS_FOLDER / f"{slug}--{digest([hashed])[:8]}"


def _slugify(word: str) -> str:
    """Replace the characters that do not suit a folder's name with hyphens."""
    return re.sub(r"[^\w.]+", "-", word).strip("-.")


def name_model_folders(out: Path, models: Sequence[tuple[str, str]]) -> list[Path]:
    """Return a folder inside `out` for each model, given as its name and endpoint.

    Where two folders would have the same name, each also gets a hash of its model's name and endpoint.
    """
    slugs = [_slugify(name)[-80:].lower() for name, _ in models]
    return [
        out / (slug if slugs.count(slug) == 1 else f"{slug}--{digest(model)[:8]}")
        for slug, model in zip(slugs, models, strict=True)
    ]


def name_partial_folder(default: Path, selection: object) -> Path:
    """Return a folder beside `default` for a run with other settings, which must not replace the results there."""
    return default.with_name(f"{default.name}--part-{digest([selection])[:4]}")


def list_reusable_folders(default: Path) -> list[Path]:
    """Return the default folder and the partial folders beside it. They can reuse each other's responses."""
    return [default, *sorted(default.parent.glob(f"{glob.escape(default.name)}--part-*"))]


def list_similar_default_folders(default: Path) -> list[Path]:
    """Return the default folders of the same scenario and model, such as those made before a table was edited."""
    pattern = f"{glob.escape(default.name.rpartition('--')[0])}--{'[0-9a-f]' * 8}"
    return [*default.parent.glob(pattern), *default.parent.glob(f"{pattern}--part-*")]


def list_earlier_model_folders(folder: Path) -> list[Path]:
    """Return where a folder from `name_model_folders` may have been before more models were added to its run."""
    slug = re.sub(r"--[0-9a-f]{8}$", "", folder.name)
    return [folder.parent, *folder.parent.glob(f"{glob.escape(slug)}*")]


def hide_predictions_file(name: str) -> str:
    """Return the name of a model or of a default folder without the name of the predictions file that it may hold."""
    name = re.sub(r"^predictions/.*(@[0-9a-f]{8})$", r"predictions\1", name, flags=re.DOTALL)
    return re.sub(r"--predictions-.*(--[0-9a-f]{8})", r"--predictions\1", name)
