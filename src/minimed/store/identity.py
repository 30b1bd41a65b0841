"""What makes a run the same run, and the folder that it gets by default. Released folders are found by both."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minimed.store.run import Run
from minimed.types import Benchmark, digest

RUNS_FOLDER = Path("runs")


def make_identity(benchmarks: Sequence[Benchmark], model: str, source: Run | None) -> dict[str, Any]:
    """What must stay the same for a folder's replies to be this run's. The endpoint is checked by its replies."""
    abouts = {benchmark.name: benchmark.about for benchmark in benchmarks}
    identity: dict[str, Any] = {"scenarios": " ".join(sorted(abouts)), "model": model}
    for name, about in sorted(abouts.items()):
        identity[f"data of {name}"] = about.data_hash[:16]
        identity[f"prompt of {name}"] = about.prompt_hash[:16]
        identity[f"max_tokens of {name}"] = about.max_tokens
        identity["truncate"] = about.truncate
        # Only when set, so that released identities hold.
        if about.system_hash:
            identity[f"system prompt of {name}"] = about.system_hash[:16]
        if about.parameters:
            identity["parameters"] = about.parameters
    if source:
        identity["rescores"] = digest([record.scenario, record.id, record.response] for record in source.instances)[:16]
    return identity


def name_default_folder(benchmarks: Sequence[Benchmark], words: Sequence[str], hashed: object) -> Path:
    names = list(dict.fromkeys(benchmark.about.group or benchmark.name for benchmark in benchmarks))
    title = names[0] if len(names) == 1 else f"{len(names)}-scenarios"
    slug = "--".join(_slugify(word)[:48] for word in (title, *words))
    return RUNS_FOLDER / f"{slug}--{digest([hashed])[:8]}"


def _slugify(word: str) -> str:
    return re.sub(r"[^\w.]+", "-", word).strip("-.")


def name_model_folders(out: Path, models: Sequence[tuple[str, str]]) -> list[Path]:
    """Takes each model's name and endpoint. Those whose folders would be alike get a hash of both."""
    slugs = [_slugify(name)[-80:].lower() for name, _ in models]
    return [
        out / (slug if slugs.count(slug) == 1 else f"{slug}--{digest(model)[:8]}")
        for slug, model in zip(slugs, models, strict=True)
    ]


def name_partial_folder(default: Path, selection: object) -> Path:
    """For a narrower run, beside the folder whose results it must not replace."""
    return default.with_name(f"{default.name}--part-{digest([selection])[:4]}")


def list_related_folders(default: Path) -> list[Path]:
    return [default, *sorted(default.parent.glob(f"{glob.escape(default.name)}--part-*"))]
