"""The public functions' keywords, for editors. `./dev docs` writes them from options.py."""

from pathlib import Path
from typing import Any, TypedDict


class LoadKeywords(TypedDict, total=False):
    data: Any
    subset: Any
    skip_bad_rows: bool | None
    limit: int | None
    truncate: int | None
    by: Any
    cluster: str | None
    offline: bool | None
    progress: Any


class AuditKeywords(TypedDict, total=False):
    data: Any
    subset: Any
    skip_bad_rows: bool | None
    limit: int | None
    truncate: int | None
    cluster: str | None
    judges: Any
    judge_base_url: str | None
    jury: str | Path | None
    rubric: Any
    base_url: str | None
    prices: Any
    concurrency: int | None
    timeout: float | None
    patience: float | None
    no_cache: bool | None
    ask_again: bool | None
    floor_rejected: bool | None
    offline: bool | None
    allow_hosts: Any
    out: str | Path | None
    progress: Any


class RunTestsKeywords(TypedDict, total=False):
    data: Any
    subset: Any
    skip_bad_rows: bool | None
    limit: int | None
    truncate: int | None
    judges: Any
    judge_base_url: str | None
    jury: str | Path | None
    reasoning: bool | None
    max_tokens: int | None
    json_schema: bool | None
    system: str | None
    params: Any
    base_url: str | None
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
    out: str | Path | None
    progress: Any


class ScoreKeywords(AuditKeywords, total=False):
    by: Any
    metrics: Any
    require: Any
    threshold: float | None
    prevalence: float | None
    name: Any


class EvaluateKeywords(ScoreKeywords, total=False):
    trials: int | None
    prompt: Any
    reasoning: bool | None
    max_tokens: int | None
    json_schema: bool | None
    system: str | None
    params: Any
    probabilities: bool | None
    fresh: bool | None
