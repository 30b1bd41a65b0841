"""The public functions' keywords, for editors. `./dev docs` writes them from options.py."""

from pathlib import Path
from typing import Any, TypedDict


class Keywords(TypedDict, total=False):
    """The options of `evaluate`. The other functions take those that their `help()` lists."""

    data: Any
    subset: Any
    skip_bad_rows: bool | None
    limit: int | None
    truncate: int | None
    by: Any
    cluster: str | None
    judges: Any
    judge_base_url: str | None
    jury: str | Path | None
    rubric: Any
    metrics: Any
    require: Any
    trials: int | None
    threshold: float | None
    prevalence: float | None
    prompt: Any
    reasoning: bool | None
    max_tokens: int | None
    json_schema: bool | None
    system: str | None
    params: Any
    probabilities: bool | None
    base_url: str | None
    headers: Any
    prices: Any
    concurrency: int | None
    timeout: float | None
    patience: float | None
    no_cache: bool | None
    ask_again: bool | None
    floor_rejected: bool | None
    fresh: bool | None
    offline: bool | None
    allow_hosts: Any
    name: Any
    out: str | Path | None
    progress: Any
